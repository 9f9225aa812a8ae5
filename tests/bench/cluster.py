"""How soon an edit is served, what it rewrites, and what a proxy holds, on a real API server."""

import random
import statistics
import tempfile
import time
from http.client import HTTPSConnection
from pathlib import Path

import generated
from arena import Options
from report import against
from support import manifests
from support.cluster import Cluster, install_crds
from support.kube import Kube
from support.toolgate import Server, Toolgate
from support.usage import usage
from support.waiting import eventually

SIZES = [100, 1000]
EDITS = 40
POLL_SECONDS = 0.002


def settle(operator: Server, count: int) -> None:
    """Waits until all are ready and the operator has nothing left to write."""

    def jobs() -> float:
        return sum(n for series, n in operator.metrics().items() if "operator_jobs" in series)

    def quiet() -> bool:
        before = jobs()
        time.sleep(1.5)
        ready = 'toolgate_operator_resources{kind="Exposition",ready="true"}'
        return operator.metrics().get(ready) == count and jobs() == before

    eventually(quiet, timeout=900)


def edit(cluster: Cluster, proxy: Server, name: str, over: HTTPSConnection) -> float:
    """From before the edit is sent until the proxy lists the other tools."""
    client = cluster.client(proxy, name)
    was_code = "execute_code" in client.tools()
    patch = {"spec": {"toolExposureMode": "TOOLS" if was_code else "CODE"}}

    start = time.perf_counter()
    cluster.kube.call("PATCH", cluster.path("ConfigurationPlan", name), patch, over)
    while ("execute_code" in client.tools()) == was_code:
        assert time.perf_counter() < start + 30, "the edit was never served"
        time.sleep(POLL_SECONDS)
    return (time.perf_counter() - start) * 1000


def versions(cluster: Cluster) -> set[str]:
    return {s["metadata"]["resourceVersion"] for s in cluster.all("Secret", cluster.gateway)}


def run(options: Options) -> None:
    rows = []
    choose = random.Random(1).randrange
    with (
        tempfile.TemporaryDirectory() as folder,
        Kube(Path(folder)) as kube,
        Toolgate(Path(folder)) as toolgate,
    ):
        install_crds(kube)
        cluster = Cluster(kube, toolgate)
        operator, proxy = cluster.operator(), cluster.proxy()
        for created, size in zip([0, *SIZES], SIZES, strict=False):
            connection = kube.connect()
            for number in range(created, size):
                for document in manifests.exposed(
                    generated.description([number]), generated.BACKEND, name=f"api-{number}"
                ):
                    kube.call("POST", cluster.path(document["kind"]), document, connection)
            settle(operator, size)

            times, cpu = [], usage(operator.pid).cpu_seconds
            for _ in range(EDITS):
                times.append(edit(cluster, proxy, f"api-{choose(size)}", connection))
                time.sleep(0.1)
            settle(operator, size)
            cpu = (usage(operator.pid).cpu_seconds - cpu) / EDITS
            before = versions(cluster)
            edit(cluster, proxy, "api-0", connection)
            settle(operator, size)
            rewritten = len(versions(cluster) - before)

            start = time.perf_counter()
            newcomer = cluster.proxy()
            cold = (time.perf_counter() - start) * 1000
            median = statistics.median(times)
            megabytes = max(usage(each.pid).peak_mb for each in (proxy, newcomer))
            newcomer.stop()
            rows.append(
                [
                    size,
                    f"{median:.0f} ({against(median, 100, ' ms')})",
                    f"{statistics.quantiles(times, n=10)[-1]:.0f}",
                    f"{rewritten} ({against(rewritten, 1, '')})",
                    f"{megabytes:.0f} ({against(megabytes, 100, ' MB')})",
                    f"{cold:.0f}",
                    f"{cpu * 1000:.1f}",
                    f"{usage(operator.pid).peak_mb:.0f}",
                ]
            )
    header = ["Expositions", "Edit served, median ms", "p90 ms", "Secrets rewritten"]
    header += ["Proxy peak MB", "Proxy start ms", "Operator CPU ms per edit", "Operator peak MB"]
    options.report.table("Edits in a cluster", header, rows)
