"""Codex's rollouts. They hold the usage of each call, and its messages without the tools."""

from typing import Any

from pycontext._core import Fidelity, StoredMessage
from pycontext.logs.formats.reader import Call, Calls, TranscriptReader, usage
from pycontext.logs.loose_json import Json, count, listed

LINES = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")


def _is_from_model(item: Json) -> bool:
    kind = str(item.get("type"))
    return item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")


class Codex(TranscriptReader):
    name = "codex"
    priority = 5

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._session: Json = {}
        self._family: Any = self.file
        """The thread whose lines a fork or a sub-agent may have copied."""
        self._model: Any = None
        self._tier: Any = None
        self._history: list[StoredMessage] = []
        self._last_item: Json = {}
        self._sent: tuple[int, Any] | None = None
        """How much of the history the call in hand was sent, and when."""
        self._answer: list[Json] = []
        self._time: Any = None
        self._total: Any = None
        self._counted: Json | None = None
        self._has_records = self._is_compacted = False

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.get("type") in LINES and isinstance(record.get("payload"), dict)

    def read(self, line: int, record: Json) -> Calls:
        kind, payload = record.get("type"), record.get("payload") or {}
        if kind == "session_meta":
            self._start(payload)
        elif kind == "turn_context":
            self._model = payload.get("model") or self._model
        elif payload.get("type") == "thread_settings_applied":
            self._tier = (payload.get("thread_settings") or {}).get("service_tier", self._tier)
        elif kind == "response_item" and payload.get("type") != "ghost_snapshot":
            self._add(payload, record.get("timestamp"))
        elif kind == "compacted":
            summary = [{"role": "user", "content": payload.get("message") or ""}]
            self._history = list(map(self.store, payload.get("replacement_history") or summary))
            self._sent, self._answer, self._is_compacted = None, [], True
        elif kind == "token_usage_record" and (given := payload.get("usage")):
            is_repeat = (
                not self._has_records and not self._answer and _usage(given) == self._counted
            )
            self._has_records = True
            if not is_repeat:
                yield from self._call(line, record, given, payload.get("response_id"))
        elif payload.get("type") == "token_count" and not self._has_records:
            yield from self._from_count(line, record, payload.get("info") or {})

    def _start(self, meta: Json) -> None:
        source = meta.get("source")
        spawned = source.get("subagent") if isinstance(source, dict) else None
        spawn = spawned.get("thread_spawn", {}) if isinstance(spawned, dict) else {}
        parent = meta.get("forked_from_id") or (meta | spawn).get("parent_thread_id")
        self._family = parent or meta.get("id")
        # A second one straight after the first is the parent's, copied.
        if not self._session or self._history:
            self._session, self._history, self._total = meta, [], None

    def _add(self, item: Json, time: Any) -> None:
        if not _is_from_model(item):
            self._time = time
        else:
            self._sent = self._sent or (len(self._history), self._time)
            self._answer.append(item)
        self._history.append(self.store(item))
        self._last_item = item

    def _from_count(self, line: int, record: Json, info: Json) -> Calls:
        """The same counts are written again until the total moves."""
        total, last = info.get("total_token_usage"), info.get("last_token_usage")
        if total and total == self._total:
            return
        if total and not last:
            before = self._total or {}
            last = {
                key: (count(n) or 0) - (count(before.get(key)) or 0) for key, n in total.items()
            }
        self._total = total or self._total
        if last and _usage(last):
            said = str(self._last_item) if self._answer else ""
            yield from self._call(line, record, last, total and (self._family, str(total), said))

    def _call(self, line: int, record: Json, given: Json, identity: object) -> Calls:
        sent, time = self._sent or (len(self._history), None)
        answer, is_compacted = self._answer, self._is_compacted
        self._sent, self._answer, self._is_compacted = None, [], False
        self._counted = _usage(given)
        if identity and not self.log.run.is_first(identity, (self.file, line)):
            return
        meta = self._session
        instructions = meta.get("base_instructions") or meta.get("instructions")
        request = {
            "model": self._model,
            "instructions": instructions.get("text")
            if isinstance(instructions, dict)
            else instructions,
            "tools": listed(meta.get("dynamic_tools")) or None,
            "input": self._history[:sent],
        }
        yield Call(
            line,
            request,
            time or record.get("timestamp"),
            {"output": answer},
            self._counted,
            Fidelity.INCOMPLETE,
            provider=meta.get("model_provider"),
            tier=self._tier,
            project=meta.get("cwd"),
            conversation=str(meta.get("id") or self.file),
            follows_compaction=is_compacted,
            labels={key: meta.get(key) for key in ("id", "cwd", "cli_version", "originator")},
        )


def _usage(given: Json) -> Json | None:
    names = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")
    return usage(*(count(given.get(name)) for name in names))
