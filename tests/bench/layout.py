"""Writes cli/layout.ld from what a release build runs under load. Run it with `make layout`."""

import bisect
import itertools
import os
import re
import signal
import subprocess
import textwrap
from collections.abc import Callable

import cases
import features
from arena import ALL_BOOKS, ONE_BOOK, Arena, Options, script
from load import Contender
from report import Report
from support.paths import BINARY, ROOT
from support.toolgate import Toolgate
from support.waiting import eventually

SCRIPT = """\
/* Written by `make layout`. It puts the functions that serve calls side by side, since Linux maps
 * code 64 KiB or more at a time. A pattern that no longer matches does no harm. */
SECTIONS {{
  .text.calls : {{
    *(.text.unlikely.*)
{groups}
  }}
}} INSERT BEFORE .text;
"""
# A pattern may take in this much code that did not run. Short patterns outlast more edits.
SPARE_BYTES = 2048
# Only this tells the instances of a generic function apart. It changes with the dependencies.
HASH = re.compile(r"(?<=17h)[0-9a-f]{1,16}E?$")


def direct(arena: Arena) -> list[Contender]:
    server = arena.serve()
    stateless = server.client()
    stateless.tools()
    small = [ONE_BOOK.on(server), Contender(server.pid, ONE_BOOK.traffic(stateless))]
    return [*small, ALL_BOOKS.on(server)]


def guarded(arena: Arena) -> list[Contender]:
    return [features.api_key(arena), features.oauth(arena)]


def scripted(arena: Arena) -> list[Contender]:
    server = arena.serve(toolExposureMode="HYBRID", beside=[cases.HANDLER])
    codes = [*cases.THREE_BOOKS_REWORDED, cases.ODD_BOOKS]
    return [script(codes, "stock=").on(server), cases.BOOK_CODE.on(server)]


def functions_run_by(workload: Callable[[Arena], list[Contender]]) -> set[str]:
    """Without what runs before the server listens."""
    with Arena(Options(Report(writes=False), 1, 1, peers=False)) as arena:
        callgrind = ["valgrind", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]
        callgrind += ["--separate-recs=1"]
        callgrind += ["--dump-before=listen", f"--callgrind-out-file={arena.folder}/%p"]
        arena.toolgate = arena.enter_context(Toolgate(arena.folder, under=callgrind))
        contenders = workload(arena)
        for contender in contenders:
            exercise(contender)
        return {name for pid in {each.pid for each in contenders} for name in stop(arena, pid)}


def exercise(contender: Contender) -> None:
    """Under valgrind, the first calls can take seconds."""
    eventually(lambda: contender.source.send(2).correct > 50, timeout=120)


def stop(arena: Arena, pid: int) -> list[str]:
    os.kill(pid, signal.SIGTERM)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    return re.findall(r"^fn=(\S+)$", (arena.folder / str(pid)).read_text(), re.MULTILINE)


def sizes_of_functions() -> dict[str, int]:
    symbols = subprocess.check_output(["nm", "--print-size", BINARY], text=True)
    found = re.findall(r"^\w+ (\w+) [tT] (\S+)$", symbols, re.MULTILINE)
    return {name: int(size, 16) for size, name in found}


def shortest_prefixes(wanted: set[str], sizes: dict[str, int]) -> set[str]:
    """The beginnings of names that cover the wanted functions, and little else."""
    names = sorted(sizes)
    spare = [0, *itertools.accumulate(0 if name in wanted else sizes[name] for name in names)]

    def is_tight(prefix: str) -> bool:
        first, end = (bisect.bisect_left(names, bound) for bound in (prefix, prefix + "~"))
        return spare[end] - spare[first] <= SPARE_BYTES

    # LLVM's suffix differs from one build to the next.
    stems = (name.partition(".llvm.")[0] for name in wanted & sizes.keys())
    return {next(filter(is_tight, itertools.accumulate(stem)), stem) for stem in stems}


def group(title: str, prefixes: set[str]) -> str:
    patterns = "".join(f"  .text.{prefix}*\n" for prefix in sorted(prefixes))
    return textwrap.indent(f"/* {title} */\n*(\n{patterns})", "    ")


def main() -> None:
    sizes, groups = sizes_of_functions(), []
    placed: tuple[str, ...] = ()
    for workload in [direct, guarded, scripted]:
        wanted = {name for name in functions_run_by(workload) if not name.startswith(placed)}
        prefixes = shortest_prefixes(wanted, sizes)
        groups.append(group(workload.__name__, prefixes))
        placed += tuple(prefixes)
    generic = {HASH.sub("", prefix) for prefix in placed if HASH.search(prefix)}
    groups.append(group("for a build with other hashes", generic))
    (ROOT / "cli/layout.ld").write_text(SCRIPT.format(groups="\n".join(groups)))


main()
