"""A result as one page that works offline."""

from importlib.resources import files
from pathlib import Path

from pycontext.base.files import StrPath, replacing
from pycontext.base.formatting import counted
from pycontext.commands.comparison import Comparison
from pycontext.probes.result import RecallProbe, RecordProbe
from pycontext.report import explanation, numbers, tables
from pycontext.report.text import harmless, visible
from pycontext.sections.result import Analysis, Example

# Shorter than this, an ending that both windows share is chance.
SHARED_ENDING = 6


def write_html(result: Analysis | Comparison | RecordProbe | RecallProbe, path: StrPath) -> None:
    """The capacity curve needs `analyze(..., capacity_curve=True)`."""
    import jinja2

    from pycontext.report import comparison, probes
    from pycontext.report.charts import draw_charts, draw_variants
    from pycontext.report.recall_charts import draw_recall

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(
            lambda name: files(__package__).joinpath(name).read_text("utf-8")
        ),
        autoescape=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # Only a file's own name is shown, since the page is made to be sent on.
    environment.filters |= {
        "harmless": harmless,
        "file_name": lambda name: harmless(Path(name).name),
    }
    helpers = {
        "say": explanation,
        "numbers": numbers,
        "tables": tables,
        "counted": counted,
        "highlight": _highlight,
    }
    if isinstance(result, Comparison):
        charts = {"variants": draw_variants(result, list(map(comparison.label, result.variants)))}
        charts |= {"recall": draw_recall(result)} if result.control else {}
        page = environment.get_template("comparison.html").render(
            result=result, charts=charts, say=comparison
        )
    elif not isinstance(result, Analysis):
        page = environment.get_template("probe.html").render(
            result=result, charts={"recall": draw_recall(result)}, say=probes
        )
    else:
        page = environment.get_template("page.html").render(
            result=result, charts=draw_charts(result), **helpers
        )
    with replacing(path) as file:
        file.write(page)


def _highlight(example: Example) -> list[tuple[str, str, str]]:
    """For each of the two texts: what comes ahead of the change, the change, and what follows."""
    old, new = example.before[example.lead :], example.after[example.lead :]
    # The windows end at different places, so the change ends where the texts first agree again.
    starts = sorted(((i, j) for i in range(len(old) + 1) for j in range(len(new) + 1)), key=sum)

    def agree(i: int, j: int) -> bool:
        return old[i : i + SHARED_ENDING] == new[j : j + SHARED_ENDING]

    ends = next(pair for pair in starts if agree(*pair))
    lead = visible(example.before[: example.lead])
    return [
        (lead, visible(text[:end]), visible(text[end:]))
        for text, end in zip((old, new), ends, strict=True)
    ]
