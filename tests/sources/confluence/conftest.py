from functools import partial

import pytest

from sluice.sources.confluence.source import ConfluenceSource
from tests.support import driving
from tests.support.command import configure
from tests.worlds.confluence.cloud import Cloud
from tests.worlds.confluence.datacenter import DataCenter
from tests.worlds.confluence.server import TOKEN
from tests.worlds.confluence.wiki import Wiki


class Rig:
    """A simulator with one space that all staff may view, and a source that reads it."""

    ask = staticmethod(driving.ask)

    def __init__(self, server):
        self.server, self.wiki = server, server.wiki
        self.space = self.wiki.space("ENG", self.wiki.staff)
        self.ann, self.bob = self.wiki.account("ann"), self.wiki.account("bob")
        self.configure()

    def configure(self, others=None, **scan):
        configure(docs=self.server.entry(**scan), **others or {})

    def page(self, text, under=None, *readers, kind="page", **traits):
        readers = [*readers, self.wiki.crawler] if readers else []
        return self.wiki.add(kind, under or self.space, text, readers=readers, **traits)

    def listed(self, **manner):
        """The items of the first scope, by their Confluence id."""
        scope, steps, items = self.ask(lambda source: source.scopes())[0], [None], {}
        for name, value in manner.items():
            setattr(scope, name, value)
        while steps:
            listing = self.ask(partial(ConfluenceSource.scan, scope=scope, step=steps.pop()))
            steps += listing.steps
            items |= {item.id.partition(":")[2]: item for item in listing.items}
        return items

    def scheduled(self, cluster):
        """A content run that may list only changes."""
        report = driving.scheduled(cluster)
        assert report.problems == []
        return {outcome: count for outcome, count in report.counts.items() if count}


@pytest.fixture
def make_rig(serve, monkeypatch):
    monkeypatch.setenv("WIKI_TOKEN", TOKEN)
    return lambda simulator: Rig(serve(simulator(Wiki(simulator is Cloud))))


@pytest.fixture(params=[Cloud, DataCenter])
def rig(request, make_rig):
    return make_rig(request.param)


@pytest.fixture
def cloud(make_rig):
    return make_rig(Cloud)


@pytest.fixture
def dc(make_rig):
    return make_rig(DataCenter)
