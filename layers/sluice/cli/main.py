import gc
import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from sluice.cli import (
    acl,
    apikey,
    check,
    crawl,
    explain,
    export,
    extract,
    housekeeping,
    indexes,
    key,
    remove,
    search,
    serve,
    status,
)
from sluice.cli.output import print_json, printable, say
from sluice.errors import SluiceError

app = typer.Typer(
    help="Keeps OpenSearch in step with your sites and files, and shows each person only what they may open."
    "\n\nExample: sluice demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    crawl.crawl,
    crawl.sync,
    search.search,
    serve.serve,
    extract.extract,
    explain.explain,
    check.check,
    status.status,
    status.retry,
    export.export,
    key.key,
    remove.remove,
    housekeeping.init,
    housekeeping.demo,
    housekeeping.down,
):
    app.command()(command)
app.add_typer(acl.app, name="acl")
app.add_typer(indexes.app, name="index")
app.add_typer(apikey.app, name="apikey")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("sluice-search"))
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def run(arguments: list[str]) -> int:
    """Returns the exit code."""
    as_json = "--json" in arguments or os.environ.get("SLUICE_JSON", "").lower() in ("1", "true", "yes", "on")
    try:
        app(arguments, prog_name="sluice")
    except SystemExit as exit_:
        if exit_.code == 2 and as_json:  # The parser has said on stderr what is wrong.
            print_json({"error": "bad usage: see --help"})
        return int(exit_.code or 0)
    except (SluiceError, OSError) as error:
        message = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        say(f"error: {message}", "red")
        if as_json:
            print_json({"error": printable(message)})
        return error.exit_code if isinstance(error, SluiceError) else 1
    return 0


def main() -> None:
    gc.set_threshold(50_000)  # A page's nodes are many and short-lived, so frequent collection finds little.
    code = run(sys.argv[1:])
    with suppress(OSError):
        sys.stdout.flush()
    # Skips the interpreter's teardown, and after Ctrl-C the wait for threads that are still at work.
    os._exit(code)
