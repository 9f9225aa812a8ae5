"""Runs the cases that have targets, and reports them together."""

from collections.abc import Iterable

import cases
import chart
import crowds
from arena import Arena, Options

CASES = cases.CASES | crowds.CASES
CHARTED = {
    "call-1k": "A tool call with a 1 KB answer",
    "call-100k": "A tool call with a 100 KB answer",
    "code-3": "A script that makes three 1 KB calls (nginx relays one)",
    "code-100k": "A script that reduces a 100 KB answer",
}


def run(options: Options, names: Iterable[str] = CASES) -> None:
    targets, servers, panels = [], [], {}
    for name in names:
        with Arena(options) as arena:
            outcome = CASES[name](arena)
        targets += [[f"`{name}`{subject}", *rest] for subject, *rest in outcome.targets]
        for server, (micros, rate, p99, megabytes) in outcome.results.items():
            figures = [f"{micros:,.1f}", f"{rate:,.0f}", f"{p99:,.1f}", f"{megabytes:.0f}"]
            servers.append([f"`{name}`", server, *figures])
        if name in CHARTED:
            panels[CHARTED[name]] = {
                server: result.cpu_micros for server, result in outcome.results.items()
            }
    report = options.report
    report.table("Targets", ["Case", "Measured", "Target", "Result"], targets)
    if servers:
        header = ["Case", "Server", "CPU µs", "Per second", "p99 ms", "MB"]
        report.table("Side by side", header, servers)
    report.chart(chart.bars(panels))
