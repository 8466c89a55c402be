"""Confluence Data Center, under a context path."""

from urllib.parse import quote_plus

from tests.support.servers import Answer, redirect
from tests.worlds.confluence.server import TOKEN, Confluence, route
from tests.worlds.confluence.wiki import Account, Group
from tests.worlds.vendor import Refused

API = "/rest/api"


class DataCenter(Confluence):
    context = "/confluence"
    site_url = "https://wiki.example.com/confluence"
    authorization = f"Bearer {TOKEN}"

    def __init__(self, wiki):
        super().__init__(wiki)
        self.lists_emails = False
        self.unlisted = []  # Accounts that the list of all accounts leaves out.

    def entry(self, **scan):
        auth = {"method": "ApiKey", "credentials": {"apiKey": "WIKI_TOKEN"}}
        return {"type": "confluence", "auth": auth, "scan": {"baseurl": f"{self.url}/confluence/"} | scan}

    def answer(self, seen):
        answer = super().answer(seen)
        answer.headers.setdefault("Retry-After", "0")  # As on every reply, once rate limiting is switched on.
        return answer

    def path_of(self, template):
        return self.context + template

    def bypasses_restrictions(self, ask):
        return self.wiki.super_group.holds(ask.account)

    def page_path(self, node):
        return f"/display/{node.space.key}/{quote_plus(node.title)}"

    def user(self, account, expand=()):
        user = {"type": "known", "username": account.name, "userKey": account.id, "displayName": account.name.title()}
        if self.lists_emails and not account.hides_email:
            user["email"] = account.email
        return user | ({"status": "current" if account.active else "deactivated"} if "status" in expand else {})

    def group(self, group):
        return {"type": "group", "name": group.name}

    def _need_admin(self, ask, status=403):
        if not (ask.sees_all or self.wiki.admins.holds(ask.account)):
            raise Refused(status if ask.account else 401)

    def _spaces(self, ask):
        return [each for each in self.wiki.spaces if ask.sees_all or self.wiki.may_view(ask.account, each)]

    def _contents(self, ask, nodes):
        expand = ask.many("expand")
        most = 50 if "body.storage" in expand else 200
        return self.by_offset(ask, nodes, lambda node: self.content(node, expand), most=most)

    @route(f"{API}/user/current")
    def current(self, ask):
        return self.current_user(ask)

    @route(f"{API}/space")
    def spaces(self, ask):
        return self.by_offset(ask, self._spaces(ask), self.space_v1, most=500)

    @route(f"{API}/content/scan")
    def scan(self, ask):
        kind, key, expand = ask.get("type", "page"), ask.get("spaceKey"), ask.many("expand")
        nodes = [node for node in self.wiki.nodes.values() if node.type == kind and node.space.key == key]
        nodes = [node for node in nodes if node.status == ask.get("status", "current") and self.sees(ask, node)]
        most = 50 if "body.storage" in expand else 200
        return self.by_cursor(ask, nodes, lambda node: self.content(node, expand), lambda node: node.number, most=most)

    @route(f"{API}/content/search")
    def search(self, ask):
        found, order = self.matches(ask)
        page = self._contents(ask, sorted(found, key=order))
        if self.has_empty_pages and page["size"] == page["limit"]:  # A link to a page that may hold nothing.
            page["_links"].setdefault("next", self.link(ask, start=page["start"] + page["size"]))
        return page

    @route(f"{API}/content/{{id}}")
    def one(self, ask, name):
        return self.content(self.node(ask, name), ask.many("expand", "history,space,version"))

    @route(f"{API}/content/{{id}}/child/comment")
    def comments(self, ask, name):
        node = self.node(ask, name)
        comments = self.parts(node, "comment") if ask.get("depth") == "all" else self._roots(node, "comment")
        return self._contents(ask, [each for each in comments if each.place in ask.many("location", "footer")])

    @route(f"{API}/content/{{id}}/child/attachment")
    def attachments(self, ask, name):
        return self._contents(ask, self.parts(self.node(ask, name), "attachment"))

    @route(f"{API}/content/{{id}}/restriction/byOperation/{{operationKey}}")
    def restriction_of(self, ask, name, operation):
        return self.read_restriction(ask, name, operation)

    @route("/download/attachments/{id}/{name}")
    def download(self, ask, page, name):
        if not ask.account:
            return redirect(f"{self.context}/login.action", 302)
        for node in self.parts(self.node(ask, page), "attachment"):
            if node.title == name:
                return self.file(node)
        raise Refused(404)

    @route("/login.action")
    def login(self, _ask):
        return Answer("<title>Log in</title><form>Password</form>")

    @staticmethod
    def _grants(holders, verb, target):
        def subject(holder):
            if isinstance(holder, Account):
                return {"type": "user", "userKey": holder.id}
            # Permissions keep a group's name as it was typed.
            return {"type": "group", "name": holder.name.upper()} if holder else {"type": "anonymous"}

        return [{"operation": {"operationKey": verb, "targetType": target}, "subject": subject(h)} for h in holders]

    def _administered(self, ask, key):
        self._need_admin(ask, 500)
        return next(space for space in self._spaces(ask) if space.key == key)

    @route(f"{API}/space/{{spaceKey}}/permissions")
    def permissions(self, ask, key):
        space = self._administered(ask, key)
        return self._grants(space.exporters, "export", "space") + self._grants(space.viewers, "read", "space")

    @route(f"{API}/space/{{spaceKey}}/permissions/anonymous")
    def anonymous_permissions(self, ask, key):
        return self._grants([None] * self._administered(ask, key).anonymous, "read", "space")

    @route(f"{API}/permissions")
    def global_permissions(self, ask):
        self._need_admin(ask)
        return self._grants(self.wiki.may_use, "use", "application") + self._grants(self.wiki.groups, "create", "space")

    @route(f"{API}/permissions/anonymous")
    def global_anonymous_permissions(self, ask):
        self._need_admin(ask)
        profiles = self._grants([None], "read", "user")
        return profiles + self._grants([None] * self.wiki.anonymous_site, "use", "application")

    @route(f"{API}/group")
    def groups(self, ask):
        return self.by_offset(ask, self.wiki.groups if ask.account else [], self.group, 200)

    def _members(self, name, kind):
        (group,) = [group for group in self.wiki.groups if group.name.lower() == name.lower()]
        return [member for member in group.members if isinstance(member, kind)]

    @route(f"{API}/group/{{groupName}}/member")
    def members(self, ask, name):
        self._need_admin(ask)
        return self.by_offset(ask, self._members(name, Account), lambda each: self.user(each, ask.many("expand")), 200)

    @route(f"{API}/group/{{groupName}}/groupmember")
    def subgroups(self, ask, name):
        return self.by_offset(ask, self._members(name, Group), self.group, 200)

    @route(f"{API}/user/list")
    def users(self, ask):
        accounts = [each for each in self.wiki.accounts if ask.account and each not in self.unlisted]
        return self.by_offset(ask, accounts, lambda each: self.user(each, ask.many("expand")), 100)

    @route(f"{API}/user/memberof")
    def member_of(self, ask):
        (account,) = [each for each in self.wiki.accounts if each.id == ask.get("key")]
        return self.by_offset(ask, [group for group in self.wiki.groups if group.holds(account)], self.group, 200)

    @route("/rest/mobile/1.0/profile/{username}")
    def profile(self, _ask, name):
        (account,) = [each for each in self.wiki.accounts if each.name == name]
        return {"userName": name} | ({} if account.hides_email else {"email": account.email})
