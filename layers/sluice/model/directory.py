"""Accounts and groups: what sources list, and what is in force."""

from typing import Any, Literal

from msgspec import Struct

Role = Literal["groups", "containers", "own"]  # Global groups, readers of containers, or a source's own permissions.


class Directory(Struct, omit_defaults=True):
    """One step through a source's accounts and groups.

    An account is a group whose member is its person's address, so leaving that out ends all its access.
    """

    members: dict[str, list[str]] = {}  # By principal. Several steps may add to one.
    fallbacks: dict[str, str] = {}  # What a member stands for if no directory defines it.
    steps: list[Any] = []
    notices: list[str] = []


class Standing(Struct, omit_defaults=True):
    """What one source contributes to people's access."""

    name: str
    index: str
    project: str
    max_age: float
    role: Role | None = None
    confirmed: float = 0  # When its last complete permission sync began.
    snapshot: str = ""  # A digest of its directory.
    note: str = ""  # Where that is kept.

    def is_fresh(self, now: float) -> bool:
        return now - self.confirmed <= self.max_age


class Roll(Struct, omit_defaults=True):
    """The one pointer: which generation of people's principals is in force, and what it was made from."""

    sources: dict[str, Standing] = {}  # By source key.
    number: int = 0
    made_from: str = ""
    people: int = 0
    everyone: list[str] = []  # The groups that every person is in.
    denied: list[str] = []  # Every group that a rule has ever denied, since documents can outlast their rule.
    undefined: list[str] = []  # Denied groups that no file defines. Anyone might be in them.
    has_lists: bool = False  # Whether any group is named by an address.

    @property
    def generation(self) -> str:
        return f"{self.number}-{self.made_from}"
