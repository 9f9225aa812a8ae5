"""Metrics and logs."""

import json
import os
import re
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import manifests, web
from support.backend import Reply
from support.paths import ROOT, promtool
from support.streams import OpenRequest
from support.waiting import eventually

API = manifests.openapi({f"/{name}": {"get": {}} for name in ["a", "b", "large", "slow"]})
ROWS = [{"id": n, "text": "x" * 100} for n in range(200)]


def value(metrics, name, exposition="default/api", **labels):
    pairs = ",".join(f'{k}="{v}"' for k, v in {"exposition": exposition, **labels}.items())
    return metrics[f"toolgate_{name}{{{pairs}}}"]


def test_calls_are_counted_by_outcome_tool_and_backend_status(toolgate, backend):
    backend.on("/a", Reply({}, delay=0.03))
    backend.on("/b", Reply(status=404))
    server = toolgate.serve(API, backend.url, toolExposureMode="HYBRID")
    assert value(server.metrics(), "tool_calls_total", outcome="success") == 0
    client = server.client()
    client.call("get_a")
    client.call("get_a", {"unknown": 1})
    client.execute("api.get_a(); api.get_b(); return 1").json()
    client.execute("throw 1")
    metrics = server.metrics()
    for name, labels, expected in [
        ("requests_total", {"method": "tools/call", "outcome": "success"}, 2),
        ("requests_total", {"method": "tools/call", "outcome": "tool_error"}, 2),
        ("call_duration_seconds_count", {}, 4),
        ("tool_calls_total", {"outcome": "success"}, 2),
        ("tool_calls_total", {"outcome": "invalid_input"}, 1),
        ("tool_calls_total", {"outcome": "backend"}, 1),
        ("tool_uses_total", {"outcome": "success", "tool": "get_a"}, 2),
        ("tool_uses_total", {"outcome": "failure", "tool": "get_b"}, 1),
        ("tool_uses_total", {"outcome": "failure", "tool": "execute_code"}, 1),
        ("backend_requests_total", {"status": "2xx"}, 2),
        ("backend_requests_total", {"status": "4xx"}, 1),
        ("backend_duration_seconds_bucket", {"le": "30"}, 3),
        ("script_runs_total", {"outcome": "success"}, 1),
        ("script_runs_total", {"outcome": "exception"}, 1),
        ("script_duration_seconds_count", {}, 2),
        ("script_peak_pages_bucket", {"le": "256"}, 2),
    ]:
        assert value(metrics, name, **labels) == expected, (name, labels)
    assert value(metrics, "backend_duration_seconds_bucket", le="0.025") <= 1
    assert value(metrics, "tool_seconds_total", tool="get_a") >= 0.06


def test_scripts_and_filters_keep_bytes_out_of_context(toolgate, backend):
    backend.default = ROWS
    size = len(json.dumps(ROWS))
    spec = {"service": {"name": "api"}, "filters": {"get_b": {"jsonRetain": ["/id"]}}}
    documents = manifests.exposed(API, backend.url, toolExposureMode="HYBRID")
    documents.append(manifests.resource("ToolsOutputFilters", "filters", spec))
    server = toolgate.serve_manifests(documents)

    def kept(name, arguments=None):
        before = value(server.metrics(), "kept_out_of_context_bytes_total")
        answer = server.client().send("tools/call", {"name": name, "arguments": arguments})
        after = value(server.metrics(), "kept_out_of_context_bytes_total")
        return after - before, len(answer.body)

    assert kept("get_a")[0] == 0
    assert kept("execute_code", {"code": "api.get_a(); throw 1"})[0] == 0
    assert sum(kept("execute_code", {"code": "api.get_a(); api.get_a(); return 1"})) == 2 * size
    saved, sent = kept("get_b")
    assert (saved + sent, saved > sent) == (size, True)


def test_each_limit_counts_its_hits(toolgate, backend):
    backend.on("/slow", Reply({}, delay=60))
    backend.on("/large", "x" * 2000)
    limits = {"maxResponseBytes": 1000, "maxCodeSize": 200, "maxToolCalls": 1, "maxResultSize": 50}
    plan = {"toolExposureMode": "HYBRID", "limits": limits}
    hasty = {**plan, "backendTimeout": 50, "limits": {"timeoutMs": 50}}
    server = toolgate.serve_manifests(
        manifests.exposed(API, backend.url, **plan)
        + manifests.exposed(API, backend.url, name="hasty", **hasty)
        + manifests.exposed(API, backend.url, name="rare", limits={"maxRequestsPerSecond": 1}),
        "--max-request-bytes=10000",
    )
    for name, limit, tool_name, code in [
        ("api", "response_size", "get_large", None),
        ("api", "request_size", "execute_code", "x" * 20_000),
        ("api", "code_size", "execute_code", "1;" * 200),
        ("api", "tool_calls", "execute_code", "api.get_a(); api.get_a(); return 1"),
        ("api", "result_size", "execute_code", "return 'x'.repeat(100)"),
        ("api", "script_memory", "execute_code", "return new Uint8Array(1e8).length"),
        ("api", "script_stack", "execute_code", "JSON.parse('['.repeat(1e6))"),
        ("hasty", "backend_time", "get_slow", None),
        ("hasty", "script_time", "execute_code", "for (;;) {}"),
    ]:
        params = {"name": tool_name, "arguments": {"code": code} if code else {}}
        server.client(f"/mcp/default/{name}").send("tools/call", params)
        assert value(server.metrics(), "limit_hits_total", f"default/{name}", limit=limit) == 1
    eventually(lambda: server.client("/mcp/default/rare").send("tools/list").status == 429)
    hits = [count for series, count in server.metrics().items() if "limit_hits" in series]
    assert sum(hits) == 10


def test_limits_on_what_is_under_way_count_their_hits(toolgate, backend):
    backend.on("/slow", Reply({}, delay=60))
    limits = {"maxConcurrentCalls": 2, "timeoutMs": 60_000}
    plan = {"toolExposureMode": "HYBRID", "backendTimeout": 60_000, "limits": limits}
    server = toolgate.serve(API, backend.url, "--max-runs=1", "--max-connections=16", **plan)
    client = server.client()
    waits = {"name": "execute_code", "arguments": {"code": "api.get_slow()"}}
    with ExitStack() as held:
        for count, call in enumerate([waits, {"name": "get_slow"}], start=1):
            message, headers = client.prepare("tools/call", call)
            held.enter_context(OpenRequest(client.url, headers, message))
            eventually(lambda count=count: len(backend.requests) == count)
            assert client.send("tools/call", call).json()["result"]["isError"]
        for _ in range(5):
            held.enter_context(OpenRequest(client.url, {"Mcp-Session-Id": "x"}).start())
        metrics = server.metrics()
    for limit in "concurrent_calls", "concurrent_scripts", "streams":
        assert value(metrics, "limit_hits_total", limit=limit) == 1, limit


def test_callers_cannot_make_series(toolgate, backend):
    many = manifests.openapi({f"/p{n}": {"get": {}} for n in range(110)})
    server = toolgate.serve(many, backend.url)
    client = server.client()

    def invent(n):
        client.send(f"method{n}")
        client.send("tools/call", {"name": f"tool{n}"})
        server.client(f"/mcp/default/absent{n}").send("tools/list")

    invent(0)
    before = server.metrics().keys()
    for n in range(1, 20):
        invent(n)
    assert server.metrics().keys() == before

    for n in [*range(110), 99]:
        client.call(f"get_p{n}", {"unknown": 1})
    tools = [series for series in server.metrics() if "tool_seconds_total" in series]
    assert len(tools) == 100
    assert any('"get_p99"' in series for series in tools)


def test_series_outlast_a_change_and_go_with_their_tool_or_exposition(toolgate, backend):
    other = manifests.exposed(API, backend.url, name="other")
    server = toolgate.serve_manifests(manifests.exposed(API, backend.url) + other)
    client = server.client("/mcp/default/api")
    client.call("get_a"), client.call("get_b")
    first = server.metrics()

    narrower = manifests.exposed(manifests.openapi({"/a": {"get": {}}}), backend.url)
    manifests.write(server.manifest, narrower + other)
    loaded = "exposition_timestamp_seconds"
    eventually(lambda: value(server.metrics(), loaded) > value(first, loaded))
    metrics = server.metrics()
    assert value(metrics, "tool_calls_total", outcome="success") == 2
    assert value(metrics, "tool_uses_total", outcome="success", tool="get_a") == 1
    assert not [series for series in metrics if "get_b" in series]
    assert value(metrics, loaded) <= time.time()
    assert value(first, loaded, "default/other") == value(metrics, loaded, "default/other")

    manifests.write(server.manifest, other)
    eventually(lambda: not [series for series in server.metrics() if "default/api" in series])


def test_the_page_is_well_formed_documented_and_true_of_the_process(toolgate, backend):
    started = time.time()
    server = toolgate.serve(API, backend.url, toolExposureMode="CODE")
    server.client().execute("return api.get_a().ok").json()
    page = web.get(f"{server.admin}/metrics").text
    manual = (ROOT / "docs/telemetry.md").read_text()
    assert not [name for name in re.findall(r"# TYPE (\S+)", page) if f"`{name}`" not in manual]
    # CPU time is counted in ticks, and a quick start may have taken none.
    eventually(lambda: server.metrics()["process_cpu_seconds_total"] > 0)
    metrics = server.metrics()
    assert metrics["process_start_time_seconds"] == pytest.approx(started, abs=10)
    open_now = len(list(Path(f"/proc/{server.pid}/fd").iterdir()))
    assert metrics["process_open_fds"] == pytest.approx(open_now, abs=4)
    assert 1e6 < metrics["process_resident_memory_bytes"] < 1e9
    assert metrics["process_cpu_seconds_total"] < (time.time() - started) * os.cpu_count()
    subprocess.run([promtool(), "check", "metrics"], input=page, text=True, check=True)


ODD = 'one\nforged "line" \x1b[31m\u202e\u2028\x85'


def serve_and_break(toolgate, backend, *flags, env=None):
    """Gives the log of a server that was then given a file whose name is odd."""
    folder = toolgate.write(manifests.exposed(API, backend.url, audit=True)).parent
    server = toolgate.start("serve", "-f", folder, *flags, env=env)
    server.client().call("get_a", {"unknown": 1})
    server.client().post({"jsonrpc": "2.0", "id": "\u2028", "method": "ping"})
    (folder / f"{ODD}.yaml").write_text("apiVersion: reshapr.io/v1alpha1\nkind: [")
    server.wait_for("forged", timeout=20)
    server.stop()
    return server.stderr


def test_json_logs_are_one_object_a_line(toolgate, backend):
    log = serve_and_break(toolgate, backend, env={"TOOLGATE_LOG_FORMAT": "json"})
    records = [json.loads(line) for line in log.splitlines()]
    entries = [record for record in records if "log.type" not in record]
    assert len(records) == len(entries) + 2
    assert all({"timestamp", "level", "message"} <= entry.keys() for entry in entries)
    [failed] = [entry for entry in entries if "correlation_id" in entry]
    assert (failed["exposition"], failed["code"]) == ("default/api", "invalid_input")
    assert [entry["level"] for entry in entries if ODD in entry["message"]] == ["ERROR"]


def test_text_logs_escape_what_they_quote(toolgate, backend):
    log = serve_and_break(toolgate, backend, "--log-format=text")
    assert r'one\nforged "line" \u001b[31m\u202e\u2028\u0085' in log
    assert 'a request failed exposition="default/api" code="invalid_input"' in log


def test_the_error_that_ends_a_server_is_json_too(toolgate, tmp_path):
    done = toolgate.run("serve", "-f", tmp_path / "absent.yaml", "--log-format", "json")
    assert done.returncode != 0
    last = [json.loads(line) for line in done.stderr.splitlines()][-1]
    assert (last["level"], "absent.yaml" in last["message"]) == ("ERROR", True)
