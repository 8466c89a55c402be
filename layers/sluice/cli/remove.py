"""`sluice remove`."""

from typing import Annotated

import typer
from typer import Argument

from sluice.cli.options import Config, Env, Json, Yes
from sluice.cli.output import confirm, print_json, printable
from sluice.cli.place import Place
from sluice.errors import UsageError


def remove(
    source: Annotated[str, Argument(metavar="SOURCE", help="As `sluice status` names it.")],
    yes: Yes = False,
    as_json: Json = False,
    config: Config = None,
    env: Env = None,
) -> None:
    """Delete the documents and groups of a source that is no longer configured, or of a crawled site.

    \b
    Example: sluice remove old-wiki
    """
    from sluice.export.people import received
    from sluice.pipeline.identity import strike_off
    from sluice.pipeline.leftovers import erase
    from sluice.store.identity import Identities
    from sluice.store.indexes import ensure_state
    from sluice.store.runs import Run, all_runs

    place = Place(env, config)
    # A source that is still configured may have left a copy in another index.
    cluster, current_index = place.cluster, place.indexes.get(source)
    named = (run for run in all_runs(cluster) if run.source == source and run.mode == "content")
    runs = [run for run in named if run.index != current_index]
    pushed = {  # By `sluice index push`, which makes no run.
        key: held
        for key, held in received(cluster).read().sources.items()
        if held.source == source and held.index != current_index
    }
    runs += [Run(source=source, index=held.index) for held in pushed.values()]
    standings = Identities(cluster).roll.read().sources
    keys = [key for key, standing in standings.items() if standing.name == source and current_index is None]
    if not (runs or keys):
        if current_index is not None:
            raise UsageError(f"{source} is still configured: take it out of the configuration first")
        raise UsageError(f"no source named {source!r} has left anything; `sluice status` lists them")
    if not yes:
        places = [*(f"documents in {run.index}" for run in runs), *["groups"] * bool(keys)]
        confirm(f"this deletes the {' and '.join(places)} of {source}")
    ensure_state(cluster)
    deleted = sum(count for run in runs for count in erase(cluster, run))
    strike_off(cluster, keys)
    received(cluster).update(lambda known: [known.sources.pop(key, None) for key in pushed])
    if as_json:
        print_json({"deleted": deleted})
    else:
        typer.echo(printable(f"Removed {source}, with {deleted:,} documents."))
