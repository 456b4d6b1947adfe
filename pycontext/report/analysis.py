"""The terminal report of `analyze`."""

from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from pycontext.base.formatting import counted, rounded
from pycontext.report import explanation, tables
from pycontext.report.numbers import buckets, figure, share
from pycontext.report.terminal import changed_lines, print_notes, table
from pycontext.report.text import harmless
from pycontext.sections.result import Analysis, Break, Example

SCREEN_LINES = 23
ROWS_SHOWN = 20
# How many breaks and pieces of advice to try, until the summary fits one screen.
FULLEST_FIRST = [(3, 2), (3, 1), (3, 0), (2, 1), (2, 0), (1, 1), (1, 0)]


def print_analysis(console: Console, result: Analysis, *, details: bool = False) -> None:
    everything = (len(result.breaks), len(result.advice))
    for breaks, advice in [everything] if details else FULLEST_FIRST:
        with console.capture() as screen:
            _print_summary(console, result, breaks, advice, details)
        if screen.get().count("\n") <= SCREEN_LINES:
            break
    console.file.write(screen.get())
    extra = tables.groups(result)
    if details:
        console.print("\n" + explanation.conversations(result))
        kinds = (
            tables.conversations,
            tables.tools,
            tables.unknown_tools,
            tables.deployments,
            tables.models,
            tables.shortfalls,
            tables.cold_calls,
        )
        extra = [kind(result) for kind in kinds] + extra
    for each in extra:
        _print_rows(console, each)


def _print_summary(
    console: Console, result: Analysis, breaks: int, advice: int, details: bool
) -> None:
    console.print(explanation.size(result))
    console.print(
        Text.assemble(
            (f"Hit rate {explanation.hit_rate(result)} ", "bold"), explanation.cache(result)
        )
    )
    if costs := explanation.costs(result):
        console.print("Prompts cost {}; {}".format(*costs))
    else:
        console.print(
            "Cost unknown: no price for this model; set [prices] in the config", style="dim"
        )
    for line in explanation.reported(result):
        console.print(line)
    console.print()
    if not result.breaks:
        console.print(explanation.no_breaks(result), style=None if result.from_usage else "green")
    for rank, each in enumerate(result.breaks[:breaks]):
        _print_break(console, each, result.exact, quotes=details or rank == 0)
    if rest := result.breaks[breaks:]:
        lost = "~" * (not result.exact) + rounded(sum(each.lost_tokens for each in rest))
        console.print(f"{counted(len(rest), 'smaller break')} cost {lost} tokens; see --details.")
    console.print()
    console.print(_ledger(result))
    # The breaks above say how to fix the cache.
    rest_of_advice = [
        each for each in result.advice if details or each.kind != "fix-cache" or not result.breaks
    ]
    if rest_of_advice[:advice]:
        console.print()
    for each_advice in rest_of_advice[:advice]:
        console.print(
            Text.assemble((each_advice.action, "bold"), " ", harmless(each_advice.evidence))
        )
    print_notes(console, result.notes, result.requests)
    if result.replay is not None:
        console.print(explanation.replayed(result), style="bold")


def _ledger(result: Analysis) -> Table:
    halves = []
    for title, counts in (("Prompt", buckets(result.tokens)), ("Cache", explanation.fates(result))):
        half = table(title, "tokens", "share")
        for name, count in counts.items():
            half.add_row(name, figure(count, exact=result.exact), share(count, result.tokens.total))
        halves.append(half)
    both = Table.grid(padding=(0, 5))
    both.add_row(*halves)
    return both


def _print_break(console: Console, found: Break, exact: bool, *, quotes: bool) -> None:
    example = found.example
    console.print(explanation.explain(found, exact=exact), style="bold")
    if quotes and (example.before or example.after):
        for line in changed_lines(
            _labels(example), example.before, example.after, example.lead, console.width
        ):
            console.print(line)
    if found.source is not None:
        console.print(f"  {explanation.written_at(found)}", soft_wrap=True)
    console.print(Padding.indent(Text(found.fix, style="cyan"), 2))
    if quotes and found.hidden:
        console.print(Padding.indent(explanation.hidden_behind(found), 2))


def _labels(example: Example) -> tuple[str, str]:
    def label(file: str, line: int) -> str:
        place = (
            "line "
            if example.file == example.previous_file
            else f"{harmless(Path(file).name)[-20:]}:"
        )
        return f"  {place}{line}"

    return label(example.previous_file, example.previous_line), label(example.file, example.line)


def _print_rows(console: Console, found: tables.Rows) -> None:
    if not found.rows:
        return
    grid = table(*found.headers)
    grid.columns[0].max_width = 30
    for row in found.rows[:ROWS_SHOWN]:
        grid.add_row(*row)
    console.print()
    console.print(grid)
    if len(found.rows) > ROWS_SHOWN:
        console.print("--json lists more.", style="dim")
