"""The terminal report of `analyze`."""

from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from pycontext.analysis.result import Analysis, Break
from pycontext.report.terminal import (
    buckets,
    changed_lines,
    dollars,
    figure,
    print_notes,
    rate,
    share,
    table,
)
from pycontext.report.text import counted, harmless

BREAKS_SHOWN = 3


def print_analysis(console: Console, result: Analysis) -> None:
    _print_headline(console, result)
    console.print()
    console.print(_tables(result))
    console.print()
    _print_breaks(console, result)
    print_notes(console, result.notes, result.requests)


def _print_headline(console: Console, result: Analysis) -> None:
    cache = result.cache
    total = figure(result.tokens.total, exact=result.exact)
    skipped = f", {counted(result.skipped, 'line')} skipped" if result.skipped else ""
    kind = "exact" if result.exact else "estimate"
    console.print(f"{counted(result.requests, 'request')}, {total} prompt tokens ({kind}){skipped}")
    hits = f"Hit rate {'at most ' * cache.is_upper_bound}{rate(cache.hit_rate, exact=result.exact)}"
    details = [f" on {cache.name}"]
    if (cache.block_size or 1) > 1:
        details.append(f", blocks of {cache.block_size}")
    if cache.is_floor and not cache.is_upper_bound:
        details.append("; a floor, as responses are missing")
    console.print(Text.assemble((hits, "bold"), *details))
    _print_cost(console, result)
    _print_reported(console, result)


def _print_cost(console: Console, result: Analysis) -> None:
    if (cost := result.cost) is None:
        console.print(
            "Cost unknown: no price for this model; set [prices] in the config", style="dim"
        )
        return
    is_known = result.exact or cost.from_usage == cost.requests
    paid, uncached = (dollars(each, exact=is_known) for each in (cost.paid, cost.without_caching))
    best = dollars(cost.at_best, exact=result.exact)
    unpriced = result.requests - cost.requests
    rest = f" ({counted(unpriced, 'request')} at an unknown price)" if unpriced else ""
    console.print(f"Prompts cost {paid}; {uncached} without caching, {best} at best{rest}")


def _print_reported(console: Console, result: Analysis) -> None:
    if (reported := result.reported) is None:
        return
    line = (
        f"Reported for {counted(reported.requests, 'request')}: {reported.prompt_tokens:,} tokens"
    )
    if reported.hit_rate is None or reported.simulated_hit_rate is None:
        console.print(f"{line}, no cache figures")
        return
    console.print(
        f"{line}, {rate(reported.hit_rate)} cached ({rate(reported.simulated_hit_rate)} simulated)"
    )
    if reported.should_have_hit:
        worst = reported.should_have_hit[0]
        console.print(
            f"{reported.missed_requests:,} should have hit and did not, by {reported.missed_tokens:,} tokens; "
            f"most at {harmless(Path(worst.file).name)}:{worst.line}"
        )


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
