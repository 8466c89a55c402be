"""Data Center's content."""

from collections.abc import Collection, Sequence

from sluice.errors import SourceError
from sluice.fetch.together import together
from sluice.sources.confluence.api import V1, Api, Stretch
from sluice.sources.confluence.paging import Position
from sluice.sources.confluence.shapes import Content, Group, Space, User
from sluice.sources.vendor_api import unless_gone

PLACE = "version,space,ancestors"
SUPER_GROUP = "confluence-administrators"


class DataCenterApi(Api):
    searches_by_offset = True

    async def blind_spot(self, user: User) -> str | None:
        groups = await self.every(Group, f"{V1}/user/memberof", offsets=True, key=user.id)
        return None if any(group.name == SUPER_GROUP for group in groups) else f"add it to {SUPER_GROUP}"

    async def spaces(self) -> list[Space]:
        return await self.every(Space, f"{V1}/space", offsets=True)

    async def list_pages(self, space: Space, kind: str, at: Position, expand: str, *, bodies: bool) -> Stretch[Content]:
        query = {"spaceKey": space.key, "type": kind, "expand": f"{PLACE},{expand}" + ",body.storage" * bodies}
        pages, following = await self.stretch(Content, f"{V1}/content/scan", at, offsets=False, limit=100, **query)
        if any(page.type != kind for page in pages):
            raise SourceError(f"this version of Confluence cannot scan for the type {kind}; upgrade it")
        return pages, following

    async def pages(self, kind: str, ids: Collection[str], expand: str) -> list[Content]:
        expand = f"{PLACE},{expand}"
        found = await self.look_up(ids, expand)
        rest = await together(unless_gone(self._content(name, expand)) for name in set(ids) - found.keys())
        return [*found.values(), *filter(None, rest)]

    async def page(self, kind: str, page_id: str) -> Content:
        return await self._content(page_id, "space,body.storage")

    async def _content(self, content_id: str, expand: str) -> Content:
        return await self.call(Content, f"{V1}/content/{content_id}", expand=expand)

    async def lineages(self, pages: Sequence[Content]) -> dict[str, list[str] | None]:
        def lineage(page: Content) -> list[str] | None:
            return None if page.ancestors is None else [str(ancestor.id) for ancestor in page.ancestors]

        return {page.id: lineage(page) if page.type == "page" else [] for page in pages}

    async def comments(self, kind: str, page_id: str) -> list[Content]:
        path, places = f"{V1}/content/{page_id}/child/comment", ["footer", "inline", "resolved"]
        return await self.every(
            Content, path, offsets=True, depth="all", location=places, expand="body.storage,version"
        )

    async def attachments(self, page: Content) -> list[Content]:
        return await self.every(Content, f"{V1}/content/{page.id}/child/attachment", offsets=True, expand="version")

    def download_path(self, page: Content, attachment: Content) -> str:
        return "/" + attachment.links.download.lstrip("/")
