"""Draws a chart: as inline SVG whose colours follow the page's theme, or as a picture."""

import io
import re
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from pycontext.sections.blocks import COLOURS, Chart

STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pycontext",
    "font.size": 10,
    "text.parse_math": False,
    "date.converter": "concise",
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


def draw_picture(chart: Chart, subject: object, **save_options: Any) -> bytes:
    picture = io.BytesIO()
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(9, 2.9), layout="constrained")
        chart.draw(figure.subplots(), subject)
        if chart.has_legend_at_side:
            figure.legend(loc="outside right upper")
        else:
            figure.legend(loc="outside upper left", ncols=6)
        figure.savefig(picture, **save_options)
    return picture.getvalue()


def draw_svg(chart: Chart, subject: object) -> str:
    metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    svg = draw_picture(chart, subject, format="svg", transparent=True, metadata=metadata).decode()
    svg = svg[svg.index("<svg") :]
    svg = re.sub(r' (width|height|xmlns|xmlns:xlink)="[^"]*"', "", svg, count=4)
    for name, colour in COLOURS.items():
        svg = svg.replace(colour, f"var(--{name.replace(' ', '-')})")
    return svg
