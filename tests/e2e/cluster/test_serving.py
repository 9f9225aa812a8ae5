"""From resources in a cluster to answers from a proxy."""

import base64
import gzip
import json
import signal
import time

import pytest

from support import manifests, web
from support.client import WITH_SESSION
from support.cluster import DEADLINE, condition, description, wait_for_status
from support.waiting import eventually

CODE_MODE = {"search_tools", "get_api_types", "execute_code"}
SCRIPT = "return api.get_a({}).content.ok"


def test_kubectl_apply_to_a_script_and_back_to_404(cluster, toolgate, backend, host):
    host.on("/api.json", description("/a"))
    documents = manifests.exposed(
        f"{host.url}/api.json", backend.url, namespace=cluster.team, toolExposureMode="CODE"
    )
    file = toolgate.write(documents)
    cluster.operator("--public-url=https://mcp.example/shop/")
    proxy = cluster.proxy()

    def kubectl(*arguments):
        return cluster.kube.kubectl("-n", cluster.team, *arguments)

    kubectl("apply", "-f", file)
    kubectl("wait", "--for=condition=Ready", f"--timeout={DEADLINE}s", "-f", file)
    client = cluster.client(proxy)
    assert client.execute(SCRIPT).json() is True

    for mode, tools in [
        ("TOOLS", {"get_a"}),
        ("HYBRID", {"get_a"} | CODE_MODE),
        ("CODE", CODE_MODE),
    ]:
        patch = json.dumps({"spec": {"toolExposureMode": mode}})
        kubectl("patch", "configplan/api", "--type=merge", "-p", patch)
        kubectl("wait", "--for=condition=Ready", f"--timeout={DEADLINE}s", "configplan/api")
        assert set(client.tools()) == tools
        status = cluster.wait(mode=mode, tools=len(tools), operations=1, proxies=1)

    url = f"https://mcp.example/shop/mcp/{cluster.team}/api"
    header, row = kubectl("get", "expositions").splitlines()
    assert header.split() == ["NAME", "READY", "MODE", "TOOLS", "PROXIES", "URL", "AGE"]
    assert row.split()[:-1] == ["api", "True", "CODE", "3", "1", url]
    assert len(kubectl("get", "toolgate", "-o", "name").split()) == 3
    for path in [status["expositionId"], f"{cluster.team}/api/1"]:
        assert set(proxy.client(f"/mcp/{path}").tools()) == CODE_MODE

    kubectl("delete", "exposition/api")
    wait_for_status(client, 404)
    assert cluster.stored("bundle") == []

    from_files = toolgate.start("serve", "-f", file)
    assert cluster.client(from_files).execute(SCRIPT).json() is True


def test_a_session_moves_between_proxies_and_outlives_a_key_rotation(cluster, proxy, backend):
    other = cluster.proxy()
    cluster.create(manifests.exposed(description("/a"), backend.url))
    cluster.wait(proxies=2)
    client = cluster.client(proxy, revision=WITH_SESSION)
    client.initialize()
    # Now only the sealed session id says that the client's revision has no batches.
    del client.headers["MCP-Protocol-Version"]

    def is_known_to(server):
        client.url = cluster.client(server).url
        assert client.call("get_a").json() == {"ok": True}
        return "has no batches" in client.post([client.prepare("ping")[0]]).text

    assert is_known_to(other)

    def rotate():
        [before] = cluster.stored("keys")
        request = {"metadata": {"annotations": {"toolgate/rotate": "now"}}}
        cluster.patch("Secret", request, "keys", cluster.gateway)
        eventually(lambda: cluster.stored("keys")[0]["data"]["current"] == before["data"]["next"])

    rotate()
    assert is_known_to(cluster.proxy())
    rotate()
    eventually(lambda: not is_known_to(other))


def test_a_rotated_backend_secret_reaches_a_running_proxy(cluster, proxy, backend):
    values = {"valuesFrom": {"secretRef": "token", "tokenKey": "token"}}
    cluster.create([manifests.secret("token", {"token": "first\n"})])
    cluster.create(
        manifests.exposed(description("/a"), backend.url, credential=values, allowAnonymous=True)
    )
    before = cluster.wait()
    client = cluster.client(proxy)

    def sent():
        client.call("get_a").json()
        return backend.last.headers["Authorization"]

    assert sent() == "Bearer first"
    cluster.patch("Secret", {"stringData": {"token": "second"}}, "token")
    eventually(lambda: cluster.wait()["revision"] != before["revision"])
    assert sent() == "Bearer second"

    cluster.edit("SecretSource", secrets=[{"name": "api", "token": "third"}])
    cluster.wait("SecretSource")
    assert sent() == "Bearer third"

    cluster.edit("SecretSource", secrets=[{"name": "api", **values}])
    cluster.delete("Secret", "token")
    wait_for_status(client, 503)
    status = cluster.wait("SecretSource", reason="ReferenceNotFound", status="ERROR")
    assert condition(status, "api")["status"] == "ERROR"
    assert 'no Secret "token"' in cluster.wait(reason="ReferenceNotFound")["message"]


def test_oauth_discovery_behind_an_ingress_follows_a_change_of_issuer(cluster, backend, host):
    cluster.operator()
    pool = f"--gateway-namespace={cluster.gateway}"
    proxy = cluster.start(
        "proxy", pool, "--allow-loopback", "--public-url=https://mcp.example/shop"
    )
    oauth = {"authorizationServers": [f"{host.url}/first"]}
    cluster.create(manifests.exposed(description("/a"), backend.url, oauth2Configuration=oauth))
    cluster.wait()
    public = f"/shop/mcp/{cluster.team}/api"
    well_known = f"/.well-known/oauth-protected-resource{public}"

    refusal = cluster.client(proxy).send("tools/list")
    assert refusal.status == 401
    assert (
        f'resource_metadata="https://mcp.example{well_known}"'
        in refusal.headers["WWW-Authenticate"]
    )
    assert web.get(proxy.base + well_known).json()["resource"] == f"https://mcp.example{public}"

    issuers = [f"{host.url}/second"]
    cluster.edit("ConfigurationPlan", oauth2Configuration={"authorizationServers": issuers})
    cluster.wait("ConfigurationPlan", observedGeneration=2)
    assert web.get(proxy.base + well_known).json()["authorization_servers"] == issuers


def test_a_bad_certificate_is_the_plans_fault(cluster, proxy, backend):
    cluster.create(
        manifests.exposed(description("/a"), backend.url, credential={"certPem": "none"})
    )
    assert "certPem" in cluster.wait("ConfigurationPlan", reason="Invalid")["message"]


def test_an_api_key_is_generated_and_deleting_it_makes_another(cluster, proxy, backend):
    cluster.create(manifests.exposed(description("/a"), backend.url, apiKey=True))
    cluster.wait()

    def key():
        return base64.b64decode(cluster.get("Secret", "api-api-key")["data"]["key"]).decode()

    first = key()
    assert cluster.client(proxy).send("tools/list").status == 401
    assert cluster.client(proxy, key=first).call("get_a").json() == {"ok": True}
    [owner] = cluster.get("Secret", "api-api-key")["metadata"]["ownerReferences"]
    assert owner["uid"] == cluster.get("ConfigurationPlan")["metadata"]["uid"]

    cluster.delete("Secret", "api-api-key")
    wait_for_status(cluster.client(proxy, key=first), 401)
    wait_for_status(cluster.client(proxy, key=key()), 200)


@pytest.mark.parametrize(
    ("field", "value", "reason"),
    [
        ("workload", {"authorizer": "authorizer"}, "Invalid"),
        ("artifacts", ["filter"], "ReferenceNotFound"),
        ("oauth2", {"clientId": "a", "clientSecret": "b"}, "Unsupported"),
    ],
)
def test_a_gate_that_cannot_be_built_closes_the_endpoint(
    cluster, proxy, backend, field, value, reason
):
    cluster.create(manifests.exposed(description("/a"), backend.url))
    cluster.wait()
    cluster.edit("ConfigurationPlan", **{field: value})
    wait_for_status(cluster.client(proxy), 503)
    for kind in ["ConfigurationPlan", "Exposition"]:
        assert f"spec.{field}" in cluster.wait(kind, reason=reason)["message"]

    cluster.edit("ConfigurationPlan", **{field: None})
    wait_for_status(cluster.client(proxy), 200)


@pytest.mark.parametrize("kind", ["Service", "ConfigurationPlan"])
def test_a_deleted_resource_is_no_longer_served(cluster, proxy, backend, kind):
    cluster.create(
        manifests.exposed(description("/a"), backend.url, service={"keepOnDelete": True})
    )
    cluster.wait()
    cluster.delete(kind)
    wait_for_status(cluster.client(proxy), 404)
    assert f"no {kind}" in cluster.wait(reason="ReferenceNotFound")["message"]


def test_references_can_be_pointed_elsewhere(cluster, proxy, backend):
    for name in ["api", "other"]:
        cluster.create(manifests.exposed(description(f"/{name}"), backend.url, name=name))
        cluster.wait(name=name)
    client = cluster.client(proxy)

    cluster.edit("ConfigurationPlan", service={"name": "other"})
    assert "spec.service" in cluster.wait(reason="Invalid")["message"]
    cluster.edit("Exposition", service=None)
    cluster.wait()
    assert set(client.tools()) == {"get_other"}

    cluster.edit("Exposition", configurationPlan="missing")
    wait_for_status(client, 404)
    cluster.edit("Exposition", configurationPlan="other")
    cluster.wait()

    cluster.patch("Service", {"spec": {"name": "renamed"}}, "other")
    for name in ["api", "other"]:
        wait_for_status(cluster.client(proxy, name), 404)
        cluster.wait(name=name, reason="ReferenceNotFound")
    cluster.patch("Service", {"spec": {"name": "other"}}, "api")
    cluster.wait()
    assert set(client.tools()) == {"get_api"}


def test_an_edit_that_overtakes_a_slow_one_takes_effect(cluster, proxy, backend):
    def version():
        return cluster.get("Secret", bundle, cluster.gateway)["metadata"]["resourceVersion"]

    def publish_while_stopped(kind, **spec):
        before = version()
        with cluster.frozen(proxy):
            cluster.edit(kind, **spec)
            eventually(lambda: version() != before, DEADLINE)

    # The other keeps the first description in use, so that no Secret changes after the edits.
    for name in ["api", "other"]:
        cluster.create(manifests.exposed(description("/a"), backend.url, name=name))
        cluster.wait(name=name)
    bundle = f"bundle-{cluster.wait()['expositionId']}"
    large = description(*(f"/p{number}" for number in range(5000)))
    publish_while_stopped("Service", inline=json.dumps(large))
    # Long enough for the proxy to start compiling, and too short to finish.
    time.sleep(0.05)
    publish_while_stopped("ConfigurationPlan", includedOperations=["GET /p7"])
    cluster.wait("ConfigurationPlan")
    assert set(cluster.client(proxy).tools()) == {"get_p7"}


def test_what_is_deleted_while_no_operator_runs_is_swept(cluster, backend):
    operator, proxy = cluster.operator(), cluster.proxy()
    cluster.create(manifests.exposed(description("/a"), backend.url))
    cluster.create(manifests.exposed(description("/b"), backend.url, name="kept"))
    cluster.wait()
    cluster.wait(name="kept")
    assert operator.stop() == 0
    cluster.delete("Exposition")

    cluster.operator()
    wait_for_status(cluster.client(proxy), 404)
    eventually(lambda: len(cluster.stored("description")) == 1, DEADLINE)
    assert set(cluster.client(cluster.proxy(), "kept").tools()) == {"get_b"}


@pytest.mark.parametrize(
    "change", [{"format": 2}, {"plan": {"newGate": True}}], ids=["format", "field"]
)
def test_a_bundle_from_a_later_release_is_refused_and_reported(cluster, backend, change):
    operator, proxy = cluster.operator(), cluster.proxy()
    cluster.create(manifests.exposed(description("/a"), backend.url))
    identity = cluster.wait()["expositionId"]
    operator.stop(signal.SIGTERM)

    [secret] = cluster.stored("bundle")
    bundle = json.loads(gzip.decompress(base64.b64decode(secret["data"]["bundle"])))
    bundle |= {**change, "plan": bundle["plan"] | change.get("plan", {})}
    packed = base64.b64encode(gzip.compress(json.dumps(bundle).encode())).decode()
    cluster.patch("Secret", {"data": {"bundle": packed}}, f"bundle-{identity}", cluster.gateway)
    wait_for_status(cluster.client(proxy), 503)

    def failures():
        [lease] = cluster.all("Lease", cluster.gateway)
        return json.loads(lease["metadata"]["annotations"]["toolgate/report"])["failures"]

    assert "this release" in eventually(failures)[identity]
    cluster.operator()
    wait_for_status(cluster.client(proxy), 200)


def test_a_bundle_waits_for_proxies_that_can_read_it(cluster, proxy, backend):
    cluster.create(manifests.exposed(description("/a", "/b"), backend.url))
    cluster.wait()
    metadata = {
        "name": "proxy-old",
        "labels": {"toolgate/kind": "proxy"},
        "annotations": {"toolgate/report": json.dumps({"format": 0})},
    }
    lease = {"kind": "Lease", "metadata": metadata, "spec": {"leaseDurationSeconds": 600}}
    cluster.create([lease], cluster.gateway)
    cluster.wait(proxies=2)
    client = cluster.client(proxy)

    cluster.edit("ConfigurationPlan", toolExposureMode="CODE")
    assert "proxy-old" in cluster.wait(reason="ProxiesTooOld")["message"]
    cluster.wait("ConfigurationPlan", reason="RollingOut")
    assert set(client.tools()) == {"get_a", "get_b"}

    # Taking access away cannot wait.
    cluster.edit("ConfigurationPlan", excludedOperations=["GET /b"])
    wait_for_status(client, 503)

    # The old proxy dies without a word, and its Lease runs out.
    cluster.patch("Lease", {"spec": {"leaseDurationSeconds": 1}}, "proxy-old", cluster.gateway)
    cluster.wait(proxies=1, operations=1)
    assert set(client.tools()) == CODE_MODE
    assert len(cluster.all("Lease", cluster.gateway)) == 1
