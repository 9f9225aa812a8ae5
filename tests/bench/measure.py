"""What a process has used, as Linux counts it."""

import ctypes
import os
import time
from pathlib import Path
from typing import NamedTuple

_libc = ctypes.CDLL(None)


class Usage(NamedTuple):
    cpu_seconds: float
    """User and system time of all its threads, finished ones included."""
    resident_mib: float
    peak_mib: float


def usage(pid: int) -> Usage:
    # /proc counts CPU time in steps of 10 ms, which is too coarse for a start-up.
    clock = ctypes.c_int()
    if code := _libc.clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(code, os.strerror(code))
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = dict(line.split(":", 1) for line in lines)
    resident, peak = (int(status[name].split()[0]) / 1024 for name in ("VmRSS", "VmHWM"))
    return Usage(time.clock_gettime(clock.value), resident, peak)
