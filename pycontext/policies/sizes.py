"""A quick estimate of tokens, for decisions that are made on every call."""

import json
import re
from typing import Any

from pycontext.base.repeats import once_for_each_text, once_for_each_value
from pycontext.policies import frozen
from pycontext.policies.route import TRIP
from pycontext.shapes import ANTHROPIC, CHAT, Message, Request, Shape, anthropic, chat, shape_of
from pycontext.shapes.shape import as_text

# It splits a little finer than most vocabularies do, so that the estimate errs high.
PIECE = re.compile(r"[A-Z]?[a-z]{1,7}|[A-Z]{1,3}|\d|[^\w\s]{1,2}| {2,}|\n|\w")
MESSAGE_TOKENS = 5
CALL_TOKENS = 18
MEDIA_TOKENS = 1600
# By a block's type, or by its key where it has none.
MEDIA = {*chat.MEDIA_TYPES, *anthropic.MEDIA_TYPES, "input_image", "input_file", "video"}
MEDIA |= {"inlineData", "inline_data", "fileData", "file_data"}


def count_tokens(text: str) -> int:
    return len(PIECE.findall(text))


tokens = once_for_each_text(count_tokens)


def content_tokens(content: Any, shape: Shape) -> int:
    if isinstance(content, str | dict):
        return tokens(shape.text_of(content))
    total = 0
    for block in shape.blocks(content):
        if (kind := block.get("type")) in anthropic.NESTING_TYPES:
            total += MESSAGE_TOKENS + content_tokens(block.get("content"), shape)
        elif kind == "document" and (document := anthropic.document_content(block)) is not None:
            total += content_tokens(document, shape)
        elif not MEDIA.isdisjoint([kind] if kind else block):
            total += MEDIA_TOKENS
        else:
            total += tokens(str(block.get("text") or block.get("thinking") or ""))
    return total


def message_tokens(message: Message, shape: Shape = CHAT) -> int:
    total = MESSAGE_TOKENS + content_tokens(shape.content(message), shape)
    if shape.role(message) == "assistant":
        total += content_tokens(message.get("reasoning_content", ""), shape)
        for call in shape.calls(message):
            total += CALL_TOKENS + tokens(as_text(call.arguments))
    elif shape not in (CHAT, ANTHROPIC):  # Their results are among the content.
        total += sum(tokens(shape.text_of(result.content)) for result in shape.results(message))
    return total


def history_tokens(messages: list[Message], shape: Shape) -> int:
    return sum(frozen.each(_tokens_of, shape, messages))


def _tokens_of(shape: Shape, message: Message) -> int:
    return message_tokens(message, shape)


@once_for_each_value
def tool_tokens(tools: Any) -> int:
    return tokens(json.dumps(tools, ensure_ascii=False)) if tools else 0


def request_tokens(request: Request) -> int:
    trip = TRIP.get()
    shape = trip.target.shape if trip else shape_of(request) or CHAT
    fixed = tool_tokens(shape.tools(request)) + content_tokens(shape.system(request), shape)
    return fixed + history_tokens(shape.messages(request), shape)
