import secrets
from contextlib import ExitStack

import pytest

from tests.support import driving
from tests.support.command import configure
from tests.worlds.base import found_by
from tests.worlds.sharepoint.cloud import Cloud
from tests.worlds.sharepoint.tenant import Grant, User


class Contoso(Cloud):
    """One site, whose library Ann and Bob may read."""

    ask = staticmethod(driving.ask)

    def __init__(self, exits, folder):
        super().__init__(exits, folder)
        self.tenant.users = [User(f"{name}@example.com") for name in ("ann", "bob", "cy")]
        self.tenant.users.append(User("guest@partner.example", is_guest=True))
        self.ann, self.bob, self.cy, self.guest = self.tenant.users
        self.site = self.tenant.add_site("/sites/hr", [Grant([self.ann]), Grant([self.bob])])
        self.drive = self.site.drives[0]
        self.key = self.graph.url_of(self.site).removeprefix("http://")
        self.configure()

    def configure(self, others=None, **settings):
        configure(docs=self.entry(**settings), **(others or {}))

    def file(self, parent=None, grants=None):
        parent, mark = parent or self.drive.root, f"mk{secrets.randbelow(10**12)}"
        return parent.drive.add(parent, f"file {len(parent.drive.nodes)}.txt", mark, grants)

    def folder(self, parent=None, grants=None):
        return self.drive.add(parent or self.drive.root, f"folder {len(self.drive.nodes)}", None, grants)

    def scheduled(self, mode):
        """A run as the schedule starts it. The log then holds its requests alone."""
        self.graph.log.clear()
        return driving.scheduled(self.cluster, mode)

    def settle(self):
        """Leaves both kinds of run with a cursor."""
        assert self.scheduled("content").succeeded
        assert self.scheduled("permissions").succeeded

    def requests(self, ending):
        return [seen for seen in self.graph.log if seen.path.partition("?")[0].endswith(ending)]

    def was_listed_whole(self):
        return any(not seen.query for seen in self.requests("/delta"))

    def readers(self, *files):
        """For each file, the names of those who find it."""
        found = {user.email.partition("@")[0]: found_by(self.cluster, user.email) for user in self.tenant.users}
        return [" ".join(name for name in found if file.text in found[name]) for file in files]


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """With no index."""
    with ExitStack() as exits:
        contoso = Contoso(exits, tmp_path)
        for name, value in contoso.variables.items():
            monkeypatch.setenv(name, value)
        yield contoso
        contoso.verify()


@pytest.fixture
def contoso(offline, cluster):
    offline.cluster = cluster
    return offline
