"""A source's `membersFile`, which supplies what its API will not tell."""

from collections.abc import Mapping

from sluice.model.access import USER, fold, principal


class Supplied:
    """Rows such as `account:5b10ac8d,ann@example.com` and `level:10001,ann@example.com`."""

    def __init__(self, members: Mapping[str, list[str]]) -> None:
        self._members = members
        self._people: dict[str, set[str]] = {}
        for name, names in members.items():
            self._people.setdefault(fold(name), set()).update(p for p in map(principal, names) if p.startswith(USER))

    def people(self, kind: str, name: object) -> list[str] | None:
        """Their principals. None if the file does not mention it."""
        found = self._people.get(fold(f"{kind}:{name}"))
        return None if found is None else sorted(found)

    def has_account(self, account: object) -> bool:
        return self.people("account", account) is not None

    def names(self, kind: str) -> list[str]:
        """Those of this kind that the file mentions."""
        prefix = fold(f"{kind}:")
        return [name.removeprefix(prefix) for name in self._people if name.startswith(prefix)]

    def rows(self, kind: str) -> dict[str, list[str]]:
        """The members of each `kind:NAME` as they are written, by name."""
        rows: dict[str, list[str]] = {}
        for name, names in self._members.items():
            if fold(name).startswith(f"{kind}:"):
                rows.setdefault(name.partition(":")[2].strip(), []).extend(names)
        return rows

    def holders(self, account: object, email: str | None) -> list[str]:
        """The members of an active account's principal. A row in the file replaces the API's address."""
        listed = self.people("account", account)
        return listed if listed is not None else [principal(email)] if email and "@" in email else []
