"""What the languages' own functions and the model SDKs do to values."""

import re
from collections.abc import Callable

from pycontext.linter import clocks, names, operations
from pycontext.linter.code import history
from pycontext.linter.code.frames import Arguments, Function, Place
from pycontext.linter.code.mutations import added, as_items, is_list
from pycontext.linter.code.variables import nth
from pycontext.linter.layout import ROLES, has_messages
from pycontext.linter.prompt import Cause, Changes, Origin
from pycontext.linter.templates.dialects import Dialect
from pycontext.linter.values import (
    NOTHING,
    Const,
    Each,
    Either,
    Lazy,
    Literal,
    Map,
    Seq,
    Spread,
    Template,
    Text,
    Thunk,
    Unknown,
    Value,
    bind,
    causes_of,
    element_of,
    for_each_option,
    one_of,
    ready,
    rewrite,
    walk,
    with_cause,
    without,
)

MESSAGE_CLASS = re.compile(
    r"(?:^|_)(system|developer|human|user|ai|assistant|tool)_(?:message|prompt_part|content)(?:_param)?$"
    r"|messages?_(?:from_)?(system|user|assistant)(?:_message)?$"
)
MESSAGE_TEMPLATE = re.compile(r"(system|human|ai)_message_prompt_template(?:_from_template)?$")
FILLS = re.compile(
    r"a?(?:format(?:_map|_messages|_prompt)?|render(?:_async)?|(?:safe_)?substitute|partial|invoke)"
)
READS = re.compile(
    r"(?:^|_)(?:read(?:_(?:text|file|file_sync|text_file))?|open|get_template)$|load_(?:prompt|template)"
)
CONVERTS = re.compile(
    r"(?:^|_)(?:str|string|repr|int|float|number|round|floor|list|tuple|iter|next|reversed|enumerate|zip|copy"
    r"|deepcopy|clone|dumps?|stringify|p?format\w*|render\w*|dedent|cleandoc|strip\w*|indent|fill|wrap|trim\w*"
    r"|escape|sanitize\w*|normalize\w*|truncate\w*|shorten|serialize\w*|convert\w*|to_\w+|resolve|cast|chain"
    r"|freeze|from|from_text|values|keys|entries|outdent|one_line|encode|decode|bytes|hex|abs|ceil|all|gather)$"
)
KEEPS_SUBJECT = frozenset(
    [
        "copy",
        "slice",
        "filter",
        "flat",
        "values",
        "keys",
        "items",
        "entries",
        "getvalue",
        "reverse",
        "toReversed",
        "toString",
        "valueOf",
        "to_messages",
        "toChatMessages",
        "model_dump",
        "dict",
        "with_config",
        "pipe",
        "bind",
        "catch",
    ]
)
ASKS = ("query", "question", "text", "input", "message")
# Of what goes into an unknown function, only the request and the history are followed.
WORTH_A_LOOK = re.compile(
    r"quer|question|input|text|message|msg|history|conversation|turns|prompt", re.IGNORECASE
)
SET_OPERATIONS = ("union", "intersection", "difference", "symmetric_difference")
WINDOWS = re.compile(
    r"(?:^|_)(?:trim_messages|take_right|get_last_n_messages)$|buffer_window_memory$"
)


def message(role: str, content: Thunk, arguments: Arguments) -> Map:
    label = Literal(ROLES.get(role, role), arguments.span)
    return Map({**arguments.named(), "role": ready(label), "content": content}, arguments.span)


def sdk_value(path: str, arguments: Arguments, place: Place) -> Value | None:
    """The constructors that are known by name, whoever defines them."""
    name = names.words(path)
    templates = place.frame.run.templates

    def template(value: Value) -> Value:
        kind = arguments.keywords.get("template_format", ready(NOTHING))()
        dialects: dict[str, Dialect] = {"jinja2": "jinja", "mustache": "handlebars"}
        parsed = templates.within(value, dialects.get(getattr(kind, "text", ""), "braces"))
        partials = arguments.named().get("partial_variables") or arguments.named().get(
            "partialVariables"
        )
        return filled(parsed, getattr(partials and partials(), "entries", {}), place)

    def first(*keys: str) -> Value:
        given = arguments.named()
        return next((given[key]() for key in keys if key in given), None) or arguments.at(0)

    if (
        (found := MESSAGE_CLASS.search(name))
        and re.search(r"[A-Z]\w*(?:\.\w+)?$", path)
        and not re.search(r"(?:^|\.)_?[a-z]\w*[A-Z]\w*$", path)
    ):
        return message(found[1] or found[2], Lazy(lambda: first("content", "parts")), arguments)
    if found := MESSAGE_TEMPLATE.search(name):
        return message(found[1], Lazy(lambda: template(first("template", "prompt"))), arguments)
    if name.endswith("messages_placeholder"):
        variable = getattr(first("variable_name", "variableName"), "text", "history")
        slot = template(Literal(f"{{{variable}}}", arguments.span))
        return Seq([Literal("placeholder", arguments.span), slot])
    if re.search(r"prompt_template(?:_from_(?:messages|template))?$", name) and re.search(
        r"(?:^|\.)[A-Z]", path
    ):
        content = first("messages", "template")
        if not is_list(content):
            return template(content)
        return rewrite(
            content,
            lambda v: (
                Seq([v.items[0], template(v.items[1])])
                if isinstance(v, Seq)
                and len(v.items) == 2
                and has_messages(Seq([v]))
                and isinstance(v.items[0], Literal)
                else v
            ),
        )
    if WINDOWS.search(name) and getattr(arguments.at(9, "strategy"), "text", "last") == "last":
        subject = arguments.at(0, "messages")
        subject = (
            subject
            if is_list(subject) or isinstance(subject, Unknown)
            else Unknown("history", arguments.span)
        )
        return history.newest(subject, Unknown("", arguments.span), place, arguments.span)
    return None


def filled(value: Value, given: dict[str, Thunk], place: Place) -> Value:
    """A function that is given for a placeholder is called on each use."""

    def called(thunk: Thunk) -> Value:
        found = thunk()
        is_callable = isinstance(found, Function) or (
            isinstance(found, Unknown) and found.is_import and not found.path.endswith(")")
        )
        if isinstance(found, Unknown) and "retriever" in found.path.lower():
            return Unknown(
                found.path, found.span, [Cause(Origin.LIVE, Changes.REQUEST, found.span)]
            )
        if not is_callable or (isinstance(found, Unknown) and names.is_fixed_text(found.path)):
            return found
        arguments = Arguments((), {}, place.span(place.step.node), is_complete=False)
        return place.frame.run.call(found, arguments, place._replace(cap=Changes.REQUEST))

    return (
        bind(value, {key: Lazy(lambda t=thunk: called(t)) for key, thunk in given.items()})
        if given
        else value
    )  # type: ignore[misc]


def has_template(value: Value) -> bool:
    return any(isinstance(inner, Template) for inner in walk(value, into_maps=True))


def rendered(value: Value, arguments: Arguments, place: Place, dialect: Dialect | None) -> Value:
    given = arguments.named()
    positional = {str(index): each for index, each in enumerate(arguments.positional)}
    if not has_template(value):
        value = place.frame.run.templates.within(value, dialect)
    if has_template(value) or not any(isinstance(inner, Unknown) for inner in walk(value)):
        return filled(value, {**positional, **given}, place)
    # The template is out of sight, so the values may stand anywhere in it, or at its very end.
    return Text([value, *(each() for each in (given or positional).values())])


def document(arguments: Arguments, subject: Value, place: Place) -> Value:
    """A file of the project is read, and any other is taken for fixed text."""
    paths = [subject, *(each() for each in arguments.positional[:1])]
    pieces = [
        inner.text
        for each in paths
        for inner in walk(each)
        if isinstance(inner, Literal) and not inner.is_file
    ]
    files, here = place.frame.run.templates.files, place.frame.module.file
    pieces = [
        piece.removeprefix("./")
        for piece in pieces
        if 0 < len(piece) < 200
        and not re.fullmatch(r"utf-?8|r[bt]?|\.+/?|.*\n.*", piece, re.DOTALL)
    ]
    for start in range(len(pieces)):
        if (file := files.beside(here, "/".join(pieces[start:]).replace("../", ""))) is not None:
            return Literal(file.text, file.span_at(0), is_file=True)
    listed = [
        c._replace(origin=Origin.UNORDERED, changes=Changes.PROCESS)
        for c in causes_of(*paths)
        if c.origin is Origin.UNORDERED
    ]
    return Unknown("", arguments.span, listed).but(is_document=True)


def path_of(*pieces: Value) -> Value:
    return Text(pieces)


def function(path: str, arguments: Arguments, place: Place) -> Value:
    """One that is not the project's own."""
    name, span = path.rpartition(".")[2], arguments.span
    templates, is_python = place.frame.run.templates, place.frame.module.is_python
    word = names.words(name)
    match name:
        case "set" | "frozenset" if is_python:
            return unordered(as_items(arguments.at(0)), arguments, place)
        case "Set" | "StringIO" | "Array":
            return as_items(arguments.at(0))
        case "dict" | "Map" | "OrderedDict" | "defaultdict" | "assign" | "fromEntries":
            return merged(
                [
                    each
                    for each in arguments.values()
                    if not isinstance(each, Function) and not getattr(each, "is_import", False)
                ],
                arguments,
            )
        case "deque":
            limit = arguments.at(1, "maxlen")
            items = Seq([*as_items(arguments.at(0)).items, Spread(Unknown("history", span))])
            return items if limit is NOTHING else operations.newest(items, limit, span)
        case "len" | "sum":
            return operations.measured(arguments.at(0), span).but(path="len()")
        case "max" | "min":
            ends = [
                each
                for each in arguments.values()
                if isinstance(each, history.FromEnd | history.Stride)
            ]
            return (
                ends[0]
                if ends
                else without(operations.derived("", span, *arguments.values()), Origin.UNORDERED)
            )
        case "floor" | "ceil" | "trunc" if not arguments.at(0).causes or isinstance(
            arguments.at(0), history.Stride
        ):
            return history.Stride("", span)
        case "count" if path == "itertools.count":
            return Unknown("", span, [Cause(Origin.COUNTER, Changes.REQUEST, span)])
        case "map" | "filter" if is_python:
            return method(arguments.at(1), name, arguments, place)
        case "Template" | "from_string" | "compile" | "renderString" | "render_template_string" if (
            not path.startswith("re.")
        ):
            dialect: Dialect | None = "dollars" if path.startswith("string.") else None
            parsed = templates.within(
                arguments.at(0, "source", "template"), "jinja" if "jinja" in path else dialect
            )
            return filled(parsed, getattr(arguments.at(1), "entries", {}), place)
        case "render" | "render_template" if arguments.positional and isinstance(
            arguments.at(0), Literal | Text
        ):
            subject = arguments.at(0)
            if isinstance(subject, Literal) and re.fullmatch(r"[\w./-]+", subject.text):
                subject = document(arguments, NOTHING, place)
            return rendered(
                subject, arguments._replace(positional=arguments.positional[1:]), place, None
            )
        case "Path" | "URL" | "joinpath" | "with_name" | "files":
            return Unknown("path", span).but(pieces=path_of(*arguments.values()))
        case "join" | "resolve" if "path" in path.lower():
            return Unknown("path", span).but(pieces=path_of(*arguments.values()))
        case "field" | "Field" | "PrivateAttr":
            if "default_factory" in arguments.keywords:
                return place.frame.run.call(
                    arguments.at(9, "default_factory"), Arguments((), {}, span), place
                )
            return arguments.at(0, "default")
        case "DateTimeFormat":
            options = arguments.at(1)
            return Map(options.entries if isinstance(options, Map) else {}, span).but(kind=path)
        case "cast":
            return arguments.at(1)
        case "list" if not arguments.positional:
            return Seq([])
    if READS.search(word):
        return document(arguments, NOTHING, place)
    if (
        name[:1].isupper()
        and (arguments.keywords or isinstance(arguments.at(0), Map))
        and name not in ("String", "Date")
    ):
        made = Map(arguments.named(), span)
        return (
            made.but(kind=path, entries={"cachePoint": ready(made)})
            if name == "CachePoint"
            else made.but(kind=path)
        )
    return _converted(path, word, arguments, place)


def _converted(path: str, word: str, arguments: Arguments, place: Place) -> Value:
    span, name = arguments.span, path.rpartition(".")[2]
    is_conversion = CONVERTS.search(word) is not None or name in ("Date", "dayjs", "moment")
    if is_conversion or operations.ORDERS.fullmatch(word) or name in ("gather", "zip"):
        values = arguments.values()
    else:
        given = zip(arguments.positional, arguments.spellings, strict=False)
        values = [each() for each, spelt in given if not spelt or WORTH_A_LOOK.search(spelt)]
    subject = values[0] if values else NOTHING
    if operations.ORDERS.fullmatch(word):
        return without(subject, Origin.UNORDERED)
    if word in ("dumps", "dump", "stringify", "str", "repr", "pformat"):
        return operations.serialised(subject)
    if name in ("gather", "chain", "zip"):
        return Seq([Spread(each) for each in values if not isinstance(each, Map)])
    is_history = isinstance(subject, Unknown) and names.is_history(subject.path)
    if (
        values
        and (is_conversion or is_history or (is_list(subject) and has_messages(subject)))
        and not isinstance(subject, Map | Const | Function)
    ):
        if (
            isinstance(subject, Unknown)
            and is_history
            and not is_conversion
            and not names.is_history(name)
        ):
            return Unknown(
                f"{path}()",
                span,
                [c for c in subject.causes if c.origin in (Origin.WINDOW, Origin.EDIT)],
            )
        return operations.applied(name, subject, values[1:], span)
    values += [each() for key, each in arguments.keywords.items() if key in ASKS]
    asked = [cause for cause in causes_of(*values, into_maps=False) if cause.origin is Origin.INPUT]
    return Unknown(f"{path}()", span, asked[:1])


def unordered(items: Seq, arguments: Arguments, place: Place) -> Value:
    """Each Python process hashes strings its own way. Numbers come out alike in all."""
    if items.items and all(isinstance(item, Const) for item in items.items):
        return items
    if len(items.items) == 1 and isinstance(items.items[0], Literal):
        return items
    return Seq(items.items, [Cause(Origin.UNORDERED, Changes.PROCESS, arguments.span)])


def merged(parts: list[Value], arguments: Arguments) -> Map:
    entries: dict[str, Thunk] = {}
    rest: list[Value] = []
    for part in parts:
        if isinstance(part, Map):
            entries |= part.entries
            rest += [*part.rest, *([Seq((), part.causes)] if part.causes else [])]
        elif isinstance(part, Either):
            keys = {
                key: 0 for option in walk(part) if isinstance(option, Map) for key in option.entries
            }
            entries |= {
                key: Lazy(
                    lambda k=key, p=part, old=entries.get(key): one_of(
                        [p.get(k) or NOTHING, old() if old else NOTHING]
                    )
                )
                for key in keys
            }  # type: ignore[misc]
        elif part is not NOTHING:
            rest.append(part)
    return Map(entries, arguments.span, rest)


def method(subject: Value, name: str, arguments: Arguments, place: Place) -> Value:
    span, run = arguments.span, place.frame.run
    word = names.words(name)
    is_python = place.frame.module.is_python

    def apply(callback: Value, *given: Value) -> Value:
        return run.call(
            callback, Arguments([ready(each) for each in given], {}, span, is_complete=False), place
        )

    match name:
        case "join" if not getattr(subject, "path", "").endswith("path"):
            items, separator = (
                (arguments.at(0), subject) if is_python else (subject, arguments.at(0))
            )
            return operations.joined(listed(items), separator)
        case "map" | "flatMap":
            over = listed(subject)
            callback = arguments.at(0)
            if history.is_plain_copy(
                over, callback.outer if isinstance(callback, Function) else place
            ):
                return over
            item = element_of(over, span)
            element = apply(arguments.at(0), item, Unknown("[]", span), over)
            return (
                over if element is item else history.mapped(element, over, place, place.step.node)
            )
        case "reduce":
            element = apply(arguments.at(0), Literal("", span), element_of(subject, span))
            return (
                added(arguments.at(1), Each(element, subject))
                if isinstance(element, Text | Seq)
                else Unknown("", span)
            )
        case "filter":
            item = Unknown("[]", span)
            return kept_if(subject, apply(arguments.at(0), item, item, subject), place)
        case "then":
            return apply(arguments.at(0), subject)
        case "concat":
            rest = arguments.values()
            if isinstance(subject, Literal | Text):
                return Text([subject, *rest])
            return Seq(
                [
                    Spread(subject),
                    *(each if isinstance(each, Map) else Spread(each) for each in rest),
                ]
            )
        case "at" if isinstance(end := arguments.at(0), history.FromEnd):
            return nth(subject, -1, span) if not history.tells_age(end) else Unknown("[]", span)
        case "slice":
            return history.sliced(subject, arguments.at(0), arguments.at(1), place, span)
        case "get" if isinstance(key := arguments.at(0), Literal):
            return run.field(subject, key.text, place, span)
        case "get" | "setdefault" | "find" | "at" | "pop" if not isinstance(subject, Unknown):
            return item_by_key(subject, arguments.at(0), arguments)
        case "values" | "items" | "keys" | "entries":
            return (
                listed(subject)
                if name != "keys" or not isinstance(subject, Map)
                else Seq([Unknown("[]", span)], causes_of(Seq((), subject.causes)))
            )
        case "replace" | "replaceAll" if not subject.causes and len(arguments.positional) > 1:
            return replaced(subject, arguments, apply)
        case (
            "includes"
            | "has"
            | "startswith"
            | "startsWith"
            | "endswith"
            | "test"
            | "some"
            | "every"
        ):
            return without(
                operations.derived(
                    "?",
                    span,
                    subject,
                    *(a for a in arguments.values() if not isinstance(a, Function)),
                ),
                Origin.UNORDERED,
            )
        case "read_text" | "read" | "text" if not isinstance(subject, Literal):
            if isinstance(subject, Unknown) and (
                subject.is_document or (name != "read_text" and subject.causes)
            ):
                return subject
            return document(arguments._replace(positional=()), subject, place)
    if FILLS.fullmatch(word) and not subject.causes:
        is_text = isinstance(subject, Literal | Text | Either) or (
            isinstance(subject, Unknown)
            and (subject.is_document or names.is_fixed_text(subject.path))
        )
        if has_template(subject) or (is_text and "invoke" not in word):
            return rendered(
                subject,
                arguments,
                place,
                "braces" if word.startswith("format") and is_python else None,
            )
    if name in SET_OPERATIONS and is_python:
        return unordered(as_items(subject), arguments, place)
    if (
        isinstance(subject, Unknown)
        and not subject.causes
        and name not in KEEPS_SUBJECT
        and (name not in operations.TRIMS or (subject.is_import and arguments.positional))
    ):
        if subject.is_document or operations.ORDERS.fullmatch(word):
            return subject
        return function(f"{subject.path}.{name}", arguments, place)
    return operations.applied(
        name, subject, [a for a in arguments.values() if not isinstance(a, Function)], span
    )


def intl_formatted(options: Map, name: str, arguments: Arguments) -> Value:
    moment = arguments.at(0)
    if name != "format" or not isinstance(moment, Unknown):
        return Unknown("", arguments.span)
    return clocks.coarsened(moment, clocks.of_options(options) or Changes.DAY)


def listed(value: Value) -> Value:
    return for_each_option(
        value,
        lambda option: (
            Seq([*(e() for e in option.entries.values()), *map(Spread, option.rest)], option.causes)
            if isinstance(option, Map)
            else option
        ),
    )


def item_by_key(collection: Value, key: Value, arguments: Arguments) -> Value:
    """Which item it is changes as often as the key does."""
    item = element_of(listed(collection), arguments.span)
    if isinstance(collection, Map) and not collection.entries:
        item = Unknown("", arguments.span)
    chosen = [
        c
        for c in key.causes
        if c.origin in (Origin.RANDOM, Origin.INPUT)
        and c.changes is Changes.REQUEST
        and not (c.is_guess and c.origin is Origin.RANDOM)
    ]
    return Unknown("", arguments.span, chosen) if chosen else item


def kept_if(items: Value, test: Value, place: Place) -> Value:
    if history.tells_age(test):
        return history.edited(items, place, place.step.node)
    origins = (Origin.INPUT, Origin.COUNTER, Origin.LIVE)
    picks = [c for c in causes_of(test) if c.origin in origins and c.changes is Changes.REQUEST]
    is_test = isinstance(test, Unknown) and test.path.endswith(("?", "()"))
    if picks and is_test and isinstance(test, Unknown):
        return with_cause(
            items, Cause(Origin.SELECTION, Changes.REQUEST, test.span, picks[0].is_guess)
        )
    return items


def replaced(subject: Value, arguments: Arguments, apply: Callable[..., Value]) -> Value:
    old, new = arguments.at(0), arguments.at(1)
    pieces = [each for each in walk(old) if not isinstance(each, Text)]
    if all(isinstance(each, Literal) for each in pieces):
        old = Literal("".join(getattr(each, "text", "") for each in pieces), arguments.span)
    new = apply(new) if isinstance(new, Function) else new
    is_found = False

    def replace(inner: Value) -> Value:
        nonlocal is_found
        if not (
            isinstance(inner, Literal)
            and isinstance(old, Literal)
            and old.text
            and old.text in inner.text
        ):
            return inner
        is_found = True
        if isinstance(new, Literal):
            return inner.but(text=inner.text.replace(old.text, new.text))
        at = inner.text.index(old.text)
        here = new.but(span=inner.span_of(at, old.text)) if isinstance(new, Unknown) else new
        return Text([inner.cut(0, at), here, inner.cut(at + len(old.text), len(inner.text))])

    result = rewrite(subject, replace)
    is_unseen = any(isinstance(inner, Unknown) and not inner.causes for inner in walk(subject))
    return Text([subject, new]) if not is_found and is_unseen and causes_of(new) else result
