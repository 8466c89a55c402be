"""Reads accounts, groups and the audience of each space, a few requests to a step."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from sluice.errors import SourceDown, SourceError
from sluice.fetch.together import together
from sluice.model.batches import batches
from sluice.model.directory import Directory
from sluice.sources.confluence.api import Api
from sluice.sources.confluence.paging import Position
from sluice.sources.confluence.restrictions import Names
from sluice.sources.confluence.shapes import Space, User
from sluice.sources.vendor import some_of
from sluice.sources.vendor_api import Rejected
from sluice.sources.vendor_members import Supplied

READ, USE = "read/space", "use/application"
ERRANDS_PER_STEP = 25


class Errand(Struct, omit_defaults=True):
    """A space's audience, or one page of a list of people."""

    kind: str
    id: str = ""
    name: str = ""
    data: Any = None  # For a space. Cloud: the roles that may read. Data Center: whether the site admits visitors.
    at: Position = msgspec.field(default_factory=Position)


class Reader(ABC):
    def __init__(self, api: Api, names: Names, supplied: Supplied) -> None:
        self.api = api
        self.names = names
        self.supplied = supplied
        self._found = Directory()
        self._errands: list[Errand] = []
        self._nameless: set[str] = set()

    @abstractmethod
    async def begin(self, spaces: Sequence[Space] | None) -> None:
        """Reads site access and sets the errands. `spaces` is None if a group file replaces their audiences."""

    @abstractmethod
    async def audience(self, errand: Errand) -> None: ...

    @abstractmethod
    async def people(self, errand: Errand) -> None: ...

    async def run(self, step: Any) -> None:
        await together(map(self._run, msgspec.convert(step, list[Errand])))

    async def _run(self, errand: Errand) -> None:
        if errand.kind != "space":
            return await self.people(errand)
        try:
            return await self.audience(errand)
        except SourceDown:
            raise
        except SourceError as error:  # Data Center answers 500 to an account that does not administer the space.
            return self.notice(
                f"the permissions of the space {errand.name} cannot be read ({error}), so nobody finds anything in "
                "it. Make the account an administrator of the space, or replace its audience with a group file."
            )

    def result(self) -> Directory:
        if nameless := sorted(self._nameless):
            self.notice(
                f"no email address is visible for {len(nameless):,} of the accounts, so their holders find nothing: "
                f"{some_of(nameless)}. "
                "Add rows such as `account:ID,ann@example.com` to membersFile."
            )
        self._found.steps = batches(msgspec.to_builtins(self._errands), ERRANDS_PER_STEP)
        return self._found

    def add(self, principal: str, members: Iterable[str]) -> None:
        self._found.members.setdefault(principal, []).extend(members)

    def add_account(self, user: User, holders: list[str]) -> None:
        self.add(self.names.account(user.id), holders)
        if not holders and not self.supplied.has_account(user.id):
            self._nameless.add(f"{user.id} ({user.username or user.display_name})")

    def then(self, errands: Iterable[Errand]) -> None:
        self._errands += errands

    def go_on(self, errand: Errand, following: Position | None) -> None:
        self.then([msgspec.structs.replace(errand, at=following)] if following else [])

    def notice(self, text: str) -> None:
        self._found.notices.append(text)

    def unknown_grant(self, errand: Errand, holder: str) -> None:
        self.notice(f"the space {errand.name} is open to {holder}, which cannot be resolved and so grants nothing")

    def unreadable_group(self, errand: Errand, error: Rejected) -> None:
        if error.status == 403:
            self.notice(
                "the account may not list the members of groups, so what is granted to a group is hidden. "
                "Give it the Confluence Administrator permission."
            )
        else:
            self.notice(f"the group {errand.name} cannot be read ({error.reply.status_line}), so it grants nothing")
