"""`{name}`, `%(name)s`, `${name}` and Go's `{{.Name}}`."""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from pycontext.base.lazy_regex import regex
from pycontext.linter import clocks
from pycontext.linter.names import Names
from pycontext.linter.templates.placeholders import Bindings, look_up
from pycontext.linter.values import Literal, Template, Text, Unknown, Value

NAME = regex(r"[^\W\d][\w.-]*(?:\[[\w\"' ]*][\w.]*)*|\d*")
DOTTED = regex(r'\{\{-? *(?:range )?\.([A-Za-z][\w.]*?)(?:\.Format "([^"]*)")? *(?:\|[^{}]*)?-?}}')
PERCENT = regex(r"%(?:\((\w+)\))?[-#0 +]*\d*(?:\.\d+)?([sdrfi%])")


class Field(NamedTuple):
    start: int
    end: int
    name: str
    """Empty for the next positional one."""
    spec: str = ""


def percent_fields(text: str) -> Iterator[Field]:
    for found in PERCENT.finditer(text):
        if found[2] != "%":
            yield Field(*found.span(), found[1] or "")


def dollar_fields(text: str) -> Iterator[Field]:
    for found in string.Template.pattern.finditer(text):
        if name := found["named"] or found["braced"]:
            yield Field(*found.span(), name)


def dot_fields(text: str) -> Iterator[Field]:
    """A range prints its list. Conditions are left as text."""
    for found in DOTTED.finditer(text):
        yield Field(*found.span(), found[1], found[2] or "")


def brace_fields(text: str) -> Iterator[Field]:
    """Braces that `str.format` would refuse, as in a JSON example, are left as text."""
    for found in re.finditer(r"\{\{|}}|\{[^{}\n]*}", text):
        try:
            _, name, spec, _ = next(iter(string.Formatter().parse(found[0])))
        except ValueError:
            continue
        if name is not None and NAME.fullmatch(name) and not (spec or "").startswith(" "):
            yield Field(*found.span(), name, spec or "")


FIELD_FINDERS = {
    "braces": brace_fields,
    "percents": percent_fields,
    "dollars": dollar_fields,
    "dots": dot_fields,
}


def format_string(literal: Literal, dialect: str, known: Names) -> Template:
    fields = list(FIELD_FINDERS[dialect](literal.text))

    def render(bindings: Bindings) -> Value:
        items: list[Value] = []
        done = position = 0
        for start, end, name, spec in fields:
            path = re.sub(r"\[[\"']?|[\"']?]", lambda f: "." * ("[" in f[0]), name or str(position))
            position += not name
            span = literal.span_of(start, literal.text[start:end])
            value = look_up(path, span, bindings, known)
            if isinstance(value, Unknown) and (changes := clocks.of_format(spec)) is not None:
                value = clocks.coarsen_clock(value, changes)
            items += (literal.cut(done, start), value)
            done = end
        return Text([*items, literal.cut(done, len(literal.text))]) if fields else literal

    return Template(render)
