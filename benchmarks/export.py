"""Times `sluice export` beside a plain loop: scroll by 100, and write one file after another.

Usage: python -m benchmarks.export [--documents N] [--only folder|s3] [--cluster URL]
"""

import argparse
import asyncio
import json
import os
import random
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

from benchmarks.harness import ROOT, SLUICE, Timing, bench_cluster, timed
from sluice.export.formats import as_html
from sluice.export.paths import path_of
from sluice.model.access import Access
from sluice.model.content import Document
from sluice.sources import bucket
from sluice.store.bulk import Write, write_or_raise
from sluice.store.cluster import Cluster
from sluice.store.indexes import ensure_documents
from sluice.store.shape import shape, with_gates

S3_SECONDS = 0.02
S3_SAMPLE = 2000  # The plain loop takes over half an hour for 100,000, at a steady rate.
PLAIN_LOOP = "import sys, benchmarks.export as it; it.plain_loop(*sys.argv[1:])"
FAKE_S3 = "import sys, benchmarks.export as it; it.serve_s3(int(sys.argv[1]))"


def fill(cluster: Cluster, name: str, count: int) -> None:
    """Pages of 400 words, a hundred to a folder."""
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 10))) for _ in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def write(number: int) -> Write:
        text = " ".join(chance.choices(words, cum_weights=weights, k=400))
        url = f"https://example.com/docs/part{number // 10_000}/chapter{number // 100}/page{number}"
        body = with_gates(shape(Document(url, text[:40], text, "text/html"), 1), Access(gates=(("everyone",),)))
        return Write(f"{chance.getrandbits(128):032x}", 1, body)

    ensure_documents(cluster, name)
    write_or_raise(cluster, cluster.prefix + name, map(write, range(count)))
    cluster.refresh(cluster.prefix + name)


def plain_loop(destination: str, index: str) -> None:
    """With Sluice's own paths and rendering, so that only the method differs."""
    cluster = Cluster(os.environ["SLUICE_OPENSEARCH_URL"], os.environ["SLUICE_INDEX_PREFIX"])
    put = _putter(destination)
    reply = cluster.request("POST", f"{cluster.prefix}{index}/_search", {"size": 100, "sort": "_doc"}, scroll="1m")
    while hits := reply["hits"]["hits"]:
        for hit in hits:
            fields = {name: value for name, value in hit["_source"].items() if name != "sluice"}
            put(path_of(fields["url"], ".html"), as_html(fields))
        reply = cluster.request("POST", "_search/scroll", {"scroll": "1m", "scroll_id": reply["_scroll_id"]})


def _putter(destination: str) -> Callable[[str, bytes], object]:
    if destination.startswith(bucket.SCHEME):
        return lambda path, data: bucket.client().put_object(Bucket="bench", Key=path, Body=data)
    root = Path(destination)

    def put(path: str, data: bytes) -> None:
        file = root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.parent.resolve().is_relative_to(root):  # The plain loop, too, refuses links that lead outside.
            file.write_bytes(data)

    return put


def serve_s3(descriptor: int) -> None:
    """Holds nothing, and answers every request after 20 ms."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while line := await reader.readline():
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            writer.write(b"HTTP/1.1 100 Continue\r\n\r\n" * (b"expect: 100" in head))
            await reader.readexactly(int(head.partition(b"content-length:")[2].split(b"\r")[0] or 0))
            await asyncio.sleep(S3_SECONDS)
            body = b"<ListBucketResult/>" * line.startswith(b"GET")
            writer.write(b'HTTP/1.1 200 OK\r\nETag: "0"\r\nContent-Length: %d\r\n\r\n%b' % (len(body), body))

    async def serve() -> None:
        await (await asyncio.start_server(answer, sock=socket.socket(fileno=descriptor))).serve_forever()

    asyncio.run(serve())


@contextmanager
def slow_s3() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0), backlog=128) as listener:
        number = listener.fileno()
        server = subprocess.Popen([sys.executable, "-c", FAKE_S3, str(number)], cwd=ROOT, pass_fds=[number])
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.kill()
            server.wait()


def python(*arguments: str) -> Timing:
    return timed(sys.executable, *arguments, PYTHONPATH=str(ROOT))


def sluice(destination: str, index: str, outcome: str, expected: int) -> Timing:
    timing = timed(SLUICE, "export", destination, "--index", index, "--json")
    if json.loads(timing.output)[outcome] != expected:
        sys.exit(f"expected {expected} {outcome}: {timing.output}")
    return timing


def row(name: str, timing: Timing, against: Timing | None = None) -> None:
    ratio = f"{against.seconds / timing.seconds:.1f}" if against else ""
    cells = name, f"{timing.seconds:.1f}", ratio, f"{timing.processor_seconds:.1f}", f"{timing.megabytes:.0f}"
    print("|", *(f"{cell} |" for cell in cells), flush=True)


def measure(cluster: Cluster, count: int, only: list[str], scratch: str) -> None:
    sizes = {"all": count, "tenth": count // 10, "sample": min(count, S3_SAMPLE)}
    for name, size in sizes.items():
        fill(cluster, name, size)
    python("-c", PLAIN_LOOP, f"{scratch}/warm", "tenth")
    sluice(f"{scratch}/warmer", "tenth", "written", sizes["tenth"])
    print(f"| {count:,} documents | Seconds | Speed-up | CPU seconds | Peak MB |\n{'|---' * 5}|")
    if "folder" in only:
        row("Folder, plain loop", slow := python("-c", PLAIN_LOOP, f"{scratch}/plain", "all"))
        row("Folder, Sluice", sluice(f"{scratch}/all", "all", "written", count), slow)
        row("Folder, Sluice again", sluice(f"{scratch}/all", "all", "unchanged", count), slow)
        row("Folder, Sluice, a tenth", sluice(f"{scratch}/tenth", "tenth", "written", sizes["tenth"]))
    if "s3" in only:
        start = python("-c", "import benchmarks.export as it; it.bucket.client()")
        sample = python("-c", PLAIN_LOOP, "s3://bench", "sample")
        seconds, processor = (start[n] + (sample[n] - start[n]) * count / sizes["sample"] for n in (0, 1))
        slow = sample._replace(seconds=seconds, processor_seconds=processor)
        row(f"S3, plain loop, scaled from {sizes['sample']:,}", slow)
        row("S3, Sluice", sluice("s3://bench/all", "all", "written", count), slow)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=100_000)
    parser.add_argument("--only", nargs="*", choices=["folder", "s3"], default=["folder", "s3"])
    parser.add_argument("--cluster", help="one that is running, in place of the embedded one")
    arguments = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    with bench_cluster(arguments.cluster) as cluster, slow_s3() as endpoint:
        os.environ |= {"AWS_ACCESS_KEY_ID": "bench", "AWS_SECRET_ACCESS_KEY": "bench", "AWS_ENDPOINT_URL": endpoint}
        os.environ |= {"AWS_DEFAULT_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
        measure(cluster, arguments.documents, arguments.only, str(Path.cwd()))


if __name__ == "__main__":
    main()
