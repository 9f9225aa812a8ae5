"""Callers and their credentials, with a real authorization server, browser, Valkey and cluster."""

import json
import subprocess

import jwt
import pytest

from support import manifests
from support.client import STATELESS, WITH_SESSION
from support.cluster import DEADLINE, condition, description
from support.paths import ROOT, chromium, tool
from support.process import Process
from support.waiting import eventually, free_port

API = description("/a")
CALL = {"name": "get_a"}


@pytest.fixture
def valkey(tmp_path):
    port = str(free_port())
    flags = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--requirepass", "marked-store"]
    with Process([tool("valkey-server"), *flags], cwd=tmp_path) as server:
        server.wait_for("Ready to accept")
        server.url = f"redis://:marked-store@127.0.0.1:{port}"
        yield server


def stored(valkey):
    def cli(*command):
        address = ["-u", valkey.url.replace("//:", "//default:"), "--no-auth-warning"]
        return subprocess.check_output([tool("valkey-cli"), *address, *command], text=True)

    return {key: cli("GET", key) for key in cli("KEYS", "*").split()}


@pytest.mark.parametrize(
    ("opening", "revision", "by_code"),
    [("initialize", WITH_SESSION, False), ("discover", STATELESS, True)],
    ids=["form", "authorization code"],
)
def test_a_user_signs_in_and_gives_a_credential_across_replicas(
    cluster, valkey, backend, opening, revision, by_code
):
    port, issuer_port = free_port(), free_port()
    public, issuer = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{issuer_port}"
    entry = {"useElicitation": True}
    if by_code:
        entry["oauth2ClientConfiguration"] = {
            "clientId": "backend",
            "clientSecret": "marked-secret",
            "authorizationEndpoint": f"{issuer}/auth",
            "tokenEndpoint": f"{issuer}/token",
            "scopes": ["shop"],
            "resource": backend.url,
        }
    protection = {"authorizationServers": [issuer], "scopes": ["mcp"]}
    plan = {"credential": entry, "oauth2Configuration": protection, "audit": True}
    flags = [f"--gateway-namespace={cluster.gateway}", "--allow-loopback", "--log-level=trace"]
    flags += [f"--public-url={public}", f"--credential-store={valkey.url}"]
    operator = cluster.operator("--log-level=trace")
    for_browsers = cluster.start("proxy", *flags, "--listen", f"127.0.0.1:{port}")
    for_clients = cluster.start("proxy", *flags)
    cluster.create(manifests.exposed(API, backend.url, **plan))
    exposition = cluster.wait(proxies=2)["expositionId"]

    path = f"/mcp/{cluster.team}/api"
    node, scripts = tool("node"), ROOT / "tests/oauth"
    callback = f"{public}/elicitation/callback/{exposition}"
    with Process([node, scripts / "server.ts", str(issuer_port), callback]) as server:
        server.wait_for("ready")
        user = [node, scripts / "user.ts", opening, public + path, for_clients.base]
        seen = json.loads(subprocess.check_output([*user, chromium()], timeout=240))
        assert (seen["stranger"], seen["owner"]) == ("This link is not yours", "Connected")
        assert (seen["revision"], seen["result"]["isError"]) == (revision, False)
        bearer = {"Authorization": f"Bearer {seen['token']}"}
        assert for_browsers.client(path, headers=bearer).call("get_a").json() == {"ok": True}

    [given] = {request.headers["Authorization"][7:] for request in backend.requests}
    if by_code:
        claims = jwt.decode(given, options={"verify_signature": False})
        assert (claims["sub"], claims["aud"]) == ("ana", backend.url)
    else:
        assert given == "marked-own"

    kept = stored(valkey)
    assert [key.split(":")[1] for key in kept] == ["credential"]
    statuses = [cluster.get(kind)["status"] for kind in ("Exposition", "SecretSource")]
    processes = [(p.stderr, p.metrics()) for p in (operator, for_browsers, for_clients)]
    everything = str([kept, statuses, processes, cluster.all("Event"), seen["result"]])
    for secret in "marked-", given, seen["token"]:
        assert secret not in everything


def test_a_plan_that_lacks_its_store_says_so(cluster, proxy, backend):
    asks = {"credential": {"useElicitation": True}, "allowAnonymous": True}
    cluster.create(manifests.exposed(API, backend.url, **asks))

    def message():
        return condition(cluster.get("Exposition")["status"])["message"]

    eventually(lambda: "--credential-store" in message(), DEADLINE)
    assert cluster.client(proxy).send("tools/list").status == 503


def test_service_account_tokens_are_access_tokens(cluster, proxy, kube, backend):
    def token(account, *flags):
        return kube.kubectl("create", "token", account, "-n", cluster.team, *flags).strip()

    def call(account, audience):
        bearer = {"Authorization": f"Bearer {token(account, '--audience', audience)}"}
        return proxy.client(f"/mcp/{cluster.team}/api", headers=bearer).send("tools/call", CALL)

    for account in "agent", "other":
        kube.kubectl("create", "serviceaccount", account, "-n", cluster.team)
    protection = {
        "authorizationServers": ["https://kubernetes.default.svc"],
        "jwksUri": f"{kube.url}/openid/v1/jwks",
        "staticAudiences": ["toolgate"],
        "secretRef": "cluster",
    }
    rule = "caller.claims['kubernetes.io'].serviceaccount.name == 'agent'"
    policies = [{"tools": ["*"], "access": rule, "scopes": False}]
    entry = {"name": "cluster", "token": token("other"), "certPem": kube.ca_pem}
    cluster.create([manifests.resource("SecretSource", "cluster", {"secrets": [entry]})])
    cluster.create(
        manifests.exposed(API, backend.url, oauth2Configuration=protection, toolPolicies=policies)
    )
    cluster.wait()

    assert call("agent", "another").status == 403
    assert call("other", "toolgate").json()["result"]["isError"]
    assert not backend.requests
    assert not call("agent", "toolgate").json()["result"]["isError"]
