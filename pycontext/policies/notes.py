"""Standing rules and facts, in a block at the start of the history or at its end."""

from functools import lru_cache

from pycontext.base import units
from pycontext.policies.history import History, is_protected, own_words
from pycontext.policies.markers import RulesOf, usual_rules
from pycontext.policies.messages import NOTES, NOTES_END, Request, text_of
from pycontext.policies.sizes import tokens
from pycontext.policies.store import Conversation, checked_store
from pycontext.policies.summaries import Summariser, Task, answer_of, extractive
from pycontext.policies.tail import with_tail

MESSAGES_KEPT = 4096
TOKENS_FOR_A_MESSAGE = 200


class _Taker:
    """Notes come from the user's own words only, since a tool's result could plant a rule."""

    def __init__(self, summarise: Summariser) -> None:
        def of_text(text: str) -> list[str]:
            task = Task("notes", text, "", min(TOKENS_FOR_A_MESSAGE, tokens(text)))
            return [line.strip("-* ") for line in answer_of(summarise, task).splitlines()]

        self._of_text = lru_cache(MESSAGES_KEPT)(of_text)

    def notes(self, history: History, turns: int) -> list[str]:
        said = filter(None, map(own_words, history.messages[: history.start_of(turns)]))
        texts = filter(None, (text_of(each.get("content")) for each in said))
        return [note for text in texts for note in self._of_text(text)]


def _listed(notes: list[str]) -> str:
    return "\n".join(f"- {each}" for each in dict.fromkeys(filter(None, notes)))


class Notes:
    """Puts them behind the instructions, where no other policy drops them.

    Each new note loses the cached history, so they are taken `stride` turns at a time. They go in
    as the user's words, and not as instructions. A `store`'s notes are added to them; those that
    last only for this turn go at the end.
    """

    def __init__(
        self,
        stride: int = 6,
        summarise: Summariser = extractive,
        store: Conversation | None = None,
        rules_of: RulesOf = usual_rules,
    ) -> None:
        self._stride = units.count("stride", stride)
        self._taker = _Taker(summarise)
        self._store = checked_store(store)
        self._rules_of = rules_of

    def __call__(self, request: Request) -> Request:
        history, store = History(request), self._store
        messages = list(history.messages)
        stored = store.notes("durable", "conversation") if store else []
        if text := _listed(stored + self._taker.notes(history, history.old_turns(1, self._stride))):
            start = next(
                (at for at, m in enumerate(messages) if not is_protected(m)), len(messages)
            )
            messages.insert(start, {"role": "user", "content": f"{NOTES}{text}{NOTES_END}"})
        request = history.with_messages(messages)
        passing = _listed(store.notes("turn")) if store else ""
        return with_tail(request, passing, self._rules_of) if passing else request


class Pin:
    """Puts them behind the newest message. They are paid for on every call, and break nothing."""

    def __init__(
        self,
        summarise: Summariser = extractive,
        store: Conversation | None = None,
        rules_of: RulesOf = usual_rules,
    ) -> None:
        self._taker = _Taker(summarise)
        self._store = checked_store(store)
        self._rules_of = rules_of

    def text(self, history: History) -> str:
        stored = self._store.notes() if self._store else []
        return _listed(stored + self._taker.notes(history, max(len(history) - 1, 0)))

    def __call__(self, request: Request) -> Request:
        text = self.text(History(request))
        return (
            with_tail(request, f"{NOTES}{text}{NOTES_END}", self._rules_of) if text else {**request}
        )
