"""The terminal report of `analyze`."""

from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from pycontext.analysis.result import Analysis, Break
from pycontext.report.terminal import buckets, changed_lines, figure, print_notes, share, table
from pycontext.report.text import counted, harmless

BREAKS_SHOWN = 3
SKIPPED_SHOWN = 10


def print_analysis(console: Console, result: Analysis) -> None:
    _print_headline(console, result)
    console.print()
    console.print(_tables(result))
    console.print()
    _print_breaks(console, result)
    print_notes(console, result.notes, result.requests)


def print_skipped(console: Console, result: Analysis) -> None:
    for skipped in result.skipped_lines[:SKIPPED_SHOWN]:
        message = f"{skipped.file}, line {skipped.line}: skipped: {skipped.reason[:200]}"
        console.print(harmless(message), style="yellow", soft_wrap=True)
    if result.skipped > SKIPPED_SHOWN:
        more = counted(result.skipped - SKIPPED_SHOWN, "more line")
        console.print(f"{more} skipped; --json lists up to 1,000", style="yellow")


def _print_headline(console: Console, result: Analysis) -> None:
    cache = result.cache
    total = figure(result.tokens.total, exact=result.exact)
    skipped = f", {counted(result.skipped, 'line')} skipped" if result.skipped else ""
    kind = "exact" if result.exact else "estimate"
    console.print(f"{counted(result.requests, 'request')}, {total} prompt tokens ({kind}){skipped}")
    rate = f"Hit rate {'' if result.exact else '~'}{cache.hit_rate:.1%}"
    floor = "; a floor, as responses are missing" if cache.is_floor else ""
    console.print(
        Text.assemble((rate, "bold"), f" on {cache.name}, blocks of {cache.block_size}{floor}")
    )
    if (reported := result.reported) is not None:
        cached = (
            "no cache figures" if reported.hit_rate is None else f"{reported.hit_rate:.1%} cached"
        )
        extent = counted(reported.requests, "request")
        console.print(f"Reported for {extent}: {reported.prompt_tokens:,} prompt tokens, {cached}")


def _tables(result: Analysis) -> Table:
    fates = {name.replace("_", " ").strip(): count for name, count in vars(result.misses).items()}
    fates = {"cached": result.cache.hit_tokens, **{k: v for k, v in fates.items() if v}}
    halves = []
    for title, counts in (("Prompt", buckets(result.tokens)), ("Cache", fates)):
        half = table(title, "tokens", "share")
        for name, count in counts.items():
            half.add_row(name, figure(count, exact=result.exact), share(count, result.tokens.total))
        halves.append(half)
    both = Table.grid(padding=(0, 5))
    both.add_row(*halves)
    return both


def _print_breaks(console: Console, result: Analysis) -> None:
    if not result.breaks:
        console.print("No breaks.", style="green")
    for each in result.breaks[:BREAKS_SHOWN]:
        _print_break(console, each, result.exact)
    if rest := result.breaks[BREAKS_SHOWN:]:
        lost = figure(sum(each.lost_tokens for each in rest), exact=result.exact)
        console.print(f"{counted(len(rest), 'more place')} lost {lost} tokens; --json lists them.")


def _print_break(console: Console, found: Break, exact: bool) -> None:
    example = found.example
    lost = figure(found.lost_tokens, exact=exact)
    requests = counted(found.requests, "request")
    console.print(
        Text.assemble(
            (harmless(found.path), "bold"),
            f", byte {example.offset:,}: {lost} tokens lost in {requests}",
        )
    )
    labels = (f"  line {example.previous_line}", f"  line {example.line}")
    if example.file != example.previous_file:
        labels = (
            f"  {harmless(Path(example.previous_file).name)[-20:]}:{example.previous_line}",
            f"  {harmless(Path(example.file).name)[-20:]}:{example.line}",
        )
    for line in changed_lines(labels, example.before, example.after, example.lead, console.width):
        console.print(line)
