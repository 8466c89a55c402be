"""A source with what web and files lack: scopes, paging, its own permissions and announced deletions."""

from dataclasses import dataclass, field
from typing import ClassVar

from sluice.errors import SourceError
from sluice.model.access import Access
from sluice.model.content import Document, Found, Item, Listing, Scope, Skipped
from sluice.model.digest import digest
from sluice.model.directory import Directory
from sluice.model.scan import Scan
from sluice.sources.base import Source
from sluice.sources.registry import KINDS, Kind

OPEN = Access(gates=(("everyone",),))


@dataclass
class Row:
    text: str
    access: Access | None = OPEN
    scope: str = "one"
    parent: str | None = None
    fields: dict = field(default_factory=dict)
    parts: dict = field(default_factory=dict)

    @property
    def version(self):
        return repr((self.text, self.fields, self.parts))


class Memory:
    current = None

    def __init__(self):
        self.rows = {}
        self.members = {}
        self.announced = []
        self.repeated = []  # Listed on every page.
        self.broken_scopes = set()
        self.broken_items = set()
        self.signed_in = True
        self.changed = None  # If set, all that a listing with a cursor returns.
        self.page_size = 5
        self.fetched = []
        self.cursors_given = []

    @classmethod
    def install(cls, monkeypatch):
        monkeypatch.setitem(KINDS, "memory", Kind(f"{__name__}:MemoryScan", f"{__name__}:MemorySource"))
        monkeypatch.setattr(cls, "current", cls())
        return cls.current

    def item(self, name):
        row = self.rows[name]
        return Item(name, row.version, row.access, row.parent, revision=digest(row.version))

    def fill(self, count, scope="one"):
        self.rows |= {f"{scope}{number:04}": Row(f"text {number}", scope=scope) for number in range(count)}


class MemoryScan(Scan):
    has_directory: ClassVar[bool] = True
    lists_children: ClassVar[bool] = True


class MemorySource(Source[MemoryScan]):
    fetch_size = 3

    async def scopes(self):
        return [Scope(name) for name in sorted({"one", *(row.scope for row in Memory.current.rows.values())})]

    async def scan(self, scope, step):
        memory = Memory.current
        if step is None:
            memory.cursors_given += [] if scope.permissions_only else [scope.cursor]
        elif scope.id in memory.broken_scopes:
            raise SourceError(f"page two of {scope.id} is broken")
        if scope.cursor and memory.changed is not None and not scope.whole:
            items = [memory.item(name) for name in memory.changed if memory.rows[name].scope == scope.id]
            return Listing(items, changes_only=True, cursor=scope.cursor + 1)
        rest = sorted(name for name, row in memory.rows.items() if row.scope == scope.id and name > (step or ""))
        names = rest[: memory.page_size] if memory.signed_in else []
        return Listing(
            items=[memory.item(name) for name in names + memory.repeated],
            deleted=memory.announced if step is None and scope.id == "one" else [],
            steps=names[-1:] if len(rest) > memory.page_size else [],
            cursor=(scope.cursor or 0) + 1,
        )

    async def fetch(self, scope, items, known):
        Memory.current.fetched += [item.id for item in items]
        if Memory.current.broken_items & {item.id for item in items}:
            raise SourceError("it cannot be read")
        rows = [(item.id, Memory.current.rows.get(item.id)) for item in items]
        return [
            Found(Document(name, name, row.text, "text/plain", fields=row.fields, parts=row.parts), row.version)
            if row
            else Skipped("gone")
            for name, row in rows
        ]

    async def directory(self, step):
        groups = list(Memory.current.members.items())
        start, end = step or 0, (step or 0) + Memory.current.page_size
        if step and "directory" in Memory.current.broken_scopes:
            raise SourceError("page two of the directory is broken")
        return Directory(dict(groups[start:end]), steps=[end] if end < len(groups) else [])

    async def check(self):
        if not Memory.current.signed_in:
            raise SourceError("not signed in")
