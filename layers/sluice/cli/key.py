"""`sluice key`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from sluice.cli.options import Config, Env, Json
from sluice.cli.output import print_json, say
from sluice.errors import SourceError, UsageError

if TYPE_CHECKING:
    from sluice.model.keying import AddKey


def key(
    options: Annotated[str, Option(metavar="JSON", help="The options of add_key, as a JSON object.")] = "{}",
    as_json: Json = False,
    config: Config = None,
    env: Env = None,
) -> None:
    """Add Teraslice's deterministic keys to JSON Lines, from stdin to stdout.

    Lines that are dropped or cannot be keyed are listed on stderr.

    \b
    Example: sluice key --options '{"key_fields": ["name", "age"]}' < people.jsonl
    """
    import msgspec

    settings = _settings(options)
    if settings.delete_original:
        say("note: delete_original acts on an index, so it does nothing here", "yellow")
    records, dropped, failed, count = [], [], {}, 0
    for number, line in enumerate(sys.stdin.buffer, 1):
        try:
            if not (text := line.decode("utf-8-sig").strip()):
                continue
            record = _keyed(text, settings)
        except (ValueError, RecursionError, SourceError) as error:
            failed[number] = "it is not UTF-8" if isinstance(error, UnicodeError) or b"\0" in line else str(error)
            say(f"line {number}: {failed[number]}", "red")
            continue
        if record is None:
            dropped.append(number)
            say(f"line {number}: dropped, as it has fewer than {settings.minimum_field_count} key values", "yellow")
            continue
        count += 1
        if as_json:
            records.append(record)
        else:
            sys.stdout.buffer.write(msgspec.json.encode(record) + b"\n")
    if as_json:
        print_json({"records": records, "dropped": dropped, "failed": failed})
    if dropped or failed:
        say(f"{count:,} keyed, {len(dropped):,} dropped, {len(failed):,} failed")
    if failed:
        raise typer.Exit(1)


def _settings(options: str) -> "AddKey":
    import msgspec

    from sluice.config.tree import Tree
    from sluice.config.validate import validate
    from sluice.model.keying import AddKey

    try:
        given = msgspec.json.decode(options, type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise UsageError(f'--options must be a JSON object such as {{"key_fields": ["name"]}}: {error}') from None
    tree = Tree("--options")
    for name, value in given.items():
        if (name, value) != ("_op", "add_key"):  # So that an operation can be pasted from a Teraslice job.
            tree.put(name, value, "--options")
    return validate(AddKey, tree, {})


def _keyed(text: str, settings: "AddKey") -> dict[str, Any] | None:
    import msgspec

    from sluice.model.keying import add_key

    try:
        record = msgspec.json.decode(text, type=dict[str, Any])
    except msgspec.DecodeError as error:
        raise ValueError(f"each line must be one JSON object ({error})") from None
    keyed = add_key(record, settings, record.get("_key"))
    # What was there is passed on as it was written, so that no number loses a digit.
    written = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    return keyed and keyed | {name: raw for name, raw in written.items() if keyed[name] is record[name]}
