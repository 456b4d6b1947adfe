"""The hit rate and cost over time, and the deployments that broke the cache."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pycontext.base.formatting import iso_time
from pycontext.sections.blocks import COLOURS, Chart, Table, set_rate_axis
from pycontext.sections.figures import Share
from pycontext.sections.section import Report, Run, Section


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


def measure(run: Run) -> dict[str, object]:
    found = run.core.timeline
    is_timed = bool(found.by_second.totals)
    periods = found.by_second if is_timed else found.by_request
    timeline = Timeline(
        unit="seconds" if is_timed else "requests",
        width=periods.width,
        periods=[
            Period(*Share.values_of(totals), iso_time(start * 10**6) if is_timed else start)
            for start, totals in periods.totals.items()
        ],
        deployments=[
            Deployment(
                time=None if change.time is None else iso_time(change.time // 10**6 * 10**6),
                request=change.request_index,
                file=run.log.file_of(change.location),
                line=change.location.line,
                changed=change.section,
                path=change.path,
                broken_requests=change.broken.requests,
                lost_tokens=change.broken.lost_tokens,
                lost_cost=change.broken.lost_cost,
                interrupted_conversations=change.interrupted,
                avoidable_tokens=change.interrupted_tokens,
            )
            for change in found.deployments
            # A change that reaches only one conversation of many is not a deployment.
            if change.spans_conversations
            or (len(run.core.conversations) == 1 and change.requests > 1)
        ],
    )
    return {"timeline": timeline}


def tabulate_deployments(report: Report) -> Table:
    rows = [
        [
            deployment.time or f"line {deployment.line}",
            deployment.changed,
            f"{deployment.broken_requests:,}",
            report.tokens(deployment.lost_tokens),
            report.dollars(deployment.lost_cost),
            report.tokens(deployment.avoidable_tokens),
        ]
        for deployment in report.result.timeline.deployments
    ]
    return Table(["Deployment", "changed", "broke", "lost", "cost", "avoidable"], rows)


def draw_timeline(axes: Any, report: Report) -> None:
    def position(start: str | int) -> datetime | int:
        return datetime.fromisoformat(start) if isinstance(start, str) else start

    timeline = report.result.timeline
    is_timed = timeline.unit == "seconds"
    starts = [position(period.start) for period in timeline.periods]
    rates = [period.hit_rate for period in timeline.periods]
    axes.plot(starts, rates, ".-", color=COLOURS["accent"], label="hit rate", clip_on=False)
    for number, deployment in enumerate(timeline.deployments):
        label = None if number else "deployment"
        if (when := deployment.time if is_timed else deployment.request) is not None:
            axes.axvline(position(when), color=COLOURS["bad"], ls="--", linewidth=1, label=label)
    set_rate_axis(axes)
    axes.set_xlabel("time (UTC)" if is_timed else "request")
    costs = [period.cost for period in timeline.periods]
    if None not in costs:
        money = axes.twinx()
        money.plot(starts, costs, color=COLOURS["tools"], linewidth=1, label="cost")
        money.set(ylim=(0, None), ylabel="dollars a period")
        money.grid(visible=False)
        money.tick_params(right=False)


CHART = Chart("Hit rate over time", draw_timeline)
PAGE = """
{% if result.timeline.periods[1:] %}
<h2>Over time</h2>
{{ chart(CHART) }}
{% endif %}
{{ table(tabulate_deployments(report)) }}
"""

SECTION = Section(
    measure, details={30: lambda report: [tabulate_deployments(report)]}, page={70: PAGE}
)
