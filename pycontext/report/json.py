"""Results as JSON."""

import json
import sys
from contextlib import suppress
from dataclasses import fields
from functools import cache
from typing import Any, cast

SCHEMA = 1
LONG_TEXT = 100_000


@cache
def _keys_of(kind: Any) -> list[tuple[str, str]]:
    # A trailing underscore is only there because the name is a Python keyword.
    names = (field.name for field in fields(kind) if field.metadata.get("in_json", True))
    return [(name.rstrip("_"), name) for name in names]


def _members(result: Any) -> dict[str, Any]:
    return {key: getattr(result, name) for key, name in _keys_of(result.__class__)}


def _top_level(result: Any) -> dict[str, Any]:
    members = {"schema": SCHEMA, **_members(result)}
    members |= members.pop("extra", {})  # The figures of sections without a field in `Analysis`.
    return members


def as_json_line(result: Any, kind: str) -> str:
    return json.dumps({"type": kind, **_top_level(result)}, default=_members)


def as_json(result: Any) -> str:
    members = _top_level(result)
    text = json.dumps(members, default=_members, ensure_ascii=False)
    # Python's encoder is slow once it indents, but only it keeps a file name that is not UTF-8.
    core = sys.modules.get("pycontext._core")  # `lint` runs without it.
    if core is not None and len(text) >= LONG_TEXT:
        with suppress(UnicodeEncodeError):
            return cast(str, core.rewrite_json(text.encode(), for_output=True))
    return json.dumps(members, default=_members, indent=2)
