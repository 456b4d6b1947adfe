"""Expressions and calls. Only what a prompt depends on is evaluated."""

import ast
import re
from collections.abc import Sequence

from pycontext.linter import clocks, names, operations
from pycontext.linter.code import history, library, objects, variables
from pycontext.linter.code.frames import (
    Arguments,
    Class,
    Frame,
    Function,
    Instance,
    Namespace,
    Place,
)
from pycontext.linter.code.modules import Module, Project
from pycontext.linter.code.mutations import added, as_items, is_list
from pycontext.linter.code.scope import YIELDED, picks_of
from pycontext.linter.code.syntax import SELF, Import, dotted, key_of, name_of
from pycontext.linter.prompt import Cause, Changes, Origin
from pycontext.linter.source import Span
from pycontext.linter.templates.dialects import Templates
from pycontext.linter.values import (
    NOTHING,
    Const,
    Either,
    Lazy,
    Literal,
    Map,
    Seq,
    Spread,
    Template,
    Text,
    Thunk,
    Unknown,
    Value,
    causes_of,
    either,
    for_each_option,
    moved,
    one_of,
    only_if,
    options_of,
    ready,
    without,
)
from pycontext.linter.volatile import LISTS_FILES, cause_of_call, may_be_volatile, of_listing

MOST_NODES = 1200
DEEPEST_CALL = 8
BUILDS_A_PROMPT = re.compile(r"prompt|message|instruction|tool|template", re.IGNORECASE)
Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class Evaluator:
    """One for each prompt, so that no result depends on which files were read before."""

    def __init__(self, project: Project, templates: Templates, visited: set[ast.AST]) -> None:
        self.templates = templates
        self.visited = visited
        self.senders: dict[ast.AST, Frame] = {}
        self.nodes_used = 0
        self._project = project
        self._tops: dict[object, Place] = {}
        self.nodes_left = MOST_NODES

    def top(self, module: Module) -> Place:
        if module.file.path not in self._tops:
            frame = Frame(self, module, module.tree)
            self._tops[module.file.path] = Place(frame, frame.scope.end, Changes.PROCESS)
        return self._tops[module.file.path]

    def evaluate(self, node: ast.AST, place: Place) -> Value:
        self.nodes_left -= 1
        self.nodes_used += 1
        if self.nodes_left < 0:
            return Unknown("", place.span(node))
        match node:
            case ast.Name():
                span = place.span(node)
                value = variables.look_up(node.id, place, span)
                # What a wrapper only hands on is its caller's to fix.
                frame = place.frame
                is_handed_on = frame.caller and frame.anchor and node.id in frame.arguments
                is_seen = is_handed_on and any(
                    not c.is_guess for c in causes_of(value, into_maps=False)
                )
                return value if is_seen else moved(value, span)
            case ast.Constant():
                is_text = isinstance(node.value, str)
                return (
                    Literal(str(node.value), place.span(node))
                    if is_text
                    else NOTHING
                    if node.value is None
                    else Const(node.value)
                )
            case ast.Attribute():
                return self._attribute(node, place)
            case ast.Call():
                self.visited.add(node)
                return self._call(node, place)
            case ast.JoinedStr():
                return self._formatted(node, place)
            case ast.Dict():
                self.visited.add(node)
                return self._dict(node, place)
            case ast.List() | ast.Tuple():
                return Seq([place.value(each) for each in node.elts])
            case ast.Set():
                items = Seq([place.value(each) for each in node.elts])
                return library.unordered(items, Arguments((), {}, place.span(node)), place)
            case ast.Starred():
                return Spread(library.listed(place.value(node.value)))
            case ast.Subscript():
                return self._subscript(node, place)
            case ast.BinOp():
                return self._binary(node, place)
            case ast.IfExp():
                arms = enumerate((node.body, node.orelse))
                live = [(i, arm) for i, arm in arms if not variables.is_false(node.test, i, place)]
                return either(
                    ((place.way(node, i, node.test),), place.value(arm)) for i, arm in live
                )
            case ast.BoolOp() | ast.Compare() | ast.UnaryOp():
                return self._logic(node, place)
            case ast.Await() | ast.NamedExpr():
                return place.value(node.value)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node, node.generators, place)
            case ast.Lambda() | ast.FunctionDef():
                return Function(node, place)
        return Unknown("", place.span(node))

    def _attribute(self, node: ast.Attribute, place: Place) -> Value:
        span = place.span(node)

        def stored() -> Value:
            return self.field(place.value(node.value), node.attr, place, span)

        variable = f"{SELF}.{node.attr}"
        if dotted(node.value) == SELF and variable in place.locals:
            value = place.locals[variable]()
        elif dotted(node.value) == SELF and variable in place.frame.scope.events:
            value = variables.replayed(variable, place, stored)
        else:
            value = stored()
        return moved(value, span)

    def field(self, value: Value, name: str, place: Place, span: Span) -> Value:
        match value:
            case Either():
                return for_each_option(value, lambda option: self.field(option, name, place, span))
            case Instance():
                return objects.attribute(value, name, place, span)
            case Class():
                member = objects.class_member(objects.lineage(value), name, Changes.PROCESS)
                if isinstance(member, Function) and (
                    "classmethod" in objects.decorators(member)
                    or not member.outer.frame.module.is_python
                ):
                    return member.but(receiver=Instance(value, SELF, None, Changes.CONVERSATION))
                return member or Unknown(f"{value.node.name}.{name}", span)
            case Namespace():
                return self._exported(value.module, name, span)
            case Map() if name not in value.entries and name not in operations.MEASURES:
                kind = getattr(value, "kind", "")
                sources = [each for each in value.rest if isinstance(each, Unknown)]
                if not kind and not sources and not name.startswith("["):
                    return NOTHING if not value.rest else Unknown(name, span)
                value = sources[0] if sources else Unknown(f"{kind}()" if kind else "", span)
        found = operations.field(value, name, span, self.templates.known)
        if name == "length" and isinstance(found, Unknown):
            found = found.but(path="len()")
        if (
            isinstance(value, Unknown)
            and isinstance(found, Unknown)
            and found.causes
            and not value.causes
        ):
            return found.but(causes=tuple(cause.at_most(place.cap) for cause in found.causes))
        return found

    def _exported(self, module: Module, name: str, span: Span) -> Value:
        top, path = self.top(module), module.file.path
        if name not in top.frame.scope.own and path.name == "__init__.py":
            inner = self._project.imported(self._project.python_module(path.parent, name, 1))
            if inner is not None:
                return Namespace(inner)
        own = top.frame.scope.own
        if name not in own and "exports" in own:
            return self.field(variables.look_up("exports", top, span), name, top, span)
        return variables.look_up(name, top, span, from_inside=True)

    def imported(self, node: ast.AST, pick: str | int, place: Place) -> Value:
        folder, span = place.frame.module.file.path.parent, place.span(node)
        if isinstance(node, Import):
            return self._script(node.source, node.names[str(pick)].strip("*"), place, span)
        assert isinstance(node, ast.Import | ast.ImportFrom)
        alias = node.names[pick if isinstance(pick, int) else 0]
        find = self._project.python_module
        if isinstance(node, ast.Import):
            path = alias.name if alias.asname else alias.name.partition(".")[0]
            module = self._project.imported(find(folder, path, 0))
            return Namespace(module) if module else Unknown(path, span).but(is_import=True)
        path = f"{node.module or ''}.{alias.name}".strip(".")
        if (module := self._project.imported(find(folder, path, node.level))) is not None:
            return Namespace(module)
        if (module := self._project.imported(find(folder, node.module or "", node.level))) is None:
            return Unknown(path, span).but(is_import=True)
        return Namespace(module) if alias.name == "*" else self._exported(module, alias.name, span)

    def _script(self, source: str, name: str, place: Place, span: Span) -> Value:
        file = place.frame.module.file
        module = self._project.imported(self._project.script(file.path.parent, source))
        if module is not None:
            is_whole = not name or (
                name == "default" and name not in self.top(module).frame.scope.own
            )
            return Namespace(module) if is_whole else self._exported(module, name, span)
        if re.search(r"\.(?:md|txt|hbs|j2|njk|prompt)\b", source):
            given = [ready(Literal(source.partition("?")[0], span))]
            return library.document(Arguments(given, {}, span), NOTHING, place)
        package = source.removeprefix("node:").removesuffix("/promises")
        path = package if name in ("", "default") else f"{package}.{name}"
        return Unknown(path, span).but(is_import=True)

    def _formatted(self, node: ast.JoinedStr, place: Place) -> Value:
        items = []
        for piece in node.values:
            if not isinstance(piece, ast.FormattedValue):
                items.append(place.value(piece))
                continue
            value = operations.serialised(place.value(piece.value))
            if piece.format_spec is not None:
                value = operations.applied(
                    "format", value, [place.value(piece.format_spec)], place.span(piece)
                )
            items.append(value)
        return Text(items)

    def _dict(self, node: ast.Dict, place: Place) -> Value:
        span = place.span(node)
        parts: list[Value] = []
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                parts.append(place.value(value))
            else:
                parts.append(Map({str(key_of(key)): self._entry(key, value, place)}, span))
        return library.merged(parts, Arguments((), {}, span))

    def _entry(self, key: ast.expr, value: ast.expr, place: Place) -> Thunk:
        return place.later(value)

    def _subscript(self, node: ast.Subscript, place: Place) -> Value:
        subject, key, span = place.value(node.value), key_of(node.slice), place.span(node)
        if isinstance(key, ast.Slice):
            start, stop = (
                NOTHING if end is None else place.value(end) for end in (key.lower, key.upper)
            )
            return history.sliced(subject, start, stop, place, span)
        if isinstance(key, int):
            return variables.picked(subject, [key], place, span)
        if not key.startswith("[") or subject.get(key) is not None:
            return self.field(subject, key, place, span)
        index = place.value(node.slice)
        if isinstance(index, Literal) and subject.get(index.text) is not None:
            return self.field(subject, index.text, place, span)
        if isinstance(subject, Unknown) and not index.causes:
            return subject.but(path=f"{subject.path}.[]", span=span)
        return library.item_by_key(subject, index, Arguments((), {}, span))

    def _binary(self, node: ast.BinOp, place: Place) -> Value:
        left, right, span = place.value(node.left), place.value(node.right), place.span(node)
        arguments = Arguments((), {}, span)
        is_python = place.frame.module.is_python
        has_text = any(
            isinstance(o, Literal | Text | Template)
            for each in (left, right)
            for o in options_of(each)
        )
        is_set = any(cause.origin is Origin.UNORDERED for cause in (*left.causes, *right.causes))
        is_keys = "keys()" in dotted(node.left) + dotted(node.right)
        match node.op:
            case ast.Add() if has_text or is_list(left) or is_list(right):
                return added(left, right)
            case ast.Mod() if has_text and is_python:
                given = (
                    [ready(each) for each in right.items]
                    if isinstance(node.right, ast.Tuple) and isinstance(right, Seq)
                    else [ready(right)]
                )
                return library.rendered(left, Arguments(given, {}, span), place, "percents")
            case ast.Div() if has_text:
                pieces = Text([left, right])
                return Unknown("path", span).but(pieces=pieces)
            case ast.BitOr() | ast.BitAnd() | ast.Sub() | ast.BitXor() if is_python and (
                is_set or is_keys
            ):
                kept = as_items(left)
                return (
                    kept
                    if kept.causes
                    else library.unordered(Seq([Spread(left), Spread(right)]), arguments, place)
                )
            case ast.BitOr() if library.has_template(right) and isinstance(left, Map):
                return library.filled(right, dict(left.entries), place)
            case ast.BitOr():
                if isinstance(left, Map) and not hasattr(left, "kind"):
                    return library.merged([left, right], arguments)
                return right if library.has_template(right) else left
            case ast.Mult() if has_text:
                return left
        return self._arithmetic(node, left, right, span)

    def _arithmetic(self, node: ast.BinOp, left: Value, right: Value, span: Span) -> Value:
        one, other = getattr(left, "value", None), getattr(right, "value", None)
        if isinstance(one, int) and isinstance(other, int) and max(abs(one), abs(other)) < 1 << 30:
            results = {ast.Add: one + other, ast.Sub: one - other, ast.Mult: one * other}
            return Const(results.get(type(node.op), one // (other or 1)))
        causes = causes_of(left, right)
        is_rounded = any(isinstance(side, history.Stride) for side in (left, right))
        if is_rounded or isinstance(node.op, ast.FloorDiv | ast.Mod | ast.Div):
            return history.Stride(
                "",
                span,
                (
                    c
                    for c in causes
                    if c.origin is not Origin.COUNTER or not isinstance(node.op, ast.FloorDiv)
                ),
            )
        if isinstance(right, history.FromEnd) and isinstance(node.op, ast.Add):
            return right
        if isinstance(left, history.FromEnd):
            return (
                history.from_end(Unknown("", span), span)
                if isinstance(node.op, ast.Sub | ast.Mult)
                else left
            )
        if isinstance(node.op, ast.Sub) and isinstance(left, Unknown) and left.path == "len()":
            return history.from_end(right, span).but(causes=causes)
        if (
            isinstance(node.op, ast.Add)
            and not isinstance(right, Const)
            and not isinstance(left, Const)
            and not causes
        ):
            is_history = any(
                isinstance(side, Unknown) and names.is_history(side.path) for side in (left, right)
            )
            return Seq([Spread(left), Spread(right)]) if is_history else Text([left, right])
        if (
            isinstance(node.op, ast.Add)
            and not isinstance(right, Const)
            and not isinstance(left, Const)
            and not any(c.origin in (Origin.COUNTER,) for c in causes)
            and "delta" not in dotted(node.right).lower()
        ):
            return Seq([Spread(left), Spread(right)])
        is_nudged = isinstance(node.op, ast.Add | ast.Sub) and isinstance(right, Const)
        return Unknown(left.path if is_nudged and isinstance(left, Unknown) else "", span, causes)

    def _logic(self, node: ast.BoolOp | ast.Compare | ast.UnaryOp, place: Place) -> Value:
        span = place.span(node)
        if isinstance(node, ast.UnaryOp):
            operand = place.value(node.operand)
            return history.from_end(operand, span) if isinstance(node.op, ast.USub) else operand
        if isinstance(node, ast.Compare):
            sides = [place.value(each) for each in (node.left, *node.comparators)]
            if any(isinstance(side, Const) and not side.value for side in sides) and not isinstance(
                node.ops[0], ast.Eq | ast.Gt
            ):
                return Unknown("?", span)
        else:
            sides = [place.value(each) for each in node.values]
            tests = [
                each for each in sides if isinstance(each, Unknown) and each.path.endswith("?")
            ]
            if (
                isinstance(node.op, ast.And)
                and sides[-1] not in tests
                and not (tests and isinstance(sides[-1], Unknown))
            ):
                return only_if((place.way(node, 0, node.values[0]),), sides[-1])
            if not tests:
                # An id that is made up only where one is missing says little of the usual case.
                return one_of([sides[0], *(without(each, Origin.RANDOM) for each in sides[1:])])
            sides = list(tests)
        if ages := [side for side in sides if history.tells_age(side)]:
            return ages[0].but(path="?", causes=())
        plain = [side for side in sides if not isinstance(side, Map | Seq) or side.causes]
        is_of_role = isinstance(node, ast.Compare) and dotted(node.left).endswith("role")
        path = "role?" if is_of_role else "?"
        test = operations.derived(path, span, *plain)
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.NotEq):
            # A counter equals a number on one turn only.
            test.causes = tuple(
                c._replace(is_guess=True) if c.origin is Origin.COUNTER else c for c in test.causes
            )
        return without(test, Origin.UNORDERED)

    def _comprehension(
        self, node: Comprehension, loops: Sequence[ast.comprehension], place: Place
    ) -> Value:
        loop, span = loops[0], place.span(node)
        over = library.listed(place.value(loop.iter))
        own = {
            dotted(target): Lazy(
                lambda picks=picks: variables.item_of(loop.iter, picks, place, is_calling=False)
            )  # type: ignore[misc]
            for target, picks in picks_of(loop.target)
        }
        inside = place._replace(locals={**place.locals, **own})
        blind = place._replace(
            locals={**place.locals, **dict.fromkeys(own, ready(Unknown("[]", span)))}
        )
        for test in loop.ifs:
            over = library.kept_if(over, blind.value(test), place)
        result = node.value if isinstance(node, ast.DictComp) else node.elt
        if len(loops) > 1:
            made: Value = history.mapped(
                Spread(self._comprehension(node, loops[1:], inside)), over, place, node
            )
        elif (isinstance(result, ast.Name) and result.id in own) or history.is_plain_copy(
            over, place
        ):
            made = over
        else:
            made = history.mapped(inside.value(result), over, place, node)
        if isinstance(node, ast.SetComp):
            return library.unordered(as_items(made), Arguments((), {}, span), place)
        return (
            Map({}, span, [made])
            if isinstance(node, ast.DictComp)
            else made
            if made is over
            else Seq([made])
        )

    def arguments_of(self, node: ast.Call, place: Place) -> Arguments:
        keywords: dict[str, Thunk] = {}
        is_complete = not any(isinstance(each, ast.Starred) for each in node.args)
        for each in node.keywords:
            if each.arg is not None:
                keywords[each.arg] = place.later(each.value)
            else:
                spread = library.merged(
                    [place.value(each.value)], Arguments((), {}, place.span(node))
                )
                keywords |= spread.entries
                is_complete &= not spread.rest
        return Arguments(
            [place.later(each) for each in node.args],
            keywords,
            place.span(node),
            is_complete,
            [dotted(each) for each in node.args[:2]],
        )

    def _call(self, node: ast.Call, place: Place) -> Value:
        arguments, spelt = self.arguments_of(node, place), dotted(node.func)
        if (declared := self.templates.known.declared(spelt, arguments.span)) is not None:
            return Unknown(f"{spelt}()", arguments.span, [declared.at_most(place.cap)])
        if spelt == "require" and isinstance(source := arguments.at(0), Literal):
            return self._script(source.text, "", place, arguments.span)
        if (made := library.sdk_value(spelt, arguments, place)) is not None:
            return made
        if not isinstance(node.func, ast.Attribute):
            return self.call(place.value(node.func), arguments, place)
        name, owner = node.func.attr, place.frame.owner
        if dotted(node.func.value) in ("super", "super()") and owner is not None:
            member = objects.class_member(objects.lineage(owner)[1:], name, place.cap)
            inherited = (
                member.but(receiver=place.value(ast.Name(SELF)))
                if isinstance(member, Function)
                else None
            )
            return self.call(
                inherited or Unknown(f"super.{name}", arguments.span), arguments, place
            )
        subject = place.value(node.func.value)
        options = list(options_of(subject))
        if not any(
            isinstance(each, Instance | Class | Namespace | Unknown | Map) for each in options
        ):
            return library.method(subject, name, arguments, place)
        return for_each_option(
            subject, lambda option: self._method(option, name, spelt, arguments, place)
        )

    def _method(
        self, subject: Value, name: str, spelt: str, arguments: Arguments, place: Place
    ) -> Value:
        span = arguments.span
        if isinstance(subject, Instance | Class | Namespace) or subject.get(name) is not None:
            callee = self.field(subject, name, place, span)
            return self.call(callee, arguments, place, spelt)
        if isinstance(subject, Map) and getattr(subject, "kind", "").endswith("DateTimeFormat"):
            return library.intl_formatted(subject, name, arguments)
        if isinstance(subject, Map) and (kind := getattr(subject, "kind", "")):
            subject = Unknown(f"{kind}()", span)
        if isinstance(subject, Unknown) and not any(not cause.is_guess for cause in subject.causes):
            for path in dict.fromkeys((f"{subject.path}.{name}", spelt)):
                if (value := self._volatile(path, arguments, place)) is not None:
                    return value
        return self._with_name(library.method(subject, name, arguments, place), spelt, place)

    def _volatile(self, path: str, arguments: Arguments, place: Place) -> Value | None:
        if not may_be_volatile(path):
            return None
        values = arguments.values()
        if (cause := cause_of_call(path, values, arguments.span)) is None:
            return None
        if LISTS_FILES.fullmatch(path):
            cause = of_listing(cause, place.cap)
        value = Unknown(f"{path}()", arguments.span, [cause.at_most(place.cap)])
        is_formatted = path.endswith("strftime")
        return (
            clocks.coarsened(value, clocks.precision("format", values)) if is_formatted else value
        )

    def _with_name(self, value: Value, spelt: str, place: Place) -> Value:
        """`get_current_time()` says what it gives, even from out of sight."""
        if isinstance(value, Unknown) and not value.causes and value.path.endswith("()"):
            cause = self.templates.known.cause(spelt.rpartition(".")[2], value.span)
            if cause is not None and (cause.origin is not Origin.INPUT or "get" in spelt):
                return value.but(causes=(cause.at_most(place.cap),))
        return value

    def call(self, callee: Value, arguments: Arguments, place: Place, spelt: str = "") -> Value:
        match callee:
            case Either():
                return for_each_option(
                    callee, lambda each: self.call(each, arguments, place, spelt)
                )
            case Function():
                result = self._returned(callee, arguments, place)
                name = name_of(callee.node)
                if BUILDS_A_PROMPT.search(name) or not name:
                    return result
                looked_up = self._volatile(spelt or name, arguments, place)
                if looked_up is None or any(
                    cause.origin is not Origin.INPUT and not cause.is_guess
                    for cause in causes_of(result)
                ):
                    return self._with_name(result, name, place)
                return looked_up
            case Class():
                # Only where the call is seen is it known that the object is made anew for it.
                cap = place.cap if self.senders else min(place.cap, Changes.CONVERSATION)
                return Instance(callee, callee.node.name, arguments, cap)
            case Unknown():
                made = library.sdk_value(callee.path, arguments, place) or self._volatile(
                    callee.path, arguments, place
                )
                if made is None and callee.is_document:
                    return library.rendered(callee, arguments, place, None)
                return made or self._with_name(
                    library.function(callee.path, arguments, place), callee.path, place
                )
            case _ if library.has_template(callee):
                return library.rendered(callee, arguments, place, None)
        return callee if isinstance(callee, Literal) else Unknown("", arguments.span)

    def _returned(self, function: Function, arguments: Arguments, place: Place) -> Value:
        callers = place.callers()
        if len(callers) > DEEPEST_CALL or any(each.frame.node is function.node for each in callers):
            return Unknown(f"{name_of(function.node)}()", arguments.span)
        self.visited.add(function.node)
        inside = self.enter(function, arguments, place.cap)
        inside.frame.caller = place
        if YIELDED in inside.frame.scope.events:
            return variables.replayed(YIELDED, inside, None)
        options = [
            (inside.ways(step.arms), inside.at(step).value(step.node.value))
            for step in inside.frame.scope.returns
            if isinstance(step.node, ast.Return)
            and step.node.value
            and not variables.is_ruled_out(step, inside)
        ]
        if not options:
            return Unknown(f"{name_of(function.node)}()", arguments.span)
        return moved(either(options), arguments.span)

    def enter(self, function: Function, arguments: Arguments | None, cap: Changes) -> Place:
        """The end of its body. Without `arguments`, only their names and types are known."""
        node, module = function.node, function.outer.frame.module
        frame = Frame(
            self, module, node, function.outer, owner=function.owner or function.outer.frame.owner
        )
        decorators = objects.decorators(function)
        if "cached_property" in decorators:
            cap = min(cap, Changes.CONVERSATION)
        elif any(each in ("cache", "lru_cache") for each in decorators):
            cap = min(cap, Changes.CONVERSATION if node.args.args else Changes.PROCESS)
        place = Place(frame, frame.scope.end, cap)
        listed = [*node.args.posonlyargs, *node.args.args]
        defaults = dict(zip(reversed(listed), reversed(node.args.defaults), strict=False))
        defaults |= zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)  # type: ignore[arg-type]
        if function.owner is not None and listed and "staticmethod" not in decorators:
            receiver = function.receiver or Instance(
                function.owner, SELF, None, Changes.CONVERSATION
            )
            frame.arguments[listed.pop(0).arg] = ready(receiver)
        given = (
            dict(zip((each.arg for each in listed), arguments.positional, strict=False))
            if arguments
            else {}
        )
        keywords = dict(arguments.keywords) if arguments else {}
        for parameter in (*listed, *node.args.kwonlyargs):
            thunk = given.get(parameter.arg) or keywords.pop(parameter.arg, None)
            default = defaults.get(parameter)
            if thunk is None and arguments is not None and arguments.is_complete:
                thunk = (
                    ready(NOTHING)
                    if default is None
                    else (function.outer if module.is_python else place).later(default)
                )
            frame.arguments[parameter.arg] = self._parameter(parameter, thunk, default, place)
        for parameter, thunks in ((node.args.vararg, None), (node.args.kwarg, keywords)):
            if parameter is not None:
                unseen = Unknown(parameter.arg, module.span_of(parameter))
                if arguments is None:
                    frame.arguments[parameter.arg] = ready(unseen)
                elif thunks is None:
                    frame.arguments[parameter.arg] = Lazy(
                        lambda: Seq([each() for each in arguments.positional[len(listed) :]])
                    )
                else:
                    frame.arguments[parameter.arg] = ready(
                        Map(thunks, unseen.span, [] if arguments.is_complete else [unseen])
                    )
        return place

    def _parameter(
        self, parameter: ast.arg, thunk: Thunk | None, default: ast.expr | None, place: Place
    ) -> Thunk:
        def value() -> Value:
            name, span = parameter.arg, place.span(parameter)
            if thunk is not None:
                return variables.named(thunk(), name, place)

            outer, annotation = place.frame.outer, parameter.annotation
            assert outer is not None
            if (
                default is not None
                and not place.frame.module.is_python
                and (usual := place.value(default)).causes
            ):
                return usual
            if isinstance(annotation, ast.Subscript) and dotted(annotation.value).lower() in (
                "set",
                "frozenset",
            ):
                return Unknown(name, span, [Cause(Origin.UNORDERED, Changes.PROCESS, span)])
            unseen = Unknown("" if name.startswith("$") else name, span).but(is_argument=True)
            unknown = variables.named(unseen, name, place)
            if not unknown.causes and _is_sent_as_newest(name, place):
                asked = Cause(Origin.INPUT, Changes.REQUEST, span, is_guess=True)
                return unknown.but(causes=(asked.at_most(place.cap),))
            if (
                isinstance(annotation, ast.Name)
                and annotation.id[:1].isupper()
                and not unknown.causes
                and isinstance(kind := outer.value(annotation), Class)
            ):
                return Instance(kind, name, None, Changes.CONVERSATION)
            return unknown

        return Lazy(value)


def _is_sent_as_newest(name: str, place: Place) -> bool:
    """A parameter that is the whole of a user's message is the request, whatever its name."""
    text = place.frame.text
    as_content = rf"(?:[\"']user[\"'],\s*[\"']?content[\"']?\s*[:=]|HumanMessage\((?:content=)?)\s*{re.escape(name)}\s*[,}})]"
    return (
        not names.is_fixed_text(name)
        and "prompt" not in name.lower()
        and re.search(as_content, text) is not None
    )
