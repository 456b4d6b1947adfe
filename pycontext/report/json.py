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
    members = {"schema": SCHEMA, **_members(result)}
    try:
        text = json.dumps(members, default=_members, ensure_ascii=False).encode()
    except UnicodeEncodeError:  # A file's name is not UTF-8, and only Python keeps it as it is.
        return json.dumps(members, default=_members, indent=2)
    # Python's encoder is much slower once it indents.
    return _core.rewrite_json(text, for_output=True)
