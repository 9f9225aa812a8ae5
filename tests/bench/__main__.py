"""Measures toolgate. Run it with `make bench`, or `make bench ARGS="call-1k startup"`."""

import argparse
import importlib
import os
import platform
import re
from pathlib import Path

import load
import targets
from arena import Options
from report import PAGE, Report
from support.paths import BINARY

# Each is a module with a `run` function that reports its tables.
SECTIONS = ["targets", "features", "startup", "commands", "discovery", "cluster"]


def main() -> None:
    known = [*SECTIONS, *targets.CASES]
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(known)}; by default, everything")
    parser.add_argument("--rounds", type=int, default=4, help="of each server under load")
    parser.add_argument("--seconds", type=int, default=1, help="of one round")
    parser.add_argument("--no-peers", action="store_true", help="compare only with nginx")
    parser.add_argument("--write", action="store_true", help=f"update {PAGE.name} and its chart")
    arguments = parser.parse_args()
    names = arguments.names or SECTIONS
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no section or case is called {unknown[0]}; there are {', '.join(known)}")
    cases = [name for name in names if name in targets.CASES]
    if arguments.write and (cases or arguments.no_peers):
        parser.error("--write takes whole sections, with the peers")

    report = Report(arguments.write)
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    release = ".".join(platform.release().split(".")[:2])
    machine = f"{len(load.CORES)} cores of {model[1] if model else platform.machine()}"
    print(f"{os.path.relpath(BINARY)} on {machine}, Linux {release}")
    report.paragraph("Machine", f"The figures are from {machine}, under Linux {release}.")

    options = Options(report, arguments.rounds, arguments.seconds, not arguments.no_peers)
    if cases:
        targets.run(options, cases)
    for name in names:
        if name in SECTIONS:
            importlib.import_module(name).run(options)


main()
