"""What each tool costs, and the calls to tools that do not exist."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass

from pycontext.sections.blocks import Table, short_name
from pycontext.sections.section import Report, Run, Section

LEAST_SIMILARITY = 0.4


@dataclass(frozen=True)
class Tool:
    name: str
    offered: int
    """The number of requests that define it."""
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


def find_nearest(name: str, names: list[str]) -> str:
    """As `difflib.get_close_matches`, but it skips those that a quick bound rules out."""
    from rapidfuzz import fuzz, process

    best = LEAST_SIMILARITY, ""
    matcher = difflib.SequenceMatcher(b=name)
    for other, bound, _ in process.extract(name, names, scorer=fuzz.ratio, limit=None):
        if bound / 100 + 1e-9 < best[0]:
            break
        matcher.set_seq1(other)
        best = max(best, (matcher.ratio(), other))
    return best[1]


def measure(run: Run) -> dict[str, object]:
    uses = run.core.composition.tools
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
    offered = {tool.name.lower(): tool.name for tool in tools if tool.offered}
    names = list(offered)
    unknown_tools = [
        UnknownTool(name, use.calls, offered.get(find_nearest(name.lower(), names)))
        for name, use in unknown.items()
    ]
    return {
        "tools": sorted(tools, key=lambda tool: -(tool.definition_tokens + tool.result_tokens)),
        "unknown_tools": sorted(unknown_tools, key=lambda tool: -tool.calls),
    }


def tabulate_tools(report: Report) -> Iterator[Table]:
    rows = [
        [
            short_name(tool.name),
            report.tokens(tool.definition_tokens),
            f"{tool.calls:,}" if tool.calls else "never",
            f"{tool.errors:,}" if tool.errors else "",
            "" if tool.mean_result_tokens is None else report.tokens(tool.mean_result_tokens),
            "" if tool.largest_result_tokens is None else report.tokens(tool.largest_result_tokens),
        ]
        for tool in report.result.tools
    ]
    yield Table(["Tool", "definition", "calls", "errors", "mean result", "largest"], rows)
    rows = [
        [short_name(tool.name), f"{tool.calls:,}", short_name(tool.nearest)]
        for tool in report.result.unknown_tools
    ]
    yield Table(["No such tool", "calls", "nearest"], rows)


PAGE = """
{% if result.tools or result.unknown_tools %}
{% set offered, unknown = tabulate_tools(report) %}
<h2>Tools</h2>
<p>A definition's tokens are over the whole log. A result counts once, however often it is sent.</p>
{{ table(offered, 100) }}
{{ table(unknown) }}
{% endif %}
"""

SECTION = Section(measure, details={20: tabulate_tools}, page={90: PAGE})
