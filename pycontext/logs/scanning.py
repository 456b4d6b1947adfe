"""Feeds the bytes of logs to the native reader."""

from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import IO

from pycontext import _core
from pycontext.base.errors import InputError
from pycontext.logs.sources import Source, Stream

CHUNK_BYTES = 1 << 19  # Small enough to stay in the processor's cache while it is scanned.
SKIPPED_LINES_KEPT = 1000
MOST_LINES_KEPT = 100_000
# A record is in memory several times over: as read, unescaped, rendered and as tokens.
RECORDS_IN_STORE_BYTES = 2


@dataclass(frozen=True)
class SkippedLine:
    file: str
    line: int
    reason: str


@dataclass
class Skips:
    """Counts every line that was left out, and keeps the first."""

    count: int = 0
    lines: list[SkippedLine] = field(default_factory=list)
    _by_file: Counter[str] = field(default_factory=Counter)

    def add(self, file: str, line: int, reason: str) -> None:
        self.count += 1
        self._by_file[file] += 1
        # Which are kept must not depend on the order in which the files are read.
        if self._by_file[file] <= SKIPPED_LINES_KEPT and len(self.lines) < MOST_LINES_KEPT:
            self.lines.append(SkippedLine(file, line, reason))


class Scanner:
    """Reads the sources of one run, which share their stored messages."""

    def __init__(self, sources: list[Source], store_bytes: int) -> None:
        self.sources = sources
        self.reading = _core.Reading(store_bytes)
        self.skips = Skips()
        self.unreadable_times = 0
        self.left_out = 0
        self.last_line = 1
        """Of the file that was read last."""
        self._longest_record = RECORDS_IN_STORE_BYTES * max(store_bytes, 8 << 20)

    def batches(
        self, index: int, chunk_bytes: int = CHUNK_BYTES, copy_to: IO[bytes] | None = None
    ) -> Generator[_core.Batch, None, None]:
        source = self.sources[index]
        reader = _core.LogReader(self.reading, index)
        buffer = memoryview(bytearray(chunk_bytes))
        filled = 0
        at_end = False
        with source.open() as stream:
            while not at_end:
                added, damage = _fill(stream, buffer[filled:])
                if copy_to is not None:
                    copy_to.write(buffer[filled : filled + added])
                filled += added
                at_end = filled < len(buffer)
                batch = _core.Batch()
                used = reader.read(buffer[:filled], at_end and damage is None, batch)
                for skipped in batch.skipped:
                    self.skips.add(source.name, skipped.location.line, skipped.reason)
                if damage is not None:
                    self.skips.add(source.name, reader.line, f"the rest is unreadable: {damage}")
                self.unreadable_times += batch.unreadable_times
                self.left_out += batch.left_out
                self.last_line = reader.line
                filled -= used
                if self._longest_record < filled < _core.MAX_RECORD_BYTES:
                    raise InputError(
                        f"{source.name}, line {reader.line}: a record of over {filled >> 20} MiB "
                        "needs more --memory"
                    )
                buffer = _with_rest_in_front(buffer, used, filled)
                yield batch


def _fill(stream: Stream, room: memoryview) -> tuple[int, Exception | None]:
    filled = 0
    try:
        while filled < len(room) and (size := stream.read_some(room[filled:])):
            filled += size
    except Exception as error:
        # Each decompressor has errors of its own for a cut or damaged archive.
        if isinstance(error, InputError):
            raise
        return filled, error
    return filled, None


def _with_rest_in_front(buffer: memoryview, start: int, size: int) -> memoryview:
    """Grows the buffer for a long record, which is read again from its start each time."""
    wanted = min(4 * size, _core.MAX_RECORD_BYTES + 1)
    target = memoryview(bytearray(wanted)) if 2 * size > len(buffer) < wanted else buffer
    target[:size] = buffer[start : start + size]
    return target
