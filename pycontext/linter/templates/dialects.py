"""Chooses the parser for a template."""

import re
from contextlib import suppress
from typing import Literal as OneOf

from pycontext.base.lazy_regex import regex
from pycontext.linter.names import Names
from pycontext.linter.source import Files, ParseError
from pycontext.linter.templates import format_strings
from pycontext.linter.templates.handlebars import handlebars
from pycontext.linter.values import Literal, Value
from pycontext.linter.walks import rewrite

Dialect = OneOf["jinja", "handlebars", "braces", "percents", "dollars", "dots"]

ONLY_JINJA = regex(r"\{%|(?<!\{)\{#|\{\{-|\{\{[^{}\n]*[|(\[~+][^{}\n]*}}")
ONLY_HANDLEBARS = regex(r"\{\{~?\s*[#/^>!&$]|\{\{\{\s*\w|\{\{\s*\w+ +[\w\"'(][^{}\n]*}}")
# Such a template reads alike in both, and jinja2 is slow to load.
ONLY_NAMES = regex(r"(?:[^{]++|\{(?![{%#])|(?<!\\)\{\{ *[a-zA-Z_][\w.]* *}})*+")
DOUBLE_BRACES = regex(r"\{\{\s*[\w.@-]+\s*}}")


def guess(text: str) -> Dialect | None:
    """None if it has no placeholder."""
    if "{%" in text:
        return "jinja"
    if format_strings.DOTTED.search(text):
        return "dots"
    if ONLY_HANDLEBARS.search(text) and not re.search(r"\{\{[^{}\n]* (?:if|or) ", text):
        return "handlebars"
    if ONLY_JINJA.search(text) and not re.search(r"\{\{\s*\"", text):
        return "jinja"
    if DOUBLE_BRACES.search(text):
        return "handlebars"
    if re.search(r"\$\{\w+}", text):
        return "dollars"
    if any(field.name for field in format_strings.brace_fields(text)):
        return "braces"
    if re.search(r"%\(\w+\)s", text):
        return "percents"
    return "dollars" if re.search(r"(?<![\w`$])\$[a-z]\w\w", text) else None


class Templates:
    def __init__(self, known: Names, files: Files) -> None:
        self.known = known
        self.files = files

    def parse(self, literal: Literal, dialect: Dialect | None) -> Value:
        """Raises ParseError."""
        match dialect:
            case None:
                return literal
            case "jinja" if not ONLY_NAMES.fullmatch(literal.text):
                from pycontext.linter.templates.jinja import jinja

                return jinja(literal, self.known, self.files)
            case "handlebars" | "jinja":
                return handlebars(literal, self.known, self.files)
        return format_strings.format_string(literal, dialect, self.known)

    def within(self, value: Value, dialect: Dialect | None = None) -> Value:
        """Parses each text in the value as a template, and keeps any that does not parse."""

        def parse(inner: Value) -> Value:
            if isinstance(inner, Literal):
                with suppress(ParseError):
                    return self.parse(inner, dialect or guess(inner.text))
            return inner

        return rewrite(value, parse)
