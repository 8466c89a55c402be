"""Asks a source about itself, outside any run: for `sluice check` and `sluice status`."""

import time
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from sluice.errors import Later, SourceError, UsageError
from sluice.model.content import Lag
from sluice.model.digest import digest
from sluice.pipeline.runtime import Runtime
from sluice.store.runs import run_record

if TYPE_CHECKING:
    from sluice.sources.base import Source

PATIENCE_SECONDS = 30


class Probe(Struct, forbid_unknown_fields=True):
    source: str
    lag_only: bool = False


class Findings(Struct):
    problem: str | None = None
    shortcomings: list[str] = []
    lag: Lag | None = None


def probe(runtime: Runtime, asked: Probe) -> Findings:
    from sluice.pipeline.connect import connected
    from sluice.pipeline.cursors import cursors_of

    config, began = runtime.sources[asked.source], time.monotonic()

    async def ask(source: "Source[Any]") -> Findings:
        if asked.lag_only:
            cursors = cursors_of(runtime.cluster, run_record(runtime.cluster, config.key).read())
            return Findings(lag=await source.lag(cursors.current))
        await source.check()
        return Findings(shortcomings=await source.shortcomings())

    while True:
        try:
            return connected(runtime, config, digest(runtime.name, began), ask, is_urgent=True)
        except (SourceError, UsageError) as error:
            return Findings(str(error))
        except Later as later:
            if time.monotonic() + later.seconds > began + PATIENCE_SECONDS:
                return Findings(f"it is busy ({later.refusal or 'its throttle has no turn soon'}); try again later")
            time.sleep(later.seconds)
