"""Dispatches each expression to its module. Only what a prompt needs is evaluated."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pycontext.linter import operations
from pycontext.linter.code import (
    calls,
    containers,
    history,
    imports,
    objects,
    operators,
    positions,
    references,
    routes,
    stores,
    variables,
)
from pycontext.linter.code.frames import (
    Call,
    Class,
    Frame,
    Function,
    Instance,
    Namespace,
    Place,
)
from pycontext.linter.code.modules import Module
from pycontext.linter.code.project import Project
from pycontext.linter.code.statements import Level
from pycontext.linter.languages import syntax
from pycontext.linter.languages.syntax import SELF, dotted, key_of
from pycontext.linter.prompt import Changes
from pycontext.linter.source import Span
from pycontext.linter.templates.dialects import Templates
from pycontext.linter.values import (
    NOTHING,
    Const,
    Either,
    Literal,
    Map,
    Seq,
    Spread,
    Text,
    Unknown,
    Value,
    either,
    followed,
    for_each_option,
)
from pycontext.linter.walks import of_an_item

# No real prompt needs so many. It stops generated or tangled code from taking minutes.
MOST_NODES = 20_000
FEWEST_NODES = 200
DEEPEST = 120


class Evaluator:
    """One for each file, so that no result depends on which files were read before."""

    def __init__(
        self, project: Project, templates: Templates, reached: set[tuple[Path, int]]
    ) -> None:
        self.project = project
        self.templates = templates
        self.reached = reached
        self.nodes_left = MOST_NODES
        self.field = followed(self._field)
        self._depth = 0
        self.summaries: dict[object, Value] = {}
        """What each function returns, and what each parameter is given."""
        self._tops: dict[Path, Place] = {}
        self._kinds: dict[ast.AST, Class] = {}
        self._calls: dict[ast.AST, list[Call]] = {}
        self._numbers: dict[object, int] = {}

    # The modules that this one dispatches to reach each other through it.
    call = staticmethod(calls.call)
    printed = staticmethod(objects.printed)
    imported = staticmethod(imports.imported)
    in_package = staticmethod(references.in_package)
    subclasses = staticmethod(references.subclasses)
    other_halves = staticmethod(references.other_halves)

    @contextmanager
    def at_most(self, nodes: int) -> Iterator[None]:
        held_back = max(self.nodes_left - nodes, 0)
        self.nodes_left -= held_back
        yield
        self.nodes_left = max(self.nodes_left, 0) + held_back if held_back else self.nodes_left

    def renew(self) -> None:
        """Leaves a little for the next value, however much those before it took."""
        self.nodes_left = max(self.nodes_left, FEWEST_NODES)

    def number_of(self, *condition: object) -> int:
        return self._numbers.setdefault(condition, len(self._numbers) + 1)

    def kind(self, node: ast.ClassDef, outer: Place) -> Class:
        if node not in self._kinds:
            self._kinds[node] = Class(node, outer)
        return self._kinds[node]

    def calls_of(self, target: Function | Class) -> list[Call]:
        if target.node not in self._calls:
            self._calls[target.node] = []
            self._calls[target.node] = references.calls_of(target)
        return self._calls[target.node]

    def top(self, module: Module) -> Place:
        if module.file.path not in self._tops:
            frame = Frame(self, module, module.tree)
            self._tops[module.file.path] = Place(frame, frame.scope.end, Changes.PROCESS)
        return self._tops[module.file.path]

    def place_of(self, module: Module, levels: Sequence[Level]) -> Place:
        return routes.place_of(self.top(module), levels, is_anchor=False)

    def evaluate(self, node: ast.AST, place: Place) -> Value:
        self.nodes_left -= 1
        if self.nodes_left < 0 or self._depth > DEEPEST:
            return Unknown("", place.span(node))
        self._depth += 1
        try:
            value = self._evaluate(node, place)
        finally:
            self._depth -= 1
        is_settled = place.cap < Changes.RUN and isinstance(value, Unknown) and not value.is_settled
        return value.but(is_settled=True) if is_settled else value

    def _evaluate(self, node: ast.AST, place: Place) -> Value:
        match node:
            case ast.Name():
                return place.used(variables.look_up(node.id, place, place.span(node)), node)
            case ast.Constant(value=str() as text):
                return Literal(text, place.span(node))
            case ast.Constant():
                return NOTHING if node.value is None else Const(node.value)
            case ast.Attribute():
                return place.used(_attribute(node, place), node)
            case ast.Call():
                return calls.evaluate_call(node, place)
            case ast.JoinedStr():
                return Text([_piece(piece, place) for piece in node.values])
            case ast.Dict():
                place.reach(node)
                return _dict(node, place)
            case ast.Tuple():
                return Seq(map(place.value, node.elts))
            case ast.List():
                return Seq(map(place.piece, node.elts))
            case ast.Set():
                return containers.unordered(Seq(map(place.value, node.elts)), place.span(node))
            case ast.Starred():
                return Spread(containers.as_list(place.value(node.value)))
            case ast.Subscript():
                return place.used(_subscript(node, place), node)
            case ast.BinOp():
                return operators.binary(node, place)
            case ast.IfExp():
                return either(
                    ((place.way(node, way, node.test),), place.after_test(node.test).value(arm))
                    for way, arm in enumerate((node.body, node.orelse))
                    if not place.rules_out(node.test, way)
                )
            case ast.BoolOp() | ast.Compare() | ast.UnaryOp():
                return operators.logical(node, place)
            case ast.NamedExpr(target=ast.Name(id=syntax.ONCE)):
                return place.capped(Changes.CONVERSATION).value(node.value)
            case ast.Await() | ast.NamedExpr() | ast.YieldFrom():
                return place.value(node.value)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return operators.comprehension(node, node.generators, place)
            case ast.Lambda() | ast.FunctionDef():
                return Function(node, place)
        return Unknown("", place.span(node))

    def _field(self, value: Value, name: str, place: Place, span: Span) -> Value:
        match value:
            case Either():
                return for_each_option(value, lambda option: self.field(option, name, place, span))
            case Instance():
                return objects.attribute(value, name, place, span)
            case Class():
                return objects.class_attribute(value, name, place, span)
            case Namespace():
                return imports.exported(self.top(value.module), name, span)
            case Map() if name not in value.entries and name not in operations.MEASURES:
                sources = [rest for rest in value.rest if isinstance(rest, Unknown)]
                if not value.kind and not sources and not name.startswith("["):
                    is_open = value.rest or value.changing
                    return Unknown(name, span, of_an_item(value)) if is_open else NOTHING
                if sources:
                    return self.field(sources[0], name, place, span)
                value = Unknown(value.kind and f"{value.kind}()", span)
            case Seq() if name not in operations.MEASURES:
                if (made := containers.as_object(value)) is not value:
                    return self.field(made, name, place, span)
            case Unknown() if imports.is_package(value, place):
                if (own := imports.in_package(value, name, place)) is not None:
                    return own
        found = operations.field(value, name, span, self.templates.known)
        if isinstance(value, Unknown) and isinstance(found, Unknown) and not found.changing:
            return stores.in_a_context(found, value.path, name, place)
        if isinstance(value, Unknown) and not value.changing and found.changing:
            return found.but(causes=tuple(cause.at_most(place.cap) for cause in found.causes))
        return found


def _attribute(node: ast.Attribute, place: Place) -> Value:
    span = place.span(node)
    if isinstance(node.value, ast.Name) and node.value.id == SELF:
        return variables.own_field(node.attr, place, span)
    return place.field(place.value(node.value), node.attr, span)


def _piece(node: ast.expr, place: Place) -> Value:
    if not isinstance(node, ast.FormattedValue):
        return place.value(node)
    value = objects.printed(place.value(node.value), place, place.span(node))
    # A record is rarely printed whole. More likely it is not known which of its fields is meant.
    value = operations.serialise(value, is_guess=isinstance(value, Either))
    if node.format_spec is None:
        return value if isinstance(node.value, ast.IfExp) else place.joined(value, node.value)
    return operations.apply("format", value, [place.value(node.format_spec)], place.span(node))


def _dict(node: ast.Dict, place: Place) -> Value:
    span = place.span(node)
    parts = [
        place.value(value) if key is None else Map({str(key_of(key)): place.later(value)}, span)
        for key, value in zip(node.keys, node.values, strict=True)
    ]
    return containers.merge(parts, span)


def _subscript(node: ast.Subscript, place: Place) -> Value:
    subject, key, span = place.value(node.value), key_of(node.slice), place.span(node)
    if isinstance(key, ast.Slice) and key.step is not None and key_of(key.step) == -1:
        return operations.apply("reverse", subject, [], span)
    if isinstance(key, ast.Slice):
        return history.slice_value(subject, *place.ends(key), place, span)
    if isinstance(key, int):
        return positions.picked(subject, Const(key), span) or containers.nth(subject, key, span)
    if (kept := stores.of_key(dotted(node.value), key, place, span)) is not None:
        return kept
    if not key.startswith("[") or subject.get(key) is not None:
        return place.field(subject, key, span)
    index = place.value(node.slice)
    if isinstance(index, Literal) and subject.get(index.text) is not None:
        return place.field(subject, index.text, span)
    if isinstance(index, positions.FromEnd) and (at := positions.picked(subject, index, span)):
        return at
    if isinstance(subject, Unknown) and not index.changing:
        return containers.nth(subject, 0, span).but(span=span)
    return containers.item_by_key(subject, index, span)
