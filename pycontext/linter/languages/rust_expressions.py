"""Rust's expressions and types. What only borrows, wraps or converts a value is left out."""

import ast
from abc import ABC, abstractmethod
from typing import Any

from tree_sitter import Node

from pycontext.base.lazy_regex import regex
from pycontext.linter.languages import trees
from pycontext.linter.languages.syntax import BUFFER, HASHED, ONCE, SORTED, dotted, last_name
from pycontext.linter.languages.trees import (
    at,
    call,
    child,
    children,
    field,
    field_text,
    method,
    text,
)

WRAPPERS = regex(
    r"Option|Result|Arc|Rc|Box|Pin|Cow|Mutex|RwLock|(?:Ref|Once)?Cell|OnceLock|Lazy(?:Lock|Cell)?|Into|AsRef"
)
COLLECTIONS = {
    **dict.fromkeys(("Vec", "VecDeque", "Iterator", "IntoIterator"), "list"),
    **dict.fromkeys(("HashMap", "HashSet", "DashMap", "AHashMap", "AHashSet"), HASHED),
    **dict.fromkeys(("BTreeMap", "BTreeSet"), SORTED),
    **dict.fromkeys(("IndexMap", "Map"), "dict"),
}
UNCHANGED = regex(
    r"to_(?:string|owned|vec|string_lossy)|into(?:_iter|_owned|_inner)?|iter(?:_mut)?|cloned?|copied"
    r"|as_(?:str|ref|mut|slice|deref|deref_mut|array|array_mut|object|object_mut)|borrow(?:_mut)?"
    r"|unwrap(?:_or_default)?|ok|(?:blocking_)?(?:lock|read|write)|peekable|display|chars"
)
CHECKS = ("expect", "map_err", "ok_or", "ok_or_else", "context", "with_context", "inspect_err")
RENAMED = {
    "filter_map": "map",
    "for_each": "map",
    "flat_map": "flatMap",
    "flatten": "flat",
    "rev": "reverse",
    "extend_from_slice": "extend",
    "append": "extend",
    "push_back": "push",
    "push_front": "unshift",
    "pop_front": "shift",
    "into_values": "values",
    "values_mut": "values",
    "into_keys": "keys",
}
ITERATOR = regex(
    r"(?:par_)?iter\w*|into_(?:iter|keys|values)|keys|values\w*|lines|chars|r?split(?!_once)\w*"
    r"|drain|enumerate|rev|zip|chain|(?:filter|flat)_map|(?:take|skip)_while|skip|windows|chunks"
)
EITHER_KIND = ("map", "filter", "cloned", "copied", "take", "flatten")
COMPOUND = regex(
    r"\w*block|compound_assignment_expr"
    r"|(?:if|match|for|while|loop|return|break|continue|assignment)_expression"
)
CONTINUED = regex(r"(?<!\\)((?:\\\\)*)\\\n\s*")


def unescape(written: str) -> str:
    return trees.unescape(CONTINUED.sub(r"\1", written))


def temporary(node: Node) -> str:
    return f"${node.start_point[0] + 1}_{node.start_point[1]}"


class Expressions(trees.Statements, ABC):
    def __init__(self, owner: str) -> None:
        super().__init__()
        self.owner = owner
        self.strings: set[str] = set()
        """The variables that are known to hold text."""
        self._collected: ast.expr | None = None

    @abstractmethod
    def function(self, node: Node) -> trees.Function: ...

    @abstractmethod
    def compound(self, node: Node) -> Any:
        """The value of what Python would write as a statement."""

    @abstractmethod
    def macro(self, node: Node) -> Any: ...

    def annotation(self, kind: Node | None) -> ast.expr | None:
        match kind and kind.type:
            case _ if kind is None:
                return None
            case "reference_type" if text(kind).endswith("mut String"):
                return at(kind, ast.Name(BUFFER))
            case (
                "reference_type"
                | "pointer_type"
                | "dynamic_type"
                | "abstract_type"
                | "type_binding"
            ):
                return self.annotation(child(kind, -1))
            case "bounded_type":
                return self.annotation(child(kind))
            case "array_type":
                return at(kind, trees.generic("list", self.annotation(child(kind))))
            case "generic_type":
                name = field_text(kind, "type").rpartition("::")[2]
                given = [t for t in children(child(kind, -1)) if t.type != "lifetime"] or [
                    kind.children[0]
                ]
                if name in COLLECTIONS:
                    item = self.annotation(given[:2][-1])
                    return at(kind, trees.generic(COLLECTIONS[name], item))
                return self.annotation(given[0] if WRAPPERS.fullmatch(name) else child(kind))
            case "type_identifier" | "scoped_type_identifier" | "primitive_type":
                return at(kind, ast.Name("str") if text(kind) == "String" else self.value(kind))
        return None

    def collected(self, value: ast.expr, kind: Node | None) -> ast.expr:
        """The value as one of this type, if it has just come from `collect`."""
        made = self.annotation(kind) if value is self._collected else None
        name = dotted(made.value) if isinstance(made, ast.Subscript) else ""
        return (
            call(HASHED if name == HASHED else "sorted", value)
            if name in (HASHED, SORTED)
            else value
        )

    def value(self, node: Node | None) -> Any:
        return call("") if node is None else at(node, self._value(node))

    def _value(self, node: Node) -> Any:
        match node.type:
            case "identifier" | "type_identifier" | "self" | "crate" | "super" | "primitive_type":
                name = text(node)
                return (
                    ast.Constant(None)
                    if name == "None"
                    else ast.Name(self.owner if name == "Self" else name)
                )
            case "scoped_identifier" | "scoped_type_identifier":
                path, name = field(node, "path"), field_text(node, "name")
                return ast.Name(name) if path is None else ast.Attribute(self.value(path), name)
            case "field_expression":
                owner, name = self.value(field(node, "value")), field_text(node, "field")
                return (
                    ast.Subscript(owner, trees.number(name))
                    if name.isdecimal()
                    else ast.Attribute(owner, name)
                )
            case "call_expression":
                return self._call(node)
            case "macro_invocation":
                return self.macro(node)
            case "string_literal" | "raw_string_literal" | "char_literal":
                content = text(node)[slice(*trees.content_of(text(node)))]
                return ast.Constant(content if node.type[0] == "r" else unescape(content))
            case "integer_literal" | "float_literal":
                return trees.number(text(node).partition("u")[0].partition("i")[0])
            case "boolean_literal":
                return ast.Constant(text(node) == "true")
            case "unit_expression":
                return ast.Constant(None)
            case "unary_expression" | "negative_literal" if (sign := node.children[0].type) != "*":
                return ast.UnaryOp(
                    ast.USub() if sign == "-" else ast.Not(), self.value(child(node))
                )
            case (
                "reference_expression" | "unary_expression" | "try_expression" | "await_expression"
            ):
                return self.value(child(node, -1))
            case (
                "parenthesized_expression"
                | "type_cast_expression"
                | "bracketed_type"
                | "qualified_type"
            ):
                return self.value(child(node))
            case "generic_function" | "generic_type" | "generic_type_with_turbofish":
                return self.value(child(node))
            case "binary_expression":
                left, right = self.value(field(node, "left")), self.value(field(node, "right"))
                return trees.binary(left, field_text(node, "operator"), right)
            case "index_expression":
                return ast.Subscript(self.value(child(node)), _as_index(self.value(child(node, 1))))
            case "range_expression":
                ends = (node.children[0], node.children[-1])
                return call(
                    "range",
                    *(self.value(end) if end.is_named else ast.Constant(None) for end in ends),
                )
            case "array_expression" | "tuple_expression":
                items = [
                    self.value(item) for item in children(node) if item != field(node, "length")
                ]
                return ast.List(items) if node.type[0] == "a" else ast.Tuple(items)
            case "struct_expression":
                return self._struct(node)
            case "closure_expression":
                return self.function(node)
            case kind if COMPOUND.fullmatch(kind):
                return self.compound(node)
        return call("", *map(self.value, children(node)))

    def _struct(self, node: Node) -> ast.expr:
        keywords = []
        for member in children(field(node, "body")):
            name = (
                None
                if member.type[0] == "b"
                else field_text(member, "field") or text(child(member, -1))
            )
            if member.type.endswith("initializer") and (
                name or not text(member).endswith("default()")
            ):
                keywords.append(at(member, ast.keyword(name, self.value(child(member, -1)))))
        return ast.Call(self.value(field(node, "name")), [], keywords)

    def _call(self, node: Node) -> Any:
        callee, given = field(node, "function"), children(field(node, "arguments"))
        function = self.value(callee)
        values = [self.value(value) for value in given if value.type != "attribute_item"]
        kind = None
        if callee is not None and callee.type == "generic_function":
            callee, kind = child(callee), child(child(callee, -1))
        if callee and callee.type == "field_expression" and isinstance(function, ast.Attribute):
            is_text = dotted(function.value) in self.strings or [v.type for v in given] == [
                "char_literal"
            ]
            if len(values) == 1 and (
                function.attr == "push_str" or (function.attr == "push" and is_text)
            ):
                return self.add_text(node, function.value, values[0])
            if function.attr == "collect":
                self._collected = function.value
                return self.collected(function.value, kind)
            return self._method(node, function.value, function.attr, values) or ast.Call(
                function, values, []
            )
        owner = last_name(function.value) if isinstance(function, ast.Attribute) else ""
        return _constructed(owner, last_name(function), values) or ast.Call(function, values, [])

    def _method(self, node: Node, owner: ast.expr, name: str, values: list[Any]) -> ast.expr | None:
        match name, values:
            case _ if name in CHECKS or (not values and UNCHANGED.fullmatch(name)):
                return owner
            case "map" | "and_then" | "is_some_and" | "filter", [change] if not _iterates(node):
                return owner if name == "filter" else ast.Call(change, [owner], [])
            case "map_or" | "map_or_else", [other, change]:
                other = _result_of(other) if name == "map_or_else" else other
                return trees.binary(ast.Call(change, [owner], []), "||", other)
            case "unwrap_or_else", _ if text(node).endswith(("into_inner())", "into_inner)")):
                return owner  # A poisoned lock still gives its value.
            case _ if name in RENAMED:
                return method(owner, RENAMED[name], *values)
            case "len" | "enumerate", []:
                return call(name, owner)
            case "is_empty" | "is_none" | "is_err", []:
                return ast.UnaryOp(ast.Not(), owner)
            case "is_some" | "is_ok", []:
                return call("bool", owner)
            case "min" | "max" | "zip", [other]:
                return call(name, owner, other)
            case "unwrap_or" | "or", [other]:
                return trees.binary(owner, "||", other)
            case "unwrap_or_else" | "or_else", [other]:
                return trees.binary(owner, "||", _result_of(other))
            case "get_or_init" | "get_or_try_init" | "get_or_insert_with", [make]:
                return ast.NamedExpr(ast.Name(ONCE), _result_of(make))
            case "then" | "then_some", [other]:
                return ast.IfExp(
                    owner, _result_of(other) if name == "then" else other, ast.Constant(None)
                )
            case "saturating_sub" | "checked_sub" | "saturating_add" | "checked_add", [other]:
                return trees.binary(owner, "-" if name.endswith("sub") else "+", other)
            case "take", [count]:
                return ast.Subscript(owner, ast.Slice(None, count, None))
            case "skip" | "split_off", [count]:
                return ast.Subscript(owner, ast.Slice(count, None, None))
            case "first" | "last", []:
                return ast.Subscript(
                    owner,
                    ast.Constant(0)
                    if name == "first"
                    else ast.UnaryOp(ast.USub(), ast.Constant(1)),
                )
            case "chain", [other]:
                return ast.List([ast.Starred(owner), ast.Starred(other)])
            case "concat", []:
                return method(owner, "join", ast.Constant(""))
            case "insert_str", [ast.Constant(0), added]:
                self.write(node, ast.Assign([owner], trees.binary(added, "+", owner)))
                return ast.Constant(None)
            case "truncate" | "drain", [part] if (
                node.parent and node.parent.type == "expression_statement"
            ):
                removed = _as_index(part) if name == "drain" else ast.Slice(part, None, None)
                self.write(node, ast.Delete([ast.Subscript(owner, removed)]))
                return ast.Constant(None)
            case _ if name.startswith("sort"):
                return call("sorted", owner) if name.startswith("sorted") else method(owner, "sort")
        return None


def _iterates(invocation: Node) -> bool:
    """Whether a chain of calls works on an iterator. If not, it is on an Option or a Result."""
    if invocation.parent and field_text(invocation.parent, "field") == "collect":
        return True
    link: Node | None = invocation
    while link is not None and link.type == "call_expression":
        callee = child(link) or link
        if (name := field_text(callee, "field", "name")) not in EITHER_KIND:
            return ITERATOR.fullmatch(name) is not None
        link = child(callee)
    return link is not None and link.type == "parenthesized_expression" and ".." in text(link)


def _constructed(owner: str, name: str, values: list[ast.expr]) -> ast.expr | None:
    """What a constructor of the standard library makes."""
    if (owner, name) in (("", "Some"), ("", "Ok"), ("Value", "String"), ("Value", "Array")):
        return next(iter(values), None)
    if WRAPPERS.fullmatch(owner) and name in ("new", "from", "pin", "clone", "Owned", "Borrowed"):
        return (
            ast.Constant(None)
            if not values
            else _result_of(values[0])
            if "Lazy" in owner
            else values[0]
        )
    if owner != "String" and owner not in COLLECTIONS:
        return None
    kind = COLLECTIONS.get(owner)
    if name in ("new", "default", "with_capacity"):
        empty = {None: ast.Constant(""), "list": ast.List([]), "dict": ast.Dict([], [])}
        return empty.get(kind) or call(kind or "")
    if name.startswith("from") and values:
        return call(kind, values[0]) if kind in (HASHED, SORTED) else values[0]
    return None


def _result_of(closure: ast.expr) -> ast.expr:
    match closure:
        case trees.Function(body=[ast.Return(value=ast.expr() as value)]) if not closure.args.args:
            return value
    return ast.Call(closure, [], [])


def _as_index(value: ast.expr) -> ast.expr:
    if isinstance(value, ast.Call) and dotted(value.func) == "range" and len(value.args) == 2:
        start, end = (None if getattr(end, "value", 0) is None else end for end in value.args)
        return ast.copy_location(ast.Slice(start, end, None), value)
    return value
