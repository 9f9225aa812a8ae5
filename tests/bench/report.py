"""Prints results as Markdown, and can put them into docs/performance.md."""

import re
import sys
from collections.abc import Sequence

from support.paths import ROOT

PAGE = ROOT / "docs/performance.md"


class Report:
    def __init__(self, writes: bool):
        self._writes = writes

    def table(self, title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        lines = [[str(cell) for cell in row] for row in (header, *rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        print(f"\n### {title}\n")
        for line in [lines[0], ["-" * width for width in widths], *lines[1:]]:
            cells = (cell.ljust(width) for cell, width in zip(line, widths, strict=True))
            print(f"| {' | '.join(cells)} |", flush=True)
        written = [f"| {' | '.join(line)} |" for line in lines]
        written.insert(1, "|---" * len(header) + "|")
        self.paragraph(title, "\n".join(written))

    def paragraph(self, title: str, text: str) -> None:
        """Replaces the paragraph that follows the page's comment with this title."""
        if self._writes:
            place = re.compile(rf"(<!-- {re.escape(title)} -->\n\n)(?:.+\n)+")
            page, count = place.subn(lambda found: f"{found[1]}{text}\n", PAGE.read_text())
            if not count:
                sys.exit(f"{PAGE} has no paragraph after <!-- {title} -->")
            PAGE.write_text(page)

    def chart(self, svg: str) -> None:
        if self._writes:
            PAGE.with_suffix(".svg").write_text(svg)


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def against(value: float, limit: float, unit: str = "x") -> str:
    """Says whether a figure stays within its target."""
    return f"{limit:g}{unit}: {verdict(value <= limit)}"
