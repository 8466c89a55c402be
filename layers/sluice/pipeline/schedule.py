"""Starts runs, sends again what the queue has lost, and ends runs that have died."""

import math
import secrets
import time
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sluice.errors import UsageError
from sluice.model.digest import digest
from sluice.model.duration import seconds_in
from sluice.model.settings import SourceConfig
from sluice.pipeline.dispatch import advance, message_for
from sluice.pipeline.effects import Effects
from sluice.pipeline.leftovers import is_replaced, leftovers
from sluice.pipeline.runtime import Message, Runtime
from sluice.store.indexes import ensure_documents, ensure_identity, ensure_state, lineage_of
from sluice.store.runs import MODES, Mode, Options, Report, Run, Task, run_record

TAKEOVER_SECONDS = 300.0  # Another runner's run that is quiet for this long is taken over.
LOST_SECONDS = 900.0  # Longer than any task may take.
DEAD_SECONDS = 3600.0  # What a run read before a longer silence is too old to build on.


class Start(Struct):
    state: Literal["started", "resumed", "busy"]
    run: str
    runner: str


def start(runtime: Runtime, source: str, options: Options, *, resume: bool, mode: Mode = "content") -> Start:
    """`resume` is for a caller who knows that no worker of this runner is alive."""
    config = runtime.sources[source]
    ensure_state(runtime.cluster)
    lineage = _index_of(runtime, config, mode)
    options = Options() if mode == "permissions" else options
    content = run_record(runtime.cluster, config.key).read() if mode != "content" else Run()
    manner = options.force, options.retry, bool(options.since)
    reading = digest(config.scan.model_dump(mode="json"), config.reading_digest)
    settings = digest(reading, config.rule_digest, manner, lineage)
    is_open_by_default = not (config.access or config.public or config.is_restricted) and config.scan.has_documents
    forerunners = _forerunners(runtime, config) if is_open_by_default or config.add_key else []
    if is_open_by_default:
        _refuse_opening(runtime, config, forerunners)
    new_id = secrets.token_hex(8)

    def begin(run: Run) -> tuple[Start, list[Message]]:
        now = time.time()
        is_ours = run.runner == runtime.name
        if run.is_live and run.silence(now) < (DEAD_SECONDS if is_ours else TAKEOVER_SECONDS):
            if run.id == new_id:  # This very call began it, and the cluster's reply was lost.
                return Start("started", run.id, run.runner), _resend(run, now, 0)
            if not (is_ours and resume):
                return Start("busy", run.id, run.runner), []
            # Permissions are read afresh, so that they are as new as the command that asked for them.
            if run.settings == settings and mode == "content":
                run.options.allow_deletes = options.allow_deletes
                for task in run.tasks.values():
                    task.attempts = 0
                return Start("resumed", run.id, run.runner), _resend(run, now, 0)
        # Only single items can be retried alone. After any other failure, everything is looked at again.
        is_sound = run.finished and run.settings and not (run.report.problems or run.report.held)
        fresh = Run(new_id, source, config.scan.index, lineage, settings, runner=runtime.name, options=replace(options))
        fresh.started, fresh.project = now, runtime.project.name if runtime.project else ""
        fresh.location, fresh.is_restricted = config.scan.location or source, config.is_restricted
        if (last := content if mode == "trial" else run).lineage == lineage:
            fresh.cursor_note, fresh.failed_sweeps = last.cursor_note, last.failed_sweeps
            fresh.retry_of = run.id if options.retry and is_sound else None
            fresh.last_sweep = last.last_sweep if last.reading == reading else 0
        fresh.mode, fresh.reading, fresh.rule = mode, reading, config.rule_digest
        fresh.lists_changes, fresh.began_beside = config.scan.lists_changes, content.id * content.is_live
        fresh.replaces = [old.source for old in forerunners]
        # A schedule never fires on the dot.
        is_due = now - fresh.last_sweep > _sweep_seconds(config, fresh.failed_sweeps) * 0.99
        fresh.options.sweep |= is_due or options.force or options.retry or config.scan.force
        run.begin_anew(fresh)
        run.add(Task("review" if mode == "permissions" else "open"))
        return Start("started", run.id, run.runner), advance(runtime, run, 0, now)

    result, messages = run_record(runtime.cluster, config.key, mode).update(begin)
    runtime.queue.send(messages)
    return result


def _sweep_seconds(config: SourceConfig, failed_sweeps: int) -> float:
    """Items that failed in a sweep are tried again after an hour, then two, then four."""
    return min(seconds_in(config.sweep_every), 1800 * 2.0 ** min(failed_sweeps, 20) if failed_sweeps else math.inf)


def _index_of(runtime: Runtime, config: SourceConfig, mode: Mode) -> str:
    """What the ledger is bound to. Creates the indexes that the run will write to."""
    if mode == "trial":
        return lineage_of(runtime.cluster, config.scan.index) or ""
    if config.scan.role:
        ensure_identity(runtime.cluster)
    return ensure_documents(runtime.cluster, config.scan.index) if config.scan.has_documents else ""


def _forerunners(runtime: Runtime, config: SourceConfig) -> list[Run]:
    if not (left := leftovers(runtime)):
        return []
    born = run_record(runtime.cluster, config.key).read().born or time.time()
    heir = Run(source=config.name, location=config.scan.location or config.name, born=born)
    return [old for old in left if is_replaced(old, heir)]


def _refuse_opening(runtime: Runtime, config: SourceConfig, forerunners: list[Run]) -> None:
    runs = [run_record(runtime.cluster, config.key, mode).read() for mode in MODES] + forerunners
    if max(runs, key=lambda run: run.started).is_restricted:
        raise UsageError(
            f"{config.name} was restricted, and would now be open to everyone by default; give its access again, "
            "or say `access: everyone` (for `sluice crawl`, --allow everyone)"
        )


def tend(runtime: Runtime, source: str, mode: Mode = "content", lost_after: float = LOST_SECONDS) -> Run:
    """The regular tick for one source."""

    def look_after(run: Run) -> tuple[Run, list[Message]]:
        now = time.time()
        run.watched_since = run.watched_since or now
        if not run.is_live or run.runner != runtime.name:
            return run, []
        if run.silence(now) > DEAD_SECONDS:
            problem = "the run was ended because no task made progress for an hour; see the functions' logs"
            Effects(report=Report(problems=[problem]), halt=True, finish=True).apply(run, now)
        return run, _resend(run, now, lost_after)

    run, messages = run_record(runtime.cluster, runtime.sources[source].key, mode).update(look_after)
    runtime.queue.send(messages)
    return run


def _resend(run: Run, now: float, lost_after: float) -> list[Message]:
    lost = [
        number
        for number, task in run.tasks.items()
        if task.sent and (not lost_after or now - max(task.sent, task.due) > lost_after)
    ]
    for number in lost:
        run.tasks[number].sent = now
    return [message_for(run, number) for number in lost]
