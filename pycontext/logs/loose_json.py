"""Reads JSON as exports write it: keys in any spelling, and objects and numbers as text."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pycontext import _core

Json = dict[str, Any]
LONG_TEXT = 200


def present(members: Mapping[str, Any]) -> Json:
    return {key: value for key, value in members.items() if value is not None}


@lru_cache(4096)
def spelling(key: str) -> str:
    """The form in which keys are compared, as the core compares them."""
    return "".join(letter for letter in key.lower() if letter not in "_- @")


def fields(value: Any) -> Json:
    """An object's members that are not null, in lower case and without `_` and `-`."""
    members = decoded(value) if isinstance(value, str) else value
    if not members or not isinstance(members, dict):
        return {}
    return {spelling(key): member for key, member in members.items() if member is not None}


def decoded(value: Any) -> Any:
    """Exports keep objects as JSON in a string, some of them twice over.

    Objects that a log repeats in lists, as it does messages, are shared: never change one.
    """
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[", '"{', '"[')):
        return value
    if len(value) > LONG_TEXT:
        with suppress(ValueError, TypeError):  # Python's own parser takes more.
            return decoded(_core.decode(value))
    try:
        return decoded(json.loads(value, strict=False))
    except (ValueError, RecursionError):
        return value


def listed(value: Any) -> list[Any]:
    value = decoded(value) if isinstance(value, str) else value
    return value if isinstance(value, list) else []


def objects(value: Any) -> list[Json]:
    """Unlike `listed`, it takes no text for JSON, and passes over any other item."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def nested(value: Any, path: str) -> Any:
    """At a dotted path whose keys are spelt exactly so, or None."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def count(value: Any) -> int | None:
    try:
        return None if value is None or isinstance(value, bool) else int(float(value))
    except (TypeError, ValueError, OverflowError):
        return None


def first(members: Mapping[str, Any], *names: str) -> Any:
    for name in names:
        if name in members and (value := members[name]) is not None and value != "":
            return value
    return None
