"""Token accounting and prefix-cache analysis for LLM applications."""

from pycontext.analysis.analyze import analyze
from pycontext.analysis.count import Count, count
from pycontext.analysis.diff import Diff, diff
from pycontext.analysis.result import Analysis
from pycontext.analysis.simulate import Simulation, simulate
from pycontext.errors import InputError
from pycontext.report.html import write_html

__all__ = [
    "Analysis",
    "Count",
    "Diff",
    "InputError",
    "Simulation",
    "analyze",
    "count",
    "diff",
    "simulate",
    "write_html",
]
