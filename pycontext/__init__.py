"""Token accounting and prefix-cache analysis for LLM applications."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pycontext.base.errors import InputError
    from pycontext.commands.analyze import analyze
    from pycontext.commands.comparison import Comparison
    from pycontext.commands.count import Count, count
    from pycontext.commands.diff import Diff, diff
    from pycontext.commands.export import Export, export
    from pycontext.commands.simulate import Simulation, simulate
    from pycontext.linter.result import Lint
    from pycontext.linter.run import lint
    from pycontext.logs.recorder import record
    from pycontext.probes.compare import compare
    from pycontext.probes.probe import probe, summariser
    from pycontext.probes.result import RecallProbe, RecordProbe
    from pycontext.report.html import write_html
    from pycontext.report.recall_charts import write_plot
    from pycontext.runtime.serve import serve
    from pycontext.sections.result import Analysis

__all__ = [
    "Analysis",
    "Comparison",
    "Count",
    "Diff",
    "Export",
    "InputError",
    "Lint",
    "RecallProbe",
    "RecordProbe",
    "Simulation",
    "analyze",
    "compare",
    "count",
    "diff",
    "export",
    "lint",
    "probe",
    "record",
    "serve",
    "simulate",
    "summariser",
    "write_html",
    "write_plot",
]

# Each loads on first use, so that a commit hook does not wait for the rest.
_HOMES = {
    "commands.analyze": ["analyze"],
    "commands.comparison": ["Comparison"],
    "commands.count": ["Count", "count"],
    "commands.diff": ["Diff", "diff"],
    "commands.export": ["Export", "export"],
    "sections.result": ["Analysis"],
    "commands.simulate": ["Simulation", "simulate"],
    "base.errors": ["InputError"],
    "linter.result": ["Lint"],
    "linter.run": ["lint"],
    "logs.recorder": ["record"],
    "probes.compare": ["compare"],
    "probes.probe": ["probe", "summariser"],
    "probes.result": ["RecallProbe", "RecordProbe"],
    "report.html": ["write_html"],
    "report.recall_charts": ["write_plot"],
    "runtime.serve": ["serve"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
