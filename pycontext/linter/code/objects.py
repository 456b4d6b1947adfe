"""The attributes of the project's own classes."""

import ast
from collections.abc import Iterator

from pycontext.linter import names
from pycontext.linter.code import variables
from pycontext.linter.code.frames import Arguments, Class, Function, Instance, Place
from pycontext.linter.code.scope import Action
from pycontext.linter.code.syntax import SELF, Definition, dotted
from pycontext.linter.prompt import Changes
from pycontext.linter.source import Span
from pycontext.linter.values import Const, Literal, Seq, Unknown, Value, options_of

MOST_BASES = 6
INITIALISERS = ("__init__", "__post_init__", "model_post_init")


def lineage(kind: Class) -> list[Class]:
    found = [kind]
    for each in found:
        assert each.frame.outer is not None
        bases = (b.value if isinstance(b, ast.Subscript) else b for b in each.node.bases)
        values = [each.frame.outer.value(base) for base in bases] if len(found) < MOST_BASES else []
        found += [base for base in values if isinstance(base, Class)]
    return found


def decorators(function: Function) -> list[str]:
    listed = getattr(function.node, "decorator_list", ())
    return [dotted(each).removesuffix("()").rpartition(".")[2] for each in listed]


def class_member(kinds: list[Class], name: str, cap: Changes) -> Value | None:
    for kind in kinds:
        events = kind.frame.scope.events.get(name, ())
        if definitions := [each.node for each in events if each.action is Action.DEFINE]:
            # A property's setter comes after it, and an overloaded method's body last.
            real = [
                n
                for n in definitions
                if "setter" not in str(list(map(dotted, getattr(n, "decorator_list", ()))))
            ]
            node = (real or definitions)[-1]
            place = Place(kind.frame, kind.frame.scope.end, cap)
            if isinstance(node, Definition):
                return Function(node, place, kind)
        if events:
            is_shared = (
                kind.frame.module.is_python
                and "default_factory" not in kind.frame.module.text_of(events[-1].step.node)
            )
            place = Place(kind.frame, kind.frame.scope.end, Changes.PROCESS if is_shared else cap)
            return variables.replayed(name, place, None)
    return None


def bound(member: Value, instance: Instance, place: Place, span: Span) -> Value:
    if not isinstance(member, Function):
        return member
    method = member.but(receiver=instance)
    if not any(each.endswith("property") for each in decorators(member)):
        return method
    return place.frame.run.call(method, Arguments((), {}, span), place)


def attribute(instance: Instance, name: str, place: Place, span: Span) -> Value:
    if name in instance.assigned:
        return instance.assigned[name]()
    if name in instance.memo:
        return instance.memo[name]
    own = class_member([instance.kind], name, instance.cap)
    kinds = [instance.kind] if isinstance(own, Function) else lineage(instance.kind)
    member = own or class_member(kinds[1:], name, instance.cap)
    if isinstance(member, Function):
        return bound(member, instance, place, span)
    variable = f"{SELF}.{name}"
    unknown = _unknown(instance, name, place, span)
    instance.memo[name] = value = member or unknown
    methods = list(_methods_touching(kinds, name, instance))
    starts = [each for each in methods if getattr(each.node, "name", "") in INITIALISERS]
    for start in starts[:1]:
        is_own = getattr(start.node, "name", "") == "__init__" and start.owner is _initialiser(
            kinds
        )
        inside = place.frame.run.enter(start, instance.arguments if is_own else None, instance.cap)
        value = variables.replayed(variable, inside, lambda: instance.memo[name])
    if not starts:
        value = instance.get(name) or _positional(instance, name) or value
    if (
        _is_blank(value)
        and (instance.arguments is None or names.is_history(name))
        and not _is_counted(value)
    ):
        value = (
            unknown
            if not isinstance(value, Seq) or not value.causes
            else Seq([*value.items, _spread(unknown)], value.causes)
        )
    others = [each for each in methods if each not in starts]
    instance.memo[name] = variables.changed_by(
        value, variable, others, instance.memo, name, is_past=True
    )
    return instance.memo[name]


def _spread(value: Value) -> Value:
    from pycontext.linter.values import Spread

    return Spread(value)


def _initialiser(kinds: list[Class]) -> Class | None:
    return next((kind for kind in kinds if "__init__" in kind.frame.scope.events), None)


def _positional(instance: Instance, name: str) -> Value | None:
    """A dataclass takes its fields in the order in which they are written."""
    fields = [
        dotted(each.target) for each in instance.kind.node.body if isinstance(each, ast.AnnAssign)
    ]
    given = dict(
        zip(fields, instance.arguments.positional if instance.arguments else (), strict=False)
    )
    return given[name]() if name in given else None


def _unknown(instance: Instance, name: str, place: Place, span: Span) -> Value:
    path = f"{instance.path}.{name}"
    cause = place.frame.run.templates.known.cause(path, span)
    # An object's state may have been set just for this call, or once. Only a number surely moves.
    cap = (
        Changes.REQUEST
        if instance.path != SELF or (cause and cause.origin.name == "COUNTER")
        else instance.cap
    )
    return Unknown(path, span, [] if cause is None else [cause.at_most(cap)])


def _is_counted(value: Value) -> bool:
    return isinstance(value, Const) and type(value.value) is int


def _is_blank(value: Value) -> bool:
    """A start that code out of sight may fill."""
    return all(
        (isinstance(each, Const) and not each.value)
        or (isinstance(each, Literal) and not each.text)
        or (isinstance(each, Seq) and not each.items)
        for each in options_of(value)
    )


def _methods_touching(kinds: list[Class], name: str, instance: Instance) -> Iterator[Function]:
    for kind in kinds:
        lines = kind.frame.module.lines_changing(f".{name}")
        place = Place(kind.frame, kind.frame.scope.end, instance.cap)
        for node in kind.node.body:
            is_start = getattr(node, "name", "") == "__init__" and not kind.frame.module.is_python
            if isinstance(node, Definition) and (
                any(node.lineno <= line <= (node.end_lineno or 0) for line in lines)
                or (is_start and f"{SELF}.{name}" in kind.frame.module.scope_of(node).events)
            ):
                method = Function(node, place, kind)
                method.receiver = instance
                yield method
                if kind.frame.module.scope_of(node).functions:
                    inside = kind.frame.run.enter(method, None, Changes.REQUEST)
                    inner = variables.functions_changing(f"{SELF}.{name}", inside)
                    yield from (each for _, each in inner)
