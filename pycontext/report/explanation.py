"""The sentences that the terminal, the page and a failed test share."""

from pycontext.base.formatting import counted, rounded
from pycontext.findings.causes import Cause
from pycontext.report.numbers import dollars, figure, rate
from pycontext.report.text import harmless
from pycontext.sections.result import Analysis, Break

LONGEST_PATH = 90


def explain(found: Break, *, exact: bool) -> str:
    path = harmless(found.path)[:LONGEST_PATH]
    elsewhere = f" (+{found.places - 1} like it)" if found.places > 1 else ""
    money = "" if found.lost_cost is None else f", {dollars(found.lost_cost, exact=exact)}"
    return (
        f"{Cause(found.cause).subject} {path}{elsewhere} "
        f"broke {counted(found.requests, 'request')} "
        f"and cost {'' if exact else '~'}{rounded(found.lost_tokens)} tokens{money}."
    )


def written_at(found: Break) -> str:
    if (source := found.source) is None:
        return ""
    place = f"{harmless(source.file)}:{source.line}"
    return f"Written at {place}" if source.basis == "text" else f"Probably from {place}"


def hidden_behind(found: Break) -> str:
    listed = ", ".join(
        f"{each.cause} in {harmless(each.path)[:LONGEST_PATH]}" for each in found.hidden
    )
    return listed and f"Hidden behind it: {listed}."


def replayed(result: Analysis) -> str:
    if (found := result.replay) is None:
        return ""
    before, after = (
        rate(each, exact=found.exact) for each in (found.hit_rate_before, found.hit_rate)
    )
    costs = (dollars(each, exact=found.exact) for each in (found.cost_before, found.cost))
    money = "" if found.cost is None else f", {' to '.join(costs)}"
    sample = f" (first {found.requests:,} requests)" if found.is_sample else ""
    return f"Replayed with {found.variant}: hits {before} to {after}{money}{sample}."


def size(result: Analysis) -> str:
    skipped = f", {counted(result.skipped, 'line')} skipped" if result.skipped else ""
    total = figure(result.tokens.total, exact=result.exact)
    kind = "exact" if result.exact else "estimate"
    return f"{counted(result.requests, 'request')}, {total} prompt tokens ({kind}){skipped}"


def _is_from_usage(result: Analysis) -> bool:
    return result.from_usage is not None and result.from_usage.requests == result.requests


def no_breaks(result: Analysis) -> str:
    if result.from_usage is None:
        return "No breaks."
    return (
        "Breaks cannot be found without the text."
        if _is_from_usage(result)
        else "No breaks where the log has the text."
    )


def hit_rate(result: Analysis) -> str:
    if result.from_usage and _is_from_usage(result):
        is_known = result.from_usage.without_cache_figures < result.requests
        return rate(result.cache.hit_rate) if is_known else "unknown"
    return "at most " * result.cache.is_upper_bound + rate(
        result.cache.hit_rate, exact=result.exact
    )


def cache(result: Analysis) -> str:
    found = result.cache
    if _is_from_usage(result):
        return "as reported" + "; a floor, as cache figures are missing" * (
            found.is_floor and found.hit_tokens > 0
        )
    blocks = f", blocks of {found.block_size}" if (found.block_size or 1) > 1 else ""
    is_floor = found.is_floor and not found.is_upper_bound
    name = "several caches" if found.name == "mixed" else found.name + blocks
    return f"on {name}{'; a floor, as responses are missing' * is_floor}"


def costs(result: Analysis) -> tuple[str, str] | None:
    """What was paid, and what to set it against."""
    if (cost := result.cost) is None:
        return None
    is_known = result.exact or cost.from_usage == cost.requests
    paid, uncached = (dollars(each, exact=is_known) for each in (cost.paid, cost.without_caching))
    unpriced = result.requests - cost.requests
    rest = f" ({unpriced:,} unpriced)" if unpriced else ""
    return (
        paid,
        f"{uncached} without caching, {dollars(cost.at_best, exact=result.exact)} at best{rest}",
    )


def reported(result: Analysis) -> list[str]:
    if (found := result.reported) is None:
        return []
    line = f"Reported for {counted(found.requests, 'request')}: {found.prompt_tokens:,} tokens"
    if found.hit_rate is None:
        return [f"{line}, no cache figures"]
    simulated = found.simulated_hit_rate
    beside = "" if simulated is None else f" ({rate(simulated)} simulated)"
    lines = [f"{line}, {rate(found.hit_rate)} cached{beside}"]
    if cold := result.from_usage:
        kinds = (
            (cold.expired_requests, "came after the cache had expired", cold.expired_tokens),
            (cold.rebuilt_requests, "rebuilt the cache", cold.rebuilt_tokens),
        )
        lines += [
            f"{counted(n, 'call')} {what}: {rounded(tokens)} tokens"
            for n, what, tokens in kinds
            if n
        ]
    for worst in found.should_have_hit[:1]:
        missed = f"{found.missed_requests:,} should have hit and did not"
        lines.append(
            f"{missed}, by {rounded(found.missed_tokens)} tokens; most on line {worst.line}"
        )
    return lines


def fates(result: Analysis) -> dict[str, int]:
    """The ledger, without the reasons that took no token."""
    misses = {name.replace("_", " ").strip(): count for name, count in vars(result.misses).items()}
    return {"cached": result.cache.hit_tokens, **{name: n for name, n in misses.items() if n}}


def conversations(result: Analysis) -> str:
    found = result.conversations
    billed = f"billed {found.amplification:.1f} times their last prompts"
    text = f"{counted(found.count, 'conversation')}, {billed}."
    if found.results_overtake_at is None:
        return text
    return (
        f"{text} In {found.results_overtake_in:,} the tool results outgrow the definitions, "
        f"typically at turn {found.results_overtake_at}."
    )
