"""Counts the requests that syncing a simulated Jira costs.

Usage: python -m benchmarks.jira [--items N] [--cluster URL]
"""

import random
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.vendors import Simulated, main
from tests.worlds.jira.server import TOKEN, Jira
from tests.worlds.jira.site import DAY, Site


def organisation(items: int, *, is_cloud: bool) -> Site:
    """10 projects, 500 people and 20 groups. Of the items 90% are issues, 8% files and 2% restricted comments."""
    site, pick = Site(is_cloud), random.Random(0)
    people = [site.account(f"person{number}") for number in range(500)]
    groups = [site.group(f"team{number}", site.crawler, *pick.sample(people, 40)) for number in range(20)]
    projects = [site.project(f"P{number}", ("group", groups[number]), ("reporter", None)) for number in range(10)]
    issues = [
        site.issue(pick.choice(projects), "A summary", pick.uniform(1, 365) * DAY, description="word " * 150)
        for _ in range(items - items // 10)
    ]
    for number, issue in enumerate(issues):
        issue.reporter = pick.choice(people)
        for _ in range(30 if number % 100 == 0 else pick.randrange(5)):
            site.comment(issue, "remark " * 30)
    for number, issue in enumerate(pick.sample(issues, items // 10)):
        if number % 5:
            site.attach(issue, "log.txt", b"line\n" * 200)
        else:
            site.comment(issue, "private", pick.choice(groups))
    return site


def start(items: int, exits: ExitStack, _folder: Path, *, is_cloud: bool) -> Simulated:
    jira = exits.enter_context(Jira(organisation(items, is_cloud=is_cloud)))
    return Simulated(jira.entry(), {"JIRA_TOKEN": TOKEN}, [jira, jira.media], items)


if __name__ == "__main__":
    main(__doc__, {"Cloud": partial(start, is_cloud=True), "Data Center": partial(start, is_cloud=False)})
