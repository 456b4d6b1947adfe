from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any, final

_NameChange = Callable[[Excerpt, bool], str | None]
_Choose = Callable[[str], tuple[str, Callable[[int | None], list[Price]]]]

MAX_RECORD_BYTES: int
BEFORE_ANY_TIME: int
REQUEST_KEYS: frozenset[str]
RESPONSE_KEYS: frozenset[str]
TIME_KEYS: frozenset[str]
CAUSES: list[str]

class JsonError(ValueError): ...
class Rejected(Exception): ...  # noqa: N818

def select_members(document: bytes, names: Sequence[str], /) -> str: ...
def count_ahead(batch: Batch, counter: CallCounter, /) -> None: ...
def write_digest(batch: Batch, /) -> bytes: ...
def set_new_blocks(batch: Batch, offsets_and_counts: object, start: int, /) -> None: ...
def read_digest(digest: bytes, reading: Reading, line: int, offset: int, /) -> Batch: ...
def trim_memory() -> None: ...
def rewrite_json(document: bytes, for_output: bool = False) -> str: ...

TIME_BEFORE_SHARD: int

@final
class BlockSurvey:
    def __init__(self, rules_of: Callable[[str], str], /) -> None: ...
    def add(self, batch: Batch, /) -> bytes: ...
    @property
    def is_complete(self) -> bool: ...

@final
class Location:
    file: int
    line: int

@final
class Skipped:
    location: Location
    reason: str

class Fidelity(Enum):
    WHOLE = 0
    REFORMATTED = 1
    INCOMPLETE = 2

@final
class StoredMessage: ...

@final
class ValueConverter:
    def __init__(self, budget_bytes: int, /) -> None: ...
    def record_of(self, request: Request, /) -> dict[str, Any]: ...

@final
class Request:
    location: Location
    offset: int
    size: int
    id: str
    provider: str
    session: str
    project: str
    fidelity: Fidelity
    has_marker: bool
    model: str
    time: int | None
    usage: Usage
    has_messages: bool
    is_completion: bool
    thread: int
    is_incomplete: bool
    add_generation_prompt: bool
    continue_final_message: bool
    messages: list[str]
    has_system_field: bool
    tools: list[tuple[str, str]]
    """The name and the JSON of each."""
    settings: str | None

@final
class Batch:
    requests: list[Request]
    skipped: list[Skipped]
    unreadable_times: int
    left_out: int
    fresh_bytes: int
    def take(self, other: Batch, /) -> None: ...
    def __len__(self) -> int: ...
    def append(self, request: Request, /) -> None: ...

@final
class Reading:
    trace: Trace | None
    label_paths: list[str]
    keeps_records: bool
    def __init__(self, store_bytes: int, /) -> None: ...
    def store(self, message: object, /) -> StoredMessage: ...

@final
class Trace:
    block_size: int
    subagents_left_out: int
    def __init__(self, block_size: int | None, /) -> None: ...
    def __len__(self) -> int: ...

@final
class RequestReader:
    line: int
    def __init__(self, reading: Reading, file: int, line: int = 1, offset: int = 0) -> None: ...
    def add(
        self,
        batch: Batch,
        line: int,
        record: dict[str, Any],
        converter: ValueConverter,
        fidelity: Fidelity,
        conversation: str,
        follows_compaction: bool,
        labels: object,
        /,
    ) -> None: ...
    def read(self, data: bytes | memoryview, is_last: bool, batch: Batch, /) -> int: ...

@final
class RecordSplitter:
    def split(
        self, data: bytes, is_last: bool, /
    ) -> tuple[int, list[tuple[int, dict[str, Any] | str]]]:
        """The bytes used, and each record's line with its value, or with why it has none."""

@final
class ReorderWindow:
    late: int
    held_bytes: int
    def add(self, batch: Batch, /) -> int: ...
    def resume(self, file: int, time: int, /) -> None: ...
    def release_before(self, until: tuple[int, int, int], batch: Batch, /) -> bool: ...
    def release(self, until: int, batch: Batch, /) -> bool: ...

@final
class TemplateSource:
    def __init__(
        self,
        lowered: str,
        knows_developer: bool,
        fallback: Callable[[str, int | None], tuple[str | None, str]],
        /,
    ) -> None: ...

@final
class Layout:
    @staticmethod
    def generic(conventions: Mapping[str, float], /) -> Layout: ...
    @staticmethod
    def plain() -> Layout: ...
    @staticmethod
    def chat_template(sources: Sequence[TemplateSource], cuts: Sequence[str], /) -> Layout: ...

@final
class WordPattern:
    def __init__(
        self, is_gpt2: bool, has_contractions: bool, longest_number: int, splits_digits: bool, /
    ) -> None: ...

@final
class ByteLevel:
    def __init__(
        self,
        document: bytes,
        pattern: WordPattern,
        flags: Callable[[int], bytes],
        is_normal: Callable[[str], bool] | None,
        threads: int,
        /,
    ) -> None: ...

@final
class Encoder:
    @staticmethod
    def estimator(weights: Mapping[str, float], /) -> Encoder: ...
    @staticmethod
    def tokenizer(tokenizer: object, own: ByteLevel | None, /) -> Encoder: ...

@final
class Counter:
    document_tags: list[str]
    completion_start: str
    def __init__(
        self, layout: Layout, encoder: Encoder, is_exact: bool, budget_bytes: int, /
    ) -> None: ...
    def text(self, request: Request, /) -> str: ...

@final
class Call:
    request: Request
    buckets: list[int]
    tokens: list[int]
    has_tokenizer: bool
    generated_tokens: int | None
    def block_keys(self, block_size: int, /) -> bytes: ...

@final
class CallBatch:
    calls: list[Call]
    skipped: list[Skipped]
    def __len__(self) -> int: ...

@final
class CallCounter:
    def __init__(self, choose: Callable[[str], tuple[Counter, bool]], /) -> None: ...
    def render(self, batch: Batch, /) -> RenderedBatch: ...

@final
class RenderedBatch:
    def encode(self) -> CallBatch: ...

@final
class Excerpt:
    offset: int
    lead: int
    before: str
    after: str
    def __init__(self, before: str, after: str, /) -> None: ...

@final
class Difference:
    path: str
    before: str
    after: str
    by_template: bool
    cause: str | None

@final
class Comparison:
    section: str
    shared_tokens: int
    resent_tokens: int
    is_break: bool
    difference: Difference | None
    def __init__(
        self, earlier: Call, later: Call, rules: str, name_change: _NameChange, /
    ) -> None: ...

@final
class Usage:
    prompt_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None

@final
class Row:
    request: Request
    totals: Totals
    shared_prefix_tokens: int
    is_exact: bool
    conversation: int
    turn: int
    cause: str | None
    break_path: str | None

@final
class BreakGroup:
    cause: str
    section: str
    paths: set[str]
    hidden: dict[str, str]
    path: str
    totals: Totals
    location: Location
    previous_location: Location
    excerpt: Excerpt
    rewritten: tuple[Request, Request] | None

@final
class Notes:
    requests: dict[str, int]
    unknown_parameters: set[str]
    def __init__(self, calls: Sequence[Call], /) -> None: ...

@final
class ColdCall:
    location: Location
    tokens: int
    pause: int | None
    has_expired: bool
    follows_compaction: bool

@final
class ColdTotal:
    requests: int
    tokens: int

@final
class UsageLedger:
    expired: ColdTotal
    rebuilt: ColdTotal
    largest: list[ColdCall]

@final
class Price:
    def __init__(
        self, above: int, input: float, read: float, write: float, long_write: float, /
    ) -> None: ...

@final
class Totals:
    requests: int
    written_tokens: int
    priced_requests: int
    priced_from_usage: int
    paid: float
    simulated_cost: float
    cost_without_caching: float
    cost_at_best: float
    paid_for_breaks: float
    reported_requests: int
    reported_tokens: int
    checked_tokens: int
    checked_hit_tokens: int
    reported_cached_tokens: int
    reported_written_tokens: int
    shortfall_requests: int
    shortfall_tokens: int
    tokens: int
    buckets: list[int]
    misses: list[int]
    hit_tokens: int
    lost_tokens: int
    cost: float | None
    lost_cost: float | None
    def __add__(self, other: Totals, /) -> Totals: ...

class Replay:
    by_model: dict[str, Totals]
    notes: Notes
    def __init__(self, choose: _Choose, /) -> None: ...
    def add(self, calls: CallBatch, keep_rows: bool, /) -> list[Row]: ...

@final
class Analysis(Replay):
    breaks: dict[str, BreakGroup]
    composition: Composition
    conversations: Conversations
    timeline: Timeline
    groups: list[dict[str | None, Totals]]
    shortfalls: list[tuple[Location, Totals]]
    from_usage: UsageLedger
    def __init__(
        self,
        choose: _Choose,
        name_change: _NameChange,
        document_tools: set[str],
        lineage_bytes: int,
        /,
    ) -> None: ...

def reconciled_buckets(call: Call, /) -> list[int]: ...

@final
class Cache:
    def __init__(self, rules: str, /) -> None: ...
    def serve(self, prompt: Sequence[int], generated: Sequence[int], /) -> int: ...

@final
class Hits:
    blocks: int
    tokens: int

@final
class ReuseProfile:
    prompt_blocks: int
    distinct_tokens: int
    def least_recently_used(self, capacity_tokens: int, /) -> Hits: ...
    def optimal(self, capacity_tokens: int, /) -> Hits: ...
    def within(self, microseconds: int, /) -> Hits: ...

@final
class Experiment:
    hit_tokens: list[int]
    most_requests: list[int]
    profile: ReuseProfile
    requests: int
    total_tokens: int
    without_time: int
    def __init__(self, versions: Sequence[str], profile_block: int, is_engine: bool, /) -> None: ...
    def add_trace(self, trace: Trace, /) -> None: ...

@final
class Simulation:
    notes: Notes
    def __init__(self, choose: Callable[[str], tuple[Experiment, str]], /) -> None: ...
    def add(self, calls: CallBatch, /) -> None: ...

@final
class ToolUse:
    offered: int
    definition_tokens: int
    calls: int
    calls_not_offered: int
    results: int
    result_tokens: int
    largest_result: int
    errors: int

@final
class Composition:
    tools: dict[str, ToolUse]
    documents: list[int]
    history_tokens: int
    near_window: int
    near_window_with_errors: int

@final
class Conversation:
    id: int
    first: Location
    totals: Totals
    last_prompt: int
    first_turn: int
    overtaken_at: int | None
    turns: list[list[int]]

@final
class TurnTotal:
    conversations: int
    buckets: list[int]

@final
class Conversations:
    by_turn: list[TurnTotal]
    last_prompts: int
    overtaking_turns: list[int]
    def __len__(self) -> int: ...
    def costliest(self, count: int, /) -> list[Conversation]: ...

@final
class Periods:
    width: int
    totals: dict[int, Totals]

@final
class Deployment:
    location: Location
    time: int | None
    request_index: int
    section: str
    path: str
    requests: int
    spans_conversations: bool
    broken: Totals
    interrupted: int
    interrupted_tokens: int

@final
class Timeline:
    by_second: Periods
    by_request: Periods
    deployments: list[Deployment]
