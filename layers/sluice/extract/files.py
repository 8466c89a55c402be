"""The text of any file. Tika runs in child processes, so that one bad file costs only that file."""

import shutil
import subprocess
from collections import deque
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from sluice.extract.child import Child
from sluice.extract.direct import read_directly, reads_directly
from sluice.extract.result import Extracted, Limits
from sluice.model.digest import digest

_idle: deque[Child] = deque()  # Its `append` and `pop` are atomic, so no two callers get the same child.


def extract_file(data: bytes, name: str, limits: Limits) -> Extracted:
    """Thread-safe. A bad file gives a `problem`, never an exception."""
    if reads_directly(data, name):
        return read_directly(data, name, limits)
    try:
        child = _take_child()
        try:
            return child.extract(data, limits, _tesseract(limits))
        finally:
            if child.is_alive:
                _idle.append(child)
    except OSError as error:  # Such as a full disk.
        return Extracted(problem=f"the extractor could not run: {error.strerror}", is_final=False)


def extractor_version(limits: Limits) -> str:
    """Changes whenever the same bytes could give another result. Ask where the files are extracted."""
    tesseract = _tesseract(limits)
    return digest(_code_version(), limits, tesseract and _tesseract_version(tesseract))


def _take_child() -> Child:
    with suppress(IndexError):
        while not (child := _idle.pop()).is_alive:
            child.stop()
        return child
    return Child()


def _tesseract(limits: Limits) -> str | None:
    found = shutil.which("tesseract") if limits.ocr else None
    return found and str(Path(found).absolute())


@cache
def _code_version() -> str:
    return digest(version("iscc-tika"), [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))])


@cache
def _tesseract_version(program: str) -> str:
    try:
        said = subprocess.run([program, "--version"], capture_output=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        said = b""
    return said.partition(b"\n")[0].decode(errors="replace") or "unknown"
