"""What one task leaves for another: URLs to visit, links found, a listing's next step."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec

from sluice.errors import PayloadLost
from sluice.model.names import STATE_INDEX
from sluice.store.bulk import Write, write_or_raise
from sluice.store.cluster import Cluster, matching

T = TypeVar("T")
PART_BYTES = 3 * 2**20


class Notes:
    """The notes of one attempt at a task are keyed by its stamp, so no attempt overwrites another's."""

    def __init__(self, cluster: Cluster, owner: str, stamp: int, index: str = STATE_INDEX) -> None:
        self._cluster = cluster
        self._index = cluster.prefix + index
        self._owner = owner
        self._stamp = stamp
        self._count = 0
        self._unsaved: list[Write] = []

    def add(self, value: Any) -> str:
        """Returns the note's key. The note is certain to be stored only after `save`."""
        packed = zlib.compress(msgspec.json.encode(value), 1)
        self._count += 1
        parts = range(0, len(packed), PART_BYTES)
        key = f"{self._stamp}-{self._count}-{len(parts)}"
        for part_id, start in zip(self._part_ids(key), parts, strict=True):
            data = {"part": b64encode(packed[start : start + PART_BYTES]).decode()}
            body = {"kind": "note", "id": part_id, "owner": self._owner, "stamp": self._stamp, "data": data}
            self._unsaved.append(Write(part_id, self._stamp, body))
        if len(self._unsaved) >= 50:
            self.save()
        return key

    def save(self) -> None:
        write_or_raise(self._cluster, self._index, self._unsaved)
        self._unsaved = []

    def read(self, keys: Sequence[str], shape: type[T]) -> list[T]:
        hits = self._cluster.get_many(self._index, [part for key in keys for part in self._part_ids(key)])
        try:
            notes = [[hits[part]["_source"]["data"]["part"] for part in self._part_ids(key)] for key in keys]
        except KeyError:
            raise PayloadLost(f"a task's input is missing from {self._index}") from None
        return [msgspec.json.decode(zlib.decompress(b"".join(map(b64decode, n))), type=shape) for n in notes]

    def delete_earlier(self, but: Sequence[str] = ()) -> None:
        spared = {part for key in but for part in self._part_ids(key)}
        query = [*matching(kind="note", owner=self._owner), {"range": {"stamp": {"lt": self._stamp}}}]
        for hits in self._cluster.pages(self._index, {"bool": {"filter": query}}, "id", fields=False):
            deletions = (Write(hit["_id"], self._stamp) for hit in hits if hit["_id"] not in spared)
            write_or_raise(self._cluster, self._index, deletions)

    def _part_ids(self, key: str) -> list[str]:
        return [f"note-{self._owner}-{key}-{part}" for part in range(int(key.rpartition("-")[2]))]


def stamp_of(key: str) -> int:
    return int(key.partition("-")[0])
