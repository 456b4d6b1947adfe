"""The place of a statement that is found by its text, and not reached through a call."""

import ast
from collections.abc import Sequence

from pycontext.base.lazy_regex import regex
from pycontext.linter.code.entering import enter
from pycontext.linter.code.frames import Frame, Function, Place
from pycontext.linter.code.pace import is_start
from pycontext.linter.code.statements import Level
from pycontext.linter.languages.syntax import Definition, name_of
from pycontext.linter.prompt import Changes

CONSTRUCTS = regex(r"new$|New[A-Z]")  # As Rust and Go name a constructor.


def place_of(top: Place, levels: Sequence[Level], *, is_anchor: bool) -> Place:
    """If it `is_anchor`, the loops around the statement are taken to make a call on each pass."""
    place = top
    for depth, (node, step) in enumerate(levels):
        is_last = depth == len(levels) - 1
        anchors = is_anchor if is_last else isinstance(node, Definition)
        key = (node, step.loops[-1].order if step.loops else -1) if anchors else (node,)
        frames = place.frame.inner
        if key not in frames:
            frames[key] = _inside(place, node, is_own=anchors and bool(step.loops))
            if anchors and isinstance(node, Definition | ast.Module) and frames[key] != top:
                frames[key].frame.anchor = step
        place = frames[key].at(step)
    return place


def _inside(place: Place, node: ast.AST, *, is_own: bool) -> Place:
    frame = place.frame
    end = place.at(frame.scope.end)
    if isinstance(node, ast.Module):
        return place._replace(frame=Frame(frame.run, frame.module, node)) if is_own else place
    if isinstance(node, ast.ClassDef):
        cap = Changes.PROCESS if frame.module.is_python else Changes.CONVERSATION
        return frame.run.kind(node, end).end(cap)
    assert isinstance(node, Definition)
    is_statement = place.step.node is node
    if not isinstance(frame.node, Definition) or _is_returned(node, place):
        outer = end.capped(Changes.CONVERSATION)
    else:
        outer = end if is_statement else place
    owner = frame.owner if isinstance(frame.node, ast.ClassDef) and is_statement else None
    cap = (
        Changes.CONVERSATION
        if is_start(node) or CONSTRUCTS.match(name_of(node))
        else Changes.REQUEST
    )
    return enter(Function(node, outer, owner), None, cap)


def _is_returned(function: ast.AST, place: Place) -> bool:
    """A function that outlives the one that made it sees the same outer values on every call."""
    for step in place.frame.scope.returns:
        value = step.node.value if isinstance(step.node, ast.Return) else None
        for returned in value.values if isinstance(value, ast.Dict) else [value]:
            if returned is function or (
                isinstance(returned, ast.Name) and returned.id == name_of(function)
            ):
                return True
    return False
