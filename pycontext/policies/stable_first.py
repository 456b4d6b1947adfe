"""The lossless fix: what was sent stays as it was sent, and what changes is appended."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

from pycontext.base.files import StrPath
from pycontext.policies.changes import Change, find_changes
from pycontext.policies.first_seen import FirstSeen
from pycontext.policies.given import Given
from pycontext.policies.head import QUESTION, SYSTEM
from pycontext.policies.memory import LOCK
from pycontext.policies.openings import Opener
from pycontext.policies.predecessors import Sent
from pycontext.policies.records import Opening, Records
from pycontext.policies.route import Trip
from pycontext.policies.sentences import PERSONAL, without_clocks
from pycontext.policies.step import Step
from pycontext.policies.store import Conversation, Store, open_store
from pycontext.shapes import CHAT, Message, Request

# Sizes are in characters.
SMALL_CHANGE = 400
RARE_QUESTION = 40
TOLERATED_COST = 800
# With more of its instructions changed, a system prompt is another one.
REWRITTEN_SHARE = 0.25
# A stale token still takes room where reading it is free.
LEAST_READ_RATE = 0.05


class Layout(NamedTuple):
    request: Request
    given: Given
    sent: Sent
    before: Sent | None
    """The request that it continues."""
    is_repeat: bool


class StableFirst(Step):
    """Keeps a conversation's system prompt, tools and first question as they were first sent.

    A line that changes is appended to the history, and stays there. `volatile` has regular
    expressions for the only lines of the system prompt that may move. `examples` are the `name`s of
    example messages. Use one object for all requests; with a `store`, it survives a restart.
    """

    _is_frugal = False
    """Whether it acts only where that is expected to save money."""

    def __init__(
        self,
        volatile: Sequence[str] | None = None,
        examples: Sequence[str] = ("example_user", "example_assistant"),
        store: Store | Conversation | StrPath | None = None,
    ) -> None:
        self.store = open_store(store)
        self._has_one_conversation = isinstance(store, Conversation)
        self._examples = examples
        self._records = Records(self.store)
        self._opener = Opener(self._records, volatile, self._is_frugal)
        self._first_seen = FirstSeen()
        self._misses_requests = False
        """Some conversations were opened elsewhere, or before a restart."""
        self.leader: StableFirst | None = None
        """In a replay, the one that lays each request out for all that start with its like."""

    @property
    def volatile(self) -> list[str]:
        lines = self._opener.lines
        given = [regex.pattern for regex in lines.in_system.patterns]
        return given if lines.are_given else lines.in_system.confirmed_patterns

    def knowing(self, patterns: Sequence[str]) -> Self:
        """As if it had learnt them: it moves only the facts among them, and goes on learning."""
        self._opener.lines.in_system.patterns += (re.compile(one, re.MULTILINE) for one in patterns)
        return self

    def rewrite(self, request: Request, trip: Trip) -> Request:
        with LOCK:
            return self.lay_out(request, trip).request

    def lay_out(self, request: Request, trip: Trip) -> Layout:
        if self.leader is None:
            return self._lay_out(request, trip)
        layout = trip.once(self.leader._lay_out_apart, request, trip)
        trip.route.remarks |= layout.given.trip.route.remarks
        trip.route.void_seals |= layout.given.trip.route.void_seals
        return layout

    def _lay_out_apart(self, request: Request, trip: Trip) -> Layout:
        """What one variant goes on to remark is not the others'."""
        return self._lay_out(request, Trip(replace(trip.route, remarks=set()), trip.target))

    def _lay_out(self, request: Request, trip: Trip) -> Layout:
        records = self._records
        given = Given(self._restore_order(request, trip), trip, records)
        lineage, before = given.lineage, None
        sent = repeated = lineage.repeated()
        if not (sent and (laid_out := records.write(given, sent))):
            before = lineage.predecessor(partial(self._is_plausible, given), self._opener.ticks)
            self._misses_requests |= lineage.has_answers and not lineage.has_rivals
            self._opener.observe(given, before)
            sent = before and self._continue(given, before)
            if not (sent and (laid_out := records.write(given, sent))):
                sent = self._opener.open(given, before)
                laid_out = records.write(given, sent) or given.request
        lineage.remember(sent)
        records.save()
        return Layout(laid_out, given, sent, before, sent is repeated)

    def _restore_order(self, request: Request, trip: Trip) -> Request:
        shape = trip.target.shape
        messages = shape.messages(request)
        if shape is CHAT and not self._is_frugal and not trip.target.binds_thinking:
            messages = _put_instructions_first(messages, self._examples)
        messages = self._first_seen.restore_messages(shape, messages, trip.outline(messages))
        if messages is not shape.messages(request):
            request = shape.with_messages(request, messages)
        if isinstance(request.get(key := "response_format"), dict):
            request = {**request, key: self._first_seen.restore([key], request[key])}
        return request

    def _is_plausible(self, given: Given, other: Sent) -> bool:
        """To continue the wrong conversation would show the model another user's head."""
        if self._has_one_conversation:
            return True
        is_rare = len("".join(given.head.of_kind(QUESTION))) >= RARE_QUESTION
        if self._misses_requests or other.user != given.user:
            return False
        if not (is_rare or self._opener.conversations == 1) or not (
            told := self._records.told(other)
        ):
            return False
        changes = list(find_changes(told, given.head.texts))
        gone = ((one.headings, line) for one in changes for line in one.old)
        now = without_clocks("\n".join(given.head.texts.values()))
        texts = (
            f"{above} {line}" for above, line in gone if without_clocks(line.strip()) not in now
        )
        is_small = sum(change.size for change in changes) <= SMALL_CHANGE
        return is_small and not any(map(PERSONAL.search, texts))

    def _continue(self, given: Given, before: Sent) -> Sent | None:
        """None if the conversation should start again from the head that the caller gave."""
        opening, told = self._records.opening_of(before), self._records.told(before)
        if opening is None or told is None:
            return None
        texts = given.head.texts
        changes = list(find_changes(opening.texts if given.is_trimmed_by_server else told, texts))
        has_other_blocks = any(place.startswith(SYSTEM) for place in texts.keys() ^ told.keys())
        if has_other_blocks or not self._may_move(given, opening, changes):
            given.trip.route.remarks.add("instruction-changed")
            return None
        sent = self._records.append(given, before, changes, before)
        if not sent.added_size:
            return sent
        is_worth_it = given.has_bound_thinking or self._pays(given, before, sent, changes)
        return sent if is_worth_it and given.has_room(sent.added_size) else None

    def _may_move(self, given: Given, opening: Opening, changes: list[Change]) -> bool:
        if changes and (lines := self._opener.lines).are_given:
            old, new = (
                lines.strip(one, only_given=True) for one in (opening.texts, given.head.texts)
            )
            if any(change.place.startswith(SYSTEM) for change in find_changes(old, new)):
                return False
            changes = [change for change in changes if not change.place.startswith(SYSTEM)]
        if not (instructions := [change for change in changes if not change.is_fact]):
            return True
        size = sum(change.size for change in instructions)
        is_rewritten = size > max(2 * REWRITTEN_SHARE * given.system_size, SMALL_CHANGE / 2)
        is_in_system = all(change.place.startswith(SYSTEM) for change in instructions)
        return is_in_system and not is_rewritten and given.takes_system_message

    def _pays(self, given: Given, before: Sent, sent: Sent, changes: list[Change]) -> bool:
        """Whether this request costs less than it would with the caller's own head."""
        target, rates = given.target, given.target.rates
        own_text = sum(len(piece) for change in changes for piece in change.new)
        wrapping = sent.added_size - before.added_size - own_text
        cost = sent.added_size * max(rates.read, LEAST_READ_RATE) + wrapping * rates.write
        saving = (before.size - given.shared_size + given.size_after(changes)) * rates.miss
        if not self._is_frugal:
            return cost <= saving + TOLERATED_COST
        is_cold = sent.pause_after(before) > target.longest_lifetime
        return cost < saving and not is_cold and not target.is_too_short_to_cache(before.size)


def _put_instructions_first(messages: list[Message], examples: Sequence[str]) -> list[Message]:
    """With the examples, before the first question."""

    def rank(message: Message) -> tuple[bool, bool]:
        # A second system message after the question is a reminder that is meant to come last.
        return bool(start) or not CHAT.is_system(message), message.get("name") not in examples

    start = len(CHAT.leading_system(messages))
    answers = (
        index
        for index, message in enumerate(messages)
        if CHAT.role(message) == "assistant" and message.get("name") not in examples
    )
    end = next(answers, len(messages))
    opening = sorted(messages[start:end], key=rank)
    is_in_order = opening == messages[start:end]
    return messages if is_in_order else [*messages[:start], *opening, *messages[end:]]
