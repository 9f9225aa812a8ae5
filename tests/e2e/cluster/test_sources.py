"""Where descriptions come from, and what happens when they change or break."""

import base64
import gzip
import json
import random

import pytest

from support import corpus, manifests
from support.backend import Reply
from support.cluster import DEADLINE, condition, description
from support.waiting import eventually


def config_map(**fields):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "api"}, **fields}


def from_config_map(backend, key):
    documents = manifests.exposed("", backend.url)
    documents[0]["spec"] = {"configMapRef": {"name": "api", "key": key}}
    return documents


def padded(size):
    """A description that compresses badly."""
    document = description("/a")
    document["info"]["description"] = base64.b64encode(random.Random(1).randbytes(size)).decode()
    return document


def test_a_host_gets_its_own_credential_and_ca(cluster, proxy, backend, https_backend, host):
    def guarded(document):
        return lambda r: (
            document if r.headers["Authorization"] == "Bearer t0k" else Reply(status=401)
        )

    paths = {"/a": {"$ref": "near.json"}, "/b": {"$ref": f"{host.url}/far.json"}}
    https_backend.on("/api.json", guarded(manifests.openapi(paths)))
    https_backend.on("/near.json", guarded({"get": {}}))
    host.on("/far.json", {"get": {}})
    cluster.create(manifests.exposed(f"{https_backend.url}/api.json?key=hush", backend.url))
    assert "certificate" in cluster.wait("Service", reason="DescriptionUnavailable")["message"]

    entry = {"name": "host", "type": "ARTIFACT", "certPem": https_backend.ca_pem}
    cluster.create([manifests.resource("SecretSource", "api", {"secrets": [entry]})])
    cluster.edit("Service", secretRef="host")
    status = cluster.wait("Service", reason="DescriptionUnavailable", status="ERROR")
    assert "401" in status["message"]
    assert "hush" not in json.dumps([status, cluster.all("Event")])

    cluster.edit("SecretSource", secrets=[{**entry, "token": "t0k"}])
    cluster.wait(operations=2)
    assert https_backend.requests[0].target == "/api.json?key=hush"
    assert "Authorization" not in host.last.headers
    cluster.client(proxy).call("get_a").json()
    assert "Authorization" not in backend.last.headers


def test_a_url_is_read_again_and_a_broken_update_changes_nothing(cluster, proxy, backend, host):
    def publish(document, tag):
        def answer(request):
            unchanged = request.headers["If-None-Match"] == tag
            return Reply(status=304) if unchanged else Reply(document, headers={"ETag": tag})

        host.on("/api.json", answer)

    publish(description("/a"), '"1"')
    cluster.create(
        manifests.exposed(f"{host.url}/api.json", backend.url, service={"interval": "1s"})
    )
    cluster.wait()
    eventually(lambda: host.last.headers["If-None-Match"] == '"1"')
    client = cluster.client(proxy)

    publish(description("/a", "/ping"), '"2"')
    digest = cluster.wait("Service", operations=2)["digest"]
    cluster.wait(tools=2)
    assert set(client.tools()) == {"get_a", "get_ping"}

    publish("openapi: [", '"3"')
    status = cluster.wait("Service", reason="DescriptionInvalid", digest=digest)
    assert "last good description" in status["message"]
    eventually(lambda: condition(cluster.wait(), "DescriptionStale"))
    assert set(client.tools()) == {"get_a", "get_ping"}

    publish(description("/c"), '"4"')
    assert len(cluster.wait(tools=1)["conditions"]) == 1


def test_a_new_version_does_not_cut_off_a_plan_that_names_the_old(cluster, proxy, backend, host):
    host.on("/api.json", description("/a"))
    documents = manifests.exposed(f"{host.url}/api.json", backend.url, service={"interval": "1s"})
    documents[1]["spec"]["service"] = {"name": "api", "version": "1"}
    cluster.create(documents)
    cluster.wait()

    host.on("/api.json", description("/b", version="2"))
    assert "ConfigurationPlan api" in cluster.wait("Service", reason="VersionChanged")["message"]
    assert set(cluster.client(proxy).tools()) == {"get_a"}

    cluster.edit("ConfigurationPlan", service={"name": "api", "version": "2"})
    cluster.wait("ConfigurationPlan")
    assert set(cluster.client(proxy).tools()) == {"get_b"}


@pytest.mark.parametrize("field", ["filters", "excludedOperations", "toolPolicies"])
def test_a_renamed_operation_is_not_served_without_its_guard(cluster, proxy, backend, field):
    def guard(*names):
        kind, value = {
            "filters": ("ToolsOutputFilters", {f"get_{n}": {"jsonRetain": ["/id"]} for n in names}),
            "excludedOperations": ("ConfigurationPlan", [f"GET /{n}" for n in names]),
            "toolPolicies": (
                "ConfigurationPlan",
                [{"tools": [f"*_{n}" for n in names], "access": False}],
            ),
        }[field]
        cluster.edit(kind, **{field: value})
        cluster.wait(kind)

    def describe(*paths):
        cluster.edit("Service", inline=json.dumps(description(*paths)))

    backend.default = {"id": 1, "card": "4111"}
    cluster.create(manifests.exposed(description("/a", "/cards"), backend.url))
    cluster.create([manifests.filters({"get_a": {"compact": True}}, "api")])
    cluster.wait()
    guard("cards")
    client = cluster.client(proxy)

    describe("/a", "/wallets")
    assert f"spec.{field}" in cluster.wait("Service", reason="GuardLost")["message"]
    eventually(lambda: condition(cluster.wait(), "DescriptionStale"))
    assert "get_wallets" not in client.tools()

    guard("cards", "wallets")
    cluster.wait("Service")
    assert "4111" not in client.send("tools/call", {"name": "get_wallets"}).text

    # An operation that is only removed cannot have been renamed.
    describe("/a")
    cluster.wait("Service", operations=1)


def test_a_config_map_holds_several_files_and_is_watched(cluster, proxy, backend):
    entry = manifests.openapi({"/a": {"$ref": "a.yaml"}})
    saved = "\ufeff# saved on Windows\r\n" + manifests.dump([entry]).replace("\n", "\r\n")
    cluster.create(from_config_map(backend, "api.yaml"))
    assert 'no ConfigMap "api"' in cluster.wait("Service", reason="ReferenceNotFound")["message"]

    cluster.create([config_map(data={"api.yaml": saved, "a.yaml": "get: {}"})])
    cluster.wait(tools=1)
    cluster.patch("ConfigMap", {"data": {"a.yaml": "{get: {}, put: {}}"}})
    cluster.wait(tools=2)
    assert set(cluster.client(proxy).tools()) == {"get_a", "put_a"}


@pytest.mark.parametrize("size", [300 << 10, 3 << 20])
def test_a_large_description_fits_in_a_gzipped_config_map(cluster, proxy, backend, size):
    document = description("/a")
    document["info"]["description"] = "many words " * (size // 11)
    packed = base64.b64encode(gzip.compress(json.dumps(document).encode())).decode()
    documents = [config_map(binaryData={"api.gz": packed}), *from_config_map(backend, "api.gz")]
    cluster.kube.apply(documents, "-n", cluster.team)
    assert len(json.dumps([cluster.wait(), cluster.wait("Service")])) < 2000
    assert set(cluster.client(proxy).tools()) == {"get_a"}


def test_a_description_past_the_object_limit_is_split_and_shared(cluster, proxy, backend, host):
    host.on("/api.json", padded(2 << 20))
    for name in ["api", "twin"]:
        cluster.create(manifests.exposed(f"{host.url}/api.json", backend.url, name=name))
        cluster.wait(name=name)
        assert set(cluster.client(proxy, name).tools()) == {"get_a"}
    assert [part["immutable"] for part in cluster.stored("description")] == [True] * 3

    lost = cluster.stored("description")[1]["metadata"]["name"]
    cluster.delete("Secret", lost, cluster.gateway)
    eventually(lambda: cluster.get("Secret", lost, cluster.gateway), DEADLINE)
    assert set(cluster.client(cluster.proxy()).tools()) == {"get_a"}


def test_githubs_description(cluster, proxy, backend, host):
    host.on("/api.json", corpus.path("github").read_bytes())
    cluster.create(manifests.exposed(f"{host.url}/api.json", backend.url, toolExposureMode="CODE"))
    cluster.wait(operations=corpus.OPENAPI["github"].operations, tools=3, skipped=0)
    script = "return api.get_repos_owner_repo({owner: 'a', repo: 'b'}).status"
    assert cluster.client(proxy).execute(script).json() == 200
    assert backend.last.path == "/repos/a/b"


def test_slow_hosts_delay_no_other_resource(cluster, proxy, backend, host):
    host.default = Reply(description("/a"), delay=600)
    for number in range(20):
        cluster.create(
            manifests.exposed(f"{host.url}/{number}", backend.url, name=f"slow-{number}")
        )
    eventually(lambda: len(host.requests) == 20, DEADLINE)

    backend.on("/api.json", description("/a"))
    cluster.create(manifests.exposed(f"{backend.url}/api.json", backend.url))
    cluster.wait()
    cluster.wait("Service", "slow-0", reason="Reading")
    cluster.delete("Service", "slow-0")
    [request] = [request for request in host.requests if request.path == "/0"]
    assert request.abandoned.wait(DEADLINE)


def test_a_description_reaches_nothing_of_the_operators_own(cluster, backend, host, tmp_path):
    pool, leader = f"--gateway-namespace={cluster.gateway}", f"--leader-namespace={cluster.system}"
    cluster.start("operator", pool, leader, env={"OPERATORS_OWN": "hush"})
    file = tmp_path / "item.json"
    file.write_text('{"get": {}}')
    paths = {"/a": {"get": {}}, "/file": {"$ref": file.as_uri()}}
    entry = {"name": "host", "token": "${env:OPERATORS_OWN}"}
    cluster.create(
        [
            manifests.resource("Service", "loopback", {"url": host.url}),
            manifests.resource("Service", "file", {"inline": json.dumps(manifests.openapi(paths))}),
            manifests.resource("Service", "env", {"url": host.url, "secretRef": "host"}),
            manifests.resource("SecretSource", "host", {"secrets": [entry]}),
        ]
    )
    assert (
        "loopback"
        in cluster.wait("Service", "loopback", reason="DescriptionUnavailable")["message"]
    )
    cluster.wait("Service", "file", operations=1)
    assert "valuesFrom" in cluster.wait("Service", "env", reason="DescriptionInvalid")["message"]
    assert host.requests == []
