"""Writes docs/rules.md from the text that each rule carries."""

from pathlib import Path

from pycontext.linter.rules import RULES
from pycontext.report.lint import explanation

INTRODUCTION = """\
# Rules

Look up a rule that [`pycontext lint`](lint.md) reported, here or in the terminal:

```sh
pycontext lint --explain clock-in-prefix
```

The examples are in Python, but the rules on order, tools, history and markers also apply to
templates, JavaScript and TypeScript. `tools/write_rules.py` generates this page from the rules.

"""

page = Path(__file__).parent.parent / "docs/rules.md"
page.write_text(INTRODUCTION + "\n".join(map(explanation, RULES)))
