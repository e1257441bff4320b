"""The pages of the manual, and their fenced blocks."""

import re
import textwrap
from dataclasses import dataclass

from tools.cache import CHECKOUT

README = "README.md"
PAGES = [README, *sorted(path.relative_to(CHECKOUT).as_posix() for path in CHECKOUT.glob("docs/*.md"))]

FENCED = re.compile(
    r"^(?: *<!-- not run: (?P<excuse>\S.*) -->\n)?"
    r" *(?P<fence>```+|~~~+)(?P<language>.*)\n(?P<code>(?s:.*?))^ *(?P=fence)$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Block:
    page: str
    line: int  # of its first line of code
    language: str
    code: str
    excuse: str | None  # the reason in a line <!-- not run: REASON --> just above it


def text_of(page):
    return (CHECKOUT / page).read_text("utf-8")


def blocks_of(page):
    text = text_of(page)
    return [
        Block(
            page,
            text.count("\n", 0, each.start("code")) + 1,
            each["language"],
            textwrap.dedent(each["code"]),
            each["excuse"],
        )
        for each in FENCED.finditer(text)
    ]


def examples_of(page, *languages):
    """The blocks in these languages that are to run, in order."""
    return [block for block in blocks_of(page) if block.language in languages and block.excuse is None]
