"""What scripts can be written as, what they see of calls, and what their failures say."""

import json
import re
import threading
import time

import pytest

from support import manifests
from support.backend import Reply
from support.client import RpcError
from support.scripts import serve_shop
from support.waiting import races_a_deadline


@pytest.fixture(scope="module")
def shop(module_toolgate, module_backend):
    excluded = ["DELETE /items/{id}"]
    return serve_shop(module_toolgate, module_backend, excludedOperations=excluded).client()


@pytest.fixture
def mock(module_backend):
    module_backend.requests.clear()
    return module_backend


def texts(result):
    return [item["text"] for item in result["content"]]


@pytest.mark.parametrize("fence", ["{}", "```js\n{}\n```", "```typescript\r\n{}\r\n```\r\n"])
@pytest.mark.parametrize(
    "form",
    [
        "async () => SEVEN",
        "export default async () => SEVEN",
        "async function main() { return SEVEN }",
        "async function main() { return SEVEN }\nmain()",
        "0 + SEVEN",
        "return SEVEN",
        "const n: number = SEVEN; return (n > 1 ? n : 0) as number",
        "return await Promise.resolve(SEVEN)",
        "(async () => SEVEN)()",
    ],
)
def test_code_as_models_write_it_runs_once(shop, mock, form, fence):
    mock.on("/items/7", 7)
    code = fence.format(form.replace("SEVEN", "api.get_items_id({id: 7}).content"))
    assert shop.execute(code).json() == 7
    assert len(mock.requests) == 1


def test_a_failed_calls_error_reads_as_its_message(shop, mock):
    mock.on("/items/8", Reply({}, 404))
    code = "const {error} = api.get_items_id({id: 8}); return [`${error}`, Object.keys(error)]"
    assert shop.execute(code).json() == ["HTTP 404 Not Found", ["code", "message"]]


def test_the_result_is_bare_json(shop):
    assert texts(shop.execute("return 'a\"b'")) == ['"a\\"b"']
    assert texts(shop.execute("let a")) == ["null"]
    assert shop.execute("return {a: Promise.resolve(1), input}").json() == {"a": 1, "input": {}}


@pytest.mark.parametrize("arguments", [{}, {"code": 1}, {"code": " \n"}, {"code": "```js\n```"}])
def test_missing_code_is_an_invalid_request(shop, arguments):
    with pytest.raises(RpcError) as refused:
        shop.call("execute_code", arguments)
    assert refused.value.code == -32602


def test_the_envelope_holds_data_status_and_paging_headers(shop, mock):
    headers = {"Link": '</items?page=2>; rel="next"', "Set-Cookie": "session=1"}
    mock.on("/items", Reply([{"id": 1}], headers=headers))
    envelope = shop.execute("return api.get_items()").json()
    assert envelope["headers"]["link"] == headers["Link"]
    assert "set-cookie" not in envelope.pop("headers")
    assert envelope == {"ok": True, "status": 200, "content": [{"id": 1}], "error": None}


@pytest.mark.parametrize(
    ("reply", "content"),
    [
        (Reply("café, not JSON"), "café, not JSON"),
        (Reply(status=204), None),
        (Reply("12"), 12),
        (
            Reply(b"\x89PNG", headers={"Content-Type": "image/png"}),
            {"mimeType": "image/png", "base64": "iVBORw=="},
        ),
    ],
)
def test_content_that_is_no_json_document(shop, mock, reply, content):
    mock.on("/items", reply)
    assert shop.execute("return api.get_items({}).content").json() == content


def test_a_failed_call_has_an_error_and_keeps_the_body(shop, mock):
    mock.on("/items/404", Reply({"reason": "gone"}, status=404))
    envelope = shop.execute("return api.get_items_id({id: 404})").json()
    assert (envelope["ok"], envelope["status"]) == (False, 404)
    assert envelope["content"] == {"reason": "gone"}
    assert envelope["error"] == {"code": 404, "message": "HTTP 404 Not Found"}


def test_invalid_arguments_are_refused_without_throwing(shop, mock):
    envelope = shop.execute("return api.get_items_id({id: 'seven'})").json()
    assert (envelope["ok"], envelope["status"], envelope["error"]["code"]) == (False, None, -32602)
    assert not mock.requests


def test_every_way_to_call_reaches_the_backend(shop, mock):
    code = """
        const handle = rs.callToolAsync('get_items_id', {id: 3});
        rs.awaitPromises([handle]);
        return [api['get_gift-cards'](null), rs.callTool('get_items_id', '{"id": 2}'),
          rs.callTool('get_items', 'not JSON'), ...rs.awaitPromises(handle)].map(r => r.ok)"""
    assert shop.execute(code).json() == [True] * 4
    paths = [request.path for request in mock.requests]
    assert paths == ["/items/3", "/gift-cards", "/items/2", "/items"]


def test_only_selected_tools_can_be_called(shop, mock):
    code = """return [typeof api.delete_items_id, typeof api.execute_code, Object.keys(api), ...[
        rs.callTool('delete_items_id', {id: 1}), rs.callTool('execute_code', {code: '1'}),
        rs.callTool('other:1', 'get_items', {})].map(r => r.error)]"""
    excluded, built_in, names, *errors = shop.execute(code).json()
    assert excluded == built_in == "undefined"
    assert sorted(names) == ["get_gift-cards", "get_items", "get_items_id", "post_orders"]
    assert all(error["code"] == -32602 and "allow-list" in error["message"] for error in errors)
    assert not mock.requests


def test_awkward_names_are_the_same_everywhere(toolgate, backend):
    ids = ["get-user", "get_user", "2fa", "delete", "search_tools", "constructor", "then"]
    description = manifests.openapi(
        {f"/{n}": {"get": {"operationId": name}} for n, name in enumerate(ids)}
    )
    plan = {"toolExposureMode": "CODE", "toolNaming": "operationId"}
    client = toolgate.serve(description, backend.url, **plan).client()
    names = [tool["name"] for tool in client.call("search_tools").json()["tools"]]
    assert client.execute(f"{json.dumps(names)}.every(name => api[name]().ok)").json()
    assert client.execute("Object.keys(api)").json() == names
    assert len({request.path for request in backend.requests}) == len(ids)


def test_long_ids_survive_a_round_trip(shop, mock):
    mock.on("/items", Reply(b'{"id":9007199254740995}'))
    code = """const {id} = api.get_items().content;
        api.get_items_id({id}); api.post_orders({item: id});
        api.post_orders({item: BigInt(id)}); api.post_orders({item: 9007199254740995});
        return id"""
    assert shop.execute(code).json() == "9007199254740995"
    assert mock.requests[1].path == "/items/9007199254740995"
    assert [request.json() for request in mock.requests[2:]] == [{"item": 9007199254740995}] * 3


@pytest.mark.parametrize(
    "gather",
    [
        "await Promise.all([call(11), call(12), call(13)])",
        "await Promise.all([11, 12, 13].map(async id => await call(id)))",
        "await Promise.all([11, 12, 13].map(id => rs.callToolAsync('get_items_id', {id})))",
        "rs.awaitPromises([11, 12, 13].map(id => rs.callToolAsync('get_items_id', {id})))",
    ],
)
def test_gathered_calls_are_at_the_backend_together(shop, mock, gather):
    together = threading.Barrier(3, timeout=20)
    for n in (11, 12, 13):
        mock.on(f"/items/{n}", lambda _, n=n: (together.wait(), n)[1])
    code = f"const call = id => api.get_items_id({{id}}); return ({gather}).map(r => r.content)"
    assert shop.execute(code).json() == [11, 12, 13]


@pytest.mark.parametrize("start", ["", "await Promise.all([]);"])
def test_a_plain_call_ends_before_the_next_starts(shop, mock, start):
    events = []
    mock.on("/items/21", lambda _: (time.sleep(0.2), events.append("first ends"), {})[2])
    mock.on("/items/22", lambda _: (events.append("second starts"), {})[1])
    code = f"{start} api.get_items_id({{id: 21}}); api.get_items_id({{id: 22}}); return 1"
    assert shop.execute(code).json() == 1
    assert events == ["first ends", "second starts"]


def test_console_output_follows_the_result_also_on_failure(shop):
    assert texts(shop.execute("console.log({n: 1})")) == ["null", 'Console output:\n{"n":1}']
    failed = shop.execute("console.log({n: 1}); throw new Error('no')")
    assert failed.error.startswith("no\n")
    assert texts(failed)[1] == 'Console output:\n{"n":1}'


def test_console_output_is_capped(shop):
    result = shop.execute("for (let i = 0; i < 300; i++) console.log('é'.repeat(1000)); return 1")
    assert result.json() == 1
    assert 8000 < len(texts(result)[1]) < 8100
    assert texts(result)[1].endswith("cut at 8000 characters]")


def test_the_usual_web_globals_exist_and_nothing_reaches_outside(shop):
    code = """return [new URL('/a?p=2', 'https://b').searchParams.get('p'),
        new TextDecoder().decode(new TextEncoder().encode('é')), atob(btoa('x')),
        structuredClone([1]), typeof fetch, typeof require, typeof process, typeof std]"""
    assert shop.execute(code).json() == ["2", "é", "x", [1]] + ["undefined"] * 4
    assert "use `api`" in shop.execute("fetch('/')").error
    for code in ["import fs from 'fs'", "await import('native')", "await import('./tools.js')"]:
        assert "cannot import" in shop.execute(code).error


def test_errors_name_the_place_in_the_submitted_code(shop):
    syntax = shop.execute("```ts\nconst a: number = 1;\nconst b = (a;\n```").error
    assert "failed to compile" in syntax
    assert "line 3, column 13: const b = (a;" in syntax
    thrown = shop.execute("```ts\ntype A = 1;\nconst a: A = 1; missing(a)\n```").error
    assert thrown.startswith("ReferenceError: missing is not defined\n  at line 3, column 17")


def test_an_unknown_tool_is_answered_with_the_nearest_name(shop):
    assert "Did you mean api.get_items?" in shop.execute("api.get_itms({})").error
    assert 'api["get_gift-cards"]' in shop.execute("api.getGiftCards({})").error
    error = shop.execute("rs.callTool('get_itms', {}).error.message").json()
    assert '"get_items"' in error


def test_a_long_message_is_cut(shop):
    assert len(shop.execute("throw 'x'.repeat(1e6)").error) == 2000


def test_a_declared_failure_is_json_and_can_be_caught(shop, mock):
    failed = shop.execute("api.post_orders({item: 1}); rs.fail('no stock', {left: 0})")
    assert json.loads(failed.error) == {"message": "no stock", "data": {"left": 0}}
    assert "post_orders" in texts(failed)[1]
    assert json.loads(shop.execute("rs.fail('no')").error) == {"message": "no", "data": None}
    assert shop.execute("try { rs.fail('no') } catch (e) { return e.message }").json() == "no"


@races_a_deadline
def test_a_failed_run_lists_its_calls_and_marks_possible_changes(toolgate, mock):
    shop = serve_shop(toolgate, mock, backendTimeout=1500).client()
    replies = {1: Reply(status=201), 2: Reply(status=409), 3: Reply(status=500), 4: Reply(delay=9)}
    mock.on("/items", [])
    mock.on("/orders", lambda request: replies[request.json()["item"]])
    code = """api.get_items();
        for (const item of [1, 2, 3, 4, 'five']) api.post_orders({item});
        throw new Error('late')"""
    assert re.findall(r"^\d\. (.*)", shop.execute(code).error, re.MULTILINE) == [
        "get_items({}): HTTP 200",
        'post_orders({"item":1}): HTTP 201 [may have changed something]',
        'post_orders({"item":2}): HTTP 409',
        'post_orders({"item":3}): HTTP 500 [may have changed something]',
        'post_orders({"item":4}): timed out [may have changed something]',
        'post_orders({"item":"five"}): not sent: invalid arguments',
    ]
