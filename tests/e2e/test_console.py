"""`serve --console`, and `console` against a stand-in for the API server."""

import json
import random
import stat

import pytest
import yaml

from support import graphql_server, grpc_server, manifests, web
from support.backend import Reply
from support.console import Browser, Console
from support.paths import BINARY
from support.process import Process
from support.waiting import eventually

CODE_MODE = ["search_tools", "get_api_types", "execute_code"]
SHOP = manifests.openapi(
    {
        f"/{noun}{suffix}": {method: {"tags": [noun]} for method in ("get", "delete")}
        for noun in ("orders", "users", "stock")
        for suffix in ("", "/old")
    }
)
NAMES = [f"{method.upper()} {path}" for path, item in SHOP["paths"].items() for method in item]
FLAGS = ("--console", "--no-open")


@pytest.fixture(scope="module")
def browser():
    with Browser() as running:
        yield running


@pytest.fixture(scope="module")
def shop(module_toolgate, module_backend):
    """For tests that save nothing."""
    server = module_toolgate.serve(SHOP, module_backend.url, *FLAGS, "--log-level=trace")
    return server, Console(server)


def listed(server):
    return server.client().send("tools/list").json()["result"]["tools"]


def names(server):
    return [tool["name"] for tool in listed(server)]


def size(server):
    return len(json.dumps(listed(server), separators=(",", ":"), ensure_ascii=False).encode())


def offered(console, rules, picks):
    chosen = console.ask("choose", rules=rules, picks=picks)
    found = {
        name for name, state in zip(NAMES, chosen["states"], strict=True) if state == "offered"
    }
    return chosen["choices"], found


def test_only_the_links_token_opens_the_data(shop, browser):
    server, console = shop
    for token in None, "", console.token[:-1], console.token + "x":
        headers = {} if token is None else {"Authorization": f"Bearer {token}"}
        for path in "overview", "session", f"overview?token={console.token}":
            assert web.request("POST", f"{console.base}/api/{path}", b"{}", headers).status == 401
    assert "Open the link" in browser.play("overview", console.base + "/")["text"]
    seen = browser.play("overview", console.link)
    assert server.url in seen["rows"][0]
    assert console.token not in seen["address"] + server.stderr
    assert console.base.startswith("http://127.0.0.1:")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_another_host_or_origin_is_refused_even_with_the_token(shop, headers):
    _, console = shop
    headers = {"Authorization": f"Bearer {console.token}", **headers}
    assert web.request("POST", f"{console.base}/api/overview", b"{}", headers).status == 403
    assert web.get(console.base + "/", headers).status == 403


def test_the_page_may_load_nothing_from_elsewhere(shop):
    headers = web.get(shop[1].base + "/").headers
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert headers["Referrer-Policy"] == "no-referrer"


def test_the_browser_is_given_a_token_that_works_once(toolgate, backend, tmp_path):
    opener, opened = tmp_path / "opener", tmp_path / "opened"
    opener.write_text(f'#!/bin/sh\nprintf %s "$1" > {opened}\n')
    opener.chmod(0o700)
    console = Console(toolgate.serve(SHOP, backend.url, "--console", env={"BROWSER": str(opener)}))
    link = eventually(lambda: opened.exists() and opened.read_text())
    lasting, console.token = console.token, link.partition("#token=")[2]
    assert console.token != lasting
    assert console.ask("session") == {"token": lasting}
    assert console.send("session").status == 401


def test_a_failing_exposition_shows_its_cause(toolgate, backend):
    documents = [
        *manifests.exposed(SHOP, backend.url),
        *manifests.exposed("not: [a description", backend.url, name="unread"),
        *manifests.exposed(SHOP, backend.url, name="keyless", apiKey=True),
    ]
    console = Console(toolgate.serve_manifests(documents, *FLAGS))
    rows = {row["name"]: row for row in console.ask("overview")["expositions"]}
    assert [row["health"] for row in rows.values()] == ["ready", "failing", "failing"]
    assert "Service unread: spec.inline" in rows["unread"]["cause"]
    assert "keyless-api-key" in rows["keyless"]["cause"]
    assert console.send("operations", name="unread").status == 502
    before = console.ask("plan", name="unread")["choices"]
    console.ask("save", name="unread", before=before, after={**before, "toolExposureMode": "CODE"})


def test_the_keyboard_alone_changes_a_plan(toolgate, backend, browser):
    server = toolgate.serve(SHOP, backend.url, *FLAGS)
    seen = browser.play("byKeyboard", Console(server).link, "delete users")
    assert seen["outcome"] == f"Saved to {server.manifest}."
    assert seen["unnamed"] is None
    plan = list(yaml.safe_load_all(server.manifest.read_text()))[1]["spec"]
    assert plan["excludedOperations"] == ["DELETE /users/old"]
    assert names(server) == CODE_MODE
    assert seen["chart"]["CODE"] == size(server)


def test_the_chart_has_the_sizes_that_are_served(toolgate, backend):
    custom = {"description": "Counts", "input": {"type": "object"}, "script": "return 1"}
    spec = {"service": {"name": "api"}, "customTools": {"count": custom}}
    documents = manifests.exposed(
        SHOP, backend.url, structuredOutput=True, credential={"token": "t"}
    )
    server = toolgate.serve_manifests(
        [*documents, manifests.resource("CustomTools", "own", spec)], *FLAGS
    )
    console = Console(server)
    for cost in console.ask("cost", choices={"includedTags": ["users"]}):
        assert console.save(toolExposureMode=cost["mode"], includedTags=["users"]).status == 200
        assert (cost["tools"], cost["bytes"]) == (len(names(server)), size(server))
    assert "count" in names(server)


def test_ticks_give_rules_that_offer_just_those_and_keep_patterns(shop):
    _, console = shop
    chance = random.Random(1)
    patterns = ["GET *", "DELETE *", "* /users*", "*/old"]
    for _ in range(150):
        rules = {
            field: chance.sample(patterns + NAMES[:4], chance.choice([0, 0, 1, 2]))
            for field in ("includedOperations", "excludedOperations")
        }
        rules["excludedTags"] = chance.choice([[], ["stock"]])
        odds = chance.choice([0, 0.5, 1])
        picks = {
            name: chance.random() < odds for name in chance.sample(NAMES, chance.randint(0, 12))
        }
        locked = {name for name in NAMES if "stock" in name and rules["excludedTags"]}
        _, before = offered(console, rules, {})
        wanted = {name for name in NAMES if picks.get(name, name in before)} - locked
        after, shown = offered(console, rules, picks)
        assert shown == offered(console, after, {})[1] == wanted, (rules, picks)
        for field, entries in rules.items():
            assert set(entries) - set(NAMES) <= set(after[field]), (rules, picks)


def test_a_path_with_a_star_is_withheld_alone(toolgate, backend):
    description = manifests.openapi({path: {"get": {}} for path in ("/f/*", "/f/a", "/g")})
    server = toolgate.serve(description, backend.url, *FLAGS)
    console = Console(server)
    console.save(**console.ask("choose", rules={}, picks={"GET /f/*": False})["choices"])
    assert names(server) == ["get_f_a", "get_g"]


@pytest.mark.parametrize("rules", [{}, {"includedOperations": ["GET /users"]}])
def test_choosing_nothing_offers_nothing(toolgate, backend, rules):
    server = toolgate.serve(SHOP, backend.url, *FLAGS, **rules)
    console = Console(server)
    for picks, tools in [
        (dict.fromkeys(NAMES, False), []),
        ({"GET /stock": True}, ["get_stock"]),
    ]:
        after, _ = offered(console, console.ask("plan")["choices"], picks)
        assert console.save(**after).status == 200
        assert names(server) == tools


HEAD = "apiVersion: reshapr.io/v1alpha1\nkind: ConfigurationPlan  # é\nmetadata: {name: api}\n"
BLOCK = HEAD + "spec:\n    service: {name: api}\n    backendEndpoint: http://shop.invalid # here\n"
JSON_PLAN = """{
  "apiVersion": "reshapr.io/v1alpha1", "kind": "ConfigurationPlan", "metadata": {"name": "api"},
  "spec": {
    "backendEndpoint": "http://shop.invalid",%s
    "service": {"name": "api"}
  }
}"""
FOLDED = (
    HEAD + "spec:\n  backendEndpoint: >-\n    http://shop.invalid\n%s  service:\n    name: api\n"
)
LIST = "    includedOperations: # why\n    # reads\n    - GET * # all\n    - DELETE /users\n"
CODE = {"toolExposureMode": "CODE"}
EDITS = [
    (BLOCK, CODE, BLOCK + "    toolExposureMode: CODE\n"),
    (BLOCK[:-1], CODE, BLOCK + "    toolExposureMode: CODE"),
    (
        BLOCK + "    toolExposureMode: 'TOOLS' # a\n",
        CODE,
        BLOCK + "    toolExposureMode: 'CODE' # a\n",
    ),
    (
        BLOCK + LIST + "\n# end\n",
        {"includedOperations": ["GET *", "*/old", "DELETE /a/{id}"]},
        BLOCK + LIST.replace("DELETE /users", '"*/old"\n    - DELETE /a/{id}') + "\n# end\n",
    ),
    (
        BLOCK + "    includedTags:\n      - users\n    # stays\n    audit: true\n",
        {"includedTags": [], "excludedTags": ["true"]},
        BLOCK + '    excludedTags:\n      - "true"\n    # stays\n    audit: true\n',
    ),
    (
        BLOCK + "    excludedTags: [a]  # b\n",
        {"excludedTags": ["a", "c"]},
        BLOCK + '    excludedTags: [a, "c"]  # b\n',
    ),
    (
        BLOCK + "    excludedTags: [ 'a #1', b ]\n",
        {"excludedTags": ["a #1"]},
        BLOCK + "    excludedTags: [ 'a #1' ]\n",
    ),
    (
        JSON_PLAN % '\n    "excludedTags": [\n      "a",\n      "b"\n    ],',
        {"excludedTags": ["b", "c", "d"]},
        JSON_PLAN % '\n    "excludedTags": [\n      "b",\n      "c",\n      "d"\n    ],',
    ),
    (
        BLOCK + LIST,
        {"includedOperations": []},
        BLOCK + "    includedOperations: [] # why\n    # reads\n",
    ),
    (FOLDED % "", CODE, FOLDED % "  toolExposureMode: CODE\n"),
    (JSON_PLAN % "", CODE, JSON_PLAN % '\n    "toolExposureMode": "CODE",'),
    (BLOCK + "    excludedTags: [a, # why\n      b]\n", {"excludedTags": ["a"]}, None),
    (
        BLOCK + "    excludedOperations: &o\n    - GET *\n    toolHints: [{operations: *o}]\n",
        {"excludedOperations": ["GET *", "DELETE /users"]},
        None,
    ),
]


@pytest.mark.parametrize("saved_as", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_saving_changes_nothing_else_in_the_file(toolgate, tmp_path, saved_as):
    service, _, exposition = manifests.exposed(SHOP, "http://shop.invalid")
    others = toolgate.write([service, exposition])
    real, link = tmp_path / "real.yaml", others.parent / "plan.yaml"
    real.write_text(BLOCK)
    link.symlink_to(real)
    console = Console(toolgate.start("serve", "-f", others.parent, *FLAGS))
    for text, changes, expected in EDITS:
        # In one step, or `serve` could find the file empty, and drop the plan.
        draft = tmp_path / "draft"
        draft.write_bytes(saved_as(text).encode())
        draft.chmod(0o640)
        draft.replace(real)
        before = {field: value for field, value in yaml.safe_load(text)["spec"].items() if value}
        response = console.save(before, **changes)
        assert real.read_bytes().decode() == saved_as(expected or text), response.text
        assert response.status == 200 if expected else "Show YAML" in response.text
    assert link.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


def test_a_long_list_is_saved_beside_a_long_description(toolgate, backend):
    """Work for each item that is as long as the file would take minutes."""
    documents = manifests.exposed(SHOP, backend.url, excludedOperations=["GET /users"])
    file = toolgate.write(documents)
    file.write_text(f"# {'x' * 2_000_000}\n" + file.read_text())
    console = Console(toolgate.start("serve", "-f", file, *FLAGS))
    wanted = [f"GET /{number}" for number in range(3000)]
    assert console.save(excludedOperations=wanted).json()["choices"]["excludedOperations"] == wanted


def test_the_yaml_keeps_an_endpoint_with_an_at_sign_in_its_path(toolgate, backend):
    console = Console(toolgate.serve(SHOP, f"{backend.url}/@shop", *FLAGS))
    text = console.ask("yaml", before={}, after=CODE)
    assert yaml.safe_load(text)["spec"]["backendEndpoint"] == f"{backend.url}/@shop"


def test_an_edit_during_a_save_is_kept(toolgate, backend, browser):
    server = toolgate.serve(SHOP, backend.url, *FLAGS)
    console = Console(server)
    assert browser.play("editWhileSaving", console.link) == "Not saved: 11 operations"
    choices = console.ask("plan")["choices"]
    assert (choices["toolExposureMode"], choices["excludedOperations"]) == ("CODE", NAMES[:1])


def test_ticks_stay_on_their_rows_when_the_description_changes(toolgate, backend, browser):
    server = toolgate.serve(SHOP, backend.url, *FLAGS)
    grown = manifests.openapi({"/new": {"get": {}}, **SHOP["paths"]})
    text = manifests.dump(manifests.exposed(grown, backend.url))
    link = Console(server).link
    assert browser.play("tickAfterChange", link, str(server.manifest), text) == NAMES[:1]


def test_a_plan_opens_without_an_exposition_or_an_operation(toolgate, backend, browser):
    unexposed = manifests.exposed(manifests.openapi({}), backend.url, name="draft")[:2]
    server = toolgate.serve_manifests([*manifests.exposed(SHOP, backend.url), *unexposed], *FLAGS)
    seen = browser.play("unexposed", Console(server).link)
    assert seen["links"] == ["default / draft"]
    assert seen["chart"]["TOOLS"] == len("[]")


def test_a_narrow_page_says_why_a_tick_is_locked(toolgate, backend, browser):
    server = toolgate.serve(SHOP, backend.url, *FLAGS, readOnly=True)
    seen = browser.play("narrow", Console(server).link)
    assert (seen["width"], seen["text"].count("The plan is read-only")) == (380, 6)


def test_the_page_is_told_what_ticks_do_not_decide(toolgate, backend):
    tools = {"count": {"script": "return 1", "workload": {"capabilities": ["count"]}}}
    documents = manifests.exposed(SHOP, backend.url, excludedOperations=["*"])
    workload = {"authorizer": backend.url}
    spec = {**documents[1]["spec"], "workload": workload}
    runtimes = manifests.resource("ConfigurationPlan", "runtimes", spec)
    server = toolgate.serve_manifests([*documents, runtimes, manifests.custom_tools(tools)], *FLAGS)
    console = Console(server)
    [note] = console.ask("operations")["notes"]
    assert note.endswith("can call withheld operations: count.")
    assert names(server) == ["count"]
    [note] = console.ask("operations", name="runtimes")["notes"]
    assert "for workloads" in note


@pytest.mark.parametrize("description", [graphql_server.SDL, grpc_server.SHOP], ids=["gql", "grpc"])
def test_ticks_choose_fields_and_methods(toolgate, backend, description):
    server = toolgate.serve(description, backend.url, *FLAGS)
    console = Console(server)
    operations = [found["name"] for found in console.ask("operations")["operations"]]
    everything = names(server)
    for kept in slice(1, None), slice(1):
        picks = {name: name in operations[kept] for name in operations}
        chosen = console.ask("choose", rules=console.ask("plan")["choices"], picks=picks)
        assert console.save(**chosen["choices"]).status == 200
        assert names(server) == everything[kept]


def test_a_description_without_files_changes_its_mode_in_memory(toolgate, backend, tmp_path):
    description = tmp_path / "shop.json"
    description.write_text(json.dumps({**SHOP, "servers": [{"url": backend.url}]}))
    server = toolgate.start("serve", description, *FLAGS)
    console = Console(server)
    assert console.ask("search", query="list stock")["tools"][0]["name"] == "get_stock"
    assert "get_stock" in console.ask("types", tool="get_stock")
    assert "CODE or HYBRID" in console.send("run", code="return 1").text
    assert console.save(**CODE).json()["home"] == {"kind": "memory"}
    assert names(server) == CODE_MODE
    assert console.ask("run", code="return api.get_stock().content")["result"] == '{"ok":true}'


def test_the_playground_calls_as_a_client_does(toolgate, backend, browser):
    backend.on("GET /stock", {"count": 3})
    backend.on("GET /users", Reply({}, status=500))
    documents = manifests.exposed(SHOP, backend.url, apiKey=True, **CODE)
    key = manifests.secret("api-api-key", {"key": "marked-key"})
    server = toolgate.serve_manifests([*documents, key], *FLAGS)
    code = "api.get_users(); console.log('asked'); return [api.get_stock().content, 'a,{b']"
    seen = browser.play("playground", Console(server).link, "get_users", code, "marked-key")
    assert "API key" in seen["refusal"]
    assert "get_users(" in seen["types"]
    assert seen["result"] == json.dumps([{"count": 3}, "a,{b"], indent=2)
    assert seen["logs"].strip() == "asked"
    assert seen["calls"] == [["get_users", "failed"], ["get_stock", ""]]
    assert "marked-key" not in seen["stored"] + server.stderr


def test_a_key_goes_only_to_the_expositions_path_on_this_machine(toolgate, backend):
    console = Console(toolgate.serve(SHOP, backend.url, *FLAGS, **CODE))
    for forward in "ftp://localhost", "localhost:7777", "http://elsewhere.invalid":
        assert console.send("search", query="", key="k", forward=forward).status == 400
    backend.default = Reply("", status=307, headers={"Location": backend.url + "/moved"})
    assert console.send("search", query="", key="k", forward=backend.url + "/other?a").status == 502
    assert {request.target for request in backend.requests} == {"/mcp/default/api"}


def test_markup_from_descriptions_and_backends_stays_text(toolgate, backend, browser):
    markup = "<blink><img src=x onerror=alert(1)></blink><script>alert(2)</script>"
    operation = {"summary": markup, "description": markup, "tags": [markup]}
    description = manifests.openapi({"/a": {"get": operation}, "/<blink>": {"put": operation}})
    backend.default = markup
    broken = manifests.resource("Exposition", "broken", {"configurationPlan": markup})
    documents = [*manifests.exposed(description, backend.url, **CODE), broken]
    console = Console(toolgate.serve_manifests(documents, *FLAGS))
    code = "const {content} = api.get_a(); console.log(content); return content"
    for page in browser.play("everywhere", console.link, code):
        assert markup in page["text"]
        assert page["made"] == 0


def test_a_description_inside_the_cluster_comes_through_the_api_server(backend, tmp_path):
    """A real API server relays to no loopback address, so the mock plays it."""
    url = "http://shop.team.svc.cluster.local:8080/docs/api.json?v=2"
    service, plan, _ = manifests.exposed(url, "http://shop", namespace="team")
    relay = "/api/v1/namespaces/team/services/http:shop:8080/proxy/docs"
    group = "/apis/reshapr.io/v1alpha1/namespaces/team"
    backend.default = {"metadata": {}, "items": []}
    backend.on(f"{group}/services", {"metadata": {}, "items": [service]})
    backend.on(f"{group}/configurationplans/api", plan)
    backend.on(f"{relay}/api.json", manifests.openapi({"/a": {"$ref": "a.json"}}))
    backend.on(f"{relay}/a.json", {"get": {}})
    config = {
        "current-context": "mock",
        "clusters": [{"name": "mock", "cluster": {"server": backend.url}}],
        "contexts": [{"name": "mock", "context": {"cluster": "mock"}}],
    }
    kubeconfig = manifests.write(tmp_path / "kubeconfig", [config])
    with Process([BINARY, "console", "--no-open", "--kubeconfig", kubeconfig]) as process:
        [operation] = Console(process, "team").ask("operations")["operations"]
    assert operation["name"] == "GET /a"
    assert f"{relay}/api.json?v=2" in [request.target for request in backend.requests]
