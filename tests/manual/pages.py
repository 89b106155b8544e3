"""The manual's Markdown, read into blocks and into the steps that a reader would take."""

import re
import shlex
from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt

from support.product import ROOT

PAGES = sorted(
    str(path.relative_to(ROOT))
    for pattern in ("README.md", "docs/*.md", "examples/README.md", "examples/*/README.md", "sdk/README.md")
    for path in ROOT.glob(pattern)
)
SHELLS = {"sh", "bash", "console"}
# What a program prints or sends, which nobody types.
SHOWN = {"", "text", "json", "toml"}


@dataclass(frozen=True)
class Step:
    """One command of a shell block, or a whole block in another language."""

    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


@cache
def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text())


def inline(page, *kinds):
    return [each for token in tokens_of(page) for each in token.children or () if each.type in kinds]


def blocks_of(page):
    fences = (token for token in tokens_of(page) if token.type == "fence")
    return [Step(page, each.map[0] + 2, each.info.strip(), each.content) for each in fences]


def anchors_of(page):
    """As GitHub makes them."""
    tokens, anchors = tokens_of(page), set()
    for at, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(each.content for each in tokens[at + 1].children)
            slug = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            numbered = (slug, *(f"{slug}-{number}" for number in range(1, len(anchors) + 1)))
            anchors.add(next(each for each in numbered if each not in anchors))
    return anchors


def steps_of(page):
    """Every block, with those of a shell cut into commands."""
    return [
        step
        for block in blocks_of(page)
        for step in (_commands(block) if block.language in SHELLS else [block])
    ]


def _commands(block):
    lines = []
    for number, line in enumerate(block.text.splitlines(), block.line):
        if block.language == "console" and not lines:
            if not line.startswith("$ "):
                continue
            line = line.removeprefix("$ ")
        lines.append(line)
        text = "\n".join(lines).replace("\\\n", "").strip()
        try:
            words = shlex.split(text, comments=True)
        except ValueError:
            continue
        if words[-1:] not in (["|"], ["&&"]):
            if words:
                yield Step(block.page, number - len(lines) + 1, "sh", text)
            lines = []
    assert not lines, f"{block} ends in the middle of a command"
