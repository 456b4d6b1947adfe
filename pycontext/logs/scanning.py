"""Reads logs into batches of requests."""

from collections.abc import Generator
from contextlib import closing

from pycontext import _core
from pycontext.base.errors import InputError
from pycontext.logs.formats.reader import ODD_RECORD, Call, Calls, Log, Reader
from pycontext.logs.loose_json import Json
from pycontext.logs.sources import Stream
from pycontext.logs.tables import SUMMARY_ROW, Rows
from pycontext.logs.tally import Tally

CHUNK_BYTES = 1 << 19  # Small enough to stay in the processor's cache while it is scanned.
# A parsed record is held as it was logged, and unescaped in two places.
COPIES_OF_RECORD = 3


class Scanner:
    """Reads the logs of one run, which share their stored messages."""

    def __init__(self, logs: list[Log], store_bytes: int) -> None:
        self.logs = logs
        self.sources = [log.source for log in logs]
        self.reading = _core.Reading(store_bytes)
        self.reading.identify_with(logs[0].run.providers.identify)
        self.reading.changes_model = logs[0].run.settings.as_model is not None
        self.tally = Tally()
        self.is_cut_short = False
        """Only the start of the logs was read."""
        self.last_line = 1
        """Of the file that was read last."""
        self._guard = logs[0].run.guard

    def batches(
        self, index: int, chunk_bytes: int = CHUNK_BYTES
    ) -> Generator[_core.Batch, None, None]:
        log = self.logs[index]
        source, builder, records = log.source, self.builder(index), self.tally.counts["records"]
        reader = log.reader(log, self.reading) if log.reader else None
        if reader and reader.native and log.is_scanned:
            builder.format = reader.native
        size, batch = source.size or 0, _core.Batch()
        is_small = log.is_scanned and source.plain_path and size <= chunk_bytes
        if is_small and builder.read_file(source.plain_path, size, batch):
            source.position, self.last_line = size, builder.line
            self.tally.add(source.name, batch)
            yield batch
        else:
            with source.open() as stream:
                if reader is None and source.plain_path:
                    name = source.name.encode(errors="replace").decode()
                    builder.keep_open(stream.raw.fileno(), name)
                if reader is None or log.is_scanned:
                    batches = self._from_bytes(stream, builder, chunk_bytes)
                else:
                    batches = self._from_calls(stream, reader, builder, chunk_bytes)
                with closing(batches):
                    for batch in batches:
                        self.tally.add(source.name, batch)
                        yield batch
        self.tally.add_rest_of_line(source, self.tally.counts["records"] - records)

    def builder(self, index: int, line: int = 1, offset: int = 0) -> _core.RequestReader:
        builder = _core.RequestReader(self.reading, index, line, offset)
        if ignored := self.logs[index].run.ignored_times:
            builder.ignored_times = ignored
        return builder

    def requests(self) -> Generator[_core.Request, None, None]:
        """In the order of the files and their lines."""
        for index in range(len(self.logs)):
            with closing(self.batches(index)) as batches:
                for batch in batches:
                    yield from batch.requests

    def _from_bytes(
        self, stream: Stream, builder: _core.RequestReader, chunk_bytes: int
    ) -> Generator[_core.Batch, None, None]:
        name = stream.source.name
        buffer = bytearray(chunk_bytes)
        filled = enough = 0
        at_end = False
        while not at_end:
            # A buffer that has grown is not filled: so many short records would not fit.
            start, end = filled, min(filled + chunk_bytes, len(buffer))
            added, damage = _fill(stream, memoryview(buffer)[start:end])
            filled += added
            at_end = filled < end
            may_be_whole = filled >= enough and buffer.find(b"\n", start, filled) >= 0
            if not (at_end or may_be_whole or filled == len(buffer)):
                continue
            where = f"{name}, line {builder.line}"
            self._guard.make_room_to_parse(buffer, start, COPIES_OF_RECORD, where)
            batch = _core.Batch()
            used = builder.read(memoryview(buffer)[:filled], at_end and damage is None, batch)
            if at_end:
                builder.finish(batch)
            self.last_line = builder.line
            filled -= used
            buffer = _with_rest_in_front(buffer, used, filled)
            enough = 2 * filled if buffer.find(b"\n", 0, filled) >= 0 else 0
            yield batch
            if damage is not None:
                self.tally.add_damage(stream.source, builder.line, damage)

    def _from_calls(
        self, stream: Stream, reader: Reader, builder: _core.RequestReader, batch_bytes: int
    ) -> Generator[_core.Batch, None, None]:
        batch, has_labels = _core.Batch(), bool(self.reading.label_paths)
        for call in self._calls(stream, reader):
            if isinstance(call, Call):
                labels = call.labels if has_labels else None
                known = call.fidelity, call.conversation, call.signs, labels, call.usage_time
                try:
                    call.time = reader.log.run.time_of(call.time)
                    builder.add(batch, call.line, call.as_record(), None, *known)
                except ValueError as error:
                    self.tally.skips.add(reader.file, call.line, str(error))
            elif isinstance(call, _core.HeldCall):
                call.add_to(batch, builder)
            else:
                self.tally.counts.update(left_out=1, failed=call.has_failed)
            if batch.fresh_bytes >= batch_bytes:
                stream.advance(batch.fresh_bytes)
                yield batch
                batch = _core.Batch()
        stream.advance(batch.fresh_bytes)
        yield batch

    def _calls(self, stream: Stream, reader: Reader) -> Calls:
        line = 0
        try:
            for line, record in self._rows(stream, reader):
                self.tally.counts["summaries" if record is SUMMARY_ROW else "records"] += 1
                if record is not SUMMARY_ROW:
                    yield from self._calls_in(line, record, reader)
        except InputError:
            raise
        except Exception as error:  # Each decompressor has errors of its own.
            stream.advance(0)
            self.tally.add_damage(stream.source, line + 1, error)
        try:
            yield from self._held_calls(reader)
        except InputError:
            raise
        except (ValueError, *ODD_RECORD) as error:
            reason = f"its records, or the files beside it, are not as {reader.name} writes them"
            raise InputError(f"{reader.file}: {reason}") from error

    def _rows(self, stream: Stream, reader: Reader) -> Rows:
        return reader.log.rows(stream)

    def _held_calls(self, reader: Reader) -> Calls:
        return reader.finish()

    def _calls_in(self, line: int, record: Json | str, reader: Reader) -> Calls:
        try:
            if isinstance(record, str):
                raise ValueError(record)
            yield from reader.read(line, record)
        except InputError:
            raise
        except ValueError as error:
            self.tally.skips.add(reader.file, line, str(error))
        except ODD_RECORD:
            keys = ", ".join(key if len(key) <= 60 else "..." for key in list(record)[:8])
            reason = f"it is not like the rest of the file; its keys are {keys}"
            self.tally.skips.add(reader.file, line, reason)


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


def _with_rest_in_front(buffer: bytearray, start: int, size: int) -> bytearray:
    """Grows the buffer for a long record, which is read again from its start each time."""
    wanted = min(3 * size, _core.MAX_RECORD_BYTES + 1)
    target = bytearray(wanted) if 2 * size > len(buffer) < wanted else buffer
    memoryview(target)[:size] = memoryview(buffer)[start : start + size]
    return target
