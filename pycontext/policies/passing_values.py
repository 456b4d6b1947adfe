"""Takes times and ids that keep changing out of tool descriptions and the first question."""

from collections import defaultdict

from pycontext.policies.history import is_protected
from pycontext.policies.messages import (
    Block,
    Message,
    Request,
    as_text,
    blocks_of,
    calls_of,
    text_of,
    tool_name,
)
from pycontext.policies.volatile import ValueWatcher


class PassingValues:
    def __init__(self) -> None:
        self._in_tools: defaultdict[str, ValueWatcher] = defaultdict(ValueWatcher)
        self._in_questions = ValueWatcher()

    def taken_out(self, request: Request) -> tuple[Request, list[str]]:
        moved: list[str] = []
        request = {**request, "messages": self._messages(request["messages"], moved)}
        if request.get("tools"):
            request["tools"] = [self._tool(each, moved) for each in request["tools"]]
        return request, moved

    def _tool(self, tool: Block, moved: list[str]) -> Block:
        inner = tool.get("function") or tool
        if not isinstance(text := inner.get("description"), str):
            return tool
        watcher = self._in_tools[name := tool_name(tool)]
        watcher.observe(None, text)
        fixed, lines = watcher.split(text) if watcher.patterns else (text, [])
        if not lines:
            return tool
        moved += [f"On the tool {name}:", *lines]
        changed = {**inner, "description": fixed}
        return changed if inner is tool else {**tool, "function": changed}

    def _messages(self, messages: list[Message], moved: list[str]) -> list[Message]:
        at = next((at for at, each in enumerate(messages) if not is_protected(each)), None)
        if at is None or (question := messages[at]).get("role") != "user":
            return messages
        content = question.get("content")
        # An id that differs only between conversations costs less where it is.
        if len(later := messages[at + 1 : at + 3]) == 2:
            calls = (as_text(call) for each in later for call in calls_of(each))
            conversation = hash((*(text_of(each.get("content")) for each in later), *calls))
            self._in_questions.observe(conversation, text_of(content))
        if not self._in_questions.patterns:
            return messages
        blocks, before = [dict(each) for each in blocks_of(content)], len(moved)
        for block in (each for each in blocks if isinstance(each.get("text"), str)):
            block["text"], lines = self._in_questions.split(block["text"])
            moved += lines
        if len(moved) == before:
            return messages
        changed = {**question, "content": blocks if isinstance(content, list) else text_of(blocks)}
        return [*messages[:at], changed, *messages[at + 1 :]]
