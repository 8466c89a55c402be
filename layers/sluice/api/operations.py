"""What an administrator can ask: answered on this machine, or by a deployed function that IAM lets them invoke."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

from msgspec import Struct

from sluice.api.documents import Reach, reach, visible
from sluice.api.explain import explain
from sluice.api.search import Search, search
from sluice.api.view import View
from sluice.errors import UsageError
from sluice.model.access import email_of
from sluice.model.duration import seconds_in
from sluice.store.cluster import Cluster
from sluice.store.keys import Holder, Keys


class _Operation(Struct, tag_field="action", forbid_unknown_fields=True):
    pass


class SearchAs(_Operation, tag="search"):
    search: Search
    email: str | None = None


class ListVisible(_Operation, tag="visible"):
    email: str
    index: str
    after: str | None = None


class Identify(_Operation, tag="identify"):
    email: str


class AddKey(_Operation, tag="add"):
    email: str
    by: str
    lifetime: str | None = None


class RemoveKey(_Operation, tag="remove"):
    email: str
    by: str


class ListKeys(_Operation, tag="list"):
    pass


class ReadAudit(_Operation, tag="audit"):
    email: str | None = None


class Explain(_Operation, tag="explain"):
    addresses: list[str]
    email: str | None = None


# On AWS the search function answers the first kind, and the apikey function the second.
Reading = SearchAs | ListVisible
Keeping = Identify | AddKey | RemoveKey | ListKeys | ReadAudit | Explain


class Identity(Reach):
    email: str
    key: Holder | None


class Removed(Struct):
    removed: bool


def perform(cluster: Cluster, operation: Reading | Keeping, default_lifetime: str | None = None) -> Any:
    keys = Keys(cluster)
    match operation:
        case SearchAs():
            view = View.of(cluster, operation.email)
            _check_names(operation.search.indexes, view.indexes)
            return search(view, operation.search)
        case ListVisible():
            return visible(View.of(cluster, operation.email), operation.index, operation.after)[1]
        case Identify():
            email = email_of(operation.email)
            found = reach(View.of(cluster, email), email)
            return Identity(found.groups, found.indexes, found.notices, email, keys.holder(email))
        case AddKey():
            lifetime = operation.lifetime or default_lifetime
            return keys.issue(email_of(operation.email), operation.by, seconds_in(lifetime) if lifetime else None)
        case RemoveKey():
            return Removed(keys.remove(email_of(operation.email), operation.by))
        case Explain():
            return explain(cluster, operation.addresses, operation.email)
        case ListKeys():
            return keys.holders()
        case ReadAudit():
            return keys.events(operation.email and email_of(operation.email))


def _check_names(wanted: list[str], known: Collection[str]) -> None:
    for name in wanted:
        if name not in known:
            choices = get_close_matches(name, known, n=1) or sorted(known)
            hint = f"try {', '.join(choices)}" if choices else "fill one with `sluice crawl` or `sluice sync`"
            raise UsageError(f"there is no index named {name!r}; {hint}")
