"""Waiting for things that happen in other processes."""

import functools
import random
import socket
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

T = TypeVar("T")
P = ParamSpec("P")

TRIES = 4
# Below the range from which Linux takes port 0 and the ports of outgoing connections.
_unused_ports = random.sample(range(11_000, 16_000), 5000)


def eventually(check: Callable[[], T], timeout: float = 20) -> T:
    """Repeats `check` until it gives something true, and returns that.

    A failed assertion or a refused connection inside it counts as "not yet".
    """
    deadline = time.monotonic() + timeout
    pause = 0.01
    while True:
        expired = time.monotonic() > deadline
        try:
            if value := check():
                return value
        except (AssertionError, ConnectionError):
            if expired:
                raise
        if expired:
            raise AssertionError(f"still not true after {timeout} s")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)


def races_a_deadline(test: Callable[P, None]) -> Callable[P, None]:
    """For a test in which one step must end before a short deadline that the test waits out.

    No deadline is long enough for a machine that stalls, so the test gets a few tries, with the
    same fixtures. Each failed one is a warning. Any other test must wait for its conditions.
    """

    @functools.wraps(test)
    def tried(*arguments: P.args, **fixtures: P.kwargs) -> None:
        for _ in range(TRIES - 1):
            try:
                return test(*arguments, **fixtures)
            except (AssertionError, LookupError, ConnectionError) as failure:
                warnings.warn(f"{test.__name__} is tried again: {failure!r:.500}", stacklevel=1)
        return test(*arguments, **fixtures)

    return tried


def free_port() -> int:
    """A loopback port that nothing listens on, for programs that cannot take port 0.

    None is given twice, and the system gives it to no other socket meanwhile.
    """
    while True:
        port = _unused_ports.pop()
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
