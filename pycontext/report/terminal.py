"""The pieces that the terminal reports share. Strings are never read as markup."""

from collections.abc import Iterable

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pycontext.base.formatting import counted
from pycontext.findings.notes import Note
from pycontext.logs.scanning import SkippedLine
from pycontext.report.text import harmless, visible

BAR_WIDTH = 20
SKIPPED_SHOWN = 10


def make_console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def table(*headers: str) -> Table:
    """The first column is a label and the others are figures."""
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for index, header in enumerate(headers):
        grid.add_column(header, justify="right" if index else "left", no_wrap=True)
    return grid


def print_rows(
    console: Console, headers: list[str], rows: list[list[str]], bold: int | None = None
) -> None:
    grid = table(*headers)
    grid.columns[0].no_wrap, grid.columns[0].overflow = False, "fold"
    for at, row in enumerate(rows):
        grid.add_row(*row, style="bold" if at == bold else None)
    console.print(grid)


def bar(console: Console, part: int, total: int) -> Text:
    cell = "#" if console.options.ascii_only else "█"
    return Text(cell * round(BAR_WIDTH * part / max(total, 1)), style="cyan", justify="left")


def changed_lines(
    labels: tuple[str, str], before: str, after: str, lead: int, width: int
) -> list[Text]:
    """The two texts, one above the other, with the change picked out."""
    label_width = max(map(cell_len, labels)) + 2
    context = before[:lead]
    while context and cell_len(visible(context)) > (width - label_width) // 3:
        context = context[1:]
    lines = []
    for label, text, colour in zip(labels, (before, after), ("red", "green"), strict=True):
        changed = text[lead:]
        # Spaces show only where they are the change.
        spaces = len(changed) - len(changed.lstrip(" "))
        line = Text.assemble(
            (label.ljust(label_width), "dim"),
            visible(context),
            ("·" * spaces + visible(changed[spaces:]), colour),
        )
        line.truncate(width, overflow="crop")
        lines.append(line)
    return lines


def print_notes(console: Console, notes: Iterable[Note], requests: int) -> None:
    for note in notes:
        extent = f" ({counted(note.requests, 'request')})" if note.requests < requests else ""
        console.print(f"{harmless(note.message)}{extent}.", style="yellow")


def print_skipped(count: int, lines: list[SkippedLine]) -> None:
    console = make_console(stderr=True)
    for skipped in lines[:SKIPPED_SHOWN]:
        message = f"{skipped.file}, line {skipped.line}: skipped: {skipped.reason}"
        console.print(harmless(message), style="yellow", soft_wrap=True)
    if count > SKIPPED_SHOWN:
        more = counted(count - SKIPPED_SHOWN, "more line")
        console.print(f"{more} skipped; --json lists up to 1,000", style="yellow")
