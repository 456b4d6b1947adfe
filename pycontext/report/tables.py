"""The breakdowns as rows of text, for the terminal and the page alike."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pycontext.report.numbers import dollars, figure, rate
from pycontext.report.text import harmless
from pycontext.sections.figures import Share
from pycontext.sections.result import Analysis

LONGEST_NAME = 60


@dataclass(frozen=True)
class Rows:
    headers: list[str]
    rows: list[list[str]]


def _name(text: str | None) -> str:
    return harmless(text)[:LONGEST_NAME] if text else "(none)"


def tools(result: Analysis) -> Rows:
    def shown(number: int | None) -> str:
        return "" if number is None else figure(number, exact=result.exact)

    rows = [
        [
            _name(tool.name),
            shown(tool.definition_tokens),
            f"{tool.calls:,}" if tool.calls else "never",
            f"{tool.errors:,}" if tool.errors else "",
            shown(tool.mean_result_tokens),
            shown(tool.largest_result_tokens),
        ]
        for tool in result.tools
    ]
    return Rows(["Tool", "definition", "calls", "errors", "mean result", "largest"], rows)


def unknown_tools(result: Analysis) -> Rows:
    rows = [
        [_name(each.name), f"{each.calls:,}", _name(each.nearest)] for each in result.unknown_tools
    ]
    return Rows(["No such tool", "calls", "nearest"], rows)


def _shares(title: str, named: Iterable[tuple[str, Share]], exact: bool) -> Rows:
    rows = [
        [
            name,
            f"{each.requests:,}",
            figure(each.total_tokens, exact=exact),
            rate(each.hit_rate, exact=exact),
            figure(each.lost_tokens, exact=exact),
            dollars(each.cost, exact=exact),
        ]
        for name, each in named
    ]
    return Rows([title, "requests", "tokens", "hit rate", "lost", "cost"], rows)


def models(result: Analysis) -> Rows:
    return _shares(
        "Model",
        ((f"{_name(each.name)} ({each.cache})", each) for each in result.models),
        result.exact,
    )


def groups(result: Analysis) -> list[Rows]:
    return [
        _shares(_name(field), ((_name(each.value), each) for each in found), result.exact)
        for field, found in result.groups.items()
    ]


def conversations(result: Analysis) -> Rows:
    rows = [
        [
            f"from line {each.line}",
            f"{len(each.turns):,}",
            figure(each.total_tokens, exact=result.exact),
            f"{each.amplification:.1f}x",
            rate(each.hit_rate, exact=result.exact),
            "" if each.results_overtake_at is None else f"turn {each.results_overtake_at}",
        ]
        for each in result.conversations.costliest
    ]
    return Rows(["Conversation", "turns", "tokens", "of last", "hit rate", "results lead"], rows)


def deployments(result: Analysis) -> Rows:
    rows = [
        [
            each.time or f"line {each.line}",
            each.changed,
            f"{each.broken_requests:,}",
            figure(each.lost_tokens, exact=result.exact),
            dollars(each.lost_cost, exact=result.exact),
            figure(each.avoidable_tokens, exact=result.exact),
        ]
        for each in result.timeline.deployments
    ]
    return Rows(["Deployment", "changed", "broke", "lost", "cost", "avoidable"], rows)


def shortfalls(result: Analysis) -> Rows:
    found = result.reported.should_have_hit if result.reported else []
    rows = [
        [
            f"line {e.line}",
            figure(e.simulated_tokens, exact=result.exact),
            figure(e.reported_tokens),
        ]
        for e in found
    ]
    return Rows(["Should have hit", "simulated", "reported"], rows)


def cold_calls(result: Analysis) -> Rows:
    rows = [
        [
            f"{harmless(Path(each.file).name)[-40:]}:{each.line}",
            each.kind,
            "unknown" if each.pause_seconds is None else f"{each.pause_seconds / 60:,.1f} min",
            figure(each.tokens),
        ]
        for each in (result.from_usage.cold_calls if result.from_usage else [])
    ]
    return Rows(["Cold call", "kind", "pause", "tokens"], rows)
