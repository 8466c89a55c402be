"""Data Center's people: global and space permissions, nested groups and anonymous access."""

from collections.abc import Sequence
from urllib.parse import quote

from msgspec import field

from sluice.errors import SourceError
from sluice.fetch.together import together
from sluice.model.access import EVERYONE
from sluice.sources.confluence.api import V1
from sluice.sources.confluence.directory import READ, USE, Errand, Reader
from sluice.sources.confluence.shapes import Group, Operation, Shape, Space, User
from sluice.sources.vendor_api import Rejected, unless_gone


class _Subject(Shape):
    type: str = "anonymous"
    name: str | None = None
    user_key: str | None = None


class _Permission(Shape):
    operation: Operation
    subject: _Subject = field(default_factory=_Subject)


class DataCenterReader(Reader):
    async def begin(self, spaces: Sequence[Space] | None) -> None:
        if spaces is not None:
            try:
                subjects, is_open = await self._granted(f"{V1}/permissions", USE)
            except Rejected as error:
                raise SourceError(
                    f"cannot tell who may use Confluence ({error}), so nobody finds anything. Make the account a "
                    "Confluence administrator, or replace the spaces' audiences with a group file."
                ) from None
            self.add(self.names.site, filter(None, map(self._principal, subjects)))
            self.then(Errand("space", space.key, space.key, is_open) for space in spaces)
        self.then([Errand("accounts")])
        try:
            groups = await self.api.every(Group, f"{V1}/group", offsets=True)
        except Rejected as error:
            return self.unreadable_group(Errand("groups", name="list"), error)
        return self.then(Errand(kind, group.id, group.name) for group in groups for kind in ("members", "subgroups"))

    async def _granted(self, path: str, operation: str) -> tuple[list[_Subject], bool]:
        """Who has this permission, and whether anonymous users do."""
        named, anonymous = await together(self.api.call(list[_Permission], at) for at in (path, f"{path}/anonymous"))
        subjects = [each.subject for each in named if str(each.operation) == operation]
        return subjects, any(str(each.operation) == operation for each in anonymous)

    def _principal(self, subject: _Subject) -> str | None:
        if subject.type == "user" and subject.user_key:
            return self.names.account(subject.user_key)
        return self.names.group(subject.name) if subject.type == "group" and subject.name else None

    async def audience(self, errand: Errand) -> None:
        subjects, is_open = await self._granted(f"{V1}/space/{quote(errand.id, safe='')}/permissions", READ)
        space = self.names.space(errand.id)
        for subject in subjects:
            if member := self._principal(subject):
                self.add(space, [member])
            elif subject.type != "anonymous":
                self.unknown_grant(errand, f"the subject {subject.type}")
        if is_open and errand.data:
            self.add(space, [EVERYONE])
            self.add(self.names.public(errand.id), [EVERYONE])
        elif is_open:
            self.notice(f"the space {errand.name} is open to anonymous users but the site is not, so that is ignored")

    async def people(self, errand: Errand) -> None:
        if errand.kind == "accounts":
            return await self._accounts(errand)
        path, group = f"{V1}/group/{quote(errand.id, safe='')}", self.names.group(errand.id)
        try:
            if errand.kind == "members":
                users, following = await self.api.stretch(
                    User, f"{path}/member", errand.at, offsets=True, expand="status"
                )
                self.add(group, (self.names.account(user.id) for user in users if user.id))
                for user in filter(_is_active, users):  # The list of all accounts is known to leave some out.
                    self.add(self.names.account(user.id), self._holders(user))
            else:
                inner = await unless_gone(self.api.stretch(Group, f"{path}/groupmember", errand.at, offsets=True))
                groups, following = inner or ([], None)
                self.add(group, (self.names.group(each.id) for each in groups))
        except Rejected as error:
            return self.unreadable_group(errand, error)
        return self.go_on(errand, following)

    async def _accounts(self, errand: Errand) -> None:
        try:
            users, following = await self.api.stretch(
                User, f"{V1}/user/list", errand.at, offsets=True, expand="status", limit=100
            )
        except Rejected as error:
            raise SourceError(f"{error}: the account must be allowed to view users") from None
        if any(user.status is None for user in users):
            self.notice("Confluence does not say whether some accounts are active, so their holders find nothing")
        await together(map(self._account, filter(_is_active, users)))
        self.go_on(errand, following)

    async def _account(self, user: User) -> None:
        if user.username and not self._holders(user) and not self.supplied.has_account(user.id):
            # Many versions give an address nowhere but in the mobile app's API.
            try:
                profile = await self.api.call(User, f"/rest/mobile/1.0/profile/{quote(user.username, safe='')}")
            except Rejected:
                profile = user
            user.email = profile.email
        self.add_account(user, self._holders(user))

    def _holders(self, user: User) -> list[str]:
        name, suffix = user.username, self.api.settings.email_suffix
        implied = (name if "@" in name else name + suffix) if name and suffix else None
        return self.supplied.holders(user.id, user.email or implied)


def _is_active(user: User) -> bool:
    return bool(user.id) and user.status == "current"
