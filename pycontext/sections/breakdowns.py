"""Where the context goes: by conversation, tool, time and group."""

import difflib
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pycontext import _core
from pycontext.base.formatting import iso_time
from pycontext.sections.figures import Share, Tokens

CONVERSATIONS_LISTED = 200
GROUPS_LISTED = 1000

FileOf = Callable[[_core.Location], str]


@dataclass(frozen=True)
class Conversation(Share):
    id: int
    file: str
    line: int
    last_prompt_tokens: int
    amplification: float
    """Tokens billed over the size of the last prompt."""
    results_overtake_at: int | None
    """The first turn whose tool results are larger than its tool definitions."""
    first_turn: int
    turns: list[Tokens]


@dataclass(frozen=True)
class Turn:
    turn: int
    conversations: int
    mean: Tokens


@dataclass(frozen=True)
class Conversations:
    count: int
    amplification: float
    results_overtake_in: int
    results_overtake_at: int | None
    """The median turn, over the conversations in which they do."""
    by_turn: list[Turn]
    costliest: list[Conversation]


@dataclass(frozen=True)
class Tool:
    name: str
    offered: int
    """In how many requests."""
    definition_tokens: int
    """Over the whole log."""
    calls: int
    errors: int
    result_tokens: int
    """Each result once, however often it was sent."""
    mean_result_tokens: int | None
    largest_result_tokens: int | None


@dataclass(frozen=True)
class UnknownTool:
    name: str
    calls: int
    nearest: str | None


@dataclass(frozen=True)
class Documents:
    tokens: Tokens
    """The part of each bucket that is documents."""
    share: float


@dataclass(frozen=True)
class Period(Share):
    start: str | int
    """A time in UTC, or without times the number of a request, from 0."""


@dataclass(frozen=True)
class Deployment:
    time: str | None
    request: int
    file: str
    line: int
    changed: str
    """Either "system" or "tools"."""
    path: str
    broken_requests: int
    lost_tokens: int
    lost_cost: float | None
    interrupted_conversations: int
    avoidable_tokens: int
    """What a gradual roll-out would have saved."""


@dataclass(frozen=True)
class Timeline:
    unit: str
    """Either "seconds" or "requests"."""
    width: int
    periods: list[Period]
    deployments: list[Deployment]


@dataclass(frozen=True)
class Group(Share):
    value: str | None
    """None for the requests that lack the field."""


def conversations_of(
    found: _core.Conversations, total_tokens: int, file_of: FileOf
) -> Conversations:
    def listed(each: _core.Conversation) -> Conversation:
        return Conversation(
            *Share.values_of(each.totals),
            id=each.id,
            file=file_of(each.first),
            line=each.first.line,
            last_prompt_tokens=each.last_prompt,
            amplification=each.totals.tokens / max(each.last_prompt, 1),
            results_overtake_at=each.overtaken_at,
            first_turn=each.first_turn,
            turns=list(map(Tokens.from_buckets, each.turns)),
        )

    overtakes = found.overtaking_turns
    return Conversations(
        count=len(found),
        amplification=total_tokens / max(found.last_prompts, 1),
        results_overtake_in=len(overtakes),
        results_overtake_at=statistics.median_low(overtakes) if overtakes else None,
        by_turn=[
            Turn(turn, count, Tokens.from_buckets([round(n / count) for n in each.buckets]))
            for turn, each in enumerate(found.by_turn, 1)
            if (count := each.conversations)
        ],
        costliest=list(map(listed, found.costliest(CONVERSATIONS_LISTED))),
    )


def tools_of(uses: dict[str, _core.ToolUse]) -> tuple[list[Tool], list[UnknownTool]]:
    """Those that were offered, costliest first; and those that were called and never offered."""
    unknown = {name: use for name, use in uses.items() if use.calls_not_offered and not use.offered}
    tools = [
        Tool(
            name,
            use.offered,
            use.definition_tokens,
            use.calls,
            use.errors,
            use.result_tokens,
            round(use.result_tokens / use.results) if use.results else None,
            use.largest_result if use.results else None,
        )
        for name, use in uses.items()
        if name not in unknown
    ]
    real = {tool.name.lower(): tool.name for tool in tools if tool.offered}

    def nearest(name: str) -> str | None:
        return next(
            (real[each] for each in difflib.get_close_matches(name.lower(), real, 1, 0.4)), None
        )

    return (
        sorted(tools, key=lambda each: -(each.definition_tokens + each.result_tokens)),
        sorted(
            (UnknownTool(n, use.calls, nearest(n)) for n, use in unknown.items()),
            key=lambda each: -each.calls,
        ),
    )


def documents_of(buckets: Sequence[int], total_tokens: int) -> Documents:
    return Documents(Tokens.from_buckets(buckets), sum(buckets) / max(total_tokens, 1))


def timeline_of(found: _core.Timeline, conversations: int, file_of: FileOf) -> Timeline:
    is_timed = bool(found.by_second.totals)
    periods = found.by_second if is_timed else found.by_request
    return Timeline(
        unit="seconds" if is_timed else "requests",
        width=periods.width,
        periods=[
            Period(*Share.values_of(each), iso_time(start * 10**6) if is_timed else start)
            for start, each in periods.totals.items()
        ],
        deployments=[
            Deployment(
                None if each.time is None else iso_time(each.time // 10**6 * 10**6),
                each.request_index,
                file_of(each.location),
                each.location.line,
                each.section,
                each.path,
                each.broken.requests,
                each.broken.lost_tokens,
                each.broken.lost_cost,
                each.interrupted,
                each.interrupted_tokens,
            )
            for each in found.deployments
            # A change that stays within one conversation of many is that conversation's own.
            if each.spans_conversations or (conversations == 1 and each.requests > 1)
        ],
    )


def groups_of(slices: dict[str | None, _core.Totals], shown: Callable[[str], str]) -> list[Group]:
    largest = sorted(slices.items(), key=lambda item: -item[1].tokens)[:GROUPS_LISTED]
    return [Group(*Share.values_of(each), value and shown(value)) for value, each in largest]
