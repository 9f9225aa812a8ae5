"""Calls keep being answered while the things behind them change and fail."""

import signal

from support import manifests
from support.backend import Reply
from support.client import WITH_SESSION
from support.cluster import DEADLINE, Traffic, condition, description
from support.waiting import eventually


def leads(operator):
    return operator.metrics().get("toolgate_operator_leader") == 1


def test_no_call_fails(cluster, backend, host):
    first = cluster.operator()
    eventually(lambda: leads(first), DEADLINE)
    second = cluster.operator()
    proxies = [cluster.proxy(), cluster.proxy()]
    host.on("/api.json", description("/a", "/b", "/c"))
    documents = manifests.exposed(
        f"{host.url}/api.json",
        backend.url,
        service={"interval": "1s"},
        credential={"valuesFrom": {"secretRef": "values", "tokenKey": "token"}},
        apiKeySecretRef={"name": "values", "key": "key"},
        backendTimeout=30_000,
    )
    cluster.create([manifests.secret("values", {"token": "first", "key": "k"}), *documents])
    cluster.wait(proxies=2)
    clients = [cluster.client(proxy, key="k") for proxy in proxies]
    sessions = [cluster.client(proxy, key="k", revision=WITH_SESSION) for proxy in proxies]

    def edit(tools, **fields):
        cluster.edit("ConfigurationPlan", **fields)
        cluster.wait("ConfigurationPlan")
        assert [len(client.tools()) for client in clients] == [tools, tools]
        traffic.keeps_flowing()

    with Traffic([clients[0], sessions[1]], "get_a") as traffic:
        edit(6, toolExposureMode="HYBRID")

        cluster.patch("Secret", {"stringData": {"token": "second"}}, "values")
        eventually(lambda: backend.last.headers["Authorization"] == "Bearer second")

        host.on("/api.json", "openapi: [")
        cluster.wait("Service", reason="DescriptionInvalid")
        edit(5, excludedOperations=["GET /c"])

        assert not leads(second)
        first.stop(signal.SIGKILL)
        traffic.keeps_flowing()
        edit(2, toolExposureMode="TOOLS")
        assert leads(second)

        third = cluster.operator()
        assert second.stop() == 0
        edit(1, excludedOperations=["GET /b", "GET /c"])
        assert leads(third)

        eventually(lambda: condition(cluster.wait(operations=1), "DescriptionStale"), DEADLINE)
        ready = condition(cluster.wait())
        cluster.kube.kill_api_server()
        try:
            eventually(lambda: not leads(third), DEADLINE)
            traffic.keeps_flowing()
        finally:
            cluster.kube.start_api_server()
        eventually(lambda: leads(third), DEADLINE)
        cluster.edit("SecretSource", keepOnDelete=True)
        cluster.wait("SecretSource")
        assert condition(cluster.wait(proxies=2)) == ready
        edit(3, excludedOperations=None)


def test_adding_and_draining_a_proxy_changes_no_condition(cluster, proxy, backend):
    cluster.create(manifests.exposed(description("/a"), backend.url))
    before = cluster.wait(proxies=1)
    version = cluster.get("Exposition")["metadata"]["resourceVersion"]

    added = cluster.proxy()
    cluster.wait(proxies=2)
    assert proxy.stop() == 0
    assert len(cluster.all("Lease", cluster.gateway)) == 1
    cluster.wait(proxies=1)
    assert set(cluster.client(added).tools()) == {"get_a"}

    def history():
        changes = cluster.kube.changes(cluster.path("Exposition"), since=version)
        return [change["status"] for change in changes]

    eventually(lambda: history() == [{**before, "proxies": 2}, before])


def test_a_proxy_starts_cold_with_the_operator_and_the_host_down(cluster, backend, host):
    operator, proxy = cluster.operator(), cluster.proxy()
    host.on("/api.json", description("/a", "/b"))
    cluster.create(manifests.exposed(f"{host.url}/api.json", backend.url))
    cluster.wait()
    operator.stop()
    proxy.stop()
    host.on("/api.json", Reply(delay=600))

    client = cluster.client(cluster.proxy())
    assert client.call("get_b").json() == {"ok": True}

    # A plan waits only for the proxies that have announced themselves.
    eventually(lambda: cluster.all("Lease", cluster.gateway), DEADLINE)
    # The next operator takes the last good description from the pool, without the host.
    cluster.edit("ConfigurationPlan", excludedOperations=["GET /b"])
    cluster.operator()
    cluster.wait("ConfigurationPlan")
    assert set(client.tools()) == {"get_a"}


def test_a_namespace_can_be_deleted_after_the_operator(cluster, backend):
    operator = cluster.operator()
    cluster.proxy()
    documents = manifests.exposed(
        description("/a"), backend.url, credential={"token": "t"}, apiKey=True
    )
    cluster.create(documents)
    cluster.wait()
    operator.stop(signal.SIGKILL)
    with cluster.kube.controllers("namespace-controller"):
        cluster.kube.kubectl("delete", "namespace", cluster.team, f"--timeout={DEADLINE}s")
    assert cluster.all("Exposition") == []
