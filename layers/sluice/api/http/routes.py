"""Each route: its parameters, who may call it, and its answer. The resolver and OpenAPI are both made from this."""

from collections.abc import Callable, Mapping
from datetime import date
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct

from sluice.api.documents import Document, fetch
from sluice.api.http.callers import Credentials, Door
from sluice.api.http.metrics import exposition
from sluice.api.operations import AddKey, Identify, Identity, Removed, RemoveKey, perform
from sluice.api.query import parse_filters
from sluice.api.search import Results, Search, Sort, Suggestions, search, suggest
from sluice.api.status import Overview, overview
from sluice.errors import Refusal
from sluice.store.indexes import document_indexes
from sluice.store.keys import Issued

Indexes = Annotated[list[str], Meta(description="Where to look. The default is every index.")]


class Parameters(Struct, forbid_unknown_fields=True):
    pass


class SearchParameters(Parameters):
    q: Annotated[str, Meta(description='Words, and "phrases in quotes". Without any, all documents match.')] = ""
    index: Indexes = []
    filter: Annotated[
        list[str],
        Meta(
            description="NAME=VALUE, by source, content_type, lang, audience, url, modified (day, week, month or "
            "year), or any meta tag or field. A document must match every name, and any of its values."
        ),
    ] = []
    audience: Literal["normal", "expert", "both"] | None = None
    facet: Annotated[list[str], Meta(description="Names, as for filters, whose values are to be counted.")] = []
    since: Annotated[date | None, Meta(description="The first day of modification, in UTC.")] = None
    until: Annotated[date | None, Meta(description="The last day of modification, in UTC.")] = None
    sort: Sort = "relevance"
    size: Annotated[int, Meta(ge=0, le=100)] = 10
    page: Annotated[int, Meta(ge=1, le=10_000)] = 1


class SuggestParameters(Parameters):
    q: Annotated[str, Meta(description="What has been typed so far.")]
    index: Indexes = []
    size: Annotated[int, Meta(ge=1, le=20)] = 8


class KeyParameters(Parameters):
    expires: Annotated[
        Annotated[str, Meta(pattern=r"^[1-9][0-9]{0,5}[smhdwy]$")] | None, Meta(description="A lifetime, such as 90d.")
    ] = None


class Call(NamedTuple):
    door: Door
    event: Mapping[str, Any]
    caller: Credentials
    path: dict[str, str]
    asked: Any


class Route(NamedTuple):
    method: str
    path: str
    answer: Callable[[Call], Any]  # Its name and docstring are published in OpenAPI.
    parameters: type[Parameters]
    shape: type
    # It only describes. Each `answer` makes its own check, at the door.
    caller: Literal["reader", "token", "administrator", "overseer", "anyone"]


def search_documents(call: Call) -> Any:
    """Search the documents that the caller may see."""
    view, asked = call.door.view_for(call.caller), call.asked
    filters = parse_filters(asked.filter, asked.audience)
    indexes, facets = _split(asked.index), list(dict.fromkeys(_split(asked.facet)))
    wanted = Search(asked.q, indexes, filters, asked.size, asked.page, asked.sort, facets, asked.since, asked.until)
    return search(view, wanted)


def suggest_titles(call: Call) -> Any:
    """Suggest titles while the caller types."""
    return suggest(call.door.view_for(call.caller), call.asked.q, _split(call.asked.index), call.asked.size)


def get_document(call: Call) -> Any:
    """Fetch one document. One that is hidden from the caller answers as one that does not exist."""
    if document := fetch(call.door.view_for(call.caller), call.path["id"]):
        return document
    raise Refusal(404, "there is no such document")


def issue_own_key(call: Call) -> Any:
    """Issue a key to the holder of an identity provider's token, ending their other keys."""
    if call.caller.token is None or call.door.settings.oidc is None:
        raise Refusal(401, "this takes a token from the configured identity provider")
    email, _ = call.door.admit(call.caller)
    return perform(call.door.cluster, AddKey(email, f"{email}, signed in"), call.door.settings.key_lifetime)


def issue_key(call: Call) -> Any:
    """Issue a key to a person, ending their other keys. It is shown only now."""
    operation = AddKey(call.path["email"], call.door.administrator(call.event), call.asked.expires)
    return perform(call.door.cluster, operation, call.door.settings.key_lifetime)


def describe_person(call: Call) -> Any:
    """Show a person's groups, what they can see, and whether they hold a key."""
    call.door.administrator(call.event)
    return perform(call.door.cluster, Identify(call.path["email"]))


def remove_key(call: Call) -> Any:
    """End a person's keys."""
    return perform(call.door.cluster, RemoveKey(call.path["email"], call.door.administrator(call.event)))


def show_status(call: Call) -> Any:
    """Show how each source is doing."""
    call.door.overseer(call.event)
    return overview(call.door.cluster, call.door.sources)


def show_metrics(call: Call) -> Any:
    """The status, for Prometheus."""
    if not call.door.open_metrics:
        call.door.overseer(call.event)
    return exposition(overview(call.door.cluster, call.door.sources))


def show_health(call: Call) -> Any:
    """Answer "ok" if the cluster does."""
    document_indexes(call.door.cluster)
    return "ok\n"


def _split(values: list[str]) -> list[str]:
    return [name for names in values for name in names.split(",") if name]


# On AWS these are the search function's, and KEEPING the apikey function's.
READING = [
    Route("GET", "/search", search_documents, SearchParameters, Results, "reader"),
    Route("GET", "/suggest", suggest_titles, SuggestParameters, Suggestions, "reader"),
    Route("GET", "/documents/{id}", get_document, Parameters, Document, "reader"),
    Route("GET", "/healthz", show_health, Parameters, str, "anyone"),
]
KEEPING = [
    Route("POST", "/me/apikey", issue_own_key, Parameters, Issued, "token"),
    Route("POST", "/apikey/{email}", issue_key, KeyParameters, Issued, "administrator"),
    Route("GET", "/apikey/{email}", describe_person, Parameters, Identity, "administrator"),
    Route("DELETE", "/apikey/{email}", remove_key, Parameters, Removed, "administrator"),
    Route("GET", "/status.json", show_status, Parameters, Overview, "overseer"),
    Route("GET", "/metrics", show_metrics, Parameters, str, "overseer"),
]
