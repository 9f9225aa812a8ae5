"""One way to load every server, so that their figures can be compared.

The server has one core to itself; wrk and the backend share another.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from measure import usage

CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, LOAD_CORE = CORES[0], CORES[-1]
CONNECTIONS = 16
WARM_UP_SECONDS = 1
SECONDS = 4
ROUNDS = 3


class Traffic(NamedTuple):
    url: str
    expected: str
    """Text that a correct answer contains."""
    body: str | None = None
    headers: dict[str, str] | None = None


class Result(NamedTuple):
    cpu_micros: float
    """The server's CPU time per answer."""
    per_second: float
    p99_millis: float
    resident_mib: float


@contextmanager
def on_core(core: int) -> Iterator[None]:
    """Confines the processes that are started inside to one core."""
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)


def wrk(traffic: Traffic, seconds: int) -> dict[str, int]:
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}", "--timeout=30"]
    command += [f"-H{name}: {value}" for name, value in (traffic.headers or {}).items()]
    command += ["-s", str(Path(__file__).with_name("load.lua")), traffic.url, "--"]
    command += [traffic.expected, traffic.body] if traffic.body else [traffic.expected]
    with on_core(LOAD_CORE):
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    counts: dict[str, int] = json.loads(output.splitlines()[-1])
    if counts["lost"] or counts["correct"] != counts["answers"]:
        sys.exit(f"Not every answer from {traffic.url} had {traffic.expected!r}: {counts}")
    return counts


def measure(pid: int, traffic: Traffic) -> Result:
    wrk(traffic, WARM_UP_SECONDS)
    # Lets the server finish the requests that the warm-up left behind.
    time.sleep(0.3)
    before = usage(pid)
    counts = wrk(traffic, SECONDS)
    after = usage(pid)
    if not counts["answers"]:
        sys.exit(f"{traffic.url} gave no answer in {SECONDS} s")
    return Result(
        cpu_micros=(after.cpu_seconds - before.cpu_seconds) * 1e6 / counts["answers"],
        per_second=counts["answers"] * 1e6 / counts["micros"],
        p99_millis=counts["p99"] / 1000,
        resident_mib=after.resident_mib,
    )
