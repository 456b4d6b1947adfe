"""The texts that open a prompt: the system prompt, the tools' descriptions and the question."""

from collections.abc import Mapping
from typing import Any

from pycontext.policies import frozen
from pycontext.shapes import Block, Request, Shape
from pycontext.shapes.anthropic import BILLING_HEADER
from pycontext.shapes.shape import replace_inner

SYSTEM, TOOL, QUESTION = "system ", "tool ", "question "


class Head:
    """`texts` has each by its place, which is one of the three words above and a number or name."""

    def __init__(self, shape: Shape, request: Request) -> None:
        self._shape = shape
        self._request = request
        messages = shape.messages(request)
        self.start = len(leading := shape.leading_system(messages))
        """The index of the first message that is not a system message."""
        self._system = [shape.system(request), *map(shape.content, leading)]
        self.has_question = any(shape.role(one) == "user" for one in messages[self.start :][:1])
        self._question = [shape.content(messages[self.start])] if self.has_question else []
        self.texts = self._read(SYSTEM, self._system)
        if tools := shape.tools(request):
            self.texts |= frozen.once(_descriptions, shape, tools)
        self.texts |= self._read(QUESTION, self._question)

    def of_kind(self, kind: str) -> list[str]:
        return [text for place, text in self.texts.items() if place.startswith(kind)]

    def with_texts(self, texts: Mapping[str, str]) -> Request:
        """An emptied block goes, and its marker moves to the block before."""
        shape, request = self._shape, self._request
        new = {place: text for place, text in texts.items() if self.texts.get(place, text) != text}
        if any(place.startswith(TOOL) for place in new):
            tools = [self._describe(tool, new) for tool in shape.tools(request)]
            request = shape.with_tools(request, tools)
        if all(place.startswith(TOOL) for place in new):
            return request
        system, *contents = self._write(SYSTEM, self._system, new)
        contents += self._write(QUESTION, self._question, new)
        if system is not self._system[0]:
            request = shape.with_system(request, system)
        messages = shape.messages(request)
        opening = [
            shape.with_content(message, content)
            for message, content in zip(messages, contents, strict=False)
            if content or content is shape.content(message)
        ]
        return shape.with_messages(request, opening + messages[len(contents) :])

    def _read(self, kind: str, contents: list[Any]) -> dict[str, str]:
        blocks = (block for content in contents for block in self._shape.blocks(content))
        return {f"{kind}{n}": block["text"] for n, block in enumerate(filter(_has_text, blocks))}

    def _write(self, kind: str, contents: list[Any], new: Mapping[str, str]) -> list[Any]:
        shape, number, written = self._shape, 0, []
        for content in contents:
            blocks: list[Block] = []
            for block in (old := shape.blocks(content)):
                text = new.get(f"{kind}{number}") if _has_text(block) else None
                number += _has_text(block)
                if text is None or text.strip():
                    blocks.append(block if text is None else {**block, "text": text})
                elif blocks:
                    blocks[-1] = blocks[-1] | shape.markers(block)
            is_text = isinstance(content, str)
            written.append(
                content if blocks == old else shape.text_of(blocks) if is_text else blocks
            )
        return written

    def _describe(self, tool: Block, new: Mapping[str, str]) -> Block:
        if (text := new.get(TOOL + self._shape.tool_name(tool))) is None:
            return tool
        function = self._shape.function(tool)
        return replace_inner(tool, function, {**function, "description": text})


def _descriptions(shape: Shape, tools: list[Block]) -> dict[str, str]:
    texts = ((tool, shape.function(tool).get("description")) for tool in tools)
    return {TOOL + shape.tool_name(tool): text for tool, text in texts if isinstance(text, str)}


def _has_text(block: Block) -> bool:
    return isinstance(text := block.get("text"), str) and not text.startswith(BILLING_HEADER)
