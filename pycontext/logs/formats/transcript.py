"""What the readers of coding agents' logs share: calls that are made from a tree of turns."""

import os
from collections import defaultdict
from pathlib import Path
from typing import Any, ClassVar

from pycontext import _core
from pycontext._core import TURNS_KNOWN, Fidelity, Signs, Turn
from pycontext.logs.formats.reader import Call, Calls, Gap, Log, TranscriptReader
from pycontext.logs.loose_json import Json, listed
from pycontext.logs.sources import Source, find_sources
from pycontext.shapes.chat import write_call, write_result
from pycontext.shapes.shape import Call as ToolCall

NO_USAGE = "has no usage for them, as when the server reports none for a stream"


class AgentReader(TranscriptReader):
    agent: ClassVar[str]
    """Its name for people."""
    homes: ClassVar[tuple[str, ...]] = ()
    """The usual names of its own folder."""
    messages_field: ClassVar[str] = "messages"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.turns: dict[Any, Turn] = {}
        self.held: dict[Any, tuple[Call, Turn]] = {}
        """Calls that a later line may add to, each with the last turn of its prompt."""
        self.signs: dict[str, Signs] = defaultdict(Signs)
        """By conversation. A call that is held must take its own before later lines are read."""
        self._path = _core.Path()

    @staticmethod
    def places() -> list[Path]:
        """Patterns for the folders or files in which the agent keeps its logs."""
        return []

    @classmethod
    def join(cls, logs: list[Log]) -> list[Log]:
        """The plug-ins and work files in an agent's folder may have samples that look like logs."""

        folders = {log.source.folder for log in logs}
        homes = {folder for folder in folders if folder and folder.resolve().name in cls.homes}

        def is_aside(log: Log) -> bool:
            if (folder := log.source.folder) is None or folder not in homes:
                return False
            top, *below = log.source.name.removeprefix(f"{folder}{os.sep}").split(os.sep)  # noqa: PTH206
            is_own = log.reader is not None and issubclass(log.reader, AgentReader)
            return bool(below) and (not is_own or top in ("plugins", "extensions", "skills"))

        kept = super().join(logs)
        logs[0].run.passed_over += [log.source.name for log in kept if is_aside(log)]
        return [log for log in kept if not is_aside(log)] or kept

    def know(self, name: Any, turn: Turn) -> Turn:
        self.turns.pop(name, None)
        self.turns[name] = turn
        if len(self.turns) > TURNS_KNOWN:
            self.turns = dict(list(self.turns.items())[TURNS_KNOWN // 2 :])
        return turn

    def changed(self, turn: Turn) -> None:
        self._path.changed(turn)

    def sent(self, call: Call, prompt: Turn) -> Call:
        """Completes a call with the prompt that ends in this turn."""
        call.request = {
            "model": call.model,
            **prompt.head,
            self.messages_field: self._path.up_to(prompt, self.reading),
        }
        call.fidelity = Fidelity.INCOMPLETE
        call.conversation = prompt.conversation
        if call.signs is None:
            call.signs = self.signs[prompt.conversation].take()
        if self.signs[prompt.conversation].passes(prompt.compaction):
            call.signs["compaction"] = ""
        return call

    def pass_copy(self, prompt: Turn) -> None:
        """For a call that another file has too."""
        self.signs[prompt.conversation].pass_copy(prompt.compaction)

    def release(self, keep: int = 0) -> Calls:
        while len(self.held) > keep:
            yield self.sent(*self.held.pop(next(iter(self.held))))

    def finish(self) -> Calls:
        return self.release()

    def pause(self) -> Calls:
        for name, (call, prompt) in list(self.held.items()):
            if has_prompt_count(call.usage):
                del self.held[name]
                yield self.sent(call, prompt)

    def lacks_usage(self, name: Any, reason: str, calls: int = 1) -> None:
        """For calls that were answered and cannot be counted. Copies have the same `name`."""
        self.log.run.gaps.setdefault(hash(name), Gap(self.file, reason, calls))


def has_prompt_count(usage: object) -> bool:
    """A gateway's first lines of an answer may have no counts yet."""
    counts = usage.items() if isinstance(usage, dict) else ()
    return any(n and isinstance(n, int) and "output" not in key for key, n in counts)


def home(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()


def beside(source: Source, name: str) -> Source | None:
    """A file that the agent keeps at a fixed place, given from this one's folder."""
    path = Path(source.name).parent / name
    files = (file for file in (path, Path(f"{path}.gz")) if source.is_local and file.is_file())
    return next((find_sources(file)[0] for file in files), None)


def text_of(content: Any, kind: str = "text") -> str:
    """Of a string, or of the blocks of one type. They hold it under that name, or as `text`."""
    if isinstance(content, str):
        return content
    blocks = (block for block in listed(content) if block.get("type") == kind)
    return "\n".join(block.get(kind) or block.get("text") or "" for block in blocks)


def question(content: Any) -> Json:
    return {"role": "user", "content": text_of(content)}


def answer(text: str, calls: list[ToolCall], reasoning: str | None = None) -> Json:
    message = {"role": "assistant", "content": text, "tool_calls": list(map(write_call, calls))}
    return message | ({"reasoning_content": reasoning} if reasoning else {})


def result(call_id: str, content: Any) -> Json:
    return write_result(call_id, text_of(content))


def response(message: Json) -> Json:
    return {"choices": [{"message": message}]}
