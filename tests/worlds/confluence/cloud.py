"""Confluence Cloud: v2, v1 and the media host."""

from base64 import b64encode
from dataclasses import replace
from urllib.parse import quote_plus

from tests.support.servers import Answer, Site, redirect
from tests.worlds.confluence.server import CREATED, TOKEN, Confluence, route
from tests.worlds.confluence.wiki import ROLES, Account, Group, ago
from tests.worlds.vendor import Refused

V1 = "/wiki/rest/api"


def for_each(template, *kinds):
    """The same operation under each of these collections."""

    def mark(handler):
        for kind in kinds:
            route(template.replace("*", kind))(handler)
        return handler

    return mark


class Cloud(Confluence):
    context = "/wiki"
    site_url = "https://acme.atlassian.net/wiki"
    authorization = "Basic " + b64encode(f"crawler@example.com:{TOKEN}".encode()).decode()

    def __init__(self, wiki):
        super().__init__(wiki)
        self.key_expires = None
        self.offers_admin_key = True
        self.media = Site()
        self.media.otherwise = self._signed_file

    def __enter__(self):
        self.media.__enter__()
        return super().__enter__()

    def __exit__(self, *_):
        self.media.__exit__()
        super().__exit__()

    def entry(self, **scan):
        auth = {"method": "Basic", "credentials": {"username": "crawler@example.com", "password": "WIKI_TOKEN"}}
        return {"type": "confluence", "auth": auth, "scan": {"baseurl": self.url, "deployment": "cloud"} | scan}

    def path_of(self, template):
        return template if template.startswith("/wiki/") else f"/wiki/api/v2{template}"

    def link(self, ask, **changes):
        return self.context * ("/api/v2/" in ask.path) + super().link(ask, **changes)

    def bypasses_restrictions(self, ask):
        return ask.headers["Atl-Confluence-With-Admin-Key"] == "true" and self._has_key()

    def _has_key(self):
        return bool(self.key_expires and self.key_expires > ago(seconds=0))

    def page_path(self, node):
        return f"/spaces/{node.space.key}/pages/{node.id}/{quote_plus(node.title)}"

    def user(self, account):
        email = "" if account.hides_email else account.email
        names = {"accountId": account.id, "displayName": account.name.title(), "email": email}
        return {"type": "known", "accountType": "atlassian", "isExternalCollaborator": account.guest} | names

    def group(self, group):
        return {"type": "group", "name": group.name, "id": group.id}

    def _v2(self, ask, node):
        body = {"id": node.id, "status": node.status, "title": node.title, "_links": self.links(node)}
        body["version"] = {"number": node.version, "createdAt": self.time(node.modified)}
        if node.type in ("page", "blogpost"):
            body |= {"spaceId": str(node.space.id), "createdAt": CREATED}
        if node.type == "page":
            body |= {"parentId": node.parent and node.parent.id, "parentType": node.parent and node.parent.type}
        if node.type != "attachment":
            storage = {"storage": {"representation": "storage", "value": node.text}}
            body["body"] = storage if ask.get("body-format") == "storage" else {}
        return body

    def _page_of(self, ask, entries, render=None):
        """Entries other than content and spaces are paged by their place in the list."""
        if int(ask.get("limit", 25)) > 250:
            raise Refused(400)
        if render:
            return self.by_cursor(ask, entries, render, lambda entry: entry.id)
        return self.by_cursor(ask, list(enumerate(entries)), lambda pair: pair[1], lambda pair: pair[0])

    def _nodes(self, ask, nodes):
        statuses = ask.many("status", "current,archived")
        shown = [node for node in nodes if node.status in statuses and self.sees(ask, node)]
        return self._page_of(ask, shown, lambda node: self._v2(ask, node))

    def _space(self, ask, name):
        for space in self.wiki.spaces:
            if str(space.id) == name and self.wiki.may_view(ask.account, space):
                return space
        raise Refused(404)

    @staticmethod
    def _collection(ask, position):
        return ask.path.split("/")[position].removesuffix("s")

    @route("/spaces")
    def spaces(self, ask):
        def render(space):
            return {"id": str(space.id), "key": space.key, "name": f"The {space.key} space", "status": space.status}

        return self._page_of(ask, [each for each in self.wiki.spaces if self.wiki.may_view(ask.account, each)], render)

    @for_each("/spaces/{id}/*", "pages", "blogposts")
    def in_space(self, ask, name):
        space, kind = self._space(ask, name), self._collection(ask, -1)
        return self._nodes(
            ask, [node for node in self.wiki.nodes.values() if node.type == kind and node.space is space]
        )

    @for_each("/*", "pages", "blogposts")
    def by_ids(self, ask):
        nodes = filter(None, map(self.wiki.nodes.get, ask.many("id")))
        return self._nodes(ask, [node for node in nodes if node.type == self._collection(ask, -1)])

    @for_each("/*/{id}", "pages", "blogposts")
    def one(self, ask, name):
        return self._v2(ask, self.node(ask, name, self._collection(ask, -2)))

    @for_each("/*/{id}/ancestors", "pages", "folders", "whiteboards", "databases", "embeds")
    def ancestors(self, ask, name):
        nearest = self.node(ask, name, self._collection(ask, -3)).ancestors[-self.limit(ask, 25, 250) :]
        return {"results": [{"id": node.id, "type": node.type} for node in nearest]}

    @for_each("/*/{id}/attachments", "pages", "blogposts")
    def attachments(self, ask, name):
        return self._nodes(ask, self.parts(self.node(ask, name, self._collection(ask, -3)), "attachment"))

    @for_each("/*/{id}/footer-comments", "pages", "blogposts")
    @for_each("/*/{id}/inline-comments", "pages", "blogposts")
    def root_comments(self, ask, name):
        comments = self._roots(self.node(ask, name, self._collection(ask, -3)), "comment")
        return self._nodes(ask, [each for each in comments if f"/{each.place}-comments" in ask.path])

    @for_each("/*-comments/{id}/children", "footer", "inline")
    def replies_to(self, ask, name):
        comment = self.node(ask, name, "comment")
        if f"/{comment.place}-comments" not in ask.path:
            raise Refused(404)
        return self._nodes(ask, [each for each in self.parts(comment.parent, "comment") if each.reply_to is comment])

    @route("/spaces/{id}/permissions")
    def permissions(self, ask, name):
        space = self._space(ask, name)
        grants = [(each, "export", "space") for each in space.exporters] + [
            (e, "read", "page") for e in space.exporters
        ]
        grants += [(each, "read", "space") for each in space.viewers]
        return self._page_of(
            ask,
            [
                {
                    "id": str(number),
                    "principal": {"type": "user" if isinstance(holder, Account) else "group", "id": holder.id},
                    "operation": {"key": key, "targetType": target},
                }
                for number, (holder, key, target) in enumerate(grants)
            ],
        )

    @route("/space-role-mode")
    def role_mode(self, _ask):
        return {"mode": "ROLES_TRANSITION" if self.wiki.has_roles else "PRE_ROLES"}

    @route("/space-roles")
    def roles(self, ask):
        self._need_roles()
        return self._page_of(ask, [{"id": name, "name": name, "spacePermissions": ROLES[name]} for name in ROLES])

    @route("/spaces/{id}/role-assignments")
    def role_assignments(self, ask, name):
        def principal(holder):
            kind = {Account: "USER", Group: "GROUP", str: "ACCESS_CLASS"}[type(holder)]
            return {"principalType": kind, "principalId": getattr(holder, "id", holder)}

        self._need_roles()
        space = self._space(ask, name)
        roles = space.roles + [("anonymous-users", "viewer")] * space.anonymous
        return self._page_of(ask, [{"principal": principal(holder), "roleId": role} for holder, role in roles])

    def _need_roles(self):
        if not self.wiki.has_roles:
            raise Refused(404)

    @route("/users-bulk", "POST")
    def users(self, ask):
        if not 1 <= len(ask.body["accountIds"]) <= 250:
            raise Refused(400)
        accounts = [each for each in self.wiki.accounts if each.id in ask.body["accountIds"]]
        statuses = {True: "active", False: "inactive"}
        return {"results": [self.user(each) | {"accountStatus": statuses[each.active]} for each in accounts]}

    @route("/admin-key")
    def admin_key(self, ask):
        if not self._has_key():
            raise Refused(404)
        return {"accountId": ask.account.id, "expirationTime": self.time(self.key_expires)}

    @route("/admin-key", "POST")
    def issue_admin_key(self, ask):
        if not (ask.account and self.offers_admin_key):
            raise Refused(404)
        self.key_expires = ago(minutes=-min(60, ask.body.get("durationInMinutes") or 10))
        return self.admin_key(ask)

    @route(f"{V1}/user/current")
    def current(self, ask):
        return self.current_user(ask)

    @route(f"{V1}/content/search")
    def search(self, ask):
        found, order = self.matches(replace(ask, sees_all=False))  # CQL takes no notice of the admin key.
        expand = ask.many("expand")
        most = 50 if "body.storage" in expand else 250
        page = self.by_cursor(ask, found, lambda node: self.content(node, expand), order, most=most)
        return page | {"size": len(page["results"])}

    @route(f"{V1}/content/{{id}}/restriction/byOperation/{{operationKey}}")
    def restriction_of(self, ask, name, operation):
        return self.read_restriction(ask, name, operation)

    @route(f"{V1}/group")
    def groups(self, ask):
        kinds = {None: self.wiki.groups, "user": self.wiki.may_use, "admin": [self.wiki.admins], "site-admin": []}
        groups = sorted(kinds[ask.get("accessType")], key=lambda group: group.name) if ask.account else []
        return self.by_offset(ask, groups, self.group, 200)

    @route(f"{V1}/group/{{groupId}}/membersByGroupId")
    def members(self, ask, name):
        def render(account):
            operations = [{"operation": "use", "targetType": "application"}] * self.wiki.may_enter(account)
            return self.user(account) | ({"operations": operations} if "operations" in ask.many("expand") else {})

        if int(ask.get("limit", 200)) > 200:
            raise Refused(400)
        (group,) = [group for group in self.wiki.groups if group.id == name]
        return self.by_offset(ask, group.members, render, 200)

    @route("/wiki/download/attachments/{id}/{name}")
    def retired_download(self, *_):
        raise Refused(401)

    @route(f"{V1}/content/{{id}}/child/attachment/{{attachmentId}}/download")
    def download(self, ask, page, name):
        if self.node(ask, name, "attachment").parent.id != page:
            raise Refused(404)
        return redirect(f"{self.media.url}/file/{name}?token=signed", 302)

    def _signed_file(self, seen):
        if seen.headers["Authorization"]:
            return Answer(status=400)
        with self._busy:
            return self.file(self.wiki.nodes[seen.path.removeprefix("/file/").removesuffix("?token=signed")])
