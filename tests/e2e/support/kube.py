"""A real Kubernetes control plane on loopback. It has no kubelet, so no pod ever runs."""

import base64
import json
import secrets
import ssl
import subprocess
from collections.abc import Sequence
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any, Self

import trustme

from . import manifests
from .paths import tool
from .process import Process
from .waiting import eventually, free_port


class Kube:
    """etcd and kube-apiserver. `url`, `token` and `ca_pem` are an administrator's access."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.token = secrets.token_hex(16)
        self._port = free_port()
        self.url = f"https://127.0.0.1:{self._port}"
        self._etcd_url = f"http://127.0.0.1:{free_port()}"
        self._write_credentials()
        self.kubeconfig = self.write_kubeconfig("admin", self.token)
        self._tls = ssl.create_default_context(cadata=self.ca_pem)
        self._processes: list[Process] = []

    def __enter__(self) -> Self:
        try:
            self._start(
                "etcd",
                f"--data-dir={self.folder / 'etcd'}",
                f"--listen-client-urls={self._etcd_url}",
                f"--advertise-client-urls={self._etcd_url}",
                f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
            )
            self.start_api_server()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self._processes):
            process.close()

    def start_api_server(self) -> None:
        self._api_server = self._start(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            f"--tls-cert-file={self.folder / 'server.pem'}",
            f"--tls-private-key-file={self.folder / 'server.pem'}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.96.0.0/16",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.folder / 'accounts.key'}",
            f"--service-account-signing-key-file={self.folder / 'accounts.key'}",
        )

        def ready() -> bool:
            self._api_server.check_running()
            return self.request("GET", "/readyz")[0] == 200

        eventually(ready, timeout=180)

    def kill_api_server(self) -> None:
        self._processes.remove(self._api_server)
        self._api_server.close()

    def controllers(self, *names: str) -> Process:
        """Runs these of Kubernetes' own controllers, until the caller closes the process."""
        return Process(
            [
                tool("kube-controller-manager"),
                f"--kubeconfig={self.kubeconfig}",
                "--secure-port=0",
                "--leader-elect=false",
                f"--controllers={','.join(names)}",
            ]
        )

    def run(
        self, program: str, *arguments: str | Path, stdin: str = "", check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Runs kubectl, helm, argocd or flux as the administrator."""
        cache = [f"--cache-dir={self.folder / 'cache'}"] if program == "kubectl" else []
        command = [tool(program), f"--kubeconfig={self.kubeconfig}", *cache, *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300)
        if check and done.returncode != 0:
            raise RuntimeError(f"{program} {arguments} failed:\n{done.stderr}")
        return done

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> str:
        return self.run("kubectl", *arguments, stdin=stdin).stdout

    def apply(self, documents: Sequence[manifests.Document], *flags: str) -> str:
        return self.kubectl("apply", *flags, "-f", "-", stdin=manifests.dump(list(documents)))

    def connect(self) -> HTTPSConnection:
        return HTTPSConnection("127.0.0.1", self._port, context=self._tls, timeout=60)

    def request(
        self, method: str, path: str, body: Any = None, over: HTTPSConnection | None = None
    ) -> tuple[int, bytes]:
        """One request as the administrator, far cheaper than kubectl. A PATCH is a merge patch."""
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": media}
        connection = over or self.connect()
        try:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            if over is None:
                connection.close()

    def call(
        self, method: str, path: str, body: Any = None, over: HTTPSConnection | None = None
    ) -> Any:
        """A request that must succeed, and its JSON."""
        status, answer = self.request(method, path, body, over)
        assert status < 300, f"{method} {path}: {status} {answer!r}"
        return json.loads(answer)

    def changes(self, collection: str, since: str) -> list[manifests.Document]:
        """Every version that objects have had after this resource version."""
        _, events = self.request(
            "GET", f"{collection}?watch&timeoutSeconds=1&resourceVersion={since}"
        )
        return [json.loads(line)["object"] for line in events.splitlines()]

    def write_kubeconfig(self, name: str, token: str, namespace: str = "default") -> Path:
        authority = base64.b64encode(self.ca_pem.encode()).decode()
        cluster = {"server": self.url, "certificate-authority-data": authority}
        context = {"cluster": "test", "user": name, "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
        }
        return manifests.write(self.folder / f"{name}.kubeconfig", [config])

    def _start(self, program: str, *arguments: str) -> Process:
        self._processes.append(Process([tool(program), *arguments]))
        return self._processes[-1]

    def _write_credentials(self) -> None:
        authority = trustme.CA()
        self.ca_pem = authority.cert_pem.bytes().decode()
        server = authority.issue_cert("127.0.0.1")
        server.private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        trustme.CA().private_key_pem.write_to_path(self.folder / "accounts.key")
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
