"""Qwen Code's chats. Telemetry repeats each answer's usage, and alone has that of side calls."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pycontext._core import Turn
from pycontext.logs.formats.reader import Call, Calls, LeftOut, usage
from pycontext.logs.formats.transcript import AgentReader, home
from pycontext.logs.loose_json import Json, count, listed

IN_ANSWER = (
    *("promptTokenCount", "cachedContentTokenCount"),
    *("candidatesTokenCount", "thoughtsTokenCount", "totalTokenCount"),
)
IN_TELEMETRY = (
    *("input_token_count", "cached_content_token_count"),
    *("output_token_count", "thoughts_token_count", "total_token_count"),
)
OWN_KEYS = {"systemPayload", "usageMetadata", "toolCallResult"}


def _usage(given: Json, keys: tuple[str, ...]) -> Json | None:
    """Whether the output holds the thoughts depends on the server, so the total decides."""
    prompt, cached, output, thoughts, total = (count(given.get(key)) or 0 for key in keys)
    by_parts = output if thoughts <= output else output + thoughts
    return usage(prompt, cached, None, total - prompt if total > prompt else by_parts)


def _sizes(given: Any) -> tuple[int, int]:
    return given["prompt_tokens"], given["completion_tokens"]


class QwenCode(AgentReader):
    name = "qwen-code"
    agent = "Qwen Code"
    homes = (".qwen",)
    priority = 8
    messages_field = "contents"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._reported: list[Call] = []
        """The calls in the telemetry since the last answer."""
        self._unpaired: tuple[int, int] | None = None
        """The sizes of the last answer, if its telemetry is still to come."""

    @staticmethod
    def places() -> list[Path]:
        return [home("QWEN_RUNTIME_DIR", str(home("QWEN_HOME", "~/.qwen"))) / "projects/*/chats"]

    @staticmethod
    def recognises(record: Json) -> bool:
        is_own = OWN_KEYS & record.keys() or "parts" in (record.get("message") or {})
        return bool(is_own) and "sessionId" in record and "uuid" in record

    def read(self, line: int, record: Json) -> Calls:
        context = f"{record['sessionId']} {record.get('agentId')}"
        parent, payload = record.get("parentUuid"), record.get("systemPayload") or {}
        turn = self.turns.get(parent) or (parent and self.turns.get(context)) or Turn(context)
        self.signs[turn.conversation].observe(version=record.get("version"))
        event = payload.get("uiEvent") or {}
        if str(event.get("event.name")).endswith("api_error"):
            yield LeftOut(has_failed=True)
        elif given := _usage(event, IN_TELEMETRY):
            if _sizes(given) != self._unpaired:
                self._reported.append(_call(line, record, event.get("model"), given))
            self._unpaired = None
        elif record.get("subtype") == "chat_compression":
            turn = turn.compacted(*listed(payload.get("compressedHistory")))
        elif record["type"] != "system" and (message := record.get("message")):
            if given := _usage(record.get("usageMetadata") or {}, IN_ANSWER):
                own = [call for call in self._reported if _sizes(call.usage) == _sizes(given)]
                self._unpaired = None if own else _sizes(given)
                self._reported = [call for call in self._reported if call not in own[-1:]]
                yield from self.finish()
                call = _call(line, record, record.get("model"), given)
                call.time = turn.time or call.time
                call.response = {"candidates": [{"content": message}]}
                if not record.get("isSidechain") or self._is_first(call):
                    yield self.sent(call, turn)
            turn = turn.then(message, time=record.get("timestamp"))
        self.know(context, self.know(record["uuid"], turn))

    def finish(self) -> Calls:
        """What no answer has claimed is from a sub-agent, or a task such as a summary."""
        calls, self._reported = self._reported, []
        own = (replace(call, signs={}) for call in calls if self._is_first(call))
        return [self.sent(call, Turn(str(call.id))) for call in own]

    def _is_first(self, call: Call) -> bool:
        """A sub-agent's own file has the calls that its parent's telemetry has."""
        return self.log.run.is_first((str(call.session), _sizes(call.usage)), self.file)


def _call(line: int, record: Json, model: Any, given: Json) -> Call:
    return Call(
        line,
        {},
        record.get("timestamp"),
        usage=given,
        id=record["uuid"],
        model=model,
        session=record["sessionId"],
        project=record.get("cwd"),
    )
