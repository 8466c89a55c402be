"""Times Sluice against what a slow site, a throttle, a large site, many scopes and Python's start-up allow.

Usage: python -m benchmarks.limits [--pages N]
"""

import argparse
import asyncio
import json
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from statistics import median

from aiohttp import web

from benchmarks.harness import PREFIX, ROOT, SLUICE, bench_cluster, empty, timed
from sluice.errors import Later
from sluice.fetch.budget import Budget
from sluice.fetch.client import HttpClient, Request
from sluice.fetch.throttle import Throttler
from sluice.model.content import Document, Found, Item, Listing, Scope
from sluice.model.scan import Scan
from sluice.model.settings import SourceConfig
from sluice.runtime.local.runner import sync
from sluice.sources.base import Source
from sluice.sources.registry import KINDS, Kind
from sluice.sources.web.settings import WebScan
from sluice.store.cluster import Cluster
from sluice.store.records import Record
from sluice.store.runs import Options

TEXT = " ".join(f"word{number}" for number in range(300))
RATE, WORKERS, SECONDS = 50, 8, 20


class Site:
    """/PAGES/DELAY/ is the top of a tree of pages, each with twenty below it."""

    def __init__(self):
        self.arrivals = []
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(self._listen(loop))
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _listen(self, loop):
        return await loop.create_server(web.Server(self._answer, access_log=None), "127.0.0.1", 0)

    async def _answer(self, request):
        _, pages, delay, name = [*request.path.split("/"), "", ""][:4]
        if not (name or "0").isdecimal():
            return web.Response(status=404)
        self.arrivals.append(time.monotonic())
        await asyncio.sleep(int(delay) / 1000)
        first = 20 * int(name or 0) + 1
        links = "".join(f'<a href="{child}">more</a>' for child in range(first, min(first + 20, int(pages))))
        return web.Response(text=f"<title>Page {name}</title><p>{TEXT}</p>{links}", content_type="text/html")


class ScopesScan(Scan):
    count: int


class ScopesSource(Source):
    """Like a vendor's projects, each with one item and a cursor, but without the vendor's own time."""

    async def scopes(self):
        return [Scope(f"project {number}") for number in range(self.settings.count)]

    async def scan(self, scope, step):
        return Listing([Item(scope.id, "1")], cursor=[scope.id, time.time()])

    async def fetch(self, scope, items, known):
        return [Found(Document(item.id, item.id, TEXT, "text/plain")) for item in items]

    async def check(self):
        pass


def sync_scopes(cluster, count):
    empty(cluster)
    KINDS["scopes"] = Kind(f"{__name__}:ScopesScan", f"{__name__}:ScopesSource")
    config = SourceConfig(name="docs", type="scopes", scan=ScopesScan(index="docs", count=count), public=True)
    began = time.perf_counter()
    report = sync(cluster, {"docs": config}, None, Options(), "content", print, lambda *_: None)["docs"]
    assert report.counts["indexed"] == count, report
    print(f"{count:,} scopes: {(time.perf_counter() - began) / count * 1000:.1f} ms each", flush=True)


def crawl(cluster, url):
    empty(cluster)
    timing = timed(SLUICE, "crawl", url, "--index", "docs", "--rate", "0", "--max-items", "1000000", "--json")
    assert json.loads(timing.output)["sources"]["docs"]["indexed"] == int(url.split("/")[3]), timing.output
    return timing


def keep_asking(address, url, number, until):
    query = {"throttle": {"tokensPer100ms": RATE / 10, "max": 5}, "concurrencyLimit": 2 * WORKERS}
    config = SourceConfig(name="site", type="web", scan=WebScan(basePath=url, index="docs"), query=query)
    budget = Record(Cluster(address, PREFIX), "budget", "shared", Budget)

    async def lane(http):
        while time.time() < until:
            with suppress(Later):
                await http.send(Request(url))

    async def work():
        async with HttpClient(config, str, Throttler(config.query, budget.update, str(number), 1 / WORKERS)) as http:
            await asyncio.gather(lane(http), lane(http))

    asyncio.run(work())


def throttled(cluster, site):
    site.arrivals.clear()
    with ProcessPoolExecutor(WORKERS, get_context("spawn")) as pool:
        until = time.time() + SECONDS + 10
        for job in [pool.submit(keep_asking, cluster.address, f"{site.url}/1/0/", n, until) for n in range(WORKERS)]:
            job.result()
    end = site.arrivals[-1] - 2
    times = [moment for moment in site.arrivals if end - SECONDS <= moment < end]
    most = max(sum(start <= moment < start + 1 for moment in times) for start in times)
    share = len(times) / SECONDS / RATE
    print(
        f"{WORKERS} workers at {RATE} a second with a burst of 5: {share:.0%} of the rate, at most {most} in a second"
    )


def start_up():
    commands = {
        "import opensearchpy": [ROOT / ".cache/peers/bin/python", "-c", "import opensearchpy"],
        "sluice --help": [SLUICE, "--help"],
        "sluice search": [SLUICE, "search", "word7"],
    }
    rounds = [[timed(*command).seconds for command in commands.values()] for _ in range(9)]
    middle = dict(zip(commands, map(median, zip(*rounds, strict=True)), strict=True))
    for name, seconds in middle.items():
        print(f"{name}: {seconds * 1000:.0f} ms, {seconds / middle['import opensearchpy']:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=100_000)
    largest = parser.parse_args().pages
    site = Site()
    with bench_cluster() as cluster:
        crawl(cluster, f"{site.url}/5000/0/")  # Warms the JVM.
        start_up()
        seconds = crawl(cluster, f"{site.url}/3000/100/").seconds
        print(f"3,000 pages of 100 ms, 8 at a time: {seconds:.1f} s, {3000 * 0.1 / 8 / seconds:.0%} of the limit")
        throttled(cluster, site)
        for pages in (largest // 10, largest):
            seconds, _, megabytes, _ = crawl(cluster, f"{site.url}/{pages}/0/")
            print(f"{pages:,} pages: {seconds:.1f} s, {pages / seconds:,.0f} a second, {megabytes:.0f} MB", flush=True)
        for count in (largest // 200, largest // 20):
            sync_scopes(cluster, count)


if __name__ == "__main__":
    main()
