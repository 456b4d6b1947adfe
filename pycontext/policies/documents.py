"""The documents in a user's message: document blocks, and text inside named tags."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from pycontext.shapes import Message, Shape
from pycontext.shapes.anthropic import document_content
from pycontext.shapes.shape import reuse_list


def map_documents(
    shape: Shape, message: Message, tags: Sequence[str], change: Callable[[str], str | None]
) -> Message:
    """Replaces every document's text with `change(text)`, unless that is None."""
    pattern = tags and re.compile(
        rf"(<({'|'.join(map(re.escape, tags))})\b[^>]*>)(.*?)(</\2>)", re.DOTALL
    )

    def edit(part: Any) -> Any:
        if isinstance(part, str) and pattern:
            return pattern.sub(lambda tag: tag[1] + (change(tag[3]) or tag[3]) + tag[4], part)
        if not isinstance(part, dict):
            return part
        if (text := shape.text_of(document_content(part))) and (new := change(text)) is not None:
            title = f"{part['title']}\n" if part.get("title") else ""
            return shape.text_block(title + new) | shape.markers(part)
        is_changed = isinstance(old := part.get("text"), str) and (new := edit(old)) != old
        return {**part, "text": new} if is_changed else part

    if shape.role(message) != "user":
        return message
    if not isinstance(content := shape.content(message), list):
        return shape.with_content(message, edit(content) if isinstance(content, str) else content)
    blocks = [edit(block) if isinstance(block, dict) else block for block in content]
    return shape.with_content(message, reuse_list(content, blocks))


def find_documents(shape: Shape, message: Message, tags: Sequence[str] = ()) -> list[str]:
    found: list[str] = []
    map_documents(shape, message, tags, found.append)
    return found
