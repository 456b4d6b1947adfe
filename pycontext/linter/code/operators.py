"""Operators and comprehensions."""

import ast
from collections.abc import Sequence
from functools import partial, reduce

from pycontext.linter import names, operations
from pycontext.linter.code import containers, filling, history, positions, variables
from pycontext.linter.code.ages import ORDERINGS
from pycontext.linter.code.frames import Arguments, Function, Instance, Place
from pycontext.linter.code.loading import file_path, is_packaged
from pycontext.linter.code.positions import FromEnd, Stride
from pycontext.linter.code.scope import picks_of
from pycontext.linter.languages.syntax import dotted
from pycontext.linter.prompt import Origin
from pycontext.linter.source import Span
from pycontext.linter.values import (
    AGE_TESTS,
    ITEM,
    LENGTH,
    ROLE_TEST,
    SUM,
    TEST,
    Const,
    Each,
    Lazy,
    Literal,
    Map,
    Seq,
    Spread,
    Template,
    Text,
    Unknown,
    Value,
    followed,
    one_of,
    only_if,
    options_of,
    ready,
)
from pycontext.linter.walks import causes_of, drop_causes

Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
LARGEST_FOLDED = 1 << 30


def binary(node: ast.BinOp, place: Place) -> Value:
    left, right, span = place.value(node.left), place.value(node.right), place.span(node)
    is_python = place.frame.module.is_python
    options = (*options_of(left), *options_of(right))
    has_text = any(isinstance(option, Literal | Text | Template) for option in options)
    is_set = any(cause.origin is Origin.UNORDERED for cause in (*left.causes, *right.causes))
    is_set = is_python and (is_set or "keys()" in dotted(node.left) + dotted(node.right))
    match node.op:
        case ast.Add() if has_text or containers.is_list(left) or containers.is_list(right):
            return containers.concatenate(
                left,
                right if isinstance(node.right, ast.JoinedStr) else place.joined(right, node.right),
            )
        case ast.Mod() if has_text and is_python:
            given = right.children() if isinstance(node.right, ast.Tuple) else [right]
            arguments = Arguments(list(map(ready, given)), {}, span)
            return filling.render_with(left, arguments, place, "percents")
        case ast.Div() if has_text or is_packaged(left):
            return file_path([left, right], span)
        case ast.BitOr() | ast.BitAnd() | ast.Sub() | ast.BitXor() if is_set:
            if isinstance(left, Seq) and left.causes:
                return left
            return containers.unordered(Seq([Spread(left), Spread(right)]), span)
        case ast.BitOr():
            return _pipe(left, right, place, span)
        case ast.Mult() if has_text and is_python:
            return left
    return _arithmetic(node, left, right, span)


def _pipe(left: Value, right: Value, place: Place, span: Span) -> Value:
    """Two dicts, or two links of a LangChain chain."""
    if filling.has_template(right):
        return filling.fill(right, left.entries, place) if isinstance(left, Map) else right
    return (
        containers.merge([left, right], span) if isinstance(left, Map) and not left.kind else left
    )


def _arithmetic(node: ast.BinOp, left: Value, right: Value, span: Span) -> Value:
    one, other = (side.value if isinstance(side, Const) else None for side in (left, right))
    if isinstance(one, int) and isinstance(other, int) and abs(one * other) < LARGEST_FOLDED:
        results = {ast.Add: one + other, ast.Sub: one - other, ast.Mult: one * other}
        return Const(results.get(type(node.op), one // (other or 1)))
    causes = causes_of(left, right)
    is_sum, is_difference = isinstance(node.op, ast.Add), isinstance(node.op, ast.Sub)
    # Half of a history's length counts its turns, and a share of a sum its tokens.
    is_a_count = getattr(left, "path", "") == SUM or (
        other == 2 and getattr(left, "path", "") == LENGTH
    )
    if isinstance(node.op, ast.FloorDiv) and is_a_count:
        return Stride("", span, causes)
    if isinstance(node.op, ast.FloorDiv):
        steps = (cause for cause in causes if cause.origin is not Origin.COUNTER)
        return _divided(Stride("", span, steps))
    if isinstance(node.op, ast.Mod | ast.Div) or Stride in (type(left), type(right)):
        deeper = operations.derive("", span, left, right).deeper
        return _divided(Stride("", span, causes).but(deeper=deeper))
    if is_sum and isinstance(ends := right if isinstance(right, FromEnd) else left, FromEnd):
        return ends
    if isinstance(left, FromEnd):
        return positions.from_end(Unknown("", span), span)
    if is_difference and isinstance(left, Unknown) and left.path == LENGTH:
        return positions.from_end(right, span).but(causes=causes)
    is_number = any(isinstance(side, Const) for side in (left, right))
    is_number |= any(cause.origin is Origin.COUNTER for cause in causes)
    if is_sum and not is_number and "delta" not in dotted(node.right).lower():
        # Two texts or two lists. A list of lists reads as either.
        is_text = not causes and not any(
            names.is_history(getattr(s, "path", "")) for s in (left, right)
        )
        return Text([left, right]) if is_text else Seq([Spread(left), Spread(right)])
    is_nudged = (is_sum or is_difference) and isinstance(right, Const)
    return operations.derive(
        left.path if is_nudged and isinstance(left, Unknown) else "", span, left, right
    )


@followed
def _divided(number: Value) -> Value:
    """An age in hours stays the same for a while."""
    causes = (
        c._replace(is_occasional=True) if c.origin is Origin.CLOCK else c for c in number.causes
    )
    return number.but(causes=tuple(causes))


def logical(node: ast.BoolOp | ast.Compare | ast.UnaryOp, place: Place) -> Value:
    span = place.span(node)
    if isinstance(node, ast.UnaryOp):
        operand = place.value(node.operand)
        if isinstance(operand, Unknown) and operand.path in AGE_TESTS:
            return operand.but(path=AGE_TESTS[1 - AGE_TESTS.index(operand.path)])
        is_negated = isinstance(node.op, ast.USub)
        return (
            positions.from_end(operand, span).but(causes=operand.causes) if is_negated else operand
        )
    if isinstance(node, ast.Compare):
        return _comparison(node, place)
    if isinstance(node.op, ast.And) and place.rules_out(node.values[0], 0):
        return place.value(node.values[0])
    sides = [place.value(side) for side in node.values]
    tests: list[Value] = [s for s in sides if isinstance(s, Unknown) and s.path.endswith(TEST)]
    if isinstance(node.op, ast.And) and not (tests and isinstance(sides[-1], Unknown)):
        return only_if((place.way(node, 0, node.values[0]),), sides[-1])
    if tests:
        return operations.tested(TEST, span, *tests)
    if isinstance(sides[0], Map | Instance | Function) or bool(getattr(sides[0], "text", "")):
        return sides[0]
    # An id that is generated only as a fallback says little about the usual case.
    return one_of([sides[0], *(drop_causes(side, Origin.RANDOM) for side in sides[1:])])


def _comparison(node: ast.Compare, place: Place) -> Value:
    span, operator = place.span(node), node.ops[0]
    sides = [place.value(side) for side in (node.left, *node.comparators)]
    is_presence = any(isinstance(side, Const) and not side.value for side in sides)
    if is_presence and not isinstance(operator, ast.Eq | ast.Gt):
        return sides[0] if isinstance(sides[0], Unknown) else Unknown(TEST, span)
    path = ROLE_TEST if dotted(node.left).endswith("role") else TEST
    if isinstance(sides[-1], FromEnd) and isinstance(operator, ORDERINGS):
        path = AGE_TESTS[isinstance(operator, ast.Gt | ast.GtE)]
    test = operations.tested(path, span, *sides)
    return _of_equality(test) if isinstance(operator, ast.Eq | ast.NotEq) else test


@followed
def _of_equality(test: Value) -> Value:
    """A counter equals a number on one turn only."""
    causes = (c._replace(is_guess=True) if c.origin is Origin.COUNTER else c for c in test.causes)
    return test.but(causes=tuple(causes))


def _by_key(node: ast.DictComp, place: Place) -> Value | None:
    """`{key: f(value) for key, value in record.items()}` keeps each key apart."""
    match node.generators:
        case [
            ast.comprehension(
                target=ast.Tuple(elts=[ast.Name(id=key), ast.Name(id=name)]),
                iter=ast.Call(func=ast.Attribute(value=source, attr="items")),
            )
        ] if dotted(node.key) == key and isinstance(record := place.value(source), Map):
            entries = {
                label: place.with_locals({name: entry}).later(node.value)
                for label, entry in record.entries.items()
            }
            return record.but(entries=entries) if entries else None
    return None


def comprehension(node: Comprehension, loops: Sequence[ast.comprehension], place: Place) -> Value:
    loop, span = loops[0], place.span(node)
    if isinstance(node, ast.DictComp) and (record := _by_key(node, place)) is not None:
        return record
    over = history.after_edits(containers.as_list(place.value(loop.iter)), place, node)
    own = {
        dotted(target): Lazy(partial(variables.item_of, loop.iter, picks, place, is_calling=False))
        for target, picks in picks_of(loop.target)
    }
    inside = reduce(Place.after_test, loop.ifs, place.with_locals(own))
    # A filter matters only for what it reads besides the item.
    blind = place.with_locals(dict.fromkeys(own, ready(Unknown(ITEM, span))))
    for test in loop.ifs:
        over = history.filtered(over, blind.later(test), place, test)
    result = node.value if isinstance(node, ast.DictComp) else node.elt
    if len(loops) > 1:
        element = Spread(comprehension(node, loops[1:], inside))
        made: Value = Seq([Each(element, over)])
    elif dotted(result) in own or history.is_plain_copy(over, place):
        made = over
    else:
        made = Seq([Each(inside.value(result), over)])
    if isinstance(node, ast.SetComp):
        return containers.unordered(containers.as_items(made), span)
    return Map({}, span, [made]) if isinstance(node, ast.DictComp) else made
