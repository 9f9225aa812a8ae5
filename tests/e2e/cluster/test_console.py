"""`toolgate console` against a real API server, operator and proxy."""

import json
from contextlib import ExitStack

import pytest
import yaml

from support import manifests
from support.cluster import DEADLINE, description
from support.console import Browser, Console
from support.paths import BINARY
from support.process import Process
from support.waiting import eventually

API = description("/a", "/b")
READ = ["get", "list"]
PLAN = "ConfigurationPlan"


@pytest.fixture(scope="module")
def browser():
    with Browser() as running:
        yield running


@pytest.fixture
def console(cluster):
    """Starts the administrator's, or that of a user with these verbs in the team's namespace."""
    with ExitStack() as stack:

        def start(*flags, verbs=None):
            kubeconfig = user(cluster, verbs) if verbs else cluster.kube.kubeconfig
            command = [BINARY, "console", "--no-open", "--gateway-namespace", cluster.gateway]
            env = {"KUBECONFIG": str(kubeconfig), "MARKED": "marked-variable"}
            return Console(stack.enter_context(Process([*command, *flags], env)), cluster.team)

        yield start


def user(cluster, verbs):
    kube, team, name = cluster.kube, cluster.team, "-".join(verbs)
    accounts = f"/api/v1/namespaces/{team}/serviceaccounts"
    rbac = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{team}"
    named = {"metadata": {"name": name}}
    kinds = ["services", "configurationplans", "expositions"]
    rule = {"apiGroups": ["reshapr.io"], "resources": kinds, "verbs": verbs}
    binding = {
        "roleRef": {"kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": team}],
    }
    kube.call("POST", accounts, named)
    kube.call("POST", f"{rbac}/roles", {**named, "rules": [rule]})
    kube.call("POST", f"{rbac}/rolebindings", {**named, **binding})
    # The authorizer hears of a new role a moment later.
    wish = {"namespace": team, "group": "reshapr.io", "resource": kinds[0], "verb": verbs[0]}
    review = {"spec": {"user": f"system:serviceaccount:{team}:{name}", "resourceAttributes": wish}}
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    eventually(lambda: kube.call("POST", reviews, review)["status"]["allowed"])
    token = kube.call("POST", f"{accounts}/{name}/token", {"spec": {}})["status"]["token"]
    return kube.write_kubeconfig(f"{team}-{name}", token, team)


def test_saving_a_mode_changes_what_the_proxy_lists(cluster, proxy, backend, console, browser):
    key = manifests.secret("key", {"key": "marked-key"})
    gates = {"credential": {"token": "marked"}, "apiKeySecretRef": {"name": "key", "key": "key"}}
    cluster.create([key, *manifests.exposed(API, backend.url, **gates)])
    cluster.wait()
    client = cluster.client(proxy, key="marked-key")
    before = cluster.get(PLAN)["spec"]
    editor = console(verbs=[*READ, "patch"])

    seen = browser.play("setMode", editor.link, "CODE")
    assert seen["outcome"] == "Saved to the cluster."
    assert cluster.get(PLAN)["spec"] == {**before, "toolExposureMode": "CODE"}
    cluster.wait(mode="CODE", tools=3)
    tools = client.send("tools/list").json()["result"]["tools"]
    assert [tool["name"] for tool in tools] == ["search_tools", "get_api_types", "execute_code"]
    assert seen["chart"]["CODE"] == len(json.dumps(tools, separators=(",", ":")))
    assert "marked" not in str(seen)

    script = {"code": "return api.get_a().content"}
    assert "port-forward" in editor.send("run", **script).text
    assert editor.send("run", **script, forward=proxy.base).status == 403
    run = editor.ask("run", **script, forward=proxy.base, key="marked-key")
    assert (run["result"], run["timeline"]["calls"][0]["tool"]) == ('{"ok":true}', "get_a")


def test_a_reader_is_refused_and_gets_the_yaml_for_git(cluster, backend, console, browser):
    documents = manifests.exposed(API, backend.url)
    documents[1]["metadata"]["labels"] = {"kustomize.toolkit.fluxcd.io/name": "apps", "team": "a"}
    cluster.create(documents)
    before = cluster.get(PLAN)
    reader = console(verbs=READ)
    overview = reader.ask("overview")
    assert "may not list Expositions in all namespaces" in overview["notice"]
    assert "operator has not seen" in overview["expositions"][0]["cause"]

    seen = browser.play("setMode", reader.link, "HYBRID")
    assert seen["outcome"].startswith(f"You may not change {PLAN} {cluster.team}/api.")
    assert cluster.get(PLAN) == before
    assert seen["notes"][0].startswith("Flux owns this plan (Kustomization apps).")
    assert seen["notes"][1].startswith("You may read this plan but not change it.")
    assert yaml.safe_load(seen["yaml"]) == {
        **documents[1],
        "metadata": {"name": "api", "namespace": cluster.team, "labels": {"team": "a"}},
        "spec": {**before["spec"], "toolExposureMode": "HYBRID"},
    }
    assert reader.send("plan", namespace=cluster.gateway).status == 403


def test_a_save_keeps_other_edits_and_refuses_one_that_clashes(cluster, backend, console):
    cluster.create(manifests.exposed(API, backend.url, excludedOperations=["GET /a"]))
    admin = console()
    read = admin.ask("plan")["choices"]
    tracking = {"argocd.argoproj.io/tracking-id": "shop:reshapr.io/ConfigurationPlan:a/api"}
    cluster.patch(PLAN, {"metadata": {"annotations": tracking}})
    cluster.edit(PLAN, audit=True, readOnly=True)
    assert admin.save(read, excludedOperations=[]).status == 409
    saved = admin.save(read, toolExposureMode="CODE").json()
    assert saved["owner"] == {"tool": "Argo CD", "source": "Application shop"}
    spec = cluster.get(PLAN)["spec"]
    assert (spec["audit"], spec["readOnly"], spec["excludedOperations"]) == (True, True, ["GET /a"])
    assert admin.save(read, toolExposureMode="HYBRID").status == 409
    assert admin.save(excludedOperations=[]).status == 200
    assert "excludedOperations" not in cluster.get(PLAN)["spec"]
    assert admin.send("plan", name="../../secrets/key").status == 400


def test_a_credential_that_strayed_into_a_plan_is_not_shown(cluster, console):
    cluster.create(
        manifests.exposed(API, "http://me:marked@shop", oauth2={"clientSecret": "marked"})
    )
    admin = console()
    choices = admin.ask("plan")["choices"]
    shown = [admin.ask("yaml", before=choices, after=choices), admin.ask("operations")]
    assert "backendEndpoint" in shown[0]
    assert "marked" not in str(shown)


def test_a_plan_needs_no_exposition_and_no_secret_to_be_shown(cluster, backend, console):
    workload = {"authorizer": backend.url, "secretRef": "unread"}
    cluster.create(manifests.exposed(API, backend.url, workload=workload)[:2])
    reader = console(verbs=READ)
    assert reader.ask("overview")["plans"] == [{"namespace": cluster.team, "name": "api"}]
    assert len(reader.ask("operations")["operations"]) == 2


def test_a_description_is_read_with_the_users_rights(cluster, proxy, backend, host, console):
    host.default = API
    cluster.create(manifests.exposed(host.url, backend.url))
    cluster.create(manifests.exposed(API, backend.url, name="open", credential={"token": "t"}))
    cluster.wait()
    host.requests.clear()

    admin = console("--namespace", cluster.team)
    assert len(admin.ask("operations")["operations"]) == 2
    editor = console(verbs=[*READ, "patch"])
    refusal = editor.send("operations").text
    assert f"You may not list Secrets in namespace {cluster.gateway}" in refusal
    assert "--allow-loopback" in refusal
    assert not host.requests
    assert editor.save(toolExposureMode="CODE").status == 200
    assert len(console("--allow-loopback", verbs=READ).ask("operations")["operations"]) == 2

    def failing():
        return [row for row in admin.ask("overview")["expositions"] if row["health"] == "failing"]

    [row] = eventually(failing, DEADLINE)
    assert row["name"] == "open"
    assert "allowAnonymous" in row["cause"]


def test_a_service_gets_nothing_of_the_users_machine(cluster, backend, host, console, tmp_path):
    local = tmp_path / "local.json"
    local.write_text(json.dumps({"get": {}}))
    refers = manifests.openapi({"/a": {"get": {}}, "/local": {"$ref": local.as_uri()}})
    credential = {"credential": {"token": "${env:MARKED}"}, "service": {"secretRef": "env"}}
    cluster.create(manifests.exposed(refers, backend.url))
    cluster.create(manifests.exposed(host.url, backend.url, name="env", **credential))
    admin = console("--allow-loopback")
    assert [found["name"] for found in admin.ask("operations")["operations"]] == ["GET /a"]
    assert "does not expand" in admin.send("operations", name="env").text
    assert not host.requests
