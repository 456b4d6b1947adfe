"""Masks and compacts only where that pays for the cache that it loses, or the window is full."""

import math
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from pycontext.policies import sizes
from pycontext.policies.compaction import Compact
from pycontext.policies.history import History
from pycontext.policies.masking import Mask, find_results
from pycontext.policies.results import is_maskable
from pycontext.policies.route import Target, Trip
from pycontext.policies.store import Conversation
from pycontext.policies.summaries import Summariser
from pycontext.shapes import Request

FULL = 0.8
# Less than a plain mask keeps: a reference is written to the cache, and read on every later call.
SHARE = 0.14
# A conversation is expected to go on for as long again as it has, but at most for this many turns.
MOST_TURNS_EXPECTED = 10
TURNS_CONSIDERED = 10


class _Plan(NamedTuple):
    masked: set[int]
    """Turns."""
    marked: list[int]
    """The turns at whose start the next edit is likely to begin."""


class Thrift:
    """It works the edits out from the history alone, so that they are the same on every call."""

    def __init__(
        self,
        keep: int,
        pinned: Collection[str],
        window: int | None,
        summarise: Summariser,
        store: Conversation | None,
    ) -> None:
        self._mask = Mask(keep, pinned=pinned, store=store, share=SHARE)
        self._window = window
        self._compact = lru_cache(16)(
            lambda size: Compact(size, FULL, keep, summarise, pinned=pinned, store=store)
        )

    def rewrite(self, request: Request, trip: Trip, markers: int) -> tuple[Request, list[int]]:
        """Also gives the messages before which the spare `markers` would help the next edit."""
        target = trip.target
        window = self._window or target.window
        room = FULL * (window or math.inf)
        if not target.rates.read and (not window or sizes.request_tokens(request) < room):
            return request, []  # Where a hit is free, masking saves nothing.
        history = trip.once(History, request)
        fixed = sizes.request_tokens(history.with_messages(history.messages[: history.start_of(0)]))
        plan, size = self._plan(history, target, room - fixed, markers)
        indexes = {index for turn in plan.masked for index in history.turn(turn)}
        request = self._mask.mask_messages(history, indexes)
        if window and fixed + size >= room:
            return self._compact(window).rewrite(request, trip), []
        return request, list(map(history.start_of, plan.marked))

    def _plan(
        self, history: History, target: Target, room: float, markers: int
    ) -> tuple[_Plan, int]:
        """Replays the conversation. Also gives the tokens that are left of its turns."""
        rates, keep = target.rates, self._mask.keep
        tokens, spare = self._measure(history)
        plan, total = _Plan(set(), []), 0
        stored: set[int] = set()  # Turns whose start the cache has an entry for.
        for now, added in enumerate(tokens):
            old, total = max(now + 1 - keep, 0), total + added
            stored.add(now)
            first, best, saved, rewritten = (
                0 if total >= room else old,
                0.0,
                0,
                sum(tokens[old:now]),
            )
            for turn in reversed(range(max(old - TURNS_CONSIDERED, 0), first)):
                saved, rewritten = saved + spare[turn], rewritten + tokens[turn] - spare[turn]
                gain = saved * rates.read * min(now, MOST_TURNS_EXPECTED) - rewritten * rates.miss
                if gain > best and (turn in stored or not target.rules.needs_markers):
                    first, best = turn, gain
            if not (turns := [turn for turn in range(first, old) if spare[turn]]):
                continue
            for turn in turns:
                total -= spare[turn]
                tokens[turn], spare[turn] = tokens[turn] - spare[turn], 0
            plan.masked.update(turns)
            later = sorted(filter(spare.__getitem__, range(old, now + 1)), key=spare.__getitem__)
            plan.marked[:] = sorted(later[::-1][:markers])
            stored = {turn for turn in stored if turn <= turns[0]} | set(plan.marked)
        return plan, total

    def _measure(self, history: History) -> tuple[list[int], list[int]]:
        """Each turn's tokens, and how many of them masking would save."""
        shape, messages, pinned = history.shape, history.messages, self._mask.pinned_calls(history)
        found, saved = find_results(history), [0] * len(messages)
        references = self._mask.references_to(shape, found)
        for (index, result), reference in zip(found, references, strict=True):
            text = shape.text_of(result.content)
            if reference.is_worthwhile and result.call_id not in pinned and is_maskable(text):
                saved[index] += max(sizes.tokens(text) - sizes.tokens(reference.text), 0)
        tokens, spare = [], []
        for turn in range(len(history)):
            own = [
                messages[index] for index in history.turn(turn) if index not in history.protected
            ]
            spare.append(sum(saved[index] for index in history.turn(turn)))
            tokens.append(sizes.history_tokens(own, shape))
        return tokens, spare
