"""Replaces tool results with references that keep their values."""

import base64
import hashlib
import json
from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass
from typing import Any

from pycontext.base import units
from pycontext.base.errors import InputError
from pycontext.base.repeats import once_for_each_text
from pycontext.policies import facts, frozen
from pycontext.policies.history import History
from pycontext.policies.markers import mark_masked_part
from pycontext.policies.references import Reference, write_references
from pycontext.policies.results import MOSTLY, REFERENCE, is_boilerplate, is_error, is_maskable
from pycontext.policies.route import Trip
from pycontext.policies.step import Step
from pycontext.policies.store import Conversation, check_store
from pycontext.shapes import Message, Request, Shape
from pycontext.shapes.shape import Result

MIN_ANSWER = 100
MIN_IDENTIFIERS = 3
ERROR_TURNS = 3


@once_for_each_text
def _hash(raw: str) -> str:
    return "r" + hashlib.sha256(raw.encode(errors="surrogatepass")).hexdigest()[:12]


def _as_text(data: bytes) -> str:
    """Bedrock's SDK takes an image as bytes."""
    return base64.b64encode(data).decode()


def _serialize(shape: Shape, content: Any) -> str:
    """A marker that moves must not change a result's id."""
    return (
        content
        if isinstance(content, str)
        else "\0" + json.dumps(shape.without_markers(content), default=_as_text)
    )


def result_id(shape: Shape, content: Any) -> str:
    return _hash(_serialize(shape, content))


def find_results(history: History) -> list[tuple[int, Result]]:
    """Each with the index of its message."""
    found = frozen.each(_results_of, history.shape, history.messages[: history.end])
    return [(index, result) for index, results in enumerate(found) for result in results]


def _results_of(shape: Shape, message: Message) -> list[Result]:
    return [] if shape.role(message) == "assistant" else shape.results(message)


def _is_repeated_in(answer: str, text: str) -> bool:
    """Whether the answer has most of the ids and numbers in the text."""
    if len(answer) < MIN_ANSWER or len(text) > 10 * len(answer):
        return False
    names = facts.identifiers(text)
    repeated = sum(name in answer for name in names)
    return len(names) >= MIN_IDENTIFIERS and repeated >= MOSTLY * len(names)


@dataclass(frozen=True)
class Mask(Step):
    """Masks results that are older than `keep` turns, `stride` turns at a time.

    A duplicate, boilerplate, or a result that the next answer repeats is masked once its turn is
    over. The latest turn and the `pinned` tools or call ids are never masked, nor are errors while
    a recent turn has one. With a `store`, a result is on disk before its reference is returned.
    """

    keep: int = 3
    stride: int = 6
    pinned: Collection[str] = ()
    store: Conversation | None = None
    share: float | str = 0.36
    """Of a result's tokens, what its reference may take."""

    def __post_init__(self) -> None:
        units.count("keep", self.keep)
        units.count("stride", self.stride)
        units.share("share", self.share)
        check_store(self.store)
        if isinstance(self.pinned, str) or not isinstance(self.pinned, Collection):
            raise InputError(
                f"pinned must be a list of tool names or call ids, not {self.pinned!r}"
            )

    def rewrite(self, request: Request, trip: Trip) -> Request:
        history = trip.once(History, request)
        masked = self.mask_turns(history, history.old_turns(self.keep, self.stride))
        return masked if masked is request else mark_masked_part(trip.target, masked)

    def mask_turns(self, history: History, turns: int, *, eager: bool = True) -> Request:
        """Masks the first `turns`, and with `eager` also the redundant results in later ones."""
        shape, found = history.shape, find_results(history)
        old, latest = history.start_of(turns), history.start_of(max(len(history) - 1, 0))
        # Errors are masked or restored only at a stride, so that they break the cache less often.
        recent = min(old, history.start_of(max(len(history) - ERROR_TURNS, 0)))
        keeps_errors = any(index >= recent and is_error(shape, result) for index, result in found)
        seen: set[str] = set()
        due = []
        for number, (index, result) in enumerate(found):
            raw = _serialize(shape, result.content)
            if index >= latest or not is_maskable(raw):
                continue
            is_due = index < old or (
                eager and (raw in seen or _is_redundant(history, index, result))
            )
            seen.add(raw)
            if is_due and not (keeps_errors and is_error(shape, result)):
                due.append(number)
        return self._mask(history, found, due)

    def mask_messages(self, history: History, indexes: Container[int]) -> Request:
        found = find_results(history)
        return self._mask(history, found, [n for n, one in enumerate(found) if one[0] in indexes])

    def _mask(self, history: History, found: list[tuple[int, Result]], due: list[int]) -> Request:
        """`due` are places in `found`, in order."""
        shape, messages, pinned = history.shape, list(history.messages), self.pinned_calls(history)
        references = list(self.references_to(shape, found[: due[-1] + 1])) if due else []
        masked: dict[str, Any] = {}
        for number in due:
            index, result = found[number]
            raw = _serialize(shape, result.content)
            is_done = REFERENCE.match(shape.text_of(result.content))
            if not is_maskable(raw) or is_done or result.call_id in pinned:
                continue
            reference, is_worthwhile = references[number]
            if is_worthwhile or _is_redundant(history, index, result):
                messages[index] = shape.with_result(messages[index], result.block, reference)
                masked[_hash(raw)] = shape.without_markers(result.content)
        if masked and self.store is not None:
            self.store.keep(masked)
        return history.with_messages(messages) if masked else history.request

    def references_to(self, shape: Shape, found: list[tuple[int, Result]]) -> Iterator[Reference]:
        """For a conversation's results from the first on."""
        results = ((result_id(shape, one.content), shape.text_of(one.content)) for _, one in found)
        return write_references(results, units.share("share", self.share))

    def pinned_calls(self, history: History) -> set[str]:
        messages = history.messages if self.pinned else ()
        calls = (call for message in messages for call in history.shape.calls(message))
        return {*self.pinned, *(call.id for call in calls if call.name in self.pinned)}


def _is_redundant(history: History, index: int, result: Result) -> bool:
    shape, later = history.shape, history.messages[index:]
    text = shape.text_of(result.content)
    answer = next((message for message in later if shape.role(message) == "assistant"), {})
    return is_boilerplate(text) or _is_repeated_in(shape.text(answer), text)
