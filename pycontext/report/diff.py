"""The terminal report of `diff`."""

from rich.console import Console

from pycontext.base.characters import describe
from pycontext.commands.diff import Diff
from pycontext.report.numbers import figure
from pycontext.report.terminal import changed_lines, print_notes
from pycontext.report.text import harmless


def print_diff(console: Console, result: Diff) -> None:
    def shown(number: int) -> str:
        return figure(number, exact=result.exact)

    if (found := result.difference) is None:
        same = result.tokens_a == result.tokens_b
        console.print(f"No break: B {'repeats' if same else 'only adds to'} A.", style="bold green")
    else:
        where = "" if found.path is None else f"{harmless(found.path)}, "
        place = (
            f"{where}byte {found.offset:,} (token {shown(found.token)}, block {shown(found.block)})"
        )
        if result.is_break:
            console.print(f"Break at {place}", style="bold red")
        else:
            console.print(f"No break: nothing that A sent comes behind {place}", style="bold green")
        lines = changed_lines(("  A", "  B"), found.before, found.after, found.lead, console.width)
        for line in lines:
            console.print(line)
        old, new = (text[found.lead : found.lead + 1] for text in (found.before, found.after))
        if not all(each.isascii() and each.isprintable() and each.strip() for each in (old, new)):
            console.print(f"  A has {describe(old)} where B has {describe(new)}")
    served = f"{shown(result.reusable_tokens)} of B's {shown(result.tokens_b)}"
    console.print(
        f"After A ({shown(result.tokens_a)} tokens), a cache serves {served}, "
        f"in blocks of {result.block_size}."
    )
    if result.is_break:
        console.print(f"{shown(result.lost_tokens)} tokens that A sent stop being reusable.")
    if found is not None and found.cause is not None:
        console.print(f"Cause: {found.cause}. {found.fix}", style="cyan")
    print_notes(console, result.notes, 0)
