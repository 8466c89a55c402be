from datetime import datetime
from pathlib import Path

import pytest

from sluice.config.load import load
from sluice.errors import SourceError, UsageError
from sluice.model.content import Scope
from sluice.sources.confluence.storage import text_of
from tests.support.command import configure
from tests.support.servers import Answer
from tests.worlds.confluence.server import CREATED


def macro(name, inside):
    return f'<ac:structured-macro ac:name="{name}" ac:schema-version="1">{inside}</ac:structured-macro>'


def parameter(name, value):
    return f'<ac:parameter ac:name="{name}">{value}</ac:parameter>'


def task(text):
    status = "<ac:task-id>7</ac:task-id><ac:task-status>complete</ac:task-status>"
    return f"<ac:task>{status}<ac:task-body>{text}</ac:task-body></ac:task>"


PAYROLL = '<ri:page ri:space-key="HR" ri:content-title="Pay &amp; tax" />'
CODE = "<ac:plain-text-body><![CDATA[if a<b && c>d: <ri:x/> &amp;]]></ac:plain-text-body>"
LABEL = "<ac:plain-text-link-body><![CDATA[this]]></ac:plain-text-link-body>"


@pytest.mark.parametrize(
    ("storage", "text"),
    [
        ("<ul><li>red</li><li>fox</li></ul><p><b>bio</b>logy&nbsp;&eacute;</p>", "red fox biology é"),
        (
            macro("code", parameter("language", "py") + parameter("title", "Loop") + CODE),
            "Loop if a<b && c>d: <ri:x/> &amp;",
        ),
        (macro("info", '<ac:parameter ac:name="icon" /><ac:rich-text-body><p>kept</p></ac:rich-text-body>'), "kept"),
        ("a" + macro("include", parameter("", f"<ac:link>{PAYROLL}</ac:link>")) + "b", "a b"),
        (f"<p>see <ac:link>{PAYROLL}</ac:link>, <ac:link>{PAYROLL}{LABEL}</ac:link>.</p>", "see Pay & tax, this."),
        ('<p>ask<ac:link><ri:user ri:account-id="5b10" /></ac:link>today</p>', "ask today"),
        (f"<ac:task-list>{task('one')}{task('two')}</ac:task-list>", "one two"),
        ('<p>by <time datetime="2027-03-01" /> or never</p>', "by 2027-03-01 or never"),
        ('<p>un<ac:inline-comment-marker ac:ref="1">broken</ac:inline-comment-marker></p>', "unbroken"),
        ("<ac:layout-cell>left</ac:layout-cell><ac:layout-cell>right</ac:layout-cell>", "left right"),
        ("<ac:placeholder>Type here</ac:placeholder>", ""),
    ],
)
def test_storage_format_becomes_what_a_reader_sees(storage, text):
    assert text_of(storage) == text


def test_documents_have_text_links_and_fields(rig, sluice):
    wiki, site = rig.wiki, rig.server.site_url
    page = rig.page("<h1>Rota</h1><p>weekly</p>", title="On call", labels=["ops", "draft"])
    thread = wiki.add("comment", page, "<p>first</p>")
    wiki.add("comment", page, "<p>third</p>", reply_to=wiki.add("comment", page, "second", reply_to=thread))
    wiki.add("comment", page, "aside", place="inline")
    wiki.add("attachment", page, "pager codes", title="a b#ü.txt")
    rig.page("news", kind="blogpost", title="Launch")
    rig.page("old", status="archived")
    rig.page("binned", status="trashed")
    rig.server.refuses_every = 3

    assert sluice.sync().counts == {"indexed": 3}
    found = {document["title"]: document for document in sluice.documents().values()}
    document, file = found["On call"], found["a b#ü.txt"]
    assert document["content"] == "Rota weekly first second third aside"
    assert document["url"] == site + rig.server.page_path(page)
    assert document["fields"] == {
        "type": "page",
        "space": "ENG",
        "space_name": "The ENG space",
        "labels": ["draft", "ops"],
    }
    assert document["meta"] == {"author": "Crawler"}
    assert datetime.fromisoformat(document["created"]) == datetime.fromisoformat(CREATED)
    assert abs(datetime.fromisoformat(document["last_modified"]) - page.modified).total_seconds() < 0.001
    assert (file["content"], file["fields"]["page"]) == ("pager codes", page.id)
    assert file["url"].startswith(f"{site}/pages/viewpageattachments.action?pageId={page.id}&preview=")
    assert found["Launch"]["fields"]["type"] == "blogpost"
    assert 429 in {seen.status for seen in rig.server.log}

    rig.server.refuses_every = 0
    page.labels.remove("draft")
    rig.server.log.clear()
    assert sluice.sync().counts == {"indexed": 1, "unchanged": 2}
    assert not any("download" in path for path in rig.server.paths)


def fetched(rig, item):
    return rig.ask(lambda source: source.fetch(Scope("ENG"), [item], {}))[0]


def test_a_download_is_redirected_without_the_credentials(cloud):
    file = cloud.wiki.add("attachment", cloud.page("text"), "bytes")
    assert fetched(cloud, cloud.listed()[file.id]).files[0].data == b"bytes"
    assert [seen.headers["Authorization"] for seen in cloud.server.media.log] == [None]


def test_only_confluences_own_404_says_that_an_attachment_is_gone(cloud):
    file = cloud.wiki.add("attachment", cloud.page("text"), "bytes")
    item, cloud.server.media.otherwise = cloud.listed()[file.id], Answer(status=404)
    with pytest.raises(SourceError, match=r"^its download was refused: HTTP 404 Not Found$"):
        fetched(cloud, item)
    cloud.wiki.remove(file)
    assert fetched(cloud, item).reason == "gone, or hidden from the account"


def test_a_sign_in_form_is_not_taken_for_the_attachment(dc):
    file = dc.wiki.add("attachment", dc.page("text"), "bytes")
    item, dc.server.accepts_token = dc.listed()[file.id], False
    with pytest.raises(SourceError, match="sign-in form"):
        fetched(dc, item)


def test_an_attachment_that_is_too_large_keeps_its_name(rig):
    file = rig.wiki.add("attachment", rig.page("text"), "x" * 100)
    path = Path("indexer.yaml")
    path.write_text(path.read_text()[:-1] + ', "extract": {"maxBytes": 50}}')
    (kept,) = fetched(rig, rig.listed()[file.id]).files
    assert (kept.name, kept.data, kept.problem) == (file.title, b"", "larger than the limit of 50 bytes")


def test_a_page_deleted_after_it_was_listed_is_skipped(rig):
    page = rig.page("text")
    item = rig.listed(cursor=CREATED, whole=True)[page.id]
    rig.wiki.remove(page)
    assert fetched(rig, item).reason == "gone, or hidden from the account"


def settings(**scan):
    configure(docs={"type": "confluence", "scan": {"baseurl": "https://wiki.example.com/"} | scan})
    return load(Path("indexer.yaml"), {}).sources["docs"].scan


@pytest.mark.parametrize(
    ("url", "root"),
    [
        ("https://acme.atlassian.net/", "https://acme.atlassian.net/wiki"),
        ("https://acme.atlassian.net/wiki/", "https://acme.atlassian.net/wiki"),
        ("https://api.atlassian.com/ex/confluence/1a", "https://api.atlassian.com/ex/confluence/1a/wiki"),
        ("https://atlassian.net.example.com/docs/", "https://atlassian.net.example.com/docs"),
    ],
)
def test_the_host_tells_cloud_from_data_center(url, root):
    assert settings(baseurl=url).root == root


@pytest.mark.parametrize(
    ("scan", "message"),
    [
        ({"spaces": "ENG, HR"}, "write several as a list"),
        ({"spaces": []}, "a list of space keys"),
        ({"spaces": ["*", "HR"]}, "a list of space keys"),
        ({"adminKey": True}, "adminKey is for Cloud"),
        ({"emailSuffix": "a@b"}, "must be a domain"),
        ({"emailSuffix": "example.com", "deployment": "cloud"}, "emailSuffix is for Data Center"),
    ],
)
def test_bad_settings_are_explained(scan, message):
    with pytest.raises(UsageError, match=message):
        settings(**scan)
