"""Ways to run the source: on a schedule, or by itself without a cluster."""

import msgspec

from tests.support import driving
from tests.support.command import configure
from tests.support.driving import ask

NOTES = "CREATE TABLE notes (id int PRIMARY KEY, body text, version {})"


def source(query=None, key=None, **scan):
    relation = {} if "sql" in scan else {"table": "notes"}
    scan = {"connection": "TEST_DB", "id": "id", "rowVersion": "version", "content": "body"} | relation | scan
    access = {} if "rowAccess" in scan else {"access": "everyone"}
    configure(query, docs={"type": "sql", "scan": scan} | access | ({"addKey": key} if key else {}))


def fill(database, count, kind="bigint"):
    database.run(NOTES.format(kind))
    database.insert("notes", *({"id": n, "body": f"note {n}", "version": n} for n in range(1, count + 1)))


def indexed(sluice):
    return {hit["_source"]["sluice"]["item"]: hit["_source"]["content"] for hit in sluice.hits()}


def stored(database):
    return {str(row): body for row, body in database.run("SELECT id, body FROM notes")}


def scheduled(cluster):
    """A run that lists only changes, unless a sweep is due. Returns the counts that are not zero."""
    report = driving.scheduled(cluster)
    assert report.problems == []
    return {outcome: count for outcome, count in report.counts.items() if count}


def _carried(value):
    return msgspec.json.decode(msgspec.json.encode(value))


def listed(cursor=None, **how):
    """The items of a whole chain of steps, and the cursor that it leaves."""

    async def work(source):
        (scope,) = await source.scopes()
        scope = msgspec.structs.replace(scope, cursor=cursor, **how)
        items, steps, left = [], [None], None
        while steps:
            listing = await source.scan(scope, steps[0])
            items += listing.items
            steps, left = _carried(listing.steps), left or _carried(listing.cursor)
        return items, left

    return ask(work)


def ids(items):
    return [item.id for item in items]


def fetched(items=None):
    """Each item's result, by its id."""
    items = listed()[0] if items is None else items

    async def work(source):
        return dict(zip(ids(items), await source.fetch((await source.scopes())[0], items, {}), strict=True))

    return ask(work)
