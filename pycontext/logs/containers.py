"""Cuts a stream of bytes into records: JSON, a logger's lines, CSV or Parquet."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any

from pycontext import _core
from pycontext.base.settings import Settings
from pycontext.logs import tables
from pycontext.logs.loose_json import fields
from pycontext.logs.sources import Source
from pycontext.logs.streams import CHUNK_BYTES, stream_of

Container = Callable[[io.BufferedIOBase], tables.Rows]

REQUEST_SIGNS = {"messages", "contents", "request", "requestbody", "calltype", "hashids"}
PAGE_KEYS = ("data", "events", "logEvents", "requests")
# What a logger, a container or a journal puts ahead of an object. A comment is no such prefix.
PREFIX = re.compile(rb"""^(?!#|//)(?=[^{\n]{0,400}\w)[^{"\n]{1,400}(?=\{\s*")""", re.M)
OBJECT = re.compile(rb"""\{\s*(?:"|$|'.*'messages'|\0)""")
TIME = re.compile(
    rb"(?:\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}[T :_,]+|[A-Z][a-z]{2} +\d\d?,? (?:\d{4} )?)"
    rb"\d\d?:\d\d:\d\d(?:[.,]\d+)?(?: [AP]M)?(?: ?(?:Z|UTC|[+-]\d\d:?\d\d)\b)?"
)


class PageItem(dict[str, Any]):
    """A record from an API's page of results, where the core would not look for one."""


def container_of(source: Source, head: bytes, settings: Settings, guesses: set[str]) -> Container:
    """`guesses` gets the encoding of a table that is not in UTF-8."""
    name = source.name
    if source.plain_path:
        return json_records
    if head.startswith(tables.PARQUET_START):
        return lambda file: tables.parquet_rows(file, name)
    is_csv = not {".csv", ".tsv"}.isdisjoint(PurePath(name.lower()).suffixes)
    named = filter(None, (settings.request_field, settings.time_field))
    header = tables.find_header(head, named, is_csv=is_csv)
    if header is None or (PREFIX.match(head) and not is_csv):
        return after_prefixes if _has_prefixes(head) else json_records
    with source.open() as stream:
        encoding = tables.encoding_of(stream.plain)
    guesses |= {encoding} - {tables.UTF_8}
    return lambda file: tables.csv_rows(file, *header, encoding)


def json_records(
    file: io.BufferedIOBase, make_room: Callable[[bytes], None] | None = None
) -> tables.Rows:
    """`make_room` is shown the text that is about to be parsed."""
    splitter, rest, is_last = _core.RecordSplitter(), b"", False
    size = CHUNK_BYTES // 64
    while not is_last:
        more = file.read(len(rest)) if len(rest) > size else file.read1(size)
        size = min(4 * size, CHUNK_BYTES)  # Often only the first record is wanted.
        rest, is_last = rest + more, not more
        if make_room is not None:
            make_room(rest)
        used, records = splitter.split(rest, is_last)
        rest = rest[used:]
        yield from ((line, item) for line, record in records for item in _items(record))


def _has_prefixes(head: bytes) -> bool:
    starts = (b"\n" + head.removeprefix(codecs.BOM_UTF8)).count(b"\n{")
    return len(PREFIX.findall(head)) > starts


def after_prefixes(file: io.BufferedIOBase) -> tables.Rows:
    """The JSON in a text log. Its other lines are no records."""
    times: dict[int, re.Match[bytes] | None] = {}

    def objects() -> Iterator[bytes]:
        is_inside = False  # A pretty-printed object.
        for number, line in enumerate(iter(lambda: file.readline(_core.MAX_RECORD_BYTES), b""), 1):
            if is_inside := is_inside and line.startswith((b" ", b"\t", b"}")):
                is_inside = not line.startswith(b"}")
                yield line
            elif found := OBJECT.search(line):
                times[number] = TIME.search(line[: found.start()])
                is_inside = found.end() == len(line)
                end = line.rfind(b"}") + 1
                has_suffix = end > found.start() and b'"' not in line[end:] and line[-1:] == b"\n"
                yield line[found.start() : end] + b"\n" if has_suffix else line[found.start() :]
            else:
                yield b"\n"

    time = None
    for line, record in json_records(stream_of(objects())):
        if (time := times.pop(line, time)) and isinstance(record, dict):
            # Under `logged_at`, a time without its year would be ignored, and nothing would expire.
            name = "logged_at" if re.match(rb"\d|.*\d{4} ", time[0]) else "datetime"
            record.setdefault(name, time[0].decode())
        yield line, record


def _items(record: Any) -> list[Any]:
    """An API's page of results stands for its items."""
    values = (record.get(key) for key in PAGE_KEYS) if isinstance(record, dict) else ()
    items = next((value for value in values if isinstance(value, list) and value), [])
    if not items or not all(isinstance(item, dict) for item in items):
        return [record]
    is_page = (
        fields(record).keys().isdisjoint({*REQUEST_SIGNS, "name", "type", "input", "blocksize"})
    )
    return list(map(PageItem, items)) if is_page else [record]
