"""One chat completion, in OpenAI's shapes."""

import secrets
import time
from collections.abc import Generator, Sequence
from typing import Any

from pycontext.base import units
from pycontext.base.errors import InputError
from pycontext.runtime.local import Generation, LocalModel
from pycontext.runtime.tool_calls import CallFormat
from pycontext.shapes import CHAT, Block, Request

SUPPORTED_VALUES = {
    "n": (1,),
    "logprobs": (False,),
    "tool_choice": ("auto", "none"),
    "response_format": ({"type": "text"},),
}
LIMIT_KEYS = ("max_completion_tokens", "max_tokens")
UNFINISHED_CHARACTER = "\ufffd"


def check_messages(body: Request) -> Request:
    messages = body.get("messages")
    if not messages or not isinstance(messages, list) or set(map(type, messages)) != {dict}:
        raise InputError("messages must be a list of one or more objects")
    for block in (block for message in messages for block in CHAT.blocks(message.get("content"))):
        if block.get("type") != "text":
            raise InputError(f"this model reads only text, not {block.get('type')!r}")
    return body


class Chat:
    """One completion. The constructor checks the request, and raises InputError."""

    def __init__(self, model: LocalModel, calls: CallFormat | None, body: Request) -> None:
        for key, offered in SUPPORTED_VALUES.items():
            if body.get(key) is not None and body[key] not in offered:
                raise InputError(f"{key} can only be {' or '.join(map(str, offered))} here")
        stop = body.get("stop") or []
        self._stops = units.names("stop", [stop] if isinstance(stop, str) else stop)
        self._prompt = model.prompt(check_messages(body))
        limits = (body[key] for key in LIMIT_KEYS if body.get(key) is not None)
        wanted = next((units.count("max_tokens", limit) for limit in limits), None)
        self._most = model.answer_limit(self._prompt, wanted)
        tools = body.get("tools") if body.get("tool_choice") != "none" else None
        self._offered = {CHAT.tool_name(tool) for tool in tools or () if isinstance(tool, dict)}
        self._calls = calls if self._offered else None
        self._model = model
        self._id, self._created = f"chatcmpl-{secrets.token_hex(12)}", int(time.time())
        self._state = Generation(reused_tokens=0)
        self._message: Block = {"role": "assistant", "content": ""}
        self._reason: str | None = None

    def deltas(self) -> Generator[Block, None, None]:
        """Generates the answer. A step that adds no visible text yields an empty delta."""
        held = [*self._stops, *([self._calls.opening] if self._calls else [])]
        sent, stop = 0, None
        for state in self._model.generate(self._prompt, self._most):
            self._state = state
            stop = min((state.text.find(s) for s in self._stops if s in state.text), default=None)
            if stop is not None:
                break
            ready = _text_before(held, state.text.rstrip(UNFINISHED_CHARACTER))
            # White space before a tool call belongs to the template, not to the content.
            self._message["content"] = ready = ready.rstrip() if self._calls else ready
            yield {"content": ready[sent:]} if ready[sent:] else {}
            sent = max(sent, len(ready))
        text = self._state.text[:stop]
        words, calls = self._calls.split(text, self._offered) if self._calls else (text, [])
        self._message["content"] = words or None if calls else words
        self._message |= {"tool_calls": calls} if calls else {}
        has_ended = self._state.has_ended or stop is not None
        self._reason = "length" if not has_ended else "tool_calls" if calls else "stop"
        yield {"content": words[sent:]} if words[sent:] else {}
        for index, call in enumerate(calls):
            yield {"tool_calls": [{"index": index, **call}]}

    def response(self) -> Block:
        choice = {"index": 0, "message": self._message, "finish_reason": self._reason}
        choice["token_ids"] = self._state.tokens
        return self._frame("chat.completion", choices=[choice], usage=self._usage())

    def chunk(self, delta: Block, reason: str | None = None) -> Block:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return self._frame("chat.completion.chunk", choices=[choice])

    def last_chunks(self, *, with_usage: bool) -> list[Block]:
        usage = self._frame("chat.completion.chunk", choices=[], usage=self._usage())
        return [self.chunk({}, self._reason), *[usage] * with_usage]

    def _frame(self, kind: str, **fields: Any) -> Block:
        name = self._model.name
        return {"id": self._id, "object": kind, "created": self._created, "model": name, **fields}

    def _usage(self) -> Block:
        read, written = len(self._prompt), len(self._state.tokens)
        return {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
            "prompt_tokens_details": {"cached_tokens": self._state.reused_tokens},
        }


def _text_before(marks: Sequence[str], text: str) -> str:
    """The text up to the first mark, or up to an ending that may still become a mark."""
    found = [text.find(mark) for mark in marks if mark in text]
    begun = [
        at
        for mark in marks
        for at in range(max(len(text) - len(mark), 0), len(text))
        if mark.startswith(text[at:])
    ]
    return text[: min(found + begun, default=None)]
