"""A function's frame, with what is known of its parameters."""

import ast
from functools import partial

from pycontext.base.lazy_regex import regex
from pycontext.linter import names, volatile
from pycontext.linter.code import sites
from pycontext.linter.code.containers import merge
from pycontext.linter.code.frames import Arguments, Call, Frame, Function, Instance, Place
from pycontext.linter.code.hints import named, typed
from pycontext.linter.code.pace import is_start
from pycontext.linter.languages.syntax import decorators_of, dotted, expressions, lines_of, name_of
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.source import Span
from pycontext.linter.values import (
    NOTHING,
    Const,
    Lazy,
    Literal,
    Map,
    Seq,
    Text,
    Thunk,
    Unknown,
    Value,
    Way,
    either,
    joined,
    one_of,
    ready,
)

LONGEST_PLUMBING = 20
BUILDS = regex("Builder|Composer|Assembler")
HAS_WORDS = regex(r"\w\w[ :] ?\w*")
A_WHOLE_PROMPT = regex(r"(?i)(?<!user)(?<!user_)prompt")
USER_CONTENT = regex(
    r"(?:(?:[\"']user[\"']|RoleUser),\s*[\"']?[cC]ontent[\"']?\s*[:=]"
    r"|HumanMessage\((?:content=)?)\s*(\w+)\s*[,})]"
)


def arguments_of(node: ast.Call, place: Place) -> Arguments:
    span = place.span(node)
    keywords: dict[str, Thunk] = {}
    is_complete = not any(isinstance(argument, ast.Starred) for argument in node.args)
    for keyword in node.keywords:
        if keyword.arg is not None:
            keywords[keyword.arg] = place.later(keyword.value)
        else:
            spread = merge([place.value(keyword.value)], span)
            keywords |= spread.entries
            is_complete &= not spread.rest
    positional = [place.later(argument) for argument in node.args]
    return Arguments(positional, keywords, span, is_complete, list(map(dotted, node.args[:4])))


def enter(function: Function, arguments: Arguments | None, cap: Changes) -> Place:
    """The place at the end of its body. Without `arguments`, they are those of every caller."""
    node, outer = function.node, function.outer.frame
    frame = Frame(
        outer.run, outer.module, node, function.outer, owner=function.owner or outer.owner
    )
    decorators = function.decorators
    if "cached_property" in decorators or function.is_memoised:
        cap = min(cap, Changes.CONVERSATION)
    elif "cache" in decorators or "lru_cache" in decorators:
        cap = min(cap, Changes.CONVERSATION if node.args.args else Changes.PROCESS)
    elif is_start(node):
        cap = min(cap, Changes.CONVERSATION) if name_of(node) != "__init__" else cap
    place = Place(frame, frame.scope.end, cap)
    listed = [*node.args.posonlyargs, *node.args.args]
    if function.owner is not None and listed and "staticmethod" not in decorators:
        receiver = function.receiver or function.owner.any
        frame.arguments[listed.pop(0).arg] = ready(receiver)
    frame.is_plumbing = arguments is not None and _is_plumbing(function, arguments)
    _bind(listed, function, arguments or Arguments((), {}, place.span(node), False), place)
    return place


def _is_plumbing(function: Function, arguments: Arguments) -> bool:
    """A builder's method, or a short function of several texts, that has no words of its own."""
    first, last = lines_of(function.node)
    is_of_a_builder = isinstance(function.receiver, Instance) and (
        function.receiver.last_call or BUILDS.search(function.receiver.path)
    )
    if not is_of_a_builder and (len(arguments.positional) < 2 or last - first > LONGEST_PLUMBING):
        return False
    steps = function.outer.frame.module.scope_of(function.node).steps
    kept = (step.node for step in steps if not isinstance(step.node, ast.Raise))
    texts = (
        n
        for node in kept
        if not _is_docstring(node)
        for n in expressions(node)
        if isinstance(n, ast.Constant)
    )
    return not any(isinstance(text.value, str) and HAS_WORDS.search(text.value) for text in texts)


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _bind(listed: list[ast.arg], function: Function, given: Arguments, place: Place) -> None:
    frame, declared = place.frame, function.node.args
    defaults: dict[ast.arg, ast.expr | None] = {
        **dict(zip(reversed(listed), reversed(declared.defaults), strict=False)),
        **dict(zip(declared.kwonlyargs, declared.kw_defaults, strict=True)),
    }
    # Python evaluates a default once, and JavaScript on every call.
    home = frame.outer if frame.outer and frame.module.is_python else place
    positional = dict(zip(listed, given.positional, strict=False))
    keywords = dict(given.keywords)
    for parameter in (*listed, *declared.kwonlyargs):
        thunk = positional.get(parameter) or keywords.pop(parameter.arg, None)
        default = defaults.get(parameter)
        if thunk is None and given.is_complete:
            thunk = ready(NOTHING) if default is None else home.later(default)
        if thunk is None:
            frame.unseen[parameter.arg] = partial(_passed, function, parameter, default, place)
        else:
            frame.arguments[parameter.arg] = Lazy(
                partial(_given, parameter, thunk, place, given.span)
            )
    if declared.vararg is not None:
        extra = given.positional[len(listed) :]
        unseen = Unknown(declared.vararg.arg, given.span)
        frame.arguments[unseen.path] = Lazy(
            lambda: Seq(e() for e in extra) if given.is_complete else unseen
        )
    if declared.kwarg is not None:
        rest = (
            [] if given.is_complete else [Unknown(declared.kwarg.arg, place.span(declared.kwarg))]
        )
        frame.arguments[declared.kwarg.arg] = ready(Map(keywords, given.span, rest))


def _given(parameter: ast.arg, thunk: Thunk, place: Place, call: Span) -> Value:
    value = joined(thunk(), call) if place.frame.is_plumbing else thunk()
    return typed(named(value, parameter.arg, place), parameter.annotation, place)


def _passed(
    function: Function, parameter: ast.arg, default: ast.expr | None, place: Place, cap: Changes
) -> Value:
    """Unknown, until what the project's callers pass is needed. That is worked out once."""
    run, name, key = place.frame.run, parameter.arg, (parameter, cap)

    def from_callers() -> Value:
        options = []
        for index, call in enumerate(run.calls_of(function)):
            value = unseen.but(is_grown=True) if _is_made_for_a_loop(call, name) else unseen
            # A call that plainly hands over its messages or its tools is read as a request itself.
            if not ((names.is_history(name) or name == "tools") and sites.is_request(call)):
                inside = enter(function, arguments_of(call.node, call.place.capped(cap)), cap)
                value = inside.frame.arguments.get(name, ready(unseen))()
            # A list that starts empty is grown by whoever it is handed to.
            is_empty = isinstance(value, Const | Seq) and not any(value.children())
            is_blank = isinstance(value, Unknown) and value.is_blank and not value.deeper
            is_blank &= not getattr(value, "is_grown", False)
            is_unseen = is_blank or (is_empty and names.is_history(name))
            way = Way(-run.number_of(function.node), index)
            options.append(((way,), unseen if is_unseen else value))
        if decorated := _decorated_by(function):
            return one_of(decorated)
        passed = {value for _, value in options}
        if passed != {NOTHING} and passed <= {unseen, NOTHING}:
            usual = function.outer.value(default) if isinstance(default, ast.Name) else NOTHING
            return usual if isinstance(usual, Literal | Text) else unseen
        return options[0][1] if len(options) == 1 else either(options)

    if key not in run.summaries:
        unseen = _unseen(parameter, default, place.capped(cap))
        is_open = isinstance(unseen, Unknown) and all(cause.is_guess for cause in unseen.changing)
        value = unseen.but(deeper=Lazy(from_callers)) if is_open else unseen
        run.summaries[key] = typed(value, parameter.annotation, place)
    return run.summaries[key]


def _is_made_for_a_loop(call: Call, parameter: str) -> bool:
    """Whether the caller hands over a history that it began itself, just before its turns."""
    frame = call.place.frame
    given = filter(names.is_history, map(dotted, expressions(call.node)))
    starts = (frame.scope.events[name][0] for name in given if name in frame.scope.events)
    return bool(call.place.turns and names.is_history(parameter)) and any(
        isinstance(start.node, ast.List) and ast.Starred not in map(type, start.node.elts)
        for start in starts
    )


def _decorated_by(function: Function) -> list[Function]:
    """The functions of its file that it is given as a decorator, or as a decorator's inside."""
    frame = function.outer.frame
    top, own = frame.run.top(frame.module), {name_of(function.node), name_of(frame.node)}
    if len(function.node.args.args) != 1:
        return []
    defined = (node for _, node in top.frame.scope.functions)
    return [Function(node, top) for node in defined if not own.isdisjoint(decorators_of(node))]


def _is_a_source(default: Value) -> bool:
    """A default such as `new Date()` or `datetime.now` is overridden only by tests."""
    if isinstance(default, Function):
        return default.outer.frame.module.has(volatile.READS_A_CLOCK, default.node)
    return bool(default.causes) or volatile.is_a_clock(default)


def _unseen(parameter: ast.arg, default: ast.expr | None, place: Place) -> Value:
    name, span = parameter.arg, place.span(parameter)
    if default is not None and not isinstance(default, ast.Constant):
        usual = (place.frame.outer if place.frame.module.is_python else None) or place
        if _is_a_source(value := usual.value(default)):
            return value
    unknown = Unknown("" if name.startswith("$") else name, span).but(is_argument=True)
    value = named(unknown, name, place)
    # A parameter that is a whole user message is the request, whatever its name.
    is_plain = (
        not value.causes and not names.is_fixed_text(name) and not A_WHOLE_PROMPT.search(name)
    )
    if (
        is_plain
        and place.frame.mentions(USER_CONTENT)
        and name in USER_CONTENT.findall(place.frame.text)
    ):
        asked = ValueCause(Origin.INPUT, Changes.REQUEST, span, is_guess=True)
        return value.but(causes=(asked.at_most(place.cap),))
    return value
