"""JavaScript and TypeScript, translated to Python's `ast`."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from tree_sitter import Node

from pycontext.linter.languages import trees, typescript
from pycontext.linter.languages.syntax import LOCAL_COUNT, ONCE, SELF, Declaration, dotted, name_of
from pycontext.linter.languages.trees import at, call, children, declaration, field_text, text
from pycontext.linter.languages.typescript import annotation

FUNCTIONS = frozenset(
    ("arrow_function", "function_expression", "generator_function", "method_definition")
)
WRAPPERS = frozenset(
    ("parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression")
) | {"expression_statement", "type_assertion"}
DECORATORS = {"get": "property", "static": "staticmethod"}
CONSTANTS = {"true": True, "false": False, "null": None, "undefined": None}


def translate(root: Node) -> list[ast.stmt]:
    return _block(root)


def _field(node: Node, name: str) -> Node:
    """A named child. A tree with errors may lack it, and the first child then stands in."""
    return node.child_by_field_name(name) or node.child(0) or node


def _field_or_self(node: Node, *names: str) -> Node:
    return trees.field(node, *names) or node


def _operand(node: Node, name: str) -> Any:
    return _expression(_field(node, name))


def _block(node: Node | None) -> list[ast.stmt]:
    if node is None:
        return []
    is_block = node.type in ("program", "statement_block", "else_clause", "ERROR")
    inner = children(node) if is_block else [node]
    return [made for child in inner for made in _statement(child)]


def _statement(node: Node) -> Iterable[ast.stmt]:
    field = node.child_by_field_name
    match node.type:
        case "lexical_declaration" | "variable_declaration":
            for declarator in children(node):
                if declarator.type == "variable_declarator":
                    value = declarator.child_by_field_name("value")
                    made = ast.Constant(None) if value is None else _expression(value)
                    if isinstance(made, trees.Function) and not made.name:
                        made.name = text(_field(declarator, "name"))
                    yield from _declared(declarator, _field(declarator, "name"), made)
        case "internal_module" | "module":
            yield from _namespace(node)
        case "expression_statement" if node.children[0].type == "internal_module":
            yield from _statement(node.children[0])
        case "expression_statement":
            for child in children(node):
                yield from _effects(child) or [at(node, ast.Expr(_expression(child)))]
        case "return_statement":
            values = [_expression(child) for child in children(node)]
            yield at(node, ast.Return(values[0] if values else None))
        case "if_statement":
            test = _operand(node, "condition")
            yield at(node, ast.If(test, _block(field("consequence")), _block(field("alternative"))))
        case "function_declaration" | "generator_function_declaration":
            yield _function(node, text(field("name")))
        case "class_declaration" | "abstract_class_declaration":
            yield _class(node)
        case "interface_declaration" | "type_alias_declaration":
            yield from typescript.classes_of(node)
        case "enum_declaration":
            yield _enum(node)
        case "import_statement" | "export_statement":
            yield from _module_statement(node)
        case "for_in_statement":
            target, over = _target(_field(node, "left")), _operand(node, "right")
            yield at(node, ast.For(target, over, _block(field("body")), []))
        case "for_statement" | "while_statement" | "do_statement":
            yield from _block(field("initializer"))
            condition = field("condition")
            test = ast.Constant(True) if condition is None else _expression(condition)
            increment = field("increment")
            body = _block(field("body")) + ([] if increment is None else _effects(increment))
            yield at(node, ast.While(test, body, []))
        case "try_statement":
            handler, finalizer = (
                clause and clause.child_by_field_name("body")
                for clause in map(field, ("handler", "finalizer"))
            )
            handlers = (
                [at(handler, ast.ExceptHandler(None, None, _block(handler)))] if handler else []
            )
            yield at(node, ast.Try(_block(field("body")), handlers, [], _block(finalizer)))
        case "switch_statement":
            yield from _switch(node)
        case "throw_statement" | "break_statement" | "continue_statement":
            yield at(node, ast.Raise() if node.type == "throw_statement" else ast.Continue())
        case "statement_block" | "ERROR":
            yield from _block(node)
        case "labeled_statement":
            yield from _block(field("body"))


def _namespace(node: Node) -> list[ast.stmt]:
    """Its members are in scope in the whole file, and are fields of its name too."""
    body = _block(node.child_by_field_name("body"))
    declared = (
        dotted(one.targets[0]) if isinstance(one, Declaration) else name_of(one) for one in body
    )
    members = list(filter(None, declared))
    record = ast.Dict(
        [ast.Constant(name) for name in members], [ast.Name(name) for name in members]
    )
    return [
        *body,
        at(
            node.children[-1].children[-1] if body else node,
            declaration(field_text(node, "name"), record),
        ),
    ]


def _declared(node: Node, pattern: Node, value: ast.expr) -> Iterable[ast.stmt]:
    is_var = node.parent is not None and node.parent.type == "variable_declaration"
    target = _target(pattern)
    yield at(node, Declaration([target], value)) if is_var else trees.in_block(node, target, value)
    for part in children(pattern):
        if part.type == "object_assignment_pattern":
            name, default = _target(part), _operand(part, "right")
            is_on = getattr(default, "value", None) is True
            if is_on or not isinstance(default, ast.Constant | ast.List | ast.Dict):
                yield at(part, ast.Assign([name], trees.binary(name, "??", default)))


def _switch(node: Node) -> list[ast.stmt]:
    cases: list[trees.Case] = []
    waiting: list[Node] = []  # Empty cases share the next one's body.
    for case in children(node.child_by_field_name("body")):
        waiting.append(case)
        if statements := case.children_by_field_name("body"):
            body = [made for child in statements for made in _statement(child)]
            if body and isinstance(body[-1], ast.Continue):
                body.pop()
            tests = [
                trees.binary(_operand(node, "value"), "==", _operand(label, "value"))
                for label in waiting
                if label.type == "switch_case"
            ]
            cases.append((node, trees.either(tests) if len(tests) == len(waiting) else None, body))
            waiting = []
    return trees.branches(cases)


def _effects(node: Node) -> list[ast.stmt]:
    """An expression that Python would write as a statement. Empty for any other."""
    if node.type == "update_expression":
        counter = _target(_field(node, "argument"))
        return [at(node, ast.AugAssign(counter, ast.Add(), ast.Constant(1)))]
    if node.type == "unary_expression" and node.children[0].type == "delete":
        return [at(node, ast.Delete([_target(_field(node, "argument"))]))]
    if node.type.endswith("assignment_expression"):
        target, value = _target(_field(node, "left")), _operand(node, "right")
        operator = field_text(node, "operator").removesuffix("=")
        if operator in trees.OPERATORS:
            return [at(node, ast.AugAssign(target, trees.OPERATORS[operator](), value))]
        assignment = at(node, ast.Assign([target], value))
        spelt = text(_field(node, "left"))
        if spelt == "module.exports" or spelt.startswith(("exports.", "module.exports.")):
            return [at(node, declaration(target.attr, value))]
        if operator:
            return [at(node, ast.If(ast.UnaryOp(ast.Not(), target), [assignment], []))]
        return [assignment]
    callee = node.child_by_field_name("function")
    return _for_each(node) if callee and field_text(callee, "property") == "forEach" else []


def _for_each(node: Node) -> list[ast.stmt]:
    callbacks = children(node.child_by_field_name("arguments"))
    if (
        not callbacks
        or callbacks[0].type not in FUNCTIONS
        or callbacks[0].children[0].type == "async"
    ):
        return []
    over = _operand(_field(node, "function"), "object")
    targets = [_target(pattern) for _, pattern, _ in _parameters(callbacks[0])]
    item, index = [*targets, *[at(node, ast.Name("_"))] * 2][:2]
    body = _field(callbacks[0], "body")
    if body.type == "statement_block":
        block = _block(body)
    else:
        block = _effects(body) or [at(body, ast.Expr(_expression(body)))]
    for guard in block:
        if isinstance(guard, ast.If) and guard.body and isinstance(guard.body[-1], ast.Return):
            guard.body[-1] = ast.copy_location(ast.Continue(), guard.body[-1])
    return [at(node, ast.For(ast.Tuple([index, item]), call("enumerate", over), block, []))]


def _module_statement(node: Node) -> Iterable[ast.stmt]:
    field = node.child_by_field_name
    if (clause := trees.child(node)) and clause.type == "import_require_clause":
        yield trees.imported(
            node, field_text(clause, "source")[1:-1], {text(trees.child(clause)): ""}
        )
        return
    source = text(field("source"))[1:-1]
    names: dict[str, str] = {}
    pending = [child for child in children(node) if child.type.endswith(("_clause", "_export"))]
    while pending:
        child = pending.pop()
        if child.type.endswith("_specifier"):
            name = field_text(child, "name")
            names[field_text(child, "alias") or name] = name
        elif child.type.startswith("namespace_"):
            names[text(child.children[-1])] = ""
        elif child.type == "identifier":
            names[text(child)] = "default"
        else:
            pending += children(child)
    if source:
        yield trees.imported(node, source, names or {"*": "*"})
        return
    is_default = any(child.type == "default" for child in node.children)
    if (declared := field("declaration")) is not None:
        yield from _statement(declared)
        names = {"default": field_text(declared, "name")} if is_default else {}
    elif (value := field("value")) is not None:
        yield at(node, declaration("default", _expression(value)))
    for alias, name in names.items():
        if alias != name:
            yield at(node, declaration(alias, ast.Name(name)))


def _class(node: Node) -> ast.ClassDef:
    body: list[ast.stmt] = []
    for member in children(node.child_by_field_name("body")):
        name, value = field_text(member, "name", "property"), member.child_by_field_name("value")
        if member.type == "method_definition" or (value is not None and value.type in FUNCTIONS):
            name = "__init__" if name == "constructor" else name
            body.append(_function(value or member, name, member))
        elif value is not None:
            body.append(at(member, declaration(name, _expression(value))))
        elif member.type == "public_field_definition" and (kind := trees.field(member, "type")):
            body.append(trees.typed_field(member, name, annotation(kind)))
    bases: list[ast.expr] = []
    for heritage in (child for child in children(node) if child.type == "class_heritage"):
        for clause in children(heritage):
            if clause.type == "implements_clause":
                bases += filter(None, map(annotation, children(clause)))
            else:
                bases.append(_expression(_field_or_self(clause, "value")))
    made = trees.new_class(node, field_text(node, "name"), bases, body)
    made.decorator_list = _decorators(node)
    return made


def _enum(node: Node) -> ast.ClassDef:
    body: list[ast.stmt] = []
    for member in children(node.child_by_field_name("body")):
        name, value = text(_field_or_self(member, "name")), member.child_by_field_name("value")
        body.append(
            at(member, declaration(name, _expression(value) if value else ast.Constant(name)))
        )
    return trees.new_class(node, field_text(node, "name"), [], body)


def _decorators(node: Node) -> list[ast.expr]:
    """The grammars put them within the node or ahead of it."""
    found, before = node.children_by_field_name("decorator"), node.prev_named_sibling
    while before is not None and before.type == "decorator":
        found.insert(0, before)
        before = before.prev_named_sibling
    return [_expression(decorator.children[-1]) for decorator in found]


def _parameters(node: Node) -> list[tuple[Node, Node, Node | None]]:
    """Each parameter, with its pattern and its default."""
    if (only := node.child_by_field_name("parameter")) is not None:
        return [(only, only, None)]
    found = []
    for parameter in children(node.child_by_field_name("parameters")):
        default = parameter.child_by_field_name("value") or parameter.child_by_field_name("right")
        if (pattern := _field_or_self(parameter, "pattern", "left")).type != "this":
            found.append((parameter, pattern, default))
    return found


def _function(node: Node, name: str, member: Node | None = None) -> trees.Function:
    keywords = {child.type for child in node.children + (member.children if member else [])}
    decorators = [] if member is None else _decorators(member)
    decorators += [ast.Name(DECORATORS[word]) for word in DECORATORS if word in keywords]
    arguments = trees.positional(
        [ast.arg(SELF, None)] if member and "static" not in keywords else []
    )
    defaults: list[Any] = [None] * len(arguments.args)
    named = []
    for index, (parameter, pattern, default) in enumerate(_parameters(node)):
        is_rest = pattern.type == "rest_pattern"
        pattern = pattern.children[-1] if is_rest else pattern
        label = text(pattern) if pattern.type == "identifier" else f"${index}"
        kind = annotation(parameter.child_by_field_name("type"))
        named.append((label, parameter, pattern))
        if is_rest:
            arguments.vararg = at(parameter, ast.arg(label, getattr(kind, "slice", None)))
        else:
            arguments.args.append(at(parameter, ast.arg(label, kind)))
            defaults.append(default and _expression(default))
    arguments.defaults = defaults
    returns = annotation(node.child_by_field_name("return_type"))
    made = trees.function(node, name, arguments, returns, lambda: _body(node, named), decorators)
    made.is_async = "async" in keywords
    return made


def _body(function: Node, parameters: list[tuple[str, Node, Node]]) -> list[ast.stmt]:
    prologue: list[ast.stmt] = []
    for name, parameter, pattern in parameters:
        if name.startswith("$"):
            prologue += _declared(parameter, pattern, ast.Name(name))
        elif any(
            word.type in ("accessibility_modifier", "readonly") for word in parameter.children
        ):
            own = ast.Attribute(ast.Name(SELF), name)
            prologue.append(at(parameter, ast.Assign([own], ast.Name(name))))
    body = _field(function, "body")
    if body.type == "statement_block":
        return prologue + _block(body)
    return [*prologue, *_effects(body), at(body, ast.Return(_expression(body)))]


def _target(node: Node) -> Any:
    match node.type:
        case "object_pattern":
            keys: list[ast.expr | None] = []
            targets = []
            for child in children(node):
                named = _field_or_self(child, "key", "left")
                keys.append(None if child.type == "rest_pattern" else ast.Constant(text(named)))
                targets.append(_target(_field_or_self(child, "value")))
            return at(node, ast.Dict(keys, targets))
        case "array_pattern":
            return at(node, ast.Tuple([_target(child) for child in children(node)]))
        case "assignment_pattern" | "object_assignment_pattern":
            return _target(_field(node, "left"))
        case "rest_pattern":
            return at(node, ast.Starred(_target(node.children[-1])))
    return _expression(node)


def _expression(node: Node) -> Any:
    kind = node.type
    while kind in WRAPPERS and children(node):
        node = children(node)[-1 if kind == "type_assertion" else 0]
        kind = node.type
    if kind.endswith(("identifier", "identifier_pattern")) or kind == "super":
        return at(node, ast.Name(text(node)))
    if kind in FUNCTIONS:
        function = _function(node, field_text(node, "name"))
        function.is_inline = True
        return function
    return at(node, _operation(node, kind))


def _operation(node: Node, kind: str) -> Any:
    match kind:
        case "member_expression":
            return ast.Attribute(_operand(node, "object"), text(_field(node, "property")))
        case "call_expression" | "new_expression":
            return _call(node)
        case "string":
            return ast.Constant(trees.unescape(text(node)[1:-1]))
        case "regex":  # Read as the plain text that most of those in `replace` stand for.
            return ast.Constant(field_text(node, "pattern").replace("\\", ""))
        case "template_string":
            return _template(node)
        case "object":
            return _object(node)
        case "array":
            return ast.List([_expression(child) for child in children(node)])
        case "this" | "import":
            return ast.Name(SELF if kind == "this" else "require")
        case "number":
            return trees.number(text(node))
        case _ if kind in CONSTANTS:
            return ast.Constant(CONSTANTS[kind])
        case "subscript_expression":
            return ast.Subscript(_operand(node, "object"), _operand(node, "index"))
        case "await_expression":
            awaited = _expression(node.children[-1])
            return (
                awaited
                if field_text(node.children[-1], "function") == "import"
                else ast.Await(awaited)
            )
        case "spread_element":
            return ast.Starred(_expression(node.children[-1]))
        case "yield_expression":
            is_delegated = any(child.type == "*" for child in node.children)
            return (ast.YieldFrom if is_delegated else ast.Yield)(_expression(node.children[-1]))
        case "ternary_expression":
            arms = ("condition", "consequence", "alternative")
            return ast.IfExp(*(_operand(node, arm) for arm in arms))
        case "unary_expression" if node.children[0].type in ("-", "!"):
            operator = ast.USub() if node.children[0].type == "-" else ast.Not()
            return ast.UnaryOp(operator, _expression(node.children[-1]))
        case "update_expression":
            return call(LOCAL_COUNT if _is_local(_field(node, "argument")) else "itertools.count")
        case "binary_expression":
            sign = field_text(node, "operator")
            return trees.binary(_operand(node, "left"), sign, _operand(node, "right"))
        case "assignment_expression" | "augmented_assignment_expression":
            is_once = field_text(node, "operator") in ("??=", "||=")
            return ast.NamedExpr(ast.Name(ONCE if is_once else "_"), _operand(node, "right"))
    inner = [_expression(child) for child in children(node) if not child.type.endswith("_text")]
    return call("", *inner)


def _is_local(variable: Node) -> bool:
    declares, block = re.compile(rf"\b(?:let|var) {re.escape(text(variable))}\b"), variable.parent
    while block and not (block.type == "statement_block" and declares.search(text(block))):
        block = block.parent
    return block is not None


def _call(node: Node) -> ast.expr:
    callee = _operand(node, "function" if node.type == "call_expression" else "constructor")
    arguments = node.child_by_field_name("arguments")
    is_tagged = arguments is not None and arguments.type == "template_string"
    given = [arguments] if arguments and is_tagged else children(arguments)
    return ast.Call(callee, [_expression(argument) for argument in given], [])


def _object(node: Node) -> ast.Dict:
    made = ast.Dict([], [])
    for member in children(node):
        key = _field_or_self(member, "key", "name")
        if member.type == "spread_element":
            made.keys.append(None)
            made.values.append(_expression(member.children[-1]))
            continue
        is_computed = key.type == "computed_property_name"
        name = at(key, ast.Constant(text(key).strip("\"'")))
        made.keys.append(_expression(key.children[1]) if is_computed else name)
        made.values.append(value := _expression(_field_or_self(member, "value")))
        if isinstance(value, trees.Function) and not value.name:
            value.name = text(key)
        if member.type == "method_definition" and member.children[0].type == "get":
            made.values[-1] = at(member, ast.Call(value, [], []))
    return made


def _template(node: Node) -> ast.JoinedStr:
    content, done, before = node.text or b"", 1, node.children[0]
    pieces: list[ast.expr] = []
    for child in node.children[1:]:
        if child.type in ("template_substitution", "`"):
            written = content[done : child.start_byte - node.start_byte].decode(errors="replace")
            piece = at(child, ast.Constant(trees.unescape(written)))
            piece.lineno, piece.col_offset = before.end_point[0] + 1, before.end_point[1]
            pieces.append(piece)
            pieces += [
                at(inner, ast.FormattedValue(_expression(inner), -1, None))
                for inner in children(child)
            ]
            done, before = child.end_byte - node.start_byte, child
    return ast.JoinedStr(pieces)
