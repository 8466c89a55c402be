"""Who may read a page: site access AND the space AND its own restriction AND every ancestor's."""

from collections.abc import Sequence

from sluice.fetch.together import together
from sluice.model.access import Access
from sluice.sources.confluence.api import RESTRICTIONS, Api
from sluice.sources.confluence.shapes import Content, Readers, Space
from sluice.sources.vendor import Namer


class Names:
    """The principals that documents and the directory agree on."""

    def __init__(self, principal: Namer) -> None:
        self.of = principal
        self.site = principal("site")

    def account(self, account_id: str) -> str:
        return self.of("account", account_id)

    def group(self, group_id: str) -> str:
        return self.of("group", group_id.lower())  # Data Center's ids are names, in any case.

    def space(self, key: str) -> str:
        return self.of("space", key)

    def public(self, key: str) -> str:
        """Everyone, while the space can be read without signing in."""
        return self.of("public", key)


async def access_to(api: Api, names: Names, space: Space, pages: Sequence[Content]) -> dict[str, Access | None]:
    """None for a page whose restrictions cannot all be read."""
    lineages = await api.lineages(pages)
    ancestors = {ancestor for line in lineages.values() for ancestor in line or ()}
    known = {page.id: page for page in pages}
    known |= await api.look_up(ancestors - known.keys(), RESTRICTIONS)
    ids = sorted(ancestors | lineages.keys())
    readers = dict(zip(ids, await together(_readers(api, name, known.get(name)) for name in ids), strict=True))
    gates = {name: _gate(names, parts) for name, parts in readers.items() if parts}

    def access(page_id: str, line: list[str] | None) -> Access | None:
        if line is None or any(name not in gates for name in (page_id, *line)):
            return None
        levels = {gate for name in (page_id, *line) if (gate := gates[name]) is not None}
        # Whoever passes a narrower level passes the wider one too, and a document has few gates to spare.
        needed = sorted(tuple(sorted(gate)) for gate in levels if not any(other < gate for other in levels))
        # A person without site access is anonymous, and so passes no restriction, even one that names them.
        site = (names.site,) if needed else (names.site, names.public(space.key))
        return Access(tuple(needed), container=space.key, container_gates=(site, (names.space(space.key),)))

    return {page_id: access(page_id, line) for page_id, line in lineages.items()}


async def _readers(api: Api, content_id: str, known: Content | None) -> list[Readers] | None:
    listed = known.restrictions.read.restrictions if known and known.restrictions else Readers()
    if listed.user and listed.group and listed.user.is_whole and listed.group.is_whole:
        return [listed]
    return await api.readers(content_id)


def _gate(names: Names, parts: list[Readers]) -> frozenset[str] | None:
    """None if there is no restriction. One that names only unknown accounts admits nobody."""
    users = [user.id for part in parts if part.user for user in part.user.results]
    groups = [group.id for part in parts if part.group for group in part.group.results]
    if not (users or groups):
        return None
    return frozenset([*map(names.account, filter(None, users)), *map(names.group, filter(None, groups))])
