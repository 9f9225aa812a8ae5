"""The chart, and the ways of installing it."""

import base64
import json
import shutil
import ssl
import subprocess
from http.client import HTTPSConnection

import pytest
import trustme
import yaml

from support import manifests
from support.cluster import CRDS, DEADLINE, description, remove_crds, wait_for_crds
from support.paths import ROOT, tool
from support.pods import CHART, LOCAL, environment, expand, run_pod
from support.process import Process
from support.waiting import eventually, free_port

EVERYTHING = {
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "image": {"digest": "sha256:" + "0" * 64, "pullSecrets": ["registry"]},
    "operator": {"networkPolicy": {"enabled": True}, "podAnnotations": {"a": "b"}},
    "proxy": {
        "autoscaling": {"enabled": True},
        "ingress": {"enabled": True, "host": "mcp.example", "tlsSecretName": "tls"},
        "httpRoute": {"enabled": True, "parentRefs": [{"name": "edge"}]},
        "networkPolicy": {
            "enabled": True,
            "from": [{"namespaceSelector": {}}],
            "egress": [{"ports": [{"port": 443}]}],
        },
        "nodeSelector": {"disk": "ssd"},
        "podLabels": {"team": "platform"},
    },
}


def run(program, *arguments, stdin=""):
    command = [tool(program), *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=ROOT)


def output(program, *arguments, stdin=""):
    done = run(program, *arguments, stdin=stdin)
    assert done.returncode == 0, done.stderr
    return done.stdout


def template(values, namespace="toolgate"):
    return output(
        "helm", "template", "toolgate", CHART, "-n", namespace, "-f-", stdin=json.dumps(values)
    )


def objects(text):
    return [document for document in yaml.safe_load_all(text) if document]


def of_kind(documents, kind):
    return [document for document in documents if document["kind"] == kind]


def test_install_serve_upgrade_and_uninstall(cluster, toolgate, backend, tmp_path):
    kube, inner = cluster.kube, f"{cluster.system}-inner"
    gateway = f"{cluster.system}-default"
    remove_crds(kube)
    kube.kubectl(
        "label", "namespace", cluster.system, "pod-security.kubernetes.io/enforce=restricted"
    )
    variables = [{"name": "SHOP_TOKEN", "value": "hush"}]
    values = {
        "organizations": {"shop": [cluster.team]},
        "pools": {
            "default": {
                "labels": {"zone": "edge"},
                "publicUrl": "https://mcp.example",
                "env": {cluster.team: ["SHOP_TOKEN"]},
                "proxy": {"env": variables, "replicas": None},
            },
            "inner": {"labels": {"zone": "inner"}, "namespaces": []},
        },
    }

    def helm(verb, chart, *more):
        files = ["-f", toolgate.write([LOCAL]), "-f", toolgate.write([values])]
        done = kube.run("helm", verb, "toolgate", chart, "-n", cluster.system, *files, *more)
        assert "Warning" not in done.stderr

    helm("install", CHART)
    wait_for_crds(kube)
    operator = run_pod(cluster, cluster.system, "toolgate-operator")
    proxies = [run_pod(cluster, gateway, "toolgate-proxy-default") for _ in range(2)]
    documents = manifests.exposed(
        description("/a"), backend.url, credential={"token": "${env:SHOP_TOKEN}"}, apiKey=True
    )
    documents[2]["metadata"]["annotations"] = {"reshapr.io/organization": "shop"}
    cluster.create(documents)
    cluster.wait(proxies=2, url="https://mcp.example/mcp/shop/api")
    key = base64.b64decode(cluster.get("Secret", "api-api-key")["data"]["key"]).decode()
    client = cluster.client(proxies[0], namespace="shop", key=key)
    client.call("get_a").json()
    assert backend.last.headers["Authorization"] == "Bearer hush"
    eventually(lambda: cluster.all("Event"))

    def may(account, verb, resource, namespace):
        question = ["auth", "can-i", verb, resource, "-n", namespace]
        return (
            kube.run(
                "kubectl", *question, f"--as=system:serviceaccount:{account}", check=False
            ).returncode
            == 0
        )

    proxy_account = f"{gateway}:toolgate-proxy-default"
    operator_account = f"{cluster.system}:toolgate-operator"
    assert may(proxy_account, "list", "secrets", gateway)
    for refused in [
        (proxy_account, "list", "secrets", inner),
        (proxy_account, "get", "secrets", cluster.team),
        (proxy_account, "update", "secrets", gateway),
        (proxy_account, "patch", "leases/toolgate-operator", cluster.system),
        (operator_account, "update", "secrets", cluster.team),
        (operator_account, "update", "expositions", cluster.team),
        (operator_account, "patch", "deployments", gateway),
    ]:
        assert not may(*refused), refused

    # The next release adds a field, and its operator is given one namespace only.
    kube.kubectl("-n", gateway, "scale", "deployment/toolgate-proxy-default", "--replicas=5")
    kube.kubectl("-n", gateway, "rollout", "restart", "deployment/toolgate-proxy-default")
    restarted = cluster.get("Deployment", "toolgate-proxy-default", gateway)["spec"]
    newer = shutil.copytree(CHART, tmp_path / "chart")
    crds = objects(CRDS.read_text())
    for crd in crds:
        schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        schema["properties"]["spec"]["properties"]["added"] = {"type": "string"}
    manifests.write(newer / "files/crds.yaml", crds)
    values["operator"] = {"watchNamespaces": [cluster.team]}
    assert operator.stop() == 0
    helm("upgrade", newer)
    upgraded = run_pod(cluster, cluster.system, "toolgate-operator")
    assert not may(operator_account, "list", "secrets", "default")
    assert cluster.get("Deployment", "toolgate-proxy-default", gateway)["spec"] == restarted
    cluster.edit("ConfigurationPlan", toolExposureMode="CODE")
    cluster.wait(mode="CODE")
    assert "execute_code" in client.tools()

    def accepted():
        cluster.create([manifests.resource("GatewayGroup", "api", {"added": "yes"})])
        return cluster.get("GatewayGroup")["spec"] or cluster.delete("GatewayGroup")

    assert eventually(accepted) == {"added": "yes"}
    assert "unknown field `added`" in cluster.wait("GatewayGroup", reason="Malformed")["message"]

    assert proxies[1].stop() == 0
    cluster.delete("Service")
    eventually(lambda: not cluster.stored("bundle", gateway))
    for process in [operator, upgraded, *proxies]:
        assert "forbidden" not in process.stderr.lower()
    kube.run("helm", "uninstall", "toolgate", "-n", cluster.system)
    assert cluster.all("Deployment", cluster.system) == []
    assert cluster.get("Exposition")["spec"]["configurationPlan"] == "api"
    remove_crds(kube)


def test_the_api_server_takes_every_option_and_admits_the_pods(cluster):
    kube, restricted = cluster.kube, "pod-security.kubernetes.io/enforce=restricted"
    kube.kubectl("label", "namespace", cluster.system, cluster.gateway, restricted)
    pools = {"default": {"namespace": cluster.gateway, "createNamespace": False}}
    values = {**EVERYTHING, "crds": {"install": False}, "pools": pools}
    rendered = objects(template(values, cluster.system))
    # These two need the CRDs of other projects.
    foreign = {"ServiceMonitor", "HTTPRoute"}
    optional = {"Ingress", "NetworkPolicy", "HorizontalPodAutoscaler", "PodDisruptionBudget"}
    assert foreign | optional <= {document["kind"] for document in rendered}
    kube.apply([d for d in rendered if d["kind"] not in foreign], "--dry-run=server")

    kube.apply(of_kind(rendered, "ServiceAccount"))
    for deployment in of_kind(rendered, "Deployment"):
        pod = deployment["spec"]["template"]
        pod["metadata"]["name"] = "trial"
        path = f"/api/v1/namespaces/{deployment['metadata']['namespace']}/pods?dryRun=All"
        kube.call("POST", path, pod)
        del pod["spec"]["securityContext"]
        assert b"violates PodSecurity" in kube.request("POST", path, pod)[1]

    def selected(selector, documents):
        return [d for d in documents if selector.items() <= d["metadata"]["labels"].items()]

    for monitor in of_kind(rendered, "ServiceMonitor"):
        [service] = selected(
            monitor["spec"]["selector"]["matchLabels"], of_kind(rendered, "Service")
        )
        pods = [deployment["spec"]["template"] for deployment in of_kind(rendered, "Deployment")]
        assert len(selected(service["spec"]["selector"], pods)) == 1
    assert [("replicas" in d["spec"]) for d in of_kind(rendered, "Deployment")] == [True, False]
    assert (
        "publicUrl: https://mcp.example" in of_kind(rendered, "ConfigMap")[0]["data"]["pools.yaml"]
    )


def test_a_pool_with_tls_and_a_credential_store(cluster, backend):
    kube, gateway, authority = cluster.kube, cluster.gateway, trustme.CA()
    kube.kubectl("label", "namespace", gateway, "pod-security.kubernetes.io/enforce=restricted")
    leaf = authority.issue_cert("127.0.0.1")
    files = {"tls.crt": leaf.cert_chain_pems[0], "tls.key": leaf.private_key_pem}
    tls = manifests.secret("tls", {name: pem.bytes().decode() for name, pem in files.items()})
    cluster.create([tls, manifests.secret("valkey", {"password": "hush"})], gateway)
    store = {"valkey": {"enabled": True, "passwordSecretName": "valkey"}}
    values = {
        "crds": {"install": False},
        "pools": {"default": {"namespace": gateway, "createNamespace": False}},
        "proxy": {"tlsSecretName": "tls", "credentialStore": store},
    }
    rendered = objects(template(values, cluster.system))
    ours = [d for d in rendered if d["metadata"].get("namespace") == gateway]
    assert "Warning" not in kube.run("kubectl", "apply", "-f-", stdin=manifests.dump(ours)).stderr

    cluster.operator()
    plain = cluster.proxy()
    fields = {"credential": {"useElicitation": True}, "apiKey": True}
    cluster.create(manifests.exposed(description("/a"), backend.url, **fields))
    cluster.wait(reason="ProxyFailed")
    proxy = run_pod(cluster, gateway, "toolgate-proxy-default")
    plain.stop()
    cluster.wait(proxies=1)
    url = proxy.wait_for(r"listening on (https://\S+:\d+)\D")[1]
    trust = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
    connection = HTTPSConnection(url.removeprefix("https://"), context=trust)
    connection.request("POST", f"/mcp/{cluster.team}/api")
    assert connection.getresponse().status == 401
    connection.close()

    def container(name):
        deployment = cluster.get("Deployment", name, gateway)
        return deployment["spec"]["template"]["spec"]["containers"][0]

    given = environment(cluster, gateway, container("toolgate-proxy-default"))
    address = "toolgate-proxy-default-valkey:6379"
    assert given["TOOLGATE_CREDENTIAL_STORE"] == f"redis://:hush@{address}"
    valkey, port = container("toolgate-proxy-default-valkey"), free_port()
    arguments = [expand(a, environment(cluster, gateway, valkey)) for a in valkey["args"]]
    local = ["--bind", "127.0.0.1", "--port", str(port)]
    with Process([tool(*valkey["command"]), *arguments, *local]) as server:
        server.wait_for("Ready to accept")
        assert "NOAUTH" in output("valkey-cli", "-p", str(port), "ping")
        assert "PONG" in output("valkey-cli", "-p", str(port), "-a", "hush", "ping")


def test_a_pool_can_turn_off_what_the_others_have():
    pools = {"default": {"proxy": {"ingress": {"enabled": False}}}}
    assert not of_kind(objects(template({**EVERYTHING, "pools": pools})), "Ingress")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("proxy.replica=2", "replica"),
        ("pools.default.publicUrl=mcp.example", "publicUrl"),
        ("pools.default.namespace=toolgate", "give the pool its own"),
        ("pools.inner.labels.a=b", "namespaces"),
        ("pools.inner.namespaces={shop}", "each needs a label"),
        ("proxy.ingress.enabled=true", "host is needed"),
        ("proxy.credentialStore.valkey.enabled=true", "must name a Secret"),
        ("proxy.httpRoute.enabled=true", "must name a Gateway"),
    ],
)
def test_wrong_values_are_refused(setting, message):
    done = run("helm", "template", "toolgate", CHART, "-n", "toolgate", "--set", setting)
    assert done.returncode != 0
    assert message in done.stderr


def test_the_chart_renders_the_same_every_time():
    output("helm", "lint", "--strict", CHART)
    assert template(EVERYTHING) == template(EVERYTHING)
    assert not [file for file in (CHART / "templates").iterdir() if "lookup" in file.read_text()]


def test_the_generated_files_are_current():
    stale = "run `make manifests`"
    assert (CHART / "files/crds.yaml").read_text() == CRDS.read_text(), stale
    assert objects((ROOT / "deploy/manifests/toolgate.yaml").read_text()) == objects(
        template({})
    ), stale


def test_the_plain_manifests_serve_the_example(cluster, backend):
    kube = cluster.kube
    kube.kubectl("apply", "-k", ROOT / "deploy")
    example = objects(output("kustomize", "build", "deploy/examples/cluster"))
    of_kind(example, "ConfigurationPlan")[0]["spec"]["backendEndpoint"] = backend.url
    kube.apply(example)
    run_pod(cluster, "toolgate", "toolgate-operator")
    run_pod(cluster, "toolgate-default", "toolgate-proxy-default")
    url = "http://toolgate-proxy-default.toolgate-default.svc:7777/mcp/weather/forecast"
    cluster.wait(name="forecast", namespace="weather", url=url, tools=4)
    kube.kubectl("delete", "--wait=false", "-k", ROOT / "deploy")
    remove_crds(kube)


def test_flux_builds_its_example(cluster):
    sync = "deploy/flux/sync.yaml"

    def build(name):
        [kustomization] = [
            document
            for document in of_kind(objects((ROOT / sync).read_text()), "Kustomization")
            if document["metadata"]["name"] == name
        ]
        flags = [f"--path={kustomization['spec']['path']}", f"--kustomization-file={sync}"]
        return objects(output("flux", "build", "kustomization", name, "--dry-run", *flags))

    [release] = build("toolgate")
    assert ROOT / release["spec"]["chart"]["spec"]["chart"] == CHART
    assert "https://mcp.example.com" in template(release["spec"]["values"])
    assert of_kind(build("weather"), "Exposition")[0]["metadata"]["namespace"] == "weather"

    components = "--components=source-controller,kustomize-controller,helm-controller"
    installation = objects(output("flux", "install", "--export", components))
    examples = [release, *objects((ROOT / sync).read_text())]
    kinds = {example["kind"] for example in examples}
    crds = of_kind(installation, "CustomResourceDefinition")
    crds = [crd for crd in crds if crd["spec"]["names"]["kind"] in kinds]
    cluster.kube.apply([*of_kind(installation, "Namespace"), *crds], "--server-side")

    # Discovery lists a new kind a moment after its CRD is established.
    def accepted():
        command = ["kubectl", "apply", "--dry-run=server", "-f-"]
        done = cluster.kube.run(*command, stdin=manifests.dump(examples), check=False)
        assert done.returncode == 0, done.stderr
        return True

    eventually(accepted, DEADLINE)


def test_the_argo_cd_example_points_at_the_chart():
    chart, example = (
        a["spec"]["source"] for a in objects((ROOT / "deploy/argocd/applications.yaml").read_text())
    )
    assert ROOT / chart["path"] == CHART
    assert "https://mcp.example.com" in template(chart["helm"]["valuesObject"])
    assert "kind: Exposition" in output("kustomize", "build", example["path"])
