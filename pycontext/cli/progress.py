"""A progress bar on standard error, if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    *, counts_bytes: bool = True
) -> Iterator[Callable[[int, int | None], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return

    from rich import progress

    from pycontext.report.terminal import make_console

    amounts = (progress.DownloadColumn(), progress.TransferSpeedColumn())
    columns = (
        progress.BarColumn(),
        *(amounts if counts_bytes else [progress.MofNCompleteColumn()]),
        progress.TimeRemainingColumn(),
    )
    console = make_console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
