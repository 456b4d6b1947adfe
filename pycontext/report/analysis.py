"""The terminal report of `analyze`, put together from its sections."""

from collections.abc import Iterator

from pycontext.sections.blocks import Block
from pycontext.sections.result import Analysis
from pycontext.sections.section import Report, list_views

SCREEN_LINES = 23
# How many breaks and pieces of advice to try, until the summary fits one screen.
FULLEST_FIRST = [(3, 2), (3, 1), (3, 0), (2, 1), (2, 0), (1, 1), (1, 0)]


def show_analysis(result: Analysis, *, details: bool = False) -> Iterator[Block]:
    report = Report(result) if details else _fit_to_screen(result)
    for part in ("summary", "details", "appendix") if details else ("summary", "appendix"):
        yield from _collect(report, part)


def _fit_to_screen(result: Analysis) -> Report:
    from pycontext.report.terminal import make_console, print_blocks

    console = make_console()
    for limits in FULLEST_FIRST:
        report = Report(result, *limits)
        with console.capture() as screen:
            print_blocks(console, _collect(report, "summary"))
        if screen.get().count("\n") <= SCREEN_LINES:
            break
    return report


def _collect(report: Report, part: str) -> Iterator[Block]:
    return (block for view, _ in list_views(part) for block in view(report))
