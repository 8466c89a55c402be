"""Text, fields, links and attachments."""

import pytest

from sluice.sources.jira.text import text_of
from tests.sources.jira.helpers import cloud, data_center
from tests.support.command import configure
from tests.support.driving import ask, scheduled
from tests.support.servers import Answer
from tests.worlds.jira.server import Jira


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("h1. Title\n* red\n** fox\n# one\n----\nbq. said", "Title red fox one said"),
        ("*bold*, _*both*_, -gone-, +new+, ??cite?? and {{mono}}", "bold, both, gone, new, cite and mono"),
        ("{*}bio{*}logy, {color:#f00}r{color}ed", "biology, red"),
        (
            "snake_case_name, e-mail-list, 2 * 3 * 4, --dry-run -v, C++",
            "snake_case_name, e-mail-list, 2 * 3 * 4, --dry-run -v, C++",
        ),
        ("||a||b||\n|red|fox|", "a b red fox"),
        ("[the plan|https://x.example/a] [https://y.example] [~ann] a[0]", "the plan https://y.example ann a[0]"),
        ("!shot 1.png|width=20! Stop! Go!", "shot 1.png Stop! Go!"),
        ("x{code:java}a || *b* {{c}}{code}y{noformat}h1. _z_{noformat}", "x a || *b* {{c}} y h1. _z_"),
        ("{panel:bgColor=#fff|title=Note}body{panel}{quote}q{quote}", "Note body q"),
        (r"\*kept\* one\\ two \\server\share", r"*kept* one two \\server\share"),
    ],
)
def test_wiki_markup_leaves_its_words(markup, text):
    assert text_of(markup) == text


def node(kind, *content, **attrs):
    content = [{"type": "text", "text": one} if isinstance(one, str) else one for one in content]
    return {"type": kind, "content": content, "attrs": attrs}


def test_adf_leaves_its_words():
    document = node(
        "doc",
        node("paragraph", "bio", "logy", node("hardBreak"), "ask", node("mention", id="5b10", text="@Ann")),
        node("bulletList", node("listItem", node("paragraph", "red")), node("listItem", node("paragraph", "fox"))),
        node("expand", node("neverHeardOf", "inside"), title="More"),
        node("paragraph", node("status", text="DONE"), node("date", timestamp="1767225600000")),
        node("blockCard", url="https://x.example/a"),
    )
    assert text_of(document) == "biology ask @Ann red fox More inside DONE 2026-01-01 https://x.example/a"
    assert text_of(None) == ""


def test_documents_have_links_and_fields_and_files_are_fetched_once(sluice, jira):
    site = jira.site
    issue = site.issue(jira.eng, "Printer on fire", description="smoke", assignee=jira.ann)
    site.comment(issue, "water")
    file = site.attach(issue, "журнал 1%.txt", b"toner")
    site.attach(issue, "huge.txt", b"x" * (50 * 2**20 + 1))
    assert sluice.sync().counts == {"indexed": 3}
    documents = sluice.documents(jira.base)
    found = documents["/browse/ENG-1"]
    assert (found["title"], found["content"]) == ("ENG-1: Printer on fire", "smoke water")
    assert found["fields"] == {
        "kind": "issue",
        "key": "ENG",
        "project": "Eng",
        "issue": "ENG-1",
        "type": "Bug",
        "status": "To Do",
        "priority": "Medium",
        "labels": ["backend"],
        "assignee": "Alex Doe",
    }
    found = documents[f"/secure/attachment/{file.id}/%D0%B6%D1%83%D1%80%D0%BD%D0%B0%D0%BB%201%25.txt"]
    assert (found["title"], found["content"]) == (file.name, "toner")
    assert sluice.titles("huge.txt", "--as", "ann@example.com") == ["huge.txt"]
    assert len(jira.media.log) == jira.is_cloud, "Cloud redirects to a host that refuses credentials"

    issue.status = "Renamed"  # Which leaves the issue's date alone.
    assert (sluice.sync().counts, jira.downloads) == ({"indexed": 1, "unchanged": 2}, 1)

    configure(docs=jira.entry(attachments=False))
    assert sluice.sync().counts == {"unchanged": 1, "deleted": 2}


@data_center
def test_a_sign_in_page_is_not_taken_for_a_file(sluice, cluster, jira):
    jira.site.attach(jira.site.issue(jira.eng, "one"), "a.txt", b"toner")
    jira.replies.base = "http://127.0.0.1:1/behind-a-proxy"
    jira.before = lambda call: Answer("<html>Log in</html>") if call.route == "/secure/attachment" else None
    assert "sign-in form" in str(scheduled(cluster).failures)
    jira.before = lambda _call: None
    assert scheduled(cluster, sweep=True).counts["indexed"] == 1


@cloud
def test_links_lead_to_the_site_when_a_scoped_token_uses_the_gateway(jira, serve):
    jira.site.issue(jira.eng, "one")
    configure(docs=serve(Jira(jira.site, "/ex/jira/1324a887")).entry())

    async def first_document(source):
        (scope,) = await source.scopes()
        (found,) = await source.fetch(scope, (await source.scan(scope, None)).items, {})
        return found.document

    assert ask(first_document).url == "https://example.atlassian.net/browse/ENG-1"
