"""Reads a table of groups and members, as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from charset_normalizer import from_bytes

from sluice.errors import SourceError
from sluice.model.access import fold
from sluice.sources.groups.settings import GroupsScan

HEADER_WITHIN = 50  # Rows.
_DELIMITERS = ",;\t|"
# For each column the first pattern that any heading matches wins, so that a name beats an id.
_GROUP = [r"group(display)?name", r"groups?", r"(team|role|container|project|space)s?(name|key)?", r"group(id|e?mail)"]
_EMAIL = [r"(member|user|work|primary)?e?mail(s|address|addresses)?\d*", r"userprincipalname|upn"]
_MEMBER = [r"(group)?members?\d*", r"(member|user)s?(name|id)?\d*"]
_ADDRESS = r"[^\s@<>,;:\"]+@[^\s@<>,;:\"]+"
_NAMED_ADDRESS = re.compile(rf"(?:[^@<>]*<({_ADDRESS})>|[\s,;]*(?:mailto:)?({_ADDRESS}))[\s,;]*", re.I)
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\u00ad"))


class _Fault(Exception):
    """Its message follows the file's name."""


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class _Layout(NamedTuple):
    skip: int  # Rows before the first membership.
    group: int
    members: list[int]
    rest_from: int | None  # Columns from here on hold members too.
    names: Sequence[int] = ()  # Beside the addresses. They count only where a member has no address.
    heading: Sequence[str] = ()


def read_members(data: bytes, settings: GroupsScan) -> dict[str, list[str]]:
    """The members of each group, as written."""
    try:
        text, delimiters = _text(data)
        delimiter, layout = _layout(text, delimiters, settings)
        return _members(list(islice(_rows(text, delimiter), layout.skip, None)), layout, settings)
    except _Fault as fault:
        raise SourceError(f"{settings.group_members_file}{fault}") from None


def _text(data: bytes) -> tuple[str, str]:
    """With the delimiters that it may have. Excel can name one in a first line, as `sep=;`."""
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise _Fault(" is a workbook: save it as CSV")
    text = str(from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best() or "\0")
    text = text.translate(_INVISIBLE).removesuffix("\x1a")
    if not data.strip() or not text.strip():
        raise _Fault(" is empty; if there are really no groups, keep its header")
    if "\0" in text:
        raise _Fault(" is not text: save it as CSV in UTF-8")
    if hint := re.match(r'"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n])', text, re.I):
        return text[hint.end() :], hint[1]
    return text, _DELIMITERS


def _rows(text: str, delimiter: str) -> Iterator[_Row]:
    """Those that are not blank."""
    # A space after a closing quote would otherwise be an error.
    text = re.sub(rf'" +(?=[{re.escape(delimiter)}\r\n]|$)', '"', text)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield _Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise _Fault(f":{line}: a quote is not closed properly, or a cell is too long ({error})") from None


def _layout(text: str, delimiters: str, settings: GroupsScan) -> tuple[str, _Layout]:
    starts: dict[str, list[_Row]] = {delimiter: [] for delimiter in delimiters}
    for delimiter, rows in starts.items():
        with suppress(_Fault):  # If this is the delimiter, it is raised again when all is read.
            rows.extend(islice(_rows(text[:200_000], delimiter), HEADER_WITHIN))
    is_numbered = settings.group_column is not None or settings.member_column is not None
    for delimiter, rows in starts.items():
        for number, row in enumerate(rows):
            if found := _by_heading(row, number + 1):
                skip = found.skip if settings.headers is None else settings.headers
                return delimiter, _by_number(settings, skip) if is_numbered else found._replace(skip=skip)
            if any(map(_is_address, row.cells[1:])):  # The memberships have begun.
                break
    # The delimiter that most often parts a group from what follows it.
    best = max(starts, key=lambda d: sum(len(row.cells) > 1 and "@" not in row.cells[0] for row in starts[d]))
    return best, _by_number(settings, settings.headers or 0)


def _by_number(settings: GroupsScan, skip: int) -> _Layout:
    return _Layout(
        skip, settings.group_column or 0, [], 1 if settings.member_column is None else settings.member_column
    )


def _by_heading(row: _Row, skip: int) -> _Layout | None:
    headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in row.cells]

    def columns(patterns: list[str]) -> list[int]:
        found = ([i for i, heading in enumerate(headings) if re.fullmatch(p, heading)] for p in patterns)
        return next(filter(None, found), [])

    groups, emails, names = columns(_GROUP), columns(_EMAIL), columns(_MEMBER)
    if not (groups and (members := emails or names)):
        return None
    if len(groups) > 1:
        raise _Fault(f":{row.line}: several columns could hold the group; keep one, or give groupColumn")
    is_last = not any(headings[members[-1] + 1 :])
    return _Layout(skip, groups[0], members, members[-1] + 1 if is_last else None, names if emails else [], row.cells)


def _members(rows: list[_Row], layout: _Layout, settings: GroupsScan) -> dict[str, list[str]]:
    groups = {fold(row.at(layout.group)) for row in rows}
    members: dict[str, list[str]] = {}
    for row in rows:
        if row.cells == layout.heading:  # Files joined end to end repeat it.
            continue
        rest = range(layout.rest_from, len(row.cells)) if layout.rest_from is not None else ()
        cells = [row.at(column) for column in (*layout.members, *rest) if column != layout.group and row.at(column)]
        cells = cells or [row.at(column) for column in layout.names if _is_member(row.at(column), groups)]
        group = row.at(layout.group)
        if cells and not group:
            raise _Fault(f":{row.line}: the group is missing; repeat it on each of its rows")
        # A list's address can name a group. But with the columns swapped, a whole group would pass for one person.
        if "@" in group and not ((layout.heading or settings.group_column is not None) and _is_address(group)):
            raise _Fault(f":{row.line}: {group[:80]!r} is not a group's name; add a header such as `group,email`")
        if group:
            members.setdefault(group, []).extend(name for cell in cells for name in _names(cell, row.line))
    names = [name for names in members.values() for name in names]
    # A container's readers may all be groups. Otherwise a table without an address is some other table.
    is_plausible = any("@" in name for name in names) or (names and (settings.index or settings.member_column))
    if rows and not (layout.heading or is_plausible):
        raise _Fault(": found no email addresses; add a header such as `group,email`")
    return members


def _is_address(text: str) -> bool:
    return re.fullmatch(_ADDRESS, text) is not None


def _is_member(cell: str, groups: set[str]) -> bool:
    return bool(cell) and ("@" in cell or fold(cell) in groups)


def _names(cell: str, line: int) -> list[str]:
    if "@" not in cell or _is_address(cell):
        return [name.strip() for name in cell.splitlines() if name.strip()]
    if len(cell) > 100_000 or _NAMED_ADDRESS.sub("", cell):
        raise _Fault(f":{line}: {cell[:80]!r} is neither email addresses nor a group's name")
    return [named or bare for named, bare in _NAMED_ADDRESS.findall(cell)]
