"""Token accounting and prefix-cache analysis for LLM applications."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pycontext.analysis.analyze import analyze
    from pycontext.analysis.compare import compare
    from pycontext.analysis.comparison import Comparison
    from pycontext.analysis.count import Count, count
    from pycontext.analysis.diff import Diff, diff
    from pycontext.analysis.result import Analysis
    from pycontext.analysis.simulate import Simulation, simulate
    from pycontext.errors import InputError
    from pycontext.linter.result import Lint
    from pycontext.linter.run import lint
    from pycontext.report.html import write_html

__all__ = [
    "Analysis",
    "Comparison",
    "Count",
    "Diff",
    "InputError",
    "Lint",
    "Simulation",
    "analyze",
    "compare",
    "count",
    "diff",
    "lint",
    "simulate",
    "write_html",
]

# Each loads on first use, so that a commit hook does not wait for the rest.
_HOMES = {
    "analysis.analyze": ["analyze"],
    "analysis.compare": ["compare"],
    "analysis.comparison": ["Comparison"],
    "analysis.count": ["Count", "count"],
    "analysis.diff": ["Diff", "diff"],
    "analysis.result": ["Analysis"],
    "analysis.simulate": ["Simulation", "simulate"],
    "errors": ["InputError"],
    "linter.result": ["Lint"],
    "linter.run": ["lint"],
    "report.html": ["write_html"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
