"""Rewrites a log under some policies, and runs each new log through the counter and the cache."""

import copy
import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pycontext import _core, policies
from pycontext.base.errors import InputError
from pycontext.engine.log_pass import LogPass, run_pass
from pycontext.engine.models import Models
from pycontext.findings.notes import notes_of_pass
from pycontext.findings.text_changes import name_change
from pycontext.logs.records import Entry, called_in_response, read_entries
from pycontext.logs.scanning import Scanner, SkippedLine, Skips
from pycontext.logs.sources import Source, find_sources
from pycontext.policies.history import is_supported
from pycontext.policies.summaries import Summariser, Task, extractive
from pycontext.policies.tools import called_tools
from pycontext.sections.figures import Note
from pycontext.tokens.counters import total_tokens
from pycontext.variants.recipes import Recipe, Step, Surroundings

# Each has a copy of the log on disk until it has been replayed.
RECIPES_AT_ONCE = 6
REQUESTS_STUDIED = 5000


@dataclass(frozen=True)
class Replayed:
    requests: int = 0
    input_tokens: int = 0
    hit_tokens: int = 0
    cost: float | None = None
    """None unless every request has a price."""
    is_exact: bool = True
    cache: str = ""
    notes: Sequence[Note] = ()
    rejected: Sequence[SkippedLine] = ()

    @property
    def hit_rate(self) -> float:
        return self.hit_tokens / max(self.input_tokens, 1)


@dataclass
class Outcome:
    recipe: Recipe
    replayed: Replayed = field(default_factory=Replayed)
    changed_requests: int = 0
    overhead_tokens: int = 0
    overhead_cost: float | None = 0
    summaries: int = 0
    remarks: Counter[str] = field(default_factory=Counter)

    @property
    def cost(self) -> float | None:
        prompts, overhead = self.replayed.cost, self.overhead_cost
        return None if prompts is None or overhead is None else prompts + overhead

    @property
    def uncached_tokens(self) -> int:
        return self.replayed.input_tokens - self.replayed.hit_tokens + self.overhead_tokens

    @property
    def price(self) -> float:
        """What it is ranked by."""
        return self.uncached_tokens if self.cost is None else self.cost

    def change_from(self, base: "Outcome") -> float | None:
        """A variant whose requests the template rejects would only seem cheap."""
        is_alike = self.replayed.requests == base.replayed.requests
        is_alike &= (self.cost is None) == (base.cost is None)
        return self.price / base.price - 1 if is_alike and base.price else None


@dataclass(frozen=True)
class Survey:
    """What must be known of the whole log before any of it is rewritten."""

    models: Counter[str]
    unsupported: int
    abridged: int
    volatile: list[str]
    skips: Skips
    is_sample: bool


@contextmanager
def private_folder() -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="pycontext-") as folder:
            yield Path(folder)
    except OSError as error:
        raise InputError(
            f"cannot write a rewritten log in {tempfile.gettempdir()}: {error.strerror}"
        ) from error


def rereadable(source: Source, folder: Path) -> Source:
    if source.rereadable:
        return source
    with source.open_raw() as given, tempfile.NamedTemporaryFile(dir=folder, delete=False) as kept:
        shutil.copyfileobj(given, kept)
    (on_disk,) = find_sources(kept.name)
    return replace(on_disk, name=source.name, format=source.format, convert=source.convert)


class Replayer:
    """With `most_bytes` it takes only the start of the log."""

    def __init__(
        self,
        sources: list[Source],
        models: Models,
        summarise: Summariser | None = None,
        most_bytes: int | None = None,
    ) -> None:
        self.sources = sources
        self._models = models
        self._summarise = summarise and cache(summarise)
        self._most_bytes = most_bytes
        self._as_logged: Replayed | None = None
        self._model = ""
        """That of the request in hand, which its body need not name."""

    def _entries(self, scanner: Scanner | None = None) -> Iterator[Entry]:
        size = 0
        scanner = scanner or Scanner(self.sources, self._models.settings.store_bytes // 2)
        with closing(read_entries(scanner)) as entries:
            for entry in entries:
                self._model = entry.model
                yield entry
                size += entry.size
                if self._most_bytes is not None and size > self._most_bytes:
                    return

    @cached_property
    def survey(self) -> Survey:
        scanner = Scanner(self.sources, self._models.settings.store_bytes // 2)
        layout = policies.StableFirst()
        models: Counter[str] = Counter()

        unsupported = abridged = size = 0
        for index, entry in enumerate(self._entries(scanner)):
            models[entry.model] += 1
            abridged += entry.is_abridged
            size += entry.size
            if entry.body is None or not is_supported(entry.body):
                unsupported += 1
            elif index < REQUESTS_STUDIED:
                layout.study(entry.body)
        is_sample = self._most_bytes is not None and size > self._most_bytes
        return Survey(models, unsupported, abridged, layout.volatile, scanner.skips, is_sample)

    @cached_property
    def _called_tools(self) -> set[str]:
        called: set[str] = set()
        for entry in self._entries():
            if entry.body is not None and is_supported(entry.body):
                called |= {*called_tools(entry.body), *called_in_response(entry.record)}
        return called

    def outcomes(
        self, recipes: Sequence[Recipe], keep: Callable[[Outcome, Path], None] | None = None
    ) -> Iterator[Outcome]:
        """`keep` gets each rewritten log, just before it is deleted."""
        for start in range(0, len(recipes), RECIPES_AT_ONCE):
            outcomes = [Outcome(each) for each in recipes[start : start + RECIPES_AT_ONCE]]
            with private_folder() as folder:
                paths = [folder / f"{index}.jsonl" for index in range(len(outcomes))]
                self._rewrite(outcomes, paths)
                for outcome, path in zip(outcomes, paths, strict=True):
                    outcome.replayed = self._replayed(path, is_changed=outcome.changed_requests > 0)
                    if keep is not None:
                        keep(outcome, path)
                    yield outcome

    def _replayed(self, path: Path, *, is_changed: bool) -> Replayed:
        if is_changed or self._as_logged is None:
            replayed = run_pass(self._models, find_sources(path), None, _count)
            if is_changed:
                return replayed
            self._as_logged = replayed
        return self._as_logged

    def check(self, recipe: Recipe) -> None:
        """Raises InputError for a parameter that cannot be used."""
        self._steps(Outcome(recipe))

    def _steps(self, outcome: Outcome) -> list[tuple[Step, policies.Policy]]:
        around = Surroundings(
            rules_of=lambda name: self._models.rules_of(self._model or name),
            summarise=lambda task: self._summary(task, outcome),
            volatile=lambda: self.survey.volatile,
            called_tools=lambda: self._called_tools,
            window=self.window,
            document_tags=tuple(tag.strip("<>") for tag in self._models.settings.document_tags),
        )
        return [(step, step.policy(around)) for step in outcome.recipe.steps]

    def window(self) -> int:
        name = self.survey.models.most_common(1)[0][0]
        self._models.counter_of(name)
        if (window := self._models.window_of(name)) is None:
            raise InputError("the model's window is not known: give one, as in compact:window=32k")
        return window

    def _summary(self, task: Task, outcome: Outcome) -> str:
        outcome.summaries += 1
        if self._summarise is None:
            return extractive(task)
        if not isinstance(answer := self._summarise(task), str):
            return answer  # The policy says what is wrong with it.
        counter = self._models.counter_of(self._model)
        answered = [*task.messages, {"role": "assistant", "content": answer}]
        read = total_tokens(counter, {"messages": task.messages})
        written = max(
            total_tokens(counter, {"messages": answered, "add_generation_prompt": False}) - read, 0
        )
        outcome.overhead_tokens += read + written
        price = self._models.prices.of_a_call(self._model, read, written)
        outcome.overhead_cost = (
            None
            if price is None or outcome.overhead_cost is None
            else outcome.overhead_cost + price
        )
        return answer

    def _rewrite(self, outcomes: list[Outcome], paths: list[Path]) -> None:
        recipes = [self._steps(each) for each in outcomes]
        with ExitStack() as stack:
            files = [stack.enter_context(path.open("wb", 1 << 20)) for path in paths]
            for entry in self._entries():
                is_rewritten = is_supported(entry.body)
                for outcome, steps, file in zip(outcomes, recipes, files, strict=True):
                    line = entry.with_body(_rewritten(entry, steps)) if is_rewritten else None
                    outcome.changed_requests += line is not None
                    file.writelines((line or entry.as_logged(), b"\n"))
        for outcome, steps in zip(outcomes, recipes, strict=True):
            compactions = (policy for _, policy in steps if isinstance(policy, policies.Compact))
            for policy in compactions:
                outcome.remarks += policy.remarks


def _rewritten(entry: Entry, steps: list[tuple[Step, policies.Policy]]) -> Any:
    body: Any = entry.body
    for step, policy in steps:
        where = f"{step}, on line {entry.line} of {entry.file}"
        try:
            # Other variants are yet to read what the user's own function might change.
            new = policy(body if step.function is None else copy.deepcopy(body))
            if step.function is not None:
                json.dumps(new)
        except InputError as error:
            raise InputError(f"{where}: {error}") from error
        except Exception as error:
            raise InputError(f"{where}, failed: {error!r}") from error
        if (
            step.function is not None
            and (found := policies.problems(new))
            and not policies.problems(body)
        ):
            raise InputError(f"{where}, returned no valid request: {found[0]}")
        body = new
    return body


def _count(log: LogPass) -> Replayed:
    models = log.models
    analysis = _core.Analysis(models.cache_of, name_change, set(), models.settings.store_bytes)
    with closing(log.calls()) as batches:
        for calls in batches:
            analysis.add(calls, False)
    by_model = analysis.totals_by_model
    totals = list(by_model.values())
    caches = [(models.rules_of(name), each.requests) for name, each in by_model.items()]
    has_capacity = models.rule_book.capacity is not None
    notes, is_exact = notes_of_pass(log, analysis.remarks, caches, has_capacity=has_capacity)
    is_priced = totals and all(each.money.requests == each.requests for each in totals)
    names = {rules.name for rules, _ in caches}
    return Replayed(
        requests=sum(each.requests for each in totals),
        input_tokens=sum(sum(each.ledger.buckets) for each in totals),
        hit_tokens=sum(each.ledger.hit for each in totals),
        cost=sum(each.money.paid for each in totals) if is_priced else None,
        is_exact=is_exact,
        cache=names.pop() if len(names) == 1 else "mixed",
        notes=notes,
        rejected=log.skipped_lines,
    )
