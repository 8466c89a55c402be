"""A passing fault, or a lasting one, does not cost more than it must on a schedule."""

from tests.support.servers import redirect
from tests.worlds.gitlab.server import error


def test_what_a_halted_run_hid_returns_with_the_next(indexed):
    web, server = indexed.web, indexed.server
    web.visibility = "public"
    indexed.open(web, "mk1")
    indexed.open(indexed.project("other", indexed.acme, "public"), "mk2")
    indexed.wait(hours=1)
    indexed.scheduled()
    indexed.scheduled("permissions")
    web.features["issues"] = "disabled"
    server.calls.clear()
    server.before = lambda call: error(500) if call.path.endswith("/user") and server.count("issues") else None
    assert indexed.scheduled().problems
    server.before, web.features["issues"] = lambda _: None, "enabled"
    indexed.scheduled()
    assert indexed.found_by("ann") == {"mk1", "mk2"}


def test_a_project_that_is_gone_does_not_make_every_run_a_sweep(indexed):
    indexed.comment(indexed.open(indexed.web, "mk1"), "x")
    indexed.wait(hours=1)
    indexed.configure(projects=["acme/web", "acme/gone"])
    assert indexed.scheduled().problems
    indexed.server.calls.clear()
    indexed.scheduled()
    assert indexed.server.count("notes") == 0


def test_a_404_from_object_storage_deletes_no_attachment(indexed, sluice, site):
    indexed.web.visibility = "public"
    indexed.open(indexed.web, "mk1", description=indexed.web.upload("a.txt", b"mk2"))
    sluice.sync()
    indexed.server.before = lambda call: redirect(f"{site.url}/expired", 302) if "/uploads/" in call.path else None
    assert sluice.sync("--force").report["failed"] == 1
    assert indexed.found_by("ann") == {"mk1", "mk2"}


def test_one_threads_unreadable_comments_hide_no_issue(indexed):
    indexed.web.visibility = "public"
    first, _ = (indexed.open(indexed.web, mark) for mark in ("mk1", "mk2"))
    indexed.wait(hours=1)
    indexed.scheduled()
    indexed.scheduled("permissions")
    indexed.comment(first, "x")
    indexed.server.before = lambda call: error(500) if "notes" in call.path else None
    assert "cannot read the comments" in indexed.scheduled("permissions").notices[-1]
    assert indexed.found_by("ann") == {"mk1", "mk2"}
