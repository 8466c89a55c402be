"""The `export` section, and each source's `target`."""

import posixpath
from collections.abc import Mapping

from sluice.config.entry import UNUSED_TARGET_KEYS
from sluice.config.tree import Tree
from sluice.config.validate import refuse_odd_name, validate
from sluice.errors import UsageError
from sluice.model.export import Export, Target


def exports_in(section: Tree) -> dict[str, Export]:
    """An environment leaves one out by setting it to false."""
    exports, taken = {}, dict[str, str]()
    for name in (name for name in section if section[name] is not False):
        refuse_odd_name(name, "an export", section.origins[name])
        exports[name] = validate(Export, section.section(name), {})
        _claim(taken, exports[name].path_for(name), name, section.origins[name])
    return exports


def targets_in(sources: Mapping[str, Tree]) -> dict[str, Target]:
    targets, taken = {}, dict[str, str]()
    for name, source in sources.items():
        given = source.section("target").without(UNUSED_TARGET_KEYS)
        if given.get("file"):
            targets[name] = validate(Target, given, {})
            _claim(taken, targets[name].file_for(name, source["scan"]["index"]), name, given.origins["file"])
    return targets


def _claim(taken: dict[str, str], path: str, name: str, origin: str) -> None:
    if (first := taken.setdefault(posixpath.normpath(path), name)) != name:
        raise UsageError(f"{origin}: {first} and {name} would both write to {path}; put {{name}} in the path")
