"""Waiting for things that happen in other processes."""

import socket
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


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


def free_port() -> int:
    """A loopback port that nothing listens on, for programs that cannot take port 0."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
