"""Reads the Markdown pages of the manual."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

from .paths import ROOT

README = ROOT / "README.md"
DOCS = ROOT / "docs"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    text: str

    def __str__(self) -> str:
        return f"{self.page.name}:{self.line}"


def blocks(page: Path) -> list[Block]:
    text = page.read_text()
    return [
        Block(page, text.count("\n", 0, fence.start()) + 1, fence[2], textwrap.dedent(fence[3]))
        for fence in FENCE.finditer(text)
    ]


def prose(page: Path) -> str:
    return FENCE.sub("", page.read_text())


def code_spans(text: str) -> list[str]:
    return [span.strip() for _, span in re.findall(r"(`+)(.+?)\1", text, re.DOTALL)]


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def quoting(text: str) -> re.Pattern[str]:
    """Matches what a page quotes, where `…` stands for any text, and alone on a line for lines."""
    parts = re.split(r"\n?^…$\n?|…", text, flags=re.MULTILINE)
    return re.compile(".*?".join(map(re.escape, parts)), re.DOTALL)


def messages(section: str) -> list[str]:
    """Those in the first column of the table under a heading of the troubleshooting page."""
    text = (DOCS / "troubleshooting.md").read_text().split(f"\n## {section}\n")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \| ", text, re.MULTILINE)
    assert cells
    return [message for cell in cells for message in code_spans(cell)]


def check_messages(section: str, said: list[str]) -> None:
    unseen = [m for m in messages(section) if not any(map(quoting(m).search, said))]
    assert not unseen, "\n".join(said)
