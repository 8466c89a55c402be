"""Input past each stated limit is refused with its cause, by a process whose memory is capped."""

import gzip
import itertools
import resource
from contextlib import suppress
from pathlib import Path

from ada_url import join_url
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sluice.config.entry import SOURCE_KEYS
from sluice.config.load import SECTIONS, load
from sluice.config.validate import keys_of
from sluice.errors import SourceError, UsageError
from sluice.extract.html import Page
from sluice.extract.text import tidy
from sluice.model.connection import Query
from sluice.model.schedule import parse_schedule
from sluice.sources.registry import KINDS
from sluice.sources.web.urls import resolve
from tests.support.command import configure, finish, process
from tests.support.servers import Answer, page

CAP = 600 * 2**20


def capped(*arguments):
    ran = finish(process(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))))
    assert "Traceback" not in ran.err
    assert "MemoryError" not in ran.out + ran.err
    return ran.out + ran.err


def test_pages_sitemaps_nesting_and_urls(sluice, site):
    bomb = gzip.compress(b" " * 2**24) * 64  # A gigabyte.
    site.pages = {
        "/": page("home", ["/endless", "/packed", "/deep", "/" + "x" * 3000]),
        "/endless": lambda _: Answer(itertools.repeat(b"x" * 2**20)),
        "/packed": Answer(bomb, headers={"Content-Encoding": "gzip"}),
        "/deep": "<div>" * 1_000_000,
        "/map.xml.gz": Answer(bomb, headers={"Content-Type": "application/gzip"}),
    }
    said = capped("crawl", site.url, "--index", "docs", "--rate", 0, "--sitemap", "/map.xml.gz")
    causes = [
        "2 skipped: larger than the limit of 20,971,520",
        "nested more than 2,000",
        "than 2,048 characters",
        "52,428,800",
    ]
    assert [cause for cause in causes if cause not in said] == [], said


def test_files_group_files_and_queries(sluice):
    Path("share").mkdir()
    for name in ("share/huge.pdf", "groups.csv", "huge.yaml"):
        with Path(name).open("wb") as file:
            file.truncate(2**32)
    configure(
        docs={"type": "files", "scan": {"path": "share"}, "access": "everyone"},
        staff={"scan": {"groupMembersFile": "groups.csv"}},
    )
    said = capped("sync")
    assert "huge.pdf: larger than the limit" in said
    assert "groups.csv is larger than the limit" in said
    assert "larger than the limit of 1,048,576" in capped("sync", "--config", "huge.yaml")
    assert "longer than the limit of 1,000" in capped("search", "x " * 50_000)


KEYS = {*SOURCE_KEYS, *SECTIONS, *(key for model in (Query, *SECTIONS.values()) for key in keys_of(model))}
WORDS = st.sampled_from(
    ["", "x", "https://example.com/", "s3://b/", "*", "./", "a@b.c", "1h", "everyone", "\0", "[", "none"]
)
SCALARS = WORDS | st.none() | st.booleans() | st.integers(-1, 2**70) | st.floats(allow_nan=False, allow_infinity=False)


def values(keys):
    return st.recursive(
        SCALARS,
        lambda v: st.lists(v, max_size=2) | st.dictionaries(st.sampled_from(sorted(keys)), v, max_size=3),
        max_leaves=5,
    )


@given(st.data())
@settings(deadline=None, database=None, max_examples=300, derandomize=True, suppress_health_check=list(HealthCheck))
def test_any_configuration_loads_or_is_refused_with_its_place(data):
    kind = data.draw(st.sampled_from(sorted(KINDS)))
    own = keys_of(KINDS[kind].settings)
    scan = data.draw(st.dictionaries(st.sampled_from(own), values(own), max_size=4))
    rest = data.draw(st.dictionaries(st.sampled_from(SOURCE_KEYS), values(KEYS), max_size=2))
    configure(docs={"type": kind, "scan": scan, "access": "everyone"} | rest)
    try:
        outcome = list(load(Path("indexer.yaml"), {}).sources)
    except UsageError as error:
        outcome = str(error).partition(":")[0]
    assert outcome in (["docs"], "indexer.yaml")


@given(
    st.lists(st.text("0123456789*?/,-LW#MON", min_size=1, max_size=4) | st.just("*"), min_size=5, max_size=7),
    st.booleans(),
)
@settings(deadline=None, database=None)
def test_any_cron_is_refused_or_gives_expressions_that_mean_the_same_again(fields, is_wrapped):
    with suppress(ValueError):
        schedule = parse_schedule(f"cron({' '.join(fields)})" if is_wrapped else " ".join(fields))
        assert min(parse_schedule(one).longest_gap for one in schedule.expressions) == schedule.longest_gap


@given(st.lists(st.sampled_from("<p>|</p>|<b>|<table>|<td>|<svg>|<nav>|</nav>|<a href=|>|&|\0|\x1b|é ".split("|"))))
@settings(deadline=None, database=None)
def test_any_markup_gives_one_printable_line_without_its_scripts(pieces):
    with suppress(SourceError):
        text = Page(f"<script>hidden</script>first {''.join(pieces)}").text()
        assert (text.startswith("first"), "hidden" in text, text.isprintable()) == (True, False, True)


@given(st.text("ab \n\t\r\u00a0\u2003\u00ad\ufeff"))
@settings(deadline=None, database=None)
def test_any_spaces_become_single_ones(text):
    assert tidy(text) == " ".join(text.replace("\u00ad", "").replace("\ufeff", "").split())


@given(st.text("ab/.?;", max_size=8), st.text("ab/.?:-", max_size=6))
@settings(deadline=None, database=None, max_examples=500)
def test_any_link_resolves_as_in_a_browser_whatever_page_had_it_before(page, href):
    base = join_url("https://example.com/", f"/x/{page}")
    try:
        expected = join_url(base, href)
    except ValueError:
        expected = None
    assert resolve(base, href) == expected
