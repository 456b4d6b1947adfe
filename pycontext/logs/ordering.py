"""Puts requests in the order in which they started."""

import heapq
import os
import tempfile
from array import array
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import islice

from pycontext import _core
from pycontext.base.errors import InputError
from pycontext.logs.scanning import Scanner
from pycontext.logs.streams import cut_meanwhile

BATCH_BYTES = 4 << 20
PEEK_BYTES = 1 << 14
PEEK_BATCHES = 8
PEEK_STORE_BYTES = 4 << 20
IN_SPOOL = -1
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
        self._peeker: Scanner | None = None

    def batches(self) -> Generator[_core.Batch, None, None]:
        # The log that has got least far in time is read next, and only then opened.
        queue = sorted((self._first_time(i), i) for i in self._unread())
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
                self._check_order(len(readers))
                if queue:
                    yield from self._release(queue[0][0] - self._window_microseconds)
            yield from self._release(AFTER_ANY_TIME)
            last, self._filling = self._filling, _core.Batch()
            yield last
        finally:
            for reader in readers.values():
                reader.close()

    def _unread(self) -> Iterable[int]:
        return range(len(self._scanner.sources))

    def _check_order(self, open_files: int) -> None:
        if self._window.late or open_files > MOST_OPEN_FILES:
            raise OutOfOrderError

    def _release(self, until: int) -> Iterator[_core.Batch]:
        while True:
            is_over_budget = self._window.held_bytes > self._window_bytes
            limit = AFTER_ANY_TIME if is_over_budget else max(until, _core.BEFORE_ANY_TIME)
            if not self._window.release(limit, self._filling):
                return
            yield self._filling
            self._filling = _core.Batch()

    def _first_time(self, index: int) -> int:
        """If this is too late, the logs are found out of order, and sorted."""
        logs = self._scanner.logs
        if len(logs) == 1:
            return _core.BEFORE_ANY_TIME
        log = logs[index]
        if log.is_scanned and log.source.first_time is not None and not log.run.ignored_times:
            return log.source.first_time
        self._peeker = self._peeker or Scanner(logs, PEEK_STORE_BYTES)
        with closing(self._peeker.batches(index, PEEK_BYTES)) as batches:
            for batch in islice(batches, PEEK_BATCHES):
                for first in batch.requests:
                    return _core.BEFORE_ANY_TIME if first.time is None else first.time
        return _core.BEFORE_ANY_TIME


def first_batches(scanner: Scanner, most_bytes: int) -> Generator[_core.Batch, None, None]:
    """The requests at the start of the logs, or of the range of time, in order."""
    window, sample = _core.ReorderWindow(), _core.Batch()
    calendar = scanner.logs[0].run.settings.calendar
    with closing(scanner.requests()) as requests:
        for request in requests:
            if not calendar.counts(request.time):
                continue
            sample.append(request)
            if (most_bytes := most_bytes - request.size) < 0:
                scanner.is_cut_short = True
                break
    window.add(sample)
    while window.release(AFTER_ANY_TIME, batch := _core.Batch()) or batch:
        yield batch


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
        # Only a plain file of requests can be read at an offset. Those of any other go to a file
        # that has no name.
        spool = stack.enter_context(tempfile.TemporaryFile())
        spooled: set[int] = set()
        for index, log in enumerate(scanner.logs):
            with log.source.open() as stream:
                if log.reader or stream.plain is not stream.raw or not log.source.is_local:
                    spooled.add(index)
        latest = [_core.BEFORE_ANY_TIME] * len(scanner.logs)
        for request in scanner.requests():
            index, offset, size = request.location.file, request.offset, request.size
            latest[index] = latest[index] if request.time is None else request.time
            times.append(latest[index])
            # Read alone, a request would pass for the first of its line.
            if index in spooled or request.location.nth > 1:
                (alone := _core.Batch()).append(request)
                offset, size = spool.tell(), spool.write(_core.write_digest(alone))
                index = IN_SPOOL
            files.append(index)
            offsets.append(offset)
            sizes.append(size)
            lines.append(request.location.line)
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
                source = None if index == IN_SPOOL else scanner.sources[index]
                file = open_files.enter_context(source.open_raw()) if source else spool
                descriptors[index] = file.fileno()
            record = os.pread(descriptors[index], sizes[row], offsets[row])
            if len(record) < sizes[row]:
                raise cut_meanwhile(scanner.sources[index].name)
            if index == IN_SPOOL:
                batch.take(_core.read_digest(record, scanner.reading, 1, 0))
            else:
                scanner.builder(index, lines[row], offsets[row]).read(record, True, batch)
            batch_bytes += len(record)
            if batch_bytes >= BATCH_BYTES:
                yield batch
                batch, batch_bytes = _core.Batch(), 0
        yield batch
