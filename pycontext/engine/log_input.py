"""The requests of some logs in order of time, and what was wrong with those logs."""

from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, nullcontext, suppress
from typing import ClassVar, Literal, TypeVar

from pycontext import _core
from pycontext.base import units
from pycontext.base.errors import InputError
from pycontext.base.settings import Settings
from pycontext.caches.models import Models
from pycontext.engine.pipeline import run_ahead
from pycontext.engine.ray import cluster
from pycontext.logs.folders import originals
from pycontext.logs.formats.reader import Log
from pycontext.logs.formats.wrapper import Wrapper
from pycontext.logs.ordering import Merge, OutOfOrderError, first_batches, sorted_batches
from pycontext.logs.scanning import Scanner

T = TypeVar("T")
Progress = Callable[[int, int | None], None]
"""Gets the bytes read so far, and their total if it is known."""

Order = Literal["merge", "sort", "ray", "sample"]

LARGE_LOG_BYTES = 32 << 20
SAMPLE_BYTES = 16 << 20
BATCHES_AHEAD = 2


class FullerRecordsError(Exception):
    """Some calls came again with more of their text, which another pass will keep."""


class LogInput:
    scanner_type: ClassVar[type[Scanner]] = Scanner
    merge_type: ClassVar[type[Merge]] = Merge

    def __init__(
        self, logs: list[Log], models: Models, order: Order, progress: Progress | None = None
    ) -> None:
        settings = models.settings
        self.models = models
        self.scanner = self.scanner_type(logs, settings.store_bytes // 2)
        self.guard = logs[0].run.guard
        self.calendar = settings.calendar
        self.earlier = self.undated = self.later = 0
        """The requests that a range of time leaves out."""
        self._order = order
        self._progress = progress
        sizes = [source.size for source in self.scanner.sources]
        self._size = None if None in sizes else sum(filter(None, sizes))
        window = units.seconds("reorder-window", settings.reorder_window)
        self._merge = self.merge_type(self.scanner, window, settings.store_bytes)
        names = [source.name for source in self.scanner.sources]
        self._repeats = _core.Repeats(originals(names), logs[0].run.fullest)

    def batches(self) -> Generator[_core.Batch, None, None]:
        with ExitStack() as stack:
            if self._order == "ray":
                from pycontext.engine.ray import distributed

                batches = stack.enter_context(distributed.batches(self.scanner, self.models))
            elif self._order == "sort":
                batches = sorted_batches(self.scanner)
            elif self._order == "sample":
                batches = first_batches(self.scanner, SAMPLE_BYTES)
            else:
                batches = self._merge.batches()
            batches = self._each_once(batches)
            if self.models.settings.threads > 1:
                batches = run_ahead(batches, BATCHES_AHEAD, self._is_large)
            yield from stack.enter_context(closing(batches))

    def _is_large(self, batch: _core.Batch) -> bool:
        return weight_of(batch) > self.guard.large_bytes

    def _each_once(
        self, batches: Generator[_core.Batch, None, None]
    ) -> Generator[_core.Batch, None, None]:
        with closing(batches):
            for batch in batches:
                self._repeats.drop_from(batch)
                self._cut_to_range(batch)
                yield batch
        self._check_repeats()

    def _check_repeats(self) -> None:
        if self._order != "sample" and (fuller := self._repeats.fuller):
            self.scanner.logs[0].run.fullest |= fuller
            raise FullerRecordsError
        for index, log in enumerate(self.scanner.logs):
            if self._repeats.has_halves(index) and log.reader in (None, Wrapper):
                raise InputError(
                    f"{log.source.name} has requests and responses on separate lines, so each "
                    "call would count twice: give --input-format halves to join them by id or order"
                )

    def _cut_to_range(self, batch: _core.Batch) -> None:
        if (since := self.calendar.counted_from) is not None:
            size = len(batch)
            earlier, undated = batch.cut_at(since, self.calendar.until)
            self.earlier += earlier
            self.undated += undated
            self.later += size - len(batch)

    @property
    def duplicates(self) -> int:
        copies = self.scanner.logs[0].run.owners.copies
        return self._repeats.dropped + copies + self.scanner.tally.counts["summaries"]

    @property
    def unread_share(self) -> float:
        return self.scanner.tally.unread_share(self._size)

    @property
    def position(self) -> int:
        return sum(source.position for source in self.scanner.sources)

    def show_progress(self, position: int | None = None) -> None:
        if self._progress is not None:
            self._progress(position or self.position, self._size)

    def file_of(self, location: _core.Location) -> str:
        return self.scanner.sources[location.file].name


def weight_of(batch: _core.Batch) -> int:
    """The bytes that the stages may have to work on. A known prompt may be counted again."""
    return max(batch.fresh_bytes, batch.longest_record)


def read_in_order(
    logs: list[Log],
    models: Models,
    consume: Callable[[LogInput], T],
    progress: Progress | None = None,
    ray: str | None = None,
) -> T:
    """`consume` is called again if the logs turn out to need sorting, or to have fuller records."""
    order: Order = "merge" if ray is None else "ray"
    try:
        with nullcontext() if ray is None else cluster.connected(ray, models.settings.memory_bytes):
            while True:  # Outside the handler, the last pass's memory is freed.
                try:
                    with suppress(FullerRecordsError):
                        return consume(LogInput(logs, models, order, progress))
                except OutOfOrderError:
                    order = "sort"
    finally:
        _core.forget_shared()
        if sum(log.source.position for log in logs) > LARGE_LOG_BYTES:
            _core.trim_memory()


def models_for(logs: list[Log], settings: Settings) -> Models:
    size = sum(log.source.size or 0 for log in logs)
    return Models(settings, expect_much=size > LARGE_LOG_BYTES, guard=logs[0].run.guard)
