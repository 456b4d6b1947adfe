"""What `analyze` returns. The JSON output has the same names."""

from dataclasses import dataclass

from pycontext.findings.notes import Note
from pycontext.linter.result import SourceLine
from pycontext.logs.scanning import SkippedLine
from pycontext.sections.breakdowns import (
    Conversations,
    Documents,
    Group,
    Timeline,
    Tool,
    UnknownTool,
)
from pycontext.sections.figures import Share, Tokens


@dataclass(frozen=True)
class Cache:
    name: str
    """It is "mixed" if the log's models have different caches."""
    block_size: int | None
    capacity: int | None
    hit_tokens: int
    hit_rate: float
    written_tokens: int
    """Stored at a premium."""
    is_floor: bool
    """Some responses are missing, whose tokens the engine would have cached too."""
    is_upper_bound: bool
    rules_as_of: str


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
class Hidden:
    cause: str
    path: str


@dataclass(frozen=True)
class Break:
    cause: str
    path: str
    """That of the example."""
    places: int
    """How many paths it stands for, which differ only in their indices."""
    requests: int
    lost_tokens: int
    lost_cost: float | None
    fix: str
    example: Example
    hidden: list[Hidden]
    """Later differences, which will show once this one is fixed."""
    source: SourceLine | None
    """None unless it was asked for, and found."""


@dataclass(frozen=True)
class Cost:
    """Dollars for prompt tokens, over the requests whose price is known."""

    requests: int
    from_usage: int
    """The requests for which `paid` rests on reported usage, and not on the simulation."""
    paid: float
    simulated: float
    without_caching: float
    at_best: float


@dataclass(frozen=True)
class Model(Share):
    name: str
    cache: str


@dataclass(frozen=True)
class Shortfall:
    file: str
    line: int
    simulated_tokens: int
    reported_tokens: int


@dataclass(frozen=True)
class ColdCall:
    file: str
    line: int
    tokens: int
    pause_seconds: float | None
    kind: str
    """It is "expired", "compacted", or "rebuilt" for a reason that the log does not hold."""


@dataclass(frozen=True)
class FromUsage:
    """What usage and times show of the requests whose text the log lacks."""

    requests: int
    without_cache_figures: int
    expired_requests: int
    expired_tokens: int
    rebuilt_requests: int
    """With those that follow a compaction."""
    rebuilt_tokens: int
    cold_calls: list[ColdCall]
    """The 100 largest."""


@dataclass(frozen=True)
class Reported:
    """The provider's own figures, over the requests that have them."""

    requests: int
    prompt_tokens: int
    cached_tokens: int | None
    written_tokens: int | None
    hit_rate: float | None
    simulated_hit_rate: float | None
    """Over the same requests as `hit_rate`. None if the log lacks the text of any."""
    missed_requests: int
    """Those that should have hit, and did not."""
    missed_tokens: int
    should_have_hit: list[Shortfall]
    """The 100 largest."""


@dataclass(frozen=True)
class Advice:
    kind: str
    action: str
    evidence: str


@dataclass(frozen=True)
class CapacityPoint:
    capacity: int
    hit_rate: float
    optimal_hit_rate: float


@dataclass(frozen=True)
class Replay:
    """The top fix, as `compare` would replay it. Neither side has the log's usage."""

    variant: str
    requests: int
    is_sample: bool
    """Only the start of the log was taken."""
    exact: bool
    hit_rate_before: float
    hit_rate: float
    cost_before: float | None
    cost: float | None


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
    cost: Cost | None
    """None if no price is known."""
    reported: Reported | None
    from_usage: FromUsage | None
    advice: list[Advice]
    conversations: Conversations
    tools: list[Tool]
    unknown_tools: list[UnknownTool]
    documents: Documents
    timeline: Timeline
    models: list[Model]
    groups: dict[str, list[Group]]
    capacity_curve: list[CapacityPoint] | None
    replay: Replay | None
    notes: list[Note]
    skipped_lines: list[SkippedLine]
    """The first 1,000."""
