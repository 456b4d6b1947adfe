"""Recall with its intervals: for a page, or as a picture."""

import io
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib import ticker
from matplotlib.figure import Figure

from pycontext.base.errors import InputError
from pycontext.base.files import StrPath, replacing
from pycontext.commands.comparison import Comparison, Recall
from pycontext.probes.result import Cell, RecallProbe, RecordProbe
from pycontext.report.charts import COLOURS, LONGEST_LABEL, STYLE, TOKENS, inline, rate_axis
from pycontext.report.text import harmless

Result = RecordProbe | RecallProbe | Comparison
ON_PAPER = {
    "ink": "#565e69",
    "grid": "#dcdfe4",
    "accent": "#1768c4",
    "tools": "#d98a1f",
    "conversation": "#2f9468",
    "tool results": "#9a5bb5",
    "template": "#8c949e",
}
SERIES = ("accent", "conversation", "tool results", "tools", "template")
# Points that are closer than this share of each axis have one label.
NEAR = 0.04
PICTURES = (".png", ".svg", ".pdf")


def draw_recall(result: Result) -> str:
    with mpl.rc_context(STYLE | {"text.parse_math": False}):
        return inline(_figure(result, COLOURS))


def check_picture(path: StrPath) -> None:
    if Path(path).suffix.lower() not in PICTURES:
        raise InputError(f"a plot's name must end in {', '.join(PICTURES)}, and {path} does not")


def write_plot(result: Result, path: StrPath) -> None:
    """A probe's result, or a comparison with recall, as PNG, SVG or PDF."""
    check_picture(path)
    real = {COLOURS[name]: colour for name, colour in ON_PAPER.items()}
    style = {key: real.get(value, value) for key, value in STYLE.items()}
    picture = io.BytesIO()
    with mpl.rc_context(style | {"text.parse_math": False}):
        _figure(result, ON_PAPER).savefig(picture, format=Path(path).suffix[1:].lower(), dpi=100)
    with replacing(path) as file:
        file.buffer.write(picture.getvalue())


def _figure(result: Result, colours: Mapping[str, str]) -> Figure:
    figure = Figure(
        figsize=(9, 3.2 if isinstance(result, RecordProbe) else 4), layout="constrained"
    )
    axes = figure.subplots()
    if isinstance(result, RecordProbe):
        _cells(axes, result, colours)
    else:
        _against_cost(axes, result, colours)
    if (control := result.control) is not None and control.trials:
        rate = control.correct / control.trials
        axes.axhline(rate, color=colours["ink"], linewidth=1, linestyle=":", label="control")
    rate_axis(axes)
    axes.set(ylim=(-0.04, 1.04), ylabel="correct, with 95% interval")
    if isinstance(result, RecordProbe):
        figure.legend(loc="outside upper left", ncols=5)
    else:
        figure.legend(loc="outside right upper")
    return figure


def _bars(axes: Any, places: list[float], scores: list[Any], **style: Any) -> None:
    rates = [each.correct / each.trials for each in scores]
    below = [rate - each.low for rate, each in zip(rates, scores, strict=True)]
    above = [each.high - rate for rate, each in zip(rates, scores, strict=True)]
    axes.errorbar(places, rates, [below, above], capsize=3, elinewidth=1, **style)


def _cells(axes: Any, result: RecordProbe, colours: Mapping[str, str]) -> None:
    by_depth = result.probe == "position"
    lines: dict[str, list[Cell]] = defaultdict(list)
    for cell in (each for each in result.cells if each.trials):
        lines[f"{cell.records} records" if by_depth else f"at depth {cell.depth:.0%}"].append(cell)
    for number, (label, cells) in enumerate(lines.items()):
        places = [each.depth if by_depth else each.records for each in cells]
        _bars(
            axes,
            places,
            cells,
            marker="o",
            color=colours[SERIES[number % len(SERIES)]],
            label=label,
        )
    if by_depth:
        axes.set_xlabel("depth of the record")
        axes.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    else:
        counts = sorted({each.records for each in result.cells})
        axes.set(xscale="log", xlabel="records")
        axes.set_xticks(counts, list(map(str, counts)))
        axes.minorticks_off()


def _against_cost(axes: Any, result: RecallProbe | Comparison, colours: Mapping[str, str]) -> None:
    points: list[tuple[str, float | None, Recall | None]]
    if isinstance(result, RecallProbe):
        unit, points = (
            "tokens billed",
            [(v.name, v.billed_tokens, v.recall) for v in result.variants],
        )
    elif result.ranked_by == "cost":
        unit, points = "dollars", [(v.name, v.cost, v.recall) for v in result.variants]
    else:
        unit = "uncached tokens"
        points = [(v.name, v.uncached_tokens, v.recall) for v in result.variants]
    most = max((cost or 0 for _, cost, _ in points), default=0) or 1
    numbers: dict[tuple[float, float], list[str]] = defaultdict(list)
    for number, (name, cost, recall) in enumerate(points, 1):
        if cost is not None and recall is not None and recall.trials:
            colour = colours["accent" if recall.unbeaten else "tools"]
            label = f"{number}  {harmless(name)[:LONGEST_LABEL]}"
            label += "" if recall.unbeaten else " (beaten)"
            _bars(
                axes,
                [cost],
                [recall],
                fmt="o" if recall.unbeaten else "X",
                color=colour,
                label=label,
            )
            rate = recall.correct / recall.trials
            near = (
                at
                for at in numbers
                if abs(at[0] - cost) <= NEAR * most and abs(at[1] - rate) <= NEAR
            )
            numbers[next(near, (cost, rate))].append(str(number))
    for place, names in numbers.items():
        axes.annotate(",".join(names), place, (5, 4), textcoords="offset points", fontsize=9)
    axes.set(xlabel=unit, xlim=(0, 1.15 * most))
    if unit != "dollars":
        axes.xaxis.set_major_formatter(TOKENS)
