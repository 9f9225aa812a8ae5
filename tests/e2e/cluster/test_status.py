"""What the API server refuses, and what status says about the rest."""

import json
import re

import pytest

from support import manifests
from support.backend import Reply
from support.cluster import CRDS, DEADLINE, KINDS, condition, description
from support.paths import ROOT
from support.waiting import eventually

PLAN = {"service": {"name": "a"}, "backendEndpoint": "http://backend"}


@pytest.mark.parametrize(
    ("kind", "spec", "message"),
    [
        ("Service", {}, "exactly one of"),
        ("Service", {"url": "http://a", "inline": "b"}, "exactly one of"),
        ("Service", {"url": "api.yaml"}, "spec.url"),
        ("Service", {"url": "http://a", "interval": "5ms"}, "at least 1s"),
        ("Service", {"url": "http://a", "interval": "daily"}, "spec.interval"),
        ("Service", {"inline": "a", "interval": "5s"}, "only to url"),
        ("ConfigurationPlan", {"service": {"name": "a"}}, "backendEndpoint: Required"),
        ("ConfigurationPlan", {**PLAN, "toolExposureMode": "code"}, '"TOOLS", "CODE", "HYBRID"'),
        ("ConfigurationPlan", {**PLAN, "backendTimeout": 0}, "backendTimeout"),
        ("ConfigurationPlan", {**PLAN, "limits": {"timeoutMs": 0}}, "timeoutMs"),
        ("ConfigurationPlan", {**PLAN, "limits": {"memoryPages": 1 << 40}}, "memoryPages"),
        ("ConfigurationPlan", {**PLAN, "maxToolNameLength": 65}, "maxToolNameLength"),
        ("ConfigurationPlan", {**PLAN, "apikey": True}, "unknown field"),
        ("ConfigurationPlan", {**PLAN, "oauth2": {}, "backendSecretRef": "a"}, "only one of"),
        ("Exposition", {}, "configurationPlan: Required"),
        ("SecretSource", {"secrets": []}, "at least 1"),
        ("SecretSource", {"secrets": [{"name": "a"}, {"name": "a"}]}, "Duplicate"),
    ],
)
def test_a_bad_manifest_is_refused_when_it_is_applied(cluster, kind, spec, message):
    path = cluster.path(kind) + "?fieldValidation=Strict"
    status, answer = cluster.kube.request("POST", path, manifests.resource(kind, "bad", spec))
    assert status in (400, 422)
    assert message in json.loads(answer)["message"]


def test_the_crds_are_those_of_the_binary_and_explain_themselves(cluster, toolgate):
    assert toolgate.run("crds").stdout == CRDS.read_text(), "run `make manifests`"
    assert cluster.kube.run("kubectl", "apply", "--dry-run=server", "-f", CRDS).stderr == ""

    def explained():
        field = "configurationplans.spec.limits.memoryPages"
        return "64 KiB" in cluster.kube.run("kubectl", "explain", field, check=False).stdout

    eventually(explained, DEADLINE)


def test_nothing_is_ready_before_proxies_serve_it(cluster, backend):
    documents = manifests.exposed(description("/a"), backend.url, credential={"token": "t"})
    documents[1]["spec"].pop("backendSecretRef")
    cluster.create([*documents, manifests.resource("GatewayGroup", "api", {})])
    for kind in KINDS:
        assert cluster.get(kind)["status"] == {"observedGeneration": -1}

    cluster.operator()
    cluster.wait(reason="NoProxies", status="IN_PROGRESS")
    proxy = cluster.proxy()
    for kind in KINDS:
        cluster.wait(kind, status="READY")

    # The Exposition's own generation stays as it is, so the edited resources must wait too.
    with cluster.frozen(proxy):
        cluster.edit("ConfigurationPlan", toolExposureMode="CODE")
        cluster.edit("Service", excludedOperations=["GET /b"])
        for kind in ["ConfigurationPlan", "Service", "Exposition"]:
            assert (
                condition(cluster.wait(kind, reason="RollingOut"), "Reconciling")["status"]
                == "True"
            )
    cluster.wait("ConfigurationPlan")
    assert "execute_code" in cluster.client(proxy).tools()

    cluster.edit("ConfigurationPlan", backendSecretRef="api")
    for kind in ["ConfigurationPlan", "Exposition"]:
        status = cluster.wait(kind, reason="Invalid", status="ERROR")
        assert "allowAnonymous" in status["message"]
        found = [(c["type"], c["status"]) for c in status["conditions"]]
        assert found == [("Ready", "False"), ("Stalled", "True")]


def test_an_edit_that_cannot_be_published_is_not_ready(cluster, proxy, backend):
    cluster.create(manifests.exposed(description("/a", "/b"), backend.url))
    bundle = f"bundle-{cluster.wait()['expositionId']}"
    cluster.patch("Secret", {"immutable": True}, bundle, cluster.gateway)
    cluster.edit("ConfigurationPlan", excludedOperations=["GET /b"])
    assert "immutable" in cluster.wait(reason="WriteFailed")["message"]
    cluster.edit("Service", excludedOperations=["GET /c"])
    cluster.wait("Service", reason="RollingOut")
    cluster.wait("ConfigurationPlan", reason="RollingOut")

    cluster.delete("Secret", bundle, cluster.gateway)
    cluster.wait("ConfigurationPlan")
    assert set(cluster.client(proxy).tools()) == {"get_a"}


def test_an_edit_of_the_issuers_entry_waits_for_the_proxies(cluster, proxy, backend, host):
    oauth = {"authorizationServers": [host.url], "secretRef": "issuer"}
    source = {"secrets": [{"name": "issuer", "token": "first"}]}
    cluster.create([manifests.resource("SecretSource", "api", source)])
    cluster.create(manifests.exposed(description("/a"), backend.url, oauth2Configuration=oauth))
    cluster.wait()
    with cluster.frozen(proxy):
        cluster.edit("SecretSource", secrets=[{"name": "issuer", "token": "second"}])
        cluster.wait("SecretSource", reason="RollingOut")
    cluster.wait("SecretSource")


def test_helm_waits_for_the_proxies(cluster, proxy, backend, tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: api, version: 1.0.0}")

    def deploy(mode, timeout):
        documents = manifests.exposed(description("/a"), backend.url, toolExposureMode=mode)
        documents[0]["spec"]["inline"] = manifests.dump([description("/a")])
        manifests.write(tmp_path / "templates/api.yaml", documents)
        arguments = ["--install", "api", tmp_path, "-n", cluster.team, f"--timeout={timeout}s"]
        return cluster.kube.run("helm", "upgrade", "--wait", *arguments, check=False)

    assert deploy("TOOLS", DEADLINE).returncode == 0
    assert set(cluster.client(proxy).tools()) == {"get_a"}
    with cluster.frozen(proxy):
        assert "not ready" in deploy("CODE", 6).stderr
    assert deploy("HYBRID", DEADLINE).returncode == 0
    assert len(cluster.client(proxy).tools()) == 4


def test_status_shows_skipped_operations_and_events_mark_changes(cluster, proxy, backend):
    broken = {"get": {"parameters": [{"$ref": "#/nowhere"}]}}
    paths = {"/a": {"get": {}}, **{f"/bad{n}": broken for n in range(30)}}
    cluster.create(manifests.exposed(manifests.openapi(paths), backend.url))
    status = cluster.wait(tools=1, skipped=30)
    assert len(status["skippedOperations"]) == 20
    assert status["skippedOperations"][0]["operation"] == "GET /bad0"
    assert "nowhere" in status["skippedOperations"][0]["reason"]
    listed = cluster.client(proxy).request("tools/list")["tools"]
    assert status["toolListBytes"] == len(json.dumps(listed, separators=(",", ":")))

    def events():
        found = cluster.all("Event")
        return {(e["involvedObject"]["kind"], e["type"], e["reason"]) for e in found}

    eventually(lambda: ("Exposition", "Normal", "Served") in events())
    cluster.edit("Service", inline="not a description")
    eventually(lambda: ("Service", "Warning", "DescriptionInvalid") in events())


def writes(kube):
    """How many writes the API server has had, of the kinds that the operator may write."""
    resources = "|".join(["secrets", "events", *(f"{kind.lower()}s" for kind in KINDS)])
    counter = rf'^apiserver_request_total.*resource="(?:{resources})".*'
    counter += r'verb="(?:POST|PUT|PATCH|APPLY|DELETE)".* (\d+)$'
    return sum(map(int, re.findall(counter, kube.request("GET", "/metrics")[1].decode(), re.M)))


def test_an_idle_or_restarted_operator_writes_nothing(cluster, backend, host):
    operator = cluster.operator()
    cluster.proxy()
    host.on("/good", description("/a"))
    host.on("/stale", description("/b"))
    host.on("/never", Reply(status=500))
    for name in ["good", "stale", "never"]:
        fields = {"service": {"interval": "1s"}, "credential": {"token": "t"}, "apiKey": True}
        cluster.create(manifests.exposed(f"{host.url}/{name}", backend.url, name=name, **fields))
    cluster.wait(name="stale")
    host.on("/stale", Reply(status=503))
    eventually(lambda: condition(cluster.wait(name="stale"), "DescriptionStale"))
    cluster.wait(name="good")
    cluster.wait(name="never", reason="ServiceNotReady")
    for name in ["stale", "never"]:
        cluster.wait("Service", name, reason="DescriptionUnavailable")
    for name in ["good", "stale"]:
        cluster.wait("ConfigurationPlan", name)

    def wait_for_reads(rounds):
        before = len(host.requests)
        eventually(lambda: len(host.requests) >= before + 3 * rounds, DEADLINE)

    wait_for_reads(2)
    before = writes(cluster.kube)
    assert before > 0
    wait_for_reads(6)
    assert operator.stop() == 0
    operator = cluster.operator()
    wait_for_reads(3)
    assert writes(cluster.kube) == before

    metrics = operator.metrics()
    assert metrics["toolgate_operator_leader"] == 1
    assert metrics['toolgate_operator_proxies{pool="default"}'] == 1
    assert metrics['toolgate_operator_resources{kind="Exposition",ready="true"}'] == 2


def test_nothing_that_the_operator_creates_inherits_a_label(cluster, proxy, backend):
    documents = manifests.exposed(description("/a"), backend.url, apiKey=True)
    for document in documents:
        document["metadata"]["labels"] = {"app.kubernetes.io/instance": "shop"}
        document["metadata"]["annotations"] = {"argocd.argoproj.io/tracking-id": "shop"}
    cluster.create(documents)
    cluster.wait()
    created = cluster.all("Secret") + cluster.all("Secret", cluster.gateway) + cluster.all("Event")
    assert len(created) >= 4
    assert "shop" not in json.dumps([item["metadata"] for item in created])


def test_argo_cd_reads_each_state(cluster, proxy, backend, toolgate):
    def health(resource):
        checks = f"--argocd-cm-path={ROOT / 'deploy/argocd/health.yaml'}"
        command = ["admin", "settings", "resource-overrides", "health", checks]
        return cluster.kube.run("argocd", *command, toolgate.write([resource])).stdout

    cluster.create(
        manifests.exposed(description("/a"), backend.url, credential={"token": "t"}, apiKey=True)
    )
    cluster.create([manifests.resource("GatewayGroup", "api", {})])
    for kind in KINDS:
        cluster.wait(kind)
        assert "STATUS: Healthy" in health(cluster.get(kind))

    # The API server's answers to writes come before the operator can have seen them.
    new = manifests.resource("Service", "new", {"inline": "openapi: ["})
    assert "STATUS: Progressing" in health(cluster.kube.call("POST", cluster.path("Service"), new))
    edit = {"spec": {"configurationPlan": "missing"}}
    edited = cluster.kube.call("PATCH", cluster.path("Exposition", "api"), edit)
    assert "STATUS: Progressing" in health(edited)

    cluster.wait(reason="ReferenceNotFound")
    assert "STATUS: Progressing" in health(cluster.get("Exposition"))
    message = cluster.wait("Service", "new", reason="DescriptionInvalid")["message"]
    assert f"STATUS: Degraded\nMESSAGE: {message}" in health(cluster.get("Service", "new"))
