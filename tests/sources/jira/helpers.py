from pathlib import Path

import pytest

from tests.worlds.base import found_by

SHARED = Path(__file__).parents[4] / "shared"
cloud = pytest.mark.parametrize("jira", ["cloud"], indirect=True)
data_center = pytest.mark.parametrize("jira", ["dc"], indirect=True)


def finds(cluster, *names):
    return [found_by(cluster, f"{name}@example.com") for name in names]


def at_search(jira, number, action):
    """Acts just before that search of a project, counting from 1."""
    searches = []

    def before(call):
        if call.get("jql", "").startswith("project"):
            searches.append(call)
            return action() if len(searches) == number else None
        return None

    jira.before = before
