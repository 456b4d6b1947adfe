"""Reads the whole records that were appended to some logs, each time from where it left off."""

import json
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace

from pycontext import _core
from pycontext.logs.formats.reader import ODD_RECORD, Calls, Log, Reader
from pycontext.logs.live.copies import Copy
from pycontext.logs.live.tail import Tail
from pycontext.logs.ordering import Merge
from pycontext.logs.scanning import CHUNK_BYTES, Scanner
from pycontext.logs.sources import Stream
from pycontext.logs.streams import stream_of
from pycontext.logs.tables import Rows

# A transcript's reader holds its conversation. One that was let go reads its file again.
FEWEST_READERS, MOST_READERS = 16, 128


@dataclass(slots=True, eq=False)
class Cursor:
    tail: Tail
    end: int = 0
    """Of the last whole record."""
    offset: int = 0
    line: int = 1
    header: bytes = b""
    """Of a table: all that stands above its first row."""

    def advance_end(self) -> bool:
        """Whether there is a new record."""
        find_end = end_of_rows if self.header else end_of_records
        known, self.end = self.end, find_end(self.tail.copy, self.end)
        return self.end > known


def end_of_rows(copy: Copy, start: int) -> int:
    """A quoted cell may span lines."""
    end, quotes = start, 0
    for line in stream_of(copy.chunks(start, copy.size)):
        start, quotes = start + len(line), quotes + line.count(b'"')
        if quotes % 2 == 0 and line.endswith(b"\n"):
            end = start
    return end


def end_of_records(copy: Copy, start: int) -> int:
    """Before any line that is half written, or any indented object that is not closed."""
    size = 1 << 12
    while True:
        low = max(start, copy.size - size)
        *lines, rest = b"".join(copy.chunks(low, copy.size)).split(b"\n")
        if (lines or low == start) and (rest in (b"}", b"]") or _is_whole(rest)):
            return copy.size
        end = copy.size - len(rest)
        for line in reversed(lines[low > start :]):
            is_indented = line.startswith((b" ", b"\t")) and not _is_whole(line.strip())
            if not is_indented and not line.rstrip().endswith(b"{"):
                return end
            end -= len(line) + 1
        if low == start:
            return start
        size *= 16


def _is_whole(line: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        return line.endswith((b"}", b"]")) and bool(json.loads(line))
    return False


class LiveScanner(Scanner):
    def __init__(self, logs: list[Log], store_bytes: int) -> None:
        super().__init__(logs, store_bytes)
        self.cursors: list[Cursor] = []
        self.unread: set[int] = set()
        self._most_bytes = 4 * store_bytes
        self._readers: dict[int, Reader] = {}
        """The most recently used last."""
        self._first_lines: dict[Reader, int] = {}

    def batches(
        self, index: int, chunk_bytes: int = CHUNK_BYTES
    ) -> Generator[_core.Batch, None, None]:
        log, cursor = self.logs[index], self.cursors[index]
        start, line = cursor.offset, cursor.line
        builder = self.builder(index, line, start)
        builder.ignored_times = log.related.get("ignored_times", [])
        header = cursor.header if start else b""

        def appended() -> Iterator[bytes]:
            yield header
            for chunk in cursor.tail.copy.chunks(start, cursor.end):
                cursor.line += 0 if log.reader is None else chunk.count(b"\n")
                yield chunk

        self.unread.discard(index)
        cursor.offset = cursor.end
        with replace(log.source, open_raw=lambda: stream_of(appended())).open() as stream:
            if log.reader is None:
                reader, batches = None, self._from_bytes(stream, builder, chunk_bytes)
            else:
                reader = self._readers.pop(index, None) or self._reader_at(index, start)
                self._first_lines[reader] = line - header.count(b"\n")
                batches = self._from_calls(stream, reader, builder, chunk_bytes)
            with closing(batches):
                for batch in batches:
                    self.tally.add(log.source.name, batch)
                    yield batch
        if reader is None:
            cursor.line = builder.line
        else:
            del self._first_lines[reader]
            self._keep(index, reader)

    def _rows(self, stream: Stream, reader: Reader) -> Rows:
        shift = self._first_lines[reader] - 1
        return ((line + shift, record) for line, record in reader.log.rows(stream))

    def _held_calls(self, reader: Reader) -> Calls:
        return reader.pause()

    def _reader_at(self, index: int, offset: int) -> Reader:
        """One that has seen the log up to there, whose calls have been counted."""
        log, copy = self.logs[index], self.cursors[index].tail.copy
        assert log.reader is not None
        reader = log.reader(log, self.reading)
        if offset:
            with replace(log.source, open_raw=lambda: copy.open(offset)).open() as stream:
                for line, record in log.rows(stream):
                    with suppress(ValueError, *ODD_RECORD):
                        list(reader.read(line, record) if isinstance(record, dict) else ())
            list(reader.pause())
        return reader

    def _keep(self, index: int, reader: Reader) -> None:
        readers = self._readers
        readers[index] = reader
        while len(readers) > FEWEST_READERS and (
            len(readers) > MOST_READERS
            or sum(self.cursors[kept].offset for kept in readers) > self._most_bytes
        ):
            del readers[next(iter(readers))]


class LiveMerge(Merge):
    """Puts what has come in order, and waits for nothing more."""

    _scanner: LiveScanner

    @property
    def was_in_order(self) -> bool:
        return not self._window.late

    @property
    def has_ties(self) -> bool:
        return self._window.has_ties

    def _unread(self) -> Iterable[int]:
        return sorted(self._scanner.unread)

    def _check_order(self, open_files: int) -> None:
        pass

    def _first_time(self, index: int) -> int:
        is_alone = len(self._scanner.unread) == 1
        has_begun = self._scanner.cursors[index].offset > 0
        return _core.BEFORE_ANY_TIME if is_alone or has_begun else super()._first_time(index)
