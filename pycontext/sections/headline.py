"""The top of the report: the log's size, its hit rate and its cost."""

from collections.abc import Iterator
from dataclasses import dataclass

from pycontext.base.formatting import counted
from pycontext.caches.rules import builtin_table
from pycontext.sections.blocks import Block, Line
from pycontext.sections.numbers import Numbers
from pycontext.sections.section import Report, Run, Section
from pycontext.sections.usage import has_only_usage


@dataclass(frozen=True)
class Cache:
    name: str
    """It is "mixed" if the log's models have different caches."""
    block_size: int | None
    capacity: int | None
    hit_tokens: int
    hit_rate: float
    written_tokens: int
    """Written to the cache, at a higher price than plain input."""
    is_floor: bool
    """Some responses are missing, whose tokens the engine would have cached too."""
    is_upper_bound: bool
    rules_as_of: str


@dataclass(frozen=True)
class Cost:
    """Dollars for prompt tokens, over the requests whose price is known."""

    requests: int
    from_usage: int
    """The requests for which `paid` comes from reported usage, and not from the simulation."""
    paid: float
    simulated: float
    without_caching: float
    at_best: float


def measure(run: Run) -> dict[str, object]:
    models, totals, limits = run.log.models, run.totals, run.core.notes.requests
    by_model = run.core.by_model
    all_rules = [models.rules_of(name) for name in by_model]
    block_sizes = {rules.values["block_size"] for rules in all_rules if rules.is_engine}
    cache = Cache(
        name=models.cache_name(by_model),
        block_size=block_sizes.pop() if len(block_sizes) == 1 else None,
        capacity=models.rule_book.capacity,
        hit_tokens=totals.hit_tokens,
        hit_rate=totals.hit_tokens / max(totals.tokens, 1),
        written_tokens=totals.written_tokens,
        is_floor=limits["output_unknown"] + limits["without_cached"] > 0,
        is_upper_bound=any(rules.flag("is_upper_bound") for rules in all_rules),
        rules_as_of=builtin_table()["as_of"].isoformat(),
    )
    cost = Cost(
        requests=totals.priced_requests,
        from_usage=totals.priced_from_usage,
        paid=totals.paid,
        simulated=totals.simulated_cost,
        without_caching=totals.cost_without_caching,
        at_best=sum(
            min(model.cost_at_best, model.paid, model.cost_without_caching)
            for model in by_model.values()
        ),
    )
    return {"cache": cache, "cost": cost if cost.requests else None}


def describe_size(report: Report) -> str:
    result = report.result
    skipped = f", {counted(result.skipped, 'line')} skipped" if result.skipped else ""
    tokens = f"{report.tokens(result.tokens.total)} prompt tokens ({report.precision})"
    return f"{counted(result.requests, 'request')}, {tokens}{skipped}"


def describe_hits(report: Report) -> tuple[str, str]:
    """The hit rate, and where it comes from."""
    cache, usage = report.result.cache, report.result.from_usage
    if usage and has_only_usage(report):
        is_known = usage.without_cache_figures < usage.requests
        is_floor = cache.is_floor and cache.hit_tokens > 0
        basis = "as reported" + "; a floor, as cache figures are missing" * is_floor
        return f"{cache.hit_rate:.1%}" if is_known else "unknown", basis
    blocks = f", blocks of {cache.block_size}" if (cache.block_size or 1) > 1 else ""
    name = "several caches" if cache.name == "mixed" else cache.name + blocks
    rate = report.rate(cache.hit_rate)
    if cache.is_upper_bound:
        return f"at most {rate}", f"on {name}"
    return rate, f"on {name}" + "; a floor, as responses are missing" * cache.is_floor


def describe_cost(report: Report) -> tuple[str, str] | None:
    """What was paid, and what to compare it with."""
    if (cost := report.result.cost) is None:
        return None
    billed = Numbers(report.result.exact or cost.from_usage == cost.requests)
    uncached, at_best = billed.dollars(cost.without_caching), report.dollars(cost.at_best)
    unpriced = report.result.requests - cost.requests
    rest = f" ({unpriced:,} unpriced)" if unpriced else ""
    return billed.dollars(cost.paid), f"{uncached} without caching, {at_best} at best{rest}"


def show_headline(report: Report) -> Iterator[Block]:
    yield describe_size(report)
    rate, basis = describe_hits(report)
    yield Line(basis, bold_start=f"Hit rate {rate} ")
    if cost := describe_cost(report):
        yield "Prompts cost {}; {}".format(*cost)
    else:
        yield Line("Cost unknown: no price for this model; set [prices] in the config", "dim")


PAGE = """\
{% set rate, basis = describe_hits(report) %}
{% set lost = report.rate(result.misses.break_ / (result.tokens.total or 1)) %}
{% set paid, compared = describe_cost(report) or ("unknown", "no price is known for this model") %}
<p class="quiet">{{ describe_size(report) }}. Cache rules as of {{ result.cache.rules_as_of }}.</p>

<div class="cards">
<div class="card">Hit rate <strong>{{ rate }}</strong><span class="quiet">{{ basis }}</span></div>
<div class="card">Lost to breaks \
<strong>{{ "unknown" if result.from_usage and not result.breaks else lost }}</strong>
<span class="quiet">{{ report.tokens(result.misses.break_) }} tokens</span></div>
<div class="card">Cost of prompts \
<strong>{{ paid }}</strong><span class="quiet">{{ compared }}</span></div>
</div>
"""

SECTION = Section(measure, summary={10: show_headline}, page={10: PAGE})
