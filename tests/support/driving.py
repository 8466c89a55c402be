"""Ways to run the source `docs`: as a schedule does, or by itself with no cluster."""

import asyncio
from pathlib import Path

from sluice.config.load import load
from sluice.fetch.budget import Budget
from sluice.fetch.client import HttpClient
from sluice.fetch.throttle import Throttler
from sluice.runtime.local import runner
from sluice.runtime.local.environment import secret
from sluice.sources.registry import source_class
from sluice.store.runs import Options


def sources():
    return load(Path("indexer.yaml"), {}).sources


def scheduled(cluster, mode="content", **options):
    """One run, which lists only changes unless a sweep is due or asked for."""
    return runner.sync(cluster, sources(), None, Options(**options), mode, print, lambda *_: None)["docs"]


def ask(work):
    """Gives `work` the source, made anew as it is for each task."""
    config, budget = sources()["docs"], Budget()

    async def run():
        async with HttpClient(config, secret, Throttler(config.query, lambda change: change(budget), "me")) as http:
            return await work(source_class(config.type)(config, http))

    return asyncio.run(run())
