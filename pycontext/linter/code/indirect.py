"""Library calls that stand for another call or a field: runners, wrappers and reflection."""

import ast
import re
from functools import partial

from pycontext.base.lazy_regex import regex
from pycontext.linter.code import objects, variables
from pycontext.linter.code.frames import Arguments, Function, Instance, Place
from pycontext.linter.prompt import Changes
from pycontext.linter.source import Span
from pycontext.linter.values import Lazy, Literal, Map, Text, Value, one_of
from pycontext.linter.walks import element_of, literals_in

# By name, the position of the function that it runs on the arguments that follow.
RUNNERS = {
    **dict.fromkeys(("to_thread", "run_sync", "run_in_threadpool", "spawn_blocking"), 0),
    **dict.fromkeys(("useMemo", "computed", "Effect.gen", "Effect.sync", "Effect.promise"), 0),
    "run_in_executor": 1,
}
HANDS_ON = regex(
    r"asyncio\.(?:run|wait_for|create_task|ensure_future|shield)|.*\.run_until_complete"
    r"|Promise\.all|useCallback|(?:database_)?sync_to_async|async_to_sync|template\.Must"
    r"|Effect\.fn\(\)|\w+\.With(?:Tools|Messages)"
)
MOST_MEMBERS = 12


def stands_for(node: ast.Call, spelt: str, arguments: Arguments, place: Place) -> Value | None:
    name, span = spelt.rpartition(".")[2], arguments.span
    if (at := RUNNERS.get(name, RUNNERS.get(spelt))) is not None:
        given = arguments._replace(positional=arguments.positional[at + 1 :], spellings=())
        # An effect runs when it is used, and not where it is written.
        return place.call(arguments.at(at), given, Changes.REQUEST if "Effect." in spelt else None)
    if HANDS_ON.fullmatch(spelt):
        return arguments.at(0)
    match name, node.args:
        case "partial", [ast.Name() | ast.Attribute(), *_]:
            function = arguments.at(0)
            bound = arguments._replace(positional=arguments.positional[1:], spellings=())
            return function.but(bound=bound) if isinstance(function, Function) else None
        case "memoize" | "once" | "OnceValue" | "OnceValues", [_, *_]:
            function = arguments.at(0)
            return function.but(is_memoised=True) if isinstance(function, Function) else None
        case "Depends", [_]:
            return place.call(arguments.at(0), Arguments((), {}, span, False), Changes.REQUEST)
        case "race", [_]:
            return element_of(arguments.at(0), span)
        case "getattr", [_, _, *_]:
            return _by_name(arguments.at(0), arguments.at(1), place, span)
        case "asdict" | "vars", [_] if isinstance(made := arguments.at(0), Instance):
            return objects.as_record(made, place, span)
        case "locals", []:
            own = sorted(place.frame.scope.own)
            return Map({n: Lazy(partial(variables.look_up, n, place, span)) for n in own}, span)
    return None


def _by_name(holder: Value, name: Value, place: Place, span: Span) -> Value | None:
    """The members whose names fit a text that may be only partly known."""
    if isinstance(name, Literal):
        return place.field(holder, name.text, span)
    if not isinstance(holder, Instance) or not any(literals_in(name)):
        return None
    fits = re.compile(_pattern_of(name)).fullmatch
    members = (m for kind in objects.lineage(holder.kind) for m in kind.frame.scope.events)
    found = list(filter(fits, dict.fromkeys(members)))[:MOST_MEMBERS]
    return one_of(place.field(holder, member, span) for member in found) if found else None


def _pattern_of(text: Value) -> str:
    if isinstance(text, Literal):
        return re.escape(text.text)
    inner = list(map(_pattern_of, text.children()))
    return f"(?:{('' if isinstance(text, Text) else '|').join(inner)})" if inner else r"\w+"
