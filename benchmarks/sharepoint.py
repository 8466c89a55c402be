"""Counts the requests that a simulated tenant receives from a first sync, and from scheduled runs with no change.

Usage: python -m benchmarks.sharepoint [--items N] [--cluster URL]
"""

import random
from contextlib import ExitStack
from pathlib import Path

from benchmarks.vendors import Simulated, main
from tests.worlds.sharepoint.cloud import Cloud
from tests.worlds.sharepoint.tenant import Grant, Group, Tenant, User


def fill(tenant: Tenant, items: int) -> None:
    """A folder to 20 files. One folder in 10 and one file in 100 have permissions of their own."""
    chance = random.Random(1)
    tenant.users = [User(f"person{number}@example.com") for number in range(500)]
    tenant.groups = [Group(f"group {number}", chance.sample(tenant.users, 25)) for number in range(40)]
    for number in range(10):
        site = tenant.add_site(f"/sites/team{number}", libraries=["Documents", "Archive"])
        titles = "Owners", "Members", "Visitors"
        site.grants = [Grant([tenant.add_site_group(site, title, chance.sample(tenant.groups, 2))]) for title in titles]
    drives = tenant.drives()
    for number in range(items):
        own = [Grant([chance.choice(tenant.groups)])]
        if number % 20 == 0:
            drive = drives[number // 20 % len(drives)]
            folder = drive.add(chance.choice(drive.folders()), f"f{number}", None, own if number % 200 == 0 else None)
        drive.add(folder, f"{number}.txt", f"The text of file {number}.", own if number % 100 == 1 else None)


def start(items: int, exits: ExitStack, folder: Path) -> Simulated:
    cloud = Cloud(exits, folder)
    fill(cloud.tenant, items)
    return Simulated(cloud.entry(), cloud.variables, [cloud.graph, cloud.login, *cloud.hosts], items)


if __name__ == "__main__":
    main(__doc__, {"Requests": start})
