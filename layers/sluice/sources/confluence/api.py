"""What Cloud and Data Center answer alike: the current user, CQL and restrictions."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, TypeVar

from sluice.errors import Later, SourceDown, SourceError
from sluice.fetch.client import HttpClient
from sluice.fetch.reply import Reply
from sluice.fetch.together import together
from sluice.model.batches import batches
from sluice.sources.confluence.paging import Position, after_cursor, after_offset
from sluice.sources.confluence.settings import ConfluenceScan
from sluice.sources.confluence.shapes import Content, Readers, Restriction, Results, Space, User
from sluice.sources.vendor_api import JsonApi, Rejected, unless_gone

T = TypeVar("T")
Stretch = tuple[list[T], Position | None]  # A page of a list, and where the next is.

V1 = "/rest/api"
KINDS = ("page", "blogpost")
# Not the ancestors' restrictions: one draft among them would fail the whole request.
RESTRICTIONS = "restrictions.read.restrictions.user,restrictions.read.restrictions.group"
FOR_ACCESS = f"{RESTRICTIONS},children.attachment.version"
FOR_CONTENT = f"{FOR_ACCESS},children.comment.version,metadata.labels,history"
IDS_PER_QUERY = 50
FURTHEST_WEST = timedelta(hours=12)  # Of the time zones that a site may have.


class Api(JsonApi, ABC):
    searches_by_offset: ClassVar[bool]

    def __init__(self, http: HttpClient, settings: ConfluenceScan) -> None:
        super().__init__(http, settings.root, {"Atl-Confluence-With-Admin-Key": "true"} if settings.admin_key else {})
        self.settings = settings

    @abstractmethod
    async def spaces(self) -> list[Space]: ...

    @abstractmethod
    async def list_pages(self, space: Space, kind: str, at: Position, expand: str, *, bodies: bool) -> Stretch[Content]:
        """From the database, by a cursor that edits do not disturb. The search index could leave some out."""

    @abstractmethod
    async def pages(self, kind: str, ids: Collection[str], expand: str) -> list[Content]:
        """Those that the account can see."""

    @abstractmethod
    async def page(self, kind: str, page_id: str) -> Content:
        """With its body."""

    @abstractmethod
    async def lineages(self, pages: Sequence[Content]) -> dict[str, list[str] | None]:
        """The ids of each one's ancestors. None if they cannot all be known."""

    @abstractmethod
    async def comments(self, kind: str, page_id: str) -> list[Content]:
        """With their bodies, at any depth."""

    @abstractmethod
    async def attachments(self, page: Content) -> list[Content]: ...

    @abstractmethod
    def download_path(self, page: Content, attachment: Content) -> str: ...

    @abstractmethod
    async def blind_spot(self, user: User) -> str | None:
        """The remedy, if restrictions can hide pages from this account."""

    async def prepare(self) -> None:
        """Called before a task reads content."""
        return

    async def send(self, path: str, body: Any = None, **query: Any) -> Reply:
        try:
            return await super().send(path, body, **query)
        except Rejected as error:
            # Some sites throttle with 403. But Data Center's rate limiter says `Retry-After: 0` on any reply.
            if error.status != 403 or not (pause := error.reply.retry_after):
                raise
            await self._http.throttler.back_off(pause, too_many=True)
            raise Later(pause, error.reply.status_line) from None

    async def stretch(self, shape: type[T], path: str, at: Position, *, offsets: bool, **query: Any) -> Stretch[T]:
        query = {"limit": 200 if offsets else 250, "start": at.start, "cursor": at.cursor} | query
        page = await self.call(Results[shape], path, **query)  # type: ignore[valid-type]
        return page.results, (after_offset if offsets else after_cursor)(page, at)

    async def every(self, shape: type[T], path: str, *, offsets: bool = False, **query: Any) -> list[T]:
        found: list[Any] = []
        at: Position | None = Position()
        while at:
            more, at = await self.stretch(shape, path, at, offsets=offsets, **query)
            found += more
        return list({entry.id: entry for entry in found}.values()) if offsets else found

    async def download(self, path: str, max_bytes: int) -> bytes:
        reply = await self.send(path, max_bytes=max_bytes)
        is_file = "attachment" in reply.header("Content-Disposition") + reply.url.partition("?")[0]
        if reply.media_type == "text/html" and not is_file:
            raise SourceError("its download led to a web page, such as a sign-in form")
        return reply.body

    async def current_user(self) -> User:
        try:
            user = await self.call(User, f"{V1}/user/current")
        except Rejected as error:
            advice = "the account may not use Confluence" if error.status == 403 else "check baseurl and deployment"
            raise SourceDown(f"{error}: {advice}") from None
        if user.type == "anonymous" or not user.id:
            raise SourceDown("Confluence treats the crawler as anonymous: its credentials are missing or have expired")
        if bool(user.account_id) != self.settings.is_cloud:
            raise SourceDown(f"this site needs `deployment: {'cloud' if user.account_id else 'dataCenter'}`")
        return user

    async def changes(self, space: Space, since: datetime, at: Position) -> Stretch[Content]:
        """CQL reads a time in a zone that it does not name, so the query is wide and the reply's dates decide."""
        key = space.key.replace("\\", "\\\\").replace('"', '\\"')
        earliest = f"{since.astimezone(UTC) - FURTHEST_WEST:%Y-%m-%d %H:%M}"
        # Newest first: an edit then repeats an entry, where oldest first would skip one.
        cql = (
            f'space = "{key}" and type in (page, blogpost, comment, attachment) and lastmodified >= "{earliest}" '
            "order by lastmodified desc"
        )
        found, following = await self.stretch(
            Content, f"{V1}/content/search", at, offsets=self.searches_by_offset, cql=cql, expand="version,container"
        )
        return [content for content in found if (content.version.date or since) >= since], following

    async def look_up(self, ids: Collection[str], expand: str) -> dict[str, Content]:
        """Those that the search index has. What is expanded comes from the database, and does not lag."""
        return {content.id: content for content in await self._search("id in ({})", ids, expand)}

    async def indexed_comments(self, page_ids: Collection[str]) -> list[Content]:
        return await self._search("type = comment and container in ({})", page_ids, "version,container")

    async def _search(self, cql: str, ids: Collection[str], expand: str) -> list[Content]:
        path, offsets = f"{V1}/content/search", self.searches_by_offset
        found = await together(
            self.every(Content, path, offsets=offsets, cql=cql.format(part), expand=expand) for part in joined(ids)
        )
        return [content for part in found for content in part]

    async def readers(self, content_id: str) -> list[Readers] | None:
        """Each page of its own read restriction. None if that cannot be read in full."""
        path, expand = f"{V1}/content/{content_id}/restriction/byOperation/read", "restrictions.user,restrictions.group"
        pages: list[Readers] = []
        start = 0
        while True:
            reply = await unless_gone(self.call(Restriction, path, expand=expand, start=start, limit=100), 403)
            readers = reply.restrictions if reply else Readers()
            if readers in pages or not (readers.user and readers.group):
                return None
            pages.append(readers)
            if not (lengths := [len(part.results) for part in (readers.user, readers.group) if not part.is_whole]):
                return pages
            start += min(lengths)


def joined(ids: Collection[str]) -> list[str]:
    """As many to a string as one query takes."""
    return [",".join(batch) for batch in batches(sorted(ids), IDS_PER_QUERY)]
