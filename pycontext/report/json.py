"""Results as JSON."""

import json
from dataclasses import fields
from functools import cache
from typing import Any

from pycontext import _core

SCHEMA = 1


@cache
def _keys_of(kind: Any) -> list[tuple[str, str]]:
    # A trailing underscore only keeps a name from being a keyword.
    return [(each.name.rstrip("_"), each.name) for each in fields(kind)]


def _members(result: Any) -> dict[str, Any]:
    return {key: getattr(result, name) for key, name in _keys_of(result.__class__)}


def as_json(result: Any) -> str:
    text = json.dumps({"schema": SCHEMA, **_members(result)}, default=_members)
    # Python's encoder is ten times slower once it indents.
    return _core.rewrite_json(text.encode(), for_output=True)
