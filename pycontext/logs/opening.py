"""Recognises each log's format, and has it read as requests."""

import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import PurePath
from typing import Any

from pycontext import _core
from pycontext.base.errors import InputError
from pycontext.base.settings import Settings
from pycontext.logs import tables
from pycontext.logs.formats import batch, bedrock
from pycontext.logs.formats.claude_code import ClaudeCode
from pycontext.logs.formats.codex import Codex
from pycontext.logs.formats.conversations import Conversations
from pycontext.logs.formats.langfuse import Langfuse
from pycontext.logs.formats.otel import OpenTelemetry
from pycontext.logs.formats.reader import FACTS, Json, Reader, Run, fields, skipped
from pycontext.logs.formats.wrapper import Wrapper, request_path
from pycontext.logs.sources import Logs, Source, find_sources
from pycontext.logs.streams import stream_of

# In the order in which they are tried. None stands for what the native reader takes as it is.
READERS: dict[str, type[Reader] | None] = {
    "claude-code": ClaudeCode,
    "codex": Codex,
    "batch": batch.Batch,
    "bedrock": bedrock.Bedrock,
    "otel": OpenTelemetry,
    "langfuse": Langfuse,
    "conversations": Conversations,
    "litellm": None,
    "requests": None,
}
OF_A_REQUEST = {"messages", "contents", "request", "requestbody", "calltype", "hashids", FACTS}
LISTS = ("data", "events", "logEvents", "requests")
# CloudWatch exports each record behind its time.
BEHIND_A_TIME = re.compile(rb"\d{4}-[\d-]+T[\d:.]+Z (?=\{)")
HEAD_BYTES = 1 << 16
CHUNK_BYTES = 1 << 18
RECORDS_SEEN = 100
ODD_RECORD = (TypeError, AttributeError, LookupError, RecursionError)

Records = Callable[[io.BufferedIOBase], tables.Rows]


@dataclass(frozen=True)
class _Found:
    source: Source
    records: Records
    reader: type[Reader] | None
    is_known: bool

    def each(self) -> Iterator[Json]:
        with self.source.open() as stream, suppress(Exception):  # The pass reports any damage.
            yield from (each for _, each in self.records(stream.plain) if isinstance(each, dict))


def open_logs(logs: Logs, settings: Settings) -> list[Source]:
    return open_sources(find_sources(logs), settings)


def open_sources(sources: list[Source], settings: Settings) -> list[Source]:
    run = Run(settings)
    bodies = {s.name: named[1] for s in sources if (named := bedrock.BODY_FILE.search(s.name))}
    found = [_recognised(each, settings) for each in sources if each.name not in bodies]
    if any(each.reader is bedrock.Bedrock for each in found):
        run.bodies = {bodies[s.name].removesuffix(".gz"): s for s in sources if s.name in bodies}
    else:
        found += [_recognised(each, settings) for each in sources if each.name in bodies]
    if any(each.reader in (ClaudeCode, Codex) for each in found):
        found = [each for each in found if not _is_beside_transcripts(each)]
    found = _with_batches_joined(found, run)
    return [_converted(each, run) for each in found]


def options_to_try(sources: list[Source], reason: str) -> str:
    """To follow the reason for which a record was skipped."""
    if "its keys are" not in reason:
        return ""
    path = next((each.request_path for each in sources if each.request_path), None)
    found = f"Try --request-field {path[:80]}" if path else "Name the field with --request-field"
    return f". {found} (and --time-field, --conversation-field), or a format with --input-format"


def _is_beside_transcripts(found: _Found) -> bool:
    """Coding agents keep settings, indexes and long tool results in the same folders."""
    is_result = "tool-results" in PurePath(found.source.name).parts
    return found.source.is_from_folder and (is_result or not found.is_known)


def _with_batches_joined(found: list[_Found], run: Run) -> list[_Found]:
    halves = [each for each in found if each.reader is batch.Batch and each.source.rereadable]
    inputs = {
        h.source.name: {batch.id_of(r) for r in h.each() if not batch.is_result(r)} for h in halves
    }
    outputs = {
        h.source.name: batch.results_in(h.each()) for h in halves if not inputs[h.source.name]
    }
    run.results, used = batch.joined({name: ids for name, ids in inputs.items() if ids}, outputs)
    return [each for each in found if each.source.name not in used]


def _json_records(file: io.BufferedIOBase) -> tables.Rows:
    splitter, rest, is_last = _core.RecordSplitter(), b"", False
    while not is_last:
        more = file.read(3 * len(rest)) if len(rest) > CHUNK_BYTES else file.read1(CHUNK_BYTES)
        rest, is_last = rest + more, not more
        used, records = splitter.split(rest, is_last)
        rest = rest[used:]
        for line, text in records:
            try:
                record = (
                    text
                    if isinstance(text, str)
                    else json.loads(text.decode(errors="replace"), strict=False)
                )
            except ValueError as error:
                record = str(error)
            yield from ((line, each) for each in _items(record))


def _without_times(file: io.BufferedIOBase) -> Iterator[bytes]:
    for line in iter(lambda: file.readline(_core.MAX_RECORD_BYTES), b""):
        yield line[found.end() :] if (found := BEHIND_A_TIME.match(line)) else line


def _items(record: Any) -> list[Any]:
    """An API's page of results stands for its items."""
    lists = (record.get(name) for name in LISTS) if isinstance(record, dict) else ()
    items = next((each for each in lists if isinstance(each, list) and each), None)
    is_page = items and all(isinstance(each, dict) for each in items)
    is_page = is_page and not (
        fields(record).keys() & {*OF_A_REQUEST, "name", "type", "input", "blocksize"}
    )
    return [_Item(each) for each in items or ()] if is_page else [record]


class _Item(dict[str, Any]):
    """A record that the native reader would not find by itself."""


def _recognised(source: Source, settings: Settings) -> _Found:
    with ExitStack() as stack:
        if source.rereadable:
            file: io.BufferedIOBase = stack.enter_context(source.open()).plain
        else:
            source, file = _with_start_kept(source)
        head = b""
        with suppress(Exception):
            while len(head) < HEAD_BYTES and (more := file.read1(HEAD_BYTES)):
                head += more
        records = _records_of(source, head, settings)
        if head.startswith(tables.PARQUET_START):
            file = stack.enter_context(source.open()).plain if source.rereadable else file
        else:
            file = stream_of(_chunks(head, file))
        reader, is_known, hint = _reader_for(records(file), settings)
    if reader is None and records is not _json_records:
        reader = Wrapper
    return _Found(replace(source, request_path=hint), records, reader, is_known)


def _chunks(head: bytes, file: io.BufferedIOBase) -> Iterator[bytes]:
    yield head
    yield from iter(lambda: file.read1(CHUNK_BYTES), b"")


def _with_start_kept(source: Source) -> tuple[Source, io.BufferedIOBase]:
    """What is read of a pipe to recognise it is read once more by the pass."""
    start: list[bytes] = []
    stack = ExitStack()
    plain = stack.enter_context(source.open()).plain
    rest = _chunks(b"", plain)
    failure: list[Exception] = []

    def first_time() -> Iterator[bytes]:
        try:
            for chunk in rest:
                start.append(chunk)
                yield chunk
        except Exception as error:
            failure.append(error)

    def second_time() -> Iterator[bytes]:
        with stack:
            while start:
                yield start.pop(0)
            for error in failure:
                raise error
            yield from rest

    return replace(source, open_raw=lambda: stream_of(second_time()), is_unpacked=True), stream_of(
        first_time()
    )


def _records_of(source: Source, head: bytes, settings: Settings) -> Records:
    if head.startswith(tables.PARQUET_START):
        return lambda file: tables.parquet_rows(file, source.name)
    if BEHIND_A_TIME.match(head):
        return lambda file: _json_records(stream_of(_without_times(file)))
    is_csv = not {".csv", ".tsv"}.isdisjoint(PurePath(source.name.lower()).suffixes)
    named = filter(None, (settings.request_field, settings.time_field))
    if b"\0" in head or (header := tables.find_header(head, named, is_csv=is_csv)) is None:
        return _json_records
    return lambda file: tables.csv_rows(file, *header)


def _reader_for(
    records: tables.Rows, settings: Settings
) -> tuple[type[Reader] | None, bool, str | None]:
    """Also whether the shape is known, and if not, where the request seems to be."""
    names = (
        settings.request_field,
        settings.response_field,
        settings.time_field,
        settings.conversation_field,
    )
    if any(names):
        return Wrapper, True, None
    if READERS.get(settings.input_format) is not None:
        return READERS[settings.input_format], True, None
    readers = [each for each in READERS.values() if each and settings.input_format == "auto"]
    hint = None
    try:
        with closing(records):
            for record in (
                each for _, each in islice(records, RECORDS_SEEN) if isinstance(each, dict)
            ):
                is_request = not OF_A_REQUEST.isdisjoint(fields(record))
                for reader in (r for r in readers if r is Conversations or not is_request):
                    with suppress(*ODD_RECORD):
                        if reader.recognises(record):
                            return reader, True, None
                hint = hint or request_path(record)
                if is_request or hint:
                    is_odd = isinstance(record, _Item) or Wrapper.recognises(record)
                    return (Wrapper if is_odd else None), is_request, hint
    except InputError:
        raise
    except Exception:
        pass  # The pass reports a damaged file.
    return None, False, hint


def _converted(found: _Found, run: Run) -> Source:
    if (kind := found.reader) is None:
        return found.source

    def convert(file: io.BufferedIOBase) -> Iterator[bytes]:
        reader = kind(run, found.source.name)
        damage: list[Exception] = []
        for line, record in _up_to_damage(found.records(file), damage):
            for text in _read(reader, line, record):
                yield from (text, b"\n")
        for text in reader.finish():
            yield from (text, b"\n")
        for error in damage:
            raise error

    name = next((name for name, each in READERS.items() if each is kind), "requests")
    return replace(found.source, convert=convert, format=name)


def _up_to_damage(records: tables.Rows, damage: list[Exception]) -> tables.Rows:
    """So that a reader can give up the calls that it holds."""
    try:
        yield from records
    except Exception as error:
        damage.append(error)


def _read(reader: Reader, line: int, record: Json | str) -> Iterator[bytes]:
    if isinstance(record, str):
        yield skipped(line, record)
        return
    try:
        yield from reader.read(line, record)
    except InputError:
        raise
    except ValueError as error:
        yield skipped(line, str(error))
    except ODD_RECORD:
        keys = ", ".join(each[:30] for each in list(record)[:8])
        yield skipped(line, f"it is not like the rest of the file; its keys are {keys}")
