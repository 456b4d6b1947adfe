"""The sessions of Cline's command line, from version 3: messages, with each answer's usage."""

from pathlib import Path

from pycontext._core import Turn
from pycontext.logs.formats import cline, totals
from pycontext.logs.formats.reader import Call, Calls
from pycontext.logs.formats.transcript import AgentReader
from pycontext.logs.loose_json import Json, listed

KEYS = {"read": "cacheReadTokens", "written": "cacheWriteTokens", "output": "outputTokens"}


class ClineCli(AgentReader):
    name = "cline-cli"
    agent = "Cline CLI"
    homes = (".cline",)
    priority = 8
    looks_like_request = True

    @staticmethod
    def places() -> list[Path]:
        return [cline.data_folder() / "sessions"]

    @staticmethod
    def recognises(record: Json) -> bool:
        return {"sessionId", "agent", "updated_at", "messages"} <= record.keys()

    def read(self, line: int, record: Json) -> Calls:
        session = record["sessionId"]
        turn = Turn(f"{session} {record['agent']}", head={"system": record.get("system_prompt")})
        for given in listed(record["messages"]):
            message = {"role": given["role"], "content": given["content"]}
            counts = totals.counts_of(given.get("metrics") or {}, plain="inputTokens", **KEYS)
            if counts["plain"] >= (cached := counts["read"] + counts["written"]):
                counts["plain"] -= cached
            if usage := totals.usage_of(counts):
                model = given.get("modelInfo") or {}
                call = Call(line, {}, turn.time or given.get("ts"), message, usage, session=session)
                call.id = given.get("id")
                call.model, call.provider = model.get("id"), model.get("provider")
                yield self.sent(call, turn)
            turn = turn.then(message, time=given.get("ts"))
