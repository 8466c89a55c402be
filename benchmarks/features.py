"""Times every feature through each of its interfaces, on a folder of notes and on one ten times as large.

Usage: python -m benchmarks.features [--documents N]
"""

import argparse
import json
import random
import time
from contextlib import chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.harness import PREFIX, SLUICE, bench_cluster, empty, timed
from sluice.api.http.app import App
from sluice.api.http.callers import Door
from sluice.api.http.routes import KEEPING, READING
from sluice.model.api import Api
from sluice.store.keys import Keys
from tests.support.api import serving

ANN = "ann@example.com"
WORDS = [f"w{number}" for number in range(30_000)]
SETTINGS = {"rateLimit": False, "administrators": ANN}


def write_notes(count, rng):
    for number in range(count):
        path = Path("notes", str(number // 200), f"{rng.choice(WORDS)} {number}.md")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(" ".join(WORDS[int(len(WORDS) ** rng.random()) - 1] for _ in range(rng.randint(20, 400))))
    Path("groups.csv").write_text("\n".join([f"staff,{ANN}", *(f"g{n % 99},p{n}@example.com" for n in range(count))]))
    Path("records.jsonl").write_text(
        "".join(json.dumps({"id": n, "name": rng.choice(WORDS)}) + "\n" for n in range(count))
    )
    return path


def configure(allow, **more):
    notes = {"type": "files", "scan": {"path": "notes"}, "access": {"allow": allow}, **more}
    Path("indexer.yaml").write_text(
        json.dumps({"index": {"notes": notes, "staff": {"scan": {"groupMembersFile": "groups.csv"}}}})
    )


def run(*arguments, **variables):
    with Path("records.jsonl").open() as records:
        timing = timed(SLUICE, *arguments, stdin=records, **variables)
    return timing.seconds, timing.megabytes


def commands(a_note):
    configure("staff")
    yield "sync", run("sync")
    yield "sync, unchanged", run("sync")
    yield "sync --dry-run", run("sync", "--dry-run")
    configure(["staff", "hr"])
    yield "acl sync, a new rule", run("acl", "sync")
    yield "search", run("search", "w7", "w90", "--as", ANN, "--facet", "source")
    yield "explain", run("explain", a_note, "--as", ANN)
    yield "status", run("status")
    yield "check", run("check")
    yield "apikey add", run("apikey", "add", ANN)
    yield "apikey id --all", run("apikey", "id", ANN, "--all")
    yield "key", run("key", "--options", "{}")
    yield "export", run("export", "out", "--index", "notes")
    yield "index rebuild", run("index", "rebuild", "--all")
    configure(["staff", "hr"], target={"file": "target/{name}_{num}.json"})
    yield "the file target", run("acl", "sync")
    yield "index push", run("index", "push", "target", SLUICE_INDEX_PREFIX=f"{PREFIX}copy-")


def requests(cluster, rng):
    key = Keys(cluster).issue(ANN, "bench", None).key
    resolver = App(Door(cluster, Api.model_validate(SETTINGS)), READING + KEEPING)

    def as_event(target):
        path, _, query = target.partition("?")
        event = {"rawPath": path, "rawQueryString": query, "headers": {"x-api-key": key}}
        event["requestContext"] = {"stage": "$default", "http": {"method": "GET"}}
        return resolver.resolve(event, None)["statusCode"]

    with serving(cluster, **SETTINGS) as api:
        ids = [hit["id"] for hit in api.get("/search?size=100", key).json()["hits"]]
        targets = {
            "/search": lambda: f"/search?q={rng.choice(WORDS[:2000])}&facet=source,modified",
            "/suggest": lambda: f"/suggest?q={rng.choice(WORDS)[:3]}",
            "/documents/{id}": lambda: f"/documents/{rng.choice(ids)}",
            "/status.json": lambda: "/status.json",
        }
        for name, target in targets.items():
            for interface, ask in (("HTTP", lambda one: api.get(one, key).status), ("handler", as_event)):
                times = []
                for one in (target() for _ in range(60)):
                    began = time.perf_counter()
                    assert ask(one) == 200, one
                    times.append(time.perf_counter() - began)
                yield f"{name}, {interface}", (median(times), None)


def measure(cluster, count):
    empty(cluster)
    rng = random.Random(count)
    with TemporaryDirectory() as folder, chdir(folder):
        return dict(commands(write_notes(count, rng))) | dict(requests(cluster, rng))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=5000)
    count = parser.parse_args().documents
    with bench_cluster() as cluster:
        _, small, large = (measure(cluster, size) for size in (count, count, 10 * count))  # The first warms the JVM.
    print(f"| | Seconds for {count:,} | for {10 * count:,} | Growth | Peak MB |\n{'|---' * 5}|")
    for name, (seconds, memory) in small.items():
        more, more_memory = large[name]
        peaks = f"{memory:.0f}, {more_memory:.0f}" if memory else ""
        print(f"| {name} | {seconds:.3g} | {more:.3g} | {more / seconds:.1f} | {peaks} |")


if __name__ == "__main__":
    main()
