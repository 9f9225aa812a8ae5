"""Runs the built binary."""

import itertools
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from . import manifests, web
from .client import STATELESS, Client
from .paths import BINARY
from .process import Process
from .waiting import eventually


class Server(Process):
    """`toolgate serve`, `proxy` or `operator`, on free ports unless the arguments name others."""

    manifest: Path
    """The file being served, where `Toolgate.serve_manifests` wrote it."""

    def __init__(
        self, *arguments: str | Path, env: dict[str, str] | None = None, under: Sequence[str] = ()
    ):
        flags = ["--admin-listen"] + ([] if arguments[0] == "operator" else ["--listen"])
        ports = [f"{flag}=127.0.0.1:0" for flag in flags if flag not in arguments]
        super().__init__([*under, BINARY, *arguments, *ports], env)

    @property
    def base(self) -> str:
        """The MCP listener, as `http://ADDRESS`."""
        return self.wait_for(r"(?<!admin )listening on (http://\S+:\d+)\D")[1]

    @property
    def admin(self) -> str:
        return self.wait_for(r"admin listening on (http://\S+:\d+)\D")[1]

    @property
    def url(self) -> str:
        """The first MCP URL that `serve` printed."""
        return self.wait_for(r"(http://\S+:\d+/mcp\S*)\s")[1]

    def wait_until_ready(self) -> None:
        def ready() -> bool:
            self.check_running()
            return web.get(f"{self.admin}/readyz").status == 200

        eventually(ready, timeout=120)

    def client(
        self,
        path: str | None = None,
        revision: str = STATELESS,
        headers: dict[str, str] | None = None,
    ) -> Client:
        return Client(self.base + path if path else self.url, revision, headers)

    def metrics(self) -> dict[str, float]:
        """Each sample, by its name and labels as they are printed."""
        lines = web.get(f"{self.admin}/metrics").text.splitlines()
        samples = (line.rpartition(" ") for line in lines if line and not line.startswith("#"))
        return {series: float(value) for series, _, value in samples}


class Toolgate:
    """Starts servers, and stops them all when it is closed."""

    def __init__(self, folder: Path, under: Sequence[str] = ()):
        """`under` is a command that starts each server, such as valgrind."""
        self._under = under
        self._folder = folder
        self._servers: list[Server] = []
        self._numbers = itertools.count()

    def run(
        self, *arguments: str | Path, env: dict[str, str] | None = None, stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command that ends by itself."""
        return subprocess.run(
            [BINARY, *arguments],
            input=stdin,
            capture_output=True,
            text=True,
            env={**os.environ, **(env or {})},
            timeout=120,
        )

    def start(
        self, *arguments: str | Path, env: dict[str, str] | None = None, ready: bool = True
    ) -> Server:
        server = Server(*arguments, env=env, under=self._under)
        self._servers.append(server)
        if ready:
            server.wait_until_ready()
        return server

    def write(self, documents: list[manifests.Document]) -> Path:
        """Writes resources to a file in a new folder."""
        folder = self._folder / f"manifests-{next(self._numbers)}"
        folder.mkdir()
        return manifests.write(folder / "resources.yaml", documents)

    def serve_manifests(
        self, documents: list[manifests.Document], *flags: str, env: dict[str, str] | None = None
    ) -> Server:
        manifest = self.write(documents)
        server = self.start("serve", "-f", manifest, *flags, env=env)
        server.manifest = manifest
        return server

    def serve(
        self,
        description: manifests.Description,
        backend: str,
        *flags: str,
        env: dict[str, str] | None = None,
        **fields: Any,
    ) -> Server:
        """Serves one API from manifests. `fields` are those of `manifests.exposed`."""
        documents = manifests.exposed(description, backend, **fields)
        return self.serve_manifests(documents, *flags, env=env)

    def logs(self) -> str:
        return "".join(f"--- {' '.join(s.command)}\n{s.stderr[-8000:]}" for s in self._servers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for server in self._servers:
            server.close()
