"""One way to load every server, so that their figures can be compared.

The server has one core to itself; wrk and the backend share another.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

from support.usage import usage

CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, LOAD_CORE = CORES[0], CORES[-1]
CONNECTIONS = 16
_first_numbers = itertools.count(10**6, 10**6)


class Counts(NamedTuple):
    correct: int
    answers: int
    lost: int
    micros: int
    p99: int


class Source(Protocol):
    def send(self, seconds: int) -> Counts: ...


class Traffic(NamedTuple):
    url: str
    expected: str
    """Text that a correct answer contains."""
    bodies: Sequence[str] = ()
    headers: Mapping[str, str] = {}

    def send(self, seconds: int) -> Counts:
        command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}", "--timeout=30"]
        command += [f"-H{name}: {value}" for name, value in self.headers.items()]
        command += ["-s", str(Path(__file__).with_name("load.lua")), self.url, "--"]
        with tempfile.NamedTemporaryFile("w") as bodies:
            bodies.writelines(f"{body}\n" for body in self.bodies)
            bodies.flush()
            command += [self.expected, bodies.name, str(next(_first_numbers))]
            output = subprocess.check_output(command, text=True)
        return Counts(**json.loads(output.splitlines()[-1]))


class Contender(NamedTuple):
    pid: int
    source: Source
    slow: bool = False
    """It gets one long round: in a short one, its unfinished requests would count against it."""


class Result(NamedTuple):
    cpu_micros: float
    """The server's CPU time per answer."""
    per_second: float
    p99_millis: float
    resident_mb: float


@contextmanager
def on_cores(*cores: int) -> Iterator[None]:
    """Confines this process, and those that are started inside."""
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)


def measure(contender: Contender, seconds: int) -> Result:
    before = usage(contender.pid)
    with on_cores(LOAD_CORE):
        counts = contender.source.send(seconds)
    after = usage(contender.pid)
    if counts.lost or not 0 < counts.correct == counts.answers:
        sys.exit(f"Not every answer was correct: {counts} for {contender.source!r:.500}")
    # Lets the server finish the requests that were left behind.
    time.sleep(0.5 if contender.slow else 0.05)
    return Result(
        cpu_micros=(after.cpu_seconds - before.cpu_seconds) * 1e6 / counts.answers,
        per_second=counts.answers * 1e6 / counts.micros,
        p99_millis=counts.p99 / 1000,
        resident_mb=after.resident_mb,
    )


def race(contenders: Mapping[str, Contender], rounds: int, seconds: int) -> dict[str, Result]:
    """The cheapest round of each, with its most memory. Taking turns evens out the conditions."""
    results: dict[str, list[Result]] = {name: [] for name in contenders}
    for number in range(rounds):
        for name, contender in contenders.items():
            if number == 0:
                measure(contender, 3 if contender.slow else 1)
            if not contender.slow:
                results[name].append(measure(contender, seconds))
            elif number == 0:
                results[name].append(measure(contender, max(3, rounds * seconds)))
    return {
        name: min(each)._replace(resident_mb=max(result.resident_mb for result in each))
        for name, each in results.items()
    }
