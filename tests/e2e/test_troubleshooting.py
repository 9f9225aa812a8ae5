"""Provokes each message that the troubleshooting page quotes."""

from urllib.parse import urlsplit

import pytest

from support import manifests, pages, web
from support.backend import Reply
from support.shell import Shell, orders
from support.waiting import free_port


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path, TOOLGATE_LISTEN="127.0.0.1:0", TOOLGATE_ADMIN_LISTEN="127.0.0.1:0")


def validated(toolgate, *more, description=None, **plan):
    documents = manifests.exposed(description or orders(), "http://127.0.0.1:1", **plan)
    done = toolgate.run("validate", "-f", toolgate.write([*documents, *more]))
    return done.stdout + done.stderr


def test_it_does_not_start(toolgate, shell, backend):
    shell.write("orders.json", orders())
    shell.write("docs.html", "<!doctype html><title>Swagger UI</title>")
    taken = ["--backend", backend.url, "--listen", f"127.0.0.1:{backend.port}"]
    unset = manifests.exposed(orders(), backend.url, credential={"token": "${env:UNSET_TOKEN}"})
    said = [
        shell.error("init", "orders.json", code=2),
        shell.error("init", "docs.html"),
        shell.error("serve", "orders.json", *taken),
        shell.error("serve", "-f", toolgate.write(unset)),
        validated(toolgate, toolExposureMod="CODE"),
        validated(toolgate, manifests.exposed(orders(), backend.url)[0]),
        validated(toolgate, service={"name": "other"}),
        validated(toolgate, apiKey=True),
        validated(toolgate, credential={"token": "hush"}),
    ]
    pages.check_messages("It does not start", said)


def test_a_client_cannot_connect(toolgate, shell, backend, issuer):
    closed = f"http://127.0.0.1:{free_port()}"
    plans = {
        "open": {},
        "keyed": {"apiKey": True},
        "broken": {"backendSecretRef": "absent"},
        "oauth": {"oauth2Configuration": issuer.protects()},
        "lost": {"oauth2Configuration": issuer.protects(jwksUri=f"{closed}/keys")},
    }
    documents = [manifests.secret("keyed-api-key", {"key": "a-key-that-is-long-enough"})]
    for name, plan in plans.items():
        documents += manifests.exposed(orders(), backend.url, name=name, **plan)
    server = toolgate.serve_manifests(documents)
    base = server.base

    def refusal(name, *flags, code=4):
        return shell.error("tools", f"{base}/mcp/default/{name}", *flags, code=code)

    said = [
        shell.error("tools", f"{closed}/mcp", code=3),
        web.get(f"{base}/mcp/default/open").text,
        refusal("absent", code=3),
        refusal("broken", code=3),
        refusal("open", "-H", "Origin: http://localhost:6274"),
        refusal("open", "-H", f"Host: mcp.example.com:{urlsplit(base).port}"),
        refusal("keyed"),
        refusal("oauth", "--token", issuer.token(exp=1)),
        refusal("oauth", "--token", issuer.token(aud="other")),
        refusal("lost", "--token", issuer.token(), code=3),
    ]
    pages.check_messages("A client cannot connect", [*said, server.stderr])


def test_a_tool_is_missing(toolgate, shell, backend):
    flawed = orders()
    flawed["paths"]["/orders"]["get"]["parameters"] = [{"$ref": "#/components/parameters/Lost"}]
    policy = {"tools": ["post_orders"], "access": False}
    server = toolgate.serve(orders(), backend.url, toolPolicies=[policy])
    scripted = toolgate.serve(orders(), backend.url, toolExposureMode="CODE")
    shell("init", shell.write("orders.json", orders()), "--backend", backend.url)
    shell("add", "mcp-tool", "hello")
    tool = shell.folder / "mcp-tools/hello.ts"
    tool.write_text(tool.read_text().replace("Hello", "Welcome"))
    said = [
        validated(toolgate, description=flawed),
        validated(toolgate, includedOperations=["get_orders"]),
        validated(toolgate, manifests.filters({"get_order": {"compact": True}})),
        validated(toolgate, manifests.custom_tools({"a": manifests.handler("1", "get_order")})),
        shell.error("generate", "--check"),
        shell.error("call", server.url, "get_order"),
        server.client().send("tools/call", {"name": "post_orders"}).text,
        scripted.client().send("tools/call", {"name": "get_orders"}).text,
    ]
    pages.check_messages("A tool or a change is missing", said)


def test_a_call_fails(toolgate, shell, backend, https_backend):
    backend.on("/lost", Reply(status=404))
    backend.on("/guarded", Reply(status=401))
    backend.on("/slow", Reply(delay=30))
    backend.on("/large", "x" * 2000)
    backend.on("/garbled", Reply(raw=b"garbage\r\n\r\n"))
    backend.on("/text", "not JSON")
    names = ["lost", "guarded", "slow", "large", "garbled", "text"]
    description = manifests.openapi({f"/{name}": {"get": {}} for name in names})
    documents = [
        *manifests.exposed(description, backend.url, limits={"maxResponseBytes": 1000}),
        manifests.filters({"get_text": {"compact": True}}),
        manifests.custom_tools({"throws": manifests.handler("throw new Error('why')")}),
        *manifests.exposed(description, backend.url, name="hasty", backendTimeout=50),
        *manifests.exposed(orders(), https_backend.url, name="private"),
    ]
    server = toolgate.serve_manifests(documents)

    def failure(name, *call):
        return shell.error("call", f"{server.base}/mcp/default/{name}", *call)

    said = [
        *(failure("api", f"get_{name}") for name in names if name != "slow"),
        failure("api", "throws"),
        failure("hasty", "get_slow"),
        failure("private", "get_orders", "status=opne"),
        failure("private", "get_orders"),
    ]
    pages.check_messages("A call fails", [*said, server.stderr])


def test_a_script_fails(toolgate, shell, backend):
    documents = [
        *manifests.exposed(orders(), backend.url, toolExposureMode="CODE"),
        *manifests.exposed(
            orders(), backend.url, name="hasty", toolExposureMode="CODE", limits={"timeoutMs": 50}
        ),
    ]
    base = toolgate.serve_manifests(documents).base
    scripts = [
        "api.get_orders().map(order => order.id)",
        "fetch('/orders')",
        "for (;;) { const {error} = api.get_orders(); if (error) throw new Error(error.message) }",
        "const all = []; for (;;) all.push(new Uint8Array(1e6))",
        "'x'.repeat(200000)",
        "1;" * 3000,
    ]
    said = [shell.error("exec", f"{base}/mcp/default/api", script) for script in scripts]
    said.append(shell.error("exec", f"{base}/mcp/default/hasty", "for (;;);"))
    pages.check_messages("A script fails", said)
