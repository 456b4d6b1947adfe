"""The terminal report of `compare`, and the words that its page shares."""

from rich.console import Console

from pycontext.analysis.comparison import Comparison, Variant
from pycontext.analysis.figures import counted, rounded
from pycontext.report.numbers import dollars, rate
from pycontext.report.tables import Rows
from pycontext.report.terminal import print_notes, table
from pycontext.report.text import harmless

MARKS = {True: " *", False: "", None: " ?"}
LOSSY = "* Sends the model less: cheaper is not better until you check what it forgets."
OWN = "? Your own function: what it loses is not known."


def heading(result: Comparison) -> str:
    kind = "exact" if result.exact else "estimate"
    return f"{counted(result.requests, 'request')} on {result.cache} ({kind})"


def change(value: float | None) -> str:
    return "unknown" if value is None else f"{value:+.1%}" if abs(value) >= 0.0005 else "0%"


def label(variant: Variant) -> str:
    return harmless(variant.name) + MARKS[variant.lossy]


def rows(result: Comparison) -> Rows:
    about = "" if result.exact else "~"
    is_priced = result.ranked_by == "cost"
    has_overhead = any(each.overhead_tokens for each in result.variants)
    headers = [
        "Variant",
        "tokens",
        "hit rate",
        *["overhead"] * has_overhead,
        "cost" if is_priced else "uncached",
        "change",
    ]
    return Rows(
        headers,
        [
            [
                label(each),
                about + rounded(each.input_tokens),
                rate(each.hit_rate, exact=result.exact),
                *[about + rounded(each.overhead_tokens)] * has_overhead,
                dollars(each.cost, exact=result.exact)
                if is_priced
                else about + rounded(each.uncached_tokens),
                "" if each is result.variants[0] else change(each.change),
            ]
            for each in result.variants
        ],
    )


def verdict(result: Comparison) -> str:
    best = next(each for each in result.variants if each.name == result.best)
    what = "cost" if result.ranked_by == "cost" else "uncached tokens"
    if best is result.variants[0]:
        return f"Of those that lose nothing, none beats {harmless(best.name)}."
    return f"Best with nothing lost: {harmless(best.setting)}, {change(best.change)} in {what}."


def footnotes(result: Comparison) -> list[str]:
    marks = {each.lossy for each in result.variants}
    lines = [LOSSY] * (True in marks) + [OWN] * (None in marks)
    if idle := [v.name for v in result.variants[1:] if not v.changed_requests and not v.change]:
        lines.append(harmless(f"No request was changed by {', '.join(idle)}."))
    for each in result.variants:
        chosen = [f"The cheapest of {len(each.trials)} settings is {each.setting}"] * bool(
            each.trials
        )
        if remarks := [*chosen, *each.remarks]:
            lines.append(harmless(f"{each.name}: {'. '.join(remarks)}."))
    if result.ranked_by != "cost":
        lines.append("No price is known, so the change is in uncached tokens; see [prices].")
    return lines


def print_comparison(console: Console, result: Comparison) -> None:
    found = rows(result)
    grid = table(*found.headers)
    grid.columns[0].no_wrap, grid.columns[0].overflow = False, "fold"
    for variant, row in zip(result.variants, found.rows, strict=True):
        grid.add_row(*row, style="bold" if variant.name == result.best else None)
    console.print(heading(result), end="\n\n")
    console.print(grid)
    console.print(f"\n{verdict(result)}", style="bold")
    for line in footnotes(result):
        console.print(line)
    print_notes(console, result.notes, result.requests)
