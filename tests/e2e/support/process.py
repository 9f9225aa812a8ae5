"""Child processes whose output is kept, and which do not outlive their test."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from .waiting import eventually


class Process:
    def __init__(
        self,
        command: Sequence[str | Path],
        env: dict[str, str] | None = None,
        cwd: Path | None = None,
    ):
        """`env` is added to this process's environment."""
        self.command = [str(part) for part in command]
        self._folder = tempfile.TemporaryDirectory(prefix="toolgate-test-")
        self._stdout = Path(self._folder.name, "stdout")
        self._stderr = Path(self._folder.name, "stderr")
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self.popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env={**os.environ, **(env or {})},
                cwd=cwd,
                start_new_session=True,
            )
        self.pid = self.popen.pid

    @property
    def stdout(self) -> str:
        return self._stdout.read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return self._stderr.read_text(errors="replace")

    def check_running(self) -> None:
        if (code := self.popen.poll()) is not None:
            raise RuntimeError(f"{' '.join(self.command)} exited with {code}:\n{self.stderr}")

    def wait_for(self, pattern: str | re.Pattern[str], timeout: float = 120) -> re.Match[str]:
        """Waits until the process has printed something that matches, on either stream."""

        def printed() -> re.Match[str] | None:
            # Asked first, since the process may print it and end while its output is searched.
            has_ended = self.popen.poll() is not None
            found = re.search(pattern, self.stderr) or re.search(pattern, self.stdout)
            if has_ended and not found:
                self.check_running()
            return found

        return eventually(printed, timeout)

    def stop(self, number: int = signal.SIGTERM, timeout: float = 60) -> int:
        """Signals the process and its children, as a terminal does, and gives its exit status."""
        os.killpg(self.pid, number)
        return self.popen.wait(timeout)

    def close(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait()
        self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
