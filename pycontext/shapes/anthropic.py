"""Anthropic's Messages API, also as Bedrock and Vertex serve it."""

from typing import Any

from pycontext.shapes.shape import SYSTEM_ROLES, Block, Call, Fields, Message, Request, Shape

MEDIA_TYPES = ("image", "document")
NESTING_TYPES = ("tool_result", "search_result")
# A system block that starts with this is not part of the cached prefix, and must stay in place.
BILLING_HEADER = "x-anthropic-billing-header"


class Anthropic(Shape):
    endpoint = r"/v1/messages|/invoke[\w-]*|:\w*[rR]awPredict"
    call_fields = Fields(("tool_use",), "id", "input")
    result_fields = Fields(("tool_result",), "tool_use_id", "content")
    marker_keys: tuple[str, ...] = ("cache_control",)
    schema_keys: tuple[str, ...] = ("input_schema",)

    def mended(self, request: Request) -> Request:
        """A later system message is accepted only before an assistant message, or at the end."""
        placed = self.leading_system(messages := self.messages(request))
        roles = self.roles(messages[len(placed) :])
        if not any(role in roles for role in SYSTEM_ROLES):
            return request
        waiting: list[Message] = []
        for message, role in zip(messages[len(placed) :], roles, strict=True):
            if role == "assistant":
                placed, waiting = placed + waiting, []
            (waiting if role in SYSTEM_ROLES else placed).append(message)
        return {**request, "messages": placed + waiting}

    def without_results(self, message: Message) -> Message | None:
        """The results of server tools are in the assistant's own message."""
        if message.get("role") != "assistant":
            return Shape.without_results(self, message)
        types = enumerate(str(block.get("type")) for block in self.blocks(message.get("content")))
        return self._drop_blocks(
            message, {index for index, kind in types if kind.endswith("tool_result")}
        )

    def write_marker(self, *, is_long: bool) -> Block:
        return {"cache_control": {"type": "ephemeral", **({"ttl": "1h"} if is_long else {})}}

    def define_tool(self, name: str, description: str, schema: Block) -> Block:
        return {"name": name, "description": description, "input_schema": schema}


def is_anthropic(body: Request) -> bool:
    """A body that fits the chat API as well counts as chat, unless it is for Claude."""
    tools = body["tools"] if isinstance(body.get("tools"), list) else ()
    keys = {key for tool in tools if isinstance(tool, dict) for key in tool}
    if "system" in body or "input_schema" in keys:
        return True
    shape, messages = Anthropic(), body["messages"]
    if "function" in keys or any(map(shape.is_system, messages[:1])):
        return False
    asked = (message for message in messages if message.get("role") == "user")
    return str(body.get("model", "")).startswith("claude") or any(map(shape.has_results, asked))


def write_exchange(call: Call, result: str) -> list[Message]:
    """The messages of one tool call and its result."""
    use = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
    answer = {"type": "tool_result", "tool_use_id": call.id, "content": result}
    return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}]


def referenced_tools(shape: Shape, message: Message) -> list[str]:
    """The tools that a tool search returned. A request that lacks one of them is refused."""
    contents = (result.content for result in shape.results(message))
    blocks = (
        block
        for content in contents
        if isinstance(content, list)
        for block in shape.blocks(content)
    )
    return [block.get("tool_name", "") for block in blocks if block.get("type") == "tool_reference"]


def document_content(block: Block) -> Any:
    """The content of a search result or a text document. None for any other block."""
    if block.get("type") == "search_result":
        return block.get("content")
    if block.get("type") == "document" and isinstance(source := block.get("source"), dict):
        return source.get("data" if source.get("type") == "text" else "content")
    return None
