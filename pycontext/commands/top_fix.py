"""Replays the fix for what costs a log most, where a policy can make it."""

from pycontext.base.errors import InputError
from pycontext.engine.log_input import LogInput
from pycontext.engine.models import Models
from pycontext.logs.formats.reader import Log
from pycontext.sections.result import Analysis, Replay

WORTH_A_REPLAY = 0.01
OF_ORDER = ("tool-order", "key-order")
OF_A_VALUE = ("timestamp", "identifier", "counter", "content-order")


def variant_for(result: Analysis, section: str) -> str | None:
    """`section` is where the costliest break stands."""
    if result.from_usage:
        return None  # A replay would have only a part of each prompt.
    top = result.breaks[0] if result.breaks else None
    lost = top.lost_tokens if top else 0
    if max(lost, result.misses.expired) < WORTH_A_REPLAY * result.tokens.total:
        return None
    if top is None or result.misses.expired > lost:
        return "markers:lifetime=long" if result.cache.name in ("anthropic", "openai") else None
    if top.cause == "breakpoint":
        return "stable-first+markers"
    is_movable = top.cause in OF_A_VALUE and section == "system"
    return "stable-first" if is_movable or top.cause in OF_ORDER else None


def replay_of(variant: str, logs: list[Log], models: Models) -> Replay | None:
    """On the start of the logs. None where the policy changes nothing."""
    from pycontext.variants.recipes import AS_LOGGED, parse
    from pycontext.variants.replay import Replayer

    sample = LogInput([log.again() for log in logs], models, "sample")
    try:
        old, new = Replayer(logs, models).replay(
            sample, lambda _: [parse(AS_LOGGED), parse(variant)]
        )
    except InputError:
        return None  # The analysis stands without it.
    if not new.changed_requests or new.totals.requests != old.totals.requests:
        return None
    is_sample = sample.scanner.is_cut_short or any(log.source.is_start_cut for log in logs)
    figures = old.hit_rate, new.hit_rate, old.cost, new.cost
    return Replay(variant, new.totals.requests, is_sample, new.is_exact, *figures)
