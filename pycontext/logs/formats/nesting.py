"""Finds the model calls among a trace's spans, each once."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from pycontext._core import Fidelity, size_of
from pycontext.logs.formats.reader import Call, Calls, LeftOut, Reader

# A trace is held until this much has come after its last span.
CALL_BYTES_HELD = 16 << 20
SPAN_BYTES = 200


@dataclass
class Span:
    trace: str
    id: str
    parent: str | None
    call: Call | None = None
    """None for a span that cannot be a call to a model."""
    is_other_work: bool = False
    """A tool or an agent, whose calls are not those of a span around it."""
    has_failed: bool = False
    response_id: str | None = None
    is_elsewhere: bool = False
    """Another file counts its call. It still stands for the spans around it."""


class TraceReader(Reader):
    """Frameworks and SDKs each wrap the same call, so only the innermost span counts."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._traces: dict[str, tuple[list[Span], int]] = {}
        self._bytes = 0
        self._count = 0

    def add(self, span: Span) -> Calls:
        size = SPAN_BYTES + (size_of(vars(span.call)) if span.call else 0)
        spans, held = self._traces.pop(span.trace, ([], 0))
        spans.append(span)
        self._traces[span.trace] = spans, held + size
        self._bytes += size
        if self._bytes > CALL_BYTES_HELD:
            yield from self._release(CALL_BYTES_HELD // 2)

    def finish(self) -> Calls:
        return self._release(0)

    def pause(self) -> Calls:
        return self.finish()

    def _release(self, bytes_left: int) -> Calls:
        found: list[Span] = []
        while self._bytes > bytes_left:
            spans, size = self._traces.pop(next(iter(self._traces)))
            self._bytes -= size
            found += innermost(spans)
        calls = [(span, span.call) for span in found if span.call and not span.is_elsewhere]
        for span, call in sorted(calls, key=lambda pair: str(pair[1].time)):
            self._count += 1
            same = (span.response_id, str(call.usage)) if span.response_id else span.id
            if same and not self.log.run.is_first((span.trace, same), (self.file, self._count)):
                continue
            call.session = str(call.session or span.trace or "") or None
            yield LeftOut(has_failed=True) if span.has_failed and not call.usage else call


def innermost(spans: list[Span]) -> list[Span]:
    by_id = {span.id: span for span in spans if not span.call}
    by_id |= {span.id or str(at): span for at, span in enumerate(spans) if span.call}
    spans = list(by_id.values())
    below: dict[str, list[Span]] = defaultdict(list)
    for span in (span for span in spans if span.call):
        seen, above = {span.id}, span.parent
        while above and above not in seen and not (above in by_id and by_id[above].is_other_work):
            seen.add(above)
            below[above].append(span)
            above = by_id[above].parent if above in by_id else None
    inner = [span for span in spans if span.call and not below[span.id]]
    for outer in (span for span in spans if span.call and below[span.id]):
        leaves = [span for span in below[outer.id] if not below[span.id] and not span.has_failed]
        if len(leaves) == 1 and leaves[0].call and outer.call:
            _fill_in(leaves[0].call, outer.call)
    # A model that was not noted is no change of model.
    calls = [span.call for span in inner if span.call]
    if (
        len(models := {str(call.request["model"]) for call in calls if call.request.get("model")})
        == 1
    ):
        for call in calls:
            call.request["model"] = min(models)
    return inner


def _fill_in(call: Call, outer: Call) -> None:
    """The span around a call may be the one with its prompt, or its usage."""
    if call.fidelity is Fidelity.INCOMPLETE and outer.fidelity is not Fidelity.INCOMPLETE:
        named = {"model": call.request["model"]} if call.request.get("model") else {}
        call.request, call.fidelity = outer.request | named, outer.fidelity
    call.usage = call.usage or outer.usage
    call.response = call.response or outer.response
