"""An installation of toolgate in namespaces of its own, with local processes for pods."""

import secrets
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from . import manifests
from .client import STATELESS, Client
from .kube import Kube
from .manifests import Document
from .paths import ROOT
from .toolgate import Server, Toolgate
from .waiting import eventually

KINDS = ["Service", "ConfigurationPlan", "Exposition", "GatewayGroup", "SecretSource"]
ARTIFACT_KINDS = ["CustomTools", "ToolsOutputFilters", "Prompts", "Resources", "Skills"]
GROUPS = {
    **dict.fromkeys(KINDS + ARTIFACT_KINDS, "apis/reshapr.io/v1alpha1"),
    "Secret": "api/v1",
    "ConfigMap": "api/v1",
    "Event": "api/v1",
    "Lease": "apis/coordination.k8s.io/v1",
    "Deployment": "apis/apps/v1",
}
CRDS = ROOT / "crds/crds.yaml"
DEADLINE = 90


def description(*paths: str, version: str = "1") -> Document:
    """An API with a GET for each path."""
    document = manifests.openapi({path: {"get": {}} for path in paths})
    document["info"]["version"] = version
    return document


def condition(status: Document, name: str = "Ready") -> Document:
    found = [c for c in status.get("conditions", []) if c["type"] == name]
    assert len(found) == 1, status
    return found[0]


def plural(kind: str) -> str:
    return kind.lower().removesuffix("s") + "s"


def wait_for_crds(kube: Kube, kinds: Sequence[str] = (*KINDS, *ARTIFACT_KINDS)) -> None:
    paths = [f"/{GROUPS[kind]}/{plural(kind)}" for kind in kinds]
    eventually(lambda: all(kube.request("GET", path)[0] == 200 for path in paths), DEADLINE)


def install_crds(kube: Kube) -> None:
    if kube.request("GET", "/apis/reshapr.io/v1alpha1/expositions")[0] != 200:
        kube.kubectl("apply", "-f", CRDS)
        wait_for_crds(kube)


def remove_crds(kube: Kube) -> None:
    kube.kubectl("delete", "--ignore-not-found", "-f", CRDS)
    # The API server goes on serving a kind for a moment after its CRD has gone.
    paths = [f"/{GROUPS[kind]}/{plural(kind)}" for kind in KINDS + ARTIFACT_KINDS]
    eventually(lambda: all(kube.request("GET", path)[0] == 404 for path in paths), DEADLINE)


class Cluster:
    """Methods work in the namespace `team` unless they are given another."""

    def __init__(self, kube: Kube, toolgate: Toolgate):
        self.kube = kube
        self.toolgate = toolgate
        self._prefix = f"t{secrets.token_hex(3)}"
        self._namespaces: list[str] = []
        self._servers: list[Server] = []
        self.team = self.add_namespace("team")
        self.gateway = self.add_namespace("gateway")
        self.system = self.add_namespace("system")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for server in self._servers:
            server.popen.kill()
        for namespace in self._namespaces:
            for kind in KINDS + ARTIFACT_KINDS:
                self.kube.request("DELETE", self.path(kind, namespace=namespace))

    def add_namespace(self, role: str) -> str:
        name = f"{self._prefix}-{role}"
        self.kube.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        self._namespaces.append(name)
        return name

    def start(self, *arguments: str, env: dict[str, str] | None = None) -> Server:
        env = {"KUBECONFIG": str(self.kube.kubeconfig), **(env or {})}
        self._servers.append(self.toolgate.start(*arguments, env=env))
        return self._servers[-1]

    def operator(self, *flags: str, config: Document | None = None) -> Server:
        pools = f"--gateway-namespace={self.gateway}"
        if config:
            pools = f"--pools={self.toolgate.write([config])}"
        leader = f"--leader-namespace={self.system}"
        return self.start("operator", pools, leader, "--allow-loopback", *flags)

    def proxy(self, gateway: str | None = None, env: dict[str, str] | None = None) -> Server:
        pool = f"--gateway-namespace={gateway or self.gateway}"
        return self.start("proxy", pool, "--allow-loopback", env=env)

    @contextmanager
    def frozen(self, proxy: Server) -> Iterator[None]:
        """Stops the pool's only proxy, which counts as live however long the test takes."""
        proxy.popen.send_signal(signal.SIGSTOP)
        [lease] = self.all("Lease", self.gateway)
        lasting = {"spec": {"leaseDurationSeconds": 3600}}
        self.patch("Lease", lasting, lease["metadata"]["name"], self.gateway)
        try:
            yield
        finally:
            proxy.popen.send_signal(signal.SIGCONT)

    def client(
        self,
        proxy: Server,
        name: str = "api",
        namespace: str | None = None,
        key: str | None = None,
        revision: str = STATELESS,
    ) -> Client:
        headers = {"x-reshapr-key": key} if key else None
        return proxy.client(f"/mcp/{namespace or self.team}/{name}", revision, headers)

    def path(self, kind: str, name: str = "", namespace: str | None = None) -> str:
        collection = f"/{GROUPS[kind]}/namespaces/{namespace or self.team}/{plural(kind)}"
        return f"{collection}/{name}" if name else collection

    def create(self, documents: Sequence[Document], namespace: str | None = None) -> None:
        for document in documents:
            self.kube.call("POST", self.path(document["kind"], namespace=namespace), document)

    def get(self, kind: str, name: str = "api", namespace: str | None = None) -> Document:
        return self.kube.call("GET", self.path(kind, name, namespace))

    def all(self, kind: str, namespace: str | None = None) -> list[Document]:
        return self.get(kind, "", namespace)["items"]

    def stored(self, kind: str, gateway: str | None = None) -> list[Document]:
        """The Secrets of a pool that hold a `bundle`, a `description` or the `keys`."""
        found = self.all("Secret", gateway or self.gateway)
        return [s for s in found if s["metadata"].get("labels", {}).get("toolgate/kind") == kind]

    def patch(
        self, kind: str, patch: Document, name: str = "api", namespace: str | None = None
    ) -> None:
        self.kube.call("PATCH", self.path(kind, name, namespace), patch)

    def edit(self, kind: str, name: str = "api", namespace: str | None = None, **spec: Any) -> None:
        self.patch(kind, {"spec": spec}, name, namespace)

    def delete(self, kind: str, name: str = "api", namespace: str | None = None) -> None:
        self.kube.call("DELETE", self.path(kind, name, namespace))

    def wait(
        self,
        kind: str = "Exposition",
        name: str = "api",
        namespace: str | None = None,
        reason: str | None = None,
        **fields: Any,
    ) -> Document:
        """The status, once it is current, is ready or has this reason, and has these fields."""

        def reached() -> Document:
            resource = self.get(kind, name, namespace)
            status = resource["status"]
            assert status["observedGeneration"] == resource["metadata"]["generation"], status
            ready = condition(status)
            assert ready["reason"] == reason if reason else ready["status"] == "True", status
            assert {field: status.get(field) for field in fields} == fields, status
            return status

        return eventually(reached, DEADLINE)


def wait_for_status(client: Client, status: int) -> None:
    def answered() -> bool:
        assert client.send("tools/list").status == status
        return True

    eventually(answered, DEADLINE)


class Traffic:
    """Calls one tool through each client, over and over, and fails if any call does."""

    def __init__(self, clients: Sequence[Client], tool: str):
        self.calls = 0
        self.failures: list[str] = []
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._run, args=(c, tool)) for c in clients]

    def _run(self, client: Client, tool: str) -> None:
        while not self._stop.wait(0.02):
            try:
                client.call(tool).json()
            except Exception as error:
                self.failures.append(repr(error))
            self.calls += 1

    def keeps_flowing(self) -> None:
        before = self.calls
        eventually(lambda: self.calls > before + 10, DEADLINE)
        assert not self.failures

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()
        assert not self.failures
