"""`sluice export`, on the real engine."""

import json
import stat
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from unittest.mock import patch

import pytest
from selectolax.lexbor import LexborHTMLParser

from sluice.export import snapshot
from sluice.export.shelves import Folder
from sluice.export.tree import Exporter, planned
from sluice.model.access import Access
from sluice.model.export import Export
from tests.support.command import command, configure
from tests.support.memory import Row
from tests.support.servers import page

SITE = "https://example.com"


@pytest.fixture
def put(cluster):
    """Into an index that Sluice did not write, with three shards. None deletes."""
    index = f"{cluster.prefix}docs"
    cluster.request("PUT", index, {"settings": {"number_of_shards": 3}, "mappings": {"date_detection": False}})

    def put(**documents):
        lines = []
        for name, body in documents.items():
            fields = {"url": SITE + body, "content": name} if isinstance(body, str) else body
            lines += [{"delete": {"_id": name}}] if body is None else [{"index": {"_id": name}}, fields]
        body = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
        assert not cluster.request("POST", f"{index}/_bulk", body, refresh="true")["errors"]

    return put


def export(*flags, to="out"):
    ran = command("export", to, "--index", "docs", "--json", *flags)
    assert ran.code == 0, ran.err
    return ran.json


def counts(report):
    return {what: report[what] for what in ("written", "unchanged", "skipped", "deleted", "kept") if report[what]}


def files(folder="out"):
    found = (file for file in Path(folder).rglob("*") if file.is_file() and not file.name.startswith("_manifest"))
    return {str(file.relative_to(folder)): file.read_text() for file in found}


def contents(folder="out"):
    return {path: LexborHTMLParser(text).body.text().strip() for path, text in files(folder).items()}


def test_both_formats_have_the_documented_shape(put):
    fields = {"url": f"{SITE}/a/", "title": "T", "lang": "en", "content": "Body", "role": ["x", "y"], "boost": 1.5}
    put(a=fields | {"cache": "page", "gone": None}, b={"title": "no url"})
    assert counts(export()) == {"written": 1, "skipped": 1}
    assert files() == {
        "example.com/a/index.html": '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="UTF-8">\n'
        '<title>T</title>\n<meta name="fess:boost" content="1.5">\n<meta name="fess:role" content="x">\n'
        f'<meta name="fess:role" content="y">\n<meta name="fess:url" content="{SITE}/a/">\n</head>\n<body>\nBody\n'
        "</body>\n</html>\n"
    }
    export("--format", "json", to="json")
    assert json.loads(files("json")["example.com/a/index.json"]) == fields | {"gone": None}
    report, entry = map(json.loads, Path("json/_manifest.jsonl").read_text().splitlines())
    assert (report["documents"], entry["id"]) == (1, "a")
    assert entry["digest"] == sha256(Path("json", entry["path"]).read_bytes()).hexdigest()
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (Path("out"), *Path("out").rglob("*"))}
    assert modes == {0o600, 0o700}


def test_odd_values_in_another_tools_index_are_exported(put):
    odd = {"content": "half \ud83d a pair", "big": 2**63 - 1, "title": ["a", "b"], "deep": [{"a": [None]}]}
    put(a={"url": [f"{SITE}/a", "other"]} | odd, b={"url": ""}, c={"url": None}, d={"url": []})
    assert counts(export("--format", "json")) == {"written": 2, "skipped": 2}
    found = json.loads(files()["example.com/a.json"])
    assert found.items() > (odd | {"content": "half ? a pair"}).items()


def test_text_never_becomes_markup_and_excluded_fields_are_gone(put):
    text = "\"'></title><script>x</script><!--&amp;"
    put(a={"url": f"{SITE}/a?secret", "title": text, "lang": text, "content": text, text: {"k": text, "no": "secret"}})
    export()
    tree = LexborHTMLParser(files()["example.com/a.html"])
    assert [node.tag for node in tree.css("*")] == ["html", "head", "meta", "title", "meta", "meta", "body"]
    assert tree.css_first("title").text() == tree.root.attrs["lang"] == tree.body.text().strip() == text
    assert json.loads(tree.css("meta")[1].attrs["content"])["k"] == text
    export("--exclude-fields", "title, content,lang", "--exclude-fields", "url,*.no,*.k")
    assert not {word for word in ("script", "secret") for file in Path("out").rglob("*.*l") if word in file.read_text()}


def test_no_document_overwrites_another_and_names_stay(put):
    put(query="/a?x=1", plain="/a", html="/a.html", upper="/A", version="/v1.0", page="/v1.0/page", lone="/v2.0")
    export()
    before = contents()
    assert len(before) == 7
    assert {"example.com/v1.0/page.html": "page", "example.com/v2.0": "lone"}.items() <= before.items()
    put(twin="/a", under="/v2.0/page", query=None)
    assert counts(export()) == {"written": 2, "unchanged": 6, "kept": 1}
    assert contents().items() > before.items()
    assert len(contents()) == 9


def test_a_repeat_writes_what_changed_and_a_mirror_deletes_only_its_own(put):
    Path("out/example.com").mkdir(parents=True)
    Path("out/example.com/taken.html").write_text("mine")
    put(same="/same", edited="/edited", lost="/lost", spoilt="/spoilt", gone="/old/gone", taken="/taken")
    export()
    put(edited={"url": f"{SITE}/edited", "content": "new"}, gone=None, taken=None, same="/same")
    Path("out/example.com/lost.html").unlink()
    Path("out/example.com/spoilt.html").write_text("x")
    assert counts(export()) == {"written": 3, "unchanged": 1, "kept": 2}
    assert counts(export("--mirror")) == {"unchanged": 4, "deleted": 2}
    assert sorted(contents().values()) == ["lost", "mine", "new", "same", "spoilt"]
    assert not Path("out/example.com/old").exists()
    put(**dict.fromkeys(("same", "edited", "lost", "spoilt")))
    assert counts(export("--mirror")) == {"kept": 4}


def test_links_in_the_destination_lead_nothing_outside(put):
    put(a="/a", b="/folder/b")
    export()
    Path("out/example.com/folder").rename("outside")
    Path("out/example.com/folder").symlink_to(Path("outside").absolute())
    Path("out/example.com/a.html").unlink()
    Path("out/example.com/a.html").symlink_to(Path("outside/b.html").absolute())
    Path("outside/b.html").write_text("untouched")
    assert counts(export("--mirror")) == {"written": 2}
    assert files("outside") == {"b.html": "untouched"}
    manifest = Path("out/_manifest.jsonl")
    manifest.write_text(manifest.read_text().replace("example.com/a.html", "../outside/b.html"))
    assert "is damaged" in command("export", "out", "--index", "docs", "--mirror").err


def test_a_failed_export_has_no_manifest_and_still_owns_its_files(put):
    put(**{f"d{n}": f"/{n}" for n in range(9)})
    real = Folder.put_all

    def fill_the_disk(*arguments):
        real(*arguments)
        raise OSError(28, "No space left on device")

    with patch.object(Folder, "put_all", fill_the_disk):
        ran = command("export", "out", "--index", "docs")
    assert (ran.code, "No space left" in ran.err, Path("out/_manifest.jsonl").exists()) == (1, True, False)
    put(**dict.fromkeys(contents().values()), new="/new")
    assert export("--mirror")["deleted"] > 0
    assert len(files()) == export()["documents"]
    assert [file.name for file in Path("out").glob("_*")] == ["_manifest.jsonl"]


def test_it_reads_one_snapshot_though_it_stops_after_every_step(put, cluster, monkeypatch):
    monkeypatch.setattr(snapshot, "SURVEY_PAGE", 4)
    names = [f"d{n}" for n in range(30)]
    put(**{name: f"/{name}" for name in names})
    settings = Export(index="docs", path="out", batchSize=3)
    plan, steps = planned("backup", settings, "."), 0
    while not (exporter := Exporter(cluster, settings, plan, Path("register"))).report.finished:
        exporter.work(deadline=0)
        if (steps := steps + 1) in (1, 20):
            put(d0=None, d1={"url": f"{SITE}/moved"}, d29=None, late="/late")
    exporter.snapshot.close()
    assert steps > 20
    assert (exporter.report.documents, exporter.report.written) == (30, 30)
    assert contents() == {f"example.com/{name}.html": name for name in names}


def test_the_order_on_disk_need_not_be_that_of_writing(cluster, monkeypatch):
    monkeypatch.setattr(snapshot, "SURVEY_PAGE", 4)
    index, backwards = f"{cluster.prefix}docs", {"sort.field": "n", "sort.order": "desc"}
    cluster.request("PUT", index, {"settings": backwards, "mappings": {"properties": {"n": {"type": "long"}}}})
    for n in range(20):
        body = {"url": f"{SITE}/{n}", "content": f"d{n}", "n": n}
        cluster.request("PUT", f"{index}/_doc/{n}", body, refresh=str(n % 10 == 9).lower())
    settings = Export(index="docs", path="out")
    plan = planned("backup", settings, ".")
    while not (exporter := Exporter(cluster, settings, plan, Path("register"))).report.finished:
        exporter.work(deadline=0)
    exporter.snapshot.close()
    assert exporter.report.documents == 20
    assert contents() == {f"example.com/{n}.html": f"d{n}" for n in range(20)}


def test_an_alias_keeps_its_filter_and_its_indexes_may_share_ids(put, cluster):
    put(a="/a", b="/b")
    cluster.request("PUT", f"{cluster.prefix}more/_doc/a", {"url": f"{SITE}/a", "content": "a"}, refresh="true")
    both = f"{cluster.prefix}docs,{cluster.prefix}more"
    cluster.request("PUT", f"{both}/_alias/{cluster.prefix}some", {"filter": {"term": {"content": "a"}}})
    assert [counts(export("--index", "some")) for _ in range(2)] == [{"written": 2}, {"unchanged": 2}]
    assert list(contents().values()) == ["a", "a"]


def test_as_a_person_it_holds_what_they_may_see_whatever_the_query(sluice, memory):
    configure(docs={"type": "memory"})
    only = {name: Access(gates=((f"user:{name}@example.com",),)) for name in ("ann", "bob")}
    memory.rows = {"open": Row("open"), "gone": Row("gone")} | {name: Row(name, only[name]) for name in only}
    sluice.sync()
    del memory.rows["gone"]
    sluice.sync()
    ran = command("export", "all", "--index", "docs", "--format", "json", "--exclude-fields", "lang")
    assert "includes restricted documents" in ran.err
    assert "3 written, 0 unchanged, 0 deleted, 0 skipped" in ran.out
    assert not any("sluice" in text or "user:" in text for text in files("all").values())
    anything = {"bool": {"should": [{"match_all": {}}, {"match": {"content": "bob"}}]}}
    for query, expected in ((anything, ["ann", "open"]), ({"query": {"match": {"content": "bob ann"}}}, ["ann"])):
        export("--as", "Ann@example.com", "--query", json.dumps(query), "--mirror")
        assert sorted(contents().values()) == expected
    ran = command("export", "all", "--index", "docs", "--as", "ann@example.com")
    assert (ran.code, "holds an export of docs with restricted documents" in ran.err) == (2, True)


def test_an_excluded_field_does_not_survive_as_the_tag_that_it_came_from(sluice, site):
    tags = '<meta name="description" content="secret"><meta property="og:description" content="secret">'
    site.pages["/"] = page("home", head=tags)
    sluice.crawl(site.url)
    for flags, expected in (((), True), (("--exclude-fields", "description"), False)):
        export(*flags)
        assert ("secret" in files()["127.0.0.1/index.html"]) == expected


def test_a_named_export_with_a_date_goes_to_s3(put, s3):
    put(a="/a", b="/語", c={"url": f"{SITE}/c", "n": 2})
    Path("indexer.yaml").write_text(
        "index: {site: {type: web, scan: {basePath: 'https://example.com/'}}}\n"
        "export:\n  nightly:\n    index: docs\n    path: s3://shelf/{name}/{date}\n    mirror: true\n"
        "    query: {bool: {must_not: [{range: {n: {gt: 1.5}}}]}}\n"
    )

    def keys():
        return sorted(found["Key"] for found in s3.list_objects_v2(Bucket="shelf")["Contents"])

    report = command("export", "--name", "nightly", "--json").json
    folder = f"nightly/{datetime.fromisoformat(report['started']).astimezone(UTC):%Y-%m-%d}"
    assert keys() == [f"{folder}/{key}" for key in ("_manifest.jsonl", "example.com/a.html", "example.com/語.html")]
    assert s3.head_object(Bucket="shelf", Key=keys()[1])["ContentType"] == "text/html; charset=utf-8"
    put(b=None)
    assert counts(command("export", f"s3://shelf/{folder}/", "--name", "nightly", "--json").json) == {
        "unchanged": 1,
        "deleted": 1,
    }
    assert len(keys()) == 2
    assert "cannot use s3://none/x" in command("export", "s3://none/x", "--index", "docs").err


def test_bad_usage_names_its_cause_and_writes_nothing(put):
    put(a="/a")
    for flags, message in {
        ("--index", "nope"): "there is no index named",
        ("--index", "sluice-identity"): "reserved",
        ("--index", "*"): "cannot name an index",
        ("--query", "walrus"): "--query: query: must be one clause",
        ("--query", '{"nope": {}}'): "the query was refused",
        ("--as", "ann"): "not an email address",
        ("--as", ""): "not an email address",
        ("--as", "ann@example.com"): "Sluice did not write docs",
        ("--batch-size", "0"): "--batch-size",
    }.items():
        ran = command("export", "out", "--index", "docs", *flags)
        assert (ran.code, message in ran.err) == (2, True), ran.err
    assert "{day} has no meaning" in command("export", "out/{day}", "--index", "docs").err
    assert not Path("out").exists()
