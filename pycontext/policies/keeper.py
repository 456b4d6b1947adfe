"""Keeps one conversation within its budget."""

from collections.abc import Callable
from dataclasses import dataclass

from pycontext.base.errors import InputError
from pycontext.policies import sizes, triggers
from pycontext.policies.budget import Budget
from pycontext.policies.compaction import fingerprint
from pycontext.policies.compactor import Compactor, Plan
from pycontext.policies.history import History
from pycontext.policies.markers import usual_rules
from pycontext.policies.masking import Mask
from pycontext.policies.messages import NOTES, NOTES_END, Request, is_anthropic, tool_name
from pycontext.policies.notes import Pin
from pycontext.policies.store import READ_TOOL, Conversation, checked_store, read_result_tool
from pycontext.policies.summaries import Remark, Summariser, extractive, remembering
from pycontext.policies.tail import with_tail
from pycontext.policies.tools import TrimTools
from pycontext.policies.triggers import Trigger

# Every edit loses the cache behind it, so for size alone one waits until this much has been added.
GROWTH_BETWEEN_EDITS = 0.1
ASK_FOR_COMPACTION = ("compact_at", "share:history", "share:documents")


@dataclass(frozen=True)
class Action:
    name: str
    """One of "mask", "compact", "trim-tools" and "pin"."""
    because: list[Trigger]
    tokens_before: int
    tokens_after: int
    remarks: list[Remark]


@dataclass(frozen=True)
class Fitted:
    request: Request
    tokens: int
    actions: list[Action]
    """What was done for this request. What was done earlier still holds."""
    unmet: list[Trigger]
    """The shares and thresholds that are exceeded all the same."""


class BudgetError(InputError):
    """`request` is the smallest valid one that was reached, and has `tokens`."""

    def __init__(self, message: str, request: Request, tokens: int) -> None:
        super().__init__(message)
        self.request = request
        self.tokens = tokens


class Keeper:
    """Give `fit` the whole request before each call, and send the one that it returns.

    It masks first and compacts only if that is not enough. With a `store`, it adds the tool that
    reads a result back. If the history is not the one that it has seen, it starts afresh.
    """

    def __init__(
        self, budget: Budget, store: Conversation | None = None, summarise: Summariser = extractive
    ) -> None:
        self._budget = budget
        self._store = checked_store(store)
        self._mask = Mask(pinned=budget.pinned, store=store)
        self._compactor = Compactor(
            remembering(summarise), budget.document_tags, budget.pinned, store
        )
        self._pin = Pin(summarise, store)
        self._trim = TrimTools()
        self._measure = _measurer(budget.model)
        self._start()

    def _start(self) -> None:
        self._seen: list[int] = []
        self._masked_turns = 0
        self._plan = Plan()
        self._is_trimmed = self._is_pinned = False
        self._handled = 0
        """The messages whose signs of trouble have been acted on."""
        self._tokens_after_edit: int | None = None

    def __call__(self, request: Request) -> Request:
        return self.fit(request).request

    def fit(
        self, request: Request, *, quality: float | None = None, missed_instruction: bool = False
    ) -> Fitted:
        """`quality` is the caller's own score of the last answer. Raises BudgetError."""
        budget, history = self._budget, History(request)
        prints = list(map(fingerprint, history.messages[: history.end]))
        if prints[: len(self._seen)] != self._seen:
            self._start()
        new, self._seen = history.messages[len(self._seen) :], prints
        fitting = _Fitting(lambda: self._view(history), self._measure)

        missed = list(triggers.missed_instruction(new))
        missed += [Trigger("missed_instruction", "the caller said so")] * missed_instruction
        if missed and budget.triggers.missed_instruction and not self._is_pinned:
            self._is_pinned = True
            fitting.record("pin", missed)
        self._for_trouble_and_size(history, fitting, self._trouble(history, quality))
        self._to_the_limit(history, fitting)
        unmet = list(triggers.of_size(fitting.request, fitting.tokens, budget))
        return Fitted(fitting.request, fitting.tokens, fitting.actions, unmet)

    def _trouble(self, history: History, quality: float | None) -> list[Trigger]:
        budget, recent = self._budget, history.messages[self._handled :]
        found = [
            *triggers.repetition(recent, budget.triggers.repetition),
            *triggers.useless_retrieval(recent, budget),
        ]
        least = budget.triggers.quality_below
        if quality is not None and least is not None and quality < least:
            found.append(Trigger("quality", f"the score was {quality:g}, under {least:g}"))
        if found:
            self._handled = history.end
        return found

    def _for_trouble_and_size(
        self, history: History, fitting: "_Fitting", trouble: list[Trigger]
    ) -> None:
        budget = self._budget

        def of_size() -> list[Trigger]:
            return list(triggers.of_size(fitting.request, fitting.tokens, budget))

        if not self._is_trimmed and (tools := [t for t in of_size() if t.name == "share:tools"]):
            self._is_trimmed = True
            fitting.record("trim-tools", tools)
        last = self._tokens_after_edit
        is_due = last is None or fitting.tokens >= last + GROWTH_BETWEEN_EDITS * budget.window
        sized = [t for t in of_size() if is_due and t.name not in ("share:system", "share:tools")]
        if not trouble and not sized:
            return
        self._mask_all_but(budget.keep, history, fitting, trouble + sized)
        reasons = [each for each in trouble if each.name != "useless_retrieval"]
        if reasons := reasons + [each for each in of_size() if each.name in ASK_FOR_COMPACTION]:
            self._compact_all_but(budget.keep, history, fitting, reasons)
        is_over = any(each.name not in ("share:system", "share:tools") for each in of_size())
        self._tokens_after_edit = fitting.tokens if is_over and fitting.actions else None

    def _to_the_limit(self, history: History, fitting: "_Fitting") -> None:
        limit = self._budget.limit
        for keep in dict.fromkeys((self._budget.keep, 1)):
            for step in (self._mask_all_but, self._compact_all_but, self._compact_all_but):
                if fitting.tokens > limit:
                    over = Trigger("limit", f"{fitting.tokens:,} tokens are over {limit:,}")
                    step(keep, history, fitting, [over])
        if fitting.tokens > limit:
            sizes_of = triggers.parts(fitting.request, self._budget).most_common()
            listed = ", ".join(f"{name} ~{size:,}" for name, size in sizes_of if size)
            message = (
                f"the request cannot be brought under {limit:,} tokens: "
                f"it has {fitting.tokens:,} ({listed})"
            )
            raise BudgetError(message, fitting.request, fitting.tokens)

    def _mask_all_but(
        self, keep: int, history: History, fitting: "_Fitting", why: list[Trigger]
    ) -> None:
        self._masked_turns = max(self._masked_turns, len(history) - keep)
        fitting.record("mask", why)

    def _compact_all_but(
        self, keep: int, history: History, fitting: "_Fitting", why: list[Trigger]
    ) -> None:
        if history:
            masked = self._masked(history)
            self._plan, done = self._compactor.compacted(self._plan, masked, len(history), keep)
            fitting.record("compact", why, done.remarks)

    def _masked(self, history: History) -> History:
        if not self._masked_turns:
            return history
        return History(self._mask.up_to(history, self._masked_turns, at_once=False))

    def _view(self, history: History) -> Request:
        request = history.with_messages(self._compactor.applied(self._plan, self._masked(history)))
        if self._is_trimmed:
            request = self._trim(request)
        tools = request.get("tools")
        if self._store is not None and tools and READ_TOOL not in map(tool_name, tools):
            request["tools"] = [read_result_tool(anthropic=is_anthropic(request)), *tools]
        notes = self._pin.text(history) if self._is_pinned else ""
        return with_tail(request, f"{NOTES}{notes}{NOTES_END}", usual_rules) if notes else request


class _Fitting:
    """The request as it stands, and what has been done to it."""

    def __init__(self, view: Callable[[], Request], measure: Callable[[Request], int]) -> None:
        self._view = view
        self._measure = measure
        self.request = view()
        self.tokens = measure(self.request)
        self.actions: list[Action] = []

    def record(
        self, name: str, because: list[Trigger], remarks: list[Remark] | None = None
    ) -> None:
        if (request := self._view()) != self.request:
            tokens = self._measure(request)
            self.actions.append(Action(name, because, self.tokens, tokens, remarks or []))
            self.request, self.tokens = request, tokens


def _measurer(model: str | None) -> Callable[[Request], int]:
    if model is None:
        return sizes.request_tokens
    from pycontext.base.settings import Settings
    from pycontext.tokens.counters import Counters, total_tokens

    counter = Counters(Settings(model=model)).for_model("")
    return lambda request: total_tokens(counter, request)
