"""Prints results as Markdown, ready for docs/performance.md."""

from collections.abc import Sequence


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n### {title}\n")
    for line in lines:
        cells = (cell.ljust(width) for cell, width in zip(line, widths, strict=True))
        print(f"| {' | '.join(cells)} |", flush=True)


def against(value: float, limit: float, unit: str = "x") -> str:
    """Says whether a figure stays within its target."""
    return f"{limit:g}{unit}: {'met' if value <= limit else 'MISSED'}"
