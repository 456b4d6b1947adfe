"""The tasks of Cline, and of Roo Code and Kilo Code, which began as copies of it."""

import re
from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path, PurePath
from typing import Any

from pycontext._core import Turn
from pycontext.logs.containers import json_records
from pycontext.logs.formats import totals
from pycontext.logs.formats import transcript as chat
from pycontext.logs.formats.reader import Call, Calls, LeftOut, Log
from pycontext.logs.formats.transcript import AgentReader, beside, home, text_of
from pycontext.logs.loose_json import Json, decoded, listed, nested
from pycontext.shapes.shape import Call as ToolCall

EXTENSIONS = ("saoudrizwan.claude-dev", "rooveterinaryinc.roo-cline", "kilocode.kilo-code")
KEYS = {"plain": "tokensIn", "read": "cacheReads", "written": "cacheWrites", "output": "tokensOut"}
TOTALS = ("deleted_api_reqs", "subagent_usage")
MODEL = re.compile(r"<model>([^<]+)</model>")
PROJECT = re.compile(r"# Current (?:Working|Workspace) Directory \((.+)\) Files")
RESULT = re.compile(r"\[(\w+)(?: for '(.*?)')?[^\]\n]*] Result:")
ARGUMENTS = {"execute_command": "command", "search_files": "pattern", "web_fetch": "url"}
# From this day, 2025-10-31, Roo's input includes the cache with Anthropic's API too.
ROO_INCLUDES_CACHE_SINCE = 1_761_868_800_000


def _cached(counts: totals.Counts) -> int:
    return counts["read"] + counts["written"]


def _messages(request: str, name: str) -> list[Json]:
    """A tool's result is logged as the user's text, under a line that tells of the call."""
    if not (called := RESULT.match(request)):
        return [chat.question(request)]
    tool, subject = called.groups()
    key = ARGUMENTS.get(tool, "path" if "file" in tool else "description")
    result, tag, details = request.partition("<environment_details>")
    call = chat.answer("", [ToolCall(name, tool, {key: subject} if subject else {})])
    return [call, chat.result(name, result), *[chat.question(tag + details)] * bool(tag)]


def _shows_cache_in_input(calls: list[totals.Counts]) -> bool:
    """As with some of Cline's providers. A call then reads about the input of the one before."""
    reads = [(later["read"], earlier["plain"]) for earlier, later in pairwise(calls)]
    resent = sum(0.9 * before <= read <= before for read, before in reads if read)
    return resent >= max(2, len(reads) / 2) and all(c["plain"] >= _cached(c) for c in calls)


class Cline(AgentReader):
    name = "cline"
    agent = "Cline, Roo Code and Kilo Code"
    homes = (".cline",)
    priority = 8

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._rows: list[tuple[int, Json, Json, Turn]] = []
        """Each request's line, message, details and prompt."""
        self._signs: list[dict[str, str]] = []
        """For each of those."""
        self._latest: Turn | None = None
        self._dropped: Any = None

    @staticmethod
    def places() -> list[Path]:
        editors = home("XDG_CONFIG_HOME", "~/.config"), Path.home() / "Library/Application Support"
        users = [*(folder / "*/User" for folder in editors), Path.home() / ".*-server/data/User"]
        tasks = [user / "globalStorage" / name / "tasks" for user in users for name in EXTENSIONS]
        return [data_folder() / "tasks", *tasks]

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.get("type") in ("say", "ask") and {"ts", record["type"]} <= record.keys()

    def read(self, line: int, record: Json) -> Calls:
        kind, text = record.get("say"), record.get("text") or ""
        path = PurePath(self.file)
        task = path.parent.name if path.parent.parent.name == "tasks" else str(record["ts"])
        turn = self._latest or Turn(task)
        dropped = record.get("conversationHistoryDeletedRange")
        if kind == "condense_context" or (dropped and dropped != self._dropped):
            turn, self._dropped = turn.compacted(), dropped
        signs = self.signs[turn.conversation]
        signs.observe(mode=nested(record, "modelInfo.mode"))
        if record.get("ask") in ("resume_task", "resume_completed_task"):
            signs.note("resume")
        if kind == "api_req_finished" and self._rows:
            self._rows[-1][2].update(decoded(text))
        elif kind == "api_req_started" or kind in TOTALS:
            details = {**decoded(text or "{}")}
            turn = turn.then(*_messages(text_of(details.get("request")), str(record["ts"])))
            self._rows.append((line, record | {"ts": int(record["ts"])}, details, turn))
            self._signs.append({} if kind in TOTALS else signs.take())
        elif kind in ("text", "completion_result") and self._rows and text:
            turn = turn.then(chat.answer(text, []))
        self._latest = turn
        return ()

    def finish(self) -> Calls:
        texts = [(row["ts"], str(details.get("request"))) for _, row, details, _ in self._rows]
        if not all(row.get("modelInfo") for _, row, _, _ in self._rows):
            texts += self._history_texts()
        models = [(time, name, None) for time, text in texts for name in MODEL.findall(text)]
        models = sorted([*models, *self._models_in_metadata()], key=lambda model: model[0])
        project = next((found[1] for _, text in texts if (found := PROJECT.search(text))), None)
        counted = [totals.counts_of(details, **KEYS) for _, _, details, _ in self._rows]
        always_includes = _shows_cache_in_input([counts for counts in counted if counts.total()])
        for (line, row, details, prompt), counts, signs in zip(
            self._rows, counted, self._signs, strict=True
        ):
            info, time = row.get("modelInfo") or {}, row["ts"]
            chosen = [model for model in models if model[0] <= time] or models[:1]
            _, model, provider = chosen[-1] if chosen else (0, None, None)
            call = Call(line, {}, time, id=f"cline-{time}", project=project, signs=signs)
            call.model, call.provider = info.get("modelId", model), info.get("providerId", provider)
            call.session = prompt.conversation
            if (always_includes or self._is_roo_total(time, details)) and (
                counts["plain"] >= _cached(counts)
            ):
                counts["plain"] -= _cached(counts)
            if "deepseek" in str(call.model):  # Its misses stand as writes.
                counts["plain"] += counts.pop("written")
            call.usage = totals.usage_of(counts)
            if row["say"] in TOTALS:
                yield from totals.total(self.log, call, counts)
            else:
                yield self.sent(call, prompt) if call.usage else LeftOut(has_failed=True)

    def _is_roo_total(self, time: int, details: Json) -> bool:
        is_roo = "apiProtocol" in details or any(name in self.file for name in EXTENSIONS[1:])
        return is_roo and (
            time >= ROO_INCLUDES_CACHE_SINCE or details.get("apiProtocol") == "openai"
        )

    def _beside(self, name: str) -> Iterator[Json]:
        if source := beside(self.log.source, name):
            yield from Log(source, self.log.run, json_records).records()

    def _history_texts(self) -> list[tuple[int, str]]:
        """Each with the time of its request, which is a little before its own."""
        times = [0, *(row["ts"] for _, row, _, _ in self._rows)]
        return [
            (times[bisect(times, message.get("ts") or 0) - 1], text_of(message.get("content")))
            for message in self._beside("api_conversation_history.json")
        ]

    def _models_in_metadata(self) -> Iterator[tuple[int, Any, Any]]:
        for metadata in self._beside("task_metadata.json"):
            for used in listed(metadata.get("model_usage")):
                yield used.get("ts") or 0, used.get("model_id"), used.get("model_provider_id")


def data_folder() -> Path:
    return home("CLINE_DATA_DIR", str(home("CLINE_DIR", "~/.cline") / "data"))
