"""Progress on standard error."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pycontext.report.text import harmless

Progress = Callable[[int, int | None], None]
Status = Callable[[str], None]
SECONDS_BETWEEN_LINES = 15
STEPS_TIMED = 200


@contextmanager
def _bar(*, counts_bytes: bool) -> Iterator[tuple[Progress, Status]]:
    from rich import progress

    from pycontext.report.terminal import make_console

    amounts = (progress.DownloadColumn(), progress.TransferSpeedColumn())
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        *(amounts if counts_bytes else [progress.MofNCompleteColumn()]),
        progress.TimeRemainingColumn(),
    )
    console, period = make_console(stderr=True), 30 if counts_bytes else 600
    with progress.Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=period,
    ) as bar:
        task = bar.add_task("", total=None)
        yield (
            lambda done, total: bar.update(task, completed=done, total=total, description=""),
            lambda text: bar.update(task, description=harmless(text)),
        )


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """Shows the bytes read, and only on a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    with _bar(counts_bytes=True) as (progress, _):
        yield progress


class _Lines:
    """Progress as lines of text, for a log file, where a bar cannot be redrawn."""

    def __init__(self) -> None:
        self._stage = ""
        self._printed = time.monotonic()
        self._times: deque[float] = deque(maxlen=STEPS_TIMED)

    def status(self, text: str) -> None:
        if (stage := text.partition(": ")[0]) != self._stage:
            self._stage = stage
            print(harmless(text), file=sys.stderr, flush=True)

    def progress(self, done: int, total: int | None) -> None:
        self._times.append(now := time.monotonic())
        if total and now - self._printed > SECONDS_BETWEEN_LINES and len(self._times) > 1:
            self._printed = now
            left = (total - done) * (now - self._times[0]) / (len(self._times) - 1)
            print(f"{done:,} of {total:,}, about {left / 60:.1f} min left", file=sys.stderr)


@contextmanager
def long_run(*, is_live: bool = True, is_quiet: bool = False) -> Iterator[tuple[Progress, Status]]:
    """Shows the steps done and a status. With `is_quiet`, it does so only on a terminal."""
    if is_live and sys.stderr.isatty():
        with _bar(counts_bytes=False) as callbacks:
            yield callbacks
    elif is_quiet:
        yield (lambda *_: None), (lambda _: None)
    else:
        lines = _Lines()
        yield lines.progress, lines.status
