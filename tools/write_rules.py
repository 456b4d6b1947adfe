"""Writes docs/rules.md from the text that each rule carries."""

from pathlib import Path

from pycontext.linter.rules import RULES
from pycontext.report.lint import explanation

INTRODUCTION = """\
# Rules

What [`pycontext lint`](lint.md) reports. `pycontext lint --explain RULE` prints a section of this
page, which `tools/write_rules.py` writes. The examples are in Python; each rule on order, tools,
history or markers reads templates, JavaScript and TypeScript alike.

"""

page = Path(__file__).parent.parent / "docs/rules.md"
page.write_text(INTRODUCTION + "\n".join(map(explanation, RULES)))
