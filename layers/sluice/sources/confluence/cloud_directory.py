"""Cloud's people: product access, guests, space permissions and roles."""

from collections.abc import Sequence

from msgspec import field

from sluice.errors import SourceError
from sluice.fetch.together import together
from sluice.sources.confluence.api import V1
from sluice.sources.confluence.cloud import V2
from sluice.sources.confluence.directory import READ, USE, Errand, Reader
from sluice.sources.confluence.shapes import Group, Operation, Results, Shape, Space, User
from sluice.sources.vendor_api import Rejected

# Those who sign in without a licence cannot be listed, so the second class is cut down to the first.
CLASSES = {"all-licensed-users": "licensed", "authenticated-users": "licensed", "all-product-admins": "admins"}


class _Mode(Shape):
    mode: str


class _Role(Shape):
    id: str
    space_permissions: list[str] = []


class _Holder(Shape):
    type: str = ""
    id: str = ""


class _Permission(Shape):
    principal: _Holder = field(default_factory=_Holder)
    operation: Operation = field(default_factory=Operation)


class _Assignee(Shape):
    principal_type: str = ""
    principal_id: str = ""


class _Assignment(Shape):
    principal: _Assignee
    role_id: str | None = None


class CloudReader(Reader):
    async def begin(self, spaces: Sequence[Space] | None) -> None:
        groups, users, admins = await together(
            self.api.every(Group, f"{V1}/group", offsets=True, accessType=kind) for kind in (None, "user", "admin")
        )
        if not users:
            raise SourceError("no group with access to Confluence is visible, so nobody's access can be known")
        self.add(self.names.of("admins"), (self.names.group(group.id) for group in admins))
        if spaces:
            roles = await self._reading_roles()
            self.then(Errand("space", str(space.id), space.key, roles) for space in spaces)
        self.then(Errand("users", group.id, group.name) for group in users)
        self.then(Errand("members", group.id, group.name) for group in groups if group not in users)

    async def _reading_roles(self) -> list[str]:
        if (await self.api.call(_Mode, f"{V2}/space-role-mode")).mode == "PRE_ROLES":
            return []
        return [role.id for role in await self.api.every(_Role, f"{V2}/space-roles") if READ in role.space_permissions]

    async def audience(self, errand: Errand) -> None:
        path, roles = f"{V2}/spaces/{errand.id}", errand.data or []
        permissions = await self.api.every(_Permission, f"{path}/permissions")
        assignments = await self.api.every(_Assignment, f"{path}/role-assignments") if roles else []
        holders = [(each.principal.type, each.principal.id) for each in permissions if str(each.operation) == READ]
        holders += [(a.principal.principal_type, a.principal.principal_id) for a in assignments if a.role_id in roles]
        members = []
        for kind, name in holders:
            match kind.lower():
                case "user":
                    members.append(self.names.account(name))
                case "group":
                    members.append(self.names.group(name))
                case "access_class" if name in CLASSES:
                    members.append(self.names.of(CLASSES[name]))
                case "role" if name in roles:
                    pass  # Its holders are among the assignments.
                case _:
                    self.unknown_grant(errand, f"{kind.lower().replace('_', ' ')} {name}")
        self.add(self.names.space(errand.name), members)

    async def people(self, errand: Errand) -> None:
        path, expand = f"{V1}/group/{errand.id}/membersByGroupId", "operations,isExternalCollaborator"
        try:
            users, following = await self.api.stretch(User, path, errand.at, offsets=True, expand=expand)
        except Rejected as error:
            return self.unreadable_group(errand, error)
        users = [user for user in users if user.id]
        self.add(self.names.group(errand.id), (self.names.account(user.id) for user in users))
        self.go_on(errand, following)
        # Guests get in through a group that need not be listed as giving access.
        admitted = {
            user.id: user
            for user in users
            if errand.kind == "users" or (_is_guest(user) and USE in map(str, user.operations or ()))
        }
        return await self._admit(admitted) if admitted else None

    async def _admit(self, members: dict[str, User]) -> None:
        try:
            profiles = await self.api.call(Results[User], f"{V2}/users-bulk", {"accountIds": list(members)})
        except Rejected as error:
            raise SourceError(f"{error}: the account must be allowed to view user profiles") from None
        for user in profiles.results:
            if user.id in members and user.account_status == "active" and user.account_type != "app":
                account = [self.names.account(user.id)]
                self.add_account(user, self.supplied.holders(user.id, user.email or members[user.id].email))
                self.add(self.names.site, account)
                self.add(self.names.of("licensed"), [] if _is_guest(user) or _is_guest(members[user.id]) else account)


def _is_guest(user: User) -> bool:
    return bool(user.is_guest or user.is_external_collaborator)
