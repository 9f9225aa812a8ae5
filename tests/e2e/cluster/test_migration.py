"""Manifests that were written for reShapr, and a cluster that has run it."""

import random
import subprocess
import time

import yaml

from support import manifests
from support.cluster import (
    ARTIFACT_KINDS,
    DEADLINE,
    KINDS,
    condition,
    description,
    plural,
    remove_crds,
    wait_for_crds,
    wait_for_status,
)
from support.paths import ROOT
from support.pods import CHART, LOCAL, run_pod
from support.waiting import eventually

ANNOTATIONS = {
    "reshapr.io/instance": "reshapr-control-plane-ctrl.reshapr-system",
    "reshapr.io/organization": "reshapr",
}
SPECS = """
Service:
  url: {host}/api.json
  name: Pet shop
  version: "1.0"
  excludedOperations: [GET /c]
  secretRef: registry
  keepOnDelete: true
ConfigurationPlan:
  service: {{name: Pet shop, version: "1.0"}}
  backendEndpoint: {backend}
  toolExposureMode: TOOLS
  includedOperations: [GET /a, GET /c, GET /unknown]
  artifacts: []
  apiKey: false
  audit: true
  backendTimeout: 5000
  cachePolicy: {{ttlMs: 1000, cacheScope: private}}
  headerPolicy: {{request: {{deny: [X-Debug], rename: [{{from: X-A, to: X-B}}]}}, response: {{}}}}
Exposition:
  service: {{name: Pet shop, version: "1.0"}}
  configurationPlan: api
  gatewayGroup: QA gateways
  keepOnDelete: true
GatewayGroup:
  name: QA gateways
  labels: {{env: qa, team: reshapr}}
SecretSource:
  secrets:
    - {{name: registry, description: For the host, type: ARTIFACT, username: u, password: p}}
    - {{name: A backend token, token: t, tokenHeader: X-Token, useElicitation: false}}
"""


def resources(host, backend):
    host.on("/api.json", description("/a", "/b", "/c"))
    specs = yaml.safe_load(SPECS.format(host=host.url, backend=backend.url))
    return [
        {
            "apiVersion": "reshapr.io/v1alpha1",
            "kind": kind,
            "metadata": {"name": "api", "annotations": ANNOTATIONS},
            "spec": spec,
        }
        for kind, spec in specs.items()
    ]


def test_manifests_apply_unchanged_in_any_order(cluster, proxy, host, backend):
    shuffler = random.Random(5)
    for number in range(4):
        namespace, documents = cluster.add_namespace(f"order-{number}"), resources(host, backend)
        shuffler.shuffle(documents)
        for document in documents:
            cluster.kube.call(
                "POST",
                cluster.path(document["kind"], namespace=namespace) + "?fieldValidation=Strict",
                document,
            )
        statuses = {kind: cluster.wait(kind, namespace=namespace, status="READY") for kind in KINDS}
        for kind in KINDS[:4]:
            assert statuses[kind][f"{kind[0].lower()}{kind[1:]}Id"]
        assert condition(statuses["SecretSource"], "A backend token")["status"] == "READY"
        for path in [statuses["Exposition"]["expositionId"], f"{namespace}/Pet+shop/1.0"]:
            assert set(proxy.client(f"/mcp/{path}").tools()) == {"get_a"}


def loose_crd(kind):
    """A CRD with reShapr's names, which takes any content."""
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1alpha1", "served": True, "storage": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural(kind)}.reshapr.io"},
        "spec": {
            "group": "reshapr.io",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural(kind)},
            "versions": [
                {**version, "schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}}}
            ],
        },
    }


def test_artifacts_are_applied_while_their_crds_are_reshaprs_or_missing(cluster, backend):
    kube = cluster.kube
    kube.kubectl("delete", "crd", "toolsoutputfilters.reshapr.io", "skills.reshapr.io")
    cluster.operator()
    client = cluster.client(cluster.proxy())
    backend.default = {"id": 1, "card": "4111"}
    cluster.create(manifests.exposed(description("/a", "/b"), backend.url))
    cluster.wait()

    crd = loose_crd("ToolsOutputFilters")
    status = {"type": "object", "properties": {"state": {"type": "string"}}}
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = {"status": status}
    kube.apply([crd])
    wait_for_crds(kube, ["ToolsOutputFilters"])
    misspelt = manifests.filters({"get_b": {"jsonRetains": ["/id"]}}, "misspelt")
    cluster.create([manifests.filters({"get_a": {"jsonRetain": ["/id"]}}), misspelt])

    def states():
        return [each.get("status") for each in cluster.all("ToolsOutputFilters")]

    eventually(lambda: states() == [{"state": "READY"}, {"state": "ERROR"}], DEADLINE)
    assert client.call("get_a").json() == {"id": 1}
    eventually(lambda: client.call("get_b").is_error)
    # A status that the CRD prunes is not written again and again.
    time.sleep(0.5)
    assert len(cluster.all("Event")) < 20
    kube.kubectl("delete", "crd", crd["metadata"]["name"])
    eventually(lambda: client.call("get_b").json(), DEADLINE)
    remove_crds(kube)


def test_taking_over_a_cluster(cluster, toolgate, host, backend):
    kube = cluster.kube
    remove_crds(kube)
    kube.apply(
        [loose_crd(kind) for kind in KINDS + ARTIFACT_KINDS],
        "--server-side",
        "--field-manager=reshapr",
    )
    wait_for_crds(kube)
    stored = resources(host, backend)
    [service] = [each["spec"]["name"] for each in stored if each["kind"] == "Service"]
    prompts = manifests.prompts({"greet": {"result": "Hello"}}, "api", service=service)
    # The new CRD refuses an entry without a body, but the stored one is still there.
    bodiless = manifests.custom_tools({"t": {"description": "None"}}, "api", service=service)
    for document in [*stored, prompts, bodiless]:
        kind = document["kind"]
        document["metadata"]["finalizers"] = [
            f"{plural(kind)}.reshapr.io/finalizer",
            "example.com/ours",
        ]
        cluster.create([document])
        entries = [{"type": "registry", "status": "READY", "message": "0ABC"}]
        status = {"status": "READY", "observedGeneration": 1, "conditions": entries}
        cluster.patch(kind, {"status": status}, "api/status")

    values = toolgate.write([{**LOCAL, "organizations": {"reshapr": [cluster.team]}}])
    takeover = ["--take-ownership", "--force-conflicts"]
    kube.run("helm", "install", "toolgate", CHART, "-n", cluster.system, "-f", values, *takeover)
    run_pod(cluster, cluster.system, "toolgate-operator")
    proxy = run_pod(cluster, f"{cluster.system}-default", "toolgate-proxy-default")
    for kind in KINDS:
        cluster.wait(kind)
    cluster.wait("Prompts", state="READY")
    assert "exactly one of" in cluster.wait("CustomTools", reason="Invalid")["message"]
    client = cluster.client(proxy, namespace="reshapr")
    assert set(client.tools()) == {"get_a"}
    assert client.request("prompts/list")["prompts"][0]["name"] == "greet"

    # A finalizer keeps the object, but not the endpoint.
    cluster.delete("Exposition")
    wait_for_status(client, 404)

    flags = [f"--kubeconfig={kube.kubeconfig}", f"--cache-dir={kube.folder / 'cache'}"]
    subprocess.run([ROOT / "deploy/shed-finalizers.sh", *flags], check=True, capture_output=True)
    for kind in [*KINDS, "Prompts", "CustomTools"]:
        assert cluster.get(kind)["metadata"]["finalizers"] == ["example.com/ours"]
        cluster.patch(kind, {"metadata": {"finalizers": None}})
    kube.run("helm", "uninstall", "toolgate", "-n", cluster.system)
    remove_crds(kube)
