"""Results go to stdout and everything else to stderr. Text from a source never acts on the terminal."""

import re
import sys
from collections.abc import Iterable
from typing import Any

import typer

from sluice.errors import UsageError

_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)


def say(text: str, colour: str | None = None) -> None:
    typer.secho(printable(text), file=sys.stderr, fg=colour, bold=colour is not None)


def warn(notices: Iterable[str]) -> None:
    for notice in notices:
        say(f"warning: {notice}", "yellow")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_json(value: Any) -> None:
    import msgspec

    typer.echo(msgspec.json.format(msgspec.json.encode(value)))


def confirm(warning: str) -> None:
    if not sys.stdin.isatty():
        raise UsageError(f"{warning}; add --yes if that is meant")
    typer.confirm(printable(f"{warning[0].upper()}{warning[1:]}. Go on?"), abort=True, err=True)
