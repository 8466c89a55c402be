"""Every task rewrites its run's record, so what grows with the source is moved from there into notes."""

from sluice.model.batches import batches
from sluice.pipeline.effects import Filing
from sluice.pipeline.job import Job
from sluice.store.runs import Task

MAX_TASKS = 100  # For the crawl lane, from one task.
MAX_GATHERED = 100


def put_aside(job: Job) -> None:
    run, effects = job.run, job.effects
    if run.gathered.size > MAX_GATHERED and job.task.lane == "crawl":  # On AWS not every lane may write notes.
        effects.filing = Filing(len(run.filed), job.notes.add(run.gathered), run.gathered)
    crawling = [task for task in effects.tasks if task.lane == "crawl"]
    if len(crawling) > MAX_TASKS:
        first, *others = batches(crawling, MAX_TASKS - 1)
        chain: list[Task] = []
        for part in reversed(others):  # Each part ends with the task that releases the next.
            chain = [Task("release", job.notes.add(part + chain))]
        effects.tasks = [task for task in effects.tasks if task.lane != "crawl"] + first + chain


def release(job: Job) -> None:
    job.effects.tasks = job.note(list[Task])
