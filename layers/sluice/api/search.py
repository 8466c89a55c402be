"""Search and suggestions."""

import html
from datetime import date
from typing import Any, Literal

from msgspec import Struct

from sluice.api import facets
from sluice.api.query import check_length, text_query
from sluice.api.view import View
from sluice.errors import UsageError

MAX_RESULTS = 10_000
SNIPPET_LENGTH = 180
_SHOWN = ["url", "title", "description", "source", "audience", "lang", "content_type", "last_modified"]

Sort = Literal["relevance", "newest", "oldest", "title"]
_ORDERS: dict[Sort, Any] = {
    "relevance": "_score",
    "newest": {"last_modified": "desc"},
    "oldest": {"last_modified": "asc"},
    "title": "title.sort",
}


class Search(Struct, frozen=True):
    text: str
    indexes: list[str] = []
    filters: dict[str, list[str]] = {}
    size: int = 10
    page: int = 1
    sort: Sort = "relevance"
    facets: list[str] = []
    since: date | None = None
    until: date | None = None


class Hit(Struct):
    id: str
    url: str
    title: str
    snippet: str  # HTML: escaped text, with the matches in <mark>.
    source: str
    audience: list[str]
    lang: str | None
    content_type: str
    last_modified: str | None


class Results(Struct):
    total: int
    hits: list[Hit]
    facets: dict[str, list[facets.Count]]
    notices: list[str]


class Suggestion(Struct):
    id: str
    url: str
    title: str


class Suggestions(Struct):
    suggestions: list[Suggestion]


def search(view: View, asked: Search) -> Results:
    if asked.size * asked.page > MAX_RESULTS:
        raise UsageError(f"only the first {MAX_RESULTS:,} results can be shown: narrow the search")
    words = text_query(asked.text)
    days = {bound: f"{day}||/d" for bound, day in (("gte", asked.since), ("lte", asked.until)) if day}
    filters: list[Any] = [{"range": {"last_modified": days}}] if days else []
    body = {
        "from": asked.size * (asked.page - 1),
        "size": asked.size,
        "sort": [_ORDERS[asked.sort], "sluice.id"],  # The id settles ties, so that pages never overlap.
        "track_total_hits": True,
        "_source": _SHOWN,
        "highlight": {
            "highlight_query": words,
            "encoder": "html",
            "pre_tags": ["<mark>"],
            "post_tags": ["</mark>"],
            "fragment_size": SNIPPET_LENGTH,
            "number_of_fragments": 1,
            "fields": {"content": {"no_match_size": SNIPPET_LENGTH}, "description": {}, "sluice.stems.*": {}},
        },
    }
    if asked.facets:
        body |= {
            "post_filter": facets.narrowed(asked.filters),
            "aggs": facets.aggregations(asked.facets, asked.filters),
        }
    elif asked.filters:
        filters.append(facets.narrowed(asked.filters))
    query = {"bool": {"must": words, "filter": filters}}
    # Pooled statistics, or a word would count for most in the index that knows least about it.
    reply = view.search(query, body, asked.indexes, search_type="dfs_query_then_fetch")
    hits = [_hit(hit) for hit in reply["hits"]["hits"]]
    return Results(reply["hits"]["total"]["value"], hits, facets.counts(asked.facets, reply), list(view.viewer.notices))


def suggest(view: View, typed: str, indexes: list[str], size: int) -> Suggestions:
    """Titles with these words, the last of which may be unfinished."""
    check_length(typed)
    # Not a suggester or a phrase prefix: those draw on the terms of hidden documents too.
    query = {"match_bool_prefix": {"title.exact": {"query": typed[:200], "operator": "and"}}}
    body = {"size": size, "sort": ["_score", "title.sort", "sluice.id"], "_source": ["url", "title"]}
    hits = view.search(query, body | {"track_total_hits": False}, indexes)["hits"]["hits"]
    return Suggestions([Suggestion(hit["_id"], **hit["_source"]) for hit in hits])


def _hit(hit: Any) -> Hit:
    stored, highlights = hit["_source"], hit.get("highlight", {})
    description = stored.pop("description") or ""
    passages = [highlights[name][0] for name in sorted(highlights)]
    marked = next((passage for passage in passages if "<mark>" in passage), None)
    snippet = marked or html.escape(description[:SNIPPET_LENGTH]) or next(iter(passages), "")
    return Hit(id=hit["_id"], snippet=snippet.replace("&#x2F;", "/"), **stored)
