"""Jinja2, through its own parser. Nothing is rendered."""

from typing import Any

import jinja2
import jinja2.ext
import jinja2.parser
from jinja2 import nodes

from pycontext.linter import clocks, names, operations
from pycontext.linter.prompt import Origin, ValueCause
from pycontext.linter.source import Files, ParseError, Span
from pycontext.linter.templates.placeholders import look_up, unbound
from pycontext.linter.values import (
    ITEM,
    NOTHING,
    Const,
    Each,
    Either,
    Literal,
    Map,
    Seq,
    Template,
    Text,
    Thunk,
    Unknown,
    Value,
    Way,
    new_condition,
    one_of,
    ready,
)
from pycontext.linter.volatile import cause_of_call
from pycontext.linter.walks import drop_causes, element_of, move_span

DEEPEST_INCLUDE = 4
MOST_NODES = 20_000
Scope = dict[str, Thunk]


class _PromptTags(jinja2.ext.Extension):
    """The tags that jinja2-time, Banks, Haystack and transformers add."""

    tags = {"now", "chat", "message", "generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> nodes.Node:
        tag = next(parser.stream)
        strings = []
        while parser.stream.current.type not in ("block_end", "eof"):
            if (token := next(parser.stream)).type == "string":
                strings.append(token.value)
        if tag.value == "now":
            spec = nodes.Const(strings[1] if len(strings) > 1 else "%Y-%m-%d")
            clock = nodes.Call(nodes.Name("now", "load"), [spec], [], None, None)
            return nodes.Output([clock]).set_lineno(tag.lineno)
        body = parser.parse_statements((f"name:end{tag.value}",), drop_needle=True)
        mark = nodes.Output([nodes.TemplateData(f"\n{role}:\n") for role in strings[:1]])
        return nodes.Scope([mark.set_lineno(tag.lineno), *body], lineno=tag.lineno)


ENVIRONMENT = jinja2.Environment(
    keep_trailing_newline=True,
    extensions=[_PromptTags, "jinja2.ext.loopcontrols", "jinja2.ext.do", "jinja2.ext.i18n"],
)


def jinja(literal: Literal, known: names.Names, files: Files) -> Template:
    tree = _parse(literal)
    return Template(lambda bindings: _Renderer(literal, known, files).all(tree.body, {**bindings}))


def _parse(literal: Literal) -> nodes.Template:
    try:
        return ENVIRONMENT.parse(literal.text)
    except jinja2.TemplateSyntaxError as error:
        raise ParseError(str(error.message), literal.span.line + error.lineno - 1) from error


class _Renderer:
    def __init__(self, literal: Literal, known: names.Names, files: Files) -> None:
        self._literal = literal
        self._known = known
        self._files = files
        self._macros: dict[str, tuple[Literal, nodes.Macro]] = {}
        self._blocks: dict[str, tuple[Literal, nodes.Block]] = {}
        self._depth = 0
        self._nodes = 0
        self._cursor = 0

    def all(self, body: list[nodes.Node], scope: Scope) -> Value:
        for parent in (node for node in body if isinstance(node, nodes.Extends)):
            for block in (b for node in body for b in (node, *node.find_all(nodes.Block))):
                if isinstance(block, nodes.Block):
                    self._blocks.setdefault(block.name, (self._literal, block))
            if (whole := self._include(parent.template, scope)) is not None:
                return whole
        return Text([self._statement(node, scope) for node in body])

    def _within(self, literal: Literal, body: list[nodes.Node], scope: Scope) -> Value:
        if self._depth >= DEEPEST_INCLUDE:
            return NOTHING
        outer = self._literal, self._cursor
        self._literal, self._cursor = literal, 0
        self._depth += 1
        value = self.all(body, scope)
        self._depth -= 1
        self._literal, self._cursor = outer
        return value

    def _include(self, name: nodes.Expr, scope: Scope) -> Value | None:
        is_named = isinstance(name, nodes.Const) and isinstance(name.value, str)
        file = self._files.beside(self._literal.span.file, name.as_const()) if is_named else None
        if file is None:
            return None
        literal = Literal(file.text, file.span_at(0))
        try:
            return self._within(literal, _parse(literal).body, scope)
        except ParseError:
            return None

    def _statement(self, node: nodes.Node, scope: Scope) -> Value:
        match node:
            case nodes.Output():
                return Text([self._value(child, scope) for child in node.nodes])
            case nodes.If():
                return self._branches(node, scope)
            case nodes.For():
                over = self._value(node.iter, scope)
                span = self._span(node, "for")
                inner = {**scope, "loop": ready(Unknown(ITEM, span))}
                _assign(node.target, element_of(over, span), inner)
                return Each(self.all(node.body, inner), over)
            case nodes.Assign():
                _assign(node.target, self._value(node.node, scope), scope)
            case nodes.AssignBlock():
                _assign(node.target, self.all(node.body, scope), scope)
            case nodes.Macro():
                self._macros[node.name] = (self._literal, node)
            case nodes.Import() | nodes.FromImport():
                self._include(node.template, {})
            case nodes.Include():
                absent = Unknown("", self._span(node, "include")).but(is_document=True)
                return self._include(node.template, scope) or absent
            case nodes.Block():
                literal, block = self._blocks.get(node.name, (self._literal, node))
                return self._within(literal, block.body, scope)
            case nodes.With():
                inner = dict(scope)
                for target, value in zip(node.targets, node.values, strict=True):
                    _assign(target, self._value(value, scope), inner)
                return self.all(node.body, inner)
            case (
                nodes.FilterBlock()
                | nodes.Scope()
                | nodes.CallBlock()
                | nodes.ScopedEvalContextModifier()
            ):
                return self.all(node.body, scope)
        return NOTHING

    def _branches(self, node: nodes.If, scope: Scope) -> Value:
        bodies = [node.body, *(branch.body for branch in node.elif_), node.else_]
        given = scope.get(node.test.name) if isinstance(node.test, nodes.Name) else None
        if given and isinstance(flag := given(), Const) and isinstance(flag.value, bool):
            bodies = bodies[:1] if flag.value else bodies[1:]
        scopes = [dict(scope) for _ in bodies]
        condition = new_condition()
        ways = [(Way(condition, index),) for index in range(len(bodies))]
        texts = [self.all(body, inner) for body, inner in zip(bodies, scopes, strict=True)]
        for name in {
            name: 0 for inner in scopes for name in inner if inner[name] is not scope.get(name)
        }:
            options = [(way, s[name]()) for way, s in zip(ways, scopes, strict=True) if name in s]
            scope[name] = ready(Either(options))
        return Either(zip(ways, texts, strict=True))

    def _value(self, node: nodes.Node, scope: Scope) -> Value:
        self._nodes += 1
        if self._nodes > MOST_NODES:
            return NOTHING
        if (path := _path(node)) is not None:
            return look_up(path, self._span(node, path), scope, self._known)
        match node:
            case nodes.TemplateData():
                return Literal(
                    node.data, self._span(node, node.data.partition("\n")[0][:16] or "\n")
                )
            case nodes.Const():
                is_text = isinstance(node.value, str)
                return Literal(node.value, self._span(node, "")) if is_text else Const(node.value)
            case nodes.List() | nodes.Tuple():
                return Seq([self._value(item, scope) for item in node.items])
            case nodes.Concat() | nodes.Add():
                return Text([self._value(child, scope) for child in node.iter_child_nodes()])
            case nodes.CondExpr():
                arms = (node.expr1, node.expr2)
                return one_of([self._value(arm, scope) for arm in arms if arm is not None])
            case nodes.Or() | nodes.And():
                return one_of([self._value(side, scope) for side in (node.left, node.right)])
            case nodes.Getattr():
                subject = self._value(node.node, scope)
                return operations.field(
                    subject, node.attr, self._span(node, node.attr), self._known
                )
            case nodes.Getitem():
                return self._item(node, scope)
            case nodes.Filter() if node.node is not None:
                subject = self._value(node.node, scope)
                arguments = self._arguments(node, scope)
                return operations.apply(node.name, subject, arguments, self._span(node, node.name))
            case nodes.Call():
                return self._call(node, scope)
        operands = [self._value(child, scope) for child in node.iter_child_nodes()]
        if isinstance(node, nodes.Compare):  # Whether a set holds something has no order.
            operands = [drop_causes(value, Origin.UNORDERED, Origin.HASHED) for value in operands]
        changing = [value for value in operands if isinstance(value, Unknown) and value.causes]
        return changing[0] if changing else operations.derive("", self._span(node, ""), *operands)

    def _item(self, node: nodes.Getitem, scope: Scope) -> Value:
        subject, cut = self._value(node.node, scope), node.arg
        span = subject.span if isinstance(subject, Unknown) else self._span(node, "[")
        if not isinstance(cut, nodes.Slice):
            return operations.derive(ITEM, span, subject)
        if isinstance(cut.start, nodes.Neg) and cut.stop is None:
            return operations.newest(subject, self._value(cut.start.node, scope), span)
        ends = [
            NOTHING if end is None else self._value(end, scope) for end in (cut.start, cut.stop)
        ]
        return operations.apply("slice", subject, ends, span)

    def _call(self, node: nodes.Call, scope: Scope) -> Value:
        path = _path(node.node) or ""
        name = node.node.attr if isinstance(node.node, nodes.Getattr) else path
        if name in self._macros:
            literal, macro = self._macros[name]
            inner = {**scope, **{parameter.name: ready(NOTHING) for parameter in macro.args}}
            for parameter, argument in zip(macro.args, node.args, strict=False):
                inner[parameter.name] = ready(self._value(argument, scope))
            inner |= self._keywords(node, scope)
            return self._within(literal, macro.body, inner)
        span = self._span(node, path)
        arguments = self._arguments(node, scope)
        is_clock = path == "strftime_now"
        cause = ValueCause(*names.TIME, span) if is_clock else cause_of_call(path, arguments, span)
        if cause is not None:
            return clocks.after(Unknown(path, span, [cause]), "format", arguments)
        if isinstance(node.node, nodes.Getattr):
            subject = self._value(node.node.node, scope)
            if (
                subject.causes
                or not path
                or not isinstance(subject, Unknown)
                or names.is_history(subject.path)
            ):
                return operations.apply(name, subject, arguments, span)
        named = (
            move_span(scope[path](), span) if path in scope else unbound(path, span, self._known)
        )
        changing = [value for value in (named, *arguments) if value.causes]
        return operations.apply(name, changing[0], arguments, span) if changing else named

    def _arguments(self, node: nodes.Call | nodes.Filter, scope: Scope) -> list[Value]:
        values = [self._value(argument, scope) for argument in node.args]
        keywords = self._keywords(node, scope)
        return [*values, Map(keywords, self._span(node, ""))] if keywords else values

    def _keywords(self, node: nodes.Call | nodes.Filter, scope: Scope) -> Scope:
        return {str(pair.key): ready(self._value(pair.value, scope)) for pair in node.kwargs}

    def _span(self, node: nodes.Node, piece: str) -> Span:
        """The parser gives only lines, so the piece is looked for from that line on."""
        text = self._literal.text
        line_start = len(text) - len(text.split("\n", (node.lineno or 1) - 1)[-1])
        is_data = isinstance(node, nodes.TemplateData)
        line_end = text.find("\n", line_start) % (len(text) + 1)
        resumed = self._cursor if line_start <= self._cursor <= line_end else line_start
        for start in (resumed, line_start):
            opening = (
                start if is_data else min(text.find("{", start, line_end) % len(text), line_end)
            )
            for wanted in (piece, piece.partition(".")[0]):
                for begin in (opening, start):
                    if (index := text.find(wanted, begin, line_end + 1)) >= 0:
                        self._cursor = index + len(wanted)
                        return self._literal.span_of(index, wanted or text[index : index + 1])
        return self._literal.span_of(line_start, text[line_start : line_start + 1])


def _path(node: Any) -> str | None:
    """`a.b["c"]` is `a.b.c`."""
    if isinstance(node, nodes.Name):
        return node.name
    if isinstance(node, nodes.Getattr):
        key = node.attr
    elif isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const):
        key = node.arg.value
    else:
        return None
    base = _path(node.node)
    return f"{base}.{key}" if base and isinstance(key, str) else None


def _assign(target: nodes.Node, value: Value, scope: Scope) -> None:
    for name in (target, *target.find_all(nodes.Name)):
        if isinstance(name, nodes.Name):
            scope[name.name] = ready(value)
