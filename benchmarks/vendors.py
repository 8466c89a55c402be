"""What the vendors' benchmarks share: the runs, and the table of what each costs in requests."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import bench_cluster
from sluice.config.load import load
from sluice.runtime.local.runner import sync
from sluice.store.cluster import Cluster
from sluice.store.runs import Mode, Options
from tests.support.servers import Server

# A scheduled permission run has no cursor until a whole one has listed the items, so it comes last.
UNCHANGED_RUNS: dict[str, tuple[Mode, bool]] = {
    "scheduled content run": ("content", False),
    "content sweep": ("content", True),
    "permission sweep": ("permissions", True),
    "scheduled permission run": ("permissions", False),
}


class Simulated(NamedTuple):
    entry: dict  # For indexer.yaml.
    variables: dict[str, str]  # Its secrets.
    servers: list[Server]  # Every one whose requests count.
    items: int


Start = Callable[[int, ExitStack, Path], Simulated]  # From a number of items, and a folder for any files.


def measure(simulated: Simulated, cluster: Cluster) -> list[str]:
    """The cells for the first sync, and for each run after it."""
    os.environ.update(simulated.variables)
    settings = {"defaults": {"query": {"throttle": False}}, "index": {"docs": simulated.entry}}
    Path("indexer.yaml").write_text(json.dumps(settings))
    sources = load(Path("indexer.yaml"), {}).sources

    def requests(mode: Mode, sweep: bool, new: int = 0) -> int:
        for server in simulated.servers:
            server.log.clear()
        report = sync(cluster, sources, None, Options(sweep=sweep), mode, print, lambda *_: None)["docs"]
        is_exact = (report.counts.get("indexed", 0), report.documents) == (new, simulated.items)
        if not report.succeeded or (mode == "content" and not is_exact):
            sys.exit(f"the {mode} run went wrong: {report}")
        return sum(len(server.log) for server in simulated.servers)

    first = requests("permissions", True) + requests("content", True, simulated.items)
    later = [requests(*run) for run in UNCHANGED_RUNS.values()]
    return [f"{first:,} ({first / simulated.items:.2f} an item)", *(f"{n:,} ({n / first:.1%})" for n in later)]


def main(description: str | None, columns: dict[str, Start]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--cluster", help="one that is running, in place of the embedded one")
    arguments = parser.parse_args()
    cells = []
    for start in columns.values():
        with bench_cluster(arguments.cluster) as cluster, ExitStack() as exits:
            cells.append(measure(start(arguments.items, exits, Path.cwd()), cluster))
    print(f"| Run | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for row in zip(["first sync", *UNCHANGED_RUNS], *cells, strict=True):
        print(f"| {' | '.join(row)} |")
