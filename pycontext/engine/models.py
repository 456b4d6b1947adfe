"""The counter, cache rules and prices that go with each model name."""

from collections.abc import Iterable
from functools import cache

from pycontext import _core
from pycontext.base.settings import Settings
from pycontext.caches.prices import Find, PriceBook, listed_window
from pycontext.caches.rules import RuleBook
from pycontext.findings.privacy import masked
from pycontext.tokens.counters import Counters, count_call


class Models:
    def __init__(
        self, settings: Settings, *, is_chat: bool = True, expect_much: bool = False
    ) -> None:
        self.settings = settings
        self.rule_book = RuleBook(settings)
        self.rules_of = cache(self.rule_book.for_model)
        self.prices = PriceBook(settings)
        self._counters = Counters(settings, is_chat=is_chat, expect_much=expect_much)

    def shown(self, text: str) -> str:
        """Text from the log, as a report may have it."""
        return masked(text) if self.settings.mask else text

    def cache_name(self, models: Iterable[str]) -> str:
        names = {self.rules_of(model).name for model in models}
        return names.pop() if len(names) == 1 else "mixed"

    def counter_of(self, name: str) -> _core.Counter:
        rules = self.rules_of(name)
        return self._counters.for_model(
            name,
            separates_parts=rules.needs_markers,
            drops_old_reasoning=rules.flag("drops_old_reasoning"),
        )

    def window_of(self, name: str) -> int | None:
        own: int | None = self.rules_of(name).values.get("context_window")
        return own or self._counters.window_of(name) or listed_window(name)

    def cache_of(self, name: str) -> tuple[str, Find]:
        rules = self.rules_of(name)
        as_json = rules.with_values(context_window=self.window_of(name)).as_json()
        return as_json, self.prices.for_model(name, rules)

    def call_counter(self) -> _core.CallCounter:
        return _core.CallCounter(
            lambda name: (self.counter_of(name), self.rules_of(name).flag("keeps_output"))
        )

    def count_one(self, batch: _core.Batch) -> _core.Call:
        return count_call(self.counter_of(batch.requests[0].model), batch)

    def compare_prompts(self, earlier: _core.Request, later: _core.Request) -> _core.Excerpt:
        return _core.Excerpt(*(self.counter_of(side.model).text(side) for side in (earlier, later)))
