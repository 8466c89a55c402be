"""A permission run: apply the configured rule, read the source's directory and items, and put them into force.

It fetches no content, and nothing that it has read is in force until all has been read.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sluice.model.access import NOBODY, Access
from sluice.model.directory import Directory
from sluice.pipeline.cursors import leave_cursors
from sluice.pipeline.gates import for_stored_text, gated
from sluice.pipeline.identity import confirm
from sluice.pipeline.job import Job
from sluice.pipeline.leftovers import leftovers, to_hide
from sluice.pipeline.payloads import Listed
from sluice.store.documents import Body, Summary
from sluice.store.runs import Run, run_record
from sluice.store.shape import origin_of


class _Listed(NamedTuple):
    access: Access
    stamp: int
    revision: str | None


def review(job: Job) -> None:
    """Runs whenever the run has no other task."""
    run, scan = job.run, job.config.scan
    documents = misgated = 0
    if scan.has_documents:
        job.documents.refresh()
        documents, misgated = job.documents.count(), job.documents.count(unless_rule=job.config.rule_digest)
    lists_items = scan.has_own_permissions and not run.halted and (documents or "open" in run.chores)
    needed = {
        "retire": scan.has_documents and to_hide(job, leftovers(job.runtime)),
        "regate": misgated,
        "directory": scan.has_directory and not run.halted,
        "open": lists_items,
        # Refused credentials can make a directory or a listing look empty.
        "check": scan.has_own_permissions and not run.halted,
        "confirm": lists_items,
        "apply": scan.role and not run.halted,
    }
    if chore := job.next_chore(needed):
        if chore == "apply":  # Back into the record, because on AWS the acl lane may read no notes.
            job.effects.gathered.directories = job.gathered.directories
        job.begin_chore(chore)
        return
    job.effects.finish = True
    content = run_record(job.runtime.cluster, job.config.key).read() if job.gathered.cursors else Run()
    leave_cursors(job, beside=content.id if content.is_live or content.finished > run.started else "")
    job.effects.report.documents = documents if scan.has_documents else None
    if run.chores:
        job.ledger.refresh()
        job.clear_notes()


def regate(job: Job, after: str | None) -> Iterator[str]:
    """Brings a changed rule to the documents that are indexed already, whether or not the source answers."""
    for page in job.documents.summaries(after, unless_rule=job.config.rule_digest):
        job.documents.revise([document.id for document in page], lambda _, body: body and gated(job.config, body))
        job.effects.tally["regated"] += len(page)
        yield page[-1].id


def confirm_items(job: Job, after: str | None) -> Iterator[str]:
    """Gives each document the permissions that were listed for it, and hides those that were not listed."""
    listed: dict[str, _Listed] = {}
    for part in sorted((job.blob(key, Listed) for key in job.gathered.listings), key=lambda part: part.stamp):
        for access, items in part.items:
            listed |= {job.documents.id_of(item): _Listed(access, part.stamp, items[item]) for item in items}
    unlisted = _Listed(NOBODY, job.run.first_stamp, None)
    fed = job.gathered.fed - job.run.incomplete

    def is_wrong(document: Summary) -> bool:
        is_disowned = job.config.scan.lists_children and document.parent in listed
        is_unchanged = document.origin not in listed and document.scope in fed and not is_disowned
        return not is_unchanged and document.own_digest != listed.get(document.origin, unlisted).access.digest

    def confirmed(_id: str, body: Body | None) -> Body | None:
        if body is None:
            return None
        # By the stored item, which under a configured key may have changed since the search.
        access, stamp, revision = listed.get(origin_of(body) or "", unlisted)
        if access == NOBODY and stamp >= body["sluice"].get("own_at", 0):
            # It was found to be gone at some time since that stamp, so nothing read until now may show it again.
            stamp = job.stamp
        return gated(job.config, body, for_stored_text(body, access, revision), stamp)

    for page in job.documents.summaries(after):
        wrong = {document.id: listed.get(document.origin, unlisted).access for document in page if is_wrong(document)}
        job.documents.revise(list(wrong), confirmed)
        job.effects.tally.update("hidden" if access == NOBODY else "regated" for access in wrong.values())
        yield page[-1].id


def apply(job: Job) -> None:
    """The acl lane's one stage."""
    members: dict[str, set[str]] = {}
    fallbacks: dict[str, str] = {}
    for key in sorted(job.run.gathered.directories):
        part = job.blob(key, Directory)
        fallbacks |= part.fallbacks
        for group, names in part.members.items():
            members.setdefault(group, set()).update(names)
    # A source's function cannot write identities, and cannot speak for another source through this one either.
    own = job.config.scan.defines(job.config.name)
    if stray := next((group for group in members if not group.startswith(own)), None):
        return job.fail(f"its directory defines {stray[:200]}, which is not its to define")
    directory = Directory({group: sorted(members[group]) for group in sorted(members)}, fallbacks)
    confirm(job.runtime, job.config, directory, job.run.started)
    job.effects.tally.update(groups=len(members), memberships=sum(map(len, members.values())))
    return None
