"""`sluice search`."""

import html
import re
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from sluice.cli.options import Config, Env, Json, flag
from sluice.cli.output import counted, print_json, printable, warn
from sluice.cli.place import Place

if TYPE_CHECKING:
    from sluice.api.search import Results


def search(
    text: Annotated[list[str], Argument(metavar="TEXT", help='Words, and "phrases in quotes".')],
    index: Annotated[
        list[str] | None, Option(envvar="SLUICE_INDEX", metavar="NAME", help="Where to look. [default: all]")
    ] = None,
    email: Annotated[str | None, flag("--as", metavar="EMAIL", help="Search as this person.")] = None,
    audience: Annotated[str | None, flag(metavar="TAG", help="Only pages for normal or expert readers.")] = None,
    filters: Annotated[
        list[str] | None,
        flag("--filter", metavar="NAME=VALUE", help="By source, lang, content_type, url or any meta tag."),
    ] = None,
    facets: Annotated[list[str] | None, flag("--facet", metavar="NAME", help="Count the values of a filter.")] = None,
    sort: Annotated[Literal["relevance", "newest", "oldest", "title"], Option(help="The order.")] = "relevance",
    size: Annotated[int, Option(min=0, metavar="N", help="Hits on a page.")] = 10,
    page: Annotated[int, Option(min=1, metavar="N", help="Which page of hits.")] = 1,
    as_json: Json = False,
    config: Config = None,
    env: Env = None,
) -> None:
    """Search what has been indexed.

    Without --as, it shows only what everyone may see.

    \b
    Example: sluice search '"parental leave" policy' --index docs --filter lang=en
    """
    from sluice.api.operations import SearchAs
    from sluice.api.query import parse_filters
    from sluice.api.search import Results, Search

    words = printable(" ".join(" ".join(text).split()))
    indexes = [name for names in index or () for name in names.split(",")]
    narrowed = parse_filters([printable(pair) for pair in filters or ()], audience)
    asked = Search(words, indexes, narrowed, size, page, sort, [printable(name) for name in facets or ()])
    results = Place(env).perform(SearchAs(asked, email), Results)
    warn(results.notices)
    if as_json:
        print_json(results)
    else:
        print_results(results, first=size * (page - 1) + 1)


def print_results(results: "Results", first: int = 1) -> None:
    for number, hit in enumerate(results.hits, first):
        typer.echo(f"{number}. " + typer.style(printable(hit.title), bold=True))
        typer.echo("   " + typer.style(printable(hit.url), fg="cyan"))
        parts = [printable(html.unescape(part)) for part in re.split("</?mark>", hit.snippet)]
        parts[1::2] = [typer.style(part, fg="yellow", bold=True) for part in parts[1::2]]
        typer.echo(f"   {''.join(parts)}\n")
    for name, counts in results.facets.items():
        typer.echo(printable(f"{name}: " + ", ".join(f"{found.value} ({found.count:,})" for found in counts)))
    last = first + len(results.hits) - 1
    shown = f"{first}-{last} of " if results.hits and len(results.hits) < results.total else ""
    typer.echo(shown + counted(results.total, "result") if results.total else "No results")
