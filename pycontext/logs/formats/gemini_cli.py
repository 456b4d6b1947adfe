"""Gemini CLI's chats: one document, or lines on which a message is written at each change."""

import re
from pathlib import Path
from typing import Any

from pycontext._core import Turn
from pycontext.logs.containers import Container, json_records
from pycontext.logs.formats.reader import Call, Calls
from pycontext.logs.formats.transcript import AgentReader, beside, home
from pycontext.logs.loose_json import Json, count, listed
from pycontext.logs.sources import Source

START = re.compile(rb'\{\s*"sessionId":\s*"[^"]*",\s*"projectHash"')
USAGE = {
    "input": "promptTokenCount",
    "cached": "cachedContentTokenCount",
    "output": "candidatesTokenCount",
    "thoughts": "thoughtsTokenCount",
    "tool": "toolUsePromptTokenCount",
}


def _parts(content: Any) -> list[Json]:
    parts = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else part for part in parts if part]


def _contents(message: Json) -> list[Json]:
    """A tool's call and result are in `toolCalls`, and may be among the parts as well."""
    parts, calls = _parts(message.get("content")), listed(message.get("toolCalls"))
    parts = [part for part in parts if not part.keys() & {"functionCall", "functionResponse"}]
    parts += [{"functionCall": {key: c.get(key) for key in ("id", "name", "args")}} for c in calls]
    results = [part for call in calls for part in _parts(call.get("result"))]
    halves = ("user" if message["type"] == "user" else "model", parts), ("user", results)
    return [{"role": role, "parts": parts} for role, parts in halves if parts]


class GeminiCli(AgentReader):
    name = "gemini-cli"
    agent = "Gemini CLI"
    homes = (".gemini",)
    priority = 8
    looks_like_request = True
    messages_field = "contents"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._latest = Turn(self.file)
        self._session: Any = None
        self._project: Any = None

    @staticmethod
    def places() -> list[Path]:
        return [home("GEMINI_CLI_HOME", "~") / ".gemini/tmp/*/chats"]

    @staticmethod
    def container(_: Source, head: bytes) -> Container | None:
        """By its start, so that a document that was cut short is reported."""
        return json_records if START.match(head) else None

    @staticmethod
    def recognises(record: Json) -> bool:
        is_header = "sessionId" in record and not record.keys().isdisjoint(
            ("projectHash", "lastUpdated")
        )
        return is_header or (record.get("type") == "gemini" and "id" in record)

    def read(self, line: int, record: Json) -> Calls:
        if "sessionId" in record:
            self._start(record)
        elif (turn := self.turns.get(record.get("$rewindTo", ()))) and turn.before:
            self._latest = turn.before
        elif (restated := (record.get("$set") or {}).get("messages")) is not None:
            self._restate(line, restated)
        for message in listed(record.get("messages")) or [record]:
            self._add(line, message)
        return ()

    def _start(self, header: Json) -> None:
        self._session, self._project = header["sessionId"], header.get("projectHash")
        self._latest = Turn(f"{self._session} {header.get('startTime')}")
        # A sub-agent's chat is one folder further down.
        roots = (beside(self.log.source, f"{up}/.project_root") for up in ("..", "../.."))
        if root := next(filter(None, roots), None):
            with root.open() as stream:
                self._project = stream.plain.read(4096).decode(errors="replace").strip()

    def _restate(self, line: int, messages: list[Json]) -> None:
        """A list that lacks the start of the history has a summary in its place."""
        names = [message.get("id") for message in messages]
        if (start := self._latest.path()[1:2]) and start[0] not in map(self.turns.get, names):
            self._latest = self._latest.compacted()
            for name in names:
                self.turns.pop(name, None)
        for message in messages:
            self._add(line, message)

    def _add(self, line: int, message: Json) -> None:
        if message.get("type") not in ("user", "gemini"):
            return
        name, tokens = message.get("id") or object(), message.get("tokens") or {}
        if (turn := self.turns.get(name)) is None:
            turn = self._latest = self.know(name, self._latest.then())
        turn.messages = _contents(message)
        turn.time = (listed(message.get("toolCalls")) or [message])[-1].get("timestamp")
        self.changed(turn)
        if not count(tokens.get("input")) or not (before := turn.before):
            return
        if name not in self.held:
            call = Call(line, {}, before.time or message.get("timestamp"), id=message.get("id"))
            call.model, call.session = message.get("model"), self._session
            call.project = self._project
            self.held[name] = call, before
        call = self.held[name][0]
        call.response = {"candidates": [{"content": content} for content in turn.messages[:1]]}
        call.usage = {key: tokens.get(own) for own, key in USAGE.items()}
