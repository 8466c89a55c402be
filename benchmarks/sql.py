"""Times `sluice sync` of a PostgreSQL table beside a bare read-and-bulk loop, and measures its peak memory.

Usage: python -m benchmarks.sql [--rows N ...] [--cluster URL]
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import PREFIX, SLUICE, Timing, bench_cluster, empty, timed
from sluice.store.cluster import Cluster
from tests.support.postgres import postgres

WARM_UP_ROWS = 50_000  # The JVM is several times slower until it has compiled its hot paths.
# Each row has a hundred words from a vocabulary of 20,000, the first of them the most common.
FILL = """CREATE TABLE folios AS SELECT n AS id, n::bigint AS version, 'Folio ' || n AS subject,
    (SELECT string_agg(left(md5(floor(20000 ^ random())::text), 6), ' ') FROM generate_series(n, n + 99)) AS body,
    'client ' || n % 500 AS client, n * 1.25 AS amount, now() - n * interval '1 minute' AS filed
    FROM generate_series(1, :rows) n"""
SCAN = {"connection": "BENCH_DB", "table": "folios", "id": "id", "rowVersion": "version", "title": "subject"}
SCAN |= {"content": "body", "url": "https://dms.example.com/folio/{id}"}
# Either the rows as they are, into an index of default settings; or the documents and the mapping that Sluice writes.
BARE = """if True:
    import sys, msgspec, psycopg, urllib3
    from psycopg.rows import dict_row
    database, index = sys.argv[1:]
    shaped = lambda row: row
    if index.endswith("same"):
        from sluice.model.content import Document
        from sluice.store.mappings import DOCUMENTS
        from sluice.store.shape import shape
        urllib3.request("PUT", index, json=DOCUMENTS, timeout=120)
        url = "https://dms.example.com/folio/{}".format
        shaped = lambda r: shape(Document(url(r["id"]), r.pop("subject"), r.pop("body"), "text/plain", fields=r), 0)
    with psycopg.connect(database, row_factory=dict_row) as connection, connection.cursor("rows") as cursor:
        cursor.execute("SELECT * FROM folios ORDER BY version, id")
        while rows := cursor.fetchmany(1000):
            lines = (line for row in rows for line in ({"index": {"_id": row["id"]}}, shaped(row)))
            body, headers = msgspec.json.Encoder().encode_lines(lines), {"Content-Type": "application/x-ndjson"}
            urllib3.request("POST", f"{index}/_bulk?filter_path=errors", body=body, headers=headers, timeout=120)
    urllib3.request("POST", f"{index}/_refresh", timeout=120)
"""


def one_round(database: str, cluster: Cluster, rows: int) -> Iterator[tuple[str, Timing]]:
    def check(index: str) -> None:
        if (count := cluster.request("GET", f"{PREFIX}{index}/_count")["count"]) != rows:
            sys.exit(f"{index} holds {count:,} documents, not {rows:,}")
        empty(cluster)  # Or its merges would slow the next.

    for name, index in (("Bare loop", "bare"), ("Bare loop, Sluice's documents", "same")):
        yield name, timed(sys.executable, "-c", BARE, database, f"{cluster.address}/{PREFIX}{index}")
        check(index)
    for name in ("Sluice", "Sluice, unchanged"):
        yield name, timed(SLUICE, "sync", BENCH_DB=database)
    check("folios")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--cluster", help="one that is running, in place of the embedded one")
    arguments = parser.parse_args()
    with postgres() as server, bench_cluster(arguments.cluster) as cluster:
        source = {"type": "sql", "scan": SCAN, "access": "everyone"}
        Path("indexer.yaml").write_text(json.dumps({"index": {"folios": source}}))
        print(f"| Rows | | Seconds | Of the bare loop's speed | Own CPU seconds | Peak MB |\n{'|---' * 6}|")
        for number, rows in enumerate([WARM_UP_ROWS, *arguments.rows]):
            database = server.another()
            database.run(FILL, rows=rows)
            database.run("ALTER TABLE folios ADD PRIMARY KEY (id), ADD UNIQUE (version, id)", "ANALYZE folios")
            timings = dict(one_round(database.url, cluster, rows))
            for name, (seconds, processor, megabytes, _) in timings.items() if number else ():
                share = timings["Bare loop"].seconds / seconds
                print(f"| {rows:,} | {name} | {seconds:.1f} | {share:.2f} | {processor:.1f} | {megabytes:.0f} |")


if __name__ == "__main__":
    main()
