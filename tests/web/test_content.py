"""What is read from a page."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluice.errors import SourceError
from sluice.extract.html import Page
from sluice.extract.text import plain_text
from tests.support.command import configure
from tests.support.servers import Answer, page


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<li>red</li><li>fox</li>", "red fox"),
        ("<b>bio</b>logy", "biology"),
        ("one<br>two<div>three</div>four<table><tr><td>five<td>six</table>", "one two three four five six"),
        ("a<script>x()</script><style>p{}</style><template>t</template><!-- c -->b", "ab"),
        ("<header>site</header><nav>menu</nav><article><header>own</header></article><footer>f</footer>", "own"),
        ("hy&shy;phen&nbsp;cafe\u0301 \x1b[31mred\x1b[0m\x07", "hyphen café red"),
        ("<frameset><frame src=a></frameset>", ""),
        ("", ""),
    ],
)
def test_text(html, text):
    assert Page(html).text() == text


def test_nested_included_elements_give_their_text_once_and_in_order():
    html = "<h1>a</h1><div>b<p>c</p><div><p>d</p></div></div><span>no</span><p>e<i class=ad>no</i></p>"
    assert Page(html).text(["p", "div", "h1"], [".ad"]) == "a b c d e"


def test_a_drawings_title_is_not_the_pages():
    read = Page("<svg><title>icon</title></svg><h1>Heading</h1>")
    read.text()
    assert read.title == "Heading"


@pytest.mark.parametrize("tags", ["<div>", "<b><h1>", "<fieldset>", "<span><i></i>"])
def test_nesting_that_would_stall_the_parser_is_refused(tags):
    with pytest.raises(SourceError, match="nested more than 2,000"):
        Page("<p>ordinary</p>" * 20_000 + tags * 300_000)


def test_a_long_page_of_sloppy_rows_is_not_taken_for_a_deep_one():
    assert Page("<table>" + "<tr><td><span>cell</td><td>x</td></tr>" * 8000).text().count("cell") == 8000


def test_xhtml_may_close_a_script_in_its_own_tag():
    assert Page('<head><script src="a.js"/></head><body>text</body>', is_xml=True).text() == "text"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_plain_text_that_quotes_a_meta_tag_keeps_its_own_encoding(encoding):
    text = 'Write <meta charset="iso-8859-1"> for château'
    assert plain_text(text.encode(encoding)) == text


PIECES = ["<nav>", "</nav>", "<p>", "<title>", "</title>", "<svg>", "<table>", "<body>", "<meta name=a>", "<a href>"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5)), st.sampled_from(["nav", "body", "*", "html"]))
def test_any_markup_gives_one_clean_line(pieces, excluded):
    text = Page("".join(pieces)).text(exclude=[excluded])
    assert not set(text) & set("\n\t\x00\x1b")


def test_a_document_has_its_title_meta_tags_and_dates_apart_from_its_text(sluice, site):
    head = (
        '<meta name="Description" content="About us"><meta name="keywords" content="k1, k2">'
        '<meta property="article:published_time" content="2020-01-02T03:04:05+01:00">'
        '<meta name="csrf-token" content="secret">'
    )
    modified = {"Last-Modified": "Wed, 01 Jan 2025 10:00:00 GMT"}
    site.pages["/"] = Answer("<html lang=en_GB>" + page("words", title="T &amp; C", head=head), headers=modified)
    sluice.crawl(site.url)
    (document,) = sluice.documents().values()
    expected = {
        "title": "T & C",
        "content": "words",
        "description": "About us",
        "keywords": "k1, k2",
        "lang": "en-gb",
        "content_type": "text/html",
        "created": "2020-01-02T02:04:05Z",
        "last_modified": "2025-01-01T10:00:00Z",
        "audience": ["normal"],
    }
    assert {name: document[name] for name in expected} == expected
    assert set(document["meta"]) == {"description", "keywords", "article:published_time"}


def test_elements_are_chosen_by_tag_or_selector_and_a_change_takes_effect(sluice, site):
    site.pages["/"] = "<nav><a href=a>menu</a></nav><main><p>kept</p><p class=ad>advert</p></main><div>side</div>"
    site.pages["/a"] = page("reached through the menu")
    sluice.crawl(site.url)
    assert sluice.documents(site.url)["/"]["content"] == "kept advert side"
    sluice.crawl(site.url, "--include-elements", "<main>,<nav>", "--exclude-elements", "p:is(.ad, .promo)")
    assert sluice.documents(site.url)["/"]["content"] == "menu kept"
    assert "no text in includeElements" in sluice.crawl(site.url, "--include-elements", "<mian>").err


JAPANESE = "<title>日本語</title><p>これは日本語のページです。文字化けしないことを確認します。①"


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (f'<meta charset="Shift_JIS">{JAPANESE}'.encode("cp932"), "text/html"),
        (JAPANESE.encode("cp932"), "text/html; charset=shift_jis"),
        (JAPANESE.encode("utf-16"), "text/html; charset=iso-8859-1"),
        (JAPANESE.encode(), "text/html"),
    ],
    ids=["meta", "header", "bom", "undeclared"],
)
def test_a_page_reads_the_same_from_the_web_and_from_a_folder(sluice, site, tmp_path, body, content_type):
    site.pages["/"] = Answer(body, headers={"Content-Type": content_type})
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/page.html").write_bytes(body)
    configure(
        web={"scan": {"basePath": site.url, "index": "docs"}},
        files={"scan": {"path": "folder", "index": "docs"}, "access": "everyone"},
    )
    sluice.sync()
    read = [(document["title"], document["content"]) for document in sluice.documents().values()]
    assert read == [("日本語", JAPANESE.partition("<p>")[2])] * 2


def test_other_types_are_skipped_and_plain_text_is_read(sluice, site):
    site.pages = {
        "/": page("home", ["notes.txt", "data", "logo.png"]),
        "/notes.txt": Answer("a <b> c", headers={"Content-Type": "text/plain"}),
        "/data": Answer(b"\0", headers={"Content-Type": "application/zip"}),
    }
    assert sluice.crawl(site.url).counts == {"indexed": 2, "skipped": 2}
    assert sluice.documents(site.url)["/notes.txt"]["content"] == "a <b> c"


def test_audiences_come_from_the_meta_tag_or_else_the_longest_path(sluice, site):
    site.pages = {path: page("topic", title=path) for path in ("/x/deep", "/x/open/faq")}
    site.pages["/tagged"] = page("topic", title="/tagged", head='<meta name="audience" content="Expert">')
    site.pages["/"] = page("topic", site.pages, title="/")
    sluice.crawl(site.url, "--audience", "expert=/x", "--audience", "both=/x/open")
    assert set(sluice.titles("topic", "--audience", "expert")) == {"/x/deep", "/x/open/faq", "/tagged"}
    assert set(sluice.titles("topic", "--audience", "normal")) == {"/", "/x/open/faq"}


def test_the_labels_of_a_drawing_stay_apart():
    assert Page("<svg><text>in<tspan>put</tspan></text><text>output</text></svg>").text() == "input output"
