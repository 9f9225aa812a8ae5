"""Resources, templates and MCP Apps: where content comes from, and where a URI cannot lead."""

import asyncio
import base64
import json

import pytest
from mcp import Client

from support import manifests, web
from support.backend import Backend, Reply
from support.client import REVISIONS, STATELESS, WITH_SESSION
from support.content import complaints, listen, offering, read, refusal
from support.streams import OpenRequest

PNG = b"\x89PNG\r\n\x1a\n"
APP_TYPE = "text/html;profile=mcp-app"
APP_META = {"ui": {"csp": {"connectDomains": ["https://shop.example"]}}}
FAQ = {"name": "faq", "title": "FAQ", "size": 3, "annotations": {"priority": 0.5}}
RESOURCES = {
    "docs://faq": {**FAQ, "text": "${a}"},
    "docs://logo": {"name": "logo", "blob": "iVBORw0K\nGgo=\n"},
    "file:///terms.md": {"name": "terms"},
    "file:///café menu.md": {"name": "menu"},
    "file:///wine%20list.md": {"name": "wine"},
    "ui://shop/orders": {
        "name": "orders",
        "text": "<!doctype html>",
        "_meta": APP_META,
        "tools": [{"get_orders": {"visibility": ["app"]}}, {"gone": None}],
    },
}
TEMPLATES = {
    "file:///docs/{name}": {"name": "doc", "completions": {"name": ["intro", "setup"]}},
    "file:///docs/{name}.json": {
        "name": "json",
        "mimeType": "application/json",
        "text": '"${name}"',
    },
    "file:///tree/{+path}": {"name": "tree"},
    "file:///old docs/{name}": {"name": "old"},
    "file:///src/{path}?mode=raw": {"name": "source"},
    "shop://orders/{id}{?fields}": {"name": "order"},
    "ui://hello/{who}": {"name": "hello", "text": "<p>${who}</p>"},
}


@pytest.fixture(scope="module")
def server(module_toolgate, module_backend):
    documents = offering(
        f"{module_backend.url}/v1",
        manifests.resources(RESOURCES, TEMPLATES),
        credential={"token": "backend-secret"},
        headerPolicy={"request": {"allow": ["x-tenant"]}},
        limits={"maxResponseBytes": 4096},
    )
    return module_toolgate.serve_manifests(documents)


def remote(url, **fields):
    return manifests.resources({"ui://app": {"name": "app", "remoteContent": url, **fields}})


def secrets(**entry):
    return manifests.resource("SecretSource", "host", {"secrets": [{"name": "host", **entry}]})


@pytest.mark.parametrize("revision", REVISIONS)
def test_inline_content_is_listed_and_read(server, revision):
    client = server.client(revision=revision)
    assert client.request("resources/list")["resources"][0] == {"uri": "docs://faq", **FAQ}
    templates = client.request("resources/templates/list")["resourceTemplates"]
    assert templates[0] == {"uriTemplate": "file:///docs/{name}", "name": "doc"}
    assert read(client, "docs://faq") == {
        "uri": "docs://faq",
        "mimeType": "text/plain",
        "text": "${a}",
    }
    logo = read(client, "docs://logo")
    assert (logo["mimeType"], logo["blob"]) == ("application/octet-stream", "iVBORw0KGgo=")
    error = refusal(client, "resources/read", uri="docs://other")
    assert error.code == (-32602 if revision == STATELESS else -32002)
    assert error.data["uri"] == "docs://other"


def test_the_backend_is_read_with_the_plans_credential_and_header_policy(server, module_backend):
    markdown = {"Content-Type": "text/markdown; charset=latin1"}
    module_backend.on("/v1/terms.md", Reply(b"caf\xe9", headers=markdown))
    client = server.client(headers={"X-Tenant": "a", "X-Other": "b"})
    result = client.request("resources/read", {"uri": "file:///terms.md"})
    [content] = result["contents"]
    assert (content["mimeType"], content["text"]) == ("text/markdown", "café")
    assert result["cacheScope"] == "private"
    sent = module_backend.last.headers
    assert (sent["Authorization"], sent["X-Tenant"]) == ("Bearer backend-secret", "a")
    assert "X-Other" not in sent

    module_backend.on("/v1/docs/logo", Reply(PNG, headers={"Content-Type": "image/png"}))
    logo = read(client, "file:///docs/logo")
    assert (logo["mimeType"], base64.b64decode(logo["blob"])) == ("image/png", PNG)


@pytest.mark.parametrize(
    ("uri", "target"),
    [
        ("file:///docs/a%2Fb%3Fc%23d", "/v1/docs/a%2Fb%3Fc%23d"),
        ("file:///docs/%252e%252e", "/v1/docs/%252e%252e"),
        ("file:///tree/a/b%20c.md", "/v1/tree/a/b%20c.md"),
        ("file:///src/a/b.md?mode=raw", "/v1/src/a/b.md?mode=raw"),
        ("file:///caf%c3%A9%20menu.md", "/v1/caf%C3%A9%20menu.md"),
        ("file:///wine list.md", "/v1/wine%20list.md"),
        ("file:///old%20docs/a%20b", "/v1/old%20docs/a%20b"),
        ("file:///old docs/%c3%a9", "/v1/old%20docs/%C3%A9"),
        ("shop://orders/7", "/v1/orders/7"),
        ("shop://orders/7?fields=a%26admin%3D1", "/v1/orders/7?fields=a%26admin%3D1"),
    ],
)
def test_a_value_stays_in_its_place(server, module_backend, uri, target):
    assert read(server.client(), uri)["uri"] == uri
    assert module_backend.last.target == target


@pytest.mark.parametrize(
    "uri",
    [
        "file:///admin",
        "file:///docs/..",
        "file:///docs/.",
        "file:///docs/%2e%2E",
        "file:///docs/../admin",
        "file:///docs/..%2Fadmin",
        "file:///docs/..%5Cadmin",
        "file:///docs/..;x",
        "file:///docs/a/b",
        "file:///docs/a?admin=1",
        "file:///docs/a%00",
        "file:///docs/%c0%ae",
        "file:///tree/a/../../admin",
        "file:///tree//admin",
        "file:///src/a/..%2F../admin?mode=raw",
        "shop://orders/7?admin=1",
        pytest.param("file:///docs/" + "a" * 9000, id="long"),
    ],
)
def test_a_uri_cannot_reach_what_the_template_does_not_offer(server, module_backend, uri):
    before = len(module_backend.requests)
    assert refusal(server.client(), "resources/read", uri=uri).code == -32602
    assert len(module_backend.requests) == before


@pytest.mark.parametrize(
    ("reply", "code", "kind"),
    [
        (Reply("none", status=404), -32602, "invalid_input"),
        (Reply("backend-secret is wrong", status=401), -32603, "backend"),
        (Reply(status=302, headers={"Location": "/v1/terms.md"}), -32603, "backend"),
        (Reply("x" * 5000), -32603, "output_too_large"),
    ],
)
def test_a_backends_failure_is_never_content(server, module_backend, reply, code, kind):
    module_backend.on("/v1/docs/bad", reply)
    error = refusal(server.client(), "resources/read", uri="file:///docs/bad")
    assert (error.code, error.data["_meta"]["toolgate/error"]["code"]) == (code, kind)
    assert "backend-secret" not in error.message


def test_a_user_is_asked_for_their_own_credential(toolgate, backend):
    documents = offering(
        backend.url, manifests.resources(RESOURCES), credential={"useElicitation": True}
    )
    client = toolgate.serve_manifests(documents).client(revision=WITH_SESSION)
    [request] = refusal(client, "resources/read", uri="file:///terms.md").data["elicitations"]
    form = f"elicitationId={request['elicitationId']}&token=mine".encode()
    web.request("POST", request["url"].rsplit("/", 1)[0] + "/complete", form, {})
    read(client, "file:///terms.md")
    assert backend.last.headers["Authorization"] == "Bearer mine"


def test_a_value_stays_text_in_json_and_in_a_page(server):
    client = server.client()
    assert json.loads(read(client, "file:///docs/a%22%5C%0A.json")["text"]) == 'a"\\\n'
    assert read(client, "ui://hello/%3Cb%3E")["text"] == "<p>&#60;b&#62;</p>"


def test_an_app_is_linked_to_its_tools(server):
    client = server.client()
    ui = {"resourceUri": "ui://shop/orders", "visibility": ["app"]}
    assert client.tools()["get_orders"]["_meta"] == {"ui": ui}
    app = read(client, "ui://shop/orders")
    assert (app["mimeType"], app["_meta"]) == (APP_TYPE, APP_META)
    extensions = client.request("server/discover")["capabilities"]["extensions"]
    assert list(extensions) == ["io.modelcontextprotocol/ui"]
    server.wait_for("names the tool gone, which is not offered")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_client_lists_reads_and_completes(server, mode):
    async def session():
        async with Client(server.url, mode=mode) as client:
            resources = (await client.list_resources()).resources
            templates = (await client.list_resource_templates()).resource_templates
            [logo] = (await client.read_resource("docs://logo")).contents
            reference = {"type": "ref/resource", "uri": "file:///docs/{name}"}
            completed = await client.complete(reference, {"name": "name", "value": "se"})
            return len(resources), len(templates), logo.blob, completed.completion.values

    assert asyncio.run(session()) == (6, 7, "iVBORw0KGgo=", ["setup"])


def test_a_remote_secret_goes_to_its_own_origin_alone(toolgate, backend):
    with Backend() as mirror:
        backend.on("/app", Reply(status=302, headers={"Location": f"{mirror.url}/app"}))
        mirror.default = "<!doctype html>"
        app = remote(f"{backend.url}/app", remoteSecret="host")
        documents = offering(
            backend.url, app, secrets(token="${env:HOST}"), credential={"token": "backend-secret"}
        )
        client = toolgate.serve_manifests(documents, env={"HOST": "host-secret"}).client()
        content = read(client, "ui://app")
        assert (content["mimeType"], content["text"]) == (APP_TYPE, "<!doctype html>")
        assert backend.last.headers["Authorization"] == "Bearer host-secret"
        assert "Authorization" not in mirror.last.headers


def test_remote_content_is_cached_as_its_host_says(toolgate, backend):
    client = toolgate.serve_manifests(offering(backend.url, remote(f"{backend.url}/app"))).client()
    for reply, condition, text in [
        (Reply("one", headers={"ETag": '"1"', "Cache-Control": "no-store"}), None, "one"),
        (Reply("two", headers={"ETag": '"2"'}), None, "two"),
        (Reply(status=304), '"2"', "two"),
        (Reply("three", headers={"Cache-Control": "public, max-age=60"}), '"2"', "three"),
    ]:
        backend.default = reply
        assert read(client, "ui://app")["text"] == text
        assert backend.last.headers["If-None-Match"] == condition
    assert read(client, "ui://app")["text"] == "three"
    assert len(backend.requests) == 4


def test_a_remote_url_is_in_no_list_error_or_log(toolgate, backend):
    documents = offering(backend.url, remote(f"{backend.url}/app?key=hush"))
    server = toolgate.serve_manifests(documents, "--log-level=debug")
    seen = [server.client().request("resources/list")]
    for reply in [Reply("/app?key=hush", status=500), Reply(raw=b"nonsense")]:
        backend.default = reply
        error = refusal(server.client(), "resources/read", uri="ui://app")
        assert error.code == -32603
        seen.append(error)
    server.wait_for("remoteContent cannot be read")
    assert "hush" not in f"{seen}{server.stderr}"


def test_a_secret_whose_url_callers_steer_needs_authentication(toolgate, backend):
    entry = {"name": "a", "remoteContent": backend.url + "/raw/{page}.md", "remoteSecret": "host"}
    artifacts = [manifests.resources({}, {"wiki://{page}": entry}), secrets(token="host-secret")]
    assert "allowAnonymous" in complaints(toolgate, offering(backend.url, *artifacts))
    server = toolgate.serve_manifests(offering(backend.url, *artifacts, allowAnonymous=True))
    read(server.client(), "wiki://a%2Fb")
    assert backend.last.target == "/raw/a%2Fb.md"
    assert backend.last.headers["Authorization"] == "Bearer host-secret"


def test_a_plan_for_workloads_serves_none(toolgate, backend):
    artifacts = [manifests.resources(RESOURCES), manifests.prompts({"hi": {"result": "Hi"}})]
    documents = offering(backend.url, *artifacts, workload={"authorizer": backend.url})
    client = toolgate.serve_manifests(documents).client(headers={"Toolgate-Envelope": "e"})
    assert client.request("resources/list")["resources"] == []
    assert client.request("prompts/list")["prompts"] == []
    assert refusal(client, "resources/read", uri="file:///terms.md").code == -32602
    assert not backend.requests


def test_subscribers_hear_of_an_edit_to_their_resource(toolgate, backend):
    def edition(**texts):
        entries = {f"a:{name}": {"name": name, "text": text} for name, text in texts.items()}
        return offering(backend.url, manifests.resources(entries))

    def heard(stream):
        event = stream.next_event()
        return event["method"].split("/")[-1], event.get("params", {}).get("uri")

    server = toolgate.serve_manifests(edition(x="1", y="1", z="1"))
    session = server.client(revision=WITH_SESSION)
    for method, uri in [("subscribe", "a:x"), ("subscribe", "a:y"), ("unsubscribe", "a:x")]:
        assert session.request(f"resources/{method}", {"uri": uri}) == {}
    assert refusal(session, "resources/subscribe", uri="a:none").code == -32002
    with (
        OpenRequest(server.url, session.headers).start() as old,
        listen(server.client(), resourceSubscriptions=["a:z", "a:none", "a:y"]) as new,
    ):
        honoured = new.next_event()["params"]["notifications"]
        assert honoured == {"resourceSubscriptions": ["a:z", "a:y"]}
        manifests.write(server.manifest, edition(x="2", y="2", z="1"))
        assert [heard(old), heard(new)] == [("updated", "a:y")] * 2
        manifests.write(server.manifest, edition(x="2", y="2"))
        assert [heard(old), heard(new)] == [("list_changed", None), ("updated", "a:z")]


def test_subscriptions_have_a_limit(server):
    uris = [f"file:///docs/{number}{'a' * 8000}" for number in range(9)]
    with listen(server.client(), resourceSubscriptions=uris) as stream:
        assert stream.next_event()["params"]["notifications"]["resourceSubscriptions"] == uris[:8]
    session = server.client(revision=WITH_SESSION)
    for uri in uris[:8]:
        session.request("resources/subscribe", {"uri": uri})
    assert "at most 64 KiB" in refusal(session, "resources/subscribe", uri=uris[8]).message


def test_reshaprs_file_form_is_served(toolgate, backend):
    artifact = manifests.file_form(manifests.resources(RESOURCES, TEMPLATES, service="api:1"))
    client = toolgate.serve_manifests(offering(backend.url, artifact)).client()
    assert client.tools()["get_orders"]["_meta"]["ui"]["resourceUri"] == "ui://shop/orders"


@pytest.mark.parametrize(
    ("uri", "fields", "cause"),
    [
        ("faq.md", {"text": ""}, "must be a URI"),
        ("a:b", {"text": "", "blob": ""}, "only one of"),
        ("a:b", {"blob": "no!"}, "not base64"),
        ("ui://b", {}, "give its content"),
        ("a:b", {"text": "", "tools": [{"get_orders": {}}]}, "only a ui://"),
        ("file:///a/../b", {}, "`..` segment"),
        ("a:b", {"remoteContent": "file:///hush"}, "http or https"),
        ("a:b", {"remoteContent": "https://me:hush@docs.invalid/"}, "cannot hold credentials"),
        ("a:{b}", {"remoteContent": "https://docs.invalid{b}/hush"}, "only in the path"),
        ("a:{b}", {"remoteContent": "https://docs.invalid/{c}"}, "c is not a variable"),
        ("a:{b*}", {"text": ""}, "write a variable as"),
        ("a:{b}/{b}", {"text": ""}, "b twice"),
    ],
)
def test_a_faulty_entry_is_refused_with_its_cause(toolgate, backend, uri, fields, cause):
    entry = {uri: {"name": "bad", **fields}}
    artifact = manifests.resources({}, entry) if "{" in uri else manifests.resources(entry)
    said = complaints(toolgate, offering(backend.url, artifact))
    assert cause in said
    assert "hush" not in said
