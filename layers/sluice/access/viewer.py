"""Who is asking, and which of their principals can still be believed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sluice.model.access import (
    ANONYMOUS,
    CONFIGURED_GATES,
    EVERYONE,
    GATE_POSITIONS,
    GROUP,
    USER,
    confirmed_principal,
    container_principal,
    source_principal,
)
from sluice.model.directory import Roll, Standing


@dataclass(frozen=True)
class Viewer:
    principals: frozenset[str]
    denied_as: frozenset[str] | None = None  # None for someone unknown, who might be in any deny set.
    might_be: tuple[str, ...] = (GROUP,)  # How the denied principals begin that they cannot be shown to lack.
    positions: int = CONFIGURED_GATES  # No document with more gates than this can be theirs.
    notices: tuple[str, ...] = ()


STRANGER = Viewer(frozenset({ANONYMOUS}))


def viewer_of(roll: Roll, person: str | None, groups: Sequence[str], now: float) -> Viewer:
    """Without a person, it is whoever holds a key."""
    literal = {EVERYONE, person or EVERYONE}  # These rest on no directory, so they never go stale.
    held = {*groups, *roll.everyone}
    stale = [source for source in roll.sources.values() if source.role and not source.is_fresh(now)]
    confirmed = {confirmed_principal(k) for k, s in roll.sources.items() if s.role == "own" and s.is_fresh(now)}
    if any(source.role == "groups" for source in stale):
        # Groups nest across files, so only what a source says of its own accounts is left.
        own = tuple(source_principal(source.name) for source in roll.sources.values() if source.role == "own")
        believed = {name for name in held if name.startswith(own)}
    else:
        doubted = tuple(container_principal(source.index) for source in stale if source.role == "containers")
        believed = {name for name in held if not name.startswith(doubted)} if doubted else held
    return Viewer(
        principals=frozenset(literal | believed | confirmed),
        # A membership that is too old to admit still denies.
        denied_as=frozenset(literal | held | set(roll.undefined)) if person else None,
        might_be=_unknown_memberships(roll, now),
        positions=GATE_POSITIONS if confirmed else CONFIGURED_GATES,
        notices=tuple(map(_notice, stale)),
    )


def _unknown_memberships(roll: Roll, now: float) -> tuple[str, ...]:
    files = [source for source in roll.sources.values() if source.role == "groups"]
    if files and all(file.is_fresh(now) for file in files):
        return ()
    # An address may be a mailing list's, which only a file can tell.
    return (GROUP, USER) if roll.has_lists or not all(file.confirmed for file in files) else (GROUP,)


def _notice(source: Standing) -> str:
    what = "its documents" if source.role == "own" else "the documents that depend on it"
    if not source.confirmed:
        return f"The permissions of {source.name} have not been read yet, so {what} are hidden."
    when = datetime.fromtimestamp(source.confirmed, UTC)
    return (
        f"The permissions of {source.name} were last confirmed on {when:%Y-%m-%d at %H:%M} UTC, so {what} are hidden."
    )
