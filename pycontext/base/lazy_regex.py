"""Patterns that compile on first use. Compiling them all would double the start-up of `lint`."""

import re
from typing import cast


class _Pattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> object:
        method = vars(self)[name] = getattr(re.compile(self.pattern, self._flags), name)
        return method


def regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    return cast(re.Pattern[str], _Pattern(pattern, flags))
