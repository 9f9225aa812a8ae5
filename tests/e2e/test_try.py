"""`tools`, `search`, `types`, `call` and `exec`, against our endpoints and other servers."""

import json
import socket
import sys
import threading

import pytest
import yaml

from support import manifests
from support.backend import Reply
from support.process import Process
from support.shell import Shell, orders
from support.waiting import free_port

MODES = ["TOOLS", "CODE", "HYBRID"]
ORDER = {"id": "a", "lines": [{"sku": "tea", "count": 2}]}

OFFICIAL_SERVER = """
import sys
from mcp.server.mcpserver import MCPServer

server = MCPServer("sums")

@server.tool()
def add(a: int, b: int, label: str = "") -> dict[str, int]:
    "Adds two numbers."
    return {label: a + b}

server.run("streamable-http", port=int(sys.argv[1]))
"""


@pytest.fixture(scope="module")
def base(module_toolgate, module_backend):
    documents = [manifests.secret("locked-api-key", {"key": "-right"})]
    documents += manifests.exposed(orders(), module_backend.url, name="locked", apiKey=True)
    for mode in MODES:
        fields = {"name": mode.lower(), "toolExposureMode": mode}
        documents += manifests.exposed(orders(), module_backend.url, **fields)
    failing = {"failing": manifests.handler("rs.fail('No luck', {id: 1})")}
    documents.append(manifests.custom_tools(failing, service="code"))
    module_backend.on("/orders/a", ORDER)
    module_backend.on("/orders/gone", Reply({"why": "no such order"}, 404))
    return f"{module_toolgate.serve_manifests(documents).base}/mcp/default"


@pytest.fixture(params=MODES)
def ours(request, tmp_path, base):
    return Shell(tmp_path, TOOLGATE_URL=f"{base}/{request.param.lower()}")


def test_tools_lists_what_a_client_sees(shell, base):
    assert "delete_orders_id  Cancel an order\n" in shell("tools", f"{base}/tools")
    listed = shell.json("tools", "--url", f"{base}/code")
    assert [tool["name"] for tool in listed] == ["search_tools", "get_api_types", "execute_code"]
    assert yaml.safe_load(shell("tools", f"{base}/code", "-o", "yaml")) == listed


def test_a_name_is_not_repeated_as_its_description(shell, toolgate):
    schema = shell.write("pets.graphql", "type Query { pets: Int }")
    url = toolgate.start("serve", schema, "--backendEndpoint", "http://a").url
    assert shell("tools", url) == "pets\n"


def test_search_and_types_work_in_every_mode(ours):
    assert ours("search", "cancel", "an", "order").startswith("delete_orders_id")
    assert len(ours.json("search", "order", "--limit", "2")["tools"]) == 2
    types = ours("types", "get_orders")
    assert 'status?: "open" | "paid"' in types
    assert "post_orders" not in types
    assert "did you mean get_orders" in ours.error("types", "get_ordres")


def test_call_works_in_every_mode(ours, module_backend):
    assert json.loads(ours("call", "get_orders_id", "id=a")) == ORDER
    ours("call", "get_orders", "limit=5")
    assert module_backend.last.target == "/orders?limit=5"
    lines = [{"sku": 'a"b', "count": 2**63 - 1}]
    ours("call", "post_orders", "customer=007", f"lines:={json.dumps(lines)}")
    assert module_backend.last.json() == {"customer": "007", "lines": lines}
    ours.write("order.json", '\ufeff{"customer": "ada",\r\n"lines": []}')
    ours("call", "post_orders", "@order.json")
    assert module_backend.last.json() == {"customer": "ada", "lines": []}

    failed = ours.run("call", "get_orders_id", '{"id": "gone"}', code=1)
    assert failed.stdout == ""
    assert "404" in failed.stderr
    assert "no such order" in failed.stderr
    assert json.loads(ours.run("call", "get_orders_id", "id=gone", "-ojson", code=1).stdout)[
        "isError"
    ]
    assert "get_orders" in ours.error("call", "get_ordres")
    assert "NAME=VALUE" in ours.error("call", "get_orders", "limit", code=2)
    assert "twice" in ours.error("call", "get_orders", "status=open", "status=paid", code=2)


def test_the_url_may_follow_the_other_arguments(shell, base):
    assert shell("search", "cancel", f"{base}/code").startswith("delete_orders_id")
    assert json.loads(shell("call", "get_orders_id", "id=a", f"{base}/tools")) == ORDER


def test_a_failure_that_comes_through_a_script_is_told_once(shell, base):
    assert shell.error("call", f"{base}/code", "failing").count("No luck") == 1


def test_a_call_too_large_for_a_script_names_the_limit(shell, base):
    assert "maxCodeSize" in shell.error("call", f"{base}/code", "get_orders_id", "id=" + "a" * 5000)


def test_exec_works_in_every_mode(ours):
    code = "console.log('hi'); return api.get_orders_id({id: 'a'}).content.lines[0].count as number"
    done = ours.run("exec", stdin=code)
    assert done.stdout == "2\n"
    assert "hi" in done.stderr
    ours.write("ok.js", "return api.get_orders_id({id: 'gone'}).ok")
    assert ours("exec", "-f", "ok.js") == "false\n"
    assert ours("exec", "ok.js") == ours("exec", "@ok.js") == "false\n"
    assert "boom" in ours.error("exec", "throw new Error('boom')")


@pytest.mark.parametrize("form", ["text", "json", "yaml"])
def test_a_backend_cannot_steer_the_terminal(shell, base, module_backend, form):
    text = "a\x1b]0;title\x07\x1b[2J\x9b31m\x7f\rb\nc"
    module_backend.on("/orders/odd", text)
    printed = shell("call", f"{base}/tools", "get_orders_id", "id=odd", "-o", form)
    assert printed.replace("\n", "").isprintable()
    if form != "text":
        assert yaml.safe_load(printed)["content"][0]["text"] == text
    module_backend.on("/orders/odd", Reply(text, 500))
    assert "\x1b" not in shell.error("call", f"{base}/tools", "get_orders_id", "id=odd")


def test_a_key_is_sent_and_never_shown(shell, base):
    url = f"{base}/locked"
    assert "--api-key" in shell.error("tools", url, code=4)
    assert shell("tools", url, TOOLGATE_API_KEY="-right") == shell(
        "tools", url, "--token", "-right"
    )
    shell.write("headers", "X-Reshapr-Key: -right\r\n\r\n")
    assert "get_orders" in shell("tools", url, "-H", "@headers")
    said = [
        shell.error("tools", url, "--api-key", "hush", code=4),
        shell.error("tools", url, "-H", "hush", code=2),
        shell.error("tools", url.replace("//", "//me:hush@"), code=2),
        shell("tools", "--help", TOOLGATE_TOKEN="hush", TOOLGATE_API_KEY="hush"),
    ]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{deaf.getsockname()[1]}/hush?key=hush"
        said.append(shell.error("tools", closed, code=3))
    assert "hush" not in "".join(said)


def test_what_is_no_endpoint_is_told_apart(shell, backend):
    backend.on("/echo", lambda request: Reply(f"bad {request.headers['authorization']}", 401))
    assert "hush" not in shell.error("tools", f"{backend.url}/echo", "--token", "hush", code=4)
    backend.on("/rpc", {"jsonrpc": "2.0", "error": {"code": 1, "message": "bad hush"}})
    assert "bad <hidden>" in shell.error("tools", f"{backend.url}/rpc", "--token", "hush")
    assert "not JSON-RPC" in shell.error("tools", backend.url)
    backend.on("/old", Reply(status=307, headers={"Location": "/new"}))
    assert "/new" in shell.error("tools", f"{backend.url}/old", code=3)
    backend.on("/slow", Reply(delay=30))
    assert "--timeout" in shell.error("tools", f"{backend.url}/slow", "--timeout", "1", code=3)


def test_a_server_with_sessions_pages_and_streams_that_stay_open(shell, backend):
    ponged, finished = threading.Event(), threading.Event()

    def events(message, result):
        yield b": hello\r\nid: 1\r\ndata:\r\n\r\n"
        if message["method"] == "tools/call":
            yield b'data: {"jsonrpc": "2.0", "id": %d, "method": "ping"}\n\n' % message["id"]
            assert ponged.wait(20)
        yield b'event: message\ndata: {"jsonrpc": "2.0",\ndata: "id": %d, ' % message["id"]
        yield b'"result": %b}\n\n' % json.dumps(result).encode()
        finished.wait(20)

    def answer(request):
        message = request.json()
        method = message.get("method")
        if method == "initialize":
            result = {"protocolVersion": "2025-03-26"}
        elif request.headers["mcp-session-id"] != "s1":
            return Reply("no session", 400)
        elif method == "tools/list" and "cursor" in message["params"]:
            result = {"tools": [{"name": "second"}]}
        elif method == "tools/list":
            result = {"tools": [{"name": "first"}], "nextCursor": "2"}
        elif method == "tools/call":
            result = {"content": [{"type": "image", "mimeType": "image/png", "data": ""}]}
        else:
            if message.get("result") == {}:
                ponged.set()
            return Reply(status=202)
        headers = {"Content-Type": "text/event-stream", "Mcp-Session-Id": "s1"}
        return Reply(events(message, result), headers=headers)

    backend.on("POST /", answer)
    assert shell("tools", backend.url) == "first\nsecond\n"
    assert "image/png" in shell("call", backend.url, "second")
    assert backend.last.method == "DELETE"
    assert backend.last.headers["mcp-protocol-version"] == "2025-03-26"
    finished.set()


def test_arguments_are_mirrored_into_the_headers_that_a_tool_asks_for(shell, backend):
    region = {"type": "string", "x-mcp-header": "Region"}
    result = {
        "supportedVersions": ["2026-07-28"],
        "tools": [{"name": "query", "inputSchema": {"properties": {"region": region}}}],
        "content": [],
    }
    backend.default = lambda request: {
        "jsonrpc": "2.0",
        "id": request.json()["id"],
        "result": result,
    }
    shell("call", backend.url, "query", "region= padded ")
    assert backend.last.headers["mcp-param-region"] == "=?base64?IHBhZGRlZCA=?="
    assert backend.last.headers["mcp-name"] == "query"


def test_every_command_works_on_a_server_of_the_official_sdk(tmp_path):
    port = free_port()
    shell = Shell(tmp_path, TOOLGATE_URL=f"http://127.0.0.1:{port}/mcp")
    with Process([sys.executable, "-c", OFFICIAL_SERVER, str(port)]) as server:
        server.wait_for("Uvicorn running")
        assert shell("tools") == shell("search", "add", "numbers") == "add  Adds two numbers.\n"
        assert "a: number" in shell("types")
        assert json.loads(shell("call", "add", "a=1", "b=2", "label=7")) == {"7": 3}
        code = """const calls = [1, 2].map(a => api.add({a, b: 1, label: 'n'}));
            return (await Promise.all(calls)).map(r => r.content.n)"""
        assert shell("exec", code) == "[2,3]\n"
