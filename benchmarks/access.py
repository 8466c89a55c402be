"""Times search over HTTP with and without access control, and a sync of many memberships.

Usage: python -m benchmarks.access [--documents N]
"""

import argparse
import json
import random
import threading
import time
from itertools import accumulate
from pathlib import Path
from statistics import median

import urllib3

from benchmarks.harness import SLUICE, bench_cluster, timed
from sluice.access.viewer import STRANGER
from sluice.api.http.callers import Door
from sluice.api.view import View
from sluice.model.access import Access
from sluice.model.api import Api
from sluice.model.content import Document
from sluice.model.names import EVERY_INDEX
from sluice.runtime.local.server import listen
from sluice.store.bulk import Write, write_or_raise
from sluice.store.indexes import ensure_documents
from sluice.store.keys import Keys
from sluice.store.shape import shape, with_gates

GROUPS, PEOPLE, MEMBERSHIPS = 10_000, 18_000, 100_000
WORDS = [f"w{number}" for number in range(20_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


class OpenDoor(Door):
    """Reads no key and no person, and adds no filter."""

    def view_for(self, caller):
        return OpenView(self.cluster, STRANGER)


class OpenView(View):
    def search(self, query, body, indexes=(), **options):
        assert self.indexes
        return self._cluster.search(self._cluster.prefix + EVERY_INDEX, body | {"query": query}, **options)


def fill(cluster, count, rng):
    def write(number):
        title, content = (" ".join(rng.choices(WORDS, cum_weights=ZIPF, k=k)) for k in (5, 120))
        # Most gates name one of a hundred large groups, so that the searcher sees a good share.
        gates = [[f"group:g{rng.randrange(size)}" for size in (100, 100, GROUPS)] for _ in range(rng.randint(1, 3))]
        deny = (f"group:g{rng.randrange(GROUPS)}",) * (rng.random() < 0.1)
        body = with_gates(
            shape(Document(f"https://example.com/{number}", title, content, "text/html"), 0), Access(gates, deny)
        )
        body["sluice"]["id"] = str(number)
        return Write(str(number), 1, body | {"source": "bench"})

    ensure_documents(cluster, "docs")
    write_or_raise(cluster, f"{cluster.prefix}docs", map(write, range(count)))
    cluster.refresh(f"{cluster.prefix}docs")


def sync_groups(rng):
    rows = [f"g{number},few@example.com" for number in range(50)]
    rows += [f"g{number},many@example.com" for number in range(GROUPS)]
    rows += [f"g{number},g{number * 10 + child}" for number in range(100, 200) for child in range(10)]
    rows += [f"g{rng.randrange(GROUPS)},p{rng.randrange(PEOPLE)}@example.com" for _ in range(MEMBERSHIPS - len(rows))]
    Path("indexer.yaml").write_text(json.dumps({"index": {"staff": {"scan": {"groupMembersFile": "groups.csv"}}}}))
    for name, lines in (("first", rows[:-1]), ("one row added", rows), ("unchanged", rows)):
        Path("groups.csv").write_text("\n".join(["group,member", *lines]))
        seconds = timed(SLUICE, "acl", "sync").seconds
        print(f"acl sync of {MEMBERSHIPS:,} memberships, {name}: {seconds:.1f} s", flush=True)


def serve(door):
    server = listen(door, "127.0.0.1", 0)
    threading.Thread(target=server.run, daemon=True).start()
    return f"http://127.0.0.1:{server.effective_port}/search"


def time_searches(cluster, rng):
    settings = Api.model_validate({"rateLimit": False})
    guarded, unguarded = serve(Door(cluster, settings)), serve(OpenDoor(cluster, settings))
    few, many = (Keys(cluster).issue(f"{name}@example.com", "bench", None).key for name in ("few", "many"))
    callers = {"unfiltered": (unguarded, few, 600), "50 principals": (guarded, few, 600)}
    callers["10,000 principals"] = (guarded, many, 60)
    times, totals = {name: [] for name in callers}, dict.fromkeys(callers, 0)
    weights = [weight - ZIPF[9] for weight in ZIPF[10:]]  # Nobody searches for the ten commonest words.
    for number in range(600):  # In turn, on the same new words. The first half warms the JVM.
        words = " ".join(rng.choices(WORDS[10:], cum_weights=weights, k=rng.randint(1, 2)))
        for name in rng.sample(sorted(callers), len(callers)):
            url, key, rounds = callers[name]
            if number % (600 // rounds) == 0:
                began = time.perf_counter()
                reply = urllib3.request("GET", url, fields={"q": words}, headers={"x-api-key": key})
                totals[name] += reply.json()["total"]
                times[name].append(time.perf_counter() - began)
    middle = {name: median(found[len(found) // 2 :]) for name, found in times.items()}
    for name, seconds in middle.items():
        ratio, matches = seconds / middle["unfiltered"], totals[name] / len(times[name])
        print(f"{name}: {seconds * 1000:.1f} ms, {ratio:.2f}x, {matches:,.0f} matches on average")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=200_000)
    count, rng = parser.parse_args().documents, random.Random(1)
    with bench_cluster() as cluster:
        fill(cluster, count, rng)
        sync_groups(rng)
        time_searches(cluster, rng)


if __name__ == "__main__":
    main()
