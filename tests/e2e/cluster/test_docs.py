"""The parts of the manual that need a cluster."""

import shlex
import signal
from urllib.parse import urlsplit

from support import manifests, pages
from support.cluster import description
from support.console import Console
from support.reader import Reader
from support.shell import Shell

TUTORIAL = pages.DOCS / "tutorial.md"


def test_the_tutorial_works_as_it_is_written(cluster, proxy, tmp_path):
    """test_chart.py covers the installation, which the tutorial only links to."""
    kube, team = cluster.kube, cluster.team
    # A controller would make it.
    kube.kubectl("-n", team, "create", "serviceaccount", "default")
    kubeconfig = kube.write_kubeconfig(team, kube.token, team)
    proxy_port = str(urlsplit(proxy.base).port)

    with Reader(tmp_path, KUBECONFIG=str(kubeconfig)) as reader:

        def start_the_pod(_):
            """There is no kubelet, so its command runs here, in place of the first step's API."""
            assert reader.servers["python3 weather.py"].stop(signal.SIGINT) == 0
            pod = kube.call("GET", f"/api/v1/namespaces/{team}/pods/weather-api")
            reader.start("python3 weather.py", shlex.join(pod["spec"]["containers"][0]["args"]))

        reader.swaps["0.0.0.0"] = reader.swaps["weather-api.default"] = "127.0.0.1"
        # A port cannot be forwarded without a pod, so the proxy is dialled directly.
        reader.swaps["8777/mcp/default"] = f"{proxy_port}/mcp/{team}"
        reader.stand_ins["kubectl -n toolgate-default port-forward"] = lambda _: None
        reader.stand_ins["kubectl wait --for condition=Ready --timeout 5m pod/"] = start_the_pod
        reader.follow(pages.blocks(TUTORIAL))

        reader.run("toolgate generate --check && tsc -p mcp-tools")
        reader.run("kubectl get service/weather-api")
        for name, namespace in [("toolgate serve", "default"), ("toolgate console", team)]:
            plan = Console(reader.servers[name], namespace).ask("plan", name="weather")
            assert plan["choices"]["toolExposureMode"] == "CODE"


def test_troubleshooting_quotes_what_a_cluster_says(cluster, backend, tmp_path):
    def create(name, **plan):
        cluster.create(manifests.exposed(description("/a"), backend.url, name=name, **plan))

    def message(kind, name, reason):
        return cluster.wait(kind, name, reason=reason)["message"]

    shell = Shell(tmp_path, KUBECONFIG=str(tmp_path / "none"))
    said = [shell.error("expose", "api", code=3)]
    shell.env["KUBECONFIG"] = str(cluster.kube.kubeconfig)
    create("api")
    said.append(shell.error("expose", "api", "--name=b", "-n", cluster.team, "--timeout=1", code=3))

    cluster.operator()
    said.append(message("Exposition", "api", "NoProxies"))
    path = manifests.dump([manifests.resource("Service", "path", {"url": "openapi.yaml"})])
    said.append(cluster.kube.run("kubectl", "apply", "-f-", stdin=path, check=False).stderr)
    create("secret", apiKeySecretRef={"name": "absent", "key": "key"})
    said.append(message("ConfigurationPlan", "secret", "ReferenceNotFound"))
    create("variable", credential={"token": "${env:SHOP_TOKEN}"}, apiKey=True)
    said.append(message("Exposition", "variable", "VariableNotGranted"))
    pages.check_messages("In a cluster", said)
