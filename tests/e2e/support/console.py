"""The console, through its page's requests or in a browser."""

import json
import subprocess
from typing import Any, Self

from . import web
from .manifests import Document
from .paths import ROOT, chromium, tool
from .process import Process


class Console:
    """Requests are about `api` in this namespace, unless they name something else."""

    def __init__(self, process: Process, namespace: str = "default"):
        found = process.wait_for(r"Console: ((http://\S+)/#token=(\S+))\n")
        self.link, self.base, self.token = found.groups()
        self.namespace = namespace

    def send(self, request: str, **fields: Any) -> web.Response:
        body = json.dumps({"namespace": self.namespace, "name": "api", **fields}).encode()
        bearer = {"Authorization": f"Bearer {self.token}"}
        return web.request("POST", f"{self.base}/api/{request}", body, bearer)

    def ask(self, request: str, **fields: Any) -> Any:
        response = self.send(request, **fields)
        assert response.status == 200, response.text
        return response.json()

    def save(self, before: Document | None = None, **changes: Any) -> web.Response:
        before = before or self.ask("plan")["choices"]
        return self.send("save", before=before, after={**before, **changes})


class Browser:
    """Plays the scenarios of tests/console, each in a profile of its own."""

    def __init__(self) -> None:
        command = [tool("node"), str(ROOT / "tests/console/driver.ts"), chromium()]
        pipe = subprocess.PIPE
        self._driver = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)

    def play(self, scenario: str, link: str, *arguments: Any) -> Any:
        assert self._driver.stdin
        assert self._driver.stdout
        print(json.dumps([scenario, link, *arguments]), file=self._driver.stdin, flush=True)
        answer = json.loads(self._driver.stdout.readline())
        assert not answer["faults"], "\n".join(answer["faults"])
        return answer["seen"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._driver.communicate(timeout=60)
