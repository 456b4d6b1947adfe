"""The calls from which a changing value comes: clocks, random values, listings and searches."""

import ast

from pycontext.linter import clocks, volatile
from pycontext.linter.code import loading, stores
from pycontext.linter.code.frames import Arguments, Place
from pycontext.linter.languages.syntax import expressions
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.values import Unknown, Value

WORKING_FOLDER = ("os.getcwd", "pathlib.Path.cwd", "process.cwd", "os.Getwd")
QUERY_KEYS = ("query", "query_text", "query_texts")


def of_call(path: str, arguments: Arguments, place: Place) -> Value | None:
    if path in WORKING_FOLDER:
        return Unknown(f"{path}()", arguments.span, stores.of_the_working_folder(place))
    if not volatile.may_be_volatile(path):
        return None
    values = arguments.values()
    values += [thunk() for key, thunk in arguments.keywords.items() if key in QUERY_KEYS]
    span, is_listing = arguments.span, volatile.LISTS_FILES.fullmatch(path)
    is_packaged = bool(is_listing) and _lists_own_files(values, place)
    cause = None if is_packaged else volatile.cause_of_call(path, values, span)
    if cause is None and not is_packaged:
        return None
    causes = [cause.at_most(place.cap)] if cause else []
    # Node and Go sort a listing. One that changes anyway needs no second finding.
    is_arbitrary = is_listing and place.frame.module.language in ("python", "rust")
    if is_arbitrary and all(cause.changes < Changes.RUN or cause.is_guess for cause in causes):
        causes.append(ValueCause(Origin.UNORDERED, Changes.PROCESS, span))
    value = Unknown(f"{path}()", span, causes).but(is_packaged=is_packaged)
    if path.endswith("strftime"):
        return clocks.after(value, "format", values)
    return value


def _lists_own_files(arguments: list[Value], place: Place) -> bool:
    calls = (node for node in expressions(place.step.node) if isinstance(node, ast.Attribute))
    folders = [
        place.value(node.value) for node in calls if node.attr in ("iterdir", "glob", "rglob")
    ]
    return loading.is_packaged(*arguments[:1], *folders)
