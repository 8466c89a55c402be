"""Documents of sources that the configuration no longer has, under that name or in that index."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from sluice.model.access import NOBODY
from sluice.model.digest import digest
from sluice.pipeline.cursors import cursor_notes
from sluice.pipeline.job import Job
from sluice.pipeline.runtime import Runtime
from sluice.sources.folder import path_of
from sluice.store.cluster import Cluster, Refused
from sluice.store.documents import Body, Documents
from sluice.store.ledger import Ledger
from sluice.store.notes import Notes
from sluice.store.runs import MODES, Run, all_runs, run_record
from sluice.store.shape import is_live, with_gates


def leftovers(runtime: Runtime) -> list[Run]:
    """Of this configuration, and of any whose file is gone, as it is when this one has been moved."""
    project = runtime.project
    runs = [run for run in all_runs(runtime.cluster) if run.id and run.mode == "content"] if project else []
    return [
        run
        for run in runs
        if project and run.key not in project.keys and (run.project == project.name or _is_missing(run.project))
    ]


def _is_missing(project: str) -> bool:
    return project.startswith("file:") and not Path(path_of(project)).exists()


def is_replaced(old: Run, new: Run) -> bool:
    """A renamed or moved source would otherwise leave a copy behind, under access that no longer applies."""
    is_heir = old.location == new.location and old.updated < new.born  # Two that ran side by side are two sources.
    return old.source == new.source or is_heir


def to_erase(job: Job, left: list[Run]) -> list[Run]:
    run = job.run
    # In these cases nothing has taken their place yet.
    if run.mode == "permissions" or run.halted or run.visited.keys() <= {"failed"}:
        return []
    return [old for old in left if is_replaced(old, run) or (run.options.allow_deletes and old.project == run.project)]


def to_hide(job: Job, left: list[Run]) -> list[Run]:
    return [old for old in left if is_replaced(old, job.run) and old.rule != job.config.rule_digest]


def retire(job: Job) -> None:
    cluster, left = job.runtime.cluster, leftovers(job.runtime)
    doomed = to_erase(job, left)
    for old in doomed or to_hide(job, left):
        for _ in erase(cluster, old) if doomed else _hide(cluster, old, job.stamp):
            if time.monotonic() > job.deadline:
                return job.then("retire")
        done = "removed" if doomed else "hid"
        job.effects.report.notices.append(f"{done} the documents that {old.source} had left in the index {old.index}")
    return None


def erase(cluster: Cluster, old: Run) -> Iterator[int]:
    """A source's documents, ledger, notes and runs. Yields the size of each page."""
    stamp = max(run_record(cluster, old.key, mode).update(_stop) for mode in MODES)
    with _documents_of(cluster, old) as documents:
        for page in documents.items(None):
            documents.erase(list(page), stamp)
            yield len(page)
    Ledger(cluster, old.key, lineage="").forget_lost_indexes(stamp)
    for mode in MODES:
        run = replace(old, mode=mode)
        for notes in (Notes(cluster, run.key, stamp), cursor_notes(cluster, run, stamp)):
            notes.delete_earlier()
        run_record(cluster, old.key, mode).update(Run.forget)


def _hide(cluster: Cluster, old: Run, stamp: int) -> Iterator[int]:
    marks = {"own": NOBODY, "own_at": stamp, "own_digest": digest(NOBODY), "rule": "hidden"}

    def hidden(_id: str, body: Body | None) -> Body | None:
        return with_gates(body | {"sluice": body["sluice"] | marks}, NOBODY) if body and is_live(body) else body

    with _documents_of(cluster, old) as documents:
        for page in documents.summaries(None, unless_rule="hidden"):
            documents.revise([document.id for document in page], hidden)
            yield len(page)


@contextmanager
def _documents_of(cluster: Cluster, old: Run) -> Iterator[Documents]:
    documents = Documents(cluster, old.index, old.source)
    try:
        cluster.request("POST", f"{cluster.prefix}{old.index}/_refresh", allow=[404])
        yield documents
        documents.refresh()
    except Refused as refusal:
        if refusal.status != 404:  # Its index may have been deleted already.
            raise


def _stop(run: Run) -> int:
    run.tasks, run.finished = {}, time.time()
    return run.next_stamp(run.finished)
