"""What a rule is, and what it finds."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from pycontext.linter.prompt import Prompt
from pycontext.linter.result import Severity
from pycontext.linter.source import Span


class Fault(NamedTuple):
    span: Span
    severity: Severity
    message: str
    fix: str
    source: Span | None = None
    """Where the value comes from, if that is elsewhere."""


class Rule(NamedTuple):
    name: str
    cause: str
    """What `analyze` calls the break that results."""
    doc: str
    """Markdown. Its first line is the summary."""
    check: Callable[[Prompt], Iterable[Fault]] | None = None
    """None for a rule that needs more than one prompt."""
