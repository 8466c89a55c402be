"""`addKey` on a source."""

from base64 import urlsafe_b64encode
from hashlib import md5

import pytest
from msgspec.structs import replace

from sluice.model.access import Access
from sluice.model.content import Document
from sluice.store.ledger import Ledger, Understudy
from tests.support.command import command, configure
from tests.support.memory import OPEN, Row

BOB_ONLY = Access(gates=(("user:bob@example.com",),))
KEYED = {"type": "memory", "add_key": {"key_fields": ["a", "b"], "minimum_field_count": 1}}


def key(text):
    return urlsafe_b64encode(md5(text.encode()).digest()).decode().rstrip("=")


def ids(sluice):
    return {hit["_source"]["title"]: hit["_id"] for hit in sluice.hits()}


def test_keys_are_ids_and_a_new_key_replaces_the_old_in_one_pass(sluice, memory):
    memory.rows = {"row": Row("x", fields={"a": "one", "b": 2}), "bare": Row("x")}
    configure(docs={"type": "memory"})
    sluice.sync()
    plain = ids(sluice)
    configure(docs=KEYED)
    ran = sluice.sync()
    assert (ids(sluice), sluice.documents()["row"]["fields"]["_key"]) == ({"row": key("one2")}, key("one2"))
    assert ran.report["dropped"] == {"bare": "add_key: dropped, with fewer than 1 key fields"}
    memory.rows["row"].fields["b"] = 3
    assert (sluice.sync().counts, ids(sluice)) == ({"indexed": 1, "skipped": 1}, {"row": key("one3")})
    configure(docs={"type": "memory"})
    sluice.sync()
    assert ids(sluice) == plain


@pytest.mark.parametrize("fate", ["deleted", "re-keyed"])
def test_items_with_one_key_are_reported_never_mixed_and_kept_while_either_exists(sluice, memory, fate):
    memory.rows = {"first": Row("open words", fields={"a": "ab", "b": "c"})}
    memory.rows["second"] = Row("secret words", BOB_ONLY, fields={"a": "a", "b": "bc"})
    configure(docs=KEYED)
    for _ in range(2):
        assert list(sluice.sync().report["dropped"]) == ["second"]
        assert (sluice.titles("words"), sluice.titles("secret", "--as", "bob@example.com")) == (["first"], [])
    memory.rows["first"].fields = {"a": "other"}
    if fate == "deleted":
        del memory.rows["first"]
    assert sluice.sync().report["dropped"] == {}
    command("acl", "sync")
    assert ids(sluice)["second"] == key("abc")
    assert (sluice.titles("secret"), sluice.titles("secret", "--as", "bob@example.com")) == ([], ["second"])


def test_a_misspelt_key_field_fails_and_collapses_nothing(sluice, memory):
    memory.fill(3)
    configure(docs={"type": "memory"})
    sluice.sync()
    configure(docs={"type": "memory", "addKey": {"key_fields": "typo"}})
    assert (sluice.sync().counts, len(sluice.hits())) == ({"failed": 3}, 3)


def test_a_key_never_takes_another_sources_document(sluice, memory):
    memory.rows = {"row": Row("x", fields={"a": 1})}
    configure(docs=KEYED)
    sluice.sync()
    configure(docs=KEYED, rival=KEYED | {"scan": {"index": "docs"}})
    assert "another source, docs, has its key" in sluice.sync().err
    assert [hit["_source"]["source"] for hit in sluice.hits()] == ["docs"]


def test_an_item_keeps_its_key_although_a_slower_attempt_noted_it_as_a_duplicate(sluice, memory, monkeypatch):
    def put_late(ledger, entries, stamp):
        monkeypatch.setattr(Ledger, "put", put)
        waiting = Understudy(Document("a", "a", "text", "text/plain", fields={"code": 1}), OPEN)
        (entry,) = entries
        put(ledger, [replace(entry, outcome="skipped", live=False, written=0, understudy=waiting)], stamp)

    configure(docs={"type": "memory", "addKey": {"key_fields": "code"}})
    memory.rows, put = {"a": Row("text", fields={"code": 1})}, Ledger.put
    monkeypatch.setattr(Ledger, "put", put_late)
    assert (sluice.sync().counts, sluice.titles("text")) == ({"indexed": 1}, ["a"])
