"""A request's messages as turns."""

from collections.abc import Iterable
from typing import Any

from pycontext.base.errors import InputError
from pycontext.policies.messages import (
    NOTES,
    TRANSIENT,
    TRANSIENT_END,
    Message,
    Request,
    blocks_of,
    is_anthropic,
    is_supported,
    is_system,
    results_of,
    text_block,
    text_of,
)


class History:
    """A turn is one assistant message, with any user message before it and its tool results.

    The latest turn may still lack its assistant message. System messages and notes belong to the
    turn that they stand in, and no policy drops them.
    """

    def __init__(self, request: Request) -> None:
        if not is_supported(request):
            raise InputError(
                "policies take the body of an OpenAI chat or Anthropic Messages request"
            )
        self.request = request
        self.messages: list[Message] = request["messages"]
        self.end = len(self.messages) - bool(self.messages and is_transient(self.messages[-1]))
        """Behind it is only what is sent once."""
        self.starts: list[int] = []
        has_answer = True
        for index, message in enumerate(self.messages[: self.end]):
            role = message.get("role")
            if role == "assistant" or (
                role == "user" and not is_protected(message) and not results_of(message)
            ):
                if has_answer:
                    self.starts.append(index)
                has_answer = role == "assistant"

    def __len__(self) -> int:
        return len(self.starts)

    def start_of(self, turn: int) -> int:
        return self.starts[turn] if turn < len(self.starts) else self.end

    def turn(self, turn: int) -> range:
        return range(self.start_of(turn), self.start_of(turn + 1))

    def old_turns(self, keep: int, stride: int) -> int:
        """How many are older than the last `keep`, counted in whole strides."""
        return max(len(self) - keep, 0) // stride * stride

    def with_messages(self, messages: Iterable[Message]) -> Request:
        return with_messages(self.request, list(messages))

    def only(self, kept: Iterable[int]) -> Request:
        """They must be whole calls with their results. An answer always keeps its question."""
        chosen = {index for index in kept if not is_protected(self.messages[index])}
        asked = None
        if (first := min(chosen, default=None)) is not None and self.messages[first].get(
            "role"
        ) != "user":
            asked = next(filter(None, map(own_words, reversed(self.messages[:first]))), None)
        messages = []
        for index, message in enumerate(self.messages):
            if index == first and asked is not None:
                messages.append(asked)
            if index in chosen or index >= self.end or is_protected(message):
                messages.append(message)
        return self.with_messages(messages)


def with_messages(request: Request, messages: list[Message]) -> Request:
    """Anthropic takes a later instruction only ahead of an answer, or at the end."""
    first = next((at for at, each in enumerate(messages) if not is_system(each)), len(messages))
    if not any(map(is_system, messages[first:])) or not is_anthropic(request):
        return {**request, "messages": messages}
    placed, waiting = messages[:first], []
    for message in messages[first:]:
        if is_system(message):
            waiting.append(message)
        elif message.get("role") == "assistant":
            placed, waiting = [*placed, *waiting, message], []
        else:
            placed.append(message)
    return {**request, "messages": placed + waiting}


def is_protected(message: Message) -> bool:
    if message.get("role") != "user":
        return is_system(message)
    return isinstance(content := message.get("content"), str) and content.startswith(NOTES)


def is_transient(message: Message) -> bool:
    return (
        message.get("role") == "user"
        and not results_of(message)
        and text_of(message.get("content")).startswith(TRANSIENT)
    )


def own_words(message: Message) -> Message | None:
    """A user's message without the tool results in it. None if nothing is left."""
    if message.get("role") != "user" or is_protected(message):
        return None
    if not results_of(message):
        return message
    blocks = [each for each in blocks_of(message["content"]) if each.get("type") != "tool_result"]
    return {**message, "content": blocks} if blocks else None


def with_transient(messages: list[Message], text: str, *, as_block: bool) -> list[Message]:
    """Puts text behind the newest message, but ahead of the start of an answer."""
    wrapped = f"{TRANSIENT}{text}{TRANSIENT_END}"
    end = len(messages)
    if end and messages[-1].get("role") == "assistant" and not messages[-1].get("tool_calls"):
        end -= 1
    last = messages[end - 1] if end else {}
    if last.get("role") != "user" or is_protected(last):
        return [*messages[:end], {"role": "user", "content": wrapped}, *messages[end:]]
    content: Any = last.get("content")
    if isinstance(content, str) and not as_block:
        content = f"{content}\n\n{wrapped}"
    else:
        content = [*blocks_of(content), text_block(wrapped)]
    return [*messages[: end - 1], {**last, "content": content}, *messages[end:]]
