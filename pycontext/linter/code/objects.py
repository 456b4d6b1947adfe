"""The attributes of the project's own classes."""

import ast
from collections.abc import Iterable, Iterator
from functools import partial

from pycontext.base.lazy_regex import regex
from pycontext.linter import names, volatile
from pycontext.linter.code import state, stores, variables
from pycontext.linter.code.callers import call_sites, is_unnamed
from pycontext.linter.code.entering import arguments_of, enter
from pycontext.linter.code.frames import Arguments, Class, Function, Instance, MethodCall, Place
from pycontext.linter.code.hints import is_service, typed
from pycontext.linter.code.pace import is_sender
from pycontext.linter.code.scope import Action
from pycontext.linter.languages.syntax import SELF, Definition, dotted, name_of
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.source import Span
from pycontext.linter.values import (
    Const,
    Lazy,
    Literal,
    Map,
    Seq,
    Spread,
    Text,
    Unknown,
    Value,
    followed,
    one_of,
    options_of,
    or_else,
    ready,
    searched,
)
from pycontext.linter.walks import move_span

MOST_BASES = 10
OFTEN_OVERRIDDEN = regex(r"(?i)prompt|instruction|section|context")
RETURNS_WORDS = regex(r"""return \(?\s*f?["'`]+\s*(?:[\w,.']+ ){4}""")
ADDS = regex(r"(?i)add|append|push|record|remember|store")
PRINTERS = ("__str__", "toString", "String")
DUMPS = ("model_dump", "dict", "_asdict")
INITIALISERS = ("__init__", "__post_init__", "model_post_init")


def lineage(kind: Class) -> list[Class]:
    """The class, its other halves in Go and Rust, and its bases."""
    if kind.lineage is None:
        found = kind.lineage = [kind]
        found += kind.frame.run.other_halves(kind)
        for known in found:
            if len(found) < MOST_BASES:
                bases = (b.value if isinstance(b, ast.Subscript) else b for b in known.node.bases)
                found += [base for base in map(known.outer.value, bases) if isinstance(base, Class)]
    return kind.lineage


def class_member(kinds: list[Class], name: str, cap: Changes) -> Value | None:
    """Looks a name up in the classes. `cap` applies to fields that are made per instance."""
    for kind in kinds:
        events = kind.frame.scope.events.get(name, ())
        nodes = (event.node for event in events if event.action is Action.DEFINE)
        methods = [Function(n, kind.end(cap), kind) for n in nodes if isinstance(n, Definition)]
        if methods:
            # An overloaded method's body comes last, and so does a property's setter.
            getters = [method for method in methods if "setter" not in method.decorators]
            return getters[-1] if getters else methods[0]
        if events:
            module = kind.frame.module
            is_shared = module.is_python and "default_factory" not in module.text_of(
                events[-1].step.node
            )
            return variables.replay(name, kind.end(Changes.PROCESS if is_shared else cap), None)
    return None


def class_attribute(kind: Class, name: str, place: Place, span: Span) -> Value:
    member = class_member(lineage(kind), name, Changes.PROCESS)
    if isinstance(member, Function) and "property" in member.decorators:
        return place.call(member, Arguments((), {}, span))
    if isinstance(member, Function) and (
        "classmethod" in member.decorators or not kind.frame.module.is_python
    ):
        return member.but(receiver=kind.any)
    return member or Unknown(f"{kind.node.name}.{name}", span)


def attribute(instance: Instance, name: str, place: Place, span: Span) -> Value:
    if name in instance.assigned:
        return instance.assigned[name]()
    if name == "__dict__":
        return as_record(instance, place, span)
    if name not in instance.memo:
        own = class_member([instance.kind], name, instance.cap)
        member = own or class_member(lineage(instance.kind)[1:], name, instance.cap)
        if is_also_a_field(instance, name):
            member = None
        if isinstance(member, Function):
            method = one_of([member.but(receiver=instance), *_overrides(instance, member)])
            is_property = any(decorator.endswith("property") for decorator in member.decorators)
            return place.call(method, Arguments((), {}, span)) if is_property else method
        instance.memo[name] = member or Unknown(f"{SELF}.{name}", span)
        instance.memo[name] = _field(instance, name, span)
    value = instance.memo[name]
    return _guessed(value, instance, name, place, span)


def printed(value: Value, place: Place, span: Span) -> Value:
    """An object's own way to become text, if it has one."""
    kinds = lineage(value.kind) if isinstance(value, Instance) else []
    for name in PRINTERS if kinds else ():
        if isinstance(method := class_member(kinds, name, place.cap), Function):
            return place.call(method.but(receiver=value), Arguments((), {}, span))
    return value


def as_record(instance: Instance, place: Place, span: Span) -> Map:
    """The fields that its classes declare."""
    nodes = (node for kind in lineage(instance.kind) for node in kind.node.body)
    fields = (dotted(node.target) for node in nodes if isinstance(node, ast.AnnAssign))
    return Map({f: Lazy(partial(attribute, instance, f, place, span)) for f in fields}, span)


def is_also_a_field(instance: Value, name: str) -> bool:
    """In Rust a field and its getter may have one name. The getter then stands for the field."""
    if not isinstance(instance, Instance) or instance.kind.frame.module.language != "rust":
        return False
    fields = (node for kind in lineage(instance.kind) for node in kind.node.body)
    return any(isinstance(node, ast.AnnAssign) and dotted(node.target) == name for node in fields)


@followed
def _guessed(value: Value, instance: Instance, name: str, place: Place, span: Span) -> Value:
    if not isinstance(value, Unknown) or not value.is_blank or value.is_item:
        return value
    path = f"{instance.path}.{name}"
    if (cause := place.frame.run.templates.known.cause(path, span)) is None:
        return value
    # An object's own state may have been set just once. Only a counter surely changes.
    is_settled = instance.path == SELF and cause.origin is not Origin.COUNTER
    return Unknown(path, span, [cause.at_most(instance.cap if is_settled else place.cap)])


def _overrides(instance: Instance, method: Function) -> list[Function]:
    """The subclasses' forms of a method that builds a prompt, or that is left to them."""
    name, module = name_of(method.node), method.outer.frame.module
    is_wording = OFTEN_OVERRIDDEN.search(name) or module.has(RETURNS_WORDS, method.node)
    if instance.arguments is not None or (module.scope_of(method.node).returns and not is_wording):
        return []
    return in_subclasses(instance, name)


def in_subclasses(instance: Instance, name: str) -> list[Function]:
    kinds = instance.kind.frame.run.subclasses(instance.kind, name)
    members = ((kind, class_member([kind], name, instance.cap)) for kind in kinds)
    return [m.but(receiver=kind.any) for kind, m in members if isinstance(m, Function)]


def _field(instance: Instance, name: str, span: Span) -> Value:
    def remember(value: Value) -> None:
        instance.memo[name] = value

    if instance.last_call is not None:
        return _after_call(instance.last_call, name, span)
    kinds, unknown = lineage(instance.kind), Unknown(f"{SELF}.{name}", span)
    declared = _declared(kinds, name, unknown)
    if instance.arguments is None and is_service(declared):
        return declared
    methods = list(_methods_changing(kinds, name, instance))
    starts = [method for method in methods if name_of(method.node) in INITIALISERS]
    value = _at_the_start(instance, name, kinds, starts)
    if _is_blank(value) and (instance.arguments is None or names.is_history(name)):
        value = Seq([Spread(unknown)], value.causes) if value.causes else declared
    elif declared is not unknown and isinstance(value, Unknown) and not value.changing:
        value = declared
    others = [method for method in methods if method not in starts]
    if names.is_history(name) and len(others) > 1:
        # If the project calls some of them, the rest are dead code or belong to its users.
        others = [method for method in others if _is_in_use(method)] or others
    if others and all(map(_is_dead, others)) and _starts_empty(value):
        return unknown.but(causes=(ValueCause(Origin.STORE, Changes.DEPLOYMENT, span),))

    def written(value: Value) -> Value:
        value = variables.changed_by(value, f"{SELF}.{name}", others, remember, is_past=True)
        if instance.cap < Changes.REQUEST and not value.changing and not names.is_history(name):
            inside = instance.kind.end(Changes.REQUEST)
            is_open = not isinstance(value, Instance | Text | Function) and name[0] not in "_#"
            if is_open and (cause := stores.of_field(name, instance.kind.node.name, inside)):
                return move_span(state.changed(value, name, cause), span)
        return value

    if isinstance(value, Instance) or names.is_history(name) or value.changing:
        return value if isinstance(value, Instance) else written(value)
    if not isinstance(value, Unknown) and not (others and state.is_label(value)):
        return written(value)
    shallow = value if isinstance(value, Unknown) else unknown
    return shallow.but(deeper=Lazy(partial(written, value)))


def _is_in_use(method: Function) -> bool:
    project, module = method.outer.frame.run.project, method.outer.frame.module
    is_called = call_sites(project, module, method.node, method.outer.frame.node)
    return bool(is_called) or not name_of(method.node) or is_sender(project, module, method.node)


def _starts_empty(value: Value) -> bool:
    return all(
        _is_blank(option)
        or (isinstance(option, Unknown) and option.is_blank and not names.is_history(option.path))
        for option in options_of(searched(value))
    )


def _is_dead(method: Function) -> bool:
    """It only fills a store, and no code names it. A handler is called without being named."""
    name, frame = name_of(method.node), method.outer.frame
    if not ADDS.match(name) or method.decorators or "tool" in name_of(frame.node).lower():
        return False
    return is_unnamed(frame.run.project, frame.module, name, rf"[.:\"']{name}\b")


def _declared(kinds: list[Class], name: str, unknown: Unknown) -> Value:
    for kind in kinds:
        for node in kind.node.body:
            if isinstance(node, ast.AnnAssign) and dotted(node.target) == name:
                return typed(unknown, node.annotation, kind.end(Changes.CONVERSATION))
    return unknown


def _after_call(call: MethodCall, name: str, span: Span) -> Value:
    """A field of a builder, once a method has run."""
    old = partial(attribute, call.before, name, call.place, span)
    method = class_member(lineage(call.before.kind), call.method, call.place.cap)
    if not isinstance(method, Function):
        return old()
    inside = enter(method.but(receiver=call.before), call.arguments, call.place.cap)
    inside.frame.caller = call.place
    if len(inside.callers()) > variables.DEEPEST_HELPER:
        return old()
    return or_else(call.ways, variables.own_field(name, inside, span), old())


def _at_the_start(
    instance: Instance, name: str, kinds: list[Class], starts: list[Function]
) -> Value:
    default = instance.memo[name]
    first = next((kind for kind in kinds if "__init__" in kind.frame.scope.events), None)
    if not any(name_of(start.node) == "__init__" for start in starts):
        default = _given_to_record(instance, name, default)
    if not starts:
        return default
    is_called = name_of(starts[0].node) == "__init__" and starts[0].owner is first
    inside = enter(starts[0], instance.arguments if is_called else None, instance.cap)
    return variables.replay(f"{SELF}.{name}", inside, ready(default))


def _given_to_record(instance: Instance, name: str, default: Value) -> Value:
    """A dataclass or a struct takes its fields by name, or in the order in which they stand."""
    kind, run = instance.kind, instance.kind.frame.run
    declared = [field for field in kind.node.body if isinstance(field, ast.AnnAssign)]
    fields = [dotted(field.target) for field in declared]

    def among(given: Iterable[Arguments]) -> Value:
        bound = (
            dict(zip(fields, one.positional, strict=False)) | {**one.keywords} for one in given
        )
        return one_of([thunks[name]() for thunks in bound if name in thunks] or [default])

    def from_callers() -> Value:
        return among(arguments_of(c.node, c.place.capped(instance.cap)) for c in run.calls_of(kind))

    if instance.arguments is not None:
        flags = (f for f in declared if dotted(f.annotation) == "bool")
        module = kind.frame.module
        is_zeroed = module.language in variables.PACKAGED and not module.has_any(["impl default"])
        if is_zeroed and name in (dotted(f.target) for f in flags):
            default = Const(False)  # What a literal leaves out is zero.
        return among([instance.arguments])
    is_open = isinstance(default, Unknown | Const) and name in fields and not names.is_history(name)
    if not is_open or default.changing or volatile.is_a_clock(default):
        return default
    return Unknown(f"{SELF}.{name}", kind.outer.span(kind.node)).but(deeper=Lazy(from_callers))


def _is_blank(value: Value) -> bool:
    """Whether it is an empty initial value that other code may fill. Zero starts a count."""
    return all(
        (isinstance(option, Const) and (option.value is None or option.value is False))
        or (isinstance(option, Literal) and not option.text)
        or (isinstance(option, Seq) and not option.items)
        for option in options_of(value)
    )


def _methods_changing(kinds: list[Class], name: str, instance: Instance) -> Iterator[Function]:
    for kind in kinds:
        module, scope = kind.frame.module, kind.frame.scope
        changing = scope.functions_on(module.lines_changing(f".{name}"))
        nodes = {node: step.node is node for step, node in changing}
        # TypeScript's constructor can declare a field among its parameters.
        starts = () if module.is_python else scope.events.get("__init__", ())
        for node in dict.fromkeys([*(event.node for event in starts), *nodes]):
            if isinstance(node, Definition):
                # One within a field's value, such as a tool's handler, is given no `self`.
                owner = kind if nodes.get(node, True) else None
                method = Function(node, kind.end(instance.cap), owner).but(receiver=instance)
                yield from variables.writers_in(method, f"{SELF}.{name}", Changes.REQUEST)
