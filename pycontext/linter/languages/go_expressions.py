"""Go's expressions and types, with its library's ways to build text and lists as Python's."""

import ast
import re
from abc import ABC, abstractmethod
from typing import Any, cast

from tree_sitter import Node

from pycontext.base.lazy_regex import regex
from pycontext.linter.languages import trees
from pycontext.linter.languages.syntax import BUFFER, GO_MAP, SELF, dotted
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

TYPES = {"string": "str", "strings.Builder": BUFFER, "bytes.Buffer": BUFFER, "any": "object"}
CONSTANTS = {"true": True, "false": False, "nil": None, "iota": 0}
ZEROS: dict[str, str | bool | None] = {
    "str": "",
    BUFFER: "",
    "bool": False,
    "object": None,
    "error": None,
}
NUMERIC = regex(r"u?int\d*|float\d+|byte|rune")
VERB = regex(r"%%|%[-+# 0]*(?:\[(\d{1,3})])?[\d.*]*(?:\[(\d{1,3})])?[a-zA-Z]")
SORTS = regex(
    r"sort\.(?:Strings|Ints|Float64s|Slice|SliceStable|Sort|Stable)|slices\.Sort(?!ed)\w*"
)
UNCHANGED = ("string", "slices.Collect", "bytes.NewBufferString", "bytes.NewBuffer")


def annotation(kind: Node | None) -> ast.expr | None:
    match kind and kind.type:
        case _ if kind is None:
            return None
        case "pointer_type" | "parenthesized_type" | "generic_type":
            return annotation(child(kind))
        case "slice_type" | "array_type" | "implicit_length_array_type" | "channel_type":
            return at(kind, trees.generic("list", annotation(child(kind, -1))))
        case "map_type":
            return at(kind, trees.generic(GO_MAP, annotation(child(kind, -1))))
        case "type_identifier" | "qualified_type" | "identifier" | "selector_expression":
            package, _, name = TYPES.get(text(kind), text(kind)).rpartition(".")
            return at(kind, ast.Attribute(ast.Name(package), name) if package else ast.Name(name))
    return None


def zero(kind: Node | None) -> ast.expr:
    """What a variable of this type holds at first."""
    made = annotation(kind)
    if made is None or (kind and kind.type == "pointer_type"):
        return ast.Constant(None)
    if isinstance(made, ast.Subscript):
        return call(GO_MAP, ast.Dict([], [])) if dotted(made.value) == GO_MAP else ast.List([])
    if (name := dotted(made)) in ZEROS or NUMERIC.fullmatch(name):
        return ast.Constant(ZEROS.get(name, 0))
    return ast.Call(made, [], [])


class Expressions(trees.Statements, ABC):
    def __init__(self, receiver: str) -> None:
        super().__init__()
        self.receiver = receiver

    @abstractmethod
    def function(self, node: Node) -> trees.Function: ...

    def value(self, node: Node | None) -> Any:
        return call("") if node is None else at(node, self._value(node))

    def _value(self, node: Node) -> Any:
        match node.type:
            case "identifier":
                return ast.Name(SELF if (name := text(node)) == self.receiver else name)
            case "selector_expression":
                return ast.Attribute(self.value(field(node, "operand")), field_text(node, "field"))
            case "call_expression":
                return self._call(node)
            case "interpreted_string_literal" | "rune_literal":
                return ast.Constant(trees.unescape(text(node)[1:-1]))
            case "raw_string_literal":
                return ast.Constant(text(node)[1:-1])
            case "int_literal" | "float_literal":
                return trees.number(text(node))
            case word if word in CONSTANTS:
                return ast.Constant(CONSTANTS[word])
            case "binary_expression":
                left, right = self.value(field(node, "left")), self.value(field(node, "right"))
                return trees.binary(left, field_text(node, "operator"), right)
            case "composite_literal":
                return self._composite(field(node, "body"), field(node, "type"))
            case "unary_expression" if (sign := field_text(node, "operator")) in ("-", "!"):
                return ast.UnaryOp(
                    ast.USub() if sign == "-" else ast.Not(), self.value(child(node))
                )
            case "type_conversion_expression" if (
                kind := field(node, "type")
            ) and kind.type == "generic_type":
                return ast.Call(annotation(kind) or ast.Name(""), [self.value(child(node, -1))], [])
            case "unary_expression" | "type_assertion_expression" | "type_conversion_expression":
                return self.value(field(node, "operand"))
            case "parenthesized_expression" | "literal_element":
                return self.value(child(node))
            case "index_expression":
                return ast.Subscript(self.value(child(node)), self.value(field(node, "index")))
            case "slice_expression":
                start, end = (field(node, name) for name in ("start", "end"))
                bounds = ast.Slice(start and self.value(start), end and self.value(end), None)
                return ast.Subscript(self.value(child(node)), bounds)
            case "variadic_argument":
                return ast.Starred(self.value(child(node)))
            case "func_literal":
                made = self.function(node)
                made.is_inline = True
                is_iterator = [given.arg for given in made.args.args] == ["yield"]
                return ast.Call(cast(ast.expr, made), [], []) if is_iterator else made
        return annotation(node) or call("", *map(self.value, children(node)))

    def _composite(self, body: Node | None, kind: Node | None) -> ast.expr:
        if kind is not None and kind.type == "pointer_type":
            kind = child(kind)
        named = annotation(kind)
        item = child(kind, -1) if isinstance(named, ast.Subscript) else None

        def element(node: Node | None) -> ast.expr:
            inner = child(node)
            if inner is not None and inner.type == "literal_value":  # Its type is left out.
                return at(inner, self._composite(inner, item))
            return self.value(inner)  # type: ignore[no-any-return]

        elements = children(body)
        pairs = [(pair, element(field(pair, "value"))) for pair in elements if field(pair, "key")]
        values = [element(value) for value in elements if not field(value, "key")]
        if item is not None and kind is not None and kind.type != "map_type":
            return ast.List(values + [value for _, value in pairs])
        if item is not None or not all(field_text(pair, "key").isidentifier() for pair, _ in pairs):
            keys: list[ast.expr | None] = [element(field(pair, "key")) for pair, _ in pairs]
            return call(GO_MAP, ast.Dict(keys, [value for _, value in pairs]))
        if named is not None and dotted(named) == BUFFER:
            return ast.Constant("")
        keywords = [at(pair, ast.keyword(field_text(pair, "key"), value)) for pair, value in pairs]
        return ast.Call(named or ast.Name("dict"), values, keywords)

    def _call(self, node: Node) -> Any:
        given, callee = children(field(node, "arguments")), field(node, "function")
        name = text(callee)
        if name in ("make", "new") and given:
            return zero(given[0]) if annotation(given[0]) else self.value(given[0])
        if name.startswith("fmt.Sprint"):
            return self._printed(name, given)
        if name.startswith("fmt.Fprint") and given and not text(given[0]).startswith("os."):
            return self.add_text(
                node, self.value(given[0]), at(node, self._printed(name, given[1:]))
            )
        function, values = self.value(callee), [self.value(value) for value in given]
        match name, function, values:
            case "append", _, [first, *added]:
                return ast.List([ast.Starred(first), *added])
            case _, _, [only] if name in UNCHANGED:
                return only
            case _, ast.Attribute(owner, "String"), []:
                return owner
            case _, ast.Attribute(owner, "WriteString" | "WriteByte" | "WriteRune"), [only]:
                return self.add_text(node, owner, only)
            case "io.WriteString", _, [buffer, added]:
                return self.add_text(node, buffer, added)
            case "strings.Replace" | "strings.ReplaceAll", _, [whole, old, new, *_]:
                return method(whole, "replace", old, new)
            case _, ast.Attribute(ast.Call(ast.Attribute(_, "NewReplacer"), pairs)), [whole]:
                for old, new in zip(pairs[::2], pairs[1::2], strict=False):
                    whole = method(whole, "replace", old, new)
                return whole
            case _, ast.Attribute(_, "Parse"), [source] if name.startswith("template."):
                return call("Template", source)
            case _, ast.Attribute(_, "ParseFiles" | "ParseFS"), [*_, path]:
                return call("Template", at(node, call("ReadFile", path)))
            case _, ast.Attribute(template, "Execute"), [ast.Name() as buffer, data] if text(
                given[0]
            ).startswith("&"):
                return self.add_text(node, buffer, at(node, method(template, "render", data)))
            case "strings.Join", _, [items, separator]:
                return method(items, "join", separator)
            case _, _, [items, *_] if SORTS.fullmatch(name):
                return method(items, "sort")
            case "slices.Sorted" | "slices.SortedFunc" | "slices.SortedStableFunc", _, [items, *_]:
                return call("sorted", items)
            case "yield", _, [*_, item]:
                self.write(node, ast.Expr(ast.Yield(item)))
                return ast.Constant(True)
            case "slices.Clone" | "slices.Concat" | "slices.AppendSeq", _, _:
                return ast.List([ast.Starred(items) for items in values])
            case "slices.Delete", _, [items, _, end]:
                return ast.Subscript(items, ast.Slice(end, None, None))
            case "maps.Clone", _, [items]:
                return method(items, "copy")
            case "maps.Keys" | "maps.Values", _, [items]:
                return method(items, name[5:].lower())
            case "copy", _, [target, items]:
                return method(
                    target.value if isinstance(target, ast.Subscript) else target, "extend", items
                )
            case "delete", _, [items, key]:
                self.write(node, ast.Delete([ast.Subscript(items, key)]))
                return ast.Constant(None)
            case "panic", _, [reason]:
                self.write(node, ast.Raise(reason, None))
                return ast.Constant(None)
        return ast.Call(function, values, [])

    def _printed(self, name: str, given: list[Node]) -> ast.expr:
        values = [self.value(value) for value in given]
        if not name.endswith("f") or not given:
            pieces: list[ast.expr] = [
                ast.copy_location(ast.FormattedValue(value, -1, None), value) for value in values
            ]
            return ast.JoinedStr(pieces + [ast.Constant("\n")] * name.endswith("ln"))
        literals = _literals(given[0])
        if not literals or isinstance(values[-1], ast.Starred):
            return ast.BinOp(values[0], ast.Mod(), ast.Tuple(values[1:]))
        index = 0

        def fill(verb: re.Match[str]) -> Any:
            nonlocal index
            index = int(verb[1] or verb[2] or index + 1 + verb[0].count("*"))
            return values[index] if index < len(values) else call("")

        pieces = []
        for literal in literals:
            decode = str if literal.type == "raw_string_literal" else trees.unescape
            pieces += trees.formatted(literal, VERB, decode, fill).values
        return ast.JoinedStr(pieces)


def _literals(node: Node) -> list[Node]:
    """The strings of a sum of literals. Empty for anything else."""
    if node.type == "binary_expression":
        sides = [_literals(side) for side in children(node)]
        return [literal for side in sides for literal in side] if all(sides) else []
    return [node] if node.type.endswith("string_literal") else []
