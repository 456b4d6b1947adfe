"""The page's charts, as inline SVG whose colours follow the page's theme. No log text enters."""

import io
import re
from collections.abc import Callable, Sized
from datetime import datetime
from typing import Any

import matplotlib as mpl
from matplotlib import dates, ticker
from matplotlib.figure import Figure

from pycontext.base.formatting import rounded
from pycontext.commands.comparison import Comparison
from pycontext.report.numbers import buckets
from pycontext.sections.result import Analysis

NAMES = [
    "ink",
    "grid",
    "accent",
    "bad",
    "system",
    "tools",
    "conversation",
    "tool results",
    "template",
    "unseen",
]
# Each stands for a CSS variable, which matplotlib cannot write itself.
COLOURS = {name: f"#0000{number:02x}" for number, name in enumerate(NAMES, 1)}
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pycontext",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "legend.frameon": False,
    "ytick.left": False,
    **dict.fromkeys(
        ["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], COLOURS["ink"]
    ),
    **dict.fromkeys(["grid.color", "axes.edgecolor"], COLOURS["grid"]),
}
LONGEST_LABEL = 50
TOKENS = ticker.FuncFormatter(lambda value, _: rounded(round(value)))


def draw_charts(result: Analysis) -> dict[str, str]:
    """Without those that would have fewer than two points."""
    wanted: dict[str, tuple[Callable[[Any, Analysis], None], Sized]] = {
        "turns": (_turns, result.conversations.by_turn),
        "time": (_time, result.timeline.periods),
        "capacity": (_capacity, result.capacity_curve or []),
    }
    charts = {}
    with mpl.rc_context(STYLE):
        for name, (draw, points) in wanted.items():
            if len(points) > 1:
                figure = Figure(figsize=(9, 2.9), layout="constrained")
                draw(figure.subplots(), result)
                figure.legend(loc="outside upper left", ncols=6)
                charts[name] = inline(figure)
    return charts


def draw_variants(result: Comparison, labels: list[str]) -> str:
    is_priced = result.ranked_by == "cost"
    sizes = [(each.cost or 0) if is_priced else each.uncached_tokens for each in result.variants]
    kinds = {
        False: ("loses nothing", "accent"),
        True: ("sends less", "tools"),
        None: ("your own", "template"),
    }
    with mpl.rc_context(STYLE | {"axes.grid.axis": "x", "text.parse_math": False}):
        figure = Figure(figsize=(9, 1 + 0.3 * len(sizes)), layout="constrained")
        axes = figure.subplots()
        for lossy, (label, colour) in kinds.items():
            if rows := [at for at, each in enumerate(result.variants) if each.lossy is lossy]:
                axes.barh(rows, [sizes[at] for at in rows], 0.7, color=COLOURS[colour], label=label)
        axes.axvline(sizes[0], color=COLOURS["ink"], linewidth=1, linestyle=":")
        axes.set_yticks(range(len(sizes)), [each[:LONGEST_LABEL] for each in labels])
        axes.invert_yaxis()
        axes.set_xlabel("dollars" if is_priced else "uncached tokens")
        if not is_priced:
            axes.xaxis.set_major_formatter(TOKENS)
        figure.legend(loc="outside upper left", ncols=3)
        return inline(figure)


def _turns(axes: Any, result: Analysis) -> None:
    turns = result.conversations.by_turn
    names = [name for name, count in buckets(result.tokens).items() if count]
    series = [[buckets(each.mean).get(name, 0) for each in turns] for name in names]
    axes.stackplot(
        [each.turn for each in turns],
        series,
        labels=names,
        colors=[COLOURS[n] for n in names],
        linewidth=0,
    )
    axes.set(xlabel="turn", ylabel="mean tokens", xmargin=0)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(TOKENS)


def _time(axes: Any, result: Analysis) -> None:
    timeline = result.timeline

    def position(start: str | int) -> datetime | int:
        return datetime.fromisoformat(start) if isinstance(start, str) else start

    starts = [position(each.start) for each in timeline.periods]
    axes.plot(
        starts,
        [each.hit_rate for each in timeline.periods],
        ".-",
        color=COLOURS["accent"],
        label="hit rate",
        clip_on=False,
    )
    for number, each in enumerate(timeline.deployments):
        label = None if number else "deployment"
        when = each.time if timeline.unit == "seconds" else each.request
        if when is not None:
            axes.axvline(
                position(when), color=COLOURS["bad"], linestyle="--", linewidth=1, label=label
            )
    rate_axis(axes)
    axes.set_xlabel("time (UTC)" if timeline.unit == "seconds" else "request")
    if timeline.unit == "seconds":
        locator = axes.xaxis.get_major_locator()
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    if all(each.cost is not None for each in timeline.periods):
        money = axes.twinx()
        money.plot(
            starts,
            [each.cost for each in timeline.periods],
            color=COLOURS["tools"],
            linewidth=1,
            label="cost",
        )
        money.set(ylim=(0, None), ylabel="dollars a period")
        money.grid(visible=False)
        money.tick_params(right=False)


def _capacity(axes: Any, result: Analysis) -> None:
    points = result.capacity_curve or []
    sizes = [each.capacity for each in points]
    axes.plot(
        sizes,
        [each.hit_rate for each in points],
        color=COLOURS["accent"],
        label="least recently used",
    )
    axes.plot(
        sizes,
        [each.optimal_hit_rate for each in points],
        "--",
        color=COLOURS["template"],
        label="perfect eviction",
    )
    axes.set(xscale="log", xlabel="capacity in tokens", xmargin=0)
    axes.xaxis.set_major_formatter(TOKENS)
    axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    rate_axis(axes)


def rate_axis(axes: Any) -> None:
    axes.set_ylim(0, 1)
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))


def inline(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(
        text,
        format="svg",
        transparent=True,
        metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]),
    )
    svg = text.getvalue()
    svg = re.sub(
        r' (width|height|xmlns|xmlns:xlink)="[^"]*"', "", svg[svg.index("<svg") :], count=4
    )
    for name, colour in COLOURS.items():
        svg = svg.replace(colour, f"var(--{name.replace(' ', '-')})")
    return svg
