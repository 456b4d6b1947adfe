"""A result as one page that works offline."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from pycontext.base.files import StrPath, replacing
from pycontext.commands.comparison import Comparison
from pycontext.probes.result import RecallProbe, RecordProbe
from pycontext.report import comparison, probes, recall_charts
from pycontext.report.charts import draw_svg
from pycontext.report.text import harmless, visible
from pycontext.sections import blocks
from pycontext.sections.result import Analysis
from pycontext.sections.section import Report, list_views


def write_html(result: Analysis | Comparison | RecordProbe | RecallProbe, path: StrPath) -> None:
    """The capacity curve needs `analyze(..., capacity_curve=True)`."""
    if isinstance(result, Analysis):
        report = Report(result)
        environment = _make_environment(report, result=result, report=report)
        head = environment.get_template("head.html").render(title="Prompt and cache report")
        page = head + "".join(_render_sections(environment, report)) + "</body>\n</html>\n"
    else:
        environment = _make_environment(result, result=result, recall_charts=recall_charts)
        is_comparison = isinstance(result, Comparison)
        template = environment.get_template("comparison.html" if is_comparison else "probe.html")
        page = template.render(vars(comparison if is_comparison else probes))
    with replacing(path) as file:
        file.write(page)


def _make_environment(chart_subject: object, **names: object) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        finalize=_escape_controls,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # Only a file's own name is shown, since the page is made to be shared.
    environment.filters |= {"visible": visible, "file_name": lambda name: Path(name).name}
    environment.globals |= {**names, "draw_svg": lambda chart: draw_svg(chart, chart_subject)}
    environment.tests["a"] = lambda block, kind: isinstance(block, getattr(blocks, kind))
    environment.globals |= vars(environment.get_template("blocks.html").module)
    return environment


def _escape_controls(value: Any) -> Any:
    return harmless(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _render_sections(environment: jinja2.Environment, report: Report) -> Iterator[str]:
    for view, module in list_views("page"):
        if isinstance(view, str):
            yield environment.from_string(view).render(vars(module))
        else:
            yield environment.from_string("{{ blocks(view(report)) }}").render(view=view)
