"""Statements that a "do once" guard keeps from running on every request."""

import ast
from functools import lru_cache

from pycontext.base.lazy_regex import regex
from pycontext.linter.code.frames import Frame
from pycontext.linter.code.scope import Action, Arm, Event, Step
from pycontext.linter.code.statements import statements_on
from pycontext.linter.languages.syntax import SELF, Definition, dotted, name_of
from pycontext.linter.prompt import Changes

RUN_ONCE = regex(r"^[^\n]*[oO]nce\w*\.(?:Do|call_once)\(")
STORINGS = (("] = ", "\n"), ("] = ", ";"), (", ", ");"))


def cap_of(name: str, event: Event, frame: Frame, *, is_shared: bool = False) -> Changes:
    """How often a change to a variable runs. `is_shared` if other functions see the variable."""
    step = event.step
    if not name_of(frame.node) and isinstance(frame.node, Definition) and frame.mentions(RUN_ONCE):
        return Changes.CONVERSATION
    is_kept = is_shared or name not in frame.scope.own or event.keys
    is_first = (
        event.action is Action.ASSIGN
        and any(path.startswith(name) for arm in step.arms for path in _unset(arm.test, arm.way))
        and (is_kept or _is_stored(step, name, frame))
    )
    is_once = is_first or any(
        _is_a_latch(flag, arm, step, frame)
        for arm in step.arms
        for flag in _unset(arm.test, arm.way)
    )
    return Changes.CONVERSATION if is_once else Changes.REQUEST


def _is_stored(step: Step, name: str, frame: Frame) -> bool:
    """Whether the branch that sets a local variable also puts it in a table, for the next time."""
    branch = frame.module.text_of(step.arms[-1].step.node)
    return any(f"{way}{name}{end}" in branch for way, end in STORINGS)


def _is_a_latch(name: str, arm: Arm, step: Step, frame: Frame) -> bool:
    """Whether the arm waits on a flag that is set whenever the step runs, and never cleared."""
    writes = [event for event in frame.scope.events.get(name, ()) if event.replaces]
    if len(writes) != 1 or name in frame.scope.own or writes[0].step.arms_beyond(step) != []:
        return False
    is_true = isinstance(writes[0].node, ast.Constant) and bool(writes[0].node.value)
    if arm not in writes[0].step.arms or not (is_true or isinstance(arm.test, ast.Compare)):
        return False
    lines = frame.module.lines_changing(name.removeprefix(SELF))
    holders = (levels[-1].node for levels, _ in statements_on(frame.module, lines))
    others = (h for h in holders if isinstance(h, Definition) and h is not frame.node)
    return not any(
        name in frame.module.scope_of(h).events for h in others if name_of(h) != "__init__"
    )


@lru_cache(maxsize=8192)
def _unset(test: ast.expr | None, way: int) -> tuple[str, ...]:
    """The variables whose being empty, or lacking a key, may lead into that arm of the test."""
    match test, way:
        case ast.UnaryOp(op=ast.Not(), operand=operand), _:
            return _unset(operand, 1 - way)
        case ast.Call(ast.Name("hasattr" | "getattr"), [holder, ast.Constant(field), *_]), 1:
            return (f"{dotted(holder)}.{field!s}",)
        case ast.BoolOp(values=sides), _:
            return tuple(name for side in sides for name in _unset(side, way))
        case ast.Compare(ops=[ast.In() | ast.NotIn() as operator], comparators=[table]), _:
            return _unset(table, way ^ isinstance(operator, ast.NotIn))
        case ast.Compare(left=left, ops=[operator], comparators=[ast.Constant(None | "" | 0)]), _:
            return _unset(left, way ^ isinstance(operator, ast.Is | ast.Eq))
    return (dotted(test),) if test and way == 1 else ()
