"""Draws CPU time per answer as bars, one panel for each case."""

from collections.abc import Mapping
from html import escape

WIDTH, LABELS, LONGEST, ROW = 720, 220, 400, 22
# It paints its own background, so it stays legible where the page's theme is not the system's.
STYLE = """
svg { --page: #fff; --ink: #1f2328; --ours: #0969da; --theirs: #8c959f }
@media (prefers-color-scheme: dark) {
  svg { --page: #0d1117; --ink: #e6edf3; --ours: #4493f8; --theirs: #6e7681 }
}
text { font: 13px system-ui, sans-serif; fill: var(--ink) }
.title { font-weight: 600 }
.page { fill: var(--page) } .ours { fill: var(--ours) } .theirs { fill: var(--theirs) }
"""


def bars(panels: Mapping[str, Mapping[str, float]]) -> str:
    heading = "CPU time per answer. Shorter is better; each panel has its own linear scale."
    shapes, y = [f'<text x="12" y="24">{heading}</text>'], 24
    for title, micros in panels.items():
        y += ROW + 14
        shapes.append(f'<text class="title" x="12" y="{y}">{escape(title)}</text>')
        for name, value in sorted(micros.items(), key=lambda bar: bar[1]):
            y += ROW
            length = max(1, round(value / max(micros.values()) * LONGEST))
            kind = "ours" if name.startswith("toolgate") else "theirs"
            shapes += [
                f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{escape(name)}</text>',
                f'<rect class="{kind}" x="{LABELS}" y="{y - 12}" width="{length}" height="15"/>',
                f'<text x="{LABELS + length + 6}" y="{y}">{value:,.0f} µs</text>',
            ]
    size = f'width="{WIDTH}" height="{y + 18}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {y + 18}">',
            f"<title>{heading}</title><style>{STYLE}</style>",
            f'<rect class="page" {size} rx="6"/>',
            *shapes,
            "</svg>\n",
        ]
    )
