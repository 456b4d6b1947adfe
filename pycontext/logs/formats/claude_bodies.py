"""The folder of Claude Code's `OTEL_LOG_RAW_API_BODIES`: a file for each request and response."""

import json
import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path, PurePath, PureWindowsPath
from statistics import median
from typing import Any

from pycontext._core import Fidelity
from pycontext.logs.containers import Container, json_records
from pycontext.logs.formats.reader import ODD_RECORD, Call, Calls, Gap, LeftOut, Log
from pycontext.logs.formats.transcript import AgentReader, beside, text_of
from pycontext.logs.loose_json import Json, count, fields, listed
from pycontext.logs.sources import Source

BODY_FILE = re.compile(r"[\w-]+\.(request|response)\.json")
ANSWER = re.compile(rb'"type":\s*"message"')
# Files that are closer in time than this were copied, and have lost the times of their calls.
SHORTEST_CALL_SECONDS = 0.5
BYTES_IN_A_TOKEN = 4
NO_BODIES = "names files that are not beside it"


def _name(source: Source) -> str:
    return PurePath(source.name).name.removesuffix(".gz").removesuffix(".zst")


def _kind(source: Source) -> str | None:
    return named[1] if (named := BODY_FILE.fullmatch(_name(source))) else None


def _body(log: Log) -> Json:
    return next(log.records(), {})


def _size(response: Json) -> int:
    usage = response.get("usage")
    counts = usage.items() if isinstance(usage, dict) else ()
    return sum(count(value) or 0 for key, value in counts if key.endswith("input_tokens"))


def _session(request: Json) -> Any:
    user = (request.get("metadata") or {}).get("user_id") or ""
    return fields(user).get("sessionid") or user.partition("_session_")[2] or None


def _gist(message: Json) -> int:
    """The same for a response and for its copy in the next request."""
    calls = [block.get("id") for block in listed(message.get("content")) if "id" in block]
    return hash(tuple(calls) or text_of(message.get("content")))


@dataclass(eq=False)
class _Body:
    """What is needed to pair one without the index."""

    log: Log
    model: str
    tokens: float
    written: float | None
    steps: tuple[int, ...]
    """The gists of a request's opening and of its answers, or that of a response."""

    @classmethod
    def of(cls, log: Log) -> "_Body":
        body, source = _body(log), log.source
        steps: tuple[int, ...] = (0,)
        with suppress(*ODD_RECORD, ValueError):  # The pass reports it.
            first, *later = body.get("messages") or [body]
            answers = (message for message in later if message.get("role") == "assistant")
            steps = tuple(map(_gist, [first, *answers]))
        tokens = _size(body) or len(json.dumps(body)) / BYTES_IN_A_TOKEN
        written = Path(source.name).stat().st_mtime if source.is_local else None
        return cls(log, str(body.get("model")), tokens, written, steps)


def _pair(logs: list[Log]) -> list[Log]:
    """A later request repeats an answer, and so shows its request. Times or sizes pair the rest."""
    requests = [_Body.of(log) for log in logs if _kind(log.source) == "request"]
    responses = [_Body.of(log) for log in logs if _kind(log.source) == "response"]
    times = sorted(body.written or 0 for body in responses)
    has_times = median([b - a for a, b in pairwise(times)] or [0]) >= SHORTEST_CALL_SECONDS
    by_steps = defaultdict(list)
    asked: dict[int, list[_Body]] = defaultdict(list)  # By the gist of the answer they got.
    for request in requests:
        by_steps[request.steps].append(request)
    for steps in list(by_steps):
        asked[steps[-1]] += by_steps.get(steps[:-1], [])

    def distance(request: _Body, response: _Body) -> tuple[bool, bool, float]:
        is_other_model = request.model not in response.model
        if has_times:
            pause = (response.written or 0) - (request.written or 0)
            return is_other_model, pause < 0, abs(pause)
        return is_other_model, False, abs(request.tokens - response.tokens)

    answered: dict[_Body, _Body] = {}
    for response in sorted(responses, key=lambda body: (not asked[body.steps[0]], -body.tokens)):
        free = [request for request in asked[response.steps[0]] if request not in answered]
        free = free or [request for request in requests if request not in answered]
        answered[min(free, key=lambda body: distance(body, response), default=response)] = response
    alone = [body for body in responses if body in answered]
    paired = []
    for body in sorted(requests + alone, key=lambda body: (len(body.steps), body.written or 0)):
        entry = {"timestamp": body.written} if has_times else {}
        related = entry | {"response": answered[body].log} if body in answered else {}
        paired.append(replace(body.log, related=related))
    return paired


class ClaudeBodies(AgentReader):
    """Reads a request's file, or a response's that has none. `related` is its line of the index."""

    name = "claude-bodies"
    agent = "Claude Code's request bodies"
    priority = 8

    @staticmethod
    def places() -> list[Path]:
        kind, _, folder = os.environ.get("OTEL_LOG_RAW_API_BODIES", "").partition(":")
        return [Path(folder)] if kind == "file" and folder else []

    @staticmethod
    def container(source: Source, head: bytes) -> Container | None:
        return json_records if _kind(source) == "response" and ANSWER.search(head) else None

    @staticmethod
    def recognises(record: Json) -> bool:
        return "request_file" in record and "response_file" in record

    @classmethod
    def join(cls, logs: list[Log]) -> list[Log]:
        folders = {PurePath(log.source.name).parent for log in logs if log.reader is cls}
        own: dict[PurePath, list[Log]] = defaultdict(list)
        others: list[Log] = []
        for log in super().join(logs):
            folder = PurePath(log.source.name).parent
            is_own = folder in folders and (log.reader is cls or _kind(log.source))
            (own[folder] if is_own else others).append(log)
        return [log for folder in own.values() for log in cls._join_folder(folder)] + others

    @classmethod
    def _join_folder(cls, logs: list[Log]) -> list[Log]:
        bodies = {_name(log.source): replace(log, reader=cls) for log in logs if _kind(log.source)}
        taken: set[str] = set()

        def take(index: Log, path: Any) -> Log | None:
            """By its base name only: a path in a log opens nothing."""
            name = PureWindowsPath(str(path)).name
            if name in taken or not BODY_FILE.fullmatch(name):
                return None
            taken.add(name)
            source = None if name in bodies else beside(index.source, name)
            return Log(source, index.run, json_records, cls) if source else bodies.pop(name, None)

        paired, seen = [], set[str]()
        for index in (log for log in logs if not _kind(log.source)):
            for entry in index.records():
                response = take(index, entry.get("response_file"))
                if log := take(index, entry.get("request_file")) or response:
                    paired.append(replace(log, related=entry | {"response": response}))
                elif str(entry.get("request_file")) not in seen:
                    index.run.gaps[hash(str(entry))] = Gap(index.source.name, NO_BODIES, 1)
                seen.add(str(entry.get("request_file")))
        paired += _pair(list(bodies.values()))
        for log in paired:
            # A transcript has the same calls, with less of their text.
            if answer := _body(log.related["response"]) if log.related.get("response") else None:
                log.run.is_first((str(answer.get("id")), _size(answer)), None)
        return paired or logs

    def read(self, line: int, record: Json) -> Calls:
        entry, is_request = self.log.related, "messages" in record
        if self.recognises(record):
            return  # An index is read only if none of its files is there.
        if is_request and not entry:
            yield LeftOut(has_failed=True)
            return
        response = _body(entry["response"]) if is_request and entry["response"] else None
        if not (is_request or "content" in record):
            raise ValueError("it is neither a request nor a response")
        yield Call(
            line,
            record if is_request else {"model": record.get("model"), "messages": []},
            entry.get("timestamp"),
            response if is_request else record,
            fidelity=Fidelity.WHOLE if is_request else Fidelity.INCOMPLETE,
            session=entry.get("session_id") or _session(record),
            labels={"query_source": entry.get("query_source")},
        )
