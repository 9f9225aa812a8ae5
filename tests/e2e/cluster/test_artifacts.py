"""Artifacts through a real API server, operator and proxy, which all these tests share."""

import base64
import gzip
import itertools
import json
import random

import pytest
import yaml

from support import artifacts, manifests
from support.artifact_edits import BROKEN, ONLY_ID, TestEdits, soon  # noqa: F401
from support.artifacts import ORDER, TestServing  # noqa: F401
from support.cluster import ARTIFACT_KINDS, DEADLINE, Cluster, condition, install_crds
from support.custom import SHOP, giving, handler
from support.paths import ROOT
from support.waiting import eventually

NUMBERS = itertools.count()


class Team:
    """One namespace."""

    def __init__(self, cluster, proxy):
        self.cluster, self.proxy = cluster, proxy
        self.name = cluster.add_namespace(f"team{next(NUMBERS)}")

    def path(self, document):
        return self.cluster.path(document["kind"], document["metadata"]["name"], self.name)

    def apply(self, *documents):
        kube = self.cluster.kube
        for document in documents:
            if kube.request("GET", self.path(document))[0] == 404:
                self.cluster.create([document], self.name)
            else:
                eventually(lambda document=document: self.replace(document))

    def replace(self, document):
        stored = self.cluster.kube.call("GET", self.path(document))
        return self.cluster.kube.call(
            "PUT", self.path(document), {**stored, **{"spec": document["spec"]}}
        )

    def remove(self, document):
        self.cluster.kube.call("DELETE", self.path(document))

    def wait(self, document, **expected):
        return self.cluster.wait(
            document["kind"], document["metadata"]["name"], self.name, **expected
        )

    def fault(self, document):
        def message():
            resource = self.cluster.kube.call("GET", self.path(document))
            status = resource["status"]
            assert status["observedGeneration"] == resource["metadata"]["generation"]
            assert condition(status)["reason"] in ("Invalid", "ReferenceNotFound"), status
            return status["message"]

        return eventually(message, DEADLINE)

    def client(self, name="api", headers=None):
        return self.proxy.client(f"/mcp/{self.name}/{name}", headers=headers)


@pytest.fixture(scope="module")
def installation(kube, module_toolgate):
    install_crds(kube)
    with Cluster(kube, module_toolgate) as cluster:
        operators = [cluster.operator()]
        pool = f"--gateway-namespace={cluster.gateway}"
        proxy = cluster.start("proxy", pool, "--allow-loopback", "--public-url=http://127.0.0.1")
        yield cluster, proxy, operators


@pytest.fixture
def site(installation):
    return Team(*installation[:2])


@pytest.fixture(scope="module")
def shop(installation):
    team = Team(*installation[:2])
    with artifacts.everything(team) as (shop, documents):
        team.cluster.kube.apply(documents, "--server-side", f"--namespace={team.name}")
        for document in documents:
            team.wait(document)
        yield shop


@pytest.fixture
def api(site, backend):
    backend.default = ORDER
    site.apply(*(documents := manifests.exposed(SHOP, backend.url)))
    site.wait(documents[2])
    return site.client()


def test_each_kind_has_reshaprs_status_and_short_name(shop, toolgate):
    cluster, namespace = shop.site.cluster, shop.site.name
    service = cluster.get("Service", namespace=namespace)["status"]["serviceId"]
    stored = [cluster.all(kind, namespace)[0] for kind in ARTIFACT_KINDS]
    for status in (resource["status"] for resource in stored):
        assert (status["state"], status["serviceId"]) == ("READY", service)
    assert len({resource["status"]["artifactId"] for resource in stored}) == 5
    listed = cluster.kube.kubectl("get", "tof,res", "-n", namespace)
    assert "toolsoutputfilters.reshapr.io/filters" in listed
    assert "resources.reshapr.io/resources" in listed
    health = (ROOT / "deploy/argocd/health.yaml").read_text()
    assert all(f"reshapr.io_{kind}: *health" in health for kind in ARTIFACT_KINDS)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"handler": "1", "scopes": False}, "access"),
        ({"handler": "1", "access": True}, "scopes"),
        ({"handler": "1", "access": None, "scopes": False}, "access"),
        ({"script": "1", "tool": "GET /stock"}, "oneOf"),
        ({"title": "Empty"}, "oneOf"),
    ],
)
def test_the_api_server_refuses_a_tool_without_gates_or_one_body(site, entry, cause):
    path = site.cluster.path("CustomTools", namespace=site.name)
    status, answer = site.cluster.kube.request("POST", path, manifests.custom_tools({"t": entry}))
    assert status == 422
    assert cause in json.loads(answer)["message"]


def test_another_replica_resumes_a_handler(site, api, backend):
    code = "[ctx.api.post_orders().ok, await ctx.roots('where')]"
    site.apply(tools := manifests.custom_tools({"t": giving(code, "post_orders")}))
    site.wait(tools)
    params = {"name": "t", "_meta": {"io.modelcontextprotocol/clientCapabilities": {"roots": {}}}}
    state = api.request("tools/call", params)["requestState"]
    params |= {"requestState": state, "inputResponses": {"where": {"roots": []}}}
    other = site.cluster.proxy()
    result = other.client(f"/mcp/{site.name}/api").request("tools/call", params)
    other.stop()
    assert json.loads(result["content"][0]["text"]) == [True, {"roots": []}]
    assert len(backend.requests) == 1


def test_an_artifact_is_ready_only_once_it_is_served(site, api):
    for number in range(3):
        site.apply(tools := manifests.custom_tools({"t": giving(str(number))}))
        site.wait(tools)
        assert api.call("t").json() == number


@pytest.mark.parametrize("is_closed", [False, True])
def test_the_last_good_version_outlives_the_operator(installation, site, api, is_closed):
    cluster, _, operators = installation
    good = [
        manifests.custom_tools({"a": giving("1"), "b": giving("1")}),
        manifests.filters({"get_orders_id": ONLY_ID}),
    ]
    site.apply(*good)
    for document in good:
        site.wait(document)
    if is_closed:
        source = {"secrets": [{"name": "key", "token": "hush"}]}
        site.apply(manifests.resource("SecretSource", "key", source))
        cluster.edit(
            "ConfigurationPlan", namespace=site.name, backendSecretRef="key", allowAnonymous=True
        )
        site.cluster.wait("ConfigurationPlan", namespace=site.name)
        cluster.edit("ConfigurationPlan", namespace=site.name, backendSecretRef="nil")
        soon(lambda: api.send("tools/list").status, 503)
        stored = (secret["data"].get("withdrawn") for secret in cluster.stored("bundle"))
        kept = b"".join(gzip.decompress(base64.b64decode(data)) for data in stored if data)
        assert (b"backendSecretRef" in kept, b"hush" in kept) == (True, False)
    assert operators[-1].stop() == 0
    cluster.edit("ConfigurationPlan", namespace=site.name, backendSecretRef=None)
    broken = [
        manifests.custom_tools({"a": handler(BROKEN)}),
        manifests.filters({"get_orders_id": {"jsonRetain": ["id"]}}),
    ]
    site.apply(*broken)
    operators.append(cluster.operator())
    for document in broken:
        assert (
            "last good version stays in use"
            in site.wait(document, reason="Invalid", state="ERROR")["message"]
        )
    soon(lambda: "b" in api.tools(), False)
    assert api.call("a").json() == 1
    assert api.call("get_orders_id", {"id": "7"}).json() == {"id": "7"}
    eventually(lambda: condition(cluster.wait(namespace=site.name), "ArtifactStale"))


@pytest.mark.parametrize(
    "fields", [{"access": 5}, {"_meta": json.loads('{"a":' * 200 + "1" + "}" * 200)}]
)
def test_an_entry_that_does_not_parse_is_closed(site, api, fields):
    site.apply(tools := manifests.custom_tools({"a": giving("1"), "b": giving("1")}))
    site.wait(tools)
    site.apply(manifests.custom_tools({"a": giving("2"), "b": giving("2", **fields)}))
    assert "customTools[b]" in site.fault(tools)
    soon(lambda: "b" in api.tools(), False)
    assert api.call("a").json() == 1


def test_the_artifact_that_makes_a_bundle_too_large_gives_way(site, api):
    def noise(name):
        text = base64.b64encode(random.Random(name).randbytes(510_000)).decode()
        return manifests.resources({f"a://{name}": {"name": name, "text": text}}, name=name)

    site.apply(first := noise("first"))
    site.wait(first)
    site.apply(second := noise("second"), tools := manifests.custom_tools({"t": giving("1")}))
    assert "960 KiB when compressed" in site.fault(second)
    site.wait(tools)
    assert [each["uri"] for each in api.request("resources/list")["resources"]] == ["a://first"]


def test_a_remote_secret_reads_only_the_variables_that_are_granted(site, api, backend):
    source = {"secrets": [{"name": "host", "token": "${env:HOME}"}]}
    remote = {"name": "r", "remoteContent": backend.url, "remoteSecret": "host"}
    site.apply(
        manifests.resource("SecretSource", "host", source), manifests.resources({"a://r": remote})
    )
    site.cluster.wait(namespace=site.name, reason="VariableNotGranted")
    soon(lambda: api.send("tools/list").status, 503)


def test_status_says_what_guards_nothing(site, api):
    site.apply(filters := manifests.filters({"get_stok": ONLY_ID}))
    assert "names no tool" in site.wait(filters)["message"]
    policies = [{"tools": ["nil"], "access": False}]
    site.cluster.edit("ConfigurationPlan", namespace=site.name, toolPolicies=policies)
    status = site.cluster.wait("ConfigurationPlan", namespace=site.name)
    assert '"nil" matches no tool' in condition(status, "Warning")["message"]


def test_a_filter_of_no_service_touches_only_the_plans_that_have_its_tools(site, api):
    site.apply(stray := manifests.filters({"get_pets": ONLY_ID}, service="pets"))
    assert "closed" not in site.fault(stray)
    site.apply(near := manifests.filters({"get_stock": ONLY_ID}, "near", service="apo"))
    eventually(lambda: "are closed" in site.fault(near))
    status = eventually(lambda: condition(site.cluster.wait(namespace=site.name), "ArtifactStale"))
    assert ("near" in status["message"], "filters" in status["message"]) == (True, False)


def test_the_status_of_a_filter_of_no_service_follows_a_later_plan(site, backend):
    site.apply(stray := manifests.filters({"get_stock": ONLY_ID}, service="apo"))
    assert "closed" not in site.fault(stray)
    site.apply(*manifests.exposed(SHOP, backend.url)[:2])
    eventually(lambda: "are closed" in site.fault(stray))


def test_the_example_is_served(site):
    folder = ROOT / "deploy/examples/artifacts"
    documents = [d for file in folder.glob("*.yaml") for d in yaml.safe_load_all(file.read_text())]
    [service] = [document for document in documents if document["kind"] == "Service"]
    service["spec"] = {"inline": (folder / service["spec"]["url"]).read_text()}
    site.cluster.kube.apply(documents, f"--namespace={site.name}")
    for document in documents:
        site.wait(document)
    assert "weather.today" in site.client("weather").tools()
