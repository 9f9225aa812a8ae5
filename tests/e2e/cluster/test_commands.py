"""`plan create` and `expose`, and what `init` and `generate` write, on a real API server."""

import pytest

from support.cluster import DEADLINE, remove_crds
from support.shell import Shell, orders
from support.waiting import eventually


@pytest.fixture
def shell(cluster, tmp_path):
    kubeconfig = cluster.kube.write_kubeconfig(cluster.team, cluster.kube.token, cluster.team)
    shell = Shell(tmp_path, KUBECONFIG=str(kubeconfig))
    shell.write("orders.json", orders())
    return shell


def test_two_commands_lead_from_a_description_to_a_url(cluster, shell, backend):
    cluster.operator("--public-url=https://mcp.example.com")
    proxy = cluster.proxy()
    create = ["plan", "create", "shop", "--from", "orders.json", "--backendEndpoint", backend.url]
    assert "toolgate expose shop" in shell(*create, "--toolExposureMode", "CODE")
    assert shell("expose", "shop") == f"https://mcp.example.com/mcp/{cluster.team}/shop\n"
    assert "execute_code" in cluster.client(proxy, "shop").tools()

    assert "unchanged" in shell.run(*create, "--tool-exposure-mode", "code").stderr
    assert "already exists" in shell.error(*create)
    assert cluster.get("ConfigurationPlan", "shop")["spec"]["toolExposureMode"] == "CODE"

    by_id = ["--serviceId", cluster.get("Service", "shop")["status"]["serviceId"]]
    plan = shell.json("plan", "create", "keyed", *by_id, "--be", backend.url, "--apiKey")
    assert (plan["spec"]["service"], plan["status"]["status"]) == ({"name": "shop"}, "READY")
    assert "secret keyed-api-key" in shell.run("expose", "--configuration", "keyed").stderr
    lost = ["expose", "shop", "--name", "lost", "-g", "far"]
    shell(*lost, "--no-wait")
    eventually(lambda: '"far"' in str(cluster.get("Exposition", "lost")["status"]), DEADLINE)
    assert '"far"' in shell.error(*lost, "--timeout", "1", code=3)

    backend.on("/bad.json", "not a description")
    broken = ["plan", "create", "bad", "--from", f"{backend.url}/bad.json", "--be", backend.url]
    assert "Service bad has a fault" in shell.error(*broken)


def test_what_is_missing_is_named_and_nothing_is_left_behind(cluster, shell):
    create = ["plan", "create", "shop", "--be", "http://a"]
    assert f"{cluster.team} has no Service shop" in shell.error(*create)
    assert "has no ConfigurationPlan shop" in shell.error("expose", "shop")
    create += ["--from", "orders.json"]
    assert '"nowhere" not found' in shell.error(*create, "-n", "nowhere")
    assert "elsewhere" in shell.error(*create, "--context", "elsewhere", code=3)
    stranger = cluster.kube.write_kubeconfig("stranger", "unknown-token")
    assert "refuses" in shell.error(*create, "--kubeconfig", stranger, code=4)
    shell(*create, "--dry-run")
    assert cluster.all("Service") == cluster.all("ConfigurationPlan") == []

    other = cluster.add_namespace("other")
    shell(*create, "--no-wait", "--namespace", other, "--context", "test")
    assert "no operator" in shell.error("expose", "shop", "-n", other, "--timeout", "1", code=3)
    assert cluster.get("Exposition", "shop", other)


def test_what_init_and_add_write_can_be_applied(cluster, proxy, shell, backend):
    shell("init", "orders.json", "--backend", backend.url, "--name", "api", "--inline")
    shell("add", "mcp-tool", "hello")
    (shell.folder / "orders.json").unlink()
    cluster.kube.kubectl("apply", "--namespace", cluster.team, "-f", shell.folder)
    cluster.wait(tools=5)
    assert cluster.client(proxy).call("hello").text == "Hello, world!"


def test_a_cluster_without_toolgate_is_told_so(kube, tmp_path):
    remove_crds(kube)
    shell = Shell(tmp_path, KUBECONFIG=str(kube.kubeconfig))
    shell.write("orders.json", orders())
    assert "toolgate crds" in shell.error("expose", "shop", code=3)
    create = ["plan", "create", "shop", "--from", "orders.json", "--be", "http://a"]
    assert "toolgate crds" in shell.error(*create, code=3)
