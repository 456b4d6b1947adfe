"""OpenTelemetry's spans and log records."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pycontext._core import Fidelity
from pycontext.base.errors import InputError
from pycontext.logs.formats import attributes as conventions
from pycontext.logs.formats import otlp
from pycontext.logs.formats.agent_events import BODIES, THREAD
from pycontext.logs.formats.joining import RESPONSE_ID, Joiner, Kind, Signal
from pycontext.logs.formats.nesting import CALL_BYTES_HELD, Span, TraceReader, innermost
from pycontext.logs.formats.reader import ODD_RECORD, Call, Calls, Log
from pycontext.logs.formats.signals import MESSAGE, signals_in
from pycontext.logs.loose_json import Json, decoded, fields, first

SIGNALS = ("resourcespans", "resourcelogs", "resourcemetrics", "scopemetrics")
LONGEST_LABEL = 200
PROMPT = re.compile(r"gen_ai\.(input|message|prompt(\.\d|$))|llm\.input_m|ai\.prompt\.m|request\.b")
# These are long, but many calls have the same.
HEADS = ("gen_ai.tool.definitions", "gen_ai.system_instructions", "llm.request.functions")


class OpenTelemetry(TraceReader):
    name = "otel"
    priority = 3

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._joiner = Joiner()
        self._number = 0

    @staticmethod
    def recognises(record: Json) -> bool:
        return not fields(record).keys().isdisjoint(SIGNALS) or any(otlp.items(record, {}))

    @classmethod
    def join(cls, logs: list[Log]) -> list[Log]:
        """A collector often writes spans, log records and metrics to a file each."""
        own = [log for log in logs if log.reader is cls]
        if len(own) == len(logs) and not any(_items(own)):
            raise InputError(
                f"{logs[0].source.name} has no span and no log record. Metrics are totals: "
                "export the traces or the logs"
            )
        if len(own) > 1 and not all(otlp.is_span(fields(item)) for item in _items(own)):
            _join_files(own)
        return logs

    def read(self, line: int, record: Json) -> Calls:
        for signal in signals_in(line, record):
            self._number += 1
            others = self.log.related.get(str(self._number), ())
            if others is not None:
                self._joiner.add(signal, *(replace(other, line=line) for other in others))
            elif signal.kind is Kind.SPAN:
                self._joiner.add(replace(signal, is_elsewhere=True, offers=(), seeks=()))
            for signals in self._joiner.release(CALL_BYTES_HELD // 2):
                yield from self.add(_span(signals))

    def finish(self) -> Calls:
        for signals in self._joiner.release(0):
            yield from self.add(_span(signals))
        yield from super().finish()


def _items(logs: list[Log]) -> Iterator[Json]:
    for record in (record for log in logs for record in log.records()):
        with suppress(*ODD_RECORD):  # The pass reports it.
            yield from (item for item, _ in otlp.items(record, {}))


def _join_files(logs: list[Log]) -> None:
    """The file with a call's prompt counts it, and gets what the others know of it.

    `related` has, by a signal's number, those of its call from other files, or None to leave it.
    """
    joiner = Joiner()
    places: dict[int, tuple[Log, str, int]] = {}
    for log in logs:
        for number, signal in enumerate(_signals(log), 1):
            kept, prompt_size = _without_text(signal.attributes)
            signal.attributes = kept
            places[id(signal)] = log, str(number), prompt_size
            joiner.add(signal)
    traces = defaultdict(list)
    for signals in joiner.release(0):
        span = _span(signals)
        traces[span.trace].append((span, signals))
    for trace in traces.values():
        inner = set(map(id, innermost([span for span, _ in trace])))
        for span, signals in trace:
            # A span around other calls stays with them, which count in its place.
            ranks = {
                id(signal): (places[id(signal)][2] if id(span) in inner else 0, -signal.kind)
                for signal in signals
            }
            home, at, _ = places[max(ranks, key=ranks.__getitem__)]
            others = [signal for signal in signals if places[id(signal)][0] is not home]
            if others:
                home.related[at] = others
            for log, at, _ in (places[id(signal)] for signal in others):
                log.related[at] = None


def _signals(log: Log) -> Iterator[Signal]:
    for record in log.records():
        with suppress(ValueError, *ODD_RECORD):
            yield from signals_in(0, record)


def _without_text(attributes: Json) -> tuple[Json, int]:
    """Also the size of the prompt that it left out."""
    kept, size = {}, 0
    for key, value in attributes.items():
        if PROMPT.match(key):
            size += len(str(value))
        elif key.startswith(HEADS) or _is_label(key, value):
            kept[sys.intern(key)] = sys.intern(value) if isinstance(value, str) else value
    return kept, size


def _is_label(key: str, value: Any) -> bool:
    return len(str(value)) < LONGEST_LABEL and not conventions.numbered(key)


def _span(signals: list[Signal]) -> Span:
    signals = sorted(signals, key=lambda signal: signal.kind)
    main = signals[0]
    is_span = main.kind <= Kind.SPAN
    span = Span(main.trace, main.span if is_span else "", main.parent)
    span.is_other_work, span.is_elsewhere = main.is_other_work, main.is_elsewhere
    span.has_failed = any(signal.has_failed for signal in signals)
    if main.kind is Kind.NO_CALL:
        return span
    attributes = {key: value for signal in signals for key, value in signal.attributes.items()}
    if messages := [s.attributes[MESSAGE] for s in signals if MESSAGE in s.attributes]:
        attributes = {"gen_ai.input.messages": messages} | attributes
    span.response_id = str(attributes.get(RESPONSE_ID) or "")
    if event := next((s for s in signals if s.kind > Kind.SPAN and s.time), None):
        session = first(attributes, *conventions.SESSIONS)
        span.response_id = span.response_id or f"{event.span} {event.time} {session}"
    # An event is usually written at the end of its call.
    times = [signal.time for signal in signals if isinstance(signal.time, int)]
    time = main.time if is_span and main.time else min(times, default=main.time)
    span.call = _call(main.line, time, attributes, main.resource)
    span.call.end_time = main.end_time
    return span


def _call(line: int, time: Any, attributes: Json, resource: Json) -> Call:
    body, answer = (decoded(attributes.pop(name, None)) for name in BODIES.values())
    request, response, fidelity = None, None, Fidelity.REFORMATTED
    with suppress(ValueError, *ODD_RECORD):  # Its usage counts all the same.
        request = conventions.request_of(attributes)
        response = conventions.response_of(attributes)
    if isinstance(body, dict):
        request, fidelity = body, Fidelity.WHOLE
    elif request is None or THREAD in attributes:  # Gemini CLI cuts its messages, and has no tools.
        fidelity = Fidelity.INCOMPLETE
    labels = (resource | attributes).items()
    return Call(
        line,
        request or {"model": first(attributes, *conventions.MODEL), "messages": []},
        time,
        answer if isinstance(answer, dict) else response,
        conventions.usage_of(attributes) or fields(answer).get("usage"),
        fidelity,
        id=attributes.get(RESPONSE_ID),
        **conventions.service_of(attributes),
        session=first(attributes, *conventions.SESSIONS),
        conversation=attributes.get(THREAD, "") if fidelity is Fidelity.INCOMPLETE else "",
        labels={key: value for key, value in labels if _is_label(key, value)},
    )
