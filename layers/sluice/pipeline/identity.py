"""Puts directories into force. People's principals are written as a new generation, and then one record changes."""

from collections.abc import Callable, Collection

from sluice.access.groups import Memberships
from sluice.errors import PayloadLost
from sluice.model.access import GROUP, USER
from sluice.model.digest import digest
from sluice.model.directory import Directory, Roll, Standing
from sluice.model.scan import gate_of
from sluice.model.settings import SourceConfig
from sluice.pipeline.runtime import Project, Runtime
from sluice.store.cluster import Cluster
from sluice.store.identity import Identities
from sluice.store.indexes import ensure_identity


def enrol(runtime: Runtime) -> Roll:
    """Notes which sources access depends on. Until each is confirmed, what depends on it is hidden."""
    project = runtime.project

    def change(roll: Roll) -> None:
        for key, source in list(roll.sources.items()):
            if project and source.project == project.name and key not in project.keys:
                del roll.sources[key]
        for config in runtime.sources.values():
            _enrol(runtime, roll, config)

    if any(config.scan.role or _denied_groups(config) for config in runtime.sources.values()):
        ensure_identity(runtime.cluster)
    return revise_roll(runtime.cluster, change)


def strike_off(cluster: Cluster, keys: Collection[str]) -> None:
    def change(roll: Roll) -> None:
        roll.sources = {key: source for key, source in roll.sources.items() if key not in keys}

    revise_roll(cluster, change)


def strangers(roll: Roll, project: Project | None) -> list[str]:
    """Global groups count for every configuration that shares the cluster and the prefix."""
    return [
        f"the groups of {source.name}, from {source.project or 'elsewhere'}, are in force too. If that file is no "
        f"longer used, run `sluice remove {source.name}`."
        for key, source in roll.sources.items()
        if project and source.role == "groups" and key not in project.keys
    ]


def confirm(runtime: Runtime, config: SourceConfig, directory: Directory, as_of: float) -> Roll:
    """Replaces the source's directory, unless a later one is in force."""
    snapshot = digest(config.key, directory)

    def change(roll: Roll) -> None:
        source = _enrol(runtime, roll, config)
        if as_of >= source.confirmed:
            source.confirmed = as_of
            if snapshot != source.snapshot:
                source.snapshot = snapshot
                source.note = Identities(runtime.cluster).keep_directory(roll, source, directory)

    return revise_roll(runtime.cluster, change)


def undefined_denials(roll: Roll, config: SourceConfig) -> list[str]:
    return [
        f"it denies the group {group.removeprefix(GROUP)}, which no group file defines, so those documents are hidden "
        "from everyone. Correct the name, or add the group to a file, on a row without a member if it has none."
        for group in _denied_groups(config)
        if group in roll.undefined
    ]


def _enrol(runtime: Runtime, roll: Roll, config: SourceConfig) -> Standing:
    project = runtime.project.name if runtime.project else ""
    source = Standing(config.name, config.scan.guarded_index, project, config.acl.max_seconds)
    source.role = config.scan.role
    roll.denied = sorted({*roll.denied, *_denied_groups(config)})
    before = roll.sources.pop(config.key, None)
    if before and before.role == source.role:
        source.confirmed, source.snapshot, source.note = before.confirmed, before.snapshot, before.note
    if source.role:
        roll.sources = dict(sorted((roll.sources | {config.key: source}).items()))
    return source


def _denied_groups(config: SourceConfig) -> list[str]:
    return sorted({name for name in (*config.rule.deny, *gate_of(config.scan.denied)) if name.startswith(GROUP)})


def revise_roll(cluster: Cluster, change: Callable[[Roll], None]) -> Roll:
    """Applies the change, and writes a new generation if that alters what people's principals are made from."""
    identities = Identities(cluster)

    def revise(roll: Roll) -> tuple[Roll, bool]:
        change(roll)
        sources = [source for source in roll.sources.values() if source.note]
        made_from = digest([source.snapshot for source in sources], roll.denied) if sources or roll.denied else ""
        if made_from == roll.made_from:
            return roll, False
        memberships = Memberships([identities.directory(source) for source in sources])
        people = list(memberships.people())
        roll.number, roll.made_from, roll.people = roll.number + 1, made_from, len(people)
        roll.everyone, roll.undefined = sorted(memberships.everyone), sorted(set(roll.denied) - memberships.defined)
        roll.has_lists = any(group.startswith(USER) for group in memberships.defined)
        identities.write_people(roll, people)
        return roll, True

    while True:
        began_with = identities.roll.read().generation
        try:
            roll, is_new = identities.roll.update(revise)
        except PayloadLost:  # Harmless only if a later generation has cleared a directory away meanwhile.
            if identities.roll.read().generation == began_with:
                raise
            continue
        if is_new:
            identities.clear_before(roll)
        return roll
