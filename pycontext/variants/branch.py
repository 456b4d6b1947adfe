"""One variant's branch of a pass: its policies, then the cache, with no diagnosis."""

import copy
import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pycontext import _core, policies
from pycontext.base.errors import InputError
from pycontext.engine.log_input import LogInput
from pycontext.engine.log_pass import Branch
from pycontext.findings.notes import Note
from pycontext.findings.rejections import Rule
from pycontext.logs.tally import SkippedLine
from pycontext.policies.frozen import reading_with
from pycontext.policies.route import ROUTE, Memo, Route, Targets
from pycontext.policies.step import is_supported
from pycontext.variants.drafts import Draft
from pycontext.variants.entries import Entries, Entry, is_same_body, marks_in_response
from pycontext.variants.evidence import Evidence
from pycontext.variants.recipes import AS_LOGGED, Recipe, Surroundings


@dataclass
class Outcome:
    recipe: Recipe
    draft: Draft | None = None
    totals: _core.Totals = field(default_factory=_core.Totals)
    is_exact: bool = True
    cache: str = ""
    notes: Sequence[Note] = ()
    skipped: int = 0
    skipped_lines: Sequence[SkippedLine] = ()
    changed_requests: int = 0
    overhead_tokens: int = 0
    overhead_cost: float | None = 0
    summaries: int = 0
    remarks: Counter[str] = field(default_factory=Counter)
    concessions: Counter[str] = field(default_factory=Counter)
    """By what the policies gave up, the requests in which they did."""
    rejected: int = 0
    broken_rules: Counter[Rule] = field(default_factory=Counter)
    thoughts: int = 0
    evidence: Evidence = field(default_factory=Evidence)
    assumptions: list[tuple[Callable[[], object], object]] = field(default_factory=list)
    """Each fact about the log that the policies were built on, with the way to ask for it again."""

    @property
    def is_stale(self) -> bool:
        return any(ask() != answer for ask, answer in self.assumptions)

    @property
    def hit_rate(self) -> float:
        return self.totals.hit_tokens / max(self.totals.tokens, 1)

    @property
    def cost(self) -> float | None:
        prompts, overhead = self.totals.cost if self.totals.requests else None, self.overhead_cost
        return None if prompts is None or overhead is None else prompts + overhead

    @property
    def uncached_tokens(self) -> int:
        return self.totals.tokens - self.totals.hit_tokens + self.overhead_tokens

    @property
    def price(self) -> float:
        """What it is ranked by."""
        return self.uncached_tokens if self.cost is None else self.cost

    def is_refused(self, base: "Outcome") -> bool:
        """A malformed request that the log has too is no fault of the variant."""
        return Rule.BOUND_THINKING in self.broken_rules or bool(
            self.broken_rules - base.broken_rules
        )

    def change_from(self, base: "Outcome") -> float | None:
        """A variant whose requests the provider or the template rejects would only seem cheap."""
        is_alike = self.totals.requests == base.totals.requests
        is_alike &= self is base or not self.is_refused(base)
        is_alike &= (self.cost is None) == (base.cost is None)
        return self.price / base.price - 1 if is_alike and base.price else None


class VariantBranch(Branch[Outcome]):
    def __init__(
        self,
        log: LogInput,
        entries: Entries,
        outcome: Outcome,
        around: Surroundings,
        targets: Targets,
        leaders: dict[type, policies.StableFirst],
    ) -> None:
        super().__init__(log)
        self._entries = entries
        self._outcome = outcome
        self._targets = targets
        steps = [step for step in outcome.recipe.steps if step.name != AS_LOGGED]
        self._steps = [
            partial(_checked, step.function) if step.function else step.policy(around)
            for step in steps
        ]
        if self._steps and isinstance(first := self._steps[0], policies.StableFirst):
            first.leader = leaders.setdefault(type(first), first)
        self._policy = policies.compose(*self._steps)
        self._batch = _core.Batch()
        self._replay = _core.Replay(self.models.cache_of, self.models.prices.find)
        self._replay.since = log.calendar.counted_from

    def rewrite(self, entry: Entry, memo: Memo) -> None:
        """`memo` has what other variants have worked out for this entry."""
        record, outcome = entry.record, self._outcome
        if entry.body and not is_same_body(body := self._rewritten(entry, memo), entry.body):
            record = entry.wrap(body)
            outcome.changed_requests += entry.is_counted
            entry.sent.append(body)
        elif entry.body:
            entry.sent.append(entry.body)
        self._entries.add(self._batch, entry, record)
        if outcome.draft is not None and entry.is_counted:
            outcome.draft.add(entry, record)

    def policy(self, fed: object) -> _core.Batch:
        """All that was rewritten since the last time."""
        batch, self._batch = self._batch, _core.Batch()
        self.reject(batch.skipped)
        return batch

    def add(self, calls: _core.CallBatch) -> None:
        self._replay.add(calls)

    def snapshot(self) -> Outcome:
        models, outcome, by_model = self.models, self._outcome, self._replay.by_model
        caches = [(models.rules_of(*key), totals.requests) for key, totals in by_model.items()]
        has_capacity = models.rule_book.capacity is not None
        outcome.notes, outcome.is_exact = self.notes(
            self._replay.notes, caches, {}, has_capacity=has_capacity
        )
        outcome.totals = sum(by_model.values(), _core.Totals())
        outcome.cache = models.cache_name(by_model)
        outcome.skipped, outcome.skipped_lines = self.skipped, self.skipped_lines
        compactions = (step for step in self._steps if isinstance(step, policies.Compact))
        outcome.remarks = sum((step.remarks for step in compactions), Counter())
        found = self._replay.rejections
        outcome.rejected, outcome.thoughts = found.requests, found.thoughts
        counts = zip(map(Rule, _core.REJECTIONS), found.by_rule, strict=True)
        outcome.broken_rules = Counter({rule: one.requests for rule, one in counts if one.requests})
        return outcome

    def _rewritten(self, entry: Entry, memo: Memo) -> Any:
        request = entry.request
        self._entries.current = entry
        time = None if request.time is None else request.time / 1e6
        route = Route(self._targets, request.model, request.provider, time, entry.shape, memo=memo)
        token = ROUTE.set(route)
        try:
            body = self._policy(entry.body or {})
        except Exception as error:
            where = request.location
            place = f"{self._outcome.recipe}, on line {where.line} of {self.log.file_of(where)}"
            if isinstance(error, InputError):
                raise InputError(f"{place}: {error}") from error
            raise InputError(f"{place}, failed: {error!r}") from error
        finally:
            ROUTE.reset(token)
        if route.listeners:
            route.hear(marks_in_response(entry.record))
        if route.remarks and entry.is_counted:
            self._outcome.concessions.update(route.remarks)
        return body


def _checked(function: policies.Policy, body: policies.Request) -> policies.Request:
    """Runs the user's own function on a copy, since other variants have yet to read the body."""
    with reading_with(None):
        new = function(copy.deepcopy(body))
    json.dumps(new)
    if not is_supported(new):
        raise InputError("it returned no valid request")
    return new
