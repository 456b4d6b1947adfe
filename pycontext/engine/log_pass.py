"""One pass over logs: their requests, in order of time, with their tokens."""

from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import replace
from typing import Literal, TypeVar

from pycontext import _core
from pycontext.base import units
from pycontext.base.errors import InputError
from pycontext.base.settings import Settings
from pycontext.engine.memory import Guard
from pycontext.engine.models import Models
from pycontext.engine.pipeline import run_ahead
from pycontext.engine.ray import cluster
from pycontext.findings.privacy import masked
from pycontext.logs.opening import options_to_try
from pycontext.logs.ordering import Merge, OutOfOrderError, sorted_batches
from pycontext.logs.scanning import SKIPPED_LINES_KEPT, Scanner, SkippedLine, Skips
from pycontext.logs.sources import Source

S = TypeVar("S")
T = TypeVar("T")
Progress = Callable[[int, int | None], None]
"""Gets the bytes read so far, and their total if it is known."""

Order = Literal["merge", "sort", "ray"]

LARGE_LOG_BYTES = 32 << 20
LONGEST_REASON = 200
BATCHES_AHEAD = 2


def _each(stage: Callable[[S], T], items: Generator[S, None, None]) -> Generator[T, None, None]:
    with closing(items):
        yield from map(stage, items)


def _in_turn(items: Generator[T, None, None], most: int) -> Generator[T, None, None]:
    return items


def models_for(sources: list[Source], settings: Settings) -> Models:
    is_large = sum(source.size or 0 for source in sources) > LARGE_LOG_BYTES
    return Models(settings, expect_much=is_large)


def run_pass(
    models: Models,
    sources: list[Source],
    progress: Progress | None,
    consume: Callable[["LogPass"], T],
    ray: str | None = None,
) -> T:
    """`consume` is called a second time if the logs turn out to need sorting."""

    def attempt(order: Order) -> T:
        scanner = Scanner(sources, models.settings.store_bytes // 2)
        return consume(LogPass(scanner, models, progress, order))

    try:
        if ray is not None:
            with cluster.connected(ray, models.settings.memory_bytes):
                return attempt("ray")
        # Outside the handler, the first pass's memory is freed.
        with suppress(OutOfOrderError):
            return attempt("merge")
        return attempt("sort")
    finally:
        if sum(source.position for source in sources) > LARGE_LOG_BYTES:
            _core.trim_memory()


class LogPass:
    def __init__(
        self, scanner: Scanner, models: Models, progress: Progress | None, order: Order
    ) -> None:
        self.scanner = scanner
        self.models = models
        self._progress = progress
        self._order = order
        window = units.seconds("reorder-window", models.settings.reorder_window)
        self._merge = Merge(scanner, window, models.settings.store_bytes)
        self._rejected = Skips()

    def calls(self) -> Generator[_core.CallBatch, None, None]:
        if self._order == "ray":
            from pycontext.engine.ray import distributed

            with distributed.batches(self.scanner, self.models) as batches:
                yield from self._counted(batches)
        elif self._order == "sort":
            yield from self._counted(sorted_batches(self.scanner))
        else:
            yield from self._counted(self._merge.batches())

    def _counted(
        self, batches: Generator[_core.Batch, None, None]
    ) -> Generator[_core.CallBatch, None, None]:
        sources = self.scanner.sources
        sizes = [source.size for source in sources]
        total = None if None in sizes else sum(filter(None, sizes))
        guard, requests = Guard(self.models.settings.memory_bytes), 0
        ahead = run_ahead if self.models.settings.threads > 1 else _in_turn
        rendered = _each(self.models.call_counter().render, ahead(batches, BATCHES_AHEAD))
        counted = ahead(
            _each(_core.RenderedBatch.encode, ahead(rendered, BATCHES_AHEAD)),
            BATCHES_AHEAD,
        )
        with closing(counted):
            for calls in counted:
                for skipped in calls.skipped:
                    self._rejected.add(
                        self.file_of(skipped.location), skipped.location.line, skipped.reason
                    )
                yield calls
                guard.check(requests := requests + len(calls))
                if self._progress is not None:
                    self._progress(sum(source.position for source in sources), total)

    def file_of(self, location: _core.Location) -> str:
        return self.scanner.sources[location.file].name

    @property
    def late(self) -> int:
        return self._merge.late

    @property
    def skipped(self) -> int:
        return self.scanner.skips.count + self._rejected.count

    @property
    def skipped_lines(self) -> list[SkippedLine]:
        order = {source.name: index for index, source in enumerate(self.scanner.sources)}
        lines = self.scanner.skips.lines + self._rejected.lines
        lines = sorted(lines, key=lambda each: (order[each.file], each.line))[:SKIPPED_LINES_KEPT]
        # A template's error can quote the request.
        return [
            replace(each, reason=self.shown(each.reason[:600])[:LONGEST_REASON]) for each in lines
        ]

    def shown(self, text: str) -> str:
        """Text from the log, as a report may have it."""
        return masked(text) if self.models.settings.mask else text

    def nothing_usable(self) -> InputError:
        sources = self.scanner.sources
        where = sources[0].name if len(sources) == 1 else "the logs"
        if not self.skipped and (self.scanner.left_out or sources[0].convert):
            return InputError(f"no request in {where}: it has no call that a model answered")
        if not self.skipped:
            return InputError(f"no request in {where}: it is empty")
        first = self.skipped_lines[0]
        return InputError(
            f"no usable request in {where} ({self.skipped:,} skipped). "
            f"{first.file}, line {first.line}: {first.reason}"
            + options_to_try(sources, first.reason)
        )
