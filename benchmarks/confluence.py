"""Counts the requests that Confluence's simulators answer in each kind of run.

Usage: python -m benchmarks.confluence [--items N] [--cluster URL]
"""

import random
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.vendors import Simulated, main
from tests.worlds.confluence.cloud import Cloud
from tests.worlds.confluence.datacenter import DataCenter
from tests.worlds.confluence.server import TOKEN
from tests.worlds.confluence.wiki import Wiki, ago


def organisation(is_cloud: bool, items: int) -> Wiki:
    """Three quarters pages, a twentieth blog posts and a fifth attachments, last edited over a year."""
    wiki, chance = Wiki(is_cloud), random.Random(0)
    groups = [wiki.group(f"team{number}", wiki.crawler) for number in range(20)]
    for number in range(200):
        wiki.account(f"person{number}", *chance.sample(groups, 2))
    trees = [[wiki.space(f"S{number}", wiki.staff)] for number in range(10)]

    def add(kind, place, /, **traits):
        return wiki.add(kind, place, "<p>word</p>" * 200, modified=ago(days=chance.uniform(0, 365)), **traits)

    pages = []
    for number in range(items * 3 // 4):
        tree = chance.choice(trees)
        if is_cloud and number % 50 == 0:
            tree.append(add("folder", chance.choice(tree)))
        pages.append(add("page", chance.choice(tree), readers=chance.sample(groups, 2) * (number % 20 == 0)))
        tree.append(pages[-1])
    pages += [add("blogpost", chance.choice(trees)[0]) for _ in range(items // 20)]
    for _ in range(items - len(pages)):
        add("attachment", chance.choice(pages))
    for page in chance.sample(pages, items // 10):
        add("comment", page, reply_to=add("comment", page))
        add("comment", page, place="inline")
    return wiki


def start(items: int, exits: ExitStack, _folder: Path, *, is_cloud: bool) -> Simulated:
    server = exits.enter_context((Cloud if is_cloud else DataCenter)(organisation(is_cloud, items)))
    return Simulated(server.entry(), {"WIKI_TOKEN": TOKEN}, [server, server.media] if is_cloud else [server], items)


if __name__ == "__main__":
    main(__doc__, {"Cloud": partial(start, is_cloud=True), "Data Center": partial(start, is_cloud=False)})
