"""What a row becomes, and what happens when the settings or the database are wrong."""

import asyncio
import logging
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from sluice.errors import SourceDown, SourceError, UsageError
from sluice.model.content import Failed
from sluice.model.keying import AddKey, add_key
from sluice.sources.sql.database import Database
from tests.sources.sql.driving import NOTES, ask, fetched, fill, ids, listed, source
from tests.support.command import command
from tests.support.driving import sources


def test_values_arrive_intact_and_can_be_searched_and_filtered(sluice, pg):
    pg.run(
        """CREATE TABLE "Odd; Name" (
            id text, version int, "Sub ject" text, body text, amount numeric, ratio float, due date, until timestamp,
            at timestamptz, local timestamp, extra jsonb, tags text[], nothing text, done bool, scan bytea
        )""",
        """INSERT INTO "Odd; Name" VALUES (
            'a/b 1', 7, 'Lease', 'Größe 東京', 12345678901234567890.10, 'NaN', '2024-02-29', 'infinity',
            '2024-03-01 08:00+09', '2024-07-01 12:00', :extra, '{x,y}', NULL, true, repeat('x', 99)::bytea
        )""",
        extra='{"party": {"name": "Okapi", "n": [1, null, 2.5]}}',
    )
    url = "https://dms.example.com/{id}?v={version}"
    source(table="Odd; Name", title="Sub ject", url=url, created="local", modified="at", timeZone="Europe/Berlin")
    assert sluice.sync().counts == {"indexed": 1}
    document = sluice.documents()["https://dms.example.com/a%2Fb%201?v=7"]
    assert document["fields"] == {
        "id": "a/b 1",
        "version": 7,
        "Sub ject": "Lease",
        "amount": "12345678901234567890.10",
        "ratio": "nan",
        "due": "2024-02-29",
        "until": "infinity",
        "at": "2024-02-29T23:00:00Z",
        "local": "2024-07-01T12:00:00",
        "extra": {"party": {"name": "Okapi", "n": [1, None, 2.5]}},
        "tags": ["x", "y"],
        "nothing": None,
        "done": True,
        "scan": None,
    }
    assert (document["created"], document["last_modified"]) == ("2024-07-01T10:00:00Z", "2024-02-29T23:00:00Z")
    assert sluice.titles("okapi") == sluice.titles("東京") == ["Lease"]
    assert {"extra.party.name=okapi", "due=2024-02-29"} <= set(document["sluice"]["tags"])


def test_mysql_gives_json_and_zoned_timestamps(my):
    my.run(
        "CREATE TABLE notes (id varchar(9), body json, version timestamp(6), amount decimal(30, 2), extra json)",
        "CREATE TABLE grants (note varchar(9), allowed text, denied text)",
        "SET time_zone = '+09:00'",
        "INSERT INTO notes VALUES ('a', '[\"x\"]', '2024-03-01 08:00:00.5', 1.10, '[1]')",
        "INSERT INTO notes (id, version) VALUES ('b', '2024-03-01')",
        "INSERT INTO grants VALUES ('a', 'everyone', NULL), ('A', NULL, 'bo@example.com')",
    )
    source(pageSize=1, rowAccess={"table": "grants", "parent": "note", "allow": "allowed", "deny": "denied"})
    items, _ = listed()
    assert (ids(items), items[1].access.deny) == (["b", "a"], ("user:bo@example.com",))
    fields = {"id": "a", "version": "2024-02-29T23:00:00.500000Z", "amount": "1.10", "extra": [1]}
    assert fetched()["a"].document.fields == fields


def test_sqlite_text_may_hold_dates_json_and_broken_characters(lite):
    lite.run(
        "CREATE TABLE notes (id, body, version, extra, secret)",
        "INSERT INTO notes VALUES (1, CAST(x'61ff62' AS text), '2024-01-02 03:04:05', '[1, true]', 'x')",
    )
    source(jsonColumns="extra", fields="extra")
    document = fetched()["1"].document
    assert (document.text, document.last_modified) == ("a\ufffdb", datetime(2024, 1, 2, 3, 4, 5, tzinfo=UTC))
    assert document.fields == {"id": 1, "version": "2024-01-02 03:04:05", "extra": [1, True]}


@pytest.mark.parametrize(
    "key",
    ["md5(n::text)::uuid", "n * 1.50", "int4send(n)", "date '2024-01-01' + n", "(n || '''; %s :x')::char(12)"],
)
def test_any_kind_of_id_can_be_paged_and_fetched(pg, key):
    source(sql=f"SELECT {key} AS id, 1 AS version, n || '% :y' AS body FROM generate_series(1, 3) n -- x", pageSize=2)
    items, cursor = listed()
    assert ids(listed(cursor, whole=True)[0]) == ids(items)
    assert sorted(found.document.text for found in fetched(items).values()) == ["1% :y", "2% :y", "3% :y"]


def test_a_column_that_is_dropped_changes_every_version(lite):
    fill(lite, 2)
    lite.run("ALTER TABLE notes ADD salary")
    source()
    before = listed()[0][0].version
    lite.run("ALTER TABLE notes DROP salary")
    assert listed()[0][0].version not in (None, before)


def test_rows_without_an_id_of_their_own_are_reported(sluice, lite):
    lite.run("CREATE TABLE notes (id, body, version)")
    lite.run("INSERT INTO notes VALUES (1, 'a', 1), (1, 'b', 2), (NULL, 'c', 3), (2, 'd', 4)")
    source()
    ran = sluice.sync()
    assert (ran.code, ran.counts) == (1, {"indexed": 1, "failed": 1})
    assert "`id` must be unique" in ran.report["failures"]["1"]
    assert ran.report["notices"] == ["rows that are left out because their `id` is NULL: 1"]


def test_a_configured_key_is_made_of_the_columns_as_they_are(sluice, lite):
    lite.run("CREATE TABLE notes (id, version, name, body, scan)")
    lite.insert("notes", {"id": 1, "version": 1, "name": " joe", "body": "two\nlines", "scan": b"text"})
    options = {"key_fields": ["name", "body"]}
    source(key=options, title="name", attachments={"data": "scan", "name": "name"})
    assert sluice.sync().counts == {"indexed": 2}
    key = add_key({"name": " joe", "body": "two\nlines"}, AddKey(**options))["_key"]
    assert [hit["_source"]["url"] for hit in sluice.hits() if hit["_id"] == key] == ["sql://docs/1"]


def test_status_and_check_ask_the_database(sluice, lite):
    fill(lite, 3)
    source()
    sluice.sync()
    lite.run("UPDATE notes SET version = version + 2")
    assert '"lag":{"items":2,' in "".join(command("status", "--json").out.split())
    assert command("check").code == 0
    lite.run("ALTER TABLE notes DROP body")
    assert "notes has no column `body`" in command("check", "--json").out


def test_a_query_cannot_write(pg):
    fill(pg, 1)
    pg.run("CREATE FUNCTION wipe() RETURNS int AS 'DELETE FROM notes RETURNING 1' LANGUAGE sql")
    source(sql="SELECT id, body, wipe() AS version FROM notes;")
    with pytest.raises(SourceError, match="read-only transaction"):
        listed()
    assert pg.run("SELECT count(*) FROM notes") == [(1,)]


def test_a_slow_query_is_cancelled(pg):
    source(
        {"timeout": 1000, "retryPolicy": {"maximumAttempts": 1}}, sql="SELECT 1 id, pg_sleep(60)::text version, 1 body"
    )
    with pytest.raises(SourceError, match="statement timeout"):
        listed()


def test_a_missing_sqlite_file_is_not_created(lite):
    source()
    with pytest.raises(SourceDown, match="TEST_DB: there is no such database"):
        listed()
    assert not list(Path().glob("*.db"))


def test_a_wrong_column_is_named_with_the_likely_one(database):
    fill(database, 1)
    source(rowVersion="Version")
    with pytest.raises(SourceError, match=r"notes has no column `Version`; did you mean version\?"):
        listed()


def test_no_part_of_the_url_is_ever_shown(sluice, pg, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    source()
    address = pg.url.partition("@")[2]
    for url, cause in {
        f"postgres://zebra:hunter2@{address}": "the login was refused",
        f"{pg.url}zebra": "there is no such database",
        f"{pg.url}?hunter2=zebra": "does not know one of the URL's options",
        "zebra:hunter2": "must hold a URL such as",
        "postgresql://zebra:hunter2/x": "must hold a URL such as",
        f"postgresql+pg8000://zebra:hunter2@{address}": "pg8000, is missing",
    }.items():
        monkeypatch.setenv("TEST_DB", url)
        ran = sluice.sync()
        assert (ran.code, cause in ran.out) == (1, True), ran.out
        assert not [part for part in ("zebra", "hunter2") if part in ran.out + ran.err + caplog.text]
    monkeypatch.delenv("TEST_DB")
    assert "the secret TEST_DB is not set" in sluice.sync().err


def test_a_query_error_leaves_out_the_account(pg):
    source(sql="SELECT current_user::text::int AS id, 1 AS version, 1 AS body")
    with pytest.raises(SourceError, match=r'integer: "\*\*\*"'):
        listed()


def test_a_dropped_connection_is_tried_again(pg, monkeypatch):
    fill(pg, 1)
    source()
    connect, dropped = Database._connect, []

    def fragile(self):
        connection = connect(self)
        if not dropped:
            pid = connection.connection.driver_connection.info.backend_pid
            dropped.append(pg.run("SELECT pg_terminate_backend(:pid, 5000)", pid=pid))
        return connection

    monkeypatch.setattr(Database, "_connect", fragile)
    assert (ids(listed()[0]), dropped) == (["1"], [[(True,)]])


def test_queries_keep_to_the_concurrency_limit(lite, monkeypatch):
    fill(lite, 1)
    source({"concurrencyLimit": 2})
    execute, running, most = Database._execute, [], []

    def watched(self, statement):
        running.append(1)
        most.append(len(running))
        time.sleep(0.02)
        running.pop()
        return execute(self, statement)

    monkeypatch.setattr(Database, "_execute", watched)
    ask(lambda source: asyncio.gather(*(source.check() for _ in range(8))))
    assert (len(most), max(most) <= 2) == (8, True)


def test_text_is_never_indexed_under_access_that_is_older_than_it(lite):
    lite.run(NOTES.format("int, readers text"), "INSERT INTO notes VALUES (1, 'open', 1, 'everyone')")
    source(rowAccess={"allow": "readers"})
    items, _ = listed()
    lite.run("UPDATE notes SET body = 'secret', readers = 'ceo@example.com'")
    assert isinstance(fetched(items)["1"], Failed)


@pytest.mark.parametrize(
    ("scan", "message"),
    [
        ({"connection": "postgresql://zebra:hunter2@db/x"}, "must be the name of an environment variable"),
        ({"sql": "SELECT 1", "table": "t"}, "either `table` or `sql`"),
        ({"url": "/folio/{id}"}, "must be a URL"),
        ({"timeZone": "Mars"}, "timeZone"),
        ({"rowAccess": {"table": "grants", "allow": "a"}}, "goes together with `parent`"),
        ({"attachments": {"path": "p"}}, "goes together with `root`"),
        ({"attachments": {"table": "t", "parent": "p", "data": "d"}}, "add `id`"),
    ],
)
def test_bad_settings_are_explained(scan, message):
    source(**scan)
    ran = command("sync")
    assert (ran.code, message in ran.err, "hunter2" in ran.err) == (2, True, False), ran.err


def test_a_dialect_that_is_not_the_urls_is_refused(lite):
    source(dialect="mysql")
    assert sources()["docs"].secret_names == {"TEST_DB"}
    with pytest.raises(UsageError, match="TEST_DB is a URL for sqlite"):
        listed()
