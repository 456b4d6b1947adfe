"""What `analyze` returns. The JSON output has the same names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from pycontext.logs.scanning import SkippedLine


@dataclass(frozen=True)
class Tokens:
    """Prompt tokens by the source of their first byte."""

    total: int
    system: int
    tools: int
    conversation: int
    tool_results: int
    template: int
    unseen: int

    @classmethod
    def from_buckets(cls, buckets: Sequence[int]) -> Self:
        return cls(sum(buckets), *buckets)


@dataclass(frozen=True)
class Cache:
    name: str
    block_size: int
    hit_tokens: int
    hit_rate: float
    is_floor: bool
    """Some responses are missing, whose tokens the engine would have cached too."""


@dataclass(frozen=True)
class Misses:
    """Why each uncached token was not served."""

    new: int
    break_: int
    expired: int
    evicted: int
    not_stored: int
    unknown: int


@dataclass(frozen=True)
class Example:
    file: str
    line: int
    previous_file: str
    previous_line: int
    offset: int
    """Of the first differing byte, in the value at the break's path."""
    before: str
    after: str
    lead: int
    """The characters that `before` and `after` show ahead of the change."""


@dataclass(frozen=True)
class Break:
    cause: str
    path: str
    requests: int
    lost_tokens: int
    fix: str
    example: Example


@dataclass(frozen=True)
class Reported:
    """The provider's own figures, over the requests that have them."""

    requests: int
    prompt_tokens: int
    cached_tokens: int | None
    hit_rate: float | None


@dataclass(frozen=True)
class Note:
    """Something that limits the result."""

    kind: str
    requests: int
    message: str


@dataclass(frozen=True)
class Analysis:
    requests: int
    skipped: int
    exact: bool
    tokens: Tokens
    cache: Cache
    misses: Misses
    breaks: list[Break]
    """Costliest first."""
    reported: Reported | None
    notes: list[Note]
    skipped_lines: list[SkippedLine]
    """The first 1,000."""
