"""The sessions of pi, and of OpenClaw, which is built on it. Their entries form a tree."""

import io
from functools import partial
from pathlib import Path
from typing import Any

from pycontext._core import Turn
from pycontext.logs import databases
from pycontext.logs.containers import Container
from pycontext.logs.formats import totals
from pycontext.logs.formats import transcript as chat
from pycontext.logs.formats.reader import Call, Calls, LeftOut
from pycontext.logs.formats.transcript import AgentReader, home, text_of
from pycontext.logs.loose_json import Json, decoded, first, listed
from pycontext.logs.sources import Source
from pycontext.logs.tables import Rows
from pycontext.shapes.shape import Call as ToolCall

# OpenClaw writes its own replies as a model's.
NOT_MODELS = ("delivery-mirror", "gateway-injected")


def _message(given: Json) -> Json:
    content = first(given, "content", "output", "summary")
    if given.get("role") == "toolResult":
        return chat.result(given.get("toolCallId", ""), content)
    if given.get("role") != "assistant":
        return chat.question(content)
    blocks = (block for block in listed(content) if block.get("type") == "toolCall")
    calls = [ToolCall(call.get("id"), call.get("name"), call.get("arguments")) for call in blocks]
    return chat.answer(text_of(content), calls, text_of(listed(content), "thinking"))


def _stored_entries(source: Source, _: io.BufferedIOBase) -> Rows:
    """Newer versions of OpenClaw keep the lines in a database, the long ones compressed."""
    from xopen import xopen

    with databases.opened(source) as store:
        packed = (
            "event_zstd" if "event_zstd" in databases.columns(store, "transcript_events") else 0
        )
        query = f"SELECT event_json, {packed} FROM transcript_events ORDER BY session_id, seq"
        for number, (text, archive) in enumerate(store.execute(query), 1):
            if text is None:
                with xopen(io.BytesIO(archive), "rt", threads=0) as unpacked:
                    text = unpacked.read()
            yield number, entry if isinstance(entry := decoded(text), dict) else "it is not JSON"


class Pi(AgentReader):
    name = "pi"
    agent = "pi and OpenClaw"
    homes = (".pi", ".openclaw")
    priority = 8

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._header: Json = {}
        self._served_by: Json = {}
        self._latest = Turn(self.file)
        self._is_copy = False
        """The entries so far are from the session that this one was forked from."""

    @staticmethod
    def places() -> list[Path]:
        sessions = home("PI_CODING_AGENT_DIR", "~/.pi/agent") / "sessions"
        claw = (
            home("OPENCLAW_STATE_DIR", str(home("OPENCLAW_HOME", "~") / ".openclaw")) / "agents/*"
        )
        return [
            home("PI_CODING_AGENT_SESSION_DIR", str(sessions)),
            claw / "sessions",
            claw / "agent/openclaw-agent.sqlite",
        ]

    @staticmethod
    def container(source: Source, head: bytes) -> Container | None:
        is_store = databases.has_table(source, head, "transcript_events", {"seq", "event_json"})
        return partial(_stored_entries, source) if is_store else None

    @staticmethod
    def recognises(record: Json) -> bool:
        if record.get("type") == "session":
            return {"id", "timestamp"} <= record.keys() and bool({"cwd", "version"} & record.keys())
        return record.get("type") == "message" and {"parentId", "message"} <= record.keys()

    def read(self, line: int, record: Json) -> Calls:
        kind = record["type"]
        turn = self.turns.get(record.get("parentId") or (), self._latest)
        if kind == "session":
            self._header, turn = record, Turn(str(record.get("id")))
            self._is_copy = bool(first(record, "parentSession", "branchedFrom"))
        elif record.get("parentId", "") is None:
            turn = Turn(turn.conversation)
        signs = self.signs[turn.conversation]
        signs.observe(thinking=record.get("thinkingLevel"))
        if self._is_copy and str(record.get("timestamp", "")) > str(self._header.get("timestamp")):
            self._is_copy = False
            signs.note("fork")
            signs.note("resume")
        if kind in ("compaction", "branch_summary") and record.get("usage"):
            summary = chat.answer(record.get("summary") or "", [])
            given = self._served_by | {"usage": record["usage"]}
            yield from self._call(
                line,
                record | {"message": given},
                summary,
                Turn(f"{turn.conversation} {record.get('id')}"),
            )
        if kind == "compaction":
            kept = self.turns.get(record.get("firstKeptEntryId") or ())
            turn = turn.compacted(_message(record)).keeping(kept, turn)
        elif kind in ("branch_summary", "custom_message"):
            turn = turn.then(_message(record))
        elif kind in ("message", "message_end"):  # The second is from `--mode json`.
            message = _message(record["message"])
            if message["role"] == "assistant":
                yield from self._call(line, record, message, turn)
            turn = turn.then(message)
        self._latest = self.know(record.get("id") or line, turn)

    def _call(self, line: int, record: Json, answer: Json, prompt: Turn) -> Calls:
        given = record["message"]
        time = given.get("timestamp") or record.get("timestamp")
        # A fork copies entries with their ids, which are too short to stand alone.
        name = f"{record.get('id') or self._header.get('id')} {time}"
        keys = {"plain": "input", "read": "cacheRead", "written": "cacheWrite", "output": "output"}
        if usage := totals.usage_of(totals.counts_of(given.get("usage") or {}, **keys)):
            self._served_by = {key: given.get(key) for key in ("provider", "model")}
            call = Call(
                line,
                {},
                time,
                chat.response(answer),
                usage,
                id=name,
                provider=given.get("provider"),
                model=given.get("model"),
                session=self._header.get("id"),
                project=self._header.get("cwd"),
            )
            yield self.sent(call, prompt)
        elif given.get("stopReason") in ("error", "aborted"):
            if self.log.run.is_first(name, (self.file, line)):
                yield LeftOut(has_failed=True)
        elif given.get("model") not in NOT_MODELS:
            self.lacks_usage(name, chat.NO_USAGE)
