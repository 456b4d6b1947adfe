"""Takes times and ids that keep changing out of tool descriptions and the first question."""

from collections import defaultdict

from pycontext.policies.history import count_protected
from pycontext.policies.volatile import ValueWatcher
from pycontext.shapes import Block, Message, Request, Shape
from pycontext.shapes.shape import as_text, replace_inner, reuse_list


class VolatileValues:
    def __init__(self) -> None:
        self._in_tools: defaultdict[str, ValueWatcher] = defaultdict(ValueWatcher)
        self._in_questions = ValueWatcher()

    def extract(self, shape: Shape, request: Request) -> tuple[Request, list[str]]:
        """The request without its volatile lines, and those lines."""
        moved: list[str] = []
        messages = self._extract_from_question(shape, shape.messages(request), moved)
        if tools := shape.tools(request):
            stable = [self._extract_from_tool(shape, tool, moved) for tool in tools]
            request = shape.with_tools(request, reuse_list(tools, stable))
        return {**request, shape.messages_key: messages}, moved

    def _extract_from_tool(self, shape: Shape, tool: Block, moved: list[str]) -> Block:
        function = shape.function(tool)
        if not isinstance(text := function.get("description"), str):
            return tool
        watcher = self._in_tools[name := shape.tool_name(tool)]
        watcher.observe(None, text)
        stable, lines = watcher.split(text) if watcher.patterns else (text, [])
        if not lines:
            return tool
        moved += [f"On the tool {name}:", *lines]
        return replace_inner(tool, function, {**function, "description": stable})

    def _extract_from_question(
        self, shape: Shape, messages: list[Message], moved: list[str]
    ) -> list[Message]:
        first = count_protected(shape, messages)
        if first == len(messages) or shape.role(question := messages[first]) != "user":
            return messages
        # The next two messages identify the conversation. An id that differs only between
        # conversations costs less where it is.
        if len(later := messages[first + 1 : first + 3]) == 2:
            calls = (as_text(call) for message in later for call in shape.calls(message))
            conversation = hash((*map(shape.text, later), *calls))
            self._in_questions.observe(conversation, shape.text(question))
        if not self._in_questions.patterns:
            return messages
        blocks = list(map(dict, shape.blocks(content := shape.content(question))))
        for block in blocks:
            if isinstance(block.get("text"), str):
                block["text"], lines = self._in_questions.split(block["text"])
                moved += lines
        if not moved:
            return messages
        stable = blocks if isinstance(content, list) else shape.text_of(blocks)
        return [*messages[:first], shape.with_content(question, stable), *messages[first + 1 :]]
