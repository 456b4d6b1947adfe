"""Puts a mark such as [email#2] in place of each secret in a text or in a whole result."""

import re
from collections import Counter
from dataclasses import fields, is_dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar

from pycontext.base.lazy_regex import regex
from pycontext.base.secret_shapes import CREDENTIALS, Kept, Secret, find_secrets

T = TypeVar("T")

CREDENTIAL_NAME = regex(rf"(?:{CREDENTIALS})$", re.IGNORECASE)
ID_NAME = regex(r"(?i)(?:file|session|project|conversation|user|value|id)$")
# The first two were masked before they were cut from a longer text. Flags hold none of a log's.
UNMASKED = ("before", "after", "engine_flags")

WITHOUT_TEXT = frozenset((int, float, bool, type(None)))


class Masker:
    """Marks are numbered as they come. They tell secrets apart, and say nothing more of them."""

    def __init__(self, is_on: bool = True) -> None:
        self.is_on = is_on
        self._marks: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self.field = lru_cache(1 << 12)(self._field)

    def mark(self, secret: str, kind: str = "secret") -> str:
        if secret not in self._marks:
            self._counts[kind] += 1
            self._marks[secret] = f"[{kind}#{self._counts[kind]}]"
        return self._marks[secret]

    def hide(self, text: str, secrets: list[Secret]) -> str:
        pieces, at = [], 0
        for start, end, kind in secrets if self.is_on else ():
            pieces += [text[at:start], self.mark(text[start:end], kind)]
            at = end
        return "".join(pieces) + text[at:]

    def text(self, text: str, kept: Kept = "paths") -> str:
        return self.hide(text, find_secrets(text, kept))

    def _field(self, name: str, value: str) -> str:
        """A field's name tells whether its value is a credential, or an id to keep readable."""
        if self.is_on and value and CREDENTIAL_NAME.search(name):
            return self.mark(value)
        return self.text(value, "ids" if ID_NAME.search(name) else "paths")

    def result(self, result: T) -> T:
        """A copy with every string masked, so that a new field cannot be forgotten."""
        masked: T = self._walk(result, "") if self.is_on else result
        return masked

    def _walk(self, value: Any, name: str) -> Any:
        if type(value) in WITHOUT_TEXT:
            return value
        if type(value) is str:  # An enum is a word of our own.
            return value if name in UNMASKED else self.field(name, value)
        if type(value) in (list, tuple):
            return type(value)(self._walk(item, name) for item in value)
        if isinstance(value, dict):
            return {self._walk(key, ""): self._walk(item, "") for key, item in value.items()}
        if is_dataclass(value) and not isinstance(value, type):
            members = {field.name: getattr(value, field.name) for field in fields(value)}
            if WITHOUT_TEXT.issuperset(map(type, members.values())):
                return value
            return replace(value, **{key: self._walk(item, key) for key, item in members.items()})
        return value


def masked(text: str) -> str:
    """For a message that stands alone."""
    return Masker().text(text)
