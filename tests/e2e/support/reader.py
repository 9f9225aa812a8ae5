"""Follows a page as its reader would: runs its commands, saves its files, and reads the output."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from .pages import Block, quoting
from .paths import BINARY, WEATHER
from .process import Process
from .waiting import eventually, free_port

SERVERS = {
    "python3 weather.py": "listening",
    "toolgate serve": "is served at",
    "toolgate console": "Console: ",
}
"""Commands that keep their terminal, and what they print once they are ready."""


class Reader:
    """Starts in a checkout that holds just the weather example.

    `swaps` replace text wherever the page has it, which puts free ports in place of fixed ones.
    `stand_ins` run in place of the commands that start with their key, and must all be needed.
    """

    def __init__(self, folder: Path, **env: str):
        self.swaps = {"7777": str(free_port()), "7780": str(free_port())}
        self.stand_ins: dict[str, Callable[[str], object]] = {}
        self.servers: dict[str, Process] = {}
        self._stack = ExitStack()

        self.checkout = folder / "checkout"
        example = shutil.copytree(WEATHER, self.checkout / "deploy/examples/weather")
        (example / "weather.py").write_text(self._swapped((WEATHER / "weather.py").read_text()))
        (folder / "bin").mkdir()
        (folder / "bin/toolgate").symlink_to(BINARY)
        self._state = folder / "state.sh"
        self._state.write_text(f"cd '{self.checkout}'")
        self._env = {
            **os.environ,
            "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
            "BROWSER": "true",
            "KUBECONFIG": str(folder / "none"),
            "KUBECACHEDIR": str(folder / "cache"),
            "TOOLGATE_LISTEN": self._swapped("127.0.0.1:7777"),
            "TOOLGATE_URL": self._swapped("http://127.0.0.1:7777/mcp"),
            "TOOLGATE_ADMIN_LISTEN": "127.0.0.1:0",
            **env,
        }

    def follow(self, blocks: list[Block]) -> None:
        """A `text` block is the output of the commands before it. Others than `sh` are files."""
        stood_in = set()
        for block, after in zip(blocks, [*blocks[1:], None], strict=True):
            if block.language == "sh":
                script = ""
                for line in block.text.splitlines(keepends=True):
                    if key := next(filter(line.startswith, self.stand_ins), None):
                        self.run(self._swapped(script))
                        script = ""
                        self.stand_ins[key](self._swapped(line).strip())
                        stood_in.add(key)
                    else:
                        script += line
                output = after.text if after and after.language == "text" else ""
                self._type(self._swapped(script), quoting(self._swapped(output).strip()))
            elif block.language != "text":
                name = re.match(r"(?:#|//) (\S+)\n", block.text)
                assert name, f"{block} must name its file on its first line"
                self.run(f"cat > {name[1]}", stdin=block.text)
        assert stood_in == set(self.stand_ins)

    def run(self, script: str, stdin: str = "") -> str:
        """The folder and the exported variables last from one script to the next."""
        save = f"{{ export -p; printf 'cd %q' \"$PWD\"; }} > '{self._state}'"
        command = self._bash(f"{script}\n{save}")
        done = subprocess.run(command, env=self._env, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def start(self, name: str, command: str) -> Process:
        """Runs one of `SERVERS` until it is ready."""
        server = Process(self._bash(f"exec {command}"), self._env)
        self.servers[name] = self._stack.enter_context(server)
        server.wait_for(SERVERS[name])
        return server

    def _type(self, script: str, expected: re.Pattern[str]) -> None:
        before, _, last = script.strip().rpartition("\n")
        if name := next(filter(last.startswith, SERVERS), None):
            self.run(before)
            if name in self.servers:
                assert self.servers[name].stop() == 0
            self.start(name, last).wait_for(expected, timeout=20)
        elif expected.pattern:
            # A server may not have loaded the last edit yet.
            eventually(lambda: self._check(script, expected))
        else:
            self.run(script)

    def _check(self, script: str, expected: re.Pattern[str]) -> bool:
        output = self.run(script)
        assert expected.fullmatch(output.strip()), f"{script}\n{output}"
        return True

    def _bash(self, script: str) -> list[str]:
        return ["bash", "-euo", "pipefail", "-c", f"source '{self._state}'\n{script}"]

    def _swapped(self, text: str) -> str:
        return re.sub("|".join(map(re.escape, self.swaps)), lambda old: self.swaps[old[0]], text)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
