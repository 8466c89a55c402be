"""Is it working, why is this missing, why can they see that, and what will this change do?"""

import json
import os
import re
import signal
from pathlib import Path

import pytest
import typer
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from sluice.cli.main import app
from sluice.model.access import Access
from tests.support.api import ADMIN_TOKEN, Client, key_for, serving
from tests.support.command import command, configure, process
from tests.support.memory import Row
from tests.support.servers import Answer, page
from tests.support.templates import ROOT


def snapshot(cluster):
    """Every document, and every record but the dry run's own and the throttle's."""
    cluster.refresh(f"{cluster.prefix}*")
    hits = cluster.search(f"{cluster.prefix}*", {"size": 1000, "version": True})["hits"]["hits"]
    return {
        h["_id"]: h["_version"] for h in hits if not re.search("trial|budget", h["_id"] + h["_source"].get("owner", ""))
    }


class TestDryRun:
    def test_it_foretells_the_sync_and_changes_nothing(self, sluice, memory, cluster):
        configure(docs={"type": "memory"})
        memory.fill(6)
        assert sluice.sync("--dry-run").counts == {"indexed": 6}
        assert list(cluster.request("GET", f"{cluster.prefix}docs*")) == []
        sluice.sync()
        memory.rows["new"], memory.rows["one0000"].text = Row("x"), "edited"
        memory.rows["one0001"].access = Access(gates=(("user:ann@example.com",),))
        del memory.rows["one0002"], memory.rows["one0003"]
        memory.announced, before = ["one0003"], snapshot(cluster)
        dry = sluice.sync("--dry-run")
        assert dry.report["samples"] == {
            "added": ["new"],
            "changed": ["one0000"],
            "re-permissioned": ["one0001"],
            "deleted": ["one0002", "one0003"],
        }
        assert "would be re-permissioned: one0001" in command("sync", "--dry-run").out
        assert snapshot(cluster) == before
        assert dry.counts == sluice.sync().counts == {"indexed": 2, "unchanged": 3, "deleted": 2}

    @pytest.mark.parametrize("change", ["mass deletion", "cut crawl", "site down"])
    def test_it_foretells_a_crawl(self, sluice, site, change):
        paths = site.hub(30)
        sluice.crawl(site.url)
        del site.pages[paths[-1]]
        site.pages["/"] = {"mass deletion": page("hub"), "site down": Answer(status=503)}.get(change, site.pages["/"])
        flags = ["--max-items", 5] * (change == "cut crawl")
        dry, real = sluice.crawl(site.url, "--dry-run", *flags), sluice.crawl(site.url, *flags)
        assert (dry.code, dry.counts, dry.report["held"]) == (real.code, real.counts, real.report["held"])


class TestExplain:
    def test_why_a_page_is_in_or_out(self, sluice, site):
        site.pages = {"/a": page("a", ["/deep"]), "/deep": page("deep"), "/down": Answer(status=500)}
        site.pages["/"] = page("home", ["/a", "/down", "/drafts/x", "/gone"])
        sluice.crawl(site.url, "--exclude-paths", "/drafts", "--max-depth", 1)
        said = {
            "/a#top": f"found from {site.url}/",
            "/down": "failed: HTTP 500",
            "/gone": "skipped: HTTP 404",
            "/drafts/x": "excluded by excludePaths",
            "/deep": "STOPPED at depth 1",
        }
        Path("indexer.yaml").unlink()
        assert [path for path, words in said.items() if words not in command("explain", site.url + path).out] == []
        assert [command("explain", site.url + path, "--json").json["indexed"] for path in ("", "/down")] == [
            True,
            False,
        ]
        assert "no source has met it" in command("explain", "https://example.com/").out

    def test_each_gate_and_the_chain_that_decided_it(self, sluice):
        Path("hr").mkdir()
        for name in ("pay.txt", "pay.tmp"):
            Path("hr", name).write_text("x")
        Path("groups.csv").write_text("group,member\nhr,payroll\npayroll,ann@x.com\npayroll,bob@x.com\ntemps,bob@x.com")
        files = {
            "type": "files",
            "scan": {"path": "hr", "exclude": "*.tmp", "linkPrefix": "https://files.example.com"},
            "access": {"allow": "hr", "deny": "temps"},
        }
        configure(hr=files, staff={"scan": {"groupMembersFile": "groups.csv"}})
        sluice.sync()
        ann, bob, eve = (command("explain", "hr/pay.txt", "--as", f"{n}@x.com").out for n in ("ann", "bob", "eve"))
        assert "gate 1 admits group hr: passed (ann@x.com > group payroll > group hr)" in ann
        assert "DENIED (bob@x.com > group temps)" in bob
        assert "NOT passed" in eve
        assert ["cannot see it" in said for said in (ann, bob, eve)] == [False, True, True]
        for spelling in ("https://files.example.com/pay.txt", "hr/../hr/pay.txt"):
            assert command("explain", spelling, "--json").json["indexed"]
        assert command("explain", "~nobody-at-all/x").code == 0
        assert "excluded" in command("explain", "hr/pay.tmp").out


def test_check_names_each_failure_with_its_remedy_and_indexes_nothing(sluice, site, cluster, monkeypatch):
    site.pages = {"/": page("home"), "/closed/": Answer(status=401)}
    auth = {"auth": {"method": "ApiKey", "credentials": {"apiKey": "{source}_KEY"}}, "access": "everyone"}
    configure(
        fine={"type": "web", "scan": {"basePath": site.url}},
        unset={"type": "web", "scan": {"basePath": site.url}, **auth},
        refused={"type": "web", "scan": {"basePath": f"{site.url}/closed/"}, **auth},
        folder={"type": "files", "scan": {"path": "missing"}, "access": "everyone"},
    )
    monkeypatch.setenv("REFUSED_KEY", "expired")
    ran = command("check", "--json")
    failed = {check["subject"]: check["message"] for check in ran.json["checks"] if check["state"] == "failed"}
    remedies = {"unset": "export it", "refused": "check `auth`", "folder": "check the path"}
    assert (ran.code, {name: remedies[name] in message for name, message in failed.items()}) == (
        1,
        dict.fromkeys(remedies, True),
    )
    assert (command("check", "fine").code, len(cluster.request("GET", f"{cluster.prefix}*"))) == (0, 1)
    site.stop()
    monkeypatch.setenv("SLUICE_OPENSEARCH_URL", site.url)
    assert re.search("failed +cluster: cannot reach", command("check").out)


def test_a_remedy_goes_by_the_status_and_not_by_digits_in_the_address(sluice, site):
    site.pages = {"/403/": Answer(status=404)}
    configure(site={"type": "web", "scan": {"basePath": f"{site.url}/403/"}})
    assert command("check", "--json").json["checks"][-1]["message"].endswith("; check the address")


def test_a_user_without_a_name_is_audited_by_number(cluster, monkeypatch):
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getuid", lambda: 54_321_987)
    key_for("ann")
    assert "by user 54321987 on " in command("apikey", "audit").out


def test_status_and_who_may_read_it_over_http(sluice, site, memory, cluster, serve):
    site.pages = {"/": page("home", ["a", "b"]), "/a": Answer(status=429)}
    configure(docs={"type": "memory"}, site={"type": "web", "scan": {"basePath": site.url}})
    sluice.sync()
    sluice.sync()
    said = command("status").out
    for words in (
        "permissions confirmed",
        "1 failed: HTTP 429",
        "1 skipped: HTTP 404",
        "of the rate",
        "newest first: failed in",
    ):
        assert words in said
    api = serve(serving(cluster, administrators="ann@example.com"))
    for target in ("/status.json", "/metrics"):
        callers = [{}, {"key": key_for("bob")}, {"key": key_for("ann")}, {"bearer": ADMIN_TOKEN}]
        assert [api.get(target, **caller).status for caller in callers] == [401, 403, 200, 200]
    assert api.get("/healthz").data == b"ok\n"


def test_sync_serves_its_status_while_it_runs_and_afterwards_if_kept(sluice, site):
    site.hub(2)
    configure(docs={"type": "web", "scan": {"basePath": site.url}})
    with process("sync", "--api", "--keep", "--port", 0) as running:
        try:
            url, token = running.stderr.readline().split()[1].split("/status#token=")
            assert Client(url).get("/status.json", bearer=token).json()["sources"][0]["source"] == "docs"
            assert any("Still serving" in line for line in running.stderr)
            assert 'sluice_documents{source="docs",index="docs"} 3\n' in Client(url).get("/metrics").data.decode()
        finally:
            os.kill(running.pid, signal.SIGINT)
    assert running.returncode == 0


def test_the_schema_accepts_our_configurations_and_marks_mistakes():
    command("init")
    schema = json.loads(Path("indexer.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    for path in [Path("indexer.yaml"), *ROOT.glob("layers/sluice/demo/*.yaml"), *ROOT.glob("examples/*/indexer.yaml")]:
        validator.validate(YAML().load(path))
    mistakes = [
        {"scan": {"maxItem": 1}},
        {"scan": {"path": "x"}},
        {"query": {"timeout": "soon"}},
        {"acess": "everyone"},
    ]
    assert [validator.is_valid({"index": {"a": {"type": "web", **m}}}) for m in [{}, *mistakes]] == [True] + [False] * 4


def test_every_help_has_an_example():
    def paths(group, *path):
        return [path, *(p for name, one in getattr(group, "commands", {}).items() for p in paths(one, *path, name))]

    everything = paths(typer.main.get_command(app))
    assert len(everything) > 20
    assert [path for path in everything if "Example: " not in command(*path, "--help").out] == []
