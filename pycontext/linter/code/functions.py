"""Models built-in and library functions."""

import re

from pycontext.base.lazy_regex import regex
from pycontext.linter import names, operations
from pycontext.linter.code import containers, filling, history, loading, opaque, positions
from pycontext.linter.code.frames import Arguments, Function, Place
from pycontext.linter.languages.syntax import LOCAL_COUNT
from pycontext.linter.prompt import Changes, Origin, ValueCause, guessed
from pycontext.linter.templates.dialects import Dialect
from pycontext.linter.values import (
    NOTHING,
    SUM,
    Const,
    Literal,
    Map,
    Seq,
    Spread,
    Text,
    Unknown,
    Value,
    ready,
)
from pycontext.linter.walks import drop_causes

READS = regex(
    r"(?:^|_)(?:read(?:_(?:text|file|file_sync|text_file|to_string))?|open|get_template)$|load_(?:prompt|template)"
)
CONVERTS = regex(
    r"(?:^|_)(?:str|string|repr|int|float|number|round|floor|list|tuple|iter|next|reversed|enumerate"
    r"|copy|deepcopy|clone|p?format\w*|render\w*|dedent|cleandoc|strip\w*|indent|fill|wrap|trim\w*"
    r"|escape|sanitize\w*|normalize\w*|truncate\w*|shorten|serialize\w*|convert\w*|to_\w+|resolve"
    r"|freeze|from|from_text|values|keys|entries|outdent|one_line|encode|decode|bytes|hex|abs|ceil"
    r"|dayjs|moment)$|^date$"
)
SERIALISES = (
    "dumps",
    "dump",
    "safe_dump",
    "stringify",
    "str",
    "repr",
    "pformat",
    "marshal",
    "marshal_indent",
)
COPIES = ("copy", "deepcopy", "clone", "freeze")


def function(path: str, arguments: Arguments, place: Place, subject: Value = NOTHING) -> Value:
    name, span = path.rpartition(".")[2], arguments.span
    found = (
        (_container(name, arguments, place) if _is_a_library(subject) else None)
        or _number(path, name, arguments, place)
        or _text(path, name, arguments, place, subject)
    )
    if found is not None:
        return found
    if name in ("field", "Field", "PrivateAttr"):
        if (factory := arguments.keywords.get("default_factory")) is None:
            return arguments.at(0, "default")
        return place.call(factory(), Arguments((), {}, span))
    if path in ("JSON.parse", "json.loads") and isinstance(arguments.at(0), Literal):
        return Unknown("", span).but(is_packaged=True, is_document=True)
    if name == "cast":
        return arguments.at(1)
    if name == "DateTimeFormat":
        return containers.merge([arguments.at(1)], span).but(kind=path)
    is_class = name[:1].isupper() and name not in ("String", "Date")
    if is_class and (arguments.keywords or isinstance(arguments.at(0), Map)):
        made = Map(arguments.named(), span).but(kind=path)
        return made.but(entries={"cachePoint": ready(made)}) if name == "CachePoint" else made
    if is_class and len(arguments.positional) == 1 and place.frame.module.language == "rust":
        return arguments.at(0)  # An enum's variant only wraps it.
    return _convert(name, arguments, place) or opaque.of_call(path, arguments, place, subject)


def _is_a_library(subject: Value) -> bool:
    """An object's `list` or `set` is not the built-in one."""
    return not isinstance(subject, Unknown) or subject.is_import


def _container(name: str, arguments: Arguments, place: Place) -> Value | None:
    span = arguments.span
    match name:
        case "set" | "frozenset" if place.frame.module.is_python:
            return containers.unordered(containers.as_items(arguments.at(0)), span)
        case "Set" | "StringIO" | "Array":
            return containers.as_items(arguments.at(0))
        case "list" if not arguments.positional:
            return Seq([])
        case "dict" | "Map" | "OrderedDict" | "assign" | "fromEntries":
            return containers.merge(arguments.values(), span)
        case "$map" | "$hashed":
            given = arguments.at(0)
            table = containers.merge([given], span) if isinstance(given, Map | Const) else given
            return containers.hashed(table, name, span)
        case "defaultdict" | "$sorted":
            is_made = isinstance(factory := arguments.at(0), Function)
            return Map(
                {}, span, [Seq([place.call(factory, Arguments((), {}, span))])] if is_made else ()
            )
        case "deque":
            limit = arguments.at(1, "maxlen")
            items = Seq(
                [*containers.as_items(arguments.at(0)).items, Spread(Unknown("history", span))]
            )
            return items if limit is NOTHING else operations.newest(items, limit, span)
        case "context!":
            return Text(thunk() for thunk in arguments.positional)
        case "gather":
            return Seq(thunk() for thunk in arguments.positional)
        case "islice" if len(arguments.positional) == 2:
            return history.slice_value(arguments.at(0), NOTHING, arguments.at(1), place, span)
        case "chain" | "zip":
            return Seq([Spread(thunk()) for thunk in arguments.positional])
    return None


def _number(path: str, name: str, arguments: Arguments, place: Place) -> Value | None:
    span = arguments.span
    match name:
        case "len":
            return operations.measure(arguments.at(0), span)
        case "sum":
            return operations.derive(SUM, span, operations.measure(arguments.at(0), span))
        case "max" | "min":
            values = arguments.values()
            ends = [
                value for value in values if isinstance(value, positions.FromEnd | positions.Stride)
            ]
            return (
                ends[0]
                if ends
                else drop_causes(operations.derive("", span, *values), Origin.UNORDERED)
            )
        case "floor" | "ceil" | "trunc":
            number = arguments.at(0)
            is_stride = not number.changing or isinstance(number, positions.Stride)
            ages = guessed(cause for cause in number.causes if cause.origin is Origin.CLOCK)
            return positions.Stride("", span, ages) if is_stride else None
        case _ if path == LOCAL_COUNT and not place.turns:
            return Unknown("", span)
        case _ if path in ("itertools.count", LOCAL_COUNT):
            return Unknown("", span, [ValueCause(Origin.COUNTER, Changes.REQUEST, span)])
    return None


def _text(path: str, name: str, arguments: Arguments, place: Place, subject: Value) -> Value | None:
    span = arguments.span
    match name:
        case "Template" | "from_string" | "compile" | "renderString" if not path.startswith("re."):
            dialects: dict[str, Dialect] = {"string": "dollars", "jinja2": "jinja"}
            source = arguments.at(0, "source", "template")
            parsed = place.frame.run.templates.within(source, dialects.get(path.partition(".")[0]))
            return filling.fill(parsed, containers.merge([arguments.at(1)], span).entries, place)
        case "render" | "render_template" | "render_template_string":
            if not isinstance(source := arguments.at(0), Literal | Text):
                return None
            if isinstance(source, Literal) and re.fullmatch(r"[\w./-]+", source.text):
                source = loading.document([source], place, span)
            given = arguments._replace(positional=arguments.positional[1:])
            return filling.render_with(source, given, place, None)
        case "Path" | "URL" | "joinpath" | "with_name" | "files":
            return loading.file_path([Unknown(path, span), subject, *arguments.values()], span)
        case "dirname" | "abspath" | "realpath" | "fileURLToPath":
            return loading.file_path(arguments.values(), span)
        case "join" | "resolve" | "Join" if "path" in path.lower():
            return loading.file_path([subject, *arguments.values()], span)
    is_reading = READS.search(names.words(name))
    return loading.document([arguments.at(0)], place, span) if is_reading else None


def _convert(name: str, arguments: Arguments, place: Place) -> Value | None:
    word = names.words(name)
    if word in SERIALISES:
        text = operations.serialise(place.frame.run.printed(arguments.at(0), place, arguments.span))
        sorts_sets = "default=sorted" in arguments.span.text
        return drop_causes(text, Origin.UNORDERED) if sorts_sets else text
    if not arguments.positional or not (CONVERTS.search(word) or operations.ORDERS.fullmatch(word)):
        return None
    subject, *others = arguments.values()
    if isinstance(subject, Map) and operations.ORDERS.fullmatch(word):
        subject = containers.as_list(subject)
    if isinstance(subject, Map) and word in COPIES:
        return subject
    if isinstance(subject, Map | Const | Function):
        return None
    if word == "sorted":
        key = arguments.keywords.get("key", ready(NOTHING))()
        return history.sorted_by(subject, arguments.span, place, key)
    return operations.apply(name, subject, others, arguments.span)
