"""What a crawl asks of AWS, how fast the handlers start, and what that would cost in a month.

The handlers run in this process on moto, against the real engine and the real sites.
Usage: python -m benchmarks.aws
"""

import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.harness import PREFIX, ROOT, bench_cluster, empty
from benchmarks.sites import serve_sites
from tests.support.emulator import cut_off_aws
from tests.support.lambdas import Lambdas
from tests.support.templates import DOMAIN_ARN, Stack, synthesize, write_project

# US dollars in us-east-1.
PER_GB_SECOND, PER_INVOCATION, PER_SQS_CALL, PER_S3_PUT, PER_S3_GET = 1.66667e-5, 2e-7, 4e-7, 5e-6, 4e-7
PER_NODE_HOUR = {"t3.small": 0.036, "m6g.large": 0.128}
PER_STORED_GB, PER_ALARM, PER_METRIC, PER_DASHBOARD = 0.122, 0.10, 0.30, 3.0
SIZES = {  # Documents: sources, Lambda's GB, node type, nodes.
    10_000: (2, 0.5, "t3.small", 1),
    1_000_000: (10, 1.73, "m6g.large", 3),
    10_000_000: (30, 1.73, "m6g.large", 9),
}
RUNS_A_MONTH, SHARE_CHANGED, WAIT_PER_PAGE = 30, 0.02, 0.1 / 8  # A 100 ms site, with 8 requests in flight.


@dataclass
class Usage:
    """Per page."""

    calls: Counter[str]
    deliveries: float
    seconds: float

    def dollars(self, gigabytes: float) -> float:
        sqs_calls = self.calls["sqs:SendMessage"] + 2 * self.deliveries
        requests = (
            sqs_calls * PER_SQS_CALL + self.calls["s3:PutObject"] * PER_S3_PUT + self.calls["s3:GetObject"] * PER_S3_GET
        )
        return requests + self.deliveries * PER_INVOCATION + (self.seconds + WAIT_PER_PAGE) * gigabytes * PER_GB_SECOND


def crawl(aws: Lambdas, sources: list[str]) -> tuple[Usage, int]:
    for tally in (aws.calls, aws.seconds, aws.invocations):
        tally.clear()
    for source in sources:
        aws.invoke("schedule", {"action": "start", "source": source})
    aws.drain()
    calls = Counter(action for made in aws.calls.values() for action, _ in made)
    deliveries, seconds = aws.invocations.total(), aws.seconds.total()
    pages = sum(
        status["last"]["documents"] for status in aws.invoke("schedule", {"action": "status", "sources": sources})
    )
    return Usage(
        Counter({action: n / pages for action, n in calls.items()}), deliveries / pages, seconds / pages
    ), pages


def cold_imports(stack: Stack) -> dict[str, float]:
    """Lambda's Python and the built layers only. Each also loads its settings and all that its first task needs."""
    layers = [str(folder / "python") for folder in stack.layer_folders()]
    first_needs = {"crawl": "sluice.pipeline.crawl, sluice.sources.web.source", "index": "sluice.pipeline.review"}
    seconds = {}
    for folder in sorted(path.parent for path in ROOT.glob("functions/*/handler.py")):
        script = (
            f"import sys, time; sys.path[:0] = {[str(folder), *layers]}; began = time.perf_counter();"
            f"import handler, {first_needs.get(folder.name, 'sys')}; from sluice.runtime.aws.function import Function;"
            "Function().deployment.sources; print(time.perf_counter() - began)"
        )
        command = [ROOT / ".tools/aws/bin/python", "-ISBc", script]
        seconds[folder.name] = median(float(subprocess.check_output(command)) for _ in range(5))
    return seconds


def print_usage(passes: dict[str, Usage], pages: int) -> None:
    print(f"\nPer 1,000 pages, over {pages:,}\n")
    print(
        "| | SQS sends | S3 puts | S3 gets | AWS calls | Invocations | OpenSearch requests | Seconds |\n"
        + "|---" * 8
        + "|"
    )
    for name, usage in passes.items():
        made = [usage.calls[action] for action in ("sqs:SendMessage", "s3:PutObject", "s3:GetObject")]
        to_cluster = sum(n for action, n in usage.calls.items() if action.startswith("es:"))
        cells = [*made, usage.calls.total() - to_cluster, usage.deliveries, to_cluster, usage.seconds]
        print(f"| {name} | {' | '.join(f'{cell * 1000:.1f}' for cell in cells)} |")


def print_costs(first: Usage, again: Usage, bytes_each: float) -> None:
    print(f"\nDollars a month, at {bytes_each / 1000:.1f} kB a document\n")
    print(
        "| Documents | Sources | Domain | Nodes | Storage | Crawling | Monitoring | Total | First crawl, once |\n"
        + "|---" * 9
        + "|"
    )
    for documents, (sources, gigabytes, node, nodes) in SIZES.items():
        run = SHARE_CHANGED * first.dollars(gigabytes) + (1 - SHARE_CHANGED) * again.dollars(gigabytes)
        disk = max(20 * nodes, documents * bytes_each / 1e9 * min(nodes, 2) * 1.5)
        costs = [
            nodes * PER_NODE_HOUR[node] * 730,
            disk * PER_STORED_GB,
            documents * run * RUNS_A_MONTH,
            (5 * sources + 9) * PER_ALARM + (4 * sources + 5) * PER_METRIC + PER_DASHBOARD,
        ]
        cells = " | ".join(f"{cost:,.2f}" for cost in (*costs, sum(costs), documents * first.dollars(gigabytes)))
        print(f"| {documents:,} | {sources} | {nodes} {node} | {cells} |")


def main() -> None:
    cut_off_aws()
    with bench_cluster() as cluster, serve_sites() as sites, TemporaryDirectory() as folder:
        sources = {name.lower(): {"scan": {"basePath": url}} for name, url in sites.items()}
        defaults = {"type": "web", "scan": {"maxItems": 10_000}, "query": {"throttle": False}}
        environment = {"indexPrefix": PREFIX, "endpoint": {"url": cluster.address, "domainArn": DOMAIN_ARN}}
        write_project(Path(folder), sources, defaults, dev=environment)
        stack = synthesize(Path(folder), "dev")
        with Lambdas.deployed(stack, cluster.address) as aws:
            for _ in range(3):  # The last round counts. The others warm the JVM.
                empty(cluster)
                (first, pages), (again, _) = crawl(aws, list(sources)), crawl(aws, list(sources))
        cluster.request("POST", f"{PREFIX}*/_forcemerge", max_num_segments=1)
        cluster.request("POST", f"{PREFIX}*/_flush")
        cluster.refresh(f"{PREFIX}*")
        stored = cluster.request("GET", f"{PREFIX}*/_stats/store")["_all"]["primaries"]["store"]["size_in_bytes"]
        print_usage({"First crawl": first, "Unchanged": again}, pages)
        print_costs(first, again, stored / pages)
        print("\nCold imports:", ", ".join(f"{name} {took:.2f} s" for name, took in cold_imports(stack).items()))


if __name__ == "__main__":
    main()
