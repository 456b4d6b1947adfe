"""Recognises each log's container and format."""

import os
import re
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice

from pycontext import _core
from pycontext.base import units
from pycontext.base.masking import masked
from pycontext.base.settings import Settings
from pycontext.logs import formats
from pycontext.logs.containers import container_of, json_records
from pycontext.logs.conventions import with_conventions
from pycontext.logs.formats.reader import Log, Run
from pycontext.logs.formats.wrapper import Wrapper
from pycontext.logs.recognition import with_reader
from pycontext.logs.refusals import OWN_OUTPUT, binary_kind, refused
from pycontext.logs.sources import MIXED_ENCODINGS, Logs, Source, find_sources
from pycontext.logs.streams import chunks_of
from pycontext.logs.tables import Rows
from pycontext.logs.tally import SkippedLine

HEAD_BYTES = 1 << 16
CHUNKS_SEARCHED = 256
EXPORTED_TRACE = re.compile(rb'\{"timestamp": \d+, "input_length": [^[]+"hash_ids"')
# What the bytes of a file that cannot be read may show.
CAUSES = {
    re.compile(rb"[\r}\d]\0\n\0[ -~]\0"): f"The file {MIXED_ENCODINGS}",
    re.compile(rb'[{,: ]\\\\"\w+\\\\"'): "Are its backslashes doubled? Postgres's COPY does "
    "that, and `psql -At` does not",
}


def open_logs(logs: Logs, settings: Settings, *, takes_traces: bool = False) -> list[Log]:
    run = Run(settings)
    return open_found(find_sources(logs, run.passed_over), run, takes_traces=takes_traces)


def open_found(sources: list[Source], run: Run, *, takes_traces: bool = False) -> list[Log]:
    opened = open_sources(sources, run)
    if not takes_traces and (others := [log for log in opened if "trace" not in log.related]):
        run.passed_over += [log.source.name for log in opened if "trace" in log.related]
        opened = others
    return with_conventions(opened)


def open_sources(sources: list[Source], run: Run) -> list[Log]:
    check_format(run.settings)
    skeletons = _survey(sources, run.settings)
    logs: list[Log] = []
    known: dict[object, Log] = {}
    for source in sources:
        # Recognising takes a millisecond, so files that start alike share one result.
        kind = skeletons.get(source.plain_path), source.is_from_folder, _ending(source.name)
        if like := known.get(kind):
            path = like.request_path
            logs.append(Log(source, run, json_records, like.reader, like.is_recognised, path))
            continue
        records_seen: list[int] = []
        logs.append(log := open_source(source, run, records_seen))
        is_plain = source.plain_path and log.container is json_records and not log.related
        if is_plain and len(records_seen) == 1:
            known[kind] = log
    return joined(logs)


def _survey(sources: list[Source], settings: Settings) -> dict[bytes, int]:
    """Marks the local files of plain JSON, and gives the skeleton of each one's first record."""
    local = [one for one in sources if one.is_local and one.address and not settings.encoding]
    files = [(os.fsencode(source.address or ""), source.size or 0) for source in local]
    skeletons = {}
    found = _core.survey(files, settings.threads)
    for source, (path, _), (skeleton, time) in zip(local, files, found, strict=True):
        if skeleton:
            source.plain_path, source.first_time, skeletons[path] = path, time, skeleton
    return skeletons


def _ending(name: str) -> str:
    """Its last two suffixes."""
    return ".".join(name.rpartition("/")[2].split(".")[1:][-2:])


def check_format(settings: Settings) -> None:
    units.choice(
        "input-format", settings.input_format, ["auto", *formats.NATIVE, *formats.readers()]
    )


def joined(logs: list[Log]) -> list[Log]:
    """Those to read, once each format has looked at the others."""
    logs = [log for log in logs if not _is_left_by_earlier_run(log)] or logs
    present = {log.reader for log in logs}
    for reader in formats.readers().values():
        if reader in present:
            logs = reader.join(logs)
            present = {log.reader for log in logs}
    return logs


def _is_left_by_earlier_run(log: Log) -> bool:
    return log.source.is_from_folder and log.related.get("refusal") == OWN_OUTPUT


def options_to_try(logs: list[Log], skipped: SkippedLine) -> str:
    """A sentence to add to the reason for which a record was skipped."""
    reason = skipped.reason
    sources = {log.source.name: log.source for log in logs}
    with suppress(Exception), sources[skipped.file].open() as stream:
        for chunk in islice(chunks_of(stream.plain), CHUNKS_SEARCHED):
            if cause := next((text for sign, text in CAUSES.items() if sign.search(chunk)), None):
                return f". {cause}"
    if "not UTF-8" in reason:
        return ". Name its encoding, as in --encoding cp1252"
    if "its keys are" not in reason:
        return ""
    path = next((log.request_path for log in logs if log.request_path), None)
    found = (
        f"Try --request-field {masked(path)[:80]}"
        if path
        else "Name the field with --request-field"
    )
    return f". {found} (and --time-field, --conversation-field), or a format with --input-format"


def open_source(source: Source, run: Run, records_seen: list[int] | None = None) -> Log:
    """`records_seen` gets the line of each record that it took to tell the format."""
    source = replace(source, encoding=run.settings.encoding)
    with source.open() as stream:
        head = b""
        with suppress(Exception):
            while len(head) < HEAD_BYTES and (more := stream.plain.read1(HEAD_BYTES)):
                head += more
    for reader in formats.readers().values():
        if container := reader.container(source, head):
            return Log(source, run, container, reader)
    if reason := binary_kind(head):
        return refused(Log(source, run, json_records), reason)
    log = Log(source, run, container_of(source, head, run.settings, run.guessed_encodings))
    if source.is_from_folder and EXPORTED_TRACE.match(head):
        log.related["trace"] = True
    with source.open() as stream:
        log = with_reader(
            log, _noted(log.rows(stream), [] if records_seen is None else records_seen)
        )
    is_native = log.container is json_records and not run.settings.time_format
    return log if log.reader or is_native else replace(log, reader=Wrapper)


def _noted(rows: Rows, lines: list[int]) -> Rows:
    """The end counts as a line too."""
    with closing(rows):
        for line, record in rows:
            lines.append(line)
            yield line, record
    lines.append(0)
