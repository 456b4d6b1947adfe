"""Code that plainly makes a piece of a prompt, but whose result is hard to follow to a call.

Each is judged alone, so it can only warn. A request that is seen to hold it overrules that.
"""

import ast
from collections.abc import Iterable, Iterator

from pycontext.base.lazy_regex import regex
from pycontext.linter import names
from pycontext.linter.code import history, last_turn, returns
from pycontext.linter.code.callers import CallSite, call_sites
from pycontext.linter.code.entering import arguments_of
from pycontext.linter.code.frames import Place
from pycontext.linter.code.modules import Module
from pycontext.linter.code.pace import Pace, pace
from pycontext.linter.code.project import Project
from pycontext.linter.code.rewrites import rewrites_in
from pycontext.linter.code.scope import Step
from pycontext.linter.code.sites import MAY_CUT, SHAPES_A_HISTORY, tells_the_time
from pycontext.linter.languages.syntax import dotted, expressions, key_of, name_of
from pycontext.linter.layout import Layout
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.values import NOTHING, Const, Unknown, Value, options_of
from pycontext.linter.walks import causes_of

SETS_ROLES = regex(r"role[\"']?: ")
OF_A_SIZE = regex(
    r"(?i)token|budget|threshold|usage|pressure|overflow|should|need|exceed|gap|idle|size|ceiling|\d{4}"
)
SHOWS = regex(r"(?:^|\.)(?:print|console|log(?:ger)?)\b")
IN_A_PROMPT = regex(r"prompt|agent")
FOR_A_TURN = regex(
    r"(?:^|_)(?:user|messages?|turn|reminder|tools?|details|send|dynamic|runtime|volatile)(?:_|$)"
)


def read(function: ast.AST, place: Place) -> Layout | None:
    layout = Layout()
    if (edited := _edited_by_age(place) or _edited_for_a_turn(place)) is not None:
        layout.add_messages(edited)
    elif SHAPES_A_HISTORY.fullmatch(names.words(name_of(function))):
        window = next(_windows(place), None)
        is_named_so = "window" in name_of(function).lower()
        is_sent = is_named_so or place.frame.mentions(SETS_ROLES) or pace(place) >= Pace.RUN
        if window is None or not is_sent or _is_only_shown(function, place):
            return None
        layout.add_messages(Unknown("history", window.span, [window]))
    elif (description := _description(function, place)) is not None:
        layout.add_text(description, "tools")
        is_time = any(c.is_sure(Origin.CLOCK) for part in layout.parts for c in part.causes)
        return layout if is_time else None
    elif tells_the_time(function, place.frame.module) and _is_for_instructions(function, place):
        layout.add_text(returns.result_of(place) or NOTHING, "system")
    return layout


def _calls_of(function: ast.AST, place: Place) -> list[CallSite]:
    frame = place.frame
    return call_sites(frame.run.project, frame.module, function, (frame.outer or place).frame.node)


def _is_only_shown(function: ast.AST, place: Place) -> bool:
    calls = _calls_of(function, place)
    users = (dotted(getattr(call.levels[-1].step.node, "value", call.node)) for call in calls)
    return bool(calls) and all(map(SHOWS.search, users))


def _description(node: ast.AST, place: Place) -> Value | None:
    """What a tool tells the model of itself."""
    if isinstance(node, ast.Call):
        return arguments_of(node, place).main("description")
    if isinstance(node, ast.Dict):
        return place.value(node).get("description")
    kind = place.frame.owner and place.frame.owner.node
    is_tool = kind and "Tool" in " ".join([kind.name, *map(dotted, kind.bases)])
    return returns.result_of(place) if is_tool and name_of(node) == "description" else None


def _windows(place: Place) -> Iterator[ValueCause]:
    """The cuts that the function makes in a history."""
    module = place.frame.module
    for step in (step for step in place.frame.scope.steps if module.has(MAY_CUT, step.node)):
        for cut in _cuts(place.at(step)):
            for option in filter(history.has_history, options_of(cut)):
                causes = causes_of(option, into_maps=False)
                yield from (cause for cause in causes if cause.is_per_request(Origin.WINDOW))


def _cuts(place: Place) -> Iterator[Value]:
    match node := place.step.node:
        case ast.Assign(value=value) | ast.Return(value=ast.expr() as value):
            yield place.value(value)
        case ast.Expr(value=ast.Call(func=ast.Attribute(items, "pop" | "shift"), args=given)):
            if all(key_of(index) in (0, 1, 2) for index in given):
                span = place.span(node)
                yield history.without_oldest(Unknown(dotted(items), span), Const(1), place, span)
        case ast.Expr():
            yield from (
                place.value(one) for one in expressions(node) if isinstance(one, ast.Subscript)
            )


def _edited_by_age(place: Place) -> Value | None:
    """A history whose old messages it rewrites, unless it or its callers wait for a size."""
    frame, outer = place.frame, (place.frame.outer or place).frame.node
    project, module = frame.run.project, frame.module
    edit = next((edit for edit in rewrites_in(project, module, frame.node) if edit.is_write), None)
    if edit is None or _weighs(module, frame.scope.steps):
        return None
    if name_of(frame.node) != "__call__" and not _is_routine(project, module, frame.node, outer):
        return None
    cause = ValueCause(Origin.EDIT, Changes.REQUEST, place.span(edit.node), is_guess=True)
    return Unknown("history", place.span(edit.ages.edge or edit.loop), [cause])


def _edited_for_a_turn(place: Place) -> Value | None:
    module, function = place.frame.module, place.frame.node
    if not last_turn.may_add(module, function):
        return None
    if (node := last_turn.addition(module, function, _calls_of(function, place))) is None:
        return None
    span = place.span(node)
    cause = ValueCause(Origin.EDIT, Changes.REQUEST, span, is_guess=True, is_occasional=True)
    return Unknown("history", span, [cause])


def _is_routine(
    project: Project, home: Module, node: ast.AST, outer: ast.AST, depth: int = 2
) -> bool:
    """Some call of it waits for no size. A caller such as `compact` must be routine itself."""
    for module, levels, _ in call_sites(project, home, node, outer) if depth else ():
        holder, step = levels[-1]
        if not _weighs(module, [step]) and (
            not history.BATCHED.search(name_of(holder))
            or _is_routine(project, module, holder, levels[-2].node, depth - 1)
        ):
            return True
    return False


def _weighs(module: Module, steps: Iterable[Step]) -> bool:
    tests = (arm.test for step in steps for arm in step.arms if arm.test)
    return any(module.has(OF_A_SIZE, test) for test in tests)


def _is_for_instructions(function: ast.AST, place: Place) -> bool:
    """It is filed with prompts, and nothing that calls it is named for the newest message."""
    module, calls = place.frame.module, _calls_of(function, place)
    where = names.words("/".join(module.file.path.parts[-3:]))
    named = [name_of(function), *(name_of(level.node) for call in calls for level in call.levels)]
    is_a_result = pace(place, 0) is Pace.TOOL
    return (
        bool(IN_A_PROMPT.search(where))
        and not is_a_result
        and not FOR_A_TURN.search(
            names.words(" ".join([module.file.path.parent.name, module.file.path.stem, *named]))
        )
    )
