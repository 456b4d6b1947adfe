"""OpenCode's messages: from an export, its server, its store, or its older file for each."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from pycontext._core import Turn
from pycontext.logs.containers import Container, json_records
from pycontext.logs.formats import opencode_store, totals
from pycontext.logs.formats import transcript as chat
from pycontext.logs.formats.reader import Call, Calls, LeftOut
from pycontext.logs.formats.transcript import AgentReader, home, text_of
from pycontext.logs.loose_json import Json, count, first, listed, nested
from pycontext.logs.sources import Source
from pycontext.logs.streams import chunks_of, stream_of
from pycontext.logs.tables import Rows
from pycontext.shapes.shape import Call as ToolCall

# Some versions of `opencode export` print a notice ahead of the JSON.
EXPORT = re.compile(rb'Exporting session|\{\s*"info":\s*\{\s*"id":\s*"ses_')


def _after_notice(file: io.BufferedIOBase) -> Rows:
    while (start := file.read(1)) not in (b"{", b""):
        pass
    return json_records(stream_of(chain([start], chunks_of(file))))


def _steps(info: Json, parts: list[Json]) -> Iterator[tuple[list[Json], Json]]:
    """Older versions put several calls in one message, which then has the last one's tokens."""
    ends = [at for at, part in enumerate(parts) if part.get("type") == "step-finish"]
    start = 0
    for end in ends[:-1]:
        yield parts[start:end], parts[end].get("tokens") or {}
        start = end
    yield parts[start:], info.get("tokens") or {}


def _exchange(parts: list[Json]) -> list[Json]:
    calls, results = [], []
    for part in (part for part in parts if part.get("type") == "tool"):
        name, state = first(part, "callID", "id"), part.get("state") or {}
        calls.append(ToolCall(name, first(part, "tool", "name"), state.get("input")))
        results.append(chat.result(name, first(state, "output", "content", "error")))
    return [chat.answer(text_of(parts), calls, text_of(parts, "reasoning")), *results]


def _usage(tokens: Json, is_reasoning_apart: bool) -> Json | None:
    counts = totals.counts_of(tokens, plain="input", output="output")
    counts.update(totals.counts_of(tokens.get("cache") or {}, read="read", written="write"))
    reasoning = count(tokens.get("reasoning")) or 0
    beyond = (count(tokens.get("total")) or 0) - totals.prompt_of(counts) - counts["output"]
    # Older versions count the reasoning within the output. The total shows which, if it is there.
    if beyond >= 0:
        counts["output"] += beyond
    elif is_reasoning_apart or reasoning > counts["output"]:
        counts["output"] += reasoning
    return totals.usage_of(counts)


class OpenCode(AgentReader):
    name = "opencode"
    agent = "OpenCode"
    priority = 8
    looks_like_request = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._latest: dict[str, Turn] = {}
        self._pruned: dict[str, dict[Any, int]] = defaultdict(dict)
        """For each thread, when the results that it still has were cleared, by their calls' ids."""

    @staticmethod
    def places() -> list[Path]:
        data = home("XDG_DATA_HOME", "~/.local/share")
        store = data / "opencode" / home("OPENCODE_DB", "opencode*.db")
        return [store, data / "opencode/storage/message", data / "kilo/kilo*.db"]

    @staticmethod
    def container(source: Source, head: bytes) -> Container | None:
        if EXPORT.match(head):
            return _after_notice
        is_store = opencode_store.is_store(source, head)
        return partial(opencode_store.messages, source) if is_store else None

    @staticmethod
    def recognises(record: Json) -> bool:
        info = record.get("info", record)
        if "messages" in record:
            return "info" in record and str(info.get("id")).startswith("ses_")
        return all(key in info for key in ("role", "sessionID", "time"))

    def read(self, line: int, record: Json) -> Calls:
        session = record["info"] if "messages" in record else {}
        for message in record.get("messages", [record]):
            info = {"sessionID": session.get("id"), **message.get("info", message)}
            thread = f"{info['sessionID']} {message.get('table')}"
            turn = self._latest.pop(thread, None) or Turn(str(info["sessionID"]))
            parts = listed(message.get("parts") or info.get("content"))
            if (info.get("role") or info.get("type")) == "assistant" or "tokens" in info:
                turn = self._prune(self._pruned[thread], turn, info["time"].get("created"), parts)
                for step, tokens in _steps(info, parts):
                    exchange = _exchange(step)
                    yield from self._call(line, session | info, tokens, exchange[0], turn)
                    turn = turn.then(*exchange)
            elif text := text_of(parts) or info.get("text"):
                turn = turn.then(chat.question(text))
            if info.get("summary") is True or info.get("type") == "compaction":
                turn = turn.compacted(*turn.messages)
            if not message.get("is_last"):
                self._latest[thread] = turn
            else:
                self._pruned.pop(thread, None)
                self.signs.pop(turn.conversation, None)

    def _prune(self, pruned: dict[Any, int], turn: Turn, now: Any, parts: list[Json]) -> Turn:
        """A result keeps its text in the log, with the time from which prompts lacked it."""
        if due := {name for name, time in pruned.items() if time <= (count(now) or 0)}:
            turn = turn.without_results(due)
            self.signs[turn.conversation].note("cleared")
        for name in due:
            del pruned[name]
        for part in parts:
            if time := count(nested(part, "state.time.compacted")):
                pruned[first(part, "callID", "id")] = time
        return turn

    def _call(self, line: int, info: Json, tokens: Json, answer: Json, prompt: Turn) -> Calls:
        chosen = {} if "modelID" in info else info.get("model") or {}
        model, time = info.get("modelID") or chosen.get("id"), info["time"].get("created")
        provider = info.get("providerID") or chosen.get("providerID")
        # A fork copies messages under new ids.
        identity = time, model, tokens.get("input"), tokens.get("output"), tokens.get("reasoning")
        if not self.log.run.is_first(identity, (self.file, info.get("id"))):
            self.pass_copy(prompt)
            return
        signs = self.signs[prompt.conversation]
        signs.observe(mode=first(info, "agent", "mode"), effort=info.get("variant") or "default")
        if info.get("summary") is True:
            signs.note("compaction")  # The call that writes it has instructions of its own.
        if usage := _usage(tokens, bool(chosen) or "gemini" in str(model)):
            call = Call(
                line,
                {},
                time,
                chat.response(answer),
                usage,
                id=info.get("id"),
                provider=provider,
                model=model,
                session=info["sessionID"],
                project=info.get("directory") or (info.get("path") or {}).get("cwd"),
                labels={"agent": first(info, "agent", "mode")},
            )
            yield self.sent(call, prompt)
        elif info.get("error"):
            yield LeftOut(has_failed=True)
        elif info.get("finish") in ("stop", "tool-calls"):
            self.lacks_usage(identity, chat.NO_USAGE)
