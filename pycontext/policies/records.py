"""What the lossless fix writes down of a conversation, and the request that follows from that."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pycontext.policies.additions import CONTEXT, CONTEXT_END, Addition
from pycontext.policies.changes import Change, word_changes
from pycontext.policies.first_seen import arrange_tools, copy_tools, spelling_of
from pycontext.policies.given import Given
from pycontext.policies.head import QUESTION, SYSTEM
from pycontext.policies.memory import ENTRY_BYTES, Memory, digest
from pycontext.policies.patches import apply_patch, make_patch
from pycontext.policies.predecessors import Sent
from pycontext.policies.sentences import without_clocks
from pycontext.policies.store import Conversation
from pycontext.shapes import Block, Request

WRAPPING = len(CONTEXT + CONTEXT_END)


class Opening(NamedTuple):
    """The head that a conversation keeps. Stores keep these, so the members must stay."""

    texts: dict[str, str]
    tools: dict[str, Block]
    spelling: int
    """A digest of the tools as they were sent."""


class Records(Memory):
    """A method returns None where it needs a record that has been forgotten."""

    def __init__(self, store: Conversation | None) -> None:
        super().__init__(store)
        self._lists = Memory()

    def open(self, given: Given, texts: Mapping[str, str], tools: list[Block]) -> Sent:
        # A question is the user's own text, so it is kept only if it may change.
        kept = {
            place: text
            for place, text in texts.items()
            if not place.startswith(QUESTION) or without_clocks(text) != text
        }
        serialized, spelling = spelling_of(given.shape, tools)
        if self.get(key := digest(list(kept), list(kept.values()), spelling)) is None:
            opening = Opening(kept, copy_tools(given.shape, tools), spelling)
            self.put(key, opening, sum(map(len, kept.values())) + 4 * len(serialized))
        return Sent(key, {}, 0, 0, 0, False, 0, 0, None, 0)

    def opening_of(self, sent: Sent) -> Opening | None:
        found = self.get(sent.opening)
        return found and Opening(*found)

    def told(self, sent: Sent) -> dict[str, str] | None:
        """What the additions have made of the opening's texts."""
        if (opening := self.opening_of(sent)) is None:
            return None
        patches = sent.patches.items()
        return opening.texts | {at: apply_patch(opening.texts[at], patch) for at, patch in patches}

    def append(
        self, given: Given, start: Sent, changes: Sequence[Change], before: Sent | None
    ) -> Sent:
        """The record of `given`, which has the opening and additions of `start`, and these."""
        key, size = start.addition, start.added_size
        groups: dict[bool, list[Change]] = {}
        for change in changes:
            # Only what was in the system prompt may be sent with its authority.
            is_system = change.place.startswith(SYSTEM) and given.takes_system_message
            groups.setdefault(is_system, []).append(change)
        for is_system, group in groups.items():
            texts = word_changes(group)
            entry = [key, given.end - given.head.start, is_system, texts]
            own_size = sum(map(len, texts.values())) + WRAPPING
            key, size = digest(*entry[:3], list(texts.values())), size + own_size
            self.put(key, entry, 2 * own_size)
        opened = Opening(*self.get(start.opening)).texts.items()
        texts, lineage = given.head.texts, given.lineage
        return Sent(
            opening=start.opening,
            patches={
                at: make_patch(old, texts[at]) for at, old in opened if texts.get(at, old) != old
            },
            addition=key,
            added_size=size,
            depth=0 if before is None else before.depth + 1,
            is_sure=bool(before and before.is_sure) or (lineage.has_rivals and lineage.is_telling),
            head=lineage.head,
            size=given.size,
            time=given.trip.route.time,
            user=given.user,
        )

    def write(self, given: Given, sent: Sent) -> Request | None:
        if (opening := self.opening_of(sent)) is None:
            return None
        request, shape = given.head.with_texts(opening.texts), given.shape
        tools = shape.tools(request)
        if tools and spelling_of(shape, tools).digest != opening.spelling:
            request = shape.with_tools(request, arrange_tools(shape, tools, opening.tools))
        if not sent.addition:
            return request
        if (additions := self._additions_of(sent, 2 * given.size)) is None:
            return None
        messages = list(shape.messages(request))
        start = given.head.start + len(messages) - len(given.messages)
        for position, addition in additions:
            messages.insert(start + position, addition)
        return shape.with_messages(request, messages)

    def _additions_of(self, sent: Sent, size: int) -> list[tuple[int, Addition]] | None:
        """The newest first, each with its position."""
        key, additions = sent.addition, []
        while key and (older := self._lists.get(key)) is None:
            if (entry := self.get(key)) is None:
                return None
            key, position, is_system, texts = entry
            additions.append((position, Addition(texts, is_system=is_system)))
        additions += older if key else ()
        # The whole list moves on to the newest key, to spare the next request this walk.
        self._lists.forget(key)
        self._lists.put(sent.addition, additions, size + ENTRY_BYTES * len(additions))
        return additions
