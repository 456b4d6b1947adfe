"""Templates that code fills."""

import ast
import re
from collections.abc import Iterable, Mapping
from functools import partial

from pycontext.base.lazy_regex import regex
from pycontext.linter import names
from pycontext.linter.code import loading
from pycontext.linter.code.frames import Arguments, Function, Place
from pycontext.linter.code.hints import named
from pycontext.linter.code.statements import statements_on
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.source import Span
from pycontext.linter.templates.dialects import Dialect
from pycontext.linter.values import Lazy, Literal, Template, Text, Thunk, Unknown, Value, joined
from pycontext.linter.walks import bind, drop_causes, move_span, rewrite, walk

GLOBALS = (".globals[", ".registerhelper(")
HAS_GLOBALS = regex(r"\.(?:globals\[|registerHelper\()")
TEMPLATE_FILE = regex(r"[\w./-]+\.(?:j2|jinja2?|hbs|njk)")


def has_template(value: Value) -> bool:
    return any(isinstance(inner, Template) for inner in walk(value, into_maps=True))


def on_each_use(function: Value, place: Place) -> Value:
    """An SDK calls a function that it was given on every request."""
    arguments = Arguments((), {}, place.span(place.step.node), is_complete=False)
    return place.call(function, arguments, cap=Changes.REQUEST)


def fill(value: Value, given: Mapping[str, Thunk], place: Place) -> Value:
    bindings = {key: Lazy(partial(_resolve, thunk, place)) for key, thunk in given.items()}
    return bind(value, bindings) if bindings else value


def _resolve(thunk: Thunk, place: Place) -> Value:
    found = thunk()
    if not isinstance(found, Unknown):
        return on_each_use(found, place) if isinstance(found, Function) else found
    if "retriever" in found.path.lower():
        return Unknown(
            found.path, found.span, [ValueCause(Origin.LIVE, Changes.REQUEST, found.span)]
        )
    is_function = found.is_import and not found.path.endswith(")")
    return (
        on_each_use(found, place) if is_function and not names.is_fixed_text(found.path) else found
    )


def render_with(value: Value, arguments: Arguments, place: Place, dialect: Dialect | None) -> Value:
    keywords = _globals(place) | arguments.named()
    positional = {str(index): thunk for index, thunk in enumerate(arguments.positional)}
    if not has_template(value):
        value = place.frame.run.templates.within(value, dialect)
    if has_template(value) or not any(isinstance(inner, Unknown) for inner in walk(value)):
        return fill(value, {**positional, **keywords}, place)
    given = [thunk() for thunk in (arguments.named() or positional).values()]
    return after_unseen(value, given, arguments.span)


def after_unseen(template: Value, given: Iterable[Value], span: Span) -> Text:
    """A template whose text is unknown, with its values where they would do the least harm."""
    # It may only look things up in a set, or sort it.
    values = (move_span(drop_causes(value, Origin.UNORDERED), span) for value in given)
    return Text([template, *(Text([value]).but(joins_at=span) for value in values)])


def _globals(place: Place) -> dict[str, Thunk]:
    """What the file gives to all of its templates: Jinja's globals and Handlebars' helpers."""
    module, found = place.frame.module, {}
    lines = module.lines_with_words(GLOBALS) if module.has(HAS_GLOBALS, module.tree) else []
    for levels, _ in statements_on(module, lines):
        match levels[-1].step.node:
            case (
                ast.Assign(targets=[ast.Subscript(slice=ast.Constant(value=name))], value=value)
                | ast.Expr(value=ast.Call(args=[ast.Constant(value=name), value]))
            ):
                found[str(name)] = place.frame.run.place_of(module, levels).later(value)
    return found


def named_template(call: ast.Call, arguments: Arguments, place: Place) -> Value | None:
    """A call that is given a template's file and keywords fills it, however it goes about that."""
    match call.args:
        case [ast.Constant(value=str() as name)] if call.keywords and TEMPLATE_FILE.fullmatch(name):
            text = loading.document([arguments.at(0)], place, arguments.span)
            if isinstance(text, Literal):
                return render_with(text, arguments._replace(positional=()), place, None)
    return None


def replace_text(subject: Value, old: Value, new: Value, place: Place) -> Value:
    pieces = [inner for inner in walk(old) if not isinstance(inner, Text)]
    texts = [piece.text for piece in pieces if isinstance(piece, Literal)]
    # Of a pattern that spans two marks, the first mark is enough to find the place.
    slot = re.split(r"\[sS\]|\.[*+]", "".join(texts))[0] if len(texts) == len(pieces) else ""

    def has_slot(inner: Value) -> bool:
        return bool(slot) and isinstance(inner, Literal) and slot in inner.text

    def replace(inner: Value) -> Value:
        if not isinstance(inner, Literal) or not has_slot(inner):
            return inner
        if isinstance(new, Literal):
            return inner.but(text=inner.text.replace(slot, new.text))
        span = inner.span_of(at := inner.text.index(slot), slot)
        if inner.text == slot:  # A constant that only names the slot.
            span = place.span(place.step.node)
        here = joined(new, span)
        if isinstance(new, Unknown):
            here = named(new.but(span=span), names.words(slot), place)
        return Text([inner.cut(0, at), here, inner.cut(at + len(slot), len(inner.text))])

    if any(map(has_slot, walk(subject))):
        return rewrite(subject, replace)
    is_unseen = any(isinstance(inner, Unknown) and not inner.changing for inner in walk(subject))
    if isinstance(new, Literal) or (slot and not is_unseen):
        return subject
    # If it is not known which placeholder is filled, their names have to tell.
    return Text([subject, new]) if is_unseen else place.frame.run.templates.within(subject)
