"""Codex's rollouts. They hold the usage of each call, and its messages without the tools."""

from pathlib import Path
from typing import Any

from pycontext._core import Turn
from pycontext.logs.formats.reader import Call, Calls, usage
from pycontext.logs.formats.transcript import AgentReader, home
from pycontext.logs.loose_json import Json, count, listed, nested

LINES = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")


def _is_from_model(item: Json) -> bool:
    kind = str(item.get("type"))
    return item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")


class Codex(AgentReader):
    name = "codex"
    agent = "Codex"
    homes = (".codex",)
    priority = 5
    messages_field = "input"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._session: Json = {}
        self._family: Any = self.file
        """The thread whose lines a fork or a sub-agent may have copied."""
        self._model: Any = None
        self._tier: Any = None
        self._latest = Turn(self.file)
        self._prompt: Turn | None = None
        """Of the call whose answer has begun."""
        self._answer: list[Json] = []
        self._total: Any = None
        self._counted: Json | None = None
        self._has_records = False
        self._before_tasks: list[Turn] = []
        """What a rollback of each of the user's turns goes back to."""

    @staticmethod
    def places() -> list[Path]:
        return [home("CODEX_HOME", "~/.codex") / name for name in ("sessions", "archived_sessions")]

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.get("type") in LINES and isinstance(record.get("payload"), dict)

    def read(self, line: int, record: Json) -> Calls:
        kind, payload = record.get("type"), record.get("payload") or {}
        if kind == "session_meta":
            self._start(payload)
        elif kind == "turn_context":
            self._model = payload.get("model") or self._model
            self._watch(payload)
        elif payload.get("type") == "task_started":
            self._before_tasks.append(self._latest)
        elif payload.get("type") == "thread_rolled_back":
            for _ in range(min(count(payload.get("num_turns")) or 0, len(self._before_tasks))):
                self._latest, self._prompt, self._answer = self._before_tasks.pop(), None, []
        elif payload.get("type") == "thread_settings_applied":
            self._tier = (payload.get("thread_settings") or {}).get("service_tier", self._tier)
        elif kind == "response_item" and payload.get("type") != "ghost_snapshot":
            self._add(payload, record.get("timestamp"))
        elif kind == "compacted":
            summary = [{"role": "user", "content": payload.get("message") or ""}]
            kept = payload.get("replacement_history") or summary
            self._latest = self._latest.compacted(*kept, time=self._latest.time)
            self._prompt, self._answer, self._before_tasks = None, [], []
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
        if self._latest.depth and self._session and meta.get("id") == self._session.get("id"):
            self._total = None
            self.signs[self._latest.conversation].note("resume")
        # A second one straight after the first is the parent's, copied.
        elif not self._session or self._latest.messages:
            instructions = meta.get("base_instructions") or meta.get("instructions")
            text = instructions.get("text") if isinstance(instructions, dict) else instructions
            head = {"instructions": text, "tools": listed(meta.get("dynamic_tools")) or None}
            self._session, self._total = meta, None
            self._latest = Turn(str(meta.get("id") or self.file), head=head)
        self.signs[self._latest.conversation].observe(version=meta.get("cli_version"))

    def _watch(self, context: Json) -> None:
        sandbox = nested(context, "sandbox_policy.type") or nested(context, "sandbox_policy.mode")
        self.signs[self._latest.conversation].observe(
            effort=context.get("effort"),
            mode=nested(context, "collaboration_mode.mode"),
            permissions=sandbox and f"{sandbox}, {context.get('approval_policy')}",
            date=context.get("current_date"),
        )

    def _add(self, item: Json, time: Any) -> None:
        if is_answer := _is_from_model(item):
            self._prompt = self._prompt or self._latest
            self._answer.append(item)
        self._latest = self._latest.then(item, time=None if is_answer else time)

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
            said = str(self._latest.messages) if self._answer else ""
            yield from self._call(line, record, last, total and (self._family, str(total), said))

    def _call(self, line: int, record: Json, given: Json, identity: object) -> Calls:
        prompt, answer = self._prompt or self._latest, self._answer
        self._prompt, self._answer = None, []
        self._counted = _usage(given)
        if identity and not self.log.run.is_first(identity, (self.file, line)):
            self.pass_copy(prompt)
            return
        self.signs[prompt.conversation].observe(speed=self._tier or "default")
        meta = self._session
        call = Call(
            line,
            {},
            (answer and prompt.time) or record.get("timestamp"),
            {"output": answer},
            self._counted,
            provider=meta.get("model_provider"),
            model=self._model,
            tier=self._tier,
            project=meta.get("cwd"),
            labels={key: meta.get(key) for key in ("id", "cwd", "cli_version", "originator")},
        )
        yield self.sent(call, prompt)


def _usage(given: Json) -> Json | None:
    names = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")
    return usage(*(count(given.get(name)) for name in names))
