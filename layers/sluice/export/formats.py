"""A document as the bytes of its file."""

from collections.abc import Callable
from typing import Any

import msgspec

from sluice.model.export import Format

_IN_PAGE = ("title", "lang", "content")
_ENTITIES = (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ('"', "&quot;"), ("'", "&#x27;"))
_encode = msgspec.json.Encoder(order="sorted").encode  # OpenSearch returns fields in no fixed order.


def as_html(fields: dict[str, Any]) -> bytes:
    title, lang, content = (" ".join(_texts(fields.get(name))) for name in _IN_PAGE)
    tags = [
        f'<meta name="fess:{_escape(name)}" content="{text}">\n'
        for name, value in sorted(fields.items())
        if value is not None and name not in _IN_PAGE
        for text in _texts(value)
    ]
    return (
        f'<!DOCTYPE html>\n<html lang="{lang}">\n<head>\n<meta charset="UTF-8">\n<title>{title}</title>\n'
        f"{''.join(tags)}</head>\n<body>\n{content}\n</body>\n</html>\n"
    ).encode()


def _texts(value: Any) -> list[str]:
    """Escaped, one for each item of a list. What is not text is written as JSON."""
    if isinstance(value, str):
        return [_escape(value)]
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [] if value is None or value == {} else [_escape(_encode(value).decode())]


def _escape(text: str) -> str:
    """As `html.escape`, which is ten times slower on a long text with nothing to replace."""
    for character, entity in _ENTITIES:
        if character in text:
            text = text.replace(character, entity)
    return text


def as_json(fields: dict[str, Any]) -> bytes:
    return msgspec.json.format(_encode(fields)) + b"\n"


RENDERERS: dict[Format, Callable[[dict[str, Any]], bytes]] = {"html": as_html, "json": as_json}
CONTENT_TYPES: dict[Format, str] = {"html": "text/html; charset=utf-8", "json": "application/json"}
