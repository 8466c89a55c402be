import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pytest
from jsonschema import validate as validate_reply
from openapi_spec_validator import validate

from sluice.api.http.routes import KEEPING, READING
from sluice.store.cluster import Cluster
from tests.support.api import Client, key_for, serving
from tests.support.command import process
from tests.support.servers import Answer, page


@pytest.fixture
def api(cluster, serve):
    return serve(serving(cluster, cors="https://www.example.com"))


@pytest.fixture
def key(office, sluice):
    office.set_up(open="everyone", hr={"allow": "boss@example.com"})
    for name, year, team in (("apple", 2020, "red"), ("apricot", 2022, "red"), ("banana", 2021, "blue")):
        path = Path("open", f"{name}.html")
        path.write_text(page("fruit <b>&lt;i&gt;", title=f"{name} pie", head=f'<meta name="team" content="{team}">'))
        os.utime(path, ((year - 1970) * 31_557_600 + 1e6,) * 2)
    sluice.sync()
    return key_for("ann")


def test_filters_facets_sorting_and_paging(api, key):
    def names(query):
        return [title.split()[0] for title in api.titles(f"q=fruit&{query}", key)]

    assert names("sort=newest") == ["apricot", "banana", "apple"] == names("sort=oldest")[::-1]
    assert names("sort=title&size=2&page=2&audience=&index=") == ["banana"]
    assert names("since=2021-01-01&until=2021-12-31") == names("filter=team=Blue") == ["banana"]
    found = api.get("/search?filter=team=blue&facet=team,content_type&facet=modified&facet=a(b", key).json()
    assert found["facets"] == {
        "team": [{"value": "red", "count": 2}, {"value": "blue", "count": 1}],
        "content_type": [{"value": "text/html", "count": 1}],
        "modified": [],
        "a(b": [],
    }
    assert api.titles("filter=modified=week", key) == ["open.txt"]
    assert api.get("/search?q=fruit", key).json()["hits"][0]["snippet"] == "<mark>fruit</mark> &lt;i&gt;"
    suggested = api.get("/suggest?q=PIE+ap", key).json()["suggestions"]
    assert [suggestion["title"] for suggestion in suggested] == ["apple pie", "apricot pie"]


def test_a_hidden_document_answers_as_a_missing_one_and_no_reply_holds_an_acl(api, key, sluice):
    ids = {hit["_source"]["title"]: hit["_id"] for hit in sluice.hits()}
    hidden, missing = (api.get(f"/documents/{name}", key) for name in (ids["hr.txt"], "0" * 32))
    assert (hidden.status, hidden.data, set(hidden.headers)) == (404, missing.data, set(missing.headers))
    boss = key_for("boss")
    targets = [f"/documents/{ids['hr.txt']}", "/search?q=hr&facet=sluice.gate_0,sluice.deny,sluice.own"]
    for reply in (api.get(target, boss).data.decode() for target in targets):
        assert ("hr report" in reply.replace("<mark>hr</mark>", "hr"), "boss@" in reply, "score" in reply) == (
            True,
            False,
            False,
        )
    assert api.titles("filter=sluice.gate_0=user:boss@example.com", boss) == []


def test_callers_cannot_send_queries_or_name_other_indexes(api, key, cluster):
    for index in ("sluice-state", "sluice-identity", f"{cluster.prefix}sluice-identity", "*", "_all", "../_cat"):
        assert api.titles(f"index={index}", key) == []
    assert api.titles(f"q={quote(json.dumps({'match_all': {}}))}", key) == api.titles("q=title:*", key) == []
    bad = [
        "source={}",
        "size=101",
        "size=x",
        "page=0",
        "sort=_score",
        "q=a&q=b",
        "filter=x",
        "since=0",
        "q=" + "x" * 1001,
    ]
    bad += ["size=100&page=101", "filter=modified=now", "&".join(["filter=a=b"] * 51)]
    assert [query for query in bad if api.get(f"/search?{query}", key).status != 400] == []
    assert api.get("/search?q=" + "x" * 20_000, key).status == 414
    odd = ["/search?q=%ff%00", "/search?since=0001-01-01&until=9999-12-31", "/suggest?q=", "/search?facet=é%5C%22"]
    assert [target for target in odd if api.get(target, key).status != 200] == []


def test_the_replies_match_the_openapi_description(api, key):
    described = api.get("/openapi.json").json()
    validate(described)
    document = api.get("/search", key).json()["hits"][0]["id"]
    targets = {"/search": "/search?facet=lang", "/suggest": "/suggest?q=a", "/documents/{id}": f"/documents/{document}"}
    for path, target in targets.items():
        schema = described["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        validate_reply(api.get(target, key).json(), schema | {"components": described["components"]})


def test_every_route_that_is_described_as_closed_refuses_a_stranger(api, key):
    for route in READING + KEEPING:
        target = route.path.format(id="0" * 32, email="ann@example.com") + "?q=a" * (route.path == "/suggest")
        assert api.call(route.method, target).status == (200 if route.caller == "anyone" else 401), route.path


def test_requests_at_once_never_get_each_others_results(api, key):
    keys = [key, key_for("boss")] * 100
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda one: len(api.titles("q=report", one)), keys)) == [1, 2] * 100


def test_cors_is_for_the_configured_origins_only(api, key, cluster, serve):
    def allowed(client, method, origin):
        return client.call(method, "/search", key, Origin=origin).headers.get("Access-Control-Allow-Origin")

    ours = "https://www.example.com"
    assert [allowed(api, method, ours) for method in ("GET", "OPTIONS")] == [ours, ours]
    assert "X-Api-Key" in api.call("OPTIONS", "/search", Origin=ours).headers["Access-Control-Allow-Headers"]
    assert allowed(api, "GET", f"{ours}.example.net") is allowed(serve(serving(cluster)), "GET", ours) is None


def test_each_caller_has_a_rate_limit_of_their_own(key, cluster, serve):
    api = serve(serving(cluster, rateLimit=2))
    for caller, status in ((key, 200), ("wrong", 401)):
        assert [api.get("/search", caller).status for _ in range(3)] == [status, status, 429]
    assert int(api.get("/search", key).headers["Retry-After"]) > 0
    assert api.get("/search", key_for("bob")).status == 200


def test_a_failure_of_the_cluster_tells_the_caller_nothing_about_it(key, proxy, cluster, serve, caplog):
    api = serve(serving(Cluster(proxy.url, cluster.prefix)))
    proxy.intercept = lambda seen: "_search" in seen.path and Answer('{"error": "secret detail"}', 500)
    reply = api.get("/search", key)
    assert (reply.status, b"secret" in reply.data, "secret" in caplog.text, key in caplog.text) == (
        503,
        False,
        True,
        False,
    )


def test_two_commands_give_a_public_site_a_search_endpoint(sluice, site, key):
    with process("serve", "--port", 0, "--cors", "*") as server:
        try:
            api = Client(server.stderr.readline().split()[1])
            assert api.get("/search").status == 401
            site.pages["/"] = page("public report")
            sluice.crawl(site.url, "--public", index="site")
            assert api.titles("q=report") == ["public report"]
            assert api.get("/search", "wrong").status == 401
            assert api.get("/search", Origin="https://a.example").headers["Access-Control-Allow-Origin"]
        finally:
            server.terminate()
