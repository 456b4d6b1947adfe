"""The documents in a user's message: blocks of that kind, and spans in named tags."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from pycontext.policies.messages import Block, Message, markers_of, text_block, text_of


def _text_of_document(block: Block) -> str:
    """Empty for any other block, and for a document that is not text."""
    source = block.get("source")
    if block.get("type") == "search_result":
        return text_of(block.get("content"))
    if block.get("type") == "document" and isinstance(source, dict):
        return text_of(
            source.get("data") if source.get("type") == "text" else source.get("content")
        )
    return ""


def with_documents(
    message: Message, tags: Sequence[str], change: Callable[[str], str | None]
) -> Message:
    """`change` gets the text of each, and gives another or None."""
    pattern = tags and re.compile(
        rf"(<({'|'.join(map(re.escape, tags))})\b[^>]*>)(.*?)(</\2>)", re.DOTALL
    )

    def in_text(text: str) -> str:
        return (
            pattern.sub(lambda f: f[1] + (change(f[3]) or f[3]) + f[4], text) if pattern else text
        )

    def in_block(block: Any) -> Any:
        if not isinstance(block, dict):
            return block
        if (text := _text_of_document(block)) and (new := change(text)) is not None:
            title = f"{block['title']}\n" if block.get("title") else ""
            return text_block(title + new) | markers_of(block)
        return (
            {**block, "text": in_text(block["text"])}
            if isinstance(block.get("text"), str)
            else block
        )

    content = message.get("content")
    if message.get("role") != "user" or not isinstance(content, str | list):
        return message
    return {
        **message,
        "content": in_text(content) if isinstance(content, str) else list(map(in_block, content)),
    }


def documents_of(message: Message, tags: Sequence[str]) -> list[str]:
    found: list[str] = []
    with_documents(message, tags, found.append)
    return found
