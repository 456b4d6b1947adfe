"""The terminal report of `count`."""

from rich.console import Console

from pycontext.commands.count import Count
from pycontext.report.numbers import buckets, figure, share
from pycontext.report.terminal import bar, print_notes, table
from pycontext.report.text import harmless

LONGEST_NAME = 50


def print_count(console: Console, result: Count) -> None:
    def shown(number: int | None) -> str:
        return figure(number, exact=result.exact)

    total = result.tokens.total
    kind = "exact" if result.exact else "estimate"
    console.print(f"{shown(total)} prompt tokens ({kind})\n", style="bold")
    marginal = {name.replace("_", " "): shown(n) for name, n in vars(result.marginal).items()}
    parts = table("Prompt", "tokens", "share", "marginal", "")
    for name, count in buckets(result.tokens).items():
        parts.add_row(
            name, shown(count), share(count, total), marginal.get(name), bar(console, count, total)
        )
    console.print(parts)
    console.print("Marginal: what leaving the part out would save, with its markers.", style="dim")

    if result.tools and result.marginal.tools != 0:
        tools = table("Tool", "tokens")
        for tool in sorted(result.tools, key=lambda each: -(each.tokens or 0)):
            tools.add_row(harmless(tool.name)[:LONGEST_NAME], shown(tool.tokens))
        tools.add_row("(fixed preamble)", shown(result.tool_preamble), style="dim")
        console.print()
        console.print(tools)
        console.print(
            f"With one-sentence descriptions and no parameter prose: "
            f"{shown(result.trimmed_tools)}, not {shown(result.marginal.tools)}."
        )
    print_notes(console, result.notes, 1)
