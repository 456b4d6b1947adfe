"""Replaces tool results with short references."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pycontext.base import units
from pycontext.base.errors import InputError
from pycontext.policies import facts
from pycontext.policies.history import History
from pycontext.policies.markers import with_masked_part_marked
from pycontext.policies.messages import (
    Request,
    Result,
    calls_of,
    results_of,
    text_of,
    with_result,
    without_markers,
)
from pycontext.policies.results import MOSTLY, SHORTEST_MASKED, TEXTS_KEPT, is_boilerplate, is_error
from pycontext.policies.store import Conversation, checked_store

OPENING = 100
FEWEST_RETOLD = 3
ERROR_TURNS = 3


@lru_cache(TEXTS_KEPT)
def _id(spelling: str) -> str:
    return "r" + hashlib.sha256(spelling.encode(errors="surrogatepass")).hexdigest()[:12]


def _spelling(content: Any) -> str:
    """A marker that moves must not change a result's id."""
    return content if isinstance(content, str) else "\0" + json.dumps(without_markers(content))


def result_id(content: Any) -> str:
    return _id(_spelling(content))


@lru_cache(TEXTS_KEPT)
def _reference(spelling: str, text: str) -> str:
    opening = " ".join(text[: 4 * OPENING].split())[:OPENING]
    return f"[Result {_id(spelling)} is masked: {len(text):,} characters. It starts: {opening}…]"


def _is_retold(text: str, answer: str) -> bool:
    if len(answer) < OPENING or len(text) > 10 * len(answer):
        return False
    named = facts.identifiers(text)
    return len(named) >= FEWEST_RETOLD and sum(each in answer for each in named) >= MOSTLY * len(
        named
    )


@dataclass(frozen=True)
class Mask:
    """Masks results that are older than `keep` turns, `stride` turns at a time.

    A duplicate, boilerplate, or what the next answer retold is masked once its turn is over. Never
    masked are the latest turn, what `pinned` names (tools or call ids), and errors while there is
    one among the recent turns. With a `store`, a result is on disk before it is referred to.
    """

    keep: int = 3
    stride: int = 6
    pinned: Collection[str] = ()
    store: Conversation | None = None

    def __post_init__(self) -> None:
        units.count("keep", self.keep)
        units.count("stride", self.stride)
        checked_store(self.store)
        if isinstance(self.pinned, str) or not isinstance(self.pinned, Collection):
            raise InputError(
                f"pinned must be a list of tool names or call ids, not {self.pinned!r}"
            )

    def __call__(self, request: Request) -> Request:
        history = History(request)
        return self.up_to(history, history.old_turns(self.keep, self.stride))

    def up_to(self, history: History, turns: int, *, at_once: bool = True) -> Request:
        """With the first `turns` masked, and with `at_once` what is spent in the others."""
        messages = list(history.messages)
        found = [(at, result) for at in range(history.end) for result in results_of(messages[at])]
        old, latest = history.start_of(turns), history.start_of(max(len(history) - 1, 0))
        # They come back and go again only at a stride, and not each time that three turns pass.
        recent = min(old, history.start_of(max(len(history) - ERROR_TURNS, 0)))
        keeps_errors = any(at >= recent and is_error(result) for at, result in found)
        pinned = self._pinned_calls(history)
        seen: set[str] = set()
        masked: dict[str, Any] = {}
        for at, result in found:
            spelling = _spelling(result.content)
            if at >= latest or len(spelling) < SHORTEST_MASKED or result.call_id in pinned:
                continue
            is_due = at < old or (at_once and (spelling in seen or _is_spent(history, at, result)))
            seen.add(spelling)
            if is_due and not (keeps_errors and is_error(result)):
                reference = _reference(spelling, text_of(result.content))
                messages[at] = with_result(messages[at], result.block, reference)
                masked[_id(spelling)] = without_markers(result.content)
        if masked and self.store is not None:
            self.store.keep(masked)
        request = history.with_messages(messages)
        return with_masked_part_marked(request) if masked else request

    def _pinned_calls(self, history: History) -> set[str]:
        calls = (
            (call for each in history.messages for call in calls_of(each)) if self.pinned else ()
        )
        return {*self.pinned, *(call.id for call in calls if call.name in self.pinned)}


def _is_spent(history: History, at: int, result: Result) -> bool:
    text = text_of(result.content)
    answers = (each for each in history.messages[at:] if each.get("role") == "assistant")
    return is_boilerplate(text) or _is_retold(text, text_of(next(answers, {}).get("content")))
