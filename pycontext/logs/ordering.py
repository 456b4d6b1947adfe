"""Puts requests in the order in which they started."""

import heapq
import os
import tempfile
from array import array
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from itertools import islice

from pycontext import _core
from pycontext.base.errors import InputError
from pycontext.logs.scanning import Scanner
from pycontext.logs.streams import cut_meanwhile

BATCH_BYTES = 4 << 20
PEEK_BYTES = 1 << 14
PEEK_BATCHES = 8
MOST_OPEN_FILES = 128
AFTER_ANY_TIME = -_core.BEFORE_ANY_TIME - 1


class OutOfOrderError(Exception):
    """The logs need `sorted_batches`."""


class Merge:
    """Merges logs by time in one pass, and reorders their lines within a window."""

    def __init__(self, scanner: Scanner, window_seconds: float, window_bytes: int) -> None:
        self._scanner = scanner
        self._window_microseconds = round(window_seconds * 1e6)
        self._window_bytes = window_bytes
        self._window = _core.ReorderWindow()
        self._filling = _core.Batch()
        self._can_start_over = all(source.rereadable for source in scanner.sources)

    @property
    def late(self) -> int:
        """The requests that were further out of order than the window, on a pipe."""
        return self._window.late

    def batches(self) -> Generator[_core.Batch, None, None]:
        # The log that has got least far in time is read next, and only then opened.
        queue = sorted((self._first_time(i), i) for i in range(len(self._scanner.sources)))
        readers: dict[int, Generator[_core.Batch, None, None]] = {}
        try:
            while queue:
                reached, index = heapq.heappop(queue)
                if index not in readers:
                    readers[index] = self._scanner.batches(index)
                if (batch := next(readers[index], None)) is None:
                    del readers[index]
                else:
                    heapq.heappush(queue, (max(reached, self._window.add(batch)), index))
                if self._can_start_over and (self.late or len(readers) > MOST_OPEN_FILES):
                    raise OutOfOrderError
                if queue:
                    yield from self._release(queue[0][0] - self._window_microseconds)
            yield from self._release(AFTER_ANY_TIME)
            yield self._filling
        finally:
            for reader in readers.values():
                reader.close()

    def _release(self, until: int) -> Iterator[_core.Batch]:
        while True:
            is_over_budget = self._window.held_bytes > self._window_bytes
            limit = AFTER_ANY_TIME if is_over_budget else max(until, _core.BEFORE_ANY_TIME)
            if not self._window.release(limit, self._filling):
                return
            yield self._filling
            self._filling = _core.Batch()

    def _first_time(self, index: int) -> int:
        sources = self._scanner.sources
        if len(sources) > 1 and sources[index].rereadable:
            with closing(
                Scanner(sources, self._window_bytes // 2).batches(index, PEEK_BYTES)
            ) as batches:
                for batch in islice(batches, PEEK_BATCHES):
                    for time, *_ in batch.index():
                        return _core.BEFORE_ANY_TIME if time is None else time
        return _core.BEFORE_ANY_TIME


def sorted_batches(scanner: Scanner) -> Generator[_core.Batch, None, None]:
    """Indexes every request, and then reads them again by time."""
    try:
        yield from _by_index(scanner)
    except OSError as error:
        where = tempfile.gettempdir()
        raise InputError(
            f"cannot sort the log in {where} (set TMPDIR): {error.strerror}"
        ) from error


def _by_index(scanner: Scanner) -> Generator[_core.Batch, None, None]:
    import numpy as np

    times, files, offsets, sizes, lines = (array("q") for _ in range(5))
    with ExitStack() as stack:
        # An archive cannot be read at an offset, so its text goes to a file that has no name.
        spool = stack.enter_context(tempfile.TemporaryFile())
        spooled: set[int] = set()
        for index, source in enumerate(scanner.sources):
            with source.open() as stream:
                if stream.plain is not stream.raw or not source.is_local:
                    spooled.add(index)
            start = spool.tell() if index in spooled else 0
            latest = _core.BEFORE_ANY_TIME
            for batch in scanner.batches(index, copy_to=spool if index in spooled else None):
                for time, offset, size, line in batch.index():
                    latest = latest if time is None else time
                    times.append(latest)
                    files.append(index)
                    offsets.append(start + offset)
                    sizes.append(size)
                    lines.append(line)
        spool.flush()

        open_files = stack.enter_context(ExitStack())
        descriptors: dict[int, int] = {}
        batch, batch_bytes = _core.Batch(), 0
        for row in np.argsort(np.asarray(times), kind="stable"):
            index = files[row]
            if index not in descriptors:
                if len(descriptors) == MOST_OPEN_FILES:
                    open_files.close()
                    descriptors.clear()
                source = scanner.sources[index]
                file = spool if index in spooled else open_files.enter_context(source.open_raw())
                descriptors[index] = file.fileno()
            record = os.pread(descriptors[index], sizes[row], offsets[row])
            if len(record) < sizes[row]:
                raise cut_meanwhile(scanner.sources[index].name)
            _core.LogReader(scanner.reading, index, lines[row]).read(record, True, batch)
            batch_bytes += len(record)
            if batch_bytes >= BATCH_BYTES:
                yield batch
                batch, batch_bytes = _core.Batch(), 0
        yield batch
