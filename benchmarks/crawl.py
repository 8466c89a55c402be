"""Times `sluice crawl` beside its peers and the bare loop: whole processes, the same sites and cluster.

Usage: python -m benchmarks.crawl [--rounds N] [--only NAME ...]
"""

import argparse
import json
import sys
from collections import defaultdict
from statistics import median

from benchmarks.harness import ROOT, SLUICE, Timing, bench_cluster, empty, timed
from benchmarks.sites import serve_sites
from sluice.store.cluster import Cluster

PEERS = {"Bare loop": "bare_loop.py", "Crawlee": "crawlee_peer.py", "Scrapy": "scrapy_peer.py"}
RECRAWL = "Sluice, unchanged"
WARM_UP_ROUNDS = 12  # Until the JVM has compiled its hot paths, its compiler takes much of one core.


def run_peer(name: str, site: str, cluster: Cluster) -> tuple[Timing, int]:
    timing = timed(ROOT / ".cache/peers/bin/python", ROOT / "benchmarks/peers" / PEERS[name], site, cluster.address)
    return timing, int(timing.output)


def run_sluice(site: str, cluster: Cluster, *, again: bool) -> tuple[Timing, int]:
    if not again:  # Like the peers it starts with no index, and with no state either.
        empty(cluster)
    flags = ["--index", "docs", "--rate", "0", "--max-items", "10000", "--concurrency-limit", "16", "--json"]
    timing = timed(SLUICE, "crawl", site, *flags)
    counts = json.loads(timing.output)["sources"]["docs"]
    if again and counts["indexed"] + counts["deleted"]:
        sys.exit(f"a second crawl of {site} wrote documents: {counts}")
    return timing, counts["unchanged" if again else "indexed"]


def run(name: str, site: str, cluster: Cluster) -> tuple[Timing, int]:
    return run_peer(name, site, cluster) if name in PEERS else run_sluice(site, cluster, again=name == RECRAWL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="*", choices=list(PEERS), default=list(PEERS), help="the peers to run")
    arguments = parser.parse_args()
    names = ["Sluice", RECRAWL, *arguments.only]
    timings: dict[tuple[str, str], list[Timing]] = defaultdict(list)
    pages = {}
    with bench_cluster() as cluster, serve_sites() as sites:
        for url in list(sites.values()) * WARM_UP_ROUNDS:
            for name in ("Sluice", RECRAWL, "Bare loop"):
                run(name, url, cluster)
        for site in list(sites) * arguments.rounds:
            for name in names:
                timing, pages[name, site] = run(name, sites[site], cluster)
                timings[name, site].append(timing)
                print(f"{site}, {name}: {timing.seconds:.2f} s", file=sys.stderr)

    seconds = {key: median(timing.seconds for timing in found) for key, found in timings.items()}
    totals = {name: sum(seconds[name, site] for site in sites) for name in names}
    print(f"\nMedian seconds of {arguments.rounds} (documents)\n")
    print(f"| | {' | '.join(sites)} | Total | Against Sluice | Own CPU seconds |\n|{'---|' * (len(sites) + 4)}")
    for name in names:
        cells = " | ".join(f"{seconds[name, site]:.2f} ({pages[name, site]:,})" for site in sites)
        processor = sum(median(timing.processor_seconds for timing in timings[name, site]) for site in sites)
        print(f"| {name} | {cells} | {totals[name]:.2f} | {totals[name] / totals['Sluice']:.2f} | {processor:.1f} |")


if __name__ == "__main__":
    main()
