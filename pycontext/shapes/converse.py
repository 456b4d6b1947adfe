"""Amazon Bedrock's Converse API."""

from typing import Any

from pycontext.shapes.shape import Block, Fields, Request, Shape, as_text, reuse_list


class Converse(Shape):
    endpoint = "/converse(?:-stream)?"
    answer_key = "output"
    text_type = None
    call_fields = Fields(("toolUse",), "toolUseId", "input")
    result_fields = Fields(("toolResult",), "toolUseId", "content")
    function_key: str = "toolSpec"
    schema_keys = ("inputSchema",)
    tool_keys = ("toolConfig",)

    def text_of(self, content: Any) -> str:
        blocks = self.blocks(content)
        return super().text_of(
            [as_text(item["json"]) if "json" in item else item for item in blocks]
        )

    def without_markers(self, holder: Any) -> Any:
        """A marker is an entry of its own, among the blocks or the tools."""
        if isinstance(holder, list):
            holder = reuse_list(holder, [entry for entry in holder if not _is_marker(entry)])
        return super().without_markers(holder)

    def tools(self, request: Request) -> list[Block]:
        return super().tools(request.get(self.tool_keys[0]) or {})

    def with_tools(self, request: Request, tools: list[Block]) -> Request:
        config = {**(request.get(self.tool_keys[0]) or {}), "tools": tools}
        return (
            {**request, self.tool_keys[0]: config} if tools else super().with_tools(request, tools)
        )

    def define_tool(self, name: str, description: str, schema: Block) -> Block:
        spec = {"name": name, "description": description, self.schema_keys[0]: {"json": schema}}
        return {self.function_key: spec}

    def _is_error(self, result: Block) -> bool:
        return result.get("status") == "error"

    def _wrap(self, text: str, old: Any) -> Any:
        return [self.text_block(text)]


class SnakeConverse(Converse):
    """As some of AWS's SDKs spell it."""

    call_fields = Fields(("tool_use",), "tool_use_id", "input")
    result_fields = Fields(("tool_result",), "tool_use_id", "content")
    function_key = "tool_spec"
    schema_keys = ("input_schema",)
    tool_keys = ("tool_config",)

    def matches(self, body: Request) -> bool:
        is_snake = not body.keys().isdisjoint(("model_id", "tool_config", "inference_config"))
        return is_snake and super().matches(body)


def _is_marker(entry: Any) -> bool:
    return "cachePoint" in entry or "cache_point" in entry


CONVERSE = Converse()
SNAKE_CONVERSE = SnakeConverse()
