"""One step through a project's issues."""

from collections.abc import Awaitable, Callable
from functools import partial

from msgspec import Struct, to_builtins

from sluice.fetch.together import together
from sluice.model.batches import batches
from sluice.model.content import Listing
from sluice.sources.jira import holders
from sluice.sources.jira.client import PAGE, Denied, Jira, Position
from sluice.sources.jira.items import NARROWED, Mapper, Rules
from sluice.sources.jira.shapes import Comment, Issue, Named
from sluice.sources.vendor_members import Supplied

PAGES_PER_STEP = 5
THREADS_PER_STEP = 20
_UNSEEN = Named()  # The level of a parent that the account cannot see.


class Step(Struct, omit_defaults=True):
    rules: Rules
    position: Position = Position()
    long_threads: list[str] = []  # Issues with more comments than a search gives. Each costs requests of its own.


async def browse_rules(jira: Jira, project: str) -> Rules:
    try:
        granted = holders.of_grants(await jira.browse_grants(project))
    except Denied:
        return Rules()
    return Rules(sorted({holder for holder in granted if holder.kind in holders.OF_ISSUE}))


class Lister:
    def __init__(
        self, jira: Jira, mapper: Mapper, fields: list[str], supplied: Callable[[], Awaitable[Supplied]]
    ) -> None:
        self._jira = jira
        self._mapper = mapper
        self._rules = mapper.rules
        self._project = mapper.project.id
        self._fields = fields
        self._supplied = supplied
        self._levels: dict[str, Named | None] = {}  # By issue.

    async def take(self, step: Step, since: float | None) -> Listing:
        if step.long_threads:
            following: list[Step] = []
            issues, _ = await self._with_rules(partial(self._by_id, step.long_threads))
            threads = await together(map(self._all_comments, issues))
        else:
            issues, position = await self._with_rules(partial(self._search, since, step.position))
            threads = list(map(_embedded_comments, issues))
            long = [issue.id for issue, thread in zip(issues, threads, strict=True) if thread is None]
            following = [Step(self._rules, long_threads=ids) for ids in batches(long, THREADS_PER_STEP)]
            following += [Step(self._rules, position)] if position else []
        await self._jira.myself()  # Or the issues may be only those that anyone can see.
        items = [
            item
            for issue, thread in zip(issues, threads, strict=True)
            if thread is not None
            for item in self._mapper.items(issue, thread, self._levels[issue.id])
        ]
        # Downloads last, so that a task that runs out of time has little text to hand on.
        items.sort(key=lambda item: "/attachment/" in item.id)
        return Listing(items, steps=to_builtins(following), notices=[NARROWED] * self._mapper.has_narrowed)

    async def _with_rules(
        self, read: Callable[[list[str]], Awaitable[tuple[list[Issue], Position | None]]]
    ) -> tuple[list[Issue], Position | None]:
        """Reads again if a level that it meets is granted by a field that it had not asked for."""
        while True:
            fields = {*self._fields, *self._rules.fields, "reporter", "assignee"}
            issues, position = await read(sorted(fields))
            await self._learn_levels(issues)
            if self._rules.fields <= fields:
                return issues, position

    async def _search(
        self, since: float | None, start: Position, fields: list[str]
    ) -> tuple[list[Issue], Position | None]:
        issues: list[Issue] = []
        position: Position | None = start
        for _ in range(PAGES_PER_STEP):
            if position:
                more, position = await self._jira.issues(self._project, since, fields, position)
                issues += more
        return issues, position

    async def _by_id(self, ids: list[str], fields: list[str]) -> tuple[list[Issue], None]:
        return await self._jira.issues_by_id(self._project, ids, fields), None

    async def _all_comments(self, issue: Issue) -> list[Comment] | None:
        try:
            return await self._jira.comments(issue.id)
        except Denied:
            return None  # It has just been deleted or hidden.

    async def _learn_levels(self, issues: list[Issue]) -> None:
        levels = self._levels = {issue.id: issue.fields.security for issue in issues}
        # A subtask has its parent's level, which its own field need not show.
        parents = {
            issue.id: str(fields.parent.id)
            for issue in issues
            if (fields := issue.fields).parent and fields.issuetype and fields.issuetype.subtask and not fields.security
        }
        unread = sorted(set(parents.values()) - levels.keys())
        for ids in batches(unread, PAGE):
            found = await self._jira.issues_by_id(self._project, ids, ["project", "security"])
            levels |= {parent.id: parent.fields.security for parent in found}
        levels |= {subtask: levels.get(parent, _UNSEEN) for subtask, parent in parents.items()}

        if new := sorted(
            {str(level.id) for level in levels.values() if level and level.id} - self._rules.levels.keys()
        ):
            known = await holders.level_holders(self._jira, await self._supplied(), new)
            for name in new:
                varying = {h for h in known.get(name, ()) if h.kind in (*holders.OF_PROJECT, *holders.OF_ISSUE)}
                self._rules.levels[name] = sorted(varying) if name in known else None


def _embedded_comments(issue: Issue) -> list[Comment] | None:
    """None unless it has them all."""
    page = issue.fields.comment
    return page.comments if page and len(page.comments) >= page.total else None
