"""Standing rules and facts, in a block at the start of the history or at its end."""

from functools import lru_cache

from pycontext.base import units
from pycontext.policies.history import NOTES, NOTES_END, History, count_protected, user_messages
from pycontext.policies.markers import RulesOf, default_rules
from pycontext.policies.sizes import tokens
from pycontext.policies.store import Conversation, check_store
from pycontext.policies.summaries import Summariser, Task, extractive, run_summariser
from pycontext.policies.tail import append_tail
from pycontext.shapes import Request

CACHED_MESSAGES = 4096
MAX_TOKENS_PER_MESSAGE = 200


class _NoteTaker:
    """Notes come from the user's own words only, since a tool's result could plant a rule."""

    def __init__(
        self,
        summarise: Summariser = extractive,
        store: Conversation | None = None,
        rules_of: RulesOf = default_rules,
    ) -> None:
        def extract(text: str) -> list[str]:
            task = Task("notes", text, "", min(MAX_TOKENS_PER_MESSAGE, tokens(text)))
            return [line.strip("-* ") for line in run_summariser(summarise, task).splitlines()]

        self._extract = lru_cache(CACHED_MESSAGES)(extract)
        self._store = check_store(store)
        self._rules_of = rules_of

    def _list_notes(self, history: History, turns: int, *lifetimes: str) -> str:
        """The store's notes with these lifetimes, and those from the first `turns`."""
        said = user_messages(history.shape, history.messages[: history.start_of(turns)])
        notes = self._store.notes(*lifetimes) if self._store else []
        for text in filter(None, map(history.shape.text, said)):
            notes += self._extract(text)
        return "\n".join(f"- {note}" for note in dict.fromkeys(filter(None, notes)))


class Notes(_NoteTaker):
    """Puts the notes after the system prompt, where no other policy drops them.

    A new note loses the cached history, so notes are taken `stride` turns at a time. They go in as
    the user's words, not as instructions. A `store`'s notes are added to them; those that last only
    for this turn go at the end.
    """

    def __init__(
        self,
        stride: int = 6,
        summarise: Summariser = extractive,
        store: Conversation | None = None,
        rules_of: RulesOf = default_rules,
    ) -> None:
        self._stride = units.count("stride", stride)
        super().__init__(summarise, store, rules_of)

    def __call__(self, request: Request) -> Request:
        history = History(request)
        messages, turns = list(history.messages), history.old_turns(1, self._stride)
        if text := self._list_notes(history, turns, "durable", "conversation"):
            notes = history.shape.user_message(f"{NOTES}{text}{NOTES_END}")
            messages.insert(count_protected(history.shape, messages), notes)
        request = history.with_messages(messages)
        for_turn = self._list_notes(history, 0, "turn")
        return append_tail(request, for_turn, self._rules_of) if for_turn else request


class Pin(_NoteTaker):
    """Puts the notes after the newest message. Every call pays for them, but the cache stays."""

    def __call__(self, request: Request) -> Request:
        return self.append_notes(request, History(request))

    def append_notes(self, request: Request, history: History) -> Request:
        if not (text := self._list_notes(history, max(len(history) - 1, 0))):
            return {**request}
        return append_tail(request, f"{NOTES}{text}{NOTES_END}", self._rules_of)
