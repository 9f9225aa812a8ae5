"""Manifests that were written for reShapr, and a cluster that has run it."""

import random
import subprocess

import yaml

from support import manifests
from support.cluster import (
    DEADLINE,
    KINDS,
    condition,
    description,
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


def loose_crd(kind, plural):
    """A CRD with reShapr's names, which takes any content."""
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1alpha1", "served": True, "storage": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.reshapr.io"},
        "spec": {
            "group": "reshapr.io",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {**version, "schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}}}
            ],
        },
    }


def test_an_output_filter_that_cannot_be_applied_closes_its_service(cluster, proxy, backend):
    for name in ["api", "other"]:
        cluster.create(manifests.exposed(description("/a"), backend.url, name=name))
        cluster.wait(name=name)
    crd = loose_crd("ToolsOutputFilters", plural="toolsoutputfilters")
    cluster.kube.apply([crd])
    spec = {"service": {"name": "api"}, "filters": {"get_a": {"jsonRetain": ["/id"]}}}
    filters = f"/apis/reshapr.io/v1alpha1/namespaces/{cluster.team}/toolsoutputfilters"
    document = manifests.resource("ToolsOutputFilters", "ids", spec)
    eventually(lambda: cluster.kube.call("POST", filters, document), DEADLINE)

    assert "ToolsOutputFilters ids" in cluster.wait(reason="Unsupported")["message"]
    wait_for_status(cluster.client(proxy), 503)
    cluster.wait(name="other")
    cluster.kube.kubectl("delete", "crd", crd["metadata"]["name"])
    wait_for_status(cluster.client(proxy), 200)


def test_taking_over_a_cluster(cluster, toolgate, host, backend):
    kube = cluster.kube
    remove_crds(kube)
    kube.apply(
        [loose_crd(kind, f"{kind.lower()}s") for kind in KINDS],
        "--server-side",
        "--field-manager=reshapr",
    )
    wait_for_crds(kube)
    for document in resources(host, backend):
        kind = document["kind"]
        document["metadata"]["finalizers"] = [
            f"{kind.lower()}s.reshapr.io/finalizer",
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
    client = cluster.client(proxy, namespace="reshapr")
    assert set(client.tools()) == {"get_a"}

    # A finalizer keeps the object, but not the endpoint.
    cluster.delete("Exposition")
    wait_for_status(client, 404)

    flags = [f"--kubeconfig={kube.kubeconfig}", f"--cache-dir={kube.folder / 'cache'}"]
    subprocess.run([ROOT / "deploy/shed-finalizers.sh", *flags], check=True, capture_output=True)
    for kind in KINDS:
        assert cluster.get(kind)["metadata"]["finalizers"] == ["example.com/ours"]
        cluster.patch(kind, {"metadata": {"finalizers": None}})
    kube.run("helm", "uninstall", "toolgate", "-n", cluster.system)
    remove_crds(kube)
