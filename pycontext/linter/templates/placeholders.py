"""What a template's names stand for."""

from collections.abc import Mapping

from pycontext.linter import clocks, names, operations
from pycontext.linter.source import Span
from pycontext.linter.values import Thunk, Unknown, Value, joined

Bindings = Mapping[str, Thunk]


def look_up(path: str, span: Span, bindings: Bindings, known: names.Names) -> Value:
    root, *fields = path.split(".")
    if root not in bindings:
        return unbound(path, span, known)
    value = bindings[root]()
    for name in fields:
        value = operations.field(value, name, span, known)
    if not isinstance(value, Unknown):
        return joined(value, span)
    # When nothing is known about the bound value, guess from the placeholder's name.
    is_anonymous = not (value.changing or value.is_document or value.is_item)
    if is_anonymous and not names.is_fixed_text(value.path) and not names.is_history(value.path):
        guess = unbound(path, span, known)
        return guess if guess.causes else guess.but(deeper=value.deeper)
    return value.but(span=span)


def unbound(path: str, span: Span, known: names.Names) -> Value:
    root, _, rest = path.partition(".")
    # A placeholder in capitals is not a constant.
    name = path.lower() if path.isupper() else path
    cause = known.cause(name, span, is_placeholder=True)
    if cause is None and rest and (cause := known.cause(root, span)) is not None:
        return clocks.after(Unknown(name, span, [cause]), rest, [])
    return Unknown(name, span, [cause] if cause else []).but(is_argument=True)
