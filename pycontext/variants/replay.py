"""Replays a log under several variants at once, in one reading of it."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import cache, cached_property, partial
from itertools import chain
from typing import NamedTuple, TypeVar

from pycontext import _core
from pycontext.base.errors import InputError
from pycontext.base.memory import MemoryLimitError
from pycontext.caches.models import Models
from pycontext.engine.log_input import LogInput, Progress, read_in_order, weight_of
from pycontext.engine.log_pass import COPIES_OF_TEXT, Pass
from pycontext.findings.notes import Limit
from pycontext.logs.formats.reader import Log
from pycontext.policies.frozen import Frozen, reading_with
from pycontext.policies.route import Memo, targets_of
from pycontext.policies.stable_first import StableFirst
from pycontext.policies.summaries import Summariser, Task, extractive
from pycontext.tokens.counters import total_tokens
from pycontext.variants.branch import Outcome, VariantBranch
from pycontext.variants.drafts import Draft
from pycontext.variants.entries import Entries, Entry
from pycontext.variants.evidence import tally_evidence
from pycontext.variants.recipes import Recipe, Surroundings
from pycontext.variants.survey import Survey
from pycontext.variants.turns import Turns, Watcher

T = TypeVar("T")
Plan = Callable[[bool], list[Recipe]]
"""Gives the recipes to try, once it is known whether any of the log's caches takes markers."""


class _Chunk(NamedTuple):
    entries: list[Entry]
    position: int
    weight: int


class Replayer:
    """Some policies are built on facts of the whole log, such as the tools that it calls.

    So it holds the log's start in memory, takes those facts from there, and goes on surveying as it
    replays. Only if the rest changes a fact is the log read again, for the variants that used it.
    """

    def __init__(
        self,
        logs: list[Log],
        models: Models,
        summarise: Summariser | None = None,
        progress: Progress | None = None,
        new_draft: Callable[[], Draft | None] = lambda: None,
        *,
        counts_evidence: bool = False,
    ) -> None:
        self.logs = logs
        self.models = models
        self.survey = Survey(wants_calls=False)
        self.limits: dict[Limit, int] = {}
        self._summarise = summarise and cache(logs[0].run.guard.exempting()(summarise))
        self._targets = targets_of(models)
        self._progress = progress
        self._new_draft = new_draft
        self._counts_evidence = counts_evidence
        self._is_surveyed = self._wants_calls = False

    @property
    def has_markers(self) -> bool:
        return any(self.models.rules_of(name).needs_markers for name in self.survey.models)

    def outcomes(self, plan: Plan) -> list[Outcome]:
        self._wants_calls = any(recipe.uses("used-tools") for recipe in plan(False))
        outcomes = self._within_memory(plan)
        sound = [outcome for outcome in outcomes if not outcome.is_stale]
        done = [outcome.recipe for outcome in sound]
        if not (left := [recipe for recipe in plan(self.has_markers) if recipe not in done]):
            return outcomes
        return sound + self._within_memory(lambda _: left)

    def replay(self, log: LogInput, plan: Plan, on_turn: Watcher | None = None) -> list[Outcome]:
        """One pass, with a branch for each recipe."""
        if not self._is_surveyed:
            self.survey = Survey(wants_calls=self._wants_calls)
        entries = Entries(log.scanner, self.models)
        frozen = Frozen(self.models.settings.store_bytes // 4)
        with closing(log.batches()) as batches, reading_with(frozen):
            chunks = (self._surveyed(log, entries, batch) for batch in batches)
            start = self._start_of(chunks)
            leaders, recipes = dict[type, StableFirst](), plan(self.has_markers)
            outcomes = [Outcome(recipe, self._new_draft()) for recipe in recipes]
            branches = [self._branch(log, entries, outcome, leaders) for outcome in outcomes]
            tally = partial(
                tally_evidence, [outcome.evidence for outcome in outcomes], self.models.masker
            )
            turns = Turns(self.models.settings.store_bytes // 2, tally, on_turn)
            with closing(Pass(log, branches)) as log_pass:
                for chunk in chain(_drained(start), chunks):
                    frozen.make_room(chunk.weight)
                    _rewrite(chunk.entries, branches, frozen)
                    log_pass.feed(None, chunk.weight)
                    for entry in chunk.entries if self._counts_evidence else ():
                        file = log.file_of(entry.request.location)
                        # A malformed call, which the provider would refuse, shows no next step.
                        with suppress(TypeError, AttributeError, RecursionError):
                            turns.add(entry, file, chunk.weight // len(chunk.entries))
                    log.show_progress(chunk.position)
                log_pass.snapshot()
        self.limits = turns.limits()
        if not self._is_surveyed and not outcomes[0].totals.requests:
            raise branches[0].nothing_usable()
        self._is_surveyed = True
        return outcomes

    def window(self) -> int:
        name = self.survey.models.most_common(1)[0][0] if self.survey.models else ""
        if (window := self.models.window_of(name)) is None:
            raise InputError("the model's window is not known: give one, as in compact:window=32k")
        return window

    def _within_memory(self, plan: Plan) -> list[Outcome]:
        """Each variant has a cache of its own. If they do not all fit, it takes half at a time."""
        try:
            return read_in_order(
                self.logs, self.models, lambda log: self.replay(log, plan), self._progress
            )
        except MemoryLimitError:
            recipes = plan(self.has_markers)
            if len(recipes) == 1:
                raise
        _core.trim_memory()
        first, second = recipes[: len(recipes) // 2], recipes[len(recipes) // 2 :]
        return self._within_memory(lambda _: first) + self._within_memory(lambda _: second)

    def _surveyed(self, log: LogInput, entries: Entries, batch: _core.Batch) -> _Chunk:
        log.guard.make_room(COPIES_OF_TEXT * weight_of(batch))
        found = list(entries.of(batch.requests))
        if not self._is_surveyed:
            self.survey.add([entry for entry in found if entry.is_counted])
        return _Chunk(found, log.position, weight_of(batch))

    def _start_of(self, chunks: Iterator[_Chunk]) -> deque[_Chunk]:
        start: deque[_Chunk] = deque()
        room = 0 if self._is_surveyed else self.models.settings.store_bytes // 2
        while room > 0 and (chunk := next(chunks, None)):
            start.append(chunk)
            room -= chunk.weight
        return start

    def _branch(
        self, log: LogInput, entries: Entries, outcome: Outcome, leaders: dict[type, StableFirst]
    ) -> VariantBranch:
        def assumed(ask: Callable[[], T]) -> Callable[[], T]:
            def answer() -> T:
                outcome.assumptions.append((ask, found := ask()))
                return found

            return answer

        around = Surroundings(
            summarise=lambda task: self._summary(task, entries.current, outcome),
            called_tools=assumed(lambda: set(self.survey.called_tools)),
            window=assumed(self.window),
            volatile=assumed(lambda: self.survey.lines.confirmed_patterns),
            document_tags=tuple(tag.strip("<>") for tag in self.models.settings.document_tags),
        )
        return VariantBranch(log, entries, outcome, around, self._targets, leaders)

    @cached_property
    def _summary_models(self) -> Models:
        """The pass's own counters are in use on other threads."""
        return Models(self.models.settings)

    def _summary(self, task: Task, entry: Entry, outcome: Outcome) -> str:
        outcome.summaries += entry.is_counted
        if self._summarise is None or not entry.is_counted:
            return extractive(task)
        with reading_with(None):
            answer = self._summarise(task)
        if not isinstance(answer, str):
            return answer  # The policy says what is wrong with it.
        counter = self._summary_models.counter_of(model := entry.request.model)
        answered = [*task.messages, {"role": "assistant", "content": answer}]
        read = total_tokens(counter, {"messages": task.messages})
        written = max(
            total_tokens(counter, {"messages": answered, "add_generation_prompt": False}) - read, 0
        )
        outcome.overhead_tokens += read + written
        price = self.models.prices.of_a_call(model, read, written)
        outcome.overhead_cost = (
            None
            if price is None or outcome.overhead_cost is None
            else outcome.overhead_cost + price
        )
        return answer


def _rewrite(entries: list[Entry], branches: list[VariantBranch], frozen: Frozen) -> None:
    """One entry at a time, while it is in the processor's cache."""
    for entry in entries:
        frozen.make_room(0)
        memo: Memo = {}
        for branch in branches:
            branch.rewrite(entry, memo)
        memo.clear()  # It refers to itself.


def _drained(items: deque[T]) -> Iterator[T]:
    """Frees each once it has been used."""
    while items:
        yield items.popleft()
