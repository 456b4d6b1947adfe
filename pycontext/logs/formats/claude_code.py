"""Claude Code's transcripts. They hold the usage of each call, and most of its messages."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pycontext._core import Fidelity, StoredMessage
from pycontext.logs.formats.reader import Call, Calls, LeftOut, TranscriptReader
from pycontext.logs.loose_json import Json, count, listed, present

WITHOUT_SESSION = ("summary", "file-history-snapshot")
LABELS = ("sessionId", "agentId", "isSidechain", "cwd", "gitBranch", "version")
OUTCOME = ("id", "stop_reason", "stop_details", "diagnostics")
CALLS_HELD = 8
# How far back in a file a line's parent may be.
LINES_KNOWN = 20_000


@dataclass(slots=True)
class _Turn:
    """A user's message, or all the lines of one answer and of its tool results."""

    before: "_Turn | None"
    conversation: str
    time: Any = None
    """Of its latest line."""
    said: list[Any] = field(default_factory=list)
    answered: list[Any] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)
    snapshot: Json = field(default_factory=dict)
    outcome: Json = field(default_factory=dict)
    follows_compaction: bool = False
    request: str | None = None
    size: int = 0
    _stored: tuple[int, list[StoredMessage]] | None = None
    """Its messages, and how many blocks it had when they were stored."""

    def messages(self, store: Callable[[Any], StoredMessage]) -> list[StoredMessage]:
        count = len(self.said) + len(self.answered) + len(self.results)
        if self._stored is None or self._stored[0] != count:
            roles = (("user", self.said), ("assistant", self.answered), ("user", self.results))
            given = ({"role": role, "content": blocks} for role, blocks in roles if blocks)
            self._stored = count, list(map(store, given))
        return self._stored[1]


class ClaudeCode(TranscriptReader):
    name = "claude-code"
    priority = 6

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._turns: dict[tuple[str, Any], _Turn] = {}
        """By the id of a line, an answer or a tool call, and the latest of each agent."""

        self._held: dict[str, tuple[Call, _Turn]] = {}

    @staticmethod
    def recognises(record: Json) -> bool:
        kind = record.get("type")
        has_session = "sessionId" in record or {"session_id", "uuid"} <= record.keys()
        is_line = "uuid" in record or "message" in record or "operation" in record
        return (isinstance(kind, str) and has_session and (is_line or "-" in kind)) or (
            kind in WITHOUT_SESSION and not record.keys().isdisjoint(("leafUuid", "snapshot"))
        )

    def read(self, line: int, record: Json) -> Calls:
        kind, message = record.get("type"), record.get("message")
        if (
            kind == "progress"
            and (data := record.get("data") or {}).get("type") == "agent_progress"
        ):
            # The sub-agent's own file has the same, if it was kept.
            agent = {
                "agentId": data.get("agentId") or record.get("parentToolUseID"),
                "isSidechain": True,
            }
            yield from self.read(
                line, {"sessionId": record.get("sessionId"), **agent, **data["message"]}
            )
        if ("line", record.get("uuid")) in self._turns and kind != "assistant":
            return  # Compaction writes some lines again.
        if "uuid" not in record and not message:
            return
        turn = self._parent(record)
        if kind == "assistant" and message and message.get("model") != "<synthetic>":
            turn = self._answer(line, record, turn)
        elif record.get("isApiErrorMessage"):
            yield LeftOut(has_failed=True)
        elif kind == "user" and message:
            turn = self._question(record, turn)
        elif record.get("subtype") == "compact_boundary":
            turn = _Turn(None, turn.conversation, snapshot=turn.snapshot, follows_compaction=True)
        elif (attached := record.get("attachment") or {}).get("type") == "prompt_snapshot":
            system = [
                {"type": "text", "text": str(text)} for text in listed(attached.get("systemPrompt"))
            ]
            tools = [tool for tool in listed(attached.get("tools")) if isinstance(tool, dict)]
            turn = self._next(turn)
            turn.snapshot = {"system": system, "tools": tools or turn.snapshot.get("tools")}
        self._know("latest", _context(record), turn)
        if "uuid" in record:
            self._know("line", record["uuid"], turn)
        while len(self._held) > CALLS_HELD:
            yield self._release()

    def finish(self) -> Calls:
        while self._held:
            yield self._release()

    def _know(self, kind: str, name: str, turn: _Turn) -> None:
        self._turns.pop((kind, name), None)
        self._turns[kind, name] = turn
        if len(self._turns) > LINES_KNOWN:
            self._turns = dict(list(self._turns.items())[LINES_KNOWN // 2 :])

    def _parent(self, record: Json) -> _Turn:
        context = _context(record)
        # Older versions keep several sub-agents in the session's own file, with no id.
        is_anonymous = record.get("isSidechain") and not record.get("agentId")
        root = _Turn(None, f"{context} {record.get('uuid') if is_anonymous else ''}")
        if (parent := record.get("parentUuid", "")) is None:
            return root
        return self._turns.get(("line", parent)) or self._turns.get(("latest", context), root)

    def _next(self, turn: _Turn) -> _Turn:
        is_fresh = turn.follows_compaction and not turn.answered
        return _Turn(
            turn, turn.conversation, turn.time, snapshot=turn.snapshot, follows_compaction=is_fresh
        )

    def _question(self, record: Json, turn: _Turn) -> _Turn:
        content = record["message"].get("content") or []
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        # Parallel results each hang from their own call's line.
        answered = (self._turns.get(("call", block.get("tool_use_id"))) for block in blocks)
        if (caller := next(filter(None, answered), None)) is not None:
            caller.results += blocks
            caller.time = record.get("timestamp")
            return turn if turn.before is caller and not turn.answered else caller
        turn = self._next(turn)
        turn.said, turn.time = list(blocks), record.get("timestamp")
        return turn

    def _answer(self, line: int, record: Json, before: _Turn) -> _Turn:
        message = record["message"]
        name = message.get("id") or record.get("requestId") or f"{self.file} {line}"
        request, size = record.get("requestId"), _prompt_tokens(message.get("usage") or {})
        # Some gateways give many answers one id.
        if (
            (turn := self._turns.get(("answer", name)))
            and turn.request != request
            and turn.size != size
        ):
            name = f"{name} {request}"
        if (turn := self._turns.get(("answer", name))) is None:
            self._know("answer", name, turn := self._next(before))
            turn.request, turn.size = request, size
            if self.log.run.is_first((name, size), (self.file, line)):
                self._held[name] = self._call(line, record, before), turn
        if ("line", record.get("uuid")) not in self._turns:
            for block in listed(message.get("content")):
                turn.answered.append(block)
                if block.get("type") == "tool_use":
                    self._know("call", block.get("id"), turn)
            turn.time = record.get("timestamp")
        if name in self._held and isinstance(usage := message.get("usage"), dict):
            call = self._held[name][0]
            call.usage = max(usage, call.usage or {}, key=_how_complete)
            turn.outcome |= present({key: message.get(key) for key in OUTCOME})
        return turn

    def _call(self, line: int, record: Json, before: _Turn) -> Call:
        turns: list[_Turn] = []
        turn: _Turn | None = before
        while turn is not None:
            turns.append(turn)
            turn = turn.before
        messages = [message for turn in reversed(turns) for message in turn.messages(self.store)]
        return Call(
            line,
            {"model": record["message"].get("model"), **before.snapshot, "messages": messages},
            # It was sent once the line before it had been written.
            before.time or record.get("timestamp"),
            fidelity=Fidelity.INCOMPLETE,
            id=record["message"].get("id"),
            session=record.get("sessionId") or record.get("session_id"),
            project=record.get("cwd"),
            conversation=before.conversation,
            follows_compaction=before.follows_compaction and not before.answered,
            labels={name: record.get(name) for name in LABELS},
        )

    def _release(self) -> Call:
        call, turn = self._held.pop(next(iter(self._held)))
        call.response = {"type": "message", "content": turn.answered, **turn.outcome}
        return call


def _context(record: Json) -> str:
    session = record.get("sessionId") or record.get("session_id")
    agent = record.get("agentId") or record.get("parent_tool_use_id")
    return f"{session} {agent} {bool(record.get('isSidechain'))}"


def _prompt_tokens(usage: Json) -> int:
    return sum(count(value) or 0 for key, value in usage.items() if key.endswith("input_tokens"))


def _how_complete(usage: Any) -> tuple[int, int]:
    """The early lines of an answer can have partial counts."""
    return count(usage.get("output_tokens")) or 0, count(usage.get("input_tokens")) or 0
