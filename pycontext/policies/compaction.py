"""The policy that compacts a history whenever it fills most of the window."""

from collections import Counter, deque
from collections.abc import Collection, Sequence

from pycontext.base import units
from pycontext.base.repeats import once_for_each_value
from pycontext.policies import sizes
from pycontext.policies.compactor import Compaction, Compactor, Plan
from pycontext.policies.history import History
from pycontext.policies.messages import Message, Request, as_text, calls_of, results_of, text_of
from pycontext.policies.store import Conversation, checked_store
from pycontext.policies.summaries import Summariser, extractive, remembering

PLANS_KEPT = 2000
ROUNDS_KEPT = 1000
# A round that could not get below the threshold is not tried again until this much has been added.
GROWTH_BETWEEN_ROUNDS = 0.1


def fingerprint(message: Message) -> int:
    """The same wherever its markers are."""
    results = (text_of(each.content) for each in results_of(message))
    calls = ((each.name, as_text(each.arguments)) for each in calls_of(message))
    return hash((message.get("role"), text_of(message.get("content")), *results, *calls))


@once_for_each_value
def _size_and_fingerprint(message: Message) -> tuple[int, int]:
    return sizes.message_tokens(message), fingerprint(message)


class Compact:
    """At `threshold` of the `window`, summarises tool results, then old turns, then documents.

    Give it the whole history each time. It remembers each round, so the compacted start stays the
    same until the next. `rounds` says what the latest ones did. The last `keep` turns stay whole.
    """

    def __init__(
        self,
        window: int,
        threshold: float = 0.7,
        keep: int = 3,
        summarise: Summariser = extractive,
        *,
        document_tags: Sequence[str] = (),
        pinned: Collection[str] = (),
        store: Conversation | None = None,
    ) -> None:
        self._window = units.count("window", window)
        self._threshold = units.share("threshold", threshold)
        self._keep = units.count("keep", keep)
        self._compactor = Compactor(
            remembering(summarise), document_tags, pinned, checked_store(store)
        )
        self._plans: dict[int, tuple[Plan, int]] = {}
        self.rounds: deque[Compaction] = deque(maxlen=ROUNDS_KEPT)
        self.remarks: Counter[str] = Counter()

    def __call__(self, request: Request) -> Request:
        """It goes through the history turn by turn, as it would have when each was the latest."""
        history = History(request)
        messages = history.messages
        limit = self._threshold * self._window - sizes.request_tokens({**request, "messages": []})
        plan, size, floor, key, done = Plan(), 0, 0.0, 0, 0
        for turn in range(len(history)):
            # A request ends ahead of an answer, so that is where a round takes place.
            answers = (at for at in history.turn(turn) if messages[at].get("role") == "assistant")
            for end in (next(answers, history.end), *[history.end] * (turn == len(history) - 1)):
                for message in messages[done:end]:
                    added, own = _size_and_fingerprint(message)
                    size += added
                    key = hash((key, added, own))
                if end > done and size >= max(limit, floor):
                    before, (plan, size) = size, self._after_round(key, plan, request, end)
                    floor = size + GROWTH_BETWEEN_ROUNDS * self._window if size < before else floor
                done = max(done, end)
        return history.with_messages(self._compactor.applied(plan, history))

    def _after_round(self, key: int, plan: Plan, request: Request, end: int) -> tuple[Plan, int]:
        if (found := self._plans.pop(key, None)) is None:
            then = History({**request, "messages": request["messages"][:end]})
            plan, done = self._compactor.compacted(plan, then, len(then), self._keep)
            found = plan, self._compactor.size(plan, then)
            self.rounds += [done] * bool(done.stages)
            self.remarks.update(each.kind for each in done.remarks)
            if len(self._plans) >= PLANS_KEPT:
                del self._plans[next(iter(self._plans))]
        self._plans[key] = found
        return found
