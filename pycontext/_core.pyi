from collections.abc import Callable, Sequence
from typing import final

MAX_RECORD_BYTES: int
BEFORE_ANY_TIME: int

class JsonError(ValueError): ...
class Rejected(Exception): ...  # noqa: N818

def select_members(document: bytes, names: Sequence[str], /) -> str: ...
def rewrite_json(document: bytes, /) -> str: ...

@final
class Location:
    file: int
    line: int

@final
class Skipped:
    location: Location
    reason: str

@final
class Request:
    model: str
    time: int | None
    add_generation_prompt: bool
    continue_final_message: bool
    messages: list[str]
    tools: str | None
    settings: str | None

@final
class Batch:
    requests: list[Request]
    skipped: list[Skipped]
    unreadable_times: int
    def __len__(self) -> int: ...
    def index(self) -> list[tuple[int | None, int, int, int]]:
        """The time, offset, size and line of each request."""

@final
class MessageStore:
    def __init__(self, budget_bytes: int, /) -> None: ...

@final
class LogReader:
    line: int
    def __init__(self, store: MessageStore, file: int, line: int = 1) -> None: ...
    def read(self, data: bytes | memoryview, is_last: bool, batch: Batch, /) -> int: ...

@final
class ReorderWindow:
    late: int
    held_bytes: int
    def add(self, batch: Batch, /) -> int: ...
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
    def generic() -> Layout: ...
    @staticmethod
    def plain() -> Layout: ...
    @staticmethod
    def chat_template(sources: Sequence[TemplateSource], cuts: Sequence[str], /) -> Layout: ...

@final
class Encoder:
    @staticmethod
    def estimator() -> Encoder: ...
    @staticmethod
    def tokenizer(tokenizer: object, /) -> Encoder: ...

@final
class Counter:
    def __init__(
        self, layout: Layout, encoder: Encoder, is_exact: bool, budget_bytes: int, /
    ) -> None: ...
    def text(self, request: Request, /) -> str: ...

@final
class Call:
    request: Request
    buckets: list[int]
    tokens: list[int]

@final
class CallBatch:
    calls: list[Call]
    skipped: list[Skipped]

@final
class CallCounter:
    def __init__(self, choose: Callable[[str], Counter], /) -> None: ...
    def count(self, batch: Batch, /) -> CallBatch: ...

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

@final
class Comparison:
    shared_tokens: int
    resent_tokens: int
    shares_cache: bool
    is_break: bool
    difference: Difference | None
    def __init__(self, earlier: Call, later: Call, /) -> None: ...

@final
class Ledger:
    buckets: list[int]
    hit: int
    misses: list[int]

@final
class Row:
    location: Location
    ledger: Ledger
    is_exact: bool
    break_path: str | None

@final
class BreakGroup:
    path: str
    requests: int
    lost_tokens: int
    location: Location
    previous_location: Location
    excerpt: Excerpt
    rewritten: tuple[Request, Request] | None

@final
class Remarks:
    without_tokenizer: int
    scaled: int
    with_media: int
    with_lone_surrogate: int
    tools_dropped: int
    tool_calls_dropped: int
    origins_searched: int
    output_unknown: int
    unlike_reported: int
    maybe_forgotten: int
    estimated: int

@final
class Reported:
    requests: int
    prompt_tokens: int
    requests_with_cached: int
    prompt_tokens_with_cached: int
    cached_tokens: int

@final
class Totals:
    requests: int
    ledger: Ledger
    remarks: Remarks
    reported: Reported

@final
class Analysis:
    totals: Totals
    breaks: dict[str, BreakGroup]
    def __init__(self, block_size: int, lineage_bytes: int, /) -> None: ...
    def add(self, calls: CallBatch, keep_rows: bool, /) -> list[Row]: ...

def totals_of(calls: Sequence[Call], /) -> Totals: ...
