"""An index as it was at one moment: a point in time for each shard, in which `_seq_no` names a document."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import Struct

from sluice.errors import ClusterError, SluiceError, UsageError
from sluice.store.cluster import Cluster, Refused

KEEP_ALIVE = "30m"  # Between reads. It outlasts a killed function's wait for its message to come again.
SURVEY_PAGE = 2000


class Shard(Struct):
    point_in_time: str
    within: list[Any]  # The alias's filter, which a point in time ignores in OpenSearch 2.


class Match(NamedTuple):
    position: int  # In the shard's files.
    number: int  # Its `_seq_no`.
    id: str
    url: Any  # Another tool's index may have a list here, or nothing.


class Snapshot:
    def __init__(self, cluster: Cluster, shards: list[Shard]) -> None:
        self._cluster = cluster
        self._shards = shards

    def open(self, name: str) -> None:
        layout = self._cluster.request("GET", f"{self._cluster.prefix}{name}/_search_shards", allow=[404])
        if not (layout and layout["shards"]):
            raise UsageError(f"there is no index named {self._cluster.prefix + name!r}")
        for index, number in sorted((copies[0]["index"], copies[0]["shard"]) for copies in layout["shards"]):
            path, about = f"{index}/_search/point_in_time", layout["indices"][index]
            opened = self._cluster.request("POST", path, keep_alive=KEEP_ALIVE, preference=f"_shards:{number}")
            self._shards.append(Shard(opened["pit_id"], [about["filter"]] if "filter" in about else []))

    def urls(self, shard: int, filters: list[Any], after: int) -> Iterator[list[Match]]:
        """The matches after a position, a page at a time. In the order on disk they are read in 60% of the time."""
        query = {"bool": {"filter": [*self._shards[shard].within, *filters]}}
        body = {"query": query, "size": SURVEY_PAGE, "sort": "_doc", "seq_no_primary_term": True, "_source": ["url"]}
        with ThreadPoolExecutor(1) as reader:  # The next page is read while this one is used.
            coming = reader.submit(self._search, shard, body | {"search_after": [after]})
            while hits := coming.result():
                coming = reader.submit(self._search, shard, body | {"search_after": hits[-1]["sort"]})
                yield [
                    Match(hit["sort"][0], hit["_seq_no"], hit["_id"], hit.get("_source", {}).get("url")) for hit in hits
                ]

    def read(self, shard: int, numbers: Sequence[int], excluded: list[str]) -> list[dict[str, Any]]:
        """By number, because a query with `now` in it would match other documents a moment later."""
        body = {"query": {"terms": {"_seq_no": numbers}}, "size": len(numbers), "sort": "_seq_no"}
        hits = self._search(shard, body | {"_source": {"excludes": excluded}})
        if [hit["sort"][0] for hit in hits] != list(numbers):
            raise ClusterError("OpenSearch returned only part of the snapshot")
        return [hit["_source"] for hit in hits]

    def close(self) -> None:
        if self._shards:
            with suppress(ClusterError):  # It expires anyway.
                ids = [shard.point_in_time for shard in self._shards]
                self._cluster.request("DELETE", "_search/point_in_time", {"pit_id": ids})

    def _search(self, shard: int, body: dict[str, Any]) -> Any:
        point = {"pit": {"id": self._shards[shard].point_in_time, "keep_alive": KEEP_ALIVE}, "track_total_hits": False}
        try:
            reply = self._cluster.request("POST", "_search", body | point, allow_partial_search_results="false")
        except Refused as refusal:
            if refusal.status == 404:
                raise SnapshotLost("the snapshot is gone, as when a node restarts: export again") from None
            if refusal.status == 400:
                raise UsageError(f"the query was refused: {refusal}") from None
            raise
        return reply["hits"]["hits"]


class SnapshotLost(SluiceError):
    pass
