"""Claude Code's transcripts. They hold the usage of each call, and most of its messages."""

import os
from pathlib import Path
from typing import Any, ClassVar

from pycontext import _core
from pycontext.logs.formats.reader import Calls, LeftOut
from pycontext.logs.formats.transcript import AgentReader, has_prompt_count, home
from pycontext.logs.loose_json import Json

WITHOUT_SESSION = ("summary", "file-history-snapshot")


class ClaudeCode(AgentReader):
    """The core does the reading: see `csrc/transcripts`."""

    name = "claude-code"
    agent = "Claude Code"
    homes = (".claude",)
    priority = 6
    is_native = True
    holds_copies: ClassVar[bool] = False

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        file, owners = os.fsencode(self.file), self.log.run.owners
        self.native: _core.ClaudeTranscript = _core.ClaudeTranscript(
            file, owners, self.holds_copies
        )

    @staticmethod
    def places() -> list[Path]:
        named = filter(None, os.environ.get("CLAUDE_CONFIG_DIR", "").split(","))
        usual = [Path("~/.claude"), home("XDG_CONFIG_HOME", "~/.config") / "claude"]
        return [Path(folder, "projects").expanduser() for folder in list(named) or usual]

    @staticmethod
    def recognises(record: Json) -> bool:
        kind = record.get("type")
        is_line = bool({"uuid", "operation"} & record.keys()) or type(record.get("message")) is dict
        return (isinstance(kind, str) and "sessionId" in record and (is_line or "-" in kind)) or (
            kind in WITHOUT_SESSION and not record.keys().isdisjoint(("leafUuid", "snapshot"))
        )

    def read(self, line: int, record: Json) -> Calls:
        yield from self.add_line(line, record)
        yield from self.native.release_oldest()

    def add_line(self, line: int, record: Json) -> Calls:
        return [LeftOut(has_failed=True)] if self.native.add_line(line, record) else []

    def finish(self) -> Calls:
        return self.native.release_oldest(0)

    def pause(self) -> Calls:
        for call in self.native.held:
            if has_prompt_count(call.usage):
                self.native.release(call)
                yield call
