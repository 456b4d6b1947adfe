"""GitHub Copilot CLI's events. Before each call's usage was among them, a shutdown had totals."""

import sqlite3
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from pycontext._core import Signs, Turn
from pycontext.logs import databases
from pycontext.logs.formats import totals
from pycontext.logs.formats import transcript as chat
from pycontext.logs.formats.reader import Call, Calls
from pycontext.logs.formats.transcript import AgentReader, beside, home
from pycontext.logs.loose_json import Json, count, first, listed
from pycontext.shapes.shape import Call as ToolCall

EVENTS = ("session.start", "session.resume", "session.shutdown", "session.usage_record")
MESSAGES = ("user.message", "assistant.message")
KEYS = {
    "plain": "inputTokens",
    "read": "cacheReadTokens",
    "written": "cacheWriteTokens",
    "output": "outputTokens",
}
STORED_USAGE = """
SELECT id, created_at, model, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens
FROM assistant_usage_events
WHERE session_id = ? AND julianday(created_at) > coalesce(julianday(?), 0)
  AND julianday(created_at) <= coalesce(julianday(?), 1e9)
ORDER BY id
"""
NO_TOTALS = (
    "lacks their totals, which Copilot writes when a session ends: "
    "exit the session, or export each call with COPILOT_OTEL_FILE_EXPORTER_PATH"
)


def _counts(usage: Json, calls: Any) -> totals.Counts:
    counts = totals.counts_of(usage, **KEYS)
    counts["plain"] = max(counts["plain"] - counts["read"] - counts["written"], 0)
    counts["calls"] = count(calls) or 0
    return counts


class Copilot(AgentReader):
    name = "copilot"
    agent = "Copilot CLI"
    homes = (".copilot",)
    priority = 8

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._session: Any = None
        self._project: Any = None
        self._earlier: list[totals.ByModel] = []
        # These are since the last shutdown.
        self._answers: dict[Any, int] = {}
        """The output of each."""
        self._recorded: dict[Any, tuple[str, totals.Counts]] = {}
        self._time: Any = None
        self._settled: Any = None
        self._line = 0

    @staticmethod
    def places() -> list[Path]:
        return [home("COPILOT_HOME", "~/.copilot") / "session-state"]

    @staticmethod
    def recognises(record: Json) -> bool:
        kind = record.get("type")
        is_event = kind in EVENTS or (kind in MESSAGES and "parentId" in record)
        return is_event and isinstance(record.get("data"), dict)

    def read(self, line: int, record: Json) -> Calls:
        kind, data, time = record["type"], record.get("data") or {}, record.get("timestamp")
        if kind in ("session.start", "session.resume"):
            yield from self._from_store(line, time)
            self._close(0)
            self._session = data.get("sessionId") or self._session
            self._project = (data.get("context") or {}).get("cwd") or self._project
            self._earlier = self._earlier if kind == "session.resume" else []
        context = f"{self._session} {record.get('agentId') or data.get('parentToolCallId')}"
        turn = self.turns.get(context) or Turn(context)
        self._watch(self.signs[context], kind, data)
        if kind == "user.message":
            turn = turn.then(chat.question(first(data, "transformedContent", "content")), time=time)
        elif kind == "assistant.message":
            name = first(data, "apiCallId", "messageId") or line
            self._answers[name] = self._answers.get(name, 0) + (data.get("outputTokens") or 0)
            self._time = time
            calls = [
                ToolCall(call.get("toolCallId"), call.get("name"), call.get("arguments"))
                for call in listed(data.get("toolRequests"))
            ]
            turn = turn.then(chat.answer(data.get("content") or "", calls))
        elif kind == "tool.execution_complete":
            content = (data.get("result") or {}).get("content")
            turn = turn.then(chat.result(data.get("toolCallId", ""), content), time=time)
        elif kind == "session.compaction_complete" and data.get("success"):
            turn = turn.compacted(chat.question(data.get("summaryContent")), time=time)
        elif kind == "session.usage_record":
            yield from self._record(line, record, turn)
        elif kind == "session.shutdown":
            yield from self._from_store(line, time)
            yield from self._settle(line, record)
        self.know(context, turn)
        self._line = line

    def _watch(self, signs: Signs, kind: str, data: Json) -> None:
        if kind.startswith("session."):
            signs.observe(version=data.get("copilotVersion"), effort=data.get("reasoningEffort"))
        if kind == "session.resume":
            signs.note("resume")
        elif kind == "session.mode_changed":
            signs.note("mode", f"{data.get('previousMode')} to {data.get('newMode')}")
        elif kind == "session.truncation":
            signs.note("cleared")
        elif kind == "skill.invoked":
            signs.note("skill", str(data.get("name") or ""))

    def finish(self) -> Calls:
        yield from self._from_store(self._line, None)
        self._close(0)

    def _from_store(self, line: int, until: Any) -> Calls:
        """Some versions keep each call's usage only in a database beside the sessions."""
        since, self._settled = self._settled, until
        source = beside(self.log.source, "../../session-store.db")
        if self._recorded or not self._answers or source is None:
            return
        rows = []
        with suppress(sqlite3.Error), databases.opened(source) as store:
            rows = store.execute(STORED_USAGE, [self._session, since, until]).fetchall()
        for number, time, *values in rows:
            data = {"usage": dict(zip(("model", *KEYS.values()), values, strict=True))}
            record = {"id": f"{self._session} {number}", "timestamp": time, "data": data}
            # Nothing tells the agents apart here, so each model is a conversation.
            yield from self._record(line, record, Turn(f"{self._session} {values[0]}"))

    def _call(self, line: int, time: Any, name: Any, model: str) -> Call:
        known = {"provider": "github-copilot", "session": self._session, "project": self._project}
        return Call(line, {}, time, id=name, model=model, **known)

    def _record(self, line: int, record: Json, prompt: Turn) -> Calls:
        given = record["data"]["usage"]
        name, model = given.get("apiCallId") or record.get("id"), given.get("model") or ""
        counts = _counts(given, 1)
        if (name or line) not in self._recorded and (usage := totals.usage_of(counts)):
            self._recorded[name or line] = model, counts
            call = self._call(line, prompt.time or record.get("timestamp"), name, model)
            call.usage = usage
            yield self.sent(call, prompt)

    def _settle(self, line: int, record: Json) -> Calls:
        """Adds what a shutdown's totals hold beyond the calls that have their own usage."""
        stated = {
            model: _counts(given["usage"], (given.get("requests") or {}).get("count"))
            for model, given in (record["data"].get("modelMetrics") or {}).items()
        }
        recorded: totals.ByModel = defaultdict(Counter)
        for model, counts in self._recorded.values() if stated else ():
            recorded[totals.name_in(stated, model)] += counts
        least = Counter(calls=len(self._answers), output=sum(self._answers.values()))
        added = totals.added_to(stated, self._earlier, least | totals.summed(recorded))
        self._earlier = [stated]
        rest = {model: counts - recorded[model] for model, counts in added.items()}
        for model, counts in rest.items():
            time, name = self._time or record.get("timestamp"), record.get("id") or self._session
            yield from totals.total(
                self.log, self._call(line, time, f"{name} {model}", model), counts
            )
        self._close(totals.summed(rest)["calls"])

    def _close(self, summed: int) -> None:
        if (missing := len(self._answers) - len(self._recorded) - summed) > 0:
            self.lacks_usage((self._session, next(iter(self._answers))), NO_TOTALS, missing)
        self._answers, self._recorded, self._time = {}, {}, None
