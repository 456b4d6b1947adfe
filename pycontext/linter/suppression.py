"""`pycontext: ignore[rule]`, in a comment of any language."""

import re
from collections.abc import Callable
from functools import lru_cache

from pycontext.base.lazy_regex import regex
from pycontext.linter.source import SourceFile, Span

DIRECTIVE = regex(r"pycontext: *ignore(-file)?(?![\w-])(?: *\[([^]\n]*)])?", re.IGNORECASE)
OPENS_A_COMMENT = regex(r"\s*(?:#|//|/?\*|\{#-?|\{\{~?!(?:--)?|<!--)\s*")
Statements = Callable[[Span], tuple[int, int]]


@lru_cache(maxsize=64)
def _directives(file: SourceFile) -> list[re.Match[str]]:
    return list(DIRECTIVE.finditer(file.text))


def is_suppressed(rule: str, span: Span, statement_of: Statements) -> bool:
    """A comment cannot be inside a string, so one on its statement or its key counts too."""
    file = span.file
    for found in _directives(file):
        if found[2] is not None and rule not in re.split(r"[\s,]+", found[2]):
            continue
        line = file.line_at(found.start())
        before = file.lines[line - 1].partition(found[0])[0]
        target = line + (OPENS_A_COMMENT.fullmatch(before) is not None)
        if found[1] or span.line in (line, target) or target in statement_of(span):
            return True
        if target < span.line and _is_block_text(file.lines[target - 1 : span.line]):
            return True
    return False


def _is_block_text(lines: list[str]) -> bool:
    """Whether they are a YAML or TOML key and the start of its text."""
    key, *rest = lines
    if '"""' in key or "'''" in key:
        return not any('"""' in line or "'''" in line for line in rest[:-1])
    indents = [len(line) - len(line.lstrip()) for line in lines if line.strip()]
    return re.search(r": +[|>]", key) is not None and all(
        indent > indents[0] for indent in indents[1:]
    )
