"""The tables of the probes, and the words that the terminal and the page share."""

from collections.abc import Sequence

from rich.console import Console

from pycontext.base.formatting import rounded
from pycontext.commands.comparison import Recall
from pycontext.probes.result import Cell, RecallProbe, RecordProbe
from pycontext.report.tables import Rows
from pycontext.report.terminal import print_rows
from pycontext.report.text import harmless

Probe = RecordProbe | RecallProbe


def score(found: Cell | Recall) -> list[str]:
    interval = f"{found.low:.0%}-{found.high:.0%}".replace("%-", "-")
    return [f"{found.correct}/{found.trials}", interval] if found.trials else ["unknown", ""]


def heading(result: Probe) -> str:
    model = harmless(result.model + (f" at {result.endpoint}" if result.endpoint else ""))
    if isinstance(result, RecordProbe):
        return f"Recall by {result.probe}: {model}"
    size = f"{'' if result.exact else '~'}{result.prompt_tokens:,} tokens"
    return f"Recall by policy: {model}, {result.turns} turns, {size}"


def rows(result: Probe) -> Rows:
    return _of_cells(result) if isinstance(result, RecordProbe) else _of_policies(result)


def _of_cells(result: RecordProbe) -> Rows:
    has_failed = any(each.failed for each in (result.control, *result.cells))
    headers = ["Records", "depth", "correct", "95%", "other record", "refused", "neither"]

    def row(cell: Cell, *labels: str) -> list[str]:
        counts = [cell.other_record, cell.refused, cell.neither - cell.refused]
        return [*labels, *score(cell), *map(str, counts + [cell.failed] * has_failed)]

    found = [row(each, str(each.records), f"{100 * each.depth:.3g}%") for each in result.cells]
    return Rows(headers + ["failed"] * has_failed, [row(result.control, "control", ""), *found])


def _of_policies(result: RecallProbe) -> Rows:
    def row(name: str, recall: Recall, billed: str) -> list[str]:
        counts = (recall.rule_correct, recall.fact_correct, recall.invented, recall.admitted)
        return [name, *score(recall), *map(str, counts), billed]

    about = "" if result.exact else "~"
    found = [
        row(
            harmless(each.name),
            each.recall,
            "unknown" if each.billed_tokens is None else about + rounded(each.billed_tokens),
        )
        for each in result.variants
    ]
    headers = ["Variant", "correct", "95%", "rule", "fact", "invented", "admitted", "billed"]
    return Rows(headers, [row("control", result.control, ""), *found])


def differences(recalls: Sequence[tuple[str, Recall]]) -> list[str]:
    def those(template: str, names: list[str]) -> list[str]:
        return [template.format(harmless(", ".join(names)))] if names else []

    clear = [
        line
        for way in ("lower", "higher")
        for line in those(
            f"Recall is clearly {way} than as logged under {{}}.",
            [name for name, each in recalls if each.difference == way],
        )
    ]
    gone = [
        line
        for kind in ("rule", "fact")
        for line in those(
            f"The {kind} is no longer in the prompt under {{}}.",
            [name for name, each in recalls if each.trials and kind not in each.still_sent],
        )
    ]
    overlap = "Where intervals overlap, no difference is shown; --trials narrows them."
    return [*clear, overlap, *gone]


def footnotes(result: Probe) -> list[str]:
    control = result.control
    failed = (
        f"The control failed: {control.correct} of {control.trials} were right with nothing else "
        "in the prompt. The other rows say more of the model or the wording than of recall."
    )
    lines = [failed] * (not result.control_passed)
    if isinstance(result, RecordProbe):
        start = result.wording.start
        begun = "" if start is None else f", with the answer begun as {start!r}"
        lines.append(harmless(f"Asked {result.wording.question!r}{begun}."))
    else:
        lines += differences([(each.name, each.recall) for each in result.variants])
        for each in (each for each in result.variants if each.overhead_tokens):
            share = "" if each.summary_share is None else f", ~{each.summary_share:.0%} of the time"
            lines.append(
                f"{harmless(each.name)}: billed includes {each.overhead_tokens:,} tokens for "
                f"summaries and notes ({each.summary_seconds:.0f} s{share})."
            )
    return lines + [f"{harmless(each.message)}." for each in result.notes]


def print_probe(console: Console, result: Probe) -> None:
    console.print(heading(result), end="\n\n")
    found = rows(result)
    print_rows(console, found.headers, found.rows)
    console.print()
    for at, line in enumerate(footnotes(result)):
        console.print(line, style="bold yellow" if not (at or result.control_passed) else None)
