"""From what a person typed to a query. Only quotes have a meaning, so nothing typed is a syntax error."""

import re
import unicodedata
from itertools import accumulate
from typing import Any

from sluice.errors import UsageError
from sluice.store.mappings import STEMMERS

MAX_LENGTH = 1000
MAX_CLAUSES = 700  # OpenSearch takes 1,024 in all. Terms beyond these are left out.
MAX_UNSPACED = 56  # Characters of one Chinese, Japanese or Korean term.

_SEARCHED = "sluice.searched"  # The text of the `fields` that pipelines.yaml names.
_MAIN_FIELDS = ["title^4", "sluice.headline^3", "description^0.1", "content"]
_FIELDS = [
    *_MAIN_FIELDS,
    "url.words^0.3",
    "sluice.values^1.2",
    _SEARCHED,
    *(f"sluice.stems.{lang}^0.5" for lang in STEMMERS),
]
_QUOTES = '"\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d\uff02'
_TERM = re.compile(f"[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]|([^\\s{_QUOTES}]+)")
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
# These rank a page higher, but a question should not fail for lack of them.
_OPTIONAL = frozenset(
    "a an and are at be by can do does for from how i in is it my of on or the to what when where which who why".split()
)


def check_length(text: str) -> None:
    if len(text) > MAX_LENGTH:
        raise UsageError(f"the search text is longer than the limit of {MAX_LENGTH:,} characters")


def text_query(text: str) -> dict[str, Any]:
    check_length(text)
    text = unicodedata.normalize("NFC", text.encode(errors="replace").decode().replace("\u00ad", "")).strip()
    if not text:
        return {"match_all": {}}
    terms = [(phrase or _bare(word), bool(phrase)) for phrase, word in _TERM.findall(text)]
    terms = [(term, quoted) for term, quoted in dict.fromkeys(terms) if any(map(str.isalnum, term))]
    required = [(term, quoted) for term, quoted in terms if quoted or term.lower() not in _OPTIONAL] or terms
    if not required:
        return {"match_none": {}}
    whole = " ".join(term for term, _ in terms)[:MAX_UNSPACED]
    clauses = [_term(term, quoted) for term, quoted in required]
    spent = accumulate(cost for _, cost in clauses)
    rewards: list[Any] = [{"match_phrase": {"title.exact": {"query": whole, "boost": 2}}}]
    if len(terms) > 1:
        rewards.append({"match_phrase": {"content": {"query": whole, "slop": 1}}})
    must = [clause for (clause, _), total in zip(clauses, spent, strict=True) if total <= MAX_CLAUSES]
    # Where a pipeline names the fields to search, the others may add to the rank but cannot make a match.
    in_named = [{"multi_match": clause["multi_match"] | {"fields": [_SEARCHED]}} for clause in must]
    only_elsewhere = {
        "bool": {"filter": {"term": {"sluice.is_narrow": True}}, "must_not": {"bool": {"filter": in_named}}}
    }
    return {"bool": {"must": must, "should": rewards, "must_not": only_elsewhere}}


def parse_filters(pairs: list[str], audience: str | None) -> dict[str, list[str]]:
    filters: dict[str, list[str]] = {}
    for pair in pairs:
        name, found, value = pair.partition("=")
        if not found:
            raise UsageError(f"the filter {pair[:100]!r} must be written as NAME=VALUE, such as lang=en")
        filters.setdefault(name, []).append(value)
    if audience:
        if audience.lower() not in ("normal", "expert", "both"):
            raise UsageError("the audience is normal, expert or both")
        filters["audience"] = ["normal", "expert"] if audience.lower() == "both" else [audience.lower()]
    return filters


def _bare(word: str) -> str:
    """Without the `'s` or the punctuation that a question puts on it."""
    return re.sub(r"(?<=\w)['\u2019]s$", "", word.strip("?!,.:;()"), flags=re.I)


def _term(term: str, quoted: bool) -> tuple[dict[str, Any], int]:
    """Its query, and the most clauses that this can become."""
    if not _UNSPACED.search(term):
        # A phrase even for one word, because `os.path` and `e-mail` are several.
        query = {"query": term, "fields": _FIELDS, "type": "phrase", "tie_breaker": 0.3}
        return {"multi_match": query}, len(_FIELDS) + 1
    term, fields = term[:MAX_UNSPACED], [*_MAIN_FIELDS, _SEARCHED]
    # Several words may be typed as one, and the pairs that straddle them need not be found.
    how = {"type": "phrase"} if quoted else {"minimum_should_match": "2<-34%"}
    return {"multi_match": {"query": term, "fields": fields, **how}}, 2 * len(term) * (len(fields) + 1)
