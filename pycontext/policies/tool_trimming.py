"""Removes most of the prose from a tool definition of any API."""

import re
from typing import Any

from pycontext.shapes import SHAPES

SENTENCE_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)[.!?](?=\s|$)|[。\uff01\uff1f]|(?=\n\s*\n)"
)
PROSE_KEYS = {"description", "title", "examples", "example", "$comment"}
# Under these, the keys are names that the user chose, and may well be "description".
NAMED_SCHEMAS = {"properties", "patternProperties", "$defs", "definitions", "dependentSchemas"}
FUNCTION_KEYS = {shape.function_key for shape in SHAPES}
SCHEMA_KEYS = {key for shape in SHAPES for key in shape.schema_keys}
LITERALS = {"enum", "const", "default", "required"}


def trim_tool(tool: dict[str, Any]) -> dict[str, Any]:
    """Keeps one sentence of the description, and no prose in the parameters."""
    trimmed = dict(tool)
    for key, value in tool.items():
        if key in FUNCTION_KEYS and isinstance(value, dict):
            trimmed[key] = trim_tool(value)
        elif key == "description" and isinstance(value, str):
            trimmed[key] = first_sentence(value)
        elif key in SCHEMA_KEYS:
            trimmed[key] = _without_prose(value)
    return trimmed


def first_sentence(text: str) -> str:
    text = text.strip()
    end = SENTENCE_END.search(text)
    return text[: end.end()] if end else text


def _without_prose(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_without_prose(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    bare = {}
    for key, value in schema.items():
        if key in NAMED_SCHEMAS and isinstance(value, dict):
            bare[key] = {name: _without_prose(inner) for name, inner in value.items()}
        elif key not in PROSE_KEYS:
            bare[key] = value if key in LITERALS else _without_prose(value)
    return bare
