"""Matches the many spellings of a model's name."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import Any

HOST_PREFIX = re.compile(r"^ft:|^([a-z-]+\.)?(anthropic|amazon|openai)\.")


def matches(name: str, patterns: str) -> bool:
    """`patterns` are globs separated by "|". Case, dots and a host's prefix make no difference."""
    # A literal piece of each glob spares compiling and trying most of them.
    for spelling in _spellings(name):
        for piece, glob in _globs(patterns):
            if piece in spelling and fnmatchcase(spelling, glob):
                return True
    return False


def bare_name(name: str) -> str:
    return HOST_PREFIX.sub("", name.lower().rpartition("/")[2])


@lru_cache(64)
def _spellings(name: str) -> set[str]:
    return {spelling.replace(".", "-") for spelling in (name.lower(), bare_name(name))}


@cache
def _globs(patterns: str) -> list[tuple[str, str]]:
    globs = [glob.strip() for glob in patterns.lower().replace(".", "-").split("|")]
    return [(re.split(r"[*?[]", glob.lstrip("*"))[0], glob) for glob in globs]


def first_row(rows: Mapping[str, dict[str, Any]], name: str) -> dict[str, Any]:
    """The first row whose key matches the name, or an empty one."""
    return next((row for patterns, row in rows.items() if matches(name, patterns)), {})
