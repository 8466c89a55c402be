"""Settings as nested mappings that remember where each key was written."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from sluice.errors import UsageError

MAX_FILE_BYTES = 2**20
MAX_VALUES = 100_000  # YAML's aliases let a small file stand for a huge one.


class Tree(dict[str, Any]):
    """An origin is a `file:line`, a flag or a variable, with which an error about that setting begins."""

    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.origins: dict[str, str] = {}

    def put(self, key: str, value: Any, origin: str) -> None:
        self[key], self.origins[key] = value, origin

    def put_at(self, path: str, value: Any, origin: str) -> None:
        key, _, rest = path.partition(".")
        if rest:
            self.put(key, self.get(key) or Tree(origin), origin)
            self[key].put_at(rest, value, origin)
        else:
            self.put(key, value, origin)

    def section(self, key: str) -> "Tree":
        """The mapping under a key, which is empty if the key is absent."""
        value = self.get(key)
        if value is None:
            return Tree(self.origins.get(key, self.origin))
        if not isinstance(value, Tree):
            raise UsageError(f"{self.origins[key]}: `{key}` must hold settings, each on an indented line")
        return value

    def without(self, keys: Iterable[str]) -> "Tree":
        kept = Tree(self.origin)
        for key in (key for key in self if key not in set(keys)):
            kept.put(key, self[key], self.origins[key])
        return kept

    def over(self, lower: "Tree", *, keep_origin: bool = False) -> "Tree":
        """Mappings merge, and take this one's origin unless `keep_origin`. A list or a value replaces the lower one."""
        merged = lower.without(())
        merged.origin = lower.origin if keep_origin else self.origin
        for key, value in self.items():
            if value is None and key in lower:  # A bare `deny:` must not cancel the one below it.
                continue
            are_mappings = isinstance(value, Tree) and isinstance(lower.get(key), Tree)
            merged.put(
                key, value.over(lower[key], keep_origin=keep_origin) if are_mappings else value, self.origins[key]
            )
        return merged


def read_yaml(path: Path, expected: str = "the sections `defaults:` and `index:`") -> Tree:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise UsageError(f"{path}: larger than the limit of {MAX_FILE_BYTES:,} bytes")
        root = _located(YAML().load(data), path, f"{path}:1", iter(range(MAX_VALUES)))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}; name the configuration file with --config") from None
    except YAMLError as error:
        raise UsageError(_yaml_message(error, path, data)) from None
    except (RecursionError, StopIteration):
        raise UsageError(f"{path}: nested too deeply, or more than {MAX_VALUES:,} values") from None
    except (ValueError, TypeError) as error:
        raise UsageError(f"{path}: not valid YAML: {error}") from None
    if not isinstance(root, Tree):
        raise UsageError(f"{path}:1: expected {expected}")
    return root


def _located(node: Any, path: Path, origin: str, allowance: Iterator[int]) -> Any:
    next(allowance)
    if isinstance(node, list):
        return [_located(value, path, origin, allowance) for value in node if value is not None]
    if not isinstance(node, Mapping):
        return whole_characters(node, origin) if isinstance(node, str) else node
    tree = Tree(origin)
    lines = getattr(getattr(node, "lc", None), "data", None) or {}
    for key, value in node.items():
        where = f"{path}:{lines[key][0] + 1}" if key in lines else origin
        tree.put(whole_characters(str(key), where), _located(value, path, where, allowance), where)
    return tree


def whole_characters(text: str, origin: str) -> str:
    """JSON escapes an emoji as two halves, which are joined. A lone half, or a stray byte, could be stored nowhere."""
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise UsageError(f"{origin}: holds a character that is not text in UTF-8") from None


def _yaml_message(error: Any, path: Path, data: bytes) -> str:
    # Built from the error's parts, because its own text quotes the file, which may hold a secret.
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        line = data.count(b"\n", 0, getattr(error, "position", 0)) + 1
        return f"{path}:{line}: holds a character that is not text in UTF-8; save the file as UTF-8"
    problem = str(error.problem).partition(" with value")[0]
    if "\u00a0".encode() in b"".join(data.splitlines()[max(0, mark.line - 1) : mark.line + 1]):
        problem += "; this line or the one before has a no-break space, which must be an ordinary one"
    elif "'\\t'" in problem:
        problem = "YAML is indented with spaces, not tabs"
    elif "alias" in problem or "alphabetic" in problem:
        problem += "; put a value that starts with * in quotes"
    elif "escape" in problem:
        problem += "; put a value with backslashes in single quotes"
    return f"{path}:{mark.line + 1}: not valid YAML: {problem}"
