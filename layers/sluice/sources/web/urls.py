"""URLs as a browser reads them, and which of them belong to a site."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from string import ascii_letters, digits, punctuation
from urllib.parse import quote, unquote

from ada_url import URL, join_url

MAX_URL_LENGTH = 2048
_PAGE_NAME = re.compile(r"[^/]*\.([sx]?html?|php\d?|aspx?|jspx?|cfm|cgi|do|action|txt|md)$", re.I)
_PLAIN_PATH = re.compile(r"[\w./-]{1,200}", re.ASCII)
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_UNRESERVED = ascii_letters + digits + "-._~"
_PARENT_FOLDER = re.compile(r"/\.\.([/;]|$)")


def resolve(base: str, href: str, encoding: str = "utf-8") -> str | None:
    """The one spelling of a link's URL, without its fragment. None if it is not a URL."""
    href = href.partition("#")[0]
    if _PLAIN_PATH.fullmatch(href):  # It means the same on every page of a folder, and most of them repeat it.
        return _joined_before(base.partition("?")[0].rpartition("/")[0] + "/", href)
    if not href.isascii() and not encoding.startswith("utf"):
        # A browser sends the query, though not the path, in the page's own encoding.
        path, mark, query = href.partition("?")
        with suppress(LookupError):
            href = path + mark + quote(query, punctuation + " \t\r\n", encoding, "xmlcharrefreplace")
    return _joined(base, href)


def _joined(base: str, href: str) -> str | None:
    try:
        url = join_url(base, href)
    except ValueError:
        return None
    return _ESCAPE.sub(_plainest, url) if "%" in url else url


_joined_before = lru_cache(4096)(_joined)


def _plainest(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    return character if character in _UNRESERVED else escape[0].upper()


class Site:
    """A folder of a web site, or a local folder, and the page to start from."""

    def __init__(self, base: str) -> None:
        address = URL(base)
        self.start = base
        self.is_local = address.protocol == "file:"
        self.origin = f"{address.protocol}//{address.host}"
        path = _PAGE_NAME.sub("", address.pathname).rstrip("/") + "/"
        self.folder = self.origin + path
        # Paths in the settings start here: at the site's root, or at the local folder.
        self._root = self.folder[:-1] if self.is_local else self.origin

    def holds(self, url: str) -> bool:
        if not url.startswith(self.folder):
            return url.partition("?")[0] == self.folder[:-1]
        # Servers may decode %2F, or drop `;x`, and only then resolve `..`.
        return ".." not in url or not _PARENT_FOLDER.search(self._path(url))

    def pattern(self, paths: Iterable[str]) -> re.Pattern[str]:
        """Matches these pages and all under these folders. `*` stands for any characters."""
        inside = self._path(self.folder)
        choices = []
        for written in paths:
            path = "/" + unquote(written.removeprefix(self._root).removeprefix("./")).strip("/")
            # A path that cannot be from the root is from the base folder.
            anchored = path if (path + "/").startswith(inside) or path == "/" else inside[:-1] + path
            choices.append(".*".join(map(re.escape, anchored.rstrip("/").split("*"))))
        return re.compile(f"(?:{'|'.join(choices)})(?:[/;?&]|$)" if choices else "(?!)", re.S)

    def matches(self, pattern: re.Pattern[str], url: str) -> bool:
        _, mark, query = url.partition("?")
        return pattern.match(self._path(url) + mark + unquote(query)) is not None

    def path_from_root(self, url: str) -> str:
        return url.removeprefix(self._root)

    def _path(self, url: str) -> str:
        path = unquote(self.path_from_root(url).partition("?")[0])
        return re.sub(r"[/\\]+", "/", path)


def suspicion(url: str) -> int:
    """How much a URL looks like one of an endless series: its parameters, and its repeated folders."""
    path, _, query = url.partition("?")
    folders = path.split("/")[3:-1]
    return (len(re.split("[&;]", query)) if query else 0) + max(0, len(folders) - len(set(folders)) - 1)
