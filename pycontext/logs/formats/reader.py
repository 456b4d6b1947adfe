"""What a format is: a reader that turns a log's records into calls."""

import re
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, NamedTuple

from pycontext._core import Fidelity, HeldCall, Owners, Reading, RecordFormat
from pycontext.base.memory import Guard, MemoryLimitError
from pycontext.base.settings import Settings
from pycontext.logs.containers import Container, json_records
from pycontext.logs.loose_json import Json, present
from pycontext.logs.sources import Source, Stream
from pycontext.logs.tables import Rows
from pycontext.prices.providers import Providers

# What a reader's code raises for a record of another shape than it expects.
ODD_RECORD = (TypeError, AttributeError, LookupError, RecursionError)
MAY_HOLD_CALLS = re.compile(r"\.(jsonl|zip|tar|tgz|7z)\b")


class Gap(NamedTuple):
    """Calls that were answered, and that the log gives no way to count."""

    file: str
    reason: str
    """Follows the file's name."""
    calls: int


@dataclass
class Run:
    """What the readers of one run share."""

    settings: Settings
    passed_over: list[str] = field(default_factory=list)
    """The files of a folder that are no logs."""
    guessed_encodings: set[str] = field(default_factory=set)
    ignored_times: list[str] = field(default_factory=list)
    """The keys of fields that only seem to date a call."""
    fullest: dict[Any, int] = field(default_factory=dict)
    """What an earlier pass learnt of calls that have several records. See `_core.Repeats`."""
    takes_totals: bool = False
    """Whether a total of several calls may stand among the calls."""
    gaps: dict[int, Gap] = field(default_factory=dict)
    owners: Owners = field(default_factory=Owners)

    def __post_init__(self) -> None:
        self.providers = Providers(self.settings)
        self.guard = Guard(self.settings.memory_bytes)

    def time_of(self, logged: object) -> object:
        """By `--time-format`, if that is given."""
        pattern = self.settings.time_format
        if pattern is None or logged is None:
            return logged
        return datetime.strptime(str(logged), pattern).isoformat()

    def is_first(self, call: object, place: object) -> bool:
        """Whether no other place has this call. Asking again gives the same answer."""
        return self.owners.is_first(hash(call), hash(place))


@dataclass(frozen=True)
class Log:
    """A source, with the way to read it."""

    source: Source
    run: Run
    container: Container
    reader: "type[Reader] | None" = None
    """None for requests and their usual wrappers."""
    is_recognised: bool = True
    request_path: str | None = None
    """Where a record of an unknown shape seems to have its request."""
    related: Json = field(default_factory=dict)
    """What `Reader.join` found for it in the run's other files."""

    @property
    def is_scanned(self) -> bool:
        """Whether the core reads its bytes."""
        return self.reader is None or (self.reader.is_native and self.container is json_records)

    def rows(self, stream: Stream) -> Rows:
        if self.container is not json_records:
            return self.container(stream.plain)
        copies = 6  # It is parsed, made into Python's values, and from those into messages.
        make_room, name = self.run.guard.make_room_to_parse, self.source.name
        return json_records(stream.plain, lambda text: make_room(text, len(text), copies, name))

    def records(self) -> Generator[Json, None, None]:
        try:
            with self.source.open() as stream:
                yield from (row for _, row in self.rows(stream) if isinstance(row, dict))
        except MemoryLimitError:
            raise
        except Exception:
            pass  # The pass reports any damage.


@dataclass
class Call:
    line: int
    request: Json
    """The body, in the shape of any of the six APIs."""
    time: object = None
    response: object = None
    usage: object = None
    fidelity: Fidelity = Fidelity.WHOLE
    id: object = None
    provider: object = None
    model: object = None
    """The one that answered, where `response` does not say."""
    url: object = None
    tier: object = None
    session: object = None
    project: object = None
    conversation: str = ""
    """Calls with one name are one conversation, whatever their text."""
    signs: dict[str, str] | None = None
    """What a transcript shows since the conversation's last call. See `Signs`."""
    labels: Json | None = None
    """More fields for `--group-by`."""
    usage_time: object = None
    """When its usage was logged, if that is to decide its day."""
    end_time: object = None
    first_token_time: object = None

    def as_record(self) -> Json:
        """In the wrapper that docs/logs.md describes."""
        return present(
            {
                "time": self.time,
                "end_time": None if self.time is None else self.end_time,
                "first_token_time": None if self.time is None else self.first_token_time,
                "request_id": self.id,
                "provider": self.provider,
                "session_id": self.session,
                "project": self.project,
                "model": self.model,
                "url": self.url,
                "service_tier": self.tier,
                "response": self.response,
                "usage": self.usage,
                "request": self.request,
            }
        )


class LeftOut(NamedTuple):
    """Stands for a call that no language model ran."""

    has_failed: bool = False


Calls = Iterable[Call | HeldCall | LeftOut]


class Reader:
    """One for each pass over a file. A record that makes it raise is reported and skipped.

    Each subclass in this package that has a `name` is a format.
    """

    name: ClassVar[str] = ""
    """For `--input-format`."""
    priority: ClassVar[int] = 0
    """Where several formats recognise a record, the highest wins."""
    makes_up_requests: ClassVar[bool] = False
    """Its records are not calls, though they may look like requests."""
    looks_like_request: ClassVar[bool] = False
    """Its records may have a request's keys, such as `messages`."""
    is_native: ClassVar[bool] = False
    """It has a `native` reader, which can take a file's bytes in place of `read`."""
    native: RecordFormat | None = None

    def __init__(self, log: Log, reading: Reading) -> None:
        self.log = log
        self.file = log.source.name
        self.reading = reading
        self.store = reading.store
        """A message that it returned can go into many requests, and is converted once."""

    @staticmethod
    def container(source: Source, head: bytes) -> Container | None:
        """For a format whose files are neither JSON nor a table, if `head` starts such a file."""
        return None

    @staticmethod
    def recognises(record: Json) -> bool:
        raise NotImplementedError

    @classmethod
    def join(cls, logs: list[Log]) -> list[Log]:
        """The logs to read, for a format that spreads over several files."""
        return logs

    def read(self, line: int, record: Json) -> Calls:
        raise NotImplementedError

    def finish(self) -> Calls:
        """The calls that it still holds at the end of the file."""
        return ()

    def pause(self) -> Calls:
        """Those that are worth a look while the file rests, though later lines may add to them."""
        return ()


class TranscriptReader(Reader):
    @classmethod
    def join(cls, logs: list[Log]) -> list[Log]:
        """Coding agents keep settings, indexes and long tool results in the same folders.

        Of those, only the ones that may hold calls are worth naming.
        """
        kept, run = [], logs[0].run
        run.passed_over[:] = filter(MAY_HOLD_CALLS.search, run.passed_over)
        for log in logs:
            is_result = "/tool-results/" in f"/{(name := log.source.name)}"
            if (log.is_recognised and not is_result) or not log.source.is_from_folder:
                kept.append(log)
            elif not is_result and log.source.size and (log.reader or MAY_HOLD_CALLS.search(name)):
                run.passed_over.append(name)
        return kept


def usage(
    prompt: int | None,
    read: int | None,
    written: int | None,
    output: int | None,
    total: int | None = None,
) -> Json | None:
    """`prompt` includes what was read and written. `total` shows any reasoning counted apart."""
    details = present({"cached_tokens": read, "cache_write_tokens": written})
    counts = {"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": total}
    return present(counts) | {"prompt_tokens_details": details} if prompt else None
