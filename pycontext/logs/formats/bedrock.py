"""Bedrock's model invocation logs, from S3 or CloudWatch."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pycontext.logs.formats.reader import (
    Call,
    Json,
    Reader,
    count,
    decoded,
    fields,
    left_out,
    usage,
)

BODY_FILE = re.compile(r"(?:^|/)data/(?:.*/)?([^/]+_(?:input|output)\.json(?:\.gz)?)$")
LABELS = ("identity", "region", "operation", "requestMetadata", "accountId")


def _members(record: Json) -> Json:
    members = fields(record)
    return members if "schematype" in members else fields(members.get("message")) or members


class Bedrock(Reader):
    @staticmethod
    def recognises(record: Json) -> bool:
        members = _members(record)
        has_body = not {"inputbodyjson", "inputtokencount"}.isdisjoint(fields(members.get("input")))
        return members.get("schematype") == "ModelInvocationLog" or has_body

    def read(self, line: int, record: Json) -> Iterator[bytes]:
        members = _members(record)
        model = members["modelid"]
        given, answered = fields(members.get("input")), fields(members.get("output"))
        if members.get("errorcode") or re.search("embed|rerank|image|canvas|stability", model):
            yield left_out(line)
            return
        if "requestid" in members and not self.run.is_first(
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
        session = fields(members.get("requestmetadata"))
        yield Call(
            line,
            (body if is_whole else {"messages": []}) | {"model": model},
            members.get("timestamp"),
            response,
            usage(prompt, read, written, count(answered.get("outputtokencount"))),
            None if is_whole else "abridged",
            {
                "session": session.get("sessionid") or session.get("conversationid"),
                "labels": {name: members.get(name.lower()) for name in LABELS},
            },
        ).as_line()

    def _body(self, half: Json, kind: str) -> Any:
        """Only a file that the user named is opened: a path in a log fetches nothing."""
        named = BODY_FILE.search(str(half.get(f"{kind}bodys3path")))
        if named and (source := self.run.bodies.get(named[1].removesuffix(".gz"))):
            with source.open() as stream:
                return json.load(stream.plain)
        return decoded(half.get(f"{kind}bodyjson"))
