"""The output of `claude -p` and of the Agent SDK: streamed calls, and a `result` with totals."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from pycontext.logs.formats import totals
from pycontext.logs.formats.claude_code import ClaudeCode
from pycontext.logs.formats.reader import Call, Calls, Log
from pycontext.logs.loose_json import Json

LINES = ("system", "assistant", "user", "result", "stream_event", "rate_limit_event")
ONLY_TOTALS = (
    "has only the totals of a run, and not how many calls they are for: "
    "run `claude -p` with `--output-format stream-json --verbose`, or give ~/.claude/projects"
)


def _counts(usage: Json) -> totals.Counts:
    return totals.counts_of(
        usage,
        plain="input_tokens",
        read="cache_read_input_tokens",
        written="cache_creation_input_tokens",
        output="output_tokens",
    )


def _totals(result: Json) -> totals.ByModel:
    return {
        model.removesuffix("[1m]"): totals.counts_of(
            usage,
            plain="inputTokens",
            read="cacheReadInputTokens",
            written="cacheCreationInputTokens",
            output="outputTokens",
        )
        for model, usage in (result.get("modelUsage") or {}).items()
    }


class ClaudeHeadless(ClaudeCode):
    name = "claude-headless"
    is_native = False
    holds_copies = True  # A copy is needed too, to tell what the totals hold beside it.

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._project: Any = None
        self._results: dict[Any, list[totals.ByModel]] = defaultdict(list)
        self._streaming: dict[Any, str] = {}
        """The id of the answer that each agent is getting."""

    @staticmethod
    def places() -> list[Path]:
        return []

    @staticmethod
    def recognises(record: Json) -> bool:
        signs = ("uuid", "parent_tool_use_id", "num_turns", "mcp_servers", "message")
        is_line = record.get("type") in LINES and not record.keys().isdisjoint(signs)
        return is_line and "session_id" in record and "sessionId" not in record

    @classmethod
    def join(cls, logs: list[Log]) -> list[Log]:
        """The totals of a resumed session may run on from those in another file."""
        runs = [log for log in logs if log.reader is cls]
        results: Json = defaultdict(list)
        for log in runs if len(runs) > 1 else ():
            for record in log.records():
                if record.get("type") == "result":
                    results[str(record.get("session_id"))].append(record)
        # A transcript is named after its session, and has each call's whole usage.
        transcribed = {PurePath(log.source.name).stem for log in logs if log.reader is ClaudeCode}
        related = {"results": results, "transcribed": transcribed}
        kept = super().join(logs)
        return [replace(log, related=related) if log.reader is cls else log for log in kept]

    def read(self, line: int, record: Json) -> Calls:
        if record.get("session_id") in self.log.related["transcribed"]:
            return
        self._project = record.get("cwd") or self._project
        if record.get("type") == "stream_event":
            self._add_event(record["event"], record.get("parent_tool_use_id"))
        elif record.get("type") == "result":
            yield from self._settle(line, record)
        else:
            yield from self.add_line(line, record | {"cwd": self._project})

    def finish(self) -> Calls:
        """A run that was killed has no result, and so only early counts of its output."""
        calls: list[Any] = self.native.held
        for call in calls:
            if call.usage and not call.outcome.get("stop_reason"):
                call.usage = call.usage | {"output_tokens": None}
        return self._release(calls)

    def _release(self, calls: list[Any]) -> Calls:
        for call in calls:
            self.native.release(call)
            if self.native.is_first(call):
                yield call

    def _add_event(self, event: Json, agent: Any) -> None:
        if event.get("type") == "message_start":
            self._streaming[agent] = event["message"].get("id")
        elif event.get("type") == "message_delta" and (name := self._streaming.get(agent)):
            held: list[Any] = self.native.held
            if call := next((one for one in reversed(held) if one["request_id"] == name), None):
                call.usage = (call.usage or {}) | {"output_tokens": event["usage"]["output_tokens"]}
                stop = {"stop_reason": event["delta"].get("stop_reason")}
                call.outcome = (call.outcome or {}) | stop

    def _settle(self, line: int, result: Json) -> Calls:
        """Adds what the totals hold beyond the streamed calls."""
        session, own = result.get("session_id"), _counts(result.get("usage") or {})
        held: list[Any] = [call for call in self.native.held if call["session_id"] == session]
        calls = [call for call in held if call.usage]
        elsewhere = (
            other for other in self.log.related["results"][str(session)] if other != result
        )
        earlier = [*self._results[session], *map(_totals, elsewhere)]
        self._results[session].append(stated := _totals(result))
        rest = totals.added_to(stated, earlier, own)
        if not stated and calls:
            rest = {calls[-1]["model"]: Counter(output=own["output"])}  # Before `modelUsage`.
        if not calls and (own.total() or totals.summed(rest)):
            self.lacks_usage((session, str(stated), str(own)), ONLY_TOTALS)
        streamed = defaultdict(list)
        for call in calls if rest else ():
            streamed[totals.name_in(stated or rest, call["model"] or "")].append(call)
        sums: list[Any] = []
        for model, counts in rest.items() if calls else ():
            unseen = counts - sum((_counts(call.usage) for call in streamed[model]), Counter())
            if totals.prompt_of(unseen):
                name, time = f"{result.get('uuid') or session} {model}", calls[-1].time
                call = Call(line, {}, time, id=name, model=model, session=session)
                sums += totals.total(self.log, replace(call, project=self._project), unseen)
            elif streamed[model]:
                last = streamed[model][-1]
                output = _counts(last.usage)["output"] + unseen["output"]
                last.usage = last.usage | {"output_tokens": output}
        yield from self._release(held if rest else [])
        yield from sums
