"""Bytes to the document that they hold, the same way whichever source they came from."""

import re
import unicodedata
from urllib.parse import unquote

from w3lib.encoding import html_to_unicode

HTML_TYPES = {"text/html", "application/xhtml+xml"}
TEXT_TYPES = {"text/plain", "text/markdown"}
_TYPE_BY_SUFFIX = {
    **dict.fromkeys(("html", "htm", "shtml"), "text/html"),
    "xhtml": "application/xhtml+xml",
    **dict.fromkeys(("txt", "text", "rst", "adoc", "csv", "tsv", "log"), "text/plain"),
    **dict.fromkeys(("md", "markdown"), "text/markdown"),
}
_SPACES = re.compile("  +")
_CONTROLS = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f-\x9f]")


def media_type_of(file_name: str) -> str | None:
    return _TYPE_BY_SUFFIX.get(file_name.rpartition(".")[2].lower())


def decode(body: bytes, content_type: str | None = None) -> tuple[str, str]:
    """The encoding and the text, found as a browser finds them."""
    return html_to_unicode(content_type, body)


def plain_text(body: bytes, content_type: str | None = None) -> str:
    # Without its `<`, a meta tag that the text only quotes is not taken for a declaration.
    encoding, _ = decode(body.replace(b"<", b" "), content_type)
    return tidy(body.decode(encoding, "replace"))


def tidy(text: str) -> str:
    """One line, with accents composed and without the invisible characters that split words."""
    if text.isascii() and text.isprintable() and "  " not in text:
        return text.strip()
    text = text.replace("\u00ad", "").replace("\ufeff", "").replace("\n", " ").replace("\u00a0", " ")
    # Splitting into words is slower, and is needed only for the rarer kinds of space.
    text = _SPACES.sub(" ", text).strip() if text.isprintable() else _CONTROLS.sub("", " ".join(text.split()))
    return unicodedata.normalize("NFC", text)


def name_in(url: str) -> str:
    """A title for a document that has none."""
    return tidy(unquote(url.partition("?")[0].rstrip("/").rpartition("/")[2]))
