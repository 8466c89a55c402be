import json
import os
import time
from pathlib import Path

import msgspec
import pytest

from sluice.errors import Later, SourceError
from sluice.model.content import Skipped
from tests.support.command import configure
from tests.support.servers import Answer
from tests.worlds.base import found_by
from tests.worlds.sharepoint import SharePointWorld, wire
from tests.worlds.sharepoint.servers import at_request, error
from tests.worlds.sharepoint.tenant import Grant
from tests.worlds.vendor import as_json


def listings(contoso):
    """Each step of a whole listing, made by a new source from what JSON carries, and its permission reads."""
    (scope,), steps = contoso.ask(lambda source: source.scopes()), [None]
    while steps:
        contoso.graph.log.clear()
        listing = contoso.ask(lambda source: source.scan(scope, steps.pop()))  # noqa: B023
        steps = json.loads(msgspec.json.encode(listing.steps))
        yield listing, len(contoso.requests("/permissions"))


def test_a_file_becomes_a_document_that_opens_it(contoso, sluice):
    file, large = contoso.file(contoso.folder()), contoso.file()
    large.text = "x" * 101
    settings = json.loads(Path("indexer.yaml").read_text())
    Path("indexer.yaml").write_text(json.dumps(settings | {"extract": {"maxBytes": 100}}))
    assert sluice.sync().counts == {"indexed": 2}
    documents = sluice.documents(contoso.graph.url_of(contoso.site))
    found, by_name = documents["/Documents/folder%201/file%202.txt"], documents["/Documents/file%203.txt"]
    assert (found["title"], found["content"]) == (file.name, file.text)
    assert (found["created"][:10], found["last_modified"][:10]) == ("2020-09-13", "2023-11-14")
    people = {"created_by": "Ann Author", "modified_by": "Ann Author"}
    assert found["fields"] == {"site": contoso.key, "library": "Documents", "extension": "txt", **people}
    assert (by_name["title"], by_name["problem"]) == (large.name, "larger than the limit of 100 bytes")
    assert contoso.downloads == 1


def test_untidy_pages_give_each_file_its_nearest_permissions_for_one_read_a_scope(offline):
    offline.habits.page, offline.habits.is_untidy = 3, True
    secret = offline.folder(grants=[Grant([offline.cy])])
    inner = offline.folder(offline.folder(secret))
    hidden, open_ = [offline.file(inner) for _ in range(15)], [offline.file(offline.folder()) for _ in range(15)]
    steps = list(listings(offline))
    access = {item.id.partition("/")[2]: item.access for listing, _ in steps for item in listing.items}
    assert access.keys() == {file.id for file in hidden + open_}
    assert all(f"source:docs:account:{offline.cy.id}" in access[file.id].gates[0] for file in hidden)
    assert {bool(access[file.id].container_gates) for file in open_} == {True}
    assert len(steps) > 3
    assert sum(reads for _, reads in steps) <= 2  # The folder itself may be repeated.
    assert [bool(listing.cursor) for listing, _ in steps] == [False] * (len(steps) - 1) + [True]


def test_a_step_reads_few_permissions_and_carries_no_secret(offline):
    for _ in range(90):
        offline.file(grants=[Grant([offline.cy], link="users")])
    steps = list(listings(offline))
    assert [(len(listing.items), reads) for listing, reads in steps] == [(40, 40), (40, 40), (10, 10)]
    assert wire.LINK_SECRET.encode() not in msgspec.json.encode(steps)


@pytest.mark.parametrize(
    ("answer", "message"),
    [(as_json({"value": []}), "cut short"), (Answer("<html>"), "as the API does"), (error(410, "resync"), "410")],
)
def test_a_listing_that_cannot_end_properly_fails(offline, answer, message):
    offline.graph.intercept = lambda seen: answer if seen.path.endswith("/delta") else None
    with pytest.raises(SourceError, match=message):
        list(listings(offline))


def test_changes_to_files_are_followed_without_listing_the_library(contoso):
    folder = contoso.folder(contoso.folder(grants=[Grant([contoso.cy])]))
    edited, moved, deleted, shared, _ = (contoso.file() for _ in range(5))
    contoso.settle()
    for mode in ("content", "permissions"):
        assert contoso.scheduled(mode).succeeded
        assert len(contoso.requests("/delta")) == 1

    contoso.habits.page = 1
    contoso.drive.change(edited, text="mk1")
    contoso.drive.change(moved, parent=folder)
    contoso.drive.change(deleted, is_deleted=True)
    contoso.drive.change(shared, grants=[Grant([contoso.ann])])
    added = [contoso.file(folder) for _ in range(3)]
    assert contoso.scheduled("permissions").succeeded
    assert not contoso.was_listed_whole()
    assert contoso.readers(moved, deleted, shared) == ["cy", "", "ann"]
    report = contoso.scheduled("content")
    assert not contoso.was_listed_whole()
    assert (report.counts["indexed"], report.counts["deleted"], report.documents) == (5, 1, 7)
    assert contoso.readers(edited, *added) == ["ann bob", "cy", "cy", "cy"]


def test_a_changed_file_whose_folders_are_not_sent_has_the_library_listed(contoso):
    contoso.habits.sends_parents = False
    folder = contoso.folder(grants=[Grant([contoso.cy])])
    gone = contoso.file()
    contoso.settle()
    added = contoso.file(folder)
    contoso.drive.change(gone, is_deleted=True)
    assert contoso.scheduled("content").documents == 1
    assert contoso.readers(added) == ["cy"]


def test_what_happens_to_a_folder_reaches_all_that_is_in_it(contoso, sluice):
    secret, moved, deleted = contoso.folder(grants=[Grant([contoso.cy])]), contoso.folder(), contoso.folder()
    file, _ = contoso.file(contoso.folder(moved)), contoso.file(contoso.folder(deleted))
    contoso.settle()
    for change, readers in (({"parent": secret}, "cy"), ({"grants": [Grant([contoso.bob])]}, "bob")):
        contoso.drive.change(moved, **change)
        assert contoso.scheduled("permissions").succeeded
        assert (contoso.readers(file), contoso.downloads) == ([readers], 2)

    assert contoso.scheduled("content").succeeded
    contoso.habits.is_terse = True
    contoso.drive.change(deleted, is_deleted=True)
    assert contoso.scheduled("content").counts["deleted"] == 1
    assert list(sluice.documents()) == [wire.web_url(file, contoso.graph.url_of(contoso.site))]


def test_a_folder_restricted_during_a_listing_is_put_right_by_the_next_run(contoso):
    folder = contoso.folder()
    files = [contoso.file(folder) for _ in range(8)]
    contoso.scheduled("content")
    contoso.habits.page = 1
    contoso.graph.intercept = at_request(9, "/delta", lambda: contoso.drive.change(folder, grants=[]) and None)
    contoso.scheduled("permissions")
    assert folder.grants == []
    contoso.scheduled("permissions")
    assert contoso.readers(*files) == [""] * 8


def test_a_refused_token_starts_the_listing_over_and_what_was_not_seen_goes(contoso):
    gone, *_ = (contoso.file() for _ in range(8))
    contoso.scheduled("content")
    gone.is_deleted, contoso.habits.page = True, 1
    contoso.drive.epoch += 1
    contoso.graph.intercept = at_request(9, "/delta", lambda: setattr(contoso.drive, "epoch", 2))
    report = contoso.scheduled("content")
    assert [seen.status for seen in contoso.graph.log].count(410) == 2
    assert (report.problems, report.counts["deleted"], report.documents, contoso.downloads) == ([], 1, 7, 8)


def test_a_cut_page_is_asked_for_again_and_a_failed_one_deletes_nothing(contoso, sluice):
    for _ in range(9):
        contoso.file()
    contoso.habits.page = 1
    contoso.graph.intercept = at_request(8, "/delta", lambda: Answer([b'{"val'], headers={"Content-Length": 99}))
    assert contoso.scheduled("content").documents == 9
    assert len(contoso.requests("/delta")) == 1 + 10 + 1  # The cursor, the pages, and one again.
    contoso.graph.intercept = lambda seen: error(500, "generalException") if "$skiptoken" in seen.query else None
    assert (sluice.sync("--allow-deletes").code, len(sluice.hits())) == (1, 9)


def test_since_reads_only_what_changed_after_it(contoso, sluice):
    contoso.drive.clock = lambda: time.time() - 3 * 3600
    contoso.file()
    contoso.drive.clock = lambda: time.time() - 1800
    recent = contoso.file(contoso.folder(grants=[Grant([contoso.cy])]))  # Its own date is years old.
    assert sluice.sync("--since", "1h").counts == {"indexed": 1}
    assert contoso.readers(recent) == ["cy"]
    assert contoso.scheduled("content").documents == 2


def test_a_locked_site_is_reported_and_removed_and_returns_when_unlocked(contoso):
    other = contoso.tenant.add_site("/sites/a", [Grant([contoso.cy])])
    file = contoso.file(other.drives[0].root)
    contoso.file()
    contoso.settle()
    other.is_locked = True
    assert any("/sites/a is locked" in notice for notice in contoso.scheduled("permissions").notices)
    assert contoso.readers(file) == [""]
    assert contoso.scheduled("content").documents == 1
    other.is_locked = False
    contoso.settle()
    assert contoso.readers(file) == ["cy"]


@pytest.mark.parametrize("status", [429, 503])
def test_a_request_to_wait_is_obeyed(offline, status):
    offline.file()
    offline.graph.intercept = at_request(2, "/delta", lambda: error(status, "busy", **{"Retry-After": 60}))
    with pytest.raises(Later) as later:
        list(listings(offline))
    assert later.value.seconds > 5
    assert [seen.status for seen in offline.graph.log] == [200, status]
    offline.graph.intercept = at_request(2, "/delta", lambda: error(status, "busy", **{"Retry-After": 0}))
    assert [len(listing.items) for listing, _ in listings(offline)] == [1]


def test_a_download_is_gone_only_if_graph_says_so(offline):
    deleted, _ = offline.file(), offline.file()
    (scope,), ((listing, _),) = offline.ask(lambda source: source.scopes()), listings(offline)
    deleted.is_deleted = True
    offline.hosts[0].intercept = lambda _seen: Answer(status=404)
    assert offline.ask(lambda source: source.fetch(scope, listing.items[:1], {})) == [Skipped("deleted at the source")]
    with pytest.raises(SourceError, match=r"^its download was refused: HTTP 404 Not Found$"):
        offline.ask(lambda source: source.fetch(scope, listing.items[1:], {}))


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_SEEDS", "1"))))
def test_scheduled_runs_alone_keep_a_random_tenant_exact(contoso, cluster, tmp_path, seed):
    world = SharePointWorld(100 + seed, tmp_path)
    with world.exits:
        configure(docs=world.build())
        for change in (world.edit, world.change_permissions, world.edit):
            change()
            assert contoso.scheduled("content").problems + contoso.scheduled("permissions").problems == []
            assert [found_by(cluster, email) for email in world.people] == list(map(world.readable, world.people))
