"""What a process has used, as Linux counts it."""

import ctypes
import os
import resource
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_libc = ctypes.CDLL(None)


class Usage(NamedTuple):
    cpu_seconds: float
    """User and system time of all its threads, finished ones included."""
    resident_mb: float
    peak_mb: float


def usage(pid: int) -> Usage:
    """With that of its child processes."""
    # /proc counts CPU time in steps of 10 ms, which is too coarse for a start-up.
    clock = ctypes.c_int()
    if code := _libc.clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(code, os.strerror(code))
    folder = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    resident, peak = (int(status[name].split()[0]) * 1024 / 1e6 for name in ("VmRSS", "VmHWM"))
    ticks = (folder / "stat").read_text().rpartition(")")[2].split()[13:15]
    of_finished_children = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    parts = [Usage(time.clock_gettime(clock.value) + of_finished_children, resident, peak)]
    for thread in (folder / "task").iterdir():
        # A thread or a child may end meanwhile.
        with suppress(OSError, KeyError):
            parts += [usage(int(child)) for child in (thread / "children").read_text().split()]
    return Usage(*map(sum, zip(*parts, strict=True)))


def descriptors(pid: int) -> int:
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


def allow_many_descriptors() -> None:
    """For this process, and those that it starts."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
