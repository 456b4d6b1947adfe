"""What each statement of one function does to its variables, and under which conditions."""

import ast
from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum, auto
from functools import cached_property
from typing import NamedTuple

from pycontext.linter import names
from pycontext.linter.languages.syntax import (
    SELF,
    Declaration,
    Definition,
    Import,
    dotted,
    expressions,
    has_line,
    key_of,
    lines_of,
)

Key = str | int | ast.Slice
Pick = str | int | frozenset[str]
"""A field, an index, or all fields but some."""
YIELDED = "<yielded>"
LAST = 1 << 30
TEXT_KEYS = (("content",), ("text",), ("Content",))
REMOVERS = ("pop", "popleft", "shift", "splice")


class Arm(NamedTuple):
    step: "Step"
    way: int
    """0 where the test holds."""
    test: ast.expr | None


class Step(NamedTuple):
    order: int
    node: ast.AST
    arms: tuple[Arm, ...] = ()
    loops: tuple["Step", ...] = ()

    def is_in(self, loop: "Step") -> bool:
        return any(enclosing.order == loop.order for enclosing in self.loops)

    def is_within(self, loop: "Step") -> bool:
        """Like `is_in`, but the loop's header counts too."""
        return self.order == loop.order or self.is_in(loop)

    def arms_beyond(self, other: "Step") -> list[Arm] | None:
        """What else must hold for this to run, if `other` does. None if it cannot."""
        if not self.arms or not other.arms:
            return list(self.arms)
        ways = {arm.step.order: arm.way for arm in other.arms}
        if any(ways.get(arm.step.order, arm.way) != arm.way for arm in self.arms):
            return None
        return [arm for arm in self.arms if arm.step.order not in ways]


class Action(IntEnum):
    ASSIGN = auto()
    ITERATE = auto()
    DEFINE = auto()
    IMPORT = auto()
    AUGMENT = auto()
    CALL = auto()
    """One of its methods is called."""
    PASS = auto()
    """It is handed to a function, whose result is not used."""
    DELETE = auto()
    EDIT = auto()
    """One of its items is changed, under another name."""


class Event(NamedTuple):
    action: Action
    step: Step
    node: ast.AST
    """The value, the call or the statement."""
    keys: tuple[Key, ...] = ()
    """The path from the variable to what is changed."""
    picks: tuple[Pick, ...] = ()
    """The path from the value to the part of it that is assigned."""

    @property
    def replaces(self) -> bool:
        return not self.keys and self.action <= Action.IMPORT


def variable_of(node: ast.AST) -> tuple[str, tuple[Key, ...]] | None:
    """An attribute of `self` counts as a variable."""
    keys: list[Key] = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        keys.append(node.attr if isinstance(node, ast.Attribute) else key_of(node.slice))
        node = node.value
    if not isinstance(node, ast.Name):
        return None
    if node.id in (SELF, "cls") and keys:
        return f"{SELF}.{keys.pop()}", tuple(reversed(keys))
    return node.id, tuple(reversed(keys))


def picks_of(
    target: ast.AST, picks: tuple[Pick, ...] = ()
) -> list[tuple[ast.AST, tuple[Pick, ...]]]:
    """The single targets in a pattern."""
    pairs: list[tuple[ast.AST, tuple[Pick, ...]]]
    if isinstance(target, ast.Tuple | ast.List):
        elements = enumerate(target.elts)
        pairs = [(one, () if isinstance(one, ast.Starred) else (at,)) for at, one in elements]
    elif isinstance(target, ast.Dict):
        fields = zip(target.keys, target.values, strict=True)
        others = frozenset(str(key_of(key)) for key in target.keys if key)
        pairs = [
            (field, (str(key.value),) if isinstance(key, ast.Constant) else (others,))
            for key, field in fields
        ]
    else:
        return [(target, picks)]
    return [
        found
        for part, pick in pairs
        for found in picks_of(part.value if isinstance(part, ast.Starred) else part, picks + pick)
    ]


def walruses(test: ast.expr) -> list[ast.NamedExpr]:
    match test:
        case ast.UnaryOp(operand=inner) | ast.Compare(left=inner):
            return walruses(inner)
        case ast.BoolOp():
            return [bound for side in test.values for bound in walruses(side)]
    return [test] if isinstance(test, ast.NamedExpr) else []


class Scope:
    def __init__(self, node: ast.AST, *, is_python: bool) -> None:
        self.steps: list[Step] = []
        self.returns: list[Step] = []
        self.events: dict[str, list[Event]] = defaultdict(list)
        self.end = Step(LAST, node)
        self._is_python = is_python
        self._outer: set[str] = set()
        declared = ast.iter_child_nodes(node.args) if isinstance(node, Definition) else ()
        self._parameters = {one.arg for one in declared if isinstance(one, ast.arg)}
        self.own = set(self._parameters)
        if isinstance(node, ast.Lambda):
            self._block([ast.copy_location(ast.Return(node.body), node)], (), ())
        else:
            self._block(getattr(node, "body", []), (), ())
        self.own -= self._outer
        self.events = dict(self.events)

    @cached_property
    def functions(self) -> list[tuple[Step, Definition]]:
        """The functions defined in this scope, except Python's lambdas: they assign nothing."""
        return [
            (step, node)
            for step in self.steps
            for node in (
                (step.node,)
                if self._is_python or isinstance(step.node, Definition)
                else expressions(step.node)
            )
            if isinstance(node, Definition)
        ]

    def events_seen(self, name: str, reader: Step) -> list[Event]:
        """Without those of a variable of the same name in a block that the reader is not in."""
        events = self.events.get(name, [])
        if self._is_python or reader.order == LAST:
            return events
        for declaring in [event.step for event in events if event.replaces]:
            end = _block_end(declaring.node)
            if end and (reader.order <= declaring.order or _end(reader.node) > end):
                events = [
                    e for e in events if e.step.order < declaring.order or _end(e.step.node) > end
                ]
        return events

    def has_own(self, name: str, reader: Step) -> bool:
        """Whether the name means one of this scope's variables there."""
        if self._is_python or reader.order == LAST or name in self._parameters:
            return name in self.own
        bindings = (event.step.node for event in self.events.get(name, ()) if event.replaces)
        ends = [_block_end(node) for node in bindings if type(node) is not ast.Assign]
        has_ended = bool(ends) and all(end and _end(reader.node) > end for end in ends)
        return name in self.own and not has_ended

    def events_of(self, step: Step) -> list[tuple[str, Event]]:
        return self._events_by_step.get(step.order, [])

    @cached_property
    def _events_by_step(self) -> dict[int, list[tuple[str, Event]]]:
        found = defaultdict(list)
        for name, events in self.events.items():
            for event in events:
                found[event.step.order].append((name, event))
        return found

    def steps_on(self, lines: Sequence[int]) -> list[Step]:
        """The statements that contain one of the lines, which must be sorted."""
        ranges = zip(self.steps, self._step_lines, strict=True)
        first, last = lines[0], lines[-1]
        return [s for s, (a, b) in ranges if a <= last and b >= first and has_line(lines, a, b)]

    @cached_property
    def _step_lines(self) -> list[tuple[int, int]]:
        return [lines_of(step.node) for step in self.steps]

    def functions_on(self, lines: list[int]) -> list[tuple[Step, Definition]]:
        """The inner functions that contain one of the lines, which must be sorted."""
        if not lines:
            return []
        ranges = zip(self.functions, self._function_lines, strict=True)
        return [function for function, bounds in ranges if has_line(lines, *bounds)]

    @cached_property
    def _function_lines(self) -> list[tuple[int, int]]:
        return [lines_of(node) for _, node in self.functions]

    def _block(self, body: list[ast.stmt], arms: tuple[Arm, ...], loops: tuple[Step, ...]) -> None:
        for node in body:
            step = Step(len(self.steps), node, arms, loops)
            self.steps.append(step)
            match node:
                case ast.If():
                    is_check = bool(node.body) and isinstance(node.body[-1], ast.Raise)
                    ways = [Arm(step, way, None if is_check else node.test) for way in (0, 1)]
                    self._walrus(node.test, step)
                    for arm, block in zip(ways, (node.body, node.orelse), strict=True):
                        self._block(block, (*step.arms, arm), loops)
                    # What follows an early exit runs only if the test went the other way.
                    if _exits(node.body) or _exits(node.orelse):
                        arms += (ways[_exits(node.body)],)
                case ast.Expr(value=ast.BoolOp(op=ast.And(), values=[test, ast.Call() as call])):
                    then = ast.copy_location(ast.Expr(call), call)
                    self._block([then], (*arms, Arm(step, 0, test)), loops)
                case ast.For() | ast.AsyncFor():
                    self._assign(node.target, node.iter, step, Action.ITERATE)
                    self._block(node.body + node.orelse, arms, (*loops, step))
                case ast.While():
                    self._block(node.body, arms, (*loops, step))
                case ast.With() | ast.AsyncWith():
                    for item in node.items:
                        if item.optional_vars is not None:
                            self._assign(item.optional_vars, item.context_expr, step)
                    self._block(node.body, arms, loops)
                case ast.Try() | ast.TryStar():
                    self._block(node.body + node.orelse, arms, loops)
                    for way, handler in enumerate(node.handlers):
                        self._block(handler.body, (*arms, Arm(step, way, None)), loops)
                    self._block(node.finalbody, arms, loops)
                case ast.Match():
                    for way, case in enumerate(node.cases):
                        self._block(case.body, (*arms, Arm(step, way, None)), loops)
                case _:
                    self._simple(node, step)

    def _simple(self, node: ast.stmt, step: Step) -> None:
        match node:
            case ast.Assign():
                for target in node.targets:
                    self._assign(target, node.value, step)
                self._call(node.value, step, is_used=True)
            case ast.Expr():
                self._call(node.value, step, is_used=False)
            case ast.Return():
                self.returns.append(step)
                if isinstance(node.value, ast.Call) and not self._is_python:
                    self._call(node.value, step, is_used=False)
            case ast.AnnAssign() if node.value is not None:
                self._assign(node.target, node.value, step)
            case ast.AugAssign():
                self._add(node.target, Action.AUGMENT, step, node)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self._bind(node.name, Event(Action.DEFINE, step, node))
            case ast.Import() | ast.ImportFrom():
                for index, alias in enumerate(node.names):
                    name = alias.asname or alias.name.partition(".")[0]
                    self._bind(name, Event(Action.IMPORT, step, node, picks=(index,)))
            case Import():
                for name in node.names:
                    self._bind(name, Event(Action.IMPORT, step, node, picks=(name,)))
            case ast.Delete():
                for target in node.targets:
                    self._add(target, Action.DELETE, step, node)
            case ast.Global() | ast.Nonlocal():
                self._outer.update(node.names)

    def _bind(self, name: str, event: Event) -> None:
        self.own.add(name)
        self.events[name].append(event)

    def _walrus(self, test: ast.expr, step: Step) -> None:
        for bound in walruses(test):
            self._assign(bound.target, bound.value, step)

    def _assign(
        self, target: ast.AST, value: ast.expr, step: Step, action: Action = Action.ASSIGN
    ) -> None:
        for single, picks in picks_of(target):
            declares = self._is_python or isinstance(step.node, Declaration | ast.For)
            if isinstance(single, ast.Name) and declares:
                self.own.add(single.id)
            self._add(single, action, step, value, picks)

    def _add(
        self,
        target: ast.AST,
        action: Action,
        step: Step,
        node: ast.AST,
        picks: tuple[Pick, ...] = (),
    ) -> None:
        if (variable := variable_of(target)) is None:
            return
        name, keys = variable
        self.events[name].append(Event(action, step, node, keys, picks))
        is_text = action in (Action.ASSIGN, Action.AUGMENT) and keys[-1:] in TEXT_KEYS
        if is_text and self._is_the_system_message(name, step):
            finds_it = [event.step for event in self.events[name] if event.action is Action.ITERATE]
            once = step._replace(loops=tuple(loop for loop in step.loops if loop not in finds_it))
            for holder in self._holders(name, 3):
                self.events[holder].append(Event(action, once, node, (0, "content")))
        elif keys and action is not Action.CALL and (step.loops or "cache" in str(keys[-1])):
            for holder in self._holders(name, 3):
                self.events[holder].append(Event(Action.EDIT, step, target, keys))

    def _is_the_system_message(self, name: str, step: Step) -> bool:
        """By its name, by a test of its role, or since it is a history's first item."""
        origins = [event.node for event in self.events.get(name, ()) if event.replaces]
        tests: list[ast.AST] = [arm.test for arm in step.arms if arm.test and not arm.way]
        tests += [node for node in origins if dotted(node) == "next()"]
        words = (
            n.value for test in tests for n in expressions(test) if isinstance(n, ast.Constant)
        )
        return (
            any("sys" in holder for holder in (name, *self._holders(name, 1)))
            or "system" in words
            or any(
                isinstance(node, ast.Subscript)
                and key_of(node.slice) == 0
                and names.is_history(dotted(node.value))
                for node in origins
            )
        )

    def _holders(self, name: str, depth: int) -> set[str]:
        """The lists that the variable may be an item of."""
        origins = [event for event in self.events.get(name, ()) if event.replaces]
        if not depth or not origins or origins[-1].action not in (Action.ASSIGN, Action.ITERATE):
            return set()
        source = origins[-1].node
        if isinstance(source, ast.Dict | ast.List | ast.Constant):
            return set()
        mentions = (variable_of(inner) for inner in (source, *expressions(source)))
        direct = {mention[0] for mention in mentions if mention is not None} - {name, SELF}
        return direct.union(*(self._holders(holder, depth - 1) for holder in direct))

    def _call(self, node: ast.expr, step: Step, *, is_used: bool) -> None:
        node = node.value if isinstance(node, ast.Await) else node
        if isinstance(node, ast.Yield | ast.YieldFrom) and node.value is not None:
            method = "append" if isinstance(node, ast.Yield) else "extend"
            call = ast.Call(ast.Attribute(ast.Name(YIELDED), method), [node.value], [])
            self._bind(YIELDED, Event(Action.CALL, step, ast.copy_location(call, node)))
        if not isinstance(node, ast.Call):
            return
        for keyword in node.keywords if dotted(node.func) == "print" else ():
            if keyword.arg == "file":
                write = ast.Call(ast.Attribute(keyword.value, "write"), node.args, [])
                node = ast.copy_location(write, node)
        if dotted(node.func) == "Object.assign" and len(node.args) > 1 and not is_used:
            update = ast.Call(ast.Attribute(node.args[0], "update"), node.args[1:], [])
            node = ast.copy_location(update, node)
        if isinstance(node.func, ast.Attribute) and (not is_used or node.func.attr in REMOVERS):
            self._add(node.func.value, Action.CALL, step, node)
        given: list[tuple[Pick, ast.expr]] = [*enumerate(node.args)]
        given += [(keyword.arg, keyword.value) for keyword in node.keywords if keyword.arg]
        for pick, argument in () if is_used else given:
            if (variable := variable_of(argument)) is not None and not variable[1]:
                self.events[variable[0]].append(Event(Action.PASS, step, node, picks=(pick,)))


def _end(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


def _block_end(node: ast.AST) -> tuple[int, int] | None:
    if isinstance(node, ast.For):
        return _end(node)
    return node.block_end if isinstance(node, Declaration) else None


def _exits(block: list[ast.stmt]) -> bool:
    return bool(block) and isinstance(block[-1], ast.Return | ast.Raise | ast.Continue | ast.Break)
