"""Rust's items and control flow, translated to Python's `ast`."""

import ast
from collections.abc import Callable, Iterator
from typing import Any

from tree_sitter import Node

from pycontext.base.lazy_regex import regex
from pycontext.linter.languages import trees
from pycontext.linter.languages.rust_expressions import temporary
from pycontext.linter.languages.rust_macros import Macros
from pycontext.linter.languages.syntax import BUFFER, SELF, Declaration, dotted
from pycontext.linter.languages.trees import at, call, child, children, field, field_text, text

Use = Callable[[ast.expr], ast.stmt]
"""What is done with the value of a block."""

FOR_TESTS = regex(r"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)*(?:rs)?test\b)")
ITEM = regex(r"(?:_item|_declaration|_definition|_statement|_type|label|shebang)$")
BLOCKS = ("block", "source_file", "declaration_list", "ERROR", "else_clause")
BLOCKS_WITHIN = ("async_block", "unsafe_block", "const_block", "try_block")


def translate(root: Node) -> list[ast.stmt]:
    return trees.with_classes_merged(_Rust("").block(root))


class _Rust(Macros):
    _on_break: Use | None = None

    def block(self, node: Node | None, use: Use | None = None) -> list[ast.stmt]:
        return self.written_by(self._statement, node, use)

    def compound(self, node: Node) -> Any:
        name, kept = temporary(node), []

        def keep(value: ast.expr) -> ast.stmt:
            kept.append(value)
            return trees.declaration(name, value)

        written = self.block(node, keep)
        if (value := _as_expression(written, name)) is not None:
            return value
        self.write(node, *written)
        return ast.Name(name) if kept else ast.Constant(None)

    def function(self, node: Node) -> trees.Function:
        inner, arguments, unpacked = _Rust(self.owner), [], list[ast.stmt]()
        is_closure = node.type == "closure_expression"
        inner.strings = set(self.strings) if is_closure else set()
        for index, parameter in enumerate(_patterns(field(node, "parameters"))):
            pattern = field(parameter, "pattern") if parameter.type == "parameter" else parameter
            target = ast.Name(SELF) if parameter.type == "self_parameter" else self._target(pattern)
            name = dotted(target) or f"${index}"
            kind = (
                self.annotation(field(parameter, "type")) if parameter.type == "parameter" else None
            )
            arguments.append(at(parameter, ast.arg(name, kind)))
            if kind is not None and dotted(kind) in ("str", BUFFER):
                inner.strings.add(name)
            if name.startswith("$"):
                unpacked.append(at(parameter, Declaration([target], ast.Name(name))))
        returns, body = field(node, "return_type"), field(node, "body")

        def result(value: ast.expr) -> ast.stmt:
            return ast.Return(self.collected(value, returns))

        is_member = not is_closure and self.owner and _is_in_type(node)
        is_static = is_member and not (arguments and arguments[0].arg == SELF)
        made = trees.function(
            node,
            field_text(node, "name"),
            trees.positional(arguments),
            self.annotation(returns),
            lambda: unpacked + inner.block(body, result if returns or is_closure else None),
            [ast.Name("staticmethod")] if is_static else [],
        )
        made.is_inline = is_closure
        made.is_async = any(
            p.type == "function_modifiers" and "async" in text(p) for p in node.children
        )
        return made

    def _statement(self, node: Node | None, use: Use | None = None) -> None:
        if node is None:
            return
        match node.type:
            case kind if kind in BLOCKS:
                inner = list(_outside_tests(node))
                for statement in inner:
                    self._statement(statement, use if statement is inner[-1] else None)
            case "expression_statement":
                self._statement(child(node), None if node.children[-1].type == ";" else use)
            case kind if kind in BLOCKS_WITHIN:
                self._statement(child(node, -1), use)
            case "let_declaration" | "const_item" | "static_item":
                self._let(node)
            case "if_expression":
                test, bound = self._condition(field(node, "condition"))
                body = bound + self.block(field(node, "consequence"), use)
                self.write(node, ast.If(test, body, self.block(field(node, "alternative"), use)))
            case "match_expression":
                self._match(node, use)
            case "for_expression":
                target, over = (
                    self._target(field(node, "pattern")),
                    self.value(field(node, "value")),
                )
                self.write(node, ast.For(target, over, self.block(field(node, "body")), []))
            case "while_expression" | "loop_expression":
                self._loop(node, use)
            case "return_expression" if child(node) is not None:
                self._statement(child(node), ast.Return)
            case "return_expression" | "continue_expression":
                self.write(node, ast.Return(None) if node.type[0] == "r" else ast.Continue())
            case "break_expression":
                self._statement(child(node, -1), self._on_break)
                self.write(node, ast.Break())
            case "assignment_expression" | "compound_assignment_expr":
                target, value = self.value(field(node, "left")), self.value(field(node, "right"))
                operator = trees.OPERATORS.get(field_text(node, "operator")[:-1])
                self.write(
                    node,
                    ast.AugAssign(target, operator(), value)
                    if operator
                    else ast.Assign([target], value),
                )
            case kind if ITEM.search(kind):
                self._item(node)
            case _:
                self._use(node, use)

    def _use(self, node: Node, use: Use | None) -> None:
        value = self.value(node)
        if isinstance(value, ast.Call) and dotted(value.func) == "Err":
            self.write(node, ast.Raise(next(iter(value.args), None), None))
        elif use is not None:
            self.write(node, use(value))
        elif not isinstance(value, ast.Constant | ast.Name):
            self.write(node, ast.Expr(value))

    def _item(self, node: Node) -> None:
        name, body = field_text(node, "name"), field(node, "body")
        match node.type:
            case "function_item":
                self.write(node, self.function(node))
            case "struct_item" | "enum_item":
                members = [
                    trees.typed_field(
                        member, field_text(member, "name"), self.annotation(field(member, "type"))
                    )
                    if member.type == "field_declaration"
                    else at(
                        member,
                        trees.declaration(
                            field_text(member, "name"), ast.Constant(field_text(member, "name"))
                        ),
                    )
                    for member in children(body)
                    if member.type in ("field_declaration", "enum_variant")
                    and not field(member, "body")
                ]
                self.write(node, trees.new_class(node, name, [], members))
            case "impl_item" | "trait_item" | "type_item":
                own = self.annotation(field(node, "type"))
                name = name or dotted(own or ast.Name("")).rpartition(".")[2]
                above = [field(node, "trait"), *children(field(node, "bounds"))]
                bases = [own] if node.type == "type_item" else list(map(self.annotation, above))
                made = trees.new_class(
                    node, name, list(filter(None, bases)), _Rust(name).block(body)
                )
                if name.isidentifier() and name != "str":
                    self.write(node, made)
            case "mod_item":
                self.write(
                    node, trees.imported(node, "self" if body else f"self::{name}", {name: ""})
                )
                self._statement(body)
            case "use_declaration":
                sources: dict[str, dict[str, str]] = {}
                for path, alias in _used(field(node, "argument"), ""):
                    source, _, last = path.removesuffix("::self").rpartition("::")
                    sources.setdefault(source or last, {})[alias or last] = last if source else ""
                self.write(node, *(trees.imported(node, *source) for source in sources.items()))

    def _let(self, node: Node) -> None:
        pattern, given = field(node, "pattern", "name"), field(node, "value")
        if (otherwise := field(node, "alternative")) is not None:
            test, bound = self._matching(pattern, self._subject(given))
            failed = ast.UnaryOp(ast.Not(), test or call(""))
            self.write(node, ast.If(failed, self.block(otherwise), []), *bound)
            return
        value = ast.Constant(None) if given is None else self.value(given)
        value, target = self.collected(value, field(node, "type")), self._target(pattern)
        if node.type != "let_declaration":  # In a pattern, a name in capitals is a test.
            target = self.value(pattern)
        if text(node).startswith("let mut") and text(given).endswith((".clone()", ".to_vec()")):
            value = trees.method(value, "copy")  # What is done to it leaves the original alone.
        is_text = isinstance(value, ast.JoinedStr) or isinstance(getattr(value, "value", None), str)
        if is_text or field_text(node, "type") == "String" or text(given).startswith("String::"):
            self.strings.add(dotted(target))
        else:
            self.strings.discard(dotted(target))
        if dotted(target) != "_" or not isinstance(value, ast.Constant):
            self.write(node, trees.in_block(node, target, value))

    def _loop(self, node: Node, use: Use | None) -> None:
        condition, test = field(node, "condition"), ast.Constant(True)

        def enter() -> None:
            if condition is not None:
                holds, bound = self._condition(condition)
                self.write(
                    condition, ast.If(ast.UnaryOp(ast.Not(), holds), [ast.Break()], []), *bound
                )

        outer, self._on_break = self._on_break, use
        body = self.written_by(enter) + self.block(field(node, "body"))
        self._on_break = outer
        self.write(node, ast.While(test, body, []))

    def _match(self, node: Node, use: Use | None) -> None:
        subject = self._subject(field(node, "value"))
        cases: list[trees.Case] = []
        arms = [arm for arm in children(field(node, "body")) if arm.type == "match_arm"]
        for arm in arms:
            pattern = field(arm, "pattern") or arm
            test, bound = self._matching(pattern.child(0), subject)
            if (guard := field(pattern, "condition")) is not None:
                self.write(arm, *bound)
                holds, bound = self._condition(guard)
                test = trees.binary(test, "&&", holds) if test else holds
            test = None if arm is arms[-1] else test or ast.Constant(True)  # One arm must match.
            cases.append((arm, test, bound + self.block(field(arm, "value"), use)))
        self.write(node, *trees.branches(cases))

    def _subject(self, node: Node | None) -> Callable[[], ast.expr]:
        """A value that is tested and then bound, but worked out once."""
        value = self.value(node)
        if node is None or dotted(value).replace(".", "").isidentifier():
            return lambda: self.value(node)
        self.write(node, trees.declaration(name := temporary(node), value))
        return lambda: at(node, ast.Name(name))

    def _condition(self, node: Node | None) -> tuple[ast.expr, list[ast.stmt]]:
        """The test, and the statements that bind its variables."""
        if node is not None and node.type == "let_condition":
            test, bound = self._matching(
                field(node, "pattern"), self._subject(field(node, "value"))
            )
            return at(node, test or ast.Constant(True)), bound
        if node is not None and node.type == "let_chain":
            tests = []
            for link in children(node):
                test, bound = self._condition(link)
                self.write(link, *bound)
                tests.append(test)
            return at(node, ast.BoolOp(ast.And(), tests)), []
        return self.value(node), []

    def _matching(
        self, pattern: Node | None, subject: Callable[[], ast.expr]
    ) -> tuple[ast.expr | None, list[ast.stmt]]:
        if pattern is None:
            return None, []
        target, test = self._target(pattern), self._test(pattern, subject)
        if all(name.id == "_" for name in ast.walk(target) if isinstance(name, ast.Name)):
            return test, []
        value = call("") if text(pattern).startswith("Err(") else subject()
        return test, [trees.in_block(pattern, target, value)]

    def _test(self, pattern: Node, subject: Callable[[], ast.expr]) -> ast.expr | None:
        written = text(pattern)
        if pattern.type == "or_pattern":
            return trees.either(
                [self._test(side, subject) or call("") for side in children(pattern)]
            )
        if written == "None" or written.startswith("Err("):
            return ast.UnaryOp(ast.Not(), subject())
        if written.startswith(("Some(", "Ok(")):
            inner = child(pattern, 1)
            return (inner and self._test(inner, subject)) or subject()
        if (variant := field(pattern, "type")) is not None:
            return call("isinstance", subject(), self.value(variant))
        if pattern.type.endswith(("_literal", "scoped_identifier")) or written[:1].isupper():
            return trees.binary(subject(), "==", self.value(pattern))
        is_sure = pattern.type in ("_", "identifier", "ref_pattern", "mut_pattern")
        return None if is_sure else call("", subject())

    def _target(self, pattern: Node | None) -> Any:
        if pattern is None:
            return ast.Name("_")
        made: ast.expr = ast.Name("_")
        match pattern.type:
            case "identifier" | "self" | "shorthand_field_identifier" if not text(pattern)[
                :1
            ].isupper():
                made = ast.Name(text(pattern))
            case "ref_pattern" | "mut_pattern" | "reference_pattern":
                made = self._target(child(pattern, -1))
            case "or_pattern" | "captured_pattern":
                made = self._target(child(pattern))
            case "tuple_pattern" | "slice_pattern" | "tuple_struct_pattern":
                is_variant = pattern.type == "tuple_struct_pattern"
                items = [self._target(part) for part in _patterns(pattern)[is_variant:]]
                made = items[0] if is_variant and len(items) == 1 else ast.Tuple(items)
            case "remaining_field_pattern":
                made = ast.Starred(made)
            case "struct_pattern":
                parts = [part for part in children(pattern) if part.type == "field_pattern"]
                keys: list[ast.expr | None] = [ast.Constant(field_text(p, "name")) for p in parts]
                made = ast.Dict(keys, [self._target(field(p, "pattern", "name")) for p in parts])
        return at(pattern, made)


def _patterns(listed: Node | None) -> list[Node]:
    parts = [] if listed is None else listed.children
    named = [part for part in children(listed) if part.type != "attribute_item"]
    return [part for part in parts if part.type == "_" or part in named]


def _is_in_type(function: Node) -> bool:
    return function.parent is not None and function.parent.type == "declaration_list"


def _outside_tests(block: Node) -> Iterator[Node]:
    is_test = False
    for node in children(block):
        if node.type == "attribute_item":
            is_test = is_test or FOR_TESTS.match(text(node)) is not None
        elif is_test:
            is_test = False
        else:
            yield node


def _as_expression(statements: list[ast.stmt], name: str) -> ast.expr | None:
    """The value, if the statements do nothing but choose one for the name."""
    match statements:
        case [Declaration(targets=[ast.Name(id=target)], value=value)] if target == name:
            return value
        case [ast.If(test, body, orelse) as choice]:
            first, second = _as_expression(body, name), _as_expression(orelse, name)
            if first and second:
                return ast.copy_location(ast.IfExp(test, first, second), choice)
    return None


def _used(node: Node | None, prefix: str) -> Iterator[tuple[str, str]]:
    """Each path in a `use`, and its alias."""
    if node is None:
        return
    if node.type == "scoped_use_list":
        yield from _used(field(node, "list"), f"{prefix}{field_text(node, 'path')}::")
    elif node.type == "use_list":
        yield from (used for inner in children(node) for used in _used(inner, prefix))
    else:
        path = field_text(node, "path") if node.type == "use_as_clause" else text(node)
        yield (prefix + path).removeprefix("::"), field_text(node, "alias")
