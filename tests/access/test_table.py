"""A group file, as people save it."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluice.errors import SourceError
from sluice.sources.groups.settings import GroupsScan
from sluice.sources.groups.table import read_members

CLEAN = "Group,Email\nÄrzte,ann@example.com\nÄrzte,bob@example.com\nR&D – Zürich,Ärzte\n"
EXPECTED = {"Ärzte": ["ann@example.com", "bob@example.com"], "R&D – Zürich": ["Ärzte"]}


def read(text, **options):
    data = text.encode() if isinstance(text, str) else text
    return read_members(data, GroupsScan.model_validate({"groupMembersFile": "s3://files/groups.csv", **options}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", [",", ";", "\t", "|", ", "])
def test_excels_encodings_and_separators(encoding, separator):
    assert read(CLEAN.replace(",", separator).replace("\n", "\r\n").encode(encoding)) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "Staff groups, as of March\n\n,\n" + CLEAN.replace("\n", ",,\n\n"),
        "sep=\r\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\n".join('"' + line.replace(",", '" , "') + '"' for line in CLEAN.splitlines()),
        CLEAN.replace("\n", "\r"),
        CLEAN.partition("\n")[2],
        CLEAN.replace("R&D", "Group,Email\nR&D"),
        "E-MAIL ADDRESS,group_name\nann@example.com,Ärzte\nbob@example.com,Ärzte\nÄrzte,R&D – Zürich",
        "Group id,Group name,Member,Email\n1,Ärzte,Ann,ann@example.com\n"
        "1,Ärzte,Bob,bob@example.com\n2,R&D – Zürich,Ärzte,",
        'group,members\nÄrzte,"Lee, Ann <ann@example.com>; bob@example.com"\nR&D – Zürich,Ärzte',
        "group,members\nÄrzte,ann@example.com,bob@example.com\nR&D – Zürich,Ärzte",
    ],
)
def test_other_ways_to_write_the_same(text):
    assert read(text) == EXPECTED


def test_columns_by_number():
    text = "Nr,Gruppe,Adresse\n1,Ärzte,ann@example.com,bob@example.com\n2,R&D – Zürich,Ärzte"
    assert read(text, headers=1, groupColumn=1, memberColumn=2) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (b"PK\3\4", "is a workbook"),
        ("group,email\nhr,ann@example.com\n,bob@example.com", ":3: the group is missing"),
        ('group,email\n\nhr,"ann@example.com\nit,bob@example.com', ":3: a quote is not closed"),
        ("group,email\nhr,ann@@example.com", ":2: 'ann@@example.com' is neither"),
        ("ann@example.com,hr", ":1: 'ann@example.com' is not a group's name"),
        ("<html>Sign in</html>", "found no email addresses"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line(text, message):
    with pytest.raises(SourceError, match=message):
        read(text)


@given(st.lists(st.sampled_from(["group", "email", "a@b.c", "é", *',;\t|"\n\r <>@\0'])).map("".join) | st.binary())
@settings(deadline=None, database=None)
def test_any_file_gives_members_or_a_message(text):
    with suppress(SourceError):
        assert all(group and all(members) for group, members in read(text).items())
