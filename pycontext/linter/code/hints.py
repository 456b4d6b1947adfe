"""What a type or a name adds to a value whose source is out of sight."""

import ast
from collections.abc import Iterable
from functools import partial

from pycontext.base.lazy_regex import regex
from pycontext.linter import names
from pycontext.linter.code import containers, history
from pycontext.linter.code.frames import Arguments, Class, Instance, Place
from pycontext.linter.languages.syntax import Definition, dotted, last_name
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.values import (
    ITEM,
    NOTHING,
    TEST,
    Each,
    Either,
    Lazy,
    Seq,
    Text,
    Unknown,
    Value,
    followed,
    for_each_option,
    options_of,
)
from pycontext.linter.walks import causes_of, walk, with_cause

FEWEST_METHODS = 3
SEARCHES = 12
GETS_THE_LAST = regex("get|[lL]ast|[lL]atest")
GETS_A_WINDOW = regex(r"(?:get|load|fetch|list)_(?:recent|last|latest)_(?:messages|history|turns)$")
GETS_MESSAGES = regex(r"(?:(?:get|load|fetch|list|read)_(?:\w+_)?messages|history)$")
A_LIMIT = regex(r"limit|last_n|max_(?:messages|turns)|(?:num|n)_messages")
GATHERS = regex(
    r"(?:^|_)a?(?:contexts?|knowledge|memor(?:y|ies)|rag|docs|hints|prefetch|recall|retrieve)(?:_|$)"
    r"|^(?:select|match|rank|pick|choose|filter)_(?:\w+_)?(?:examples|skills|tools)(?:_|$)"
)
THE_REQUEST = regex(
    r"query|question|prompt|(?:user|last|latest)_(?:input|message|prompt|query|text)"
)
CONTRIBUTES = regex(r"(?:Provider|Contributor|Section|Injector|Component)$")


def is_service(value: Value) -> bool:
    """An object with behaviour of its own lasts. A mere record is made by whoever hands it over."""
    if not isinstance(value, Instance):
        return False
    body = value.kind.node.body
    is_message = any(
        isinstance(n, ast.AnnAssign) and dotted(n.target).lower() == "role" for n in body
    )
    return not is_message and sum(isinstance(n, Definition) for n in body) >= FEWEST_METHODS


@followed
def typed(value: Value, annotation: ast.expr | None, place: Place) -> Value:
    if annotation is None or not isinstance(value, Unknown) or value.changing:
        return value
    while isinstance(annotation, ast.BinOp | ast.Subscript):
        if isinstance(annotation, ast.BinOp):
            annotation = annotation.left
        elif last_name(annotation.value) == "Optional":
            annotation = annotation.slice
        elif last_name(annotation.value) in ("RunContext", "RunContextWrapper"):
            held = Lazy(partial(typed, Unknown("deps", value.span), annotation.slice, place))
            return value.but(assigned={"deps": held, "context": held})
        elif value.path == "input" and last_name(annotation.value) in ("list", "List", "Array"):
            return value.but(path="input_messages")  # As the Responses API takes a history.
        elif CONTRIBUTES.search(last_name(annotation.slice)) and not value.causes:
            item = typed(Unknown(ITEM, value.span), annotation.slice, place)
            return Seq([Each(item, value)]) if isinstance(item, Instance) else value
        else:
            annotation = annotation.value
    if isinstance(annotation, ast.Constant) and str(annotation.value).isidentifier():
        annotation = ast.copy_location(ast.Name(str(annotation.value)), annotation)
    name = last_name(annotation)
    if place.frame.module.is_python and name.lower() in ("set", "frozenset"):
        return with_cause(value, ValueCause(Origin.UNORDERED, Changes.PROCESS, value.span))
    if name in containers.HASH_TABLES:
        return containers.hashed(value, name, value.span)
    is_own = name[:1].isupper() or place.frame.module.language == "go"
    if not is_own or value.causes or name in ("Any", "List", "Dict", "String", "string"):
        return value
    kind = (place.frame.outer or place).value(annotation)
    bases = kind.node.bases if isinstance(kind, Class) else []
    if table := next(
        (b for b in bases if last_name(getattr(b, "value", b)) in containers.HASH_TABLES), None
    ):
        return typed(value, table, place)
    is_known = isinstance(kind, Class) and (is_service(kind.any) or not value.deeper)
    return kind.any.but(path=value.path) if is_known and isinstance(kind, Class) else value


@followed
def named(value: Value, name: str, place: Place) -> Value:
    """Adds what the name of a variable or a function suggests."""
    known = place.frame.run.templates.known
    if known.has_own and (declared := known.declared(name, place.span(place.step.node))):
        return Unknown(name, declared.span, [declared])
    if (kept := as_kept(value, name, place)) is not None:
        return kept
    if isinstance(value, Either):
        return for_each_option(value, lambda option: _named(option, name, place))
    return _named(value, name, place)


def _named(value: Value, name: str, place: Place) -> Value:
    if not isinstance(value, Unknown) or value.is_document or value.is_item or value.is_packaged:
        return value
    is_result = value.path.endswith(")")
    if value.is_import and not is_result:
        return value
    # A timestamp that is read from a stored object does not change.
    is_stored = names.words(name) == "timestamp" and value.path not in (name, "") and not is_result
    cause = (
        None
        if value.changing or is_stored
        else place.frame.run.templates.known.cause(name, value.span)
    )
    if cause is not None:
        cause = cause.at_most(_last_read(value.causes, place))
        return value.but(path=name, causes=(*value.causes, cause), is_import=False)
    is_telling = names.is_history(name) or names.is_fixed_text(name) or not value.path
    is_renamed = is_telling and not value.path.endswith(TEST)
    return value.but(path=name, is_import=False) if is_renamed else value


def as_kept(value: Value, name: str, place: Place) -> Value | None:
    """What is read from a store under a name such as `memory` is probably written there too."""

    def cause(searches: int) -> list[ValueCause]:
        causes = causes_of(value, into_maps=False, searches=searches)
        reads = [cause for cause in causes if cause.origin is Origin.STORE]
        if any(cause.origin in (Origin.LIVE, Origin.STATE) for cause in causes):
            return []
        if not reads and not (searches and _lists_entries(value, name)):
            return []
        span = reads[0].span if reads else place.span(place.step.node)
        live = ValueCause(Origin.LIVE, Changes.REQUEST, span, is_guess=True)
        return [live.at_most(_last_read(reads, place))]

    if not names.may_be_kept(name):
        return None
    if found := cause(0):
        return with_cause(value, found[0])
    if not any(isinstance(option, Text) for option in options_of(value)):
        return None
    mark = Unknown(TEST, place.span(place.step.node))
    return Text([mark.but(deeper=Lazy(lambda: mark.but(causes=tuple(cause(SEARCHES))))), value])


def _lists_entries(value: Value, name: str) -> bool:
    """Whether a text of such a name repeats for each item of a list, or holds a call's result."""
    inside = walk(value) if names.SURELY_KEPT.search(names.words(name)) else ()
    return any(
        isinstance(one, Each)
        or (isinstance(one, Unknown) and one.path.endswith("()") and not one.is_packaged)
        for one in inside
    )


def as_gathered(result: Value, name: str, arguments: Arguments, place: Place) -> Value:
    """What a function such as `find_memories` makes of the request differs with each request."""
    if not GATHERS.search(names.words(name)) or "system" in name.lower():
        return result
    spellings = (*arguments.spellings, *arguments.keywords)
    if not any(THE_REQUEST.fullmatch(names.last_word(spelt)) for spelt in spellings):
        return result
    live = ValueCause(Origin.LIVE, Changes.REQUEST, arguments.span, is_guess=True)
    return with_cause(result, live.at_most(place.cap))


def as_limited(result: Value, callee: ast.expr, arguments: Arguments, place: Place) -> Value:
    """What a store that is out of sight gives for `get_messages(limit=50)` is the newest 50."""
    limit = next(
        (thunk for key, thunk in arguments.keywords.items() if A_LIMIT.fullmatch(key)), None
    )
    is_unseen = isinstance(result, Unknown) and not result.changing
    if limit is None or not is_unseen or not GETS_MESSAGES.search(names.words(dotted(callee))):
        return result
    if (count := limit()) is NOTHING:
        return result
    return history.newest(result.but(path="history"), count, place, arguments.span, is_guess=True)


def _last_read(causes: Iterable[ValueCause], place: Place) -> Changes:
    reads = (cause.changes for cause in causes if cause.origin is Origin.STORE)
    return min(place.cap, max(reads, default=place.cap))


@followed
def result_named(value: Value, spelt: str, place: Place) -> Value:
    """Guesses the result of an unknown function from a name such as `get_current_time`."""
    if GETS_A_WINDOW.search(names.words(spelt)) and not value.changing:
        window = ValueCause(Origin.WINDOW, Changes.REQUEST, place.span(place.step.node), True)
        return with_cause(value, window.at_most(place.cap)) if isinstance(value, Unknown) else value
    value = as_kept(value, spelt, place) or value
    if isinstance(value, Unknown) and not value.changing and value.path.endswith("()"):
        cause = place.frame.run.templates.known.cause(spelt.rpartition(".")[2], value.span)
        if cause is not None and (cause.origin is not Origin.INPUT or GETS_THE_LAST.search(spelt)):
            return value.but(causes=(cause.at_most(place.cap),))
    return value
