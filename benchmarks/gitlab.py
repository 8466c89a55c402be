"""Counts the requests that syncing a simulated GitLab takes.

Usage: python -m benchmarks.gitlab [--items N] [--cluster URL]
"""

from contextlib import ExitStack
from pathlib import Path

from benchmarks.vendors import Simulated, main
from tests.worlds.gitlab.instance import DEVELOPER, Grant, Instance
from tests.worlds.gitlab.server import TOKEN, GitLab
from tests.worlds.gitlab.world import entry

PROJECTS = 20


def organisation(items: int) -> Instance:
    """Of every 20 items, 9 are issues, 4 merge requests, 4 files, and one each a wiki page, attachment and aside."""
    gitlab = Instance()
    acme = gitlab.group("acme")
    people = [gitlab.user(f"person{number}") for number in range(500)]
    for number in range(PROJECTS):
        project = gitlab.project(f"p{number}", acme)
        project.members = {person: Grant(DEVELOPER) for person in people[number % 10 :: 10]}
    for batch in range(items // 20):
        project, text = gitlab.projects[batch % PROJECTS], f"Some **words** about item {batch}. " * 20
        threads = [
            gitlab.open(project, "Title", kind, description=text) for kind in ["issues"] * 9 + ["merge_requests"] * 4
        ]
        for thread in threads[4:] * 3:  # Nine of the thirteen have comments.
            gitlab.comment(thread, text)
        threads[4].confidential = True
        gitlab.comment(threads[5], text, internal=True)
        gitlab.comment(threads[6], project.upload("log.txt", text.encode()))
        project.wiki[f"page-{batch}"] = text
        project.files |= {f"src/m{batch}/f{number}.py": text.encode() for number in range(4)}
    gitlab.wait(hours=1)
    return gitlab


def start(items: int, exits: ExitStack, _folder: Path) -> Simulated:
    gitlab = organisation(items)
    server = exits.enter_context(GitLab(gitlab, gitlab.root))
    return Simulated(entry(server), {"GITLAB_TOKEN": TOKEN}, [server], items // 20 * 20)


if __name__ == "__main__":
    main(__doc__, {"Requests": start})
