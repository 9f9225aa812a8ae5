"""Each limit has its own error, and neither the proxy nor the next run is harmed by it."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import manifests
from support.backend import Reply
from support.client import Client, RpcError
from support.scripts import SHOP, serve_shop
from support.streams import OpenRequest
from support.toolgate import Server
from support.waiting import eventually, races_a_deadline

PATIENT, HASTY = {"timeoutMs": 120_000}, {"timeoutMs": 400}


@pytest.fixture(scope="module")
def shop_server(module_toolgate, module_backend):
    return serve_shop(module_toolgate, module_backend, limits=PATIENT)


@pytest.fixture(scope="module")
def hasty_server(module_toolgate, module_backend):
    return serve_shop(module_toolgate, module_backend, limits=HASTY)


def check_unharmed(client):
    assert client.execute("return api.get_items().ok").json() is True


@pytest.fixture
def shop(shop_server):
    yield shop_server.client()
    check_unharmed(shop_server.client())


@pytest.fixture
def hasty(hasty_server):
    yield hasty_server.client()
    races_a_deadline(check_unharmed)(hasty_server.client())


def serve_under(command, toolgate, backend):
    """A proxy started through another program, such as taskset."""
    plan = {"toolExposureMode": "HYBRID"}
    manifest = toolgate.write(
        manifests.exposed(SHOP, backend.url, name="patient", limits=PATIENT, **plan)
        + manifests.exposed(SHOP, backend.url, name="hasty", limits=HASTY, **plan)
    )
    return Server("serve", "-f", manifest, under=command)


def client_of(process, name):
    return Client(process.wait_for(rf"(http://\S+:\d+/mcp/default/{name})\s")[1])


def count_threads(server):
    return len(list(Path(f"/proc/{server.pid}/task").iterdir()))


HOLDERS = [
    "return new Uint8Array(MIB << 20).fill(1).length",
    "return 'x'.repeat(MIB << 20).length",
    "return Array.from({length: MIB}, (_, n) => `${n % 10}`.repeat(1 << 20)).length << 20",
]


@pytest.mark.parametrize("code", HOLDERS)
def test_a_script_can_hold_8_mib_but_not_17(shop, code):
    assert shop.execute(code.replace("MIB", "8")).json() == 8 << 20
    assert "out of memory: the limit is 256 pages" in shop.execute(code.replace("MIB", "17")).error


@pytest.mark.parametrize(
    "code",
    [
        "const all = []; for (;;) all.push({all})",
        "const all = []; for (;;) try { all.push('x'.repeat(1e6)) } catch {}",
        "try { new ArrayBuffer(2 ** 30) } catch { return 'caught' }",
        "const grow = () => { Promise.resolve().then(grow); Promise.resolve().then(grow) }; grow()",
        "JSON.parse('[' + '[],'.repeat(1e6) + '0]')",
    ],
)
def test_allocation_bombs_run_out_of_memory(shop, code):
    assert "out of memory" in shop.execute(code).error


def test_garbage_with_cycles_does_not_count_as_held(shop):
    code = """const kept = new Uint8Array(11 << 20);
        for (let i = 0; i < 3e5; i++) { const a = {}; a.a = a }
        return kept.length"""
    assert shop.execute(code).json() == 11 << 20


@pytest.mark.parametrize(
    "code",
    [
        "const f = () => f() + 1; f()",
        "const f = () => [1].map(f); f()",
        "let a = []; for (let i = 0; i < 5e4; i++) a = [a]; return a",
        "let a = []; for (let i = 0; i < 5e4; i++) a = [a]; JSON.stringify(a)",
        "let p = {}; for (let i = 0; i < 5e4; i++) p = new Proxy(p, {}); p.a",
        "JSON.parse('['.repeat(1e6))",
        "eval('('.repeat(1e5))",
        "new RegExp('(?:'.repeat(1e5))",
    ],
)
def test_endless_recursion_is_a_clear_error(shop, code):
    assert "stack" in shop.execute(code).error


def test_ordinary_recursion_has_room(shop):
    assert shop.execute("const f = n => n && 1 + f(n - 1); f(1000)").json() == 1000


@pytest.mark.parametrize(
    "code",
    [
        "(" * 3999,
        "[" * 1999 + "]" * 1999,
        "`${" * 1300,
        "(a=" * 1300,
        "let a: any = " + "f<({a=" * 600,
        "type A = " + "({a=<" * 300 + "1" + ">1})" * 300,
    ],
    ids=lambda code: code[:20],
)
def test_deeply_nested_code_is_refused(shop, code):
    error = shop.execute(code).error
    assert "failed to compile" in error or "stack" in error


@pytest.mark.parametrize(
    "code",
    [
        "for (;;) {}",
        "for (;;) try { for (;;); } catch {} finally { continue }",
        "/^(a+)+$/.test('a'.repeat(50) + 'b')",
        "const again = () => { Promise.resolve().then(again) }; again()",
        "for (;;) await 0",
        "for (;;) api.get_items()",
        "for (;;) api.no_such_tool",
        "for (;;) console.log('x')",
        "await new Promise(done => setTimeout(done, 1e9))",
        "await new Promise(() => setInterval(() => {}))",
        "return {toJSON() { for (;;); }}",
        "throw {get stack() { for (;;); }}",
        "Array(2 ** 32 - 1).includes(1)",
    ],
)
@races_a_deadline
def test_endless_work_stops_at_the_deadline(hasty, code):
    result = hasty.execute(f"console.log('started'); {code}")
    assert result.error.startswith("Custom tool script timed out after 400 ms")
    assert "started" in result["content"][1]["text"]


@races_a_deadline
def test_time_in_calls_counts_and_the_call_is_reported(hasty, module_backend):
    module_backend.requests.clear()
    module_backend.on("/orders", Reply(delay=30))
    error = hasty.execute("api.post_orders({item: 1})").error
    assert "timed out after 400 ms" in error
    assert "no answer before the script ended [may have changed something]" in error
    assert module_backend.last.abandoned.wait(10)


@pytest.mark.parametrize("pinned", [False, True], ids=["all CPUs", "one CPU"])
def test_other_calls_are_answered_while_scripts_spin(toolgate, backend, pinned):
    command = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if pinned else []
    spinners = 6
    spin = {"name": "execute_code", "arguments": {"code": "api.get_items(); for (;;) {}"}}
    with serve_under(command, toolgate, backend) as proxy, ExitStack() as spinning:
        client = client_of(proxy, "patient")
        for _ in range(spinners):
            message, headers = client.prepare("tools/call", spin)
            spinning.enter_context(OpenRequest(client.url, headers, message))
        eventually(lambda: len(backend.requests) == spinners)
        # The client would give up long before the scripts' time is over.
        assert client.call("get_items").json() == {"ok": True}
        assert client.execute("api.get_items().content").json() == {"ok": True}
        assert "timed out after 400 ms" in client_of(proxy, "hasty").execute("for (;;) {}").error


def test_the_default_limits_are_stated_to_the_model(toolgate, backend):
    limits = "10 calls, 10000 ms, 4000 characters of code, 100000 of result"
    assert limits in serve_shop(toolgate, backend).client().tools()["execute_code"]["description"]


def test_the_eleventh_call_is_refused_and_refused_calls_count(shop, module_backend):
    module_backend.requests.clear()
    code = "rs.callTool('nope'); return Array.from({length: 10}, () => api.get_items().error)"
    *allowed, refused = shop.execute(code).json()
    assert allowed == [None] * 9
    assert refused == {"code": -32600, "message": "Maximum number of tool calls (10) reached"}
    assert len(module_backend.requests) == 9


def test_a_failure_that_follows_from_the_budget_says_so(shop):
    error = shop.execute("for (;;) api.get_items().content.ok").error
    assert "1 more not sent: Maximum number of tool calls (10) reached" in error


def test_code_is_limited_to_4000_utf16_characters(shop):
    assert shop.execute("1//" + "é" * 3997).json() == 1
    with pytest.raises(RpcError, match="4001 characters, over the maximum size of 4000") as refused:
        shop.execute("1//" + "😀" * 1999)
    assert refused.value.code == -32602


def test_a_result_is_limited_to_100000_utf16_characters(shop):
    assert len(shop.execute("'é'.repeat(99998)").text) == 100_000
    error = shop.execute("'é'.repeat(99997) + '😀'").error
    assert "100001 characters, over the 100000 characters budget" in error


def test_a_result_over_the_limit_says_what_was_large(shop):
    code = "({n: 1, rows: Array.from({length: 500}, (_, id) => ({id, body: 'x'.repeat(300)}))})"
    error = shop.execute(code).error
    assert "It is an object with 2 keys" in error
    assert "Largest in result: rows (an array of 500 items" in error
    assert "Largest in result.rows[]: body (500 strings, 151000 bytes), id (" in error


def test_a_result_far_larger_than_memory_is_cut_short(shop):
    assert "characters budget" in shop.execute("Array(1e5).fill('x'.repeat(1e6))").error


def test_what_the_host_keeps_for_a_script_is_bounded(shop):
    queued = shop.execute("await Promise.resolve(); for (;;) api.get_items()").error
    assert "bytes of tool arguments and answers" in queued
    arguments = shop.execute("api.post_orders({all: Array(99).fill('x'.repeat(1e6))})").error
    assert "one tool's arguments" in arguments


def test_nothing_survives_a_run(shop):
    leave = "globalThis.left = input.left = Object.prototype.left = 1; Array.prototype.map = null"
    look = "[typeof left, input, typeof [].map, new Uint8Array(4 << 20).some(byte => byte)]"
    for _ in range(3):
        shop.execute(f"new Uint8Array(4 << 20).fill(7); {leave}").json()
        assert shop.execute(look).json() == ["undefined", {}, "function", False]


def test_a_plan_can_lower_each_limit(toolgate, backend):
    limits = {"memoryPages": 64, "maxToolCalls": 1, "maxCodeSize": 60, "maxResultSize": 10}
    client = serve_shop(toolgate, backend, limits=limits).client()
    assert "limit is 64 pages" in client.execute("new Uint8Array(4 << 20)").error
    assert client.execute("api.get_items(); api.get_items().error.code").json() == -32600
    assert "10 characters budget" in client.execute("'x'.repeat(9)").error
    with pytest.raises(RpcError, match="maximum size of 60"):
        client.execute("1" + " " * 60)


def test_a_plan_can_raise_limits_up_to_the_ceilings(toolgate, backend):
    limits = {"memoryPages": 9999, "maxToolCalls": 30, "maxCodeSize": 9000}
    usual = serve_shop(toolgate, backend, limits=limits).client()
    assert usual.execute("Array(30).fill().every(() => api.get_items().ok)" + " " * 8000).json()
    assert "limit is 256 pages" in usual.execute("new Uint8Array(17 << 20).length").error
    roomy = serve_shop(toolgate, backend, "--max-memory-pages=512", limits=limits).client()
    assert roomy.execute("new Uint8Array(17 << 20).length").json() == 17 << 20
    assert "limit is 512 pages" in roomy.execute("new Uint8Array(33 << 20).length").error


def test_many_scripts_wait_without_threads_and_one_more_is_busy(toolgate, backend):
    runs, release = 48, threading.Event()
    backend.on("/items", lambda _: release.wait(30))
    plan = {"backendTimeout": 30_000, "limits": {"timeoutMs": 30_000}}
    server = serve_shop(toolgate, backend, f"--max-runs={runs}", **plan)
    server.client().execute("1")
    threads = count_threads(server)
    with ThreadPoolExecutor(runs) as pool:
        code = "api.get_items().content && {}"
        waiting = [pool.submit(server.client().execute, code.format(n)) for n in range(runs)]
        try:
            eventually(lambda: len(backend.requests) == runs)
            assert count_threads(server) < threads + 8
            assert "busy" in server.client().execute("1").error
            assert server.client().call("get_gift-cards").json() == {"ok": True}
        finally:
            release.set()
        assert [run.result().json() for run in waiting] == list(range(runs))
    assert server.client().execute("1").json() == 1


def test_a_script_stops_when_its_caller_leaves(toolgate, backend):
    client = serve_shop(toolgate, backend, "--max-runs=1", limits={"timeoutMs": 100_000}).client()
    params = {"name": "execute_code", "arguments": {"code": "api.get_items(); for (;;) {}"}}
    message, headers = client.prepare("tools/call", params)
    with OpenRequest(client.url, headers, message):
        eventually(lambda: backend.requests)
        assert "busy" in client.execute("1").error
    eventually(lambda: not client.execute("1").is_error)


def test_scripts_run_and_are_contained_where_address_space_is_limited(toolgate, backend):
    limited = ["sh", "-c", 'ulimit -v 2000000 && exec "$@"', "sh"]
    with serve_under(limited, toolgate, backend) as proxy:
        client = client_of(proxy, "patient")
        assert client.execute("const n: number = 8; new Uint8Array(n << 20).length").json()
        assert "out of memory" in client.execute("new Uint8Array(17 << 20)").error
        assert "timed out" in client_of(proxy, "hasty").execute("for (;;) {}").error
        assert client.execute("api.get_items().content").json() == {"ok": True}
