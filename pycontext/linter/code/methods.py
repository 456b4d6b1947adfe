"""What the methods of strings, lists, dicts and unknown objects do to them."""

from functools import partial

from pycontext.base.lazy_regex import regex
from pycontext.linter import clocks, names, operations
from pycontext.linter.code import containers, filling, history, loading, positions
from pycontext.linter.code.frames import Arguments, Function, Place
from pycontext.linter.code.functions import function
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.values import (
    ITEM,
    TEST,
    Each,
    Either,
    Literal,
    Map,
    Seq,
    Spread,
    Text,
    Unknown,
    Value,
    ready,
)
from pycontext.linter.walks import element_of

FILLS = regex(
    r"a?(?:format(?:_map|_messages|_prompt)?|render(?:_async)?|(?:safe_)?substitute|partial|invoke)"
)
NEEDS_ITS_SUBJECT = regex(r"format(?:_map)?|render|(?:safe_)?substitute")
KEEPS_SUBJECT = regex(
    r"copy|flat|getvalue|toString|valueOf|to_messages|toChatMessages|model_dump"
    r"|dict|with_config|pipe|bind|catch"
)
TESTS = (
    "includes",
    "has",
    "contains",
    "Contains",
    "startswith",
    "startsWith",
    "endswith",
    "test",
    "some",
    "every",
)
SET_OPERATIONS = ("union", "intersection", "difference", "symmetric_difference")


def method(subject: Value, name: str, arguments: Arguments, place: Place) -> Value:
    found = (
        _with_callback(subject, name, arguments, place)
        or _of_a_container(subject, name, arguments, place)
        or _of_text(subject, name, arguments, place)
    )
    if found is not None:
        return found
    if name in ("reverse", "toReversed"):
        return operations.apply(name, subject, [], arguments.span)
    if name in ("sort", "toSorted"):
        return history.sorted_by(subject, arguments.span, place, arguments.at(0))
    if isinstance(subject, Unknown) and not subject.changing:
        is_trim = name in operations.TRIMS and not (subject.is_import and arguments.positional)
        is_order = operations.ORDERS.fullmatch(names.words(name))
        if subject.is_document or is_trim or is_order or KEEPS_SUBJECT.fullmatch(name):
            return subject
        return function(f"{subject.path}.{name}", arguments, place, subject)
    plain = [value for value in arguments.values() if not isinstance(value, Function)]
    return operations.apply(name, subject, plain, arguments.span)


def formatted_by_intl(options: Map, name: str, arguments: Arguments, place: Place) -> Value:
    now = ValueCause(Origin.CLOCK, Changes.REQUEST, arguments.span).at_most(place.cap)
    moment = arguments.at(0) if arguments.positional else Unknown("", arguments.span, [now])
    if not name.startswith("format") or not isinstance(moment, Unknown):
        return Unknown("", arguments.span)
    text = clocks.coarsen_clock(moment, clocks.of_options(options) or Changes.DAY)
    return text if name == "format" else Seq([Map({"value": ready(text)}, arguments.span)])


def _with_callback(subject: Value, name: str, arguments: Arguments, place: Place) -> Value | None:
    span = arguments.span
    any_item = Unknown(ITEM, span)

    def apply(*given: Value) -> Value:
        return place.call(arguments.at(0), Arguments(list(map(ready, given)), {}, span, False))

    match name:
        case "map" | "flatMap":
            over, callback = containers.as_list(subject, span), arguments.at(0)
            over = history.after_edits(over, place, place.step.node)
            if (isinstance(callback, Unknown) and callback.is_import) or history.is_plain_copy(
                over, callback.outer if isinstance(callback, Function) else place
            ):
                return over
            item = element_of(over, span)
            element = apply(item, any_item, over)
            return over if element is item else Each(element, over)
        case "reduce":
            element = apply(Literal("", span), element_of(subject, span))
            if not isinstance(element, Text | Seq):
                return Unknown("", span)
            return containers.concatenate(arguments.at(1), Each(element, subject))
        case "filter":
            if history.has_history(subject):
                subject = history.after_edits(subject, place, place.step.node)
            test = partial(apply, any_item, any_item, any_item)
            return history.filtered(subject, test, place, place.step.node)
        case "then":
            return apply(subject)
    return None


def _of_a_container(subject: Value, name: str, arguments: Arguments, place: Place) -> Value | None:
    span = arguments.span
    match name:
        case "concat":
            rest = arguments.values()
            if isinstance(subject, Literal | Text):
                return Text([subject, *rest])
            return Seq([Spread(subject), *(v if isinstance(v, Map) else Spread(v) for v in rest)])
        case "at" if isinstance(end := arguments.at(0), positions.FromEnd):
            is_last = getattr(end.count, "value", 0) == 1
            return containers.nth(subject, -1, span) if is_last else Unknown(ITEM, span)
        case "findLast" | "find" if history.ends_with_newest(subject, name):
            return history.newest_message(span, place)
        case "slice":
            return history.slice_value(subject, arguments.at(0), arguments.at(1), place, span)
        case "get" if isinstance(key := arguments.at(0), Literal):
            return place.field(subject, key.text, span)
        case "get" | "setdefault" | "find" | "at" | "pop" if not isinstance(subject, Unknown):
            return containers.item_by_key(subject, arguments.at(0), span)
        case "keys" if isinstance(subject, Map):
            return containers.as_list(Seq([Unknown(ITEM, span)], subject.causes), span)
        case "values" | "items" | "keys" | "entries":
            is_static = isinstance(subject, Unknown) and subject.path == "Object"
            return containers.as_list(arguments.at(0) if is_static else subject, span)
        case "some" if isinstance(subject, Unknown) and history.has_history(subject):
            return history.test_of_content(place, span)
        case _ if name in TESTS:
            plain = (value for value in arguments.values() if not isinstance(value, Function))
            return operations.tested(TEST, span, subject, *plain)
        case _ if name in SET_OPERATIONS and place.frame.module.is_python:
            return containers.unordered(containers.as_items(subject), span)
    return None


def _of_text(subject: Value, name: str, arguments: Arguments, place: Place) -> Value | None:
    span, is_python = arguments.span, place.frame.module.is_python
    unknown = subject if isinstance(subject, Unknown) else None
    match name:
        case "join" if not (unknown and unknown.path.endswith("path")):
            items, separator = (
                (arguments.at(0), subject) if is_python else (subject, arguments.at(0))
            )
            return operations.join_items(containers.as_list(items), separator)
        case "replace" | "replaceAll" if (
            not (unknown and subject.changing) and len(arguments.positional) > 1
        ):
            new = arguments.at(1)
            if isinstance(new, Function):
                new = place.call(new, Arguments((), {}, span, is_complete=False))
            return filling.replace_text(subject, arguments.at(0), new, place)
        case "read_text" | "read" | "text" if not isinstance(subject, Literal):
            is_read = unknown and (
                unknown.is_document or (name != "read_text" and unknown.changing)
            )
            return subject if is_read else loading.document([subject], place, span)
    word = names.words(name)
    if not FILLS.fullmatch(word) or (unknown and subject.changing):
        return None
    is_text = isinstance(subject, Literal | Text | Either)
    is_text |= unknown is not None and (
        unknown.is_document
        or names.is_fixed_text(unknown.path)
        or "templ" in unknown.path.lower()
        or (word == "format" and is_python)
    )
    if not filling.has_template(subject) and (not is_text or "invoke" in word):
        return None
    is_format = word.startswith("format") and is_python
    return filling.render_with(subject, arguments, place, "braces" if is_format else None)
