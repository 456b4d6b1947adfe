"""Bedrock's model invocation logs, from S3 or CloudWatch."""

import json
import re
from dataclasses import replace
from typing import Any

from pycontext._core import Fidelity
from pycontext.logs.formats.reader import Call, Calls, LeftOut, Log, Reader, usage
from pycontext.logs.loose_json import Json, count, decoded, fields

BODY_FILE = re.compile(r"(?:^|/)data/(?:.*/)?([^/]+_(?:input|output)\.json(?:\.gz)?)$")
LABELS = ("identity", "region", "operation", "requestMetadata", "accountId")


def _members(record: Json) -> Json:
    members = fields(record)
    return members if "schematype" in members else fields(members.get("message")) or members


class Bedrock(Reader):
    name = "bedrock"
    priority = 7

    @staticmethod
    def recognises(record: Json) -> bool:
        members = _members(record)
        has_body = not {"inputbodyjson", "inputtokencount"}.isdisjoint(fields(members.get("input")))
        return members.get("schematype") == "ModelInvocationLog" or has_body

    @classmethod
    def join(cls, logs: list[Log]) -> list[Log]:
        """A body that is too long for the log has a file of its own."""
        matches = [(BODY_FILE.search(log.source.name), log) for log in logs]
        bodies = {named[1].removesuffix(".gz"): log.source for named, log in matches if named}
        kept = (log for named, log in matches if not named)
        return [replace(log, related=bodies) if log.reader is cls else log for log in kept]

    def read(self, line: int, record: Json) -> Calls:
        members = _members(record)
        model = members["modelid"]
        given, answered = fields(members.get("input")), fields(members.get("output"))
        if members.get("errorcode") or re.search("embed|rerank|image|canvas|stability", model):
            yield LeftOut(has_failed=bool(members.get("errorcode")))
            return
        if "requestid" in members and not self.log.run.is_first(
            members["requestid"], (self.file, line)
        ):
            return
        body = self._body(given, "input")
        is_whole = isinstance(body, dict) and not body.keys().isdisjoint(("messages", "prompt"))
        plain, read, written = (
            count(given.get(f"{kind}inputtokencount")) for kind in ("", "cacheread", "cachewrite")
        )
        prompt = None if plain is None else plain + (read or 0) + (written or 0)
        response = self._body(answered, "output")
        metadata = fields(members.get("requestmetadata"))
        yield Call(
            line,
            (body if is_whole else {"messages": []}) | {"model": model},
            members.get("timestamp"),
            response,
            usage(prompt, read, written, count(answered.get("outputtokencount"))),
            Fidelity.WHOLE if is_whole else Fidelity.INCOMPLETE,
            id=members.get("requestid"),
            provider="bedrock",
            session=metadata.get("sessionid") or metadata.get("conversationid"),
            labels={name: members.get(name.lower()) for name in LABELS},
        )

    def _body(self, half: Json, kind: str) -> Any:
        """Only a file that the user named is opened: a path in a log fetches nothing."""
        named = BODY_FILE.search(str(half.get(f"{kind}bodys3path")))
        if named and (source := self.log.related.get(named[1].removesuffix(".gz"))):
            with source.open() as stream:
                return json.load(stream.plain)
        return decoded(half.get(f"{kind}bodyjson"))
