"""A quick estimate of tokens, for decisions that are made on every call."""

import json
import re
from functools import lru_cache
from typing import Any

from pycontext.base.repeats import once_for_each_value
from pycontext.policies.messages import Message, Request, as_text, blocks_of, calls_of

# Cut a little finer than most vocabularies do, so that it errs on the high side.
PIECE = re.compile(r"[A-Z]?[a-z]{1,7}|[A-Z]{1,3}|\d|[^\w\s]{1,2}| {2,}|\n|\w")
MESSAGE_TOKENS = 5
CALL_TOKENS = 18
MEDIA_TOKENS = 1600


@lru_cache(8192)
def tokens(text: str) -> int:
    return len(PIECE.findall(text))


def content_tokens(content: Any) -> int:
    if isinstance(content, str):
        return tokens(content)
    total = 0
    for block in blocks_of(content):
        kind, source = block.get("type"), block.get("source")
        if kind in ("tool_result", "search_result"):
            total += MESSAGE_TOKENS + content_tokens(block.get("content"))
        elif isinstance(source, dict) and source.get("type") in ("text", "content"):
            total += content_tokens(source.get("data") or source.get("content"))
        elif kind in ("image", "image_url", "document", "file", "input_audio"):
            total += MEDIA_TOKENS
        else:
            total += tokens(str(block.get("text") or block.get("thinking") or ""))
    return total


def message_tokens(message: Message) -> int:
    total = MESSAGE_TOKENS + content_tokens(message.get("content"))
    if message.get("role") == "assistant":
        total += content_tokens(message.get("reasoning_content"))
        for call in calls_of(message):
            total += CALL_TOKENS + tokens(as_text(call.arguments))
    return total


@once_for_each_value
def _json_tokens(value: Any) -> int:
    return tokens(json.dumps(value, ensure_ascii=False))


def tool_tokens(request: Request) -> int:
    return _json_tokens(tools) if (tools := request.get("tools")) else 0


def request_tokens(request: Request) -> int:
    fixed = tool_tokens(request) + content_tokens(request.get("system"))
    return fixed + sum(map(message_tokens, request["messages"]))
