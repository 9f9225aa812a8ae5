"""Each user's own credential: who is asked, who may answer, and for how long it is kept."""

import base64
import hashlib
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from support import manifests, web
from support.backend import Reply
from support.client import WITH_SESSION, RpcError, ToolResult
from support.streams import Stdio
from support.waiting import eventually

API = manifests.openapi({"/a": {"get": {}}})
ASKS = {"useElicitation": True}
CAN_OPEN_LINKS = {"io.modelcontextprotocol/clientCapabilities": {"elicitation": {"url": {}}}}


def query(url):
    return dict(parse_qsl(urlsplit(url).query))


def link_for(client, tool="get_a", arguments=None):
    with pytest.raises(RpcError) as asked:
        client.call(tool, arguments)
    assert asked.value.code == -32042
    [request] = asked.value.data["elicitations"]
    assert (request["mode"], query(request["url"])) == (
        "url",
        {"elicitationId": request["elicitationId"]},
    )
    return request["url"]


def submit(link, headers=None, **fields):
    url = link.rsplit("/", 1)[0] + "/complete"
    body = urlencode({**query(link), **fields}).encode()
    return web.request("POST", url, body, headers or {})


def stateless_call(client, **more):
    return client.request("tools/call", {"name": "get_a", "_meta": CAN_OPEN_LINKS, **more})


def test_a_session_is_asked_once_and_its_link_works_once(toolgate, backend):
    server = toolgate.serve(API, backend.url, "--log-level=trace", credential=ASKS, audit=True)
    client = server.client(revision=WITH_SESSION)
    link = link_for(client)
    assert not backend.requests
    assert 'name="token"' in web.get(link).text
    assert submit(link, token="a\nb").status == 400
    assert submit(link, token="users-own").status == 200
    assert submit(link, token="another").status == web.get(link).status == 404

    assert client.call("get_a").json() == {"ok": True}
    assert backend.last.headers["Authorization"] == "Bearer users-own"
    assert link_for(server.client(revision=WITH_SESSION)) != link

    backend.default = Reply("users-own is wrong", 401)
    assert "users-own" not in client.call("get_a").error + server.stderr
    link_for(client)
    client.headers["Mcp-Session-Id"] = "from before a restart"
    assert client.send("tools/call", {"name": "get_a"}).status == 404


def test_code_mode_asks_before_a_script_starts_and_never_for_discovery(toolgate, backend):
    server = toolgate.serve(API, backend.url, credential=ASKS, toolExposureMode="CODE")
    client = server.client(revision=WITH_SESSION)
    assert client.call("search_tools").json()["exposed"] == 1
    assert "get_a" in client.call("get_api_types").text
    submit(link_for(client, "execute_code", {"code": "return 1"}), token="users-own")
    assert client.execute("return api.get_a().ok").json() is True


def test_a_credential_does_not_follow_its_plan_to_another_backend(toolgate, backend):
    server = toolgate.serve(API, backend.url, credential=ASKS)
    client = server.client(revision=WITH_SESSION)
    submit(link_for(client), token="users-own")
    still_open = link_for(server.client(revision=WITH_SESSION))
    moved = f"http://localhost:{backend.port}"
    manifests.write(server.manifest, manifests.exposed(API, moved, credential=ASKS))
    eventually(lambda: "error" in client.send("tools/call", {"name": "get_a"}).json())
    assert all(request.headers["Host"].startswith("127.") for request in backend.requests)
    assert submit(still_open, token="users-own").status == 404


def test_a_stateless_caller_needs_a_token_and_the_capability(toolgate, backend, issuer):
    with pytest.raises(RpcError) as nobody:
        stateless_call(toolgate.serve(API, backend.url, credential=ASKS).client())
    assert nobody.value.code == -32600
    server = toolgate.serve(
        API, backend.url, credential=ASKS, oauth2Configuration=issuer.protects()
    )
    with pytest.raises(RpcError) as unable:
        server.client(headers=issuer.bearer()).call("get_a")
    assert (unable.value.status, unable.value.code) == (400, -32021)


def test_only_the_user_who_asked_can_answer_a_link(toolgate, backend, issuer):
    server = toolgate.serve(
        API, backend.url, credential=ASKS, oauth2Configuration=issuer.protects()
    )
    ana, ben = issuer.bearer(sub="ana"), issuer.bearer(sub="ben")
    client = server.client(headers=ana)
    asked = stateless_call(client)
    assert asked["resultType"] == "input_required"
    [(key, request)] = asked["inputRequests"].items()
    link, state = request["params"]["url"], asked["requestState"]
    assert submit(link, token="bens").status == submit(link, ben, token="bens").status == 403
    assert stateless_call(client, requestState=state)["inputRequests"].keys() == {key}
    for thief, stolen in (server.client(headers=ben), state), (client, state[:-2]):
        with pytest.raises(RpcError, match="requestState"):
            stateless_call(thief, requestState=stolen)

    with ThreadPoolExecutor() as pool:
        accepted = {key: {"action": "accept"}}
        again = pool.submit(stateless_call, client, requestState=state, inputResponses=accepted)
        assert submit(link, ana, token="anas").status == 200
        assert ToolResult(again.result()).json() == {"ok": True}
    assert [request.headers["Authorization"] for request in backend.requests] == ["Bearer anas"]

    other = server.client(headers=ben)
    asked = stateless_call(other)
    declined = {key_0: {"action": "decline"} for key_0 in asked["inputRequests"]}
    result = stateless_call(other, requestState=asked["requestState"], inputResponses=declined)
    assert result["_meta"]["toolgate/error"]["code"] == "access_denied"


def test_a_code_is_redeemed_with_pkce_and_only_in_the_browser_that_proved_itself(toolgate, backend):
    client = {
        "clientId": "me",
        "authorizationEndpoint": "https://login.example/authorize?tenant=1",
        "tokenEndpoint": f"{backend.url}/token",
    }
    backend.on("/token", {"access_token": "granted"})
    entry = {**ASKS, "oauth2ClientConfiguration": client}
    documents = manifests.exposed(API, backend.url, credential=entry, apiKey=True)
    server = toolgate.serve_manifests([*documents, manifests.secret("api-api-key", {"key": "k"})])
    caller = server.client(revision=WITH_SESSION, headers={"x-reshapr-key": "k"})
    link = link_for(caller)
    assert 'name="key"' in web.get(link).text
    assert submit(link, key="wrong").status == 403

    away = submit(link, key="k")
    asked = query(away.headers["Location"])
    assert (away.status, asked["tenant"], asked["code_challenge_method"]) == (303, "1", "S256")
    back = f"{asked['redirect_uri']}?{urlencode({'state': asked['state'], 'code': 'c'})}"
    cookie = {"Cookie": away.headers["Set-Cookie"].split(";")[0]}
    assert web.get(back).status == 403
    for other in "/callback/0", "/sign-in/":
        assert web.get(back.replace("/callback/", other), cookie).status == 404
    assert web.get(back.replace("&code", "x&code"), cookie).status == 404
    assert not backend.requests
    assert [web.get(back, cookie).status for _ in range(2)] == [200, 404]

    verifier = dict(parse_qsl(backend.last.body.decode()))["code_verifier"]
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
    assert challenge.decode().rstrip("=") == asked["code_challenge"]
    caller.call("get_a").json()
    assert backend.last.headers["Authorization"] == "Bearer granted"


def test_a_services_name_stays_text_on_the_page(toolgate, backend):
    documents = manifests.exposed(API, backend.url, credential=ASKS, service={"name": "<i>"})
    for document in documents[1:3]:
        document["spec"]["service"] = {"name": "<i>"}
    page = web.get(link_for(toolgate.serve_manifests(documents).client(revision=WITH_SESSION)))
    assert "Connect to &lt;i&gt;" in page.text


def test_standard_input_gets_a_page_that_serves_nothing_else(toolgate, backend):
    with Stdio("-f", toolgate.write(manifests.exposed(API, backend.url, credential=ASKS))) as stdio:
        stdio.send("tools/call", {"name": "get_a"}, id=1)
        link = stdio.receive()["error"]["data"]["elicitations"][0]["url"]
        assert web.request("POST", link.split("/elicitation")[0] + "/mcp").status == 404
        assert submit(link, token="users-own").status == 200
        stdio.send("tools/call", {"name": "get_a"}, id=2)
        assert not stdio.receive()["result"]["isError"]
