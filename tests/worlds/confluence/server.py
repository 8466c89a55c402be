"""What the two simulators share: routing, paging, CQL, restrictions and the first API's shapes."""

import json
import re
import threading
from base64 import b64decode, b64encode
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from urllib.parse import parse_qs, quote, unquote, urlencode, urlsplit

from tests.support.servers import Answer, Server
from tests.worlds.confluence.wiki import Account, Group, ago
from tests.worlds.vendor import Refused, as_json

TOKEN = "confluence-secret"


@dataclass
class Ask:
    path: str
    query: dict
    body: object
    headers: object
    account: Account | None
    sees_all: bool = False

    def get(self, name, default=None):
        return self.query.get(name, [default])[0]

    def many(self, name, *default):
        return [part for value in self.query.get(name, default) for part in value.split(",")]


def route(template, method="GET"):
    """The template is the path as Atlassian's specification spells it."""

    def mark(handler):
        handler.routes = [*getattr(handler, "routes", ()), (method, template)]
        return handler

    return mark


def within(expand, name):
    """What is expanded inside `name`, or None if that is not expanded."""
    inner = [each[len(name) + 1 :] for each in expand if each == name or each.startswith(name + ".")]
    return inner or None


class Confluence(Server):
    context = ""

    def __init__(self, wiki):
        super().__init__()
        self.wiki = wiki
        self.cap = 10_000  # Lowers every limit on a page's size.
        self.zone = timezone(timedelta(hours=-8))  # In which CQL's times are read.
        self.accepts_token = True
        self.refuses_every = 0
        self.has_empty_pages = False
        self.intercept = lambda _ask: None  # Called before each reply. It may edit the wiki, or give an Answer.
        self.downloads = 0
        self.replies = None  # Set to a list to keep them.
        self._busy, self._count, self._refused = threading.Lock(), 0, set()
        handlers = [getattr(self, name) for name in dir(type(self)) if hasattr(getattr(type(self), name), "routes")]
        routes = [(method, template, each) for each in handlers for method, template in each.routes]
        self._routes = [
            (method, template, re.compile(re.sub(r"\{\w+\}", "([^/]+)", self.path_of(template))), handler)
            for method, template, handler in sorted(routes, key=lambda each: each[1].count("{"))
        ]

    def answer(self, seen):
        address = urlsplit(seen.path)
        is_known = self.accepts_token and seen.headers["Authorization"] == self.authorization
        body = json.loads(seen.body or "null")
        ask = Ask(address.path, parse_qs(address.query), body, seen.headers, self.wiki.crawler if is_known else None)
        with self._busy:
            self._count += 1
            if self.refuses_every and self._count % self.refuses_every == 0 and seen.path not in self._refused:
                self._refused.add(seen.path)
                return Answer(status=429, headers={"Retry-After": "0"})
            if answer := self.intercept(ask):
                return answer
            ask.sees_all = is_known and self.bypasses_restrictions(ask)
            try:
                return self._dispatch(seen.method, ask)
            except Refused as refused:
                return as_json({"statusCode": refused.args[0], "message": "refused"}, refused.args[0])

    def _dispatch(self, verb, ask):
        for method, template, pattern, handler in self._routes:
            if method == verb and (match := pattern.fullmatch(ask.path)):
                reply = handler(ask, *map(unquote, match.groups()))
                if isinstance(reply, Answer):
                    return reply
                if self.replies is not None:
                    self.replies.append((method, template, ask, reply))
                return as_json(reply)
        raise Refused(404)

    def sees(self, ask, node):
        is_theirs = node.status != "draft"  # Drafts here are other people's.
        return is_theirs and (ask.sees_all or self.wiki.can_read(ask.account, node))

    def node(self, ask, name, *kinds):
        node = self.wiki.nodes.get(name)
        if not node or node.status == "trashed" or not self.sees(ask, node) or (kinds and node.type not in kinds):
            raise Refused(404)
        return node

    def parts(self, node, kind):
        return [each for each in self.wiki.under[node] if each.type == kind and each.status == "current"]

    def limit(self, ask, default, most):
        return min(int(ask.get("limit", default)), most, self.cap)

    def link(self, ask, **changes):
        return f"{ask.path.removeprefix(self.context)}?{urlencode(ask.query | changes, doseq=True)}"

    def by_offset(self, ask, entries, render, default=25, most=200):
        start, limit = int(ask.get("start", 0)), self.limit(ask, default, most)
        results = list(map(render, entries[start : start + limit]))
        # The link goes by the limit that was asked for, so following it skips entries.
        following = {"next": self.link(ask, start=start + int(ask.get("limit", default)))}
        links = following if start + limit < len(entries) else {}
        return {"results": results, "start": start, "limit": limit, "size": len(results), "_links": links}

    def by_cursor(self, ask, entries, render, key, default=25, most=250):
        after, was_empty = json.loads(b64decode(ask.get("cursor"))[3:]) if ask.get("cursor") else (None, False)
        rest = sorted((entry for entry in entries if after is None or key(entry) > after), key=key)
        is_empty = self.has_empty_pages and rest and not was_empty and self._count % 7 == 0
        page = [] if is_empty else rest[: self.limit(ask, default, most)]
        links = {}
        if len(page) < len(rest):
            position = json.dumps([key(page[-1]) if page else after, not page]).encode()
            links["next"] = self.link(ask, cursor=b64encode(b"\xfb\xef\xff" + position).decode())  # Begins "++//".
        return {"results": list(map(render, page)), "_links": links}

    def matches(self, ask):
        """The index decides what matches, and the database what is shown of it."""
        cql, _, order = ask.get("cql").partition(" order by ")
        tests = [self._clause(clause) for clause in cql.split(" and ")]
        index, nodes = self.wiki.index, self.wiki.nodes
        found = [nodes[name] for name in index if name in nodes and all(test(nodes[name]) for test in tests)]
        found = [each for each in found if self.wiki.is_live(each) and self.sees(ask, each)]
        sign = {"": 0, "lastmodified asc": 1, "lastmodified desc": -1}[order]
        return found, lambda node: [sign * index[node.id][0].timestamp(), node.number]

    def _clause(self, clause):
        index = self.wiki.index
        if match := re.fullmatch(r'lastmodified >= "(\d{4}-\d\d-\d\d \d\d:\d\d)"', clause):
            bound = datetime.fromisoformat(match[1]).replace(tzinfo=self.zone)
            return lambda node: index[node.id][0] >= bound
        if match := re.fullmatch(r'space = "((?:[^"\\]|\\.)+)"', clause):
            key = re.sub(r"\\(.)", r"\1", match[1])
            return lambda node: index[node.id][1].key == key
        if match := re.fullmatch(r"(id|type|container) (?:= (\w+)|in \(([\w, ]+)\))", clause):
            values = set(re.findall(r"\w+", match[2] or match[3]))
            if match[1] == "container":
                return lambda node: node.type in ("comment", "attachment") and node.parent.id in values
            return lambda node: getattr(node, match[1]) in values
        raise Refused(400)

    def content(self, node, expand):
        body = {"id": node.id, "type": node.type, "status": node.status, "title": node.title}
        labels = [{"prefix": "global", "name": name, "id": "1", "label": name} for name in node.labels]
        expansions = {
            "version": lambda _: {"number": node.version, "when": self.time(node.modified), "minorEdit": False},
            "history": lambda _: {"latest": True, "createdDate": CREATED, "createdBy": self.user(self.wiki.crawler)},
            "space": lambda _: self.space_v1(node.space),
            "body": lambda _: {"storage": {"value": node.text, "representation": "storage"}},
            "metadata": lambda _: {"labels": _listed(labels, 0, 200)},
            "ancestors": lambda inner: self._ancestors(node, inner),
            "container": lambda _: (
                self.content(node.parent, []) if node.type in ("comment", "attachment") else self.space_v1(node.space)
            ),
            "children": lambda inner: {
                kind: _listed([self.content(each, more) for each in self._roots(node, kind)], 0, min(25, self.cap))
                for kind in ("attachment", "comment")
                if (more := within(inner, kind))
            },
            "restrictions": lambda inner: {
                name: self.restriction(node, name, more, 0, min(200, self.cap))
                for name in ("read", "update")
                if (more := within(inner, name))
            },
        }
        body |= {name: make(inner) for name, make in expansions.items() if (inner := within(expand, name))}
        return body | {"_links": self.links(node)}

    def _roots(self, node, kind):
        return [each for each in self.parts(node, kind) if not each.reply_to]

    def _ancestors(self, node, expand):
        if within(expand, "restrictions") and any(each.status in ("draft", "trashed") for each in node.ancestors):
            raise Refused(404)
        return [self.content(each, expand) for each in node.ancestors]

    def restriction(self, node, operation, expand, start, limit):
        """Its own only: nothing here tells of what it inherits."""
        holders = node.readers if operation == "read" else node.editors
        lists = {
            "user": [self.user(each) for each in holders if isinstance(each, Account)],
            "group": [self.group(each) for each in holders if isinstance(each, Group)],
        }
        shown = {kind: _listed(lists[kind], start, limit) for kind in lists if f"restrictions.{kind}" in expand}
        return {"operation": operation, "restrictions": shown, "_expandable": {}, "_links": {}}

    def read_restriction(self, ask, name, operation):
        start, limit = int(ask.get("start", 0)), self.limit(ask, 100, 200)
        return self.restriction(self.node(ask, name), operation, ask.many("expand"), start, limit)

    def current_user(self, ask):
        user = self.user(ask.account) if ask.account else {"type": "anonymous", "displayName": "Anonymous"}
        return user | {"_links": {"base": self.site_url, "context": self.context}}

    def space_v1(self, space):
        names = {"id": space.id, "key": space.key, "name": f"The {space.key} space"}
        return names | {"type": "global", "status": space.status, "_expandable": {}, "_links": {}}

    def links(self, node):
        if node.type != "attachment":
            return {"webui": self.page_path(node)}
        preview = quote(f"/{node.parent.id}/{node.number}/{node.title}", safe="")
        return {
            "webui": f"/pages/viewpageattachments.action?pageId={node.parent.id}&preview={preview}",
            "download": f"/download/attachments/{node.parent.id}/{quote(node.title)}?version={node.version}&api=v2",
        }

    def time(self, moment):
        return moment.astimezone(UTC if self.wiki.is_cloud else self.zone).isoformat(timespec="milliseconds")

    def file(self, node):
        self.downloads += 1
        return Answer(node.text, headers={"Content-Type": "text/plain", "Content-Disposition": "attachment"})


CREATED = ago(days=4000).replace(microsecond=0).isoformat()


def _listed(entries, start, limit):
    """A list inside another reply, which is cut without a link to the rest."""
    results = entries[start : start + limit]
    return {"results": results, "start": start, "limit": limit, "size": len(results), "_links": {}}
