"""A log's records as Python values, and the way back to requests once a policy has run."""

import json
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any

from pycontext import _core
from pycontext._core import REQUEST_KEYS, RESPONSE_KEYS, Fidelity
from pycontext.base.settings import Settings
from pycontext.caches.models import Models
from pycontext.logs.formats.reader import Log
from pycontext.logs.loose_json import Json, decoded, fields, spelling
from pycontext.logs.scanning import Scanner
from pycontext.policies.predecessors import find_marks
from pycontext.shapes import INTERACTIONS, SHAPES, Shape, shape_of

FLAT_USAGE = ("prompt_tokens", "input_tokens", "inputTokens")
USAGE_KEYS = {"tokenusage", *(spelling(key) for shape in SHAPES for key in shape.usage_keys)}
MESSAGE_KEYS = {shape.messages_key for shape in SHAPES}
HOLDS_USAGE = ("message", "response", "metadata", "body")
EVENT = re.compile(r"^(data: ?)(\{.*})", re.MULTILINE)

Wrap = Callable[[Json], Any]


@dataclass(slots=True)
class Entry:
    """One record, without the usage that was reported for it."""

    request: _core.Request
    record: Json
    fidelity: Fidelity
    body: Json | None
    """None unless it is of an API that the policies take. Nobody may change it in place."""
    shape: Shape | None
    wrap: Wrap
    """Puts another body in the record."""
    is_counted: bool
    """Or else it is before the range of time, and only warms the policies and the cache."""
    sent: list[Json] = field(default_factory=list)
    """The body under each variant that has had its turn."""


class Entries:
    """A message that a policy leaves alone is converted once, and stays the stored message."""

    def __init__(self, scanner: Scanner, models: Models) -> None:
        scanner.reading.keeps_records = True
        self.current: Entry
        """The one that is being rewritten."""
        self._scanner = scanner
        self._models = models
        self._converter = _core.ValueConverter(models.settings.store_bytes // 2)
        # The scanner's own store belongs to the thread that reads.
        reading = _core.Reading(models.settings.store_bytes // 4)
        reading.identify_with(scanner.logs[0].run.providers.identify)
        self._reader_of = cache(lambda file: _core.RequestReader(reading, file))

    def of(self, requests: Iterable[_core.Request]) -> Iterator[Entry]:
        for request in requests:
            if request.is_incomplete and not request.has_messages:
                file, line = self._scanner.sources[request.location.file], request.location.line
                self._scanner.tally.skips.add(file.name, line, "the log does not hold its prompt")
                self._scanner.tally.counts["without_prompt"] += 1
            else:
                yield self._entry(request)

    def add(self, batch: _core.Batch, entry: Entry, record: Json) -> None:
        """Reads the record as `analyze` would from a written log."""
        where = entry.request.location
        self._reader_of(where.file).add(batch, where.line, record, self._converter, entry.fidelity)

    def _entry(self, request: _core.Request) -> Entry:
        record, fidelity = self._converter.record_of(request), Fidelity.WHOLE
        if {"calltype", "starttime"} <= set(map(spelling, record)):
            record = _from_litellm(record, request.model)
        elif request.fidelity is not Fidelity.WHOLE and isinstance(record.get("request"), dict):
            fidelity = Fidelity.REFORMATTED
            # Policies must see the marker that the replay assumes.
            if self._models.rules_of(request.model).name == "anthropic" and not request.has_marker:
                record["request"].setdefault("cache_control", {"type": "ephemeral"})
        record = _without_usage(record)
        body, wrap = _unwrapped(record) or (None, _same)
        if (shape := shape_of(body)) in (None, INTERACTIONS):
            body = shape = None
        is_counted = self._models.settings.calendar.counts(request.time)
        return Entry(request, record, fidelity, body, shape, wrap, is_counted)


def first_bodies(logs: list[Log], most: int | None) -> Generator[Json, None, None]:
    """Those among the first requests that the policies take, in the order of the files."""
    models = Models(Settings())
    scanner = Scanner(logs, models.settings.store_bytes // 2)
    entries = Entries(scanner, models)
    with closing(scanner.requests()) as requests:
        counted = (one for one in requests if logs[0].run.settings.calendar.counts(one.time))
        yield from (entry.body for entry in islice(entries.of(counted), most) if entry.body)


def is_same_body(one: Json, other: Json) -> bool:
    """The order of keys within a message or a tool counts, since the model sees it."""

    def is_same(mine: Any, theirs: Any) -> bool:
        if mine is theirs:
            return True
        if type(mine) is list:
            return all(map(is_same, mine, theirs))
        return json.dumps(mine) == json.dumps(theirs)

    return one == other and all(map(is_same, one.values(), map(other.get, one)))


def _same(body: Json) -> Any:
    return body


def _from_litellm(record: Json, model: str) -> Json:
    """As a plain wrapper. Without `call_type`, the usage in its metadata is no longer read."""
    moved = ("calltype", "messages", "modelparameters", "proxyserverrequest")
    members = fields(record)
    own = {"model": model, "messages": members.get("messages")}
    body = decoded(members.get("proxyserverrequest")) or own | members.get("modelparameters", {})
    rest = {key: value for key, value in record.items() if spelling(key) not in moved}
    return {**rest, "request": body}


def _unwrapped(level: Any) -> tuple[Json, Wrap] | None:
    if isinstance(level, str):
        with suppress(ValueError):
            if quoted := _unwrapped(json.loads(level)) if level.lstrip().startswith("{") else None:
                return quoted[0], lambda body: json.dumps(quoted[1](body))
    if not isinstance(level, dict):
        return None
    for key, value in level.items():
        if spelling(key) in REQUEST_KEYS and (inner := _unwrapped(value)) is not None:
            return inner[0], lambda body: {**level, key: inner[1](body)}  # noqa: B023
    return (level, _same) if not MESSAGE_KEYS.isdisjoint(level) else None


def _is_usage(key: str, value: object) -> bool:
    """In a request, `usage` may also ask for it."""
    is_counted = isinstance(value, dict) and any("token" in name.lower() for name in value)
    return key in FLAT_USAGE or (is_counted and spelling(key) in USAGE_KEYS)


def _without_usage(record: Json) -> Json:
    def may_hold_it(key: str, value: object) -> bool:
        if spelling(key) in RESPONSE_KEYS:
            return True
        return isinstance(value, dict) and any(map(_is_usage, value, value.values()))

    return {
        key: _response(value) if may_hold_it(key, value) else value
        for key, value in record.items()
        if not _is_usage(key, value)
    }


def _response(value: Any) -> Any:
    """Whole, a list of events, or the text of either."""
    if isinstance(value, list):
        return list(map(_response, value))
    if isinstance(value, dict):
        kept = ((key, member) for key, member in value.items() if not _is_usage(key, member))
        return {key: _response(member) if key in HOLDS_USAGE else member for key, member in kept}
    if not isinstance(value, str) or "usage" not in value:
        return value
    try:
        return json.dumps(_response(json.loads(value)))
    except ValueError:
        return (
            EVENT.sub(lambda found: found[1] + _response(found[2]), value)
            if not value.startswith("{")
            else value
        )


def called_in_response(record: Json) -> set[str]:
    """The names in its response. That of a conversation's last call is nowhere else."""
    texts = (json.dumps(value) for key, value in record.items() if spelling(key) in RESPONSE_KEYS)
    return {name for text in texts for name in re.findall(r'"name\\?": ?\\?"([\w.-]+)', text)}


def marks_in_response(record: Json) -> list[str]:
    responses = [value for key, value in record.items() if spelling(key) in RESPONSE_KEYS]
    return list(find_marks(responses))
