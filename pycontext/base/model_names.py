"""Matches the many spellings of a model's name."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

HOST_PREFIX = re.compile(r"^ft:|^([a-z-]+\.)?(anthropic|amazon|openai)\.")


def matches(name: str, patterns: str) -> bool:
    """`patterns` are globs separated by "|". Case, dots and a host's prefix make no difference."""
    whole = name.lower()
    bare = HOST_PREFIX.sub("", whole.rpartition("/")[2])
    return any(
        fnmatchcase(spelling.replace(".", "-"), pattern.strip().replace(".", "-"))
        for pattern in patterns.lower().split("|")
        for spelling in (whole, bare)
    )


def first_row(rows: Mapping[str, dict[str, Any]], name: str) -> dict[str, Any]:
    """The first row whose key matches the name, or an empty one."""
    return next((row for patterns, row in rows.items() if matches(name, patterns)), {})
