"""Statements that a "do once" guard keeps from running on every request."""

import ast
from functools import lru_cache

from pycontext.linter.code.frames import Frame
from pycontext.linter.code.scope import Action, Arm, Event, Step
from pycontext.linter.code.statements import statements_on
from pycontext.linter.languages.syntax import SELF, Definition, dotted, expressions, name_of
from pycontext.linter.prompt import Changes

STORINGS = (("] = ", "\n"), ("] = ", ";"), (", ", ");"))


def cap_of(name: str, event: Event, frame: Frame, *, is_shared: bool = False) -> Changes:
    """How often a change to a variable runs. `is_shared` if other functions see the variable."""
    step = event.step
    is_kept = is_shared or name.startswith(f"{SELF}.") or event.keys
    is_first = (
        event.action is Action.ASSIGN
        and any(_is_unset_in(arm.test, arm.way, name) for arm in step.arms if arm.test)
        and (is_kept or _is_stored(step, name, frame))
    )
    is_once = is_first or any(_is_a_latch(arm, step, frame) for arm in step.arms)
    return Changes.CONVERSATION if is_once else Changes.REQUEST


def _is_stored(step: Step, name: str, frame: Frame) -> bool:
    """Whether the branch that sets a local variable also puts it in a table, for the next time."""
    branch = frame.module.text_of(step.arms[-1].step.node)
    return any(f"{way}{name}{end}" in branch for way, end in STORINGS)


def _is_a_latch(arm: Arm, step: Step, frame: Frame) -> bool:
    """Whether the arm waits on a flag that is set whenever the step runs, and never cleared."""
    match arm.test, arm.way:
        case (
            (ast.UnaryOp(op=ast.Not(), operand=flag), 0)
            | (
                ast.Compare(left=flag, ops=[ast.Is() | ast.Eq()], comparators=[ast.Constant(None)]),
                0,
            )
            | (ast.Name() | ast.Attribute() as flag, 1)
        ):
            name = dotted(flag)
        case _:
            return False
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
def _is_unset_in(condition: ast.expr, way: int, name: str) -> bool:
    for test in (condition, *expressions(condition)):
        match test:
            case ast.UnaryOp(op=ast.Not()):
                subjects, is_unset = [test.operand], way == 0
            case ast.Compare(ops=[ast.Is() | ast.Eq() | ast.NotIn()]):
                subjects, is_unset = [test.left, *test.comparators], way == 0
            case _:
                subjects, is_unset = [condition], way == 1
        if is_unset and any(dotted(subject).startswith(name) for subject in subjects):
            return True
    return False
