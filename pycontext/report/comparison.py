"""The terminal report of `compare`, and the words that its page shares."""

from rich.console import Console

from pycontext.base.formatting import counted, rounded
from pycontext.commands.comparison import Comparison, Variant
from pycontext.report.numbers import dollars, rate
from pycontext.report.probes import differences, score
from pycontext.report.tables import Rows
from pycontext.report.terminal import print_notes, print_rows
from pycontext.report.text import harmless

MARKS = {True: " *", False: "", None: " ?"}
LOSSY = "* Sends the model less: cheaper is not better until --recall says so."
UNBEATEN = "Unbeaten: no other variant costs as little and clearly recalls more."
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


def recall_rows(result: Comparison) -> Rows | None:
    if result.control is None:
        return None
    named = [("control", "", result.control)]
    named += [
        (harmless(v.name), "" if v is result.variants[0] else change(v.change), v.recall)
        for v in result.variants
        if v.recall
    ]
    return Rows(
        ["Recall", "change", "correct", "95%", "invented", "admitted", "unbeaten"],
        [
            [name, cost, *score(r), str(r.invented), str(r.admitted), "yes" * r.unbeaten]
            for name, cost, r in named
        ],
    )


def measured_rows(result: Comparison) -> Rows | None:
    if (base := result.variants[0].measured) is None:
        return None
    return Rows(
        [f"Measured on {base.requests}", "tokens", "simulated hits", "reused", "prefill", "change"],
        [
            [
                harmless(each.name),
                *(f"{n:,}" for n in (m.input_tokens, m.simulated_hit_tokens, m.reused_tokens)),
                f"{m.prefill_seconds:.2f} s",
                ""
                if each is result.variants[0]
                else change(m.prefill_seconds / base.prefill_seconds - 1),
            ]
            if (m := each.measured)
            else [harmless(each.name), "", "", "", "cannot run", ""]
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
    if recalls := [(each.name, each.recall) for each in result.variants if each.recall]:
        lines = ["* Sends the model less."] * (True in marks) + [OWN] * (None in marks)
        lines += [*differences(recalls), UNBEATEN]
    if result.variants[0].measured:
        lines.append(harmless(f"Measured with {result.probe_model}, which keeps one sequence."))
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
    console.print(heading(result), end="\n\n")
    best = [each.name for each in result.variants].index(result.best)
    print_rows(console, found.headers, found.rows, best)
    for more in filter(None, (recall_rows(result), measured_rows(result))):
        console.print()
        print_rows(console, more.headers, more.rows)
    console.print(f"\n{verdict(result)}", style="bold")
    for line in footnotes(result):
        console.print(line)
    print_notes(console, result.notes, result.requests)
