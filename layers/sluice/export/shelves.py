"""Where files are kept: a folder, or a prefix in S3."""

import os
import posixpath
import secrets
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Protocol

from sluice.errors import SluiceError, UsageError
from sluice.export.paths import MAX_PATH_BYTES
from sluice.sources import bucket

MAX_PREFIX_BYTES = 1024 - MAX_PATH_BYTES - 1
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


class Shelf(Protocol):
    """Paths are relative and have slashes. A file's stamp changes whenever the file does."""

    address: str

    def list(self, start: str = "", after: str = "") -> Iterator[tuple[str, str]]:
        """Each path that begins with `start`, and its stamp. Those up to `after` may be left out."""

    def lines(self, path: str) -> Iterator[bytes]: ...

    def put_all(self, files: Sequence[tuple[str, bytes]], content_type: str) -> Sequence[str]:
        """Returns their stamps."""

    def keep(self, path: str, file: IO[bytes], *, replace: bool = True) -> bool:
        """It appears whole or not at all. False if the path is taken and may not be replaced."""

    def delete(self, paths: Sequence[str]) -> None: ...


def address_of(path: str, base: str) -> str:
    """A relative path starts at `base`, which is a folder or a bucket."""
    if path.startswith(bucket.SCHEME):
        return path.rstrip("/")
    if not base.startswith(bucket.SCHEME):
        return os.path.abspath(Path(base, os.path.expanduser(path)))  # noqa: PTH100, PTH111 (they never raise)
    if (key := posixpath.normpath(path)).startswith(("/", "~", ".")):
        raise UsageError(f"Lambda cannot write to {path}: give an s3:// address, or a path such as exports/docs")
    return f"{base}/{key}"


def shelf_at(address: str) -> Shelf:
    return Bucket(address) if address.startswith(bucket.SCHEME) else Folder(address)


class Folder:
    """All that it makes is for the owner alone. It follows no link: to it, a link is a file."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._root = Path(address)

    def list(self, start: str = "", after: str = "") -> Iterator[tuple[str, str]]:
        waiting = [""] if self._root.exists() else []
        while waiting:
            folder = waiting.pop()
            with os.scandir(self._root / folder) as entries:
                for entry in entries:
                    # No path of ours is other than UTF-8, so such a name need not be known exactly.
                    if not (path := os.fsencode(folder + entry.name).decode(errors="replace")).startswith(start):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(f"{folder}{entry.name}/")
                        yield f"{path}/", ""
                    else:
                        yield path, _stamp(entry.stat(follow_symlinks=False))

    def lines(self, path: str) -> Iterator[bytes]:
        with (self._root / path).open("rb") as file:
            yield from file

    def put_all(self, files: Sequence[tuple[str, bytes]], content_type: str) -> Sequence[str]:
        return [self._put(f"{self.address}/{path}", data) for path, data in files]

    def keep(self, path: str, file: IO[bytes], *, replace: bool = True) -> bool:
        file.seek(0)
        with self._draft() as draft:
            with os.fdopen(_create(str(draft)), "wb") as copy:
                shutil.copyfileobj(file, copy)
            try:
                (os.replace if replace else os.link)(draft, self._root / path)
            except FileExistsError:
                return False
        return True

    def delete(self, paths: Sequence[str]) -> None:
        for path in map(Path, paths):
            (self._root / path).unlink(missing_ok=True)
            with suppress(OSError):  # At the first folder that holds anything else.
                for folder in path.parents[:-1]:
                    (self._root / folder).rmdir()

    def _put(self, path: str, data: bytes) -> str:
        try:
            descriptor = _create(path)
        except FileExistsError:
            with self._draft() as draft:
                stamp = self._put(str(draft), data)
                draft.replace(path)
                return stamp
        try:  # A file object would cost more system calls than the writing does.
            while data:
                data = data[os.write(descriptor, data) :]
            return _stamp(os.fstat(descriptor))
        finally:
            os.close(descriptor)

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        draft = self._root / f".{secrets.token_hex(8)}.draft"
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)


def _create(path: str) -> int:
    try:
        return os.open(path, _NEW_FILE, 0o600)
    except FileNotFoundError:
        _make_private(Path(path).parent)
        return os.open(path, _NEW_FILE, 0o600)


def _make_private(folder: Path) -> None:
    """`mkdir(parents=True)` would leave the parents open to all."""
    if not folder.parent.exists():
        _make_private(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size}-{status.st_mtime_ns}"


class Bucket:
    def __init__(self, address: str) -> None:
        self.address = address
        self._bucket, self._prefix = split_address(address)

    def list(self, start: str = "", after: str = "") -> Iterator[tuple[str, str]]:
        where = {"Prefix": self._prefix + start} | ({"StartAfter": self._prefix + after} if after else {})
        with self._using() as s3:
            for page in s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, **where):
                for found in page.get("Contents", []):
                    yield found["Key"].removeprefix(self._prefix), found["ETag"].strip('"')

    def lines(self, path: str) -> Iterator[bytes]:
        with self._using() as s3:
            yield from s3.get_object(Bucket=self._bucket, Key=self._prefix + path)["Body"].iter_lines(2**20)

    def put_all(self, files: Sequence[tuple[str, bytes]], content_type: str) -> Sequence[str]:
        def put(file: tuple[str, bytes]) -> str:
            key = self._prefix + file[0]
            return str(s3.put_object(Bucket=self._bucket, Key=key, Body=file[1], ContentType=content_type)["ETag"])

        with self._using() as s3, ThreadPoolExecutor(bucket.CONNECTIONS) as writers:
            return [etag.strip('"') for etag in writers.map(put, files)]

    def keep(self, path: str, file: IO[bytes], *, replace: bool = True) -> bool:
        file.seek(0)
        condition = {} if replace else {"IfNoneMatch": "*"}
        with self._using() as s3:
            try:
                s3.put_object(Bucket=self._bucket, Key=self._prefix + path, Body=file, **condition)
            except s3.exceptions.ClientError as error:
                if replace or error.response["ResponseMetadata"]["HTTPStatusCode"] not in (409, 412):
                    raise
                return False
        return True

    def delete(self, paths: Sequence[str]) -> None:
        with self._using() as s3, ThreadPoolExecutor(bucket.CONNECTIONS) as writers:
            # Singly, because a batch is XML, which cannot hold every key.
            tuple(writers.map(lambda path: s3.delete_object(Bucket=self._bucket, Key=self._prefix + path), paths))

    @contextmanager
    def _using(self) -> Iterator[Any]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield bucket.client()
        except (BotoCoreError, ClientError) as error:
            raise SluiceError(f"cannot use {self.address}: {error}") from None


def split_address(address: str) -> tuple[str, str]:
    """The bucket, and a prefix that is empty or ends in a slash."""
    try:
        name, key = bucket.split(address)
    except ValueError as error:
        raise UsageError(f"{address} {error}") from None
    if len(key.encode()) > MAX_PREFIX_BYTES:
        raise UsageError(f"{address}: the part after the bucket may have up to {MAX_PREFIX_BYTES} bytes")
    return name, key and f"{key}/"
