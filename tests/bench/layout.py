"""Writes cli/layout.ld from what a release build runs under load. Run it with `make layout`."""

import fnmatch
import os
import re
import signal
import subprocess
import textwrap
from collections.abc import Callable, Iterator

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
{groups}
    *(.text.unlikely.*)
  }}
}} INSERT BEFORE .text;
"""
# The parts of a symbol that differ between builds: hashes of crates, and offsets into the symbol.
UNSTABLE = re.compile(r"(?<=Cs)[0-9A-Za-z]{8,12}(?=_)|(?<=B)[0-9A-Za-z]{1,2}(?=_)")
IDENTIFIER_LENGTH = re.compile(r"(?<![s\d])([1-9]\d*)_?")
# A pattern may take in this much code that did not run. Short patterns outlast more edits.
SPARE_BYTES = 2048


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
    return re.findall(r"^fn=([\w.]+)", (arena.folder / str(pid)).read_text(), re.MULTILINE)


def sizes_of_functions() -> dict[str, int]:
    symbols = subprocess.check_output(["nm", "--print-size", BINARY], text=True)
    found = re.findall(r"^\w+ (\w+) [tT] (\S+)$", symbols, re.MULTILINE)
    return {name: int(size, 16) for size, name in found}


def patterns_of(symbol: str) -> Iterator[str]:
    """Ever narrower ones, each with one more of the identifiers in the symbol."""
    name, end = symbol.partition(".")[0], 0
    if name.startswith("_R"):
        name = UNSTABLE.sub("*", name)
        while length := IDENTIFIER_LENGTH.search(name, end):
            end = length.end() + int(length[1])
            yield f"{name[:end]}*"
    yield f"{name}*"


def place(wanted: set[str], unplaced: dict[str, int]) -> Iterator[str]:
    """Patterns that match the wanted functions and little else. What they match is then placed."""
    matches: dict[str, list[str]] = {}
    for symbol in sorted(wanted):
        if symbol not in unplaced:
            continue
        names = list(unplaced)
        for pattern in patterns_of(symbol):
            if pattern not in matches:
                matches[pattern] = fnmatch.filter(names, pattern)
            names = matches[pattern]
            if sum(unplaced.get(name, 0) for name in names if name not in wanted) <= SPARE_BYTES:
                break
        for name in names:
            unplaced.pop(name, None)
        yield pattern


def main() -> None:
    unplaced, groups = sizes_of_functions(), []
    for workload in [direct, guarded, scripted]:
        patterns = "".join(f"  .text.{it}\n" for it in place(functions_run_by(workload), unplaced))
        groups.append(textwrap.indent(f"/* {workload.__name__} */\n*(\n{patterns})", "    "))
    (ROOT / "cli/layout.ld").write_text(SCRIPT.format(groups="\n".join(groups)))


main()
