"""Recognises a log's format by its first records, or that it must be refused."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice

from pycontext import _core
from pycontext.base.errors import InputError
from pycontext.logs import formats, refusals, tables
from pycontext.logs.containers import REQUEST_SIGNS, PageItem
from pycontext.logs.formats.conversations import Conversations, holder_of_turns
from pycontext.logs.formats.reader import ODD_RECORD, Log
from pycontext.logs.formats.wrapper import Wrapper, request_path
from pycontext.logs.loose_json import Json, fields, spelling
from pycontext.logs.sessions import Chat, are_saved

RECORDS_SEEN = 100


def with_reader(log: Log, rows: tables.Rows) -> Log:
    settings, readers = log.run.settings, formats.readers()
    if settings.request_field:
        return replace(log, reader=Wrapper)
    is_own = settings.response_field or settings.time_field or settings.conversation_field
    if settings.input_format in readers and not is_own:
        return replace(log, reader=readers[settings.input_format])
    found = replace(log, is_recognised=False)
    try:
        with closing(rows):
            records = (row for _, row in islice(rows, RECORDS_SEEN) if isinstance(row, dict))
            found = _by_records(log, records, tries_readers=not is_own)
    except InputError:
        raise
    except Exception:
        pass  # The pass reports a damaged file.
    return (
        replace(log, reader=Wrapper) if is_own and found.reader is not refusals.Refused else found
    )


def _by_records(log: Log, records: Iterator[Json], *, tries_readers: bool) -> Log:
    is_auto = log.run.settings.input_format == "auto"
    without_prompt: list[Json] = []
    for record in records:
        members = fields(record)
        if is_auto and (reason := refusals.known_kind(members)):
            return refusals.refused(log, reason)
        is_request = not REQUEST_SIGNS.isdisjoint(members)
        for reader in formats.readers().values() if is_auto and tries_readers else ():
            with suppress(*ODD_RECORD):
                is_possible = (
                    reader.makes_up_requests or reader.looks_like_request or not is_request
                )
                if is_possible and reader.recognises(record):
                    return replace(log, reader=reader)
        if (path := request_path(record)) or is_request:
            is_odd = isinstance(record, PageItem) or Wrapper.recognises(record)
            log = replace(
                log, reader=Wrapper if is_odd else None, is_recognised=is_request, request_path=path
            )
            return _unless_saved(log, record, records) if is_auto else log
        without_prompt.append(record)
    if is_auto and (reason := refusals.unclear_usage(without_prompt)):
        return refusals.refused(log, reason)
    return replace(log, is_recognised=False)


def _unless_saved(log: Log, first: Json, rest: Iterator[Json]) -> Log:
    """Only a doubt about the first record makes it read on."""
    outermost = spelling((log.request_path or "messages").partition(".")[0])
    is_hidden = outermost != "messages" and outermost not in _core.REQUEST_KEYS

    def chat(record: Json) -> Chat:
        return Chat(holder_of_turns(record) if is_hidden else fields(record))

    chats = [chat(first)]
    if not chats[0].is_doubtful or not are_saved(chats := [*chats, *map(chat, rest)]):
        return log
    if not is_hidden and all(one.is_plain for one in chats if one.is_doubtful):
        saved = replace(log, reader=Conversations)
    else:
        saved = refusals.refused(log, refusals.SAVED_SESSION)
    return replace(saved, related=saved.related | {"as_request": log})


def as_request(log: Log) -> Log:
    """For a command that takes any list of messages for one request."""
    found: Log = log.related.get("as_request", log)
    return found
