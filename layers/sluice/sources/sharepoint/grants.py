"""From SharePoint's permissions and login names to principals."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC
from time import time
from typing import NamedTuple

from sluice.sources.sharepoint.shapes import Identities, Permission
from sluice.sources.vendor import Namer

ALL_ACCOUNTS, ALL_BUT_GUESTS = "accounts", "employees"

_READING_ROLES = {"read", "write", "owner"}
_GRANTING_LINKS = {"users", "organization", "anonymous"}  # Each only to those whom it lists.
_CLAIMS = {
    r"i:0#\.f\|membership\|(.+)": "login",
    r"c:0t\.c\|tenant\|(.+)": "group",
    r"c:0o\.c\|federateddirectoryclaimprovider\|(.+)_o": "owners",
    r"c:0o\.c\|federateddirectoryclaimprovider\|(.+)": "group",
    r"c:0-\.f\|rolemanager\|spo-grid-all-users/.+": ALL_BUT_GUESTS,
    r"c:0\(\.s\|true": ALL_ACCOUNTS,
}


class Readers(NamedTuple):
    gate: tuple[str, ...]
    expiry: float | None  # When the first of them is due to lose its grant.
    unknown_roles: set[str]

    @property
    def notices(self) -> list[str]:
        return [f"the role {role!r} is not known to allow reading, so it admits nobody" for role in self.unknown_roles]


def readers(permissions: Sequence[Permission], collection: str, name: Namer) -> Readers:
    gate, expiries, unknown = {name("admins", collection)}, [], set[str]()
    for permission in permissions:
        expiry, link, roles = _expiry(permission), permission.link, set(permission.roles or ())
        if has_passed(expiry) or (link and (link.scope not in _GRANTING_LINKS or link.type == "createOnly")):
            continue
        if not roles & _READING_ROLES:
            unknown |= roles
            continue
        gate.update(name(*kind) for grantee in grantees(permission) if (kind := _meaning(grantee, collection)))
        expiries += [expiry] if expiry else []
    return Readers(tuple(sorted(gate)), min(expiries, default=None), unknown)


def grantees(permission: Permission) -> Iterator[Identities]:
    return filter(None, (permission.granted_to_v2, *(permission.granted_to_identities_v2 or ())))


def has_passed(moment: float | None) -> bool:
    return moment is not None and moment <= time()


def claim(login: str) -> tuple[str, ...]:
    """The kind and id of the principal that a login name stands for, or nothing."""
    matches = ((kind, re.fullmatch(pattern, login.lower())) for pattern, kind in _CLAIMS.items())
    return next(((kind, *match.groups()) for kind, match in matches if match), ())


def _meaning(grantee: Identities, collection: str) -> tuple[str, ...]:
    if grantee.site_group:
        return ("sitegroup", collection, grantee.site_group.id) if grantee.site_group.id else ()
    login = (grantee.site_user.login_name if grantee.site_user else None) or ""
    claimed = claim(login)
    # A claim comes first, since a group's owners alone bear the whole group's id. But a user's login can pass
    # to a newcomer, and the object id cannot.
    if "|" in login and claimed[:1] != ("login",):
        return claimed
    if grantee.user and grantee.user.id:
        return "account", grantee.user.id.lower()
    return ("group", grantee.group.id.lower()) if grantee.group and grantee.group.id else claimed


def _expiry(permission: Permission) -> float | None:
    when = permission.expiration_date_time
    return when.replace(tzinfo=when.tzinfo or UTC).timestamp() if when and when.year > 1 else None
