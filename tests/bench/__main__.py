"""Measures toolgate. Run it with `make bench`, or `make bench ARGS="call-1k startup"`."""

import argparse
import importlib
import os
import platform
import re
from pathlib import Path

import calls
from support.paths import BINARY

# Each is a module with a `run` function that prints its tables.
SECTIONS = ["calls", "tokens", "startup", "formats", "discovery", "cluster"]


def main() -> None:
    known = [*SECTIONS, *calls.CASES]
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(known)}; by default, everything")
    names = parser.parse_args().names or SECTIONS
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no section or case is called {unknown[0]}; there are {', '.join(known)}")

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    cores = len(os.sched_getaffinity(0))
    print(f"{os.path.relpath(BINARY)} on {cores} cores of {processor}, Linux {platform.release()}")

    if cases := [name for name in names if name in calls.CASES]:
        calls.run(cases)
    for name in names:
        if name in SECTIONS:
            importlib.import_module(name).run()


main()
