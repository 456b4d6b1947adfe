"""What `lint` returns. The JSON output has the same names."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "note"]
SEVERITIES = ("error", "warning", "note")


@dataclass(frozen=True)
class Location:
    file: str
    line: int


@dataclass(frozen=True)
class Edit:
    offset: int
    """The position of the first changed byte in the prompt's fixed text, from 0."""
    cold_tokens: int
    """The estimated tokens of fixed text after it. Any history must be cached again too."""


@dataclass(frozen=True)
class Finding:
    file: str
    line: int
    column: int
    """In characters, from 1."""
    end_column: int
    rule: str
    severity: Severity
    message: str
    fix: str
    text: str
    """The source line, or the stretch of a long one that starts at `text_column`."""
    text_column: int
    source: Location | None
    """Where the value comes from, if that is another line."""
    path: list[Location]
    """From the source to the request, by the lines where the value joins a longer text."""
    edit: Edit | None = None


@dataclass(frozen=True)
class Unparsed:
    file: str
    line: int | None
    reason: str


@dataclass(frozen=True)
class BaselineUse:
    file: str
    hidden: int
    """The findings that it knew, or has just recorded."""
    stale: int
    """Its entries that this run should have found, and did not."""
    is_written: bool = False


@dataclass(frozen=True)
class Lint:
    files: int
    prompts: int
    """Those that were understood: some of their text was found, or something that changes."""
    unseen: list[Location]
    """Calls to a model of whose prompt nothing was found."""
    findings: list[Finding]
    unparsed: list[Unparsed]
    failed: bool
    """Whether the command exits 1."""
    baseline: BaselineUse | None = None


@dataclass(frozen=True)
class SourceLine(Location):
    """Where a break that was seen in a log comes from."""

    basis: Literal["text", "rule"]
    """How it was found: by the fixed text around the change, or as the only finding of a rule."""
