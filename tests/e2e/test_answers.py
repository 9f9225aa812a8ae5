"""What a caller gets for each thing that a backend can do."""

import base64
import gzip
import itertools
import json
import subprocess
import zlib

import jsonschema
import pytest

from support import manifests
from support.backend import Reply
from support.paths import tool
from support.waiting import eventually, free_port, races_a_deadline

CITY = {"type": "object", "required": ["city"], "properties": {"city": {"type": "string"}}}
RESPONSES = {"200": {"description": "", "content": {"application/json": {"schema": CITY}}}}
API = manifests.openapi({"/a": {"get": {"responses": RESPONSES}, "post": {}}})
JSON = {"Content-Type": "application/json"}
BINARY = bytes(range(256))


@pytest.fixture(scope="module")
def server(module_toolgate, module_backend):
    url = module_backend.url
    return module_toolgate.serve_manifests(
        manifests.exposed(API, url, toolExposureMode="HYBRID")
        + manifests.exposed(API, url, name="structured", structuredOutput=True)
        + manifests.exposed(API, url, name="hasty", backendTimeout=500)
        + manifests.exposed(
            API,
            url,
            name="tight",
            toolExposureMode="HYBRID",
            limits={"maxResponseBytes": 200_000, "maxResultSize": 1000},
            headerPolicy={"response": {"allow": ["X-Own"], "deny": ["Link"]}},
        )
    )


@pytest.fixture
def answered(server, module_backend):
    def call(reply, name="api", tool="get_a", **client):
        module_backend.requests.clear()
        module_backend.default = reply
        return server.client(f"/mcp/default/{name}", **client).call(tool)

    return call


def compressed_by_node(function, data):
    script = f"process.stdout.write(zlib.{function}(fs.readFileSync(0)))"
    return subprocess.check_output([tool("node"), "-e", script], input=data)


def test_a_body_arrives_as_one_text_byte_for_byte(answered):
    body = '{ "id": 9007199254740995,\n "x": 1.10, "s": "é\\u00e9\\n\u2028 😀" }'
    result = answered(Reply(body.encode(), headers=JSON))
    assert result["content"] == [{"type": "text", "text": body}]
    assert "structuredContent" not in result


@pytest.mark.parametrize("status", [401, 404, 422, 500])
def test_an_error_carries_status_and_body(answered, status):
    error = answered(Reply({"message": "no such city"}, status)).error
    assert f"HTTP {status}" in error
    assert '{"message": "no such city"}' in error


def test_an_empty_answer_is_a_success_that_says_so(answered):
    result = answered(Reply(status=204))
    assert (result.is_error, result.text) == (False, "HTTP 204 No Content")


def test_a_redirect_is_shown_and_not_followed(answered, module_backend):
    result = answered(Reply(status=302, headers={"Location": "/elsewhere"}))
    assert not result.is_error
    assert "location: /elsewhere" in result["content"][-1]["text"]
    assert len(module_backend.requests) == 1


@pytest.mark.parametrize(("media_type", "kind"), [("image/png", "image"), ("audio/wav", "audio")])
def test_images_and_audio_keep_their_bytes(answered, media_type, kind):
    [item] = answered(Reply(BINARY, headers={"Content-Type": media_type}))["content"]
    assert item == {"type": kind, "mimeType": media_type, "data": base64.b64encode(BINARY).decode()}


@pytest.mark.parametrize(
    ("media_type", "body", "revision"),
    [
        ("application/pdf", b"%PDF-1.4 plain", "2025-11-25"),
        ("application/octet-stream", BINARY, "2025-11-25"),
        ("text/plain", b"not \xff UTF-8", "2025-11-25"),
        ("audio/wav", BINARY, "2024-11-05"),
    ],
)
def test_other_bytes_come_as_a_resource(answered, media_type, body, revision):
    reply = Reply(body, headers={"Content-Type": media_type})
    [item] = answered(reply, revision=revision)["content"]
    assert item["resource"]["mimeType"] == media_type
    assert base64.b64decode(item["resource"]["blob"]) == body


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data, wbits=-15)),
        ("br", lambda data: compressed_by_node("brotliCompressSync", data)),
        (
            "zstd",
            lambda data: b"".join(
                compressed_by_node("zstdCompressSync", part) for part in (data[:3], data[3:])
            ),
        ),
        ("deflate, GZIP", lambda data: gzip.compress(zlib.compress(data))),
    ],
)
def test_a_compressed_answer_is_decoded(answered, encoding, compress):
    reply = Reply(compress(b'{"a": 1}'), headers={**JSON, "Content-Encoding": encoding})
    assert answered(reply).json() == {"a": 1}


@pytest.mark.parametrize(("charset", "text"), [("iso-8859-1", "café"), ("shift_jis", "東京")])
def test_another_charset_is_decoded(answered, charset, text):
    reply = Reply(text.encode(charset), headers={"Content-Type": f"text/plain; charset={charset}"})
    assert answered(reply).text == text


def test_paging_headers_reach_models_and_scripts_but_cookies_do_not(answered, server):
    link = '</a?page=2>; rel="next"'
    headers = {"Link": link, "X-Total-Count": "3", "Set-Cookie": "s=hush", "X-Own": "mine"}
    result = answered(Reply([1], headers=headers))
    assert result.json() == [1]
    assert result["content"][1]["text"] == f"Response headers:\nlink: {link}\nx-total-count: 3"
    seen = server.client("/mcp/default/api").execute("return api.get_a().headers").json()
    assert seen == {"content-type": "application/json", "link": link, "x-total-count": "3"}
    chosen = answered(Reply([1], headers=headers), "tight")["content"][1]["text"]
    assert chosen == "Response headers:\nx-total-count: 3\nx-own: mine"


@pytest.mark.parametrize(
    ("body", "structured"),
    [
        ({"city": None, "id": 2**63 - 1}, {"city": None, "id": 2**63 - 1}),
        ([1, 2], {"result": [1, 2]}),
        ("plain words", {"result": "plain words"}),
        (b"", {}),
    ],
)
def test_structured_output_is_an_object_that_its_schema_accepts(answered, server, body, structured):
    result = answered(Reply(body), "structured")
    assert result["structuredContent"] == structured
    assert result.text
    schema = server.client("/mcp/default/structured").tools()["get_a"]["outputSchema"]
    assert schema["type"] == "object"
    jsonschema.validate(structured, schema)


def test_an_error_has_no_structured_content(answered):
    assert "structuredContent" not in answered(Reply({"city": 1}, 500), "structured")


@pytest.mark.parametrize(
    "reply",
    [
        Reply(b"x" * 200_001),
        Reply(itertools.repeat(b"x" * 65536)),
        Reply(gzip.compress(bytes(20_000_000)), headers={"Content-Encoding": "gzip"}),
    ],
    ids=["announced", "endless", "compressed"],
)
def test_an_oversized_answer_is_cut_off(answered, reply):
    error = answered(reply, "tight").error
    assert error.startswith("Payload Too Large")
    assert "200000 bytes" in error


def test_a_long_result_says_how_to_narrow_it_and_a_script_can(answered, server):
    rows = [{"id": n, "name": "row"} for n in range(3000)]
    error = answered(rows, "tight").error
    assert "over the 1000 characters budget" in error
    assert "execute_code" in error
    script = "return api.get_a().content.slice(-2).map(row => row.id)"
    assert server.client("/mcp/default/tight").execute(script).json() == [2998, 2999]
    assert answered(rows).json() == rows


@races_a_deadline
def test_a_slow_backend_times_out_and_a_write_is_flagged(answered, module_backend):
    for name, said in ("get_a", "timed out after 500 ms"), ("post_a", "may have acted"):
        assert said in answered(Reply(delay=30), "hasty", name).error
        assert eventually(lambda: module_backend.last, timeout=5).abandoned.wait(20)


def test_a_read_is_repeated_after_a_dropped_connection_and_a_write_never(answered, module_backend):
    def drops_once(_):
        return Reply(raw=b"") if len(module_backend.requests) == 1 else {"ok": True}

    assert answered(drops_once).json() == {"ok": True}
    assert answered(drops_once, tool="post_a").error.startswith("Bad Gateway")
    assert len(module_backend.requests) == 1


@pytest.mark.parametrize(
    "raw",
    [
        b"garbage\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n[1,",
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 3\r\n\r\n[1]",
    ],
)
def test_a_broken_answer_is_an_error_and_never_a_partial_result(answered, raw):
    assert answered(Reply(raw=raw)).error.startswith("Bad Gateway")


def test_a_backend_that_is_down_is_named_as_such(toolgate):
    server = toolgate.serve(API, f"http://127.0.0.1:{free_port()}")
    assert server.client().call("get_a").error.startswith("Service Unavailable")


def test_calls_share_a_connection_and_report_the_backends_time(toolgate, backend):
    backend.default = Reply(json.dumps({}), delay=0.05)
    client = toolgate.serve(API, backend.url).client()
    responses = [client.send("tools/call", {"name": "get_a"}) for _ in range(5)]
    assert len({request.port for request in backend.requests}) < 5
    assert int(responses[0].headers["X-Reshapr-Upstream-Service-Time"]) >= 50
