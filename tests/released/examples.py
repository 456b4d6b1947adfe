"""Finds the examples in the README and the docs."""

import re
import textwrap
from dataclasses import dataclass

FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Example:
    place: str
    language: str
    code: str
    heading: str
    lead_in: str
    """The last line of text ahead of the block."""


def examples_in(root):
    """A block is one example, but in a shell block each command is."""
    for page in [root / "README.md", *sorted((root / "docs").glob("*.md"))]:
        text = page.read_text("utf-8")
        for block in FENCE.finditer(text):
            ahead = text[: block.start()]
            prose = FENCE.sub("", ahead)
            heading = re.findall(r"^#+ (.*)", prose, re.MULTILINE)[-1]
            lead_in = prose.rstrip().rpartition("\n")[2]
            language, code = block[2], textwrap.dedent(block[3])
            parts = code.replace("\\\n", " ").splitlines() if language == "sh" else [code]
            for line, part in enumerate(parts, ahead.count("\n") + 2):
                if language != "sh" or part.partition("#")[0].strip():
                    yield Example(f"{page.name}:{line}", language, part, heading, lead_in)
