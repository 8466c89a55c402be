"""Where the next listing of each scope starts. They are kept in one note, which outlasts the run that wrote it."""

from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sluice.errors import PayloadLost
from sluice.model.names import source_key
from sluice.pipeline.job import Job
from sluice.store.cluster import Cluster
from sluice.store.notes import Notes, stamp_of
from sluice.store.runs import Run, run_key


class Cursors(Struct, omit_defaults=True):
    current: dict[str, Any] = {}
    held: dict[str, Any] = {}
    held_for: str = ""  # The content run whose end they wait for.


def cursor_notes(cluster: Cluster, run: Run, stamp: int = 0) -> Notes:
    owner = run_key(source_key(run.index, run.source), "content" if run.mode == "trial" else run.mode)
    return Notes(cluster, f"{owner}-cursors", stamp)


def cursors_of(cluster: Cluster, run: Run) -> Cursors:
    with suppress(PayloadLost):  # Without them everything is listed, which is slower but as right.
        if run.cursor_note:
            return cursor_notes(cluster, run).read([run.cursor_note], Cursors)[0]
    return Cursors()


def leave_cursors(job: Job, beside: str = "") -> None:
    """At a run's end. `beside` is the content run that a permission run has overlapped."""
    run, cluster, listed = job.run, job.runtime.cluster, job.gathered.cursors
    old = cursors_of(cluster, run)
    reached = {scope: cursor for scope, cursor in listed.items() if scope not in run.incomplete}
    new = _moved(old, reached, run, beside) if run.has_read_all else old
    # A scope that is gone, or whose documents were hidden or not all listed, must be listed whole next time.
    void = {scope for scope, cursor in listed.items() if cursor is None}
    if run.mode == "permissions" or (run.options.sweep and run.lists_changes):
        void |= run.incomplete
    new = replace(new, current=_without(new.current, void), held=_without(new.held, void))
    job.effects.cursor_note = run.cursor_note
    if new != old:
        # Not the one in force, for this attempt may yet lose to another.
        cursor_notes(cluster, run, stamp_of(run.cursor_note) if run.cursor_note else run.first_stamp).delete_earlier()
        notes = cursor_notes(cluster, run, job.stamp)
        job.effects.cursor_note = notes.add(new)
        notes.save()


def _moved(old: Cursors, reached: dict[str, Any], run: Run, beside: str) -> Cursors:
    """A content run may write gates that it listed before a permission run went past their change. So the cursors
    of a permission run beside it are held back until one that began after that content run has ended."""
    if not beside:
        return Cursors(old.current | reached)
    if old.held and old.held_for == run.began_beside:
        return old
    return Cursors(old.current | old.held, reached, beside)


def _without(cursors: dict[str, Any], scopes: set[str]) -> dict[str, Any]:
    return {scope: cursor for scope, cursor in cursors.items() if scope not in scopes}
