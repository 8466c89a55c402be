import re
from collections.abc import Mapping, Sequence
from email.utils import format_datetime
from functools import cached_property
from typing import Any

from msgspec.structs import replace
from multidict import CIMultiDict

from sluice.errors import SourceDown, SourceError, TooLarge
from sluice.extract.text import HTML_TYPES, TEXT_TYPES, media_type_of
from sluice.fetch.client import MAX_REDIRECTS, BodyTooLarge, Request
from sluice.fetch.reply import Reply
from sluice.model.content import Document, Failed, File, Found, Item, Listing, Result, Scope, Skipped, Unchanged
from sluice.sources import folder
from sluice.sources.base import LinkedSource
from sluice.sources.web.documents import file_name, is_document
from sluice.sources.web.listing import Sitemaps, list_folder
from sluice.sources.web.pages import PageReader, Reading, forbids_indexing
from sluice.sources.web.robots import Robots, read_robots
from sluice.sources.web.settings import WebScan
from sluice.sources.web.urls import MAX_URL_LENGTH, resolve, suspicion

_ACCEPT = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
_DISALLOWED = "disallowed by robots.txt"
_READABLE = HTML_TYPES | TEXT_TYPES | {""}
_SIGN_IN = re.compile(r"\b((log|sign)[-_]?(in|on)|sso|saml2?|oauth2?|auth|authorize)\b", re.I)
_SIGN_OUT = re.compile(r"/(log|sign)[-_]?(out|off)(\.\w+)?/?(\?|$)", re.I)
_NEVER_A_PAGE = re.compile(
    r"[^?]*\.(png|jpe?g|gif|webp|avif|svg|ico|css|woff2?|ttf|mp[34]|webm|mov|zip|gz|bz2|xz|exe|dmg|iso)$", re.I
)


class WebSource(LinkedSource[WebScan]):
    """An item's id is its URL. A redirect is a link, so each page is judged and fetched as itself."""

    _robots: Robots | None = None

    @property
    def limits(self) -> tuple[int, int]:
        return self.settings.max_items, self.settings.max_depth_level

    @cached_property
    def is_signed_in(self) -> bool:
        return self.config.credentials is not None or not self.settings.open_to_all

    async def scopes(self) -> list[Scope]:
        site = self.settings.site
        if site.is_local:
            await self.check()
        if self.settings.obey_robots:
            robots = await read_robots(site, self.http)
            return [Scope("site", {"robots": robots, "sitemaps": Robots(robots).sitemaps})]
        if site.folder == f"{site.origin}/":  # Then robots.txt is in scope, and may name sitemaps.
            try:
                return [Scope("site", {"sitemaps": Robots(await read_robots(site, self.http)).sitemaps})]
            except SourceDown:
                raise
            except SourceError as error:
                return [Scope("site", {"doubt": str(error)})]
        return [Scope("site", {})]

    async def scan(self, scope: Scope, step: Any) -> Listing:
        if self.settings.site.is_local:
            return list_folder(self.settings.site)
        self._rules(scope)
        sitemaps = Sitemaps(self.settings, self.http)
        if step is not None:
            return await sitemaps.read(step)
        listing = await sitemaps.first(scope.data.get("sitemaps", []), had_one=bool(scope.cursor))
        if doubt := scope.data.get("doubt"):
            listing.partial = True
            listing.notices.append(doubt)
        return listing

    def rank(self, scope: Scope, item_id: str) -> int | None:
        if item_id == self.settings.site.start:
            return -1
        return None if self._refusal(scope, item_id) else suspicion(item_id)

    async def fetch(self, scope: Scope, items: Sequence[Item], known: Mapping[str, str]) -> list[Result]:
        return [await self._visit(scope, item, known.get(item.id)) for item in items]

    async def check(self) -> None:
        site = self.settings.site
        if site.is_local:
            folder.children(folder.path_of(site.folder))
            return
        (scope,) = await self.scopes() if self.settings.obey_robots else [Scope("site", {})]
        item = Item(site.start, depth=0)
        for _ in range(MAX_REDIRECTS):
            result = await self._visit(scope, item, None)
            if isinstance(result, Failed):
                raise SourceError(f"{item.id}: {result.reason}")
            if not (isinstance(result, Skipped) and result.moved_to):
                return
            item = Item(result.moved_to, parent=item.id, depth=0)
        raise SourceError(f"{site.start} redirects more than {MAX_REDIRECTS} times")

    async def _visit(self, scope: Scope, item: Item, version: str | None) -> Result:
        if reason := self._refusal(scope, item.id):
            return Skipped(reason) if reason == _DISALLOWED else self._dead_end(item, reason)
        if self.settings.site.is_local:
            return self._read_file(item.id, version)
        try:
            reply = await self._get(item.id, version)
        except BodyTooLarge as error:
            if is_document(item.id, error.reply.media_type):
                return self._document(error.reply, str(error))
            return self._dead_end(item, str(error), is_unread=True)
        if reply.status == 304 and version:
            return Skipped("marked noindex", is_unread=True) if forbids_indexing(reply) else Unchanged()
        if reply.redirect:
            return self._moved(item, resolve(item.id, reply.redirect))
        if reply.status == 407 or (reply.status == 401 and self.is_signed_in):
            return Failed(f"{reply.status_line}: the credentials were refused")
        if 400 <= reply.status < 500:
            return self._dead_end(item, reply.status_line, is_unread=reply.status not in (404, 410))
        if reply.status not in (200, 203, 204):
            return Failed(reply.status_line)
        return await self._judge(scope, item, reply)

    async def _judge(self, scope: Scope, item: Item, reply: Reply) -> Result:
        if is_document(item.id, reply.media_type):
            return self._document(reply)
        if reply.media_type not in _READABLE:
            return self._dead_end(item, f"not a page but {reply.media_type}")
        reading = self._reader.read(reply)
        if reading.redirect:
            return self._moved(item, reading.redirect)
        if reading.is_sign_in_form and item.depth == 0 and self.is_signed_in:
            return Failed("shows a sign-in form: the credentials were refused")
        if reading.noindex:
            return Skipped("marked noindex", reading.links)
        if reading.canonical and await self._is_original(scope, reading.canonical, reading):
            return Skipped(f"a copy of its canonical page {reading.canonical}", reading.links, reading.canonical)
        # A page that names another as canonical is judged anew each time, as the other may change.
        return Found(reading.document, None if reading.canonical else _validators(reply), reading.links, reading.notice)

    def _document(self, reply: Reply, problem: str | None = None) -> Result:
        if forbids_indexing(reply):
            return Skipped("marked noindex")
        name = file_name(reply)
        document = Document(reply.url, name, "", "", last_modified=reply.date("Last-Modified"))
        document.audience = self.settings.audience_of(reply.url, set())
        return Found(document, _validators(reply), files=[File(name, reply.body, problem)])

    def _dead_end(self, item: Item, reason: str, *, is_unread: bool = False) -> Result:
        """At the start page this leaves nothing to crawl, which must not pass for an empty site."""
        is_entrance = item.depth == 0 and not self.settings.site.is_local
        return Failed(reason) if is_entrance else Skipped(reason, is_unread=is_unread)

    def _read_file(self, url: str, known: str | None) -> Result:
        path = folder.path_of(url)
        if reason := folder.refusal(folder.path_of(self.settings.site.folder), path):
            return Skipped(reason)
        version = folder.version(path)
        if version and version == known:
            return Unchanged()
        if is_document(url, ""):
            return self._read_document(url, version)
        body, modified = folder.read(path, self.max_bytes)
        headers = CIMultiDict(
            {"Content-Type": media_type_of(path.name) or "", "Last-Modified": format_datetime(modified)}
        )
        reading = self._reader.read(Reply(url, 200, headers, body))
        if reading.redirect or reading.noindex:
            return Skipped("marked noindex" if reading.noindex else f"redirects to {reading.redirect}")
        return Found(reading.document, version, notice=reading.notice)

    def _read_document(self, url: str, version: str | None) -> Result:
        try:
            body, modified = folder.read(folder.path_of(url), self.max_file_bytes)
        except TooLarge as error:
            return self._document(Reply(url, 200, CIMultiDict()), str(error))
        result = self._document(Reply(url, 200, CIMultiDict({"Last-Modified": format_datetime(modified)}), body))
        return replace(result, version=version)

    async def _get(self, url: str, version: str | None = None) -> Reply:
        etag, _, modified = (version or "").partition("\n")
        conditions = {"If-None-Match": etag, "If-Modified-Since": modified}
        headers = _ACCEPT | {name: value for name, value in conditions.items() if value}

        def limit_for(media_type: str) -> int:
            return self.max_file_bytes if is_document(url, media_type) else self.max_bytes * (media_type in _READABLE)

        return await self.http.send(Request(url, headers=headers, limit_for=limit_for, follow=_never))

    def _moved(self, item: Item, target: str | None) -> Result:
        shown = (target or "").partition("?")[0]
        if self.is_signed_in and _SIGN_IN.search(shown) and not _SIGN_IN.search(item.id):
            return Failed(f"the credentials were refused: it redirects to {shown}")
        if target == item.id or (item.depth == 0 and target == item.parent):
            return self._dead_end(item, "redirects in a loop")
        if target and self.settings.site.holds(target):
            return Skipped(f"redirects to {target}", moved_to=target[: MAX_URL_LENGTH + 1])
        remedy = "; crawl that address, or give credentials if it is a sign-in page" * (item.depth == 0)
        return self._dead_end(item, f"redirects outside the site, to {shown}{remedy}", is_unread=True)

    async def _is_original(self, scope: Scope, url: str, copy: Reading) -> bool:
        """Whether the canonical page will be indexed. Believing a wrong tag would lose the copy."""
        if self._refusal(scope, url):
            return False
        try:
            reply = await self._get(url)
        except TooLarge:
            return False
        if reply.status != 200 or reply.media_type not in _READABLE:
            return False
        original = self._reader.read(reply)
        if original.canonical or original.noindex or original.redirect:
            return False
        # A template that names the home page on every page is a common mistake.
        is_home = url in (self.settings.site.start, self.settings.site.folder)
        same_path = copy.document.url.partition("?")[0] == url
        return not is_home or same_path or original.document.content == copy.document.content

    def _refusal(self, scope: Scope, url: str) -> str | None:
        site = self.settings.site
        if not site.holds(url):
            return "outside basePath"
        if len(url) > MAX_URL_LENGTH:
            return f"its URL is longer than {MAX_URL_LENGTH:,} characters"
        if self.settings.exclude_paths and site.matches(self._excluded, url):
            return "excluded by excludePaths"
        if self.settings.obey_robots and not self._rules(scope).allows(site.path_from_root(url)):
            return _DISALLOWED
        if self.is_signed_in and _SIGN_OUT.search(url):
            return "would sign the crawler out"
        return "not a page" if _NEVER_A_PAGE.match(url) else None

    def _rules(self, scope: Scope) -> Robots:
        if self._robots is None:
            self._robots = Robots(scope.data.get("robots", ""))
            if self._robots.delay:
                self.http.throttler.slow_to(self._robots.delay)
        return self._robots

    @cached_property
    def _excluded(self) -> re.Pattern[str]:
        return self.settings.site.pattern(self.settings.exclude_paths)

    @cached_property
    def _reader(self) -> PageReader:
        return PageReader(self.settings)


def _never(_url: str) -> bool:
    return False


def _validators(reply: Reply) -> str | None:
    modified, served = reply.date("Last-Modified"), reply.date("Date")
    # Dates stop at seconds, so one from the second of serving cannot rule out a later edit.
    is_settled = modified and served and modified < served
    validators = [reply.header("ETag"), reply.header("Last-Modified") if is_settled else ""]
    return "\n".join(validators) if any(validators) else None
