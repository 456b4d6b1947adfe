"""The price of each kind of token: the user's own, or else the listed one."""

from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time
from typing import Any

from pycontext._core import Price, Tariff
from pycontext.base import units
from pycontext.base.errors import InputError
from pycontext.base.model_names import first_row
from pycontext.base.settings import Settings
from pycontext.prices import listing

Rates = dict[str, float]
"""Dollars for a million tokens."""

OWN_KEYS = ("input", "read", "write", "long_write", "output")
LISTED_KEYS = {
    "input": "input_mtok",
    "read": "cache_read_mtok",
    "write": "cache_write_mtok",
    "long_write": "cache_write_1h_mtok",
    "audio": "input_audio_mtok",
    "audio_read": "cache_audio_read_mtok",
    "output": "output_mtok",
    "output_audio": "output_audio_mtok",
    "output_image": "output_image_mtok",
}
# Of the standard rates, where the list has none for a tier: by provider, and then for any.
TIER_FACTORS = {
    ("bedrock", "priority"): 1.75,
    ("anthropic", "priority"): 1.0,
    ("groq", "flex"): 1.0,
    ("", "flex"): 0.5,
    ("", "batch"): 0.5,
}
REGIONAL_FACTOR = 1.1
DEEPSEEK_PEAKS_SINCE = date(2026, 8, 17)
YEAR_9000 = 221_845_392_000


class PriceBook:
    def __init__(
        self, settings: Settings, cache_values: Callable[[str, str], Mapping[str, Any]]
    ) -> None:
        """`cache_values` gives the rules for a model and provider, which have the write factors."""
        self._cache_values = cache_values
        self._own: dict[str, Rates] = {}
        for pattern, table in settings.prices.items():
            prices = {key.replace("-", "_"): value for key, value in table.items()}
            if not {"input", "read"} <= prices.keys() <= {*OWN_KEYS}:
                raise InputError(
                    f"prices.{pattern} needs input and read, and may have write, long-write and "
                    "output, in dollars per million tokens"
                )
            self._own[pattern] = {
                k: units.amount(f"prices.{pattern}.{k}", v) for k, v in prices.items()
            }

    def find(self, tariff: Tariff, microseconds: int | None) -> list[Price]:
        """From the shortest prompts up. Empty if the price is unknown."""
        cache = self._cache_values(tariff.model, tariff.provider)
        if tariff.tier == "free":
            return [_price(0, {"input": 0, "output": 0}, cache)]
        if own := first_row(self._own, tariff.model):
            return [_price(0, _scaled(own, TIER_FACTORS.get(("", tariff.tier), 1)), cache)]
        return _listed_prices(tariff, _moment(tariff, microseconds), cache)

    def of_a_call(self, name: str, read: int, written: int) -> float | None:
        """The cost of an uncached call. A user's price for output defaults to that for input."""
        prices = self.find(Tariff("", name, "", False), None)
        if not (fitting := [price for price in prices if price.above < max(read, 1)]):
            return None
        price = fitting[-1]
        return read * price.input + written * (
            price.input if price.output is None else price.output
        )


def _moment(tariff: Tariff, microseconds: int | None) -> datetime:
    """The time at which to read the list. Its daily peaks know nothing of dates or weekends."""
    off_peak = time(12, tzinfo=UTC)
    if microseconds is None:
        return datetime.combine(datetime.now(UTC), off_peak)
    moment = datetime.fromtimestamp(min(max(microseconds / 1e6, 0), YEAR_9000), UTC)
    has_no_peak = moment.weekday() >= 5 or moment.date() < DEEPSEEK_PEAKS_SINCE
    is_recent_deepseek = tariff.provider == "deepseek" and moment.year >= DEEPSEEK_PEAKS_SINCE.year
    return datetime.combine(moment, off_peak) if is_recent_deepseek and has_no_peak else moment


def _listed_prices(tariff: Tariff, moment: datetime, cache: Mapping[str, Any]) -> list[Price]:
    if (model := listing.listed_model(tariff.provider, tariff.model)) is None:
        return []
    is_borrowed = bool(tariff.provider) and not listing.own_listing(tariff.provider, tariff.model)
    is_borrowed |= tariff.model.endswith("-latest")  # The list lags behind where these point.
    standard = model.get_prices(moment)
    tiers = (tier for price in vars(standard).values() for tier in getattr(price, "tiers", ()))
    prices = []
    for start in sorted({0, *(tier.start for tier in tiers)}):
        rates = _rates(standard, start)
        factors, is_assumed = _tier_factors(tariff, model, moment, start)
        if "input" not in rates or factors is None:
            return []
        if cache["model"] == "anthropic" and "read" in rates:
            rates.setdefault("write", rates["input"])  # Amazon's own models have no premium.
        rates = {key: rate * factors.get(key, factors["input"]) for key, rate in rates.items()}
        rates = _scaled(rates, REGIONAL_FACTOR if tariff.is_regional else 1)
        prices.append(_price(start, rates, cache, is_assumed=is_assumed or is_borrowed))
    return prices


def _tier_factors(
    tariff: Tariff, model: Any, moment: datetime, start: int
) -> tuple[Rates | None, bool]:
    """Each rate over the standard one, and whether that is taken from another date or list."""
    if not tariff.tier:
        return {"input": 1}, False
    context = dict.fromkeys(("service_tier", "speed", "processing"), tariff.tier)
    for source in filter(None, (model, listing.makers_listing(tariff.model))):
        variants = (v for v in source.price_variants or () if v.when.items() <= context.items())
        if not (days := [getattr(v.constraint, "start_date", date.min) for v in variants]):
            continue
        listed_at = max(moment, datetime.combine(min(days), time(tzinfo=UTC)))
        standard = _rates(source.get_prices(listed_at), start)
        in_tier = _rates(source.get_prices(listed_at, context), start)
        factors = {key: in_tier[key] / rate if rate else 1 for key, rate in standard.items()}
        return factors, source is not model or listed_at != moment
    usual = TIER_FACTORS.get((tariff.provider, tariff.tier), TIER_FACTORS.get(("", tariff.tier)))
    return None if usual is None else {"input": usual}, True


def _rates(listed: Any, start: int) -> Rates:
    """Those for a prompt of more than `start` tokens."""
    rates = {}
    for key, field in LISTED_KEYS.items():
        if (price := getattr(listed, field)) is not None:
            tiers = [tier.price for tier in getattr(price, "tiers", []) if tier.start <= start]
            rates[key] = float(tiers[-1] if tiers else getattr(price, "base", price))
    return rates


def _scaled(rates: Rates, factor: float) -> Rates:
    return {key: rate * factor for key, rate in rates.items()}


def _price(
    above: int, given: Rates, cache: Mapping[str, Any], *, is_assumed: bool = False
) -> Price:
    plain, output = given["input"], given.get("output", 0)
    read = given.get("read", plain)  # With no price for reads, there is no discount.
    defaults = {
        "read": read,
        "write": plain * cache.get("write_factor", 1),
        "long_write": plain * cache.get("long_write_factor", 1),
        "audio": plain,
        "audio_read": read,
        "output_audio": output,
        "output_image": output,
    }
    rates = _scaled(defaults | given, 1e-6)
    return Price(above, is_assumed, output=rates.pop("output", None), **rates)
