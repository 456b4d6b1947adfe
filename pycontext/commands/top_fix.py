"""Replays the fix for what costs a log most, where a policy can make it."""

from pycontext.base.errors import InputError
from pycontext.engine.models import Models
from pycontext.logs.sources import Source
from pycontext.sections.result import Analysis, Replay

SAMPLE_BYTES = 16 << 20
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


def replay_of(variant: str, sources: list[Source], models: Models) -> Replay | None:
    """None for a pipe, which cannot be read again, and where the policy changes nothing."""
    from pycontext.variants.recipes import AS_LOGGED, parse
    from pycontext.variants.replay import Replayer

    if not all(source.rereadable for source in sources):
        return None
    replayer = Replayer(sources, models, most_bytes=SAMPLE_BYTES)
    try:
        before, after = replayer.outcomes([parse(AS_LOGGED), parse(variant)])
    except InputError:
        return None  # The analysis stands without it, as on a machine with no room to write.
    old, new = before.replayed, after.replayed
    if not after.changed_requests or new.requests != old.requests:
        return None
    is_sample = replayer.survey.is_sample
    return Replay(
        variant,
        new.requests,
        is_sample,
        new.is_exact,
        old.hit_rate,
        new.hit_rate,
        old.cost,
        new.cost,
    )
