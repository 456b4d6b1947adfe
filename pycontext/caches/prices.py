"""Prices of prompt tokens: the user's own, or else those that `genai-prices` bundles."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

from pycontext import _core
from pycontext.base import units
from pycontext.base.errors import InputError
from pycontext.base.model_names import first_row, matches
from pycontext.base.settings import Settings
from pycontext.caches.rules import Rules

KEYS = {
    "input": "input_mtok",
    "read": "cache_read_mtok",
    "write": "cache_write_mtok",
    "long_write": "cache_write_1h_mtok",
}
BEDROCK_NAME = re.compile(r"(^|/)([a-z-]+\.)?[a-z]+\.[a-z]")
# No provider is listed for these, which saves the half second that the list takes to load.
SELF_HOSTED = "qwen* | llama* | smollm*"
YEAR_9000 = 221_845_392_000

Find = Callable[[int | None], list[_core.Price]]


class PriceBook:
    def __init__(self, settings: Settings) -> None:
        self._own: dict[str, dict[str, float]] = {}
        for pattern, table in settings.prices.items():
            prices = {key.replace("-", "_"): value for key, value in table.items()}
            if not {"input", "read"} <= prices.keys() <= {*KEYS, "output"}:
                raise InputError(
                    f"prices.{pattern} needs input and read, and may have write, long-write and "
                    "output, in dollars per million tokens"
                )
            self._own[pattern] = {
                k: units.amount(f"prices.{pattern}.{k}", v) for k, v in prices.items()
            }

    def for_model(self, name: str, rules: Rules) -> Find:
        if own := first_row(self._own, name):
            price = _price(0, own, rules)
            return lambda _: [price]
        return partial(_list_prices, name, rules)

    def of_a_call(self, name: str, read: int, written: int) -> float | None:
        """The cost of an uncached call. A user's price for output defaults to that for input."""
        if own := first_row(self._own, name):
            return float(read * own["input"] + written * own.get("output", own["input"])) / 1e6
        listed = (model := _listed_model(name)) and model.get_prices(datetime.now(UTC))
        if not listed or listed.input_mtok is None or listed.output_mtok is None:
            return None
        return (
            read * _tier_price(listed.input_mtok, read)
            + written * _tier_price(listed.output_mtok, read)
        ) / 1e6


def listed_window(name: str) -> int | None:
    window: int | None = getattr(_listed_model(name), "context_window", None)
    return window


def _price(above: int, given: dict[str, float], rules: Rules) -> _core.Price:
    plain = given["input"]
    write = given.get("write", plain * rules.values.get("write_factor", 1))
    long_write = given.get("long_write", plain * rules.values.get("long_write_factor", 1))
    # A listed model with no price for reads gives no discount.
    per_million = (plain, given.get("read", plain), write, long_write)
    return _core.Price(above, *(price / 1e6 for price in per_million))


def _list_prices(name: str, rules: Rules, microseconds: int | None) -> list[_core.Price]:
    if (model := _listed_model(name)) is None:
        return []
    seconds = None if microseconds is None else min(max(microseconds / 1e6, 0), YEAR_9000)
    listed = model.get_prices(
        datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    )
    fields = {key: getattr(listed, field, None) for key, field in KEYS.items()}
    known = {key: price for key, price in fields.items() if price is not None}
    if "input" not in known:
        return []
    if rules.name == "anthropic" and "write" not in known and "read" in known:
        known["write"] = known["input"]  # Amazon's own models have markers but no premium.
    starts = {0} | {tier.start for price in known.values() for tier in getattr(price, "tiers", [])}
    return [
        _price(start, {key: _tier_price(price, start) for key, price in known.items()}, rules)
        for start in sorted(starts)
    ]


def _tier_price(price: Any, start: int) -> float:
    tiers = [tier.price for tier in getattr(price, "tiers", []) if tier.start <= start]
    return float(tiers[-1] if tiers else getattr(price, "base", price))


@cache
def _listed_model(name: str) -> Any:
    if not name or matches(name, SELF_HOSTED):
        return None

    from genai_prices import Usage, calc_price

    for reference, provider in _spellings(name):
        with suppress(LookupError):
            return calc_price(Usage(input_tokens=0), reference, provider_id=provider).model
    return None


def _spellings(name: str) -> Iterator[tuple[str, str | None]]:
    owner, _, bare = name.rpartition("/")
    if BEDROCK_NAME.search(name):
        yield bare, "aws"
    yield name, None
    # Any other owner is a hub account, whose model is self-hosted or priced by a reseller.
    if owner.rpartition("/")[2] in (
        "models",
        "anthropic",
        "openai",
        "google",
        "gemini",
        "deepseek",
    ):
        yield bare, None
        yield bare.replace(".", "-"), None
