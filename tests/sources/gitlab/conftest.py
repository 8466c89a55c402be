import pytest

from sluice.access.groups import Memberships
from sluice.model.access import principal
from tests.support import driving
from tests.support.command import configure
from tests.worlds.base import found_by
from tests.worlds.gitlab.instance import Grant, Instance
from tests.worlds.gitlab.server import TOKEN, GitLab
from tests.worlds.gitlab.world import entry


class Lab(Instance):
    """A GitLab with one private project, and ways to read it: through a cluster, or by calling the source."""

    ask = staticmethod(driving.ask)

    def start(self, serve):
        self.acme = self.group("acme")
        self.web = self.project("web", self.acme)
        self.server = serve(GitLab(self, self.root))
        self.configure()
        return self

    def configure(self, others=None, **scan):
        configure(docs=entry(self.server, **scan), **(others or {}))

    def member(self, name, level, place=None, **more):
        user = self.user(name, **more)
        (place or self.web).members[user] = Grant(level)
        return user

    def crawl_as(self, level, place=None):
        self.server.crawler = self.member("sluice", level, place)
        return self.server.crawler

    def listings(self):
        async def read(source):
            found, waiting = [], [(scope, None) for scope in await source.scopes()]
            for scope, step in waiting:
                found.append(await source.scan(scope, step))
                waiting += [(scope, following) for following in found[-1].steps]
            return found

        return self.ask(read)

    def items(self):
        listings = self.listings()
        assert not [problem for listing in listings for problem in listing.problems]
        return [item for listing in listings for item in listing.items]

    def titles(self):
        return sorted({item.data["document"]["title"] for item in self.items()})

    def directory(self):
        async def read(source):
            found, steps = [], [None]
            for step in steps:
                found.append(await source.directory(step))
                steps += found[-1].steps
            return found

        return self.ask(read)

    def readers(self):
        """The names of those whom the source lets read each item, by its title."""
        groups = Memberships(self.directory())
        held = dict(groups.people())

        def passes(user, access):
            principals = {*groups.everyone, *held.get(principal(user.email), ())}
            return all(principals & set(gate) for gate in access.gates + access.container_gates)

        people = [user for user in self.users if user not in (self.root, self.server.crawler)]
        return {
            item.data["document"]["title"]: {user.username for user in people if passes(user, item.access)}
            for item in self.items()
        }

    def scheduled(self, mode="content"):
        return driving.scheduled(self.cluster, mode)

    def found_by(self, name):
        return found_by(self.cluster, f"{name}@example.com")


@pytest.fixture
def gitlab(serve, monkeypatch):
    monkeypatch.setenv("GITLAB_TOKEN", TOKEN)
    return Lab().start(serve)


@pytest.fixture
def indexed(gitlab, cluster):
    gitlab.cluster = cluster
    return gitlab
