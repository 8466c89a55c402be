"""The rules of a run, shown on a source with scopes, paging and permissions."""

from functools import partial

import pytest

from sluice.model.access import Access
from sluice.pipeline import nominees
from sluice.pipeline.gates import MAX_OWN_GATES
from sluice.pipeline.runtime import Runtime
from sluice.runtime.local import runner
from tests.support.command import configure
from tests.support.memory import Row

ANN, BOB = "user:ann@example.com", "user:bob@example.com"


@pytest.fixture(autouse=True)
def configured(clean_environment, memory):
    configure(docs={"type": "memory"})
    memory.page_size = 50


def seen_by(sluice, name):
    return set(sluice.titles("", "--size", 1000, *(["--as", f"{name}@example.com"] if name else [])))


def test_an_item_listed_on_several_pages_counts_once(sluice, memory):
    memory.fill(12)
    memory.page_size, memory.repeated = 5, ["one0003"]
    assert sluice.sync().counts == {"indexed": 12}
    assert len(sluice.documents()) == 12
    assert sluice.sync().counts == {"unchanged": 12}


def test_a_document_needs_every_gate_and_no_denial(sluice, memory):
    memory.rows = {
        "open": Row("x"),
        "both gates": Row("x", Access(gates=((ANN, BOB), (ANN,)))),
        "denied": Row("x", Access(gates=(("everyone",),), deny=(ANN,))),
        "empty gate": Row("x", Access(gates=((ANN,), ()))),
        "last gate": Row("x", Access(gates=(("everyone",),) * (MAX_OWN_GATES - 1) + ((BOB,),))),
    }
    assert sluice.sync().code == 0
    assert seen_by(sluice, "ann") == {"open", "both gates"}
    assert seen_by(sluice, "bob") == {"open", "denied", "last gate"}
    assert seen_by(sluice, None) == {"open"}
    assert sluice.search("x")["total"] == 1


@pytest.mark.parametrize("access", [None, Access(), Access(gates=(("everyone",),) * (MAX_OWN_GATES + 1))])
def test_permissions_that_cannot_be_enforced_withhold_the_document(sluice, memory, access):
    memory.rows = {"old": Row("x")}
    sluice.sync()
    memory.rows = {"old": Row("x", access), "new": Row("x", access)}
    ran = sluice.sync()
    assert (ran.code, ran.counts) == (1, {"failed": 2})
    assert "withheld" in ran.report["failures"]["new"]
    assert seen_by(sluice, "ann") == set()


def test_a_document_without_gates_is_shown_to_nobody(sluice, memory, cluster):
    sluice.sync()
    body = {"title": "bare", "sluice": {"deleted": False}}
    cluster.request("PUT", f"{cluster.prefix}docs/_doc/bare", body, refresh="true")
    assert len(sluice.hits()) == 1
    assert seen_by(sluice, "ann") == set()


def test_new_access_rewrites_gates_without_fetching(sluice, memory):
    memory.rows = {"a": Row("kept text")}
    sluice.sync()
    memory.rows["a"].access = Access(gates=((BOB,),))
    memory.fetched.clear()
    sluice.sync()
    assert (memory.fetched, seen_by(sluice, "ann")) == ([], set())
    assert sluice.titles("kept", "--as", "bob@example.com") == ["a"]


@pytest.mark.parametrize(("total", "gone", "held"), [(30, 20, 0), (30, 21, 21), (100, 25, 0), (100, 26, 26)])
def test_the_guard_holds_more_than_twenty_and_a_quarter(sluice, memory, total, gone, held):
    memory.fill(total)
    sluice.sync()
    memory.rows = dict(list(memory.rows.items())[gone:])
    memory.fill(100, "newcomers")
    report = sluice.sync().report
    assert (report["held"], report["deleted"]) == (held, gone - held)


def test_held_documents_are_hidden_until_they_are_listed_again(sluice, memory):
    memory.fill(25)
    sluice.sync()
    rows, memory.rows = memory.rows, {}
    assert sluice.sync().report["held"] == len(sluice.documents()) == 25
    assert seen_by(sluice, "ann") == set()
    memory.rows = rows
    sluice.sync()
    assert seen_by(sluice, "ann") == set(rows)


def test_announced_deletions_pass_the_guard(sluice, memory):
    memory.fill(25)
    sluice.sync()
    memory.announced, memory.rows = list(memory.rows), {}
    ran = sluice.sync()
    assert (ran.code, ran.counts, sluice.documents()) == (0, {"deleted": 25}, {})


def test_an_empty_listing_from_bad_credentials_deletes_nothing(sluice, memory):
    memory.fill(3)
    sluice.sync()
    memory.signed_in = False
    ran = sluice.sync("--allow-deletes")
    assert (ran.code, len(sluice.documents())) == (1, 3)
    assert "not signed in" in ran.err


def test_a_failed_listing_sweeps_and_moves_the_cursor_of_other_scopes_only(sluice, memory):
    memory.page_size = 2
    memory.fill(6, "one")
    memory.fill(6, "two")
    sluice.sync()
    del memory.rows["one0000"], memory.rows["two0000"]
    memory.broken_scopes = {"two"}
    assert sluice.sync().code == 1
    assert set(sluice.documents()) == {*memory.rows, "two0000"}
    sluice.sync()
    assert memory.cursors_given == [None, None, 1, 1, 2, 1]


def test_a_scope_that_is_gone_is_swept(sluice, memory):
    memory.fill(2, "two")
    sluice.sync()
    memory.rows = {}
    assert sluice.sync().counts == {"deleted": 2}


def test_a_deleted_index_refills_from_the_start(sluice, memory, cluster):
    memory.fill(4)
    sluice.sync()
    cluster.request("DELETE", f"{cluster.prefix}docs-*")
    assert sluice.sync().counts == {"indexed": 4}
    assert memory.cursors_given == [None, None]


def test_an_emptied_index_refills(sluice, memory, cluster):
    memory.fill(4)
    sluice.sync()
    cluster.request("POST", f"{cluster.prefix}docs/_delete_by_query", {"query": {"match_all": {}}}, refresh="true")
    assert sluice.sync().counts == {"indexed": 4}
    assert len(sluice.documents()) == 4


def test_losing_the_state_leaves_no_document_behind(sluice, memory, cluster):
    memory.fill(4)
    sluice.sync()
    cluster.request("DELETE", f"{cluster.prefix}sluice-state-*")
    del memory.rows["one0001"]
    assert sluice.sync().counts == {"indexed": 3, "deleted": 1}


def test_a_deletion_leaves_a_bare_tombstone_until_it_expires(sluice, memory, cluster, monkeypatch):
    def stored(index):
        cluster.refresh(f"{cluster.prefix}{index}")
        return [hit["_source"] for hit in cluster.search(f"{cluster.prefix}{index}", {"size": 100})["hits"]["hits"]]

    memory.fill(1)
    sluice.sync()
    memory.rows = {}
    sluice.sync()
    sluice.sync()
    (tombstone,) = stored("docs-sluice-1")
    assert (set(tombstone), set(tombstone["sluice"])) == (
        {"sluice"},
        {"id", "origin", "deleted", "read_at", "written_at"},
    )
    monkeypatch.setattr(nominees, "TOMBSTONE_DAYS", 0)
    sluice.sync()
    assert stored("docs-sluice-1") == []
    assert "item" not in {record["kind"] for record in stored("sluice-state")}


def test_work_past_a_tasks_deadline_is_handed_on(sluice, memory, monkeypatch):
    memory.page_size = 400
    memory.fill(1100)
    sluice.sync()
    monkeypatch.setattr(runner, "Runtime", partial(Runtime, task_seconds=0))
    memory.rows = {"a": Row("x"), **{f"b{n}": Row("x") for n in range(120)}}
    assert sluice.sync("--allow-deletes").counts == {"indexed": 121, "deleted": 1100}
    assert set(sluice.documents()) == set(memory.rows)
