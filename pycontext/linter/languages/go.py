"""Go's declarations and statements, translated to Python's `ast`."""

import ast
from typing import Any

from tree_sitter import Node

from pycontext.base.lazy_regex import regex
from pycontext.linter.languages import trees
from pycontext.linter.languages.go_expressions import Expressions, annotation, zero
from pycontext.linter.languages.syntax import SELF, dotted
from pycontext.linter.languages.trees import at, call, child, children, field, field_text, text

ERROR = regex(r"err\w*|\w+Err(?:or)?\d*")
SUCCESS = regex(r"ok\w*|\w+O[Kk]|exists?|found|(?:has|is)[A-Z]\w*")
FAILED = regex(rf"(?:{ERROR.pattern}) != nil")
EMBEDS = regex(r"//go:embed ([\w./-]+\.\w+)\s*")
NOT_THE_NAME = regex(r"[/.]v\d+\w*$|(?:-sdk)?[-.]go(?=(?:/v\d+)?$)|(?<=/)go-")


def translate(root: Node) -> list[ast.stmt]:
    return trees.with_classes_merged(_Go().block(root))


class _Go(Expressions):
    def __init__(self, receiver: str = "") -> None:
        super().__init__(receiver)
        self._results: list[tuple[str, Node | None]] = []
        self._has_status = False
        self._sized: set[str] = set()

    def block(self, *nodes: Node | None) -> list[ast.stmt]:
        return [made for node in nodes for made in self.written_by(self._statement, node)]

    def function(self, node: Node, receiver: str | None = None) -> trees.Function:
        inner = _Go(self.receiver if receiver is None else receiver)
        results = field(node, "result")
        if results is not None:
            is_list = results.type == "parameter_list"
            inner._results = _parameters(results) if is_list else [("", results)]
        if len(inner._results) > 1 and text(inner._results[-1][1]) in ("error", "bool"):
            inner._has_status = True
            inner._results.pop()
        listed = field(node, "parameters")
        arguments = [ast.arg(SELF)] if node.type == "method_declaration" else []
        for name, kind in _parameters(listed):
            arguments.append(
                at((kind and kind.parent) or node, ast.arg(name or "_", annotation(kind)))
            )
        last = child(listed, -1)
        rest = arguments.pop() if last and last.type.startswith("variadic") else None

        def body() -> list[ast.stmt]:
            named = [trees.declaration(name, zero(kind)) for name, kind in inner._results if name]
            return [
                *(at(results or node, made) for made in named),
                *inner.block(field(node, "body")),
            ]

        returns = annotation(inner._results[0][1]) if len(inner._results) == 1 else None
        name = field_text(node, "name")
        return trees.function(node, name, trees.positional(arguments, rest), returns, body)

    def _statement(self, node: Node | None) -> None:
        if node is None:
            return
        match node.type:
            case "expression_statement" | "go_statement" | "defer_statement":
                if not isinstance(value := self.value(child(node)), ast.Constant):
                    self.write(node, ast.Expr(value))
            case "short_var_declaration" | "assignment_statement" | "receive_statement":
                self._assign(node, children(field(node, "left")), field(node, "right"))
            case "var_spec" | "const_spec":
                self._declare(node)
            case "if_statement":
                self._if(node)
            case "return_statement":
                self._return(node)
            case "for_statement":
                self._for(node)
            case "expression_switch_statement" | "type_switch_statement" | "select_statement":
                self._switch(node)
            case "inc_statement" | "dec_statement":
                operator = ast.Add() if node.type == "inc_statement" else ast.Sub()
                self.write(node, ast.AugAssign(self.value(child(node)), operator, ast.Constant(1)))
            case "send_statement":
                channel, value = (self.value(field(node, name)) for name in ("channel", "value"))
                self.write(node, ast.Expr(trees.method(channel, "append", value)))
            case "break_statement" | "continue_statement":
                self.write(node, ast.Break() if node.type == "break_statement" else ast.Continue())
            case "function_declaration":
                self.write(node, self.function(node))
            case "method_declaration":
                for name, kind in _parameters(field(node, "receiver"))[:1]:
                    owner = dotted(annotation(kind) or ast.Name(""))
                    self.write(node, trees.new_class(node, owner, [], [self.function(node, name)]))
            case "type_spec" | "type_alias":
                self.write(node, _class(node))
            case "import_spec":
                path = field_text(node, "path")[1:-1]
                name = field_text(node, "name") or NOT_THE_NAME.sub("", path).rpartition("/")[2]
                self.write(
                    node, trees.imported(node, path, {"*": "*"} if name == "." else {name: ""})
                )
            case _:
                for inner in children(node):
                    self._statement(inner)

    def _declare(self, node: Node) -> None:
        names = [name for name in node.children_by_field_name("name") if name.is_named]
        if field_text(node, "value") not in ("", "iota"):
            self._assign(node, names, field(node, "value"))
            return
        comment = node.parent and node.parent.prev_named_sibling
        if names and (embedded := EMBEDS.fullmatch(text(comment))):
            read = at(node, call("ReadFile", at(node, ast.Constant(embedded[1]))))
            self.write(node, trees.in_block(node, self.value(names[0]), read))
            return
        for name in names:
            value = (
                ast.Constant(text(name)) if node.type == "const_spec" else zero(field(node, "type"))
            )
            self.write(node, trees.in_block(node, self.value(name), value))

    def _assign(self, node: Node, left: list[Node], right: Node | None) -> None:
        given = children(right) if right and right.type == "expression_list" else [right]
        values = [self.value(value) for value in given]
        targets = [self.value(target) for target in left]
        operator = field_text(node, "operator").removesuffix("=")
        status = text(left[-1]) if len(left) > len(values) > 0 else ""
        flag = None
        if status == "_" or ERROR.fullmatch(status):
            targets.pop()
        elif SUCCESS.fullmatch(status) or (status and not isinstance(values[0], ast.Call)):
            flag = targets.pop()
        if not targets or not values:
            return
        target: Any = targets[0] if len(targets) == 1 else ast.Tuple(targets)
        value = values[0] if len(values) == 1 else ast.Tuple(values)
        source = text(right)
        if operator in trees.OPERATORS:
            self.write(node, ast.AugAssign(target, trees.OPERATORS[operator](), value))
        elif source.startswith(f"append({text(left[0])},") and isinstance(value, ast.List):
            for item in value.elts[1:]:
                name, added = (
                    ("extend", item.value) if isinstance(item, ast.Starred) else ("append", item)
                )
                self.write(node, ast.Expr(trees.method(self.value(left[0]), name, added)))
        elif isinstance(target, ast.Subscript) and dotted(target.value) in self._sized:
            self.write(node, ast.Expr(trees.method(target.value, "append", value)))
        elif dotted(target) != "_" or not isinstance(value, ast.Constant):
            if source.startswith("make([]") and ", 0" not in source:  # It is filled by index.
                self._sized.add(dotted(target))
            self._bind(node, target, value)
        if flag is not None:
            self._bind(node, flag, self.value(left[0]))

    def _bind(self, node: Node, target: ast.expr, value: ast.expr) -> None:
        if node.type == "assignment_statement":
            self.write(node, ast.Assign([target], value))
        else:
            self.write(node, trees.in_block(node, target, value))

    def _if(self, node: Node) -> None:
        self._statement(field(node, "initializer"))
        test = self.value(field(node, "condition"))
        body = self.block(field(node, "consequence"))
        if (
            body
            and isinstance(last := body[-1], ast.Return)
            and FAILED.fullmatch(field_text(node, "condition"))
        ):
            body[-1] = ast.copy_location(ast.Raise(last.value, None), last)
        self.write(node, ast.If(test, body, self.block(field(node, "alternative"))))

    def _return(self, node: Node) -> None:
        given = children(child(node))
        values = [self.value(value) for value in given]
        values = values or [ast.Name(name) for name, _ in self._results if name]
        if self._has_status and len(given) > 1:
            error = values.pop()
            if text(given[-1]).startswith(("fmt.Errorf", "errors.")):
                self.write(node, ast.Raise(error, None))
                return
        self.write(
            node, ast.Return(ast.Tuple(values) if len(values) > 1 else next(iter(values), None))
        )

    def _for(self, node: Node) -> None:
        body = field(node, "body")
        clause = child(node) if child(node) != body else None
        if clause is not None and clause.type == "range_clause":
            over = self.value(field(clause, "right"))
            names = [self.value(name) for name in children(field(clause, "left"))]
            target = names[-1] if names else ast.Name("_")
            if len(names) > 1 and dotted(names[0]) != "_":
                target, over = ast.Tuple(names), trees.method(over, "items")
            self.write(node, ast.For(at(clause, target), at(clause, over), self.block(body), []))
            return
        condition, update = clause, None
        if clause is not None and clause.type == "for_clause":
            self._statement(field(clause, "initializer"))
            condition, update = field(clause, "condition"), field(clause, "update")
        test = ast.Constant(True) if condition is None else self.value(condition)
        self.write(node, ast.While(test, self.block(body, update), []))

    def _switch(self, node: Node) -> None:
        self._statement(field(node, "initializer"))
        subject = field(node, "value")
        if (alias := field(node, "alias")) is not None:
            self.write(alias, trees.declaration(text(alias), self.value(subject)))
        cases: list[trees.Case] = []
        for case in (case for case in children(node) if case.type.endswith("_case")):
            tests = [self.value(value) for value in children(field(case, "value"))]
            if subject is not None:
                tests = [trees.binary(self.value(subject), "==", test) for test in tests]
            for kind in filter(None, map(annotation, case.children_by_field_name("type"))):
                tests.append(call("isinstance", self.value(subject), kind))
            if not tests and case.type != "default_case":
                tests.append(call(""))
            lists = [inner for inner in children(case) if inner.type == "statement_list"]
            body = self.block(field(case, "communication"), *lists)
            cases.append((case, trees.either(tests), [s for s in body if type(s) is not ast.Break]))
        self.write(node, *trees.branches(cases))


def _parameters(listed: Node | None) -> list[tuple[str, Node | None]]:
    """The name and type of each parameter, result or field. The name may be empty."""
    return [
        (name, field(declared, "type"))
        for declared in children(listed)
        for name in [text(n) for n in declared.children_by_field_name("name") if n.is_named] or [""]
    ]


def _class(node: Node) -> ast.ClassDef:
    kind = field(node, "type")
    members = _parameters(child(kind)) if kind and kind.type == "struct_type" else [("", kind)]
    bases = [base for name, kind in members if not name and (base := annotation(kind))]
    body = [
        trees.typed_field(kind.parent or kind, name, annotation(kind))
        for name, kind in members
        if name and kind
    ]
    return trees.new_class(node, field_text(node, "name"), bases, body)
