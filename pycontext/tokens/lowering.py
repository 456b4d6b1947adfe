"""Lowers a parsed chat template to the tree that the core interprets.

A node is `[operation, value, *children]`, and every variable is a numbered slot. Which frame a name
belongs to is left to jinja2's own symbol tracking, so that its scoping is reproduced exactly.
Whatever has no operation becomes `unsupported`, which sends a render that reaches it to jinja2.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from jinja2 import idtracking, nodes

from pycontext.tokens.loops import Lowered, end_when_idle, memoise_loops, slots_loaded

COMPARISONS = {"eq": "eq", "ne": "ne", "lt": "lt", "gt": "gt", "lteq": "le", "gteq": "ge"}
MACRO_SPECIALS = {"caller", "kwargs", "varargs"}
NOTHING: Lowered = ["constant", None]
UNDEFINED: Lowered = ["undefined", None]


@dataclass
class Frame:
    symbols: idtracking.Symbols
    parent: "Frame | None"
    slots: dict[str, int] = field(default_factory=dict)
    prelude: list[Lowered] = field(default_factory=list)
    """Sets the frame's variables each time that it is entered."""

    def slot(self, name: str) -> int:
        if name in self.slots or self.parent is None:
            return self.slots[name]
        return self.parent.slot(name)


def lower(tree: nodes.Template, constants: dict[str, str]) -> str:
    lowering = Lowering(tree)
    root = lowering.scope(lowering.frame(None, tree), tree.body)
    lowering.close_macro_reads()
    memoise_loops(root)
    program = {"slots": lowering.slot_count, "inputs": lowering.inputs, "root": root}
    return json.dumps({**program, "constants": constants})


def literals(tree: nodes.Template) -> list[str]:
    texts = [node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str)]
    # Some templates fill a shared suffix into each of their special tokens.
    values = (node.node for node in tree.body if isinstance(node, nodes.Assign))
    fills = [str(node.value)[:64] for node in values if isinstance(node, nodes.Const)][:16]
    forms = [text for text in texts if text.count("{}") == 1]
    texts += [form.replace("{}", fill) for form in forms for fill in fills]
    return texts + [node.data for node in tree.find_all(nodes.TemplateData)]


def unsupported(node: nodes.Node) -> Lowered:
    return ["unsupported", type(node).__name__]


class Lowering:
    def __init__(self, tree: nodes.Template) -> None:
        references: Iterable[Any] = tree.find_all((nodes.Name, nodes.NSRef, nodes.Macro))
        names = sorted({node.name for node in references})
        self._input_slots = {name: slot for slot, name in enumerate(names)}
        self.inputs: dict[str, int] = {}
        self.slot_count = len(names)
        self._macros: list[tuple[int, dict[str, Any]]] = []

    def frame(
        self, parent: Frame | None, node: nodes.Node, parameters: Iterable[str] = (), **branch: str
    ) -> Frame:
        symbols = idtracking.Symbols(parent.symbols if parent else None)
        for name in parameters:
            symbols.declare_parameter(name)
        symbols.analyze_node(node, **branch)
        frame = Frame(symbols, parent)
        for name, reference in symbols.refs.items():
            action, _ = symbols.loads[reference]
            start = UNDEFINED
            if action == idtracking.VAR_LOAD_RESOLVE:
                frame.slots[name] = self.inputs[name] = self._input_slots[name]
                if name not in symbols.stores:
                    continue
                start = ["load", self.inputs[name]]
            elif action == idtracking.VAR_LOAD_ALIAS and parent is not None:
                start = ["load", parent.slot(name)]
            frame.slots[name] = self.slot_count
            self.slot_count += 1
            if action != idtracking.VAR_LOAD_PARAMETER:
                frame.prelude.append(["assign", None, ["store", frame.slots[name]], start])
        return frame

    def scope(self, frame: Frame, body: Iterable[nodes.Node]) -> Lowered:
        return ["block", None, *frame.prelude, *(self.statement(node, frame) for node in body)]

    def block(self, body: list[nodes.Node], frame: Frame) -> Lowered:
        statements = [self.statement(node, frame) for node in body]
        return statements[0] if len(statements) == 1 else ["block", None, *statements]

    def statement(self, node: nodes.Node, frame: Frame) -> Lowered:
        match node:
            case nodes.Output():
                return ["output", None, *(self.expression(child, frame) for child in node.nodes)]
            case nodes.If():  # Pairs of test and body, and then the else.
                lowered: Lowered = ["if", None]
                for branch in (node, *node.elif_):
                    lowered += [self.expression(branch.test, frame), self.block(branch.body, frame)]
                return [*lowered, self.block(node.else_, frame)] if node.else_ else lowered
            case nodes.For():
                return self.loop(node, frame)
            case nodes.Assign():
                value = self.expression(node.node, frame)
                return ["assign", None, self.target(node.target, frame), value]
            case nodes.AssignBlock():
                return ["assign", None, self.target(node.target, frame), self.captured(node, frame)]
            case nodes.FilterBlock():
                # jinja2 fails on a result that is not a string, and so does this sum.
                text = ["arithmetic", "+", ["constant", ""], self.captured(node, frame)]
                return ["output", None, text]
            case nodes.Scope():
                return self.scope(self.frame(frame, node), node.body)
            case nodes.Macro() if frame.parent is None:
                return self.macro(node, frame)
            case nodes.Break():
                return ["break", None]
            case nodes.Continue():
                return ["continue", None]
        return unsupported(node)

    def captured(self, node: nodes.AssignBlock | nodes.FilterBlock, frame: Frame) -> Lowered:
        """What a block writes, after its filters."""
        chain = [] if node.filter is None else [node.filter, *node.filter.find_all(nodes.Filter)]
        if any(any(link.find_all(nodes.Name)) or link.dyn_args for link in chain):
            return unsupported(node)

        def through(link: nodes.Node | None) -> Lowered:
            if not isinstance(link, nodes.Filter):
                return ["capture", None, self.scope(self.frame(frame, node), node.body)]
            operation, name, _, *arguments = self.call(link, frame)
            return [operation, name, through(link.node), *arguments]

        return through(node.filter)

    def loop(self, node: nodes.For, frame: Frame) -> Lowered:
        """The slot of `loop`; the target, items, body, else, and any filter."""
        # jinja2 runs the else of a loop whose every pass was cut short.
        if node.recursive or (node.else_ and any(node.find_all((nodes.Break, nodes.Continue)))):
            return unsupported(node)
        inner = self.frame(frame, node, ["loop"], for_branch="body")
        lowered: Lowered = [
            "for",
            inner.slot("loop"),
            self.target(node.target, inner),
            self.expression(node.iter, frame),
            self.scope(inner, node.body),
            self.scope(self.frame(frame, node, for_branch="else"), node.else_),
        ]
        match node:
            case nodes.For(
                target=nodes.Name(),
                iter=nodes.Call(node=nodes.Name(name="range")),
                body=[nodes.If()],
                else_=[],
                test=None,
            ):
                end_when_idle(lowered[4][-1], inner.slot("loop"))
        if node.test is not None:
            tester = self.frame(frame, node, for_branch="test")
            parts = [self.target(node.target, tester), self.scope(tester, [])]
            lowered.append(["block", None, *parts, self.expression(node.test, tester)])
        return lowered

    def macro(self, node: nodes.Macro, frame: Frame) -> Lowered:
        """Its slots, parameters first; its name, prelude, body, and a default for each."""
        if any(name.name in MACRO_SPECIALS for name in node.find_all(nodes.Name)):
            return unsupported(node)
        first_slot = self.slot_count
        parameters = [argument.name for argument in node.args]
        inner = self.frame(frame, node, parameters)
        defaults = [UNDEFINED] * (len(node.args) - len(node.defaults))
        defaults += [self.expression(default, inner) for default in node.defaults]
        children = [self.scope(inner, []), self.block(node.body, inner), *defaults]
        layout = {
            "parameters": parameters,
            "first_slot": first_slot,
            "slots": self.slot_count - first_slot,
            "reads": sorted({slot for slot in slots_loaded(children) if slot < first_slot}),
        }
        self._macros.append((frame.slot(node.name), layout))
        return ["macro", layout, ["store", frame.slot(node.name)], *children]

    def close_macro_reads(self) -> None:
        """A macro also reads whatever the macros that it calls read."""
        for _, layout in self._macros:
            reads: set[int] = set(layout["reads"])
            while more := {
                read for slot, other in self._macros if slot in reads for read in other["reads"]
            }.difference(reads):
                reads |= more
            layout["reads"] = sorted(reads)

    def target(self, node: nodes.Node, frame: Frame) -> Lowered:
        match node:
            case nodes.Name():
                return ["store", frame.slot(node.name)]
            case nodes.NSRef():
                return ["store_attribute", node.attr, ["load", frame.slot(node.name)]]
            case nodes.Tuple():
                return ["unpack", None, *(self.target(item, frame) for item in node.items)]
        return unsupported(node)

    def expression(self, node: nodes.Node | None, frame: Frame) -> Lowered:
        def operation(name: str, value: object, *operands: nodes.Node | None) -> Lowered:
            return [name, value, *(self.expression(operand, frame) for operand in operands)]

        match node:
            case None:
                return NOTHING
            case nodes.Const(value=str() | int() | float() | None):
                return ["constant", node.value]
            case nodes.TemplateData():
                return ["constant", node.data]
            case nodes.Name() if node.name != "self":
                return ["load", frame.slot(node.name)]
            case nodes.List() | nodes.Tuple():
                return operation(type(node).__name__.lower(), None, *node.items)
            case nodes.Dict():
                return operation("dict", None, *(x for p in node.items for x in (p.key, p.value)))
            case nodes.Getattr():
                return operation("attribute", node.attr, node.node)
            case nodes.Getitem(arg=nodes.Slice() as bounds):
                return operation("slice", None, node.node, bounds.start, bounds.stop, bounds.step)
            case nodes.Getitem():
                return operation("item", None, node.node, node.arg)
            case nodes.Not():
                return operation("not", None, node.node)
            case nodes.Neg(node=nodes.Const(value=int() | float() as number)):
                return ["constant", -number]
            case nodes.Neg():
                return ["arithmetic", "*", ["constant", -1], self.expression(node.node, frame)]
            case nodes.And() | nodes.Or():
                return operation(node.operator, None, node.left, node.right)
            case nodes.BinExpr() if node.operator != "**":
                return operation("arithmetic", node.operator, node.left, node.right)
            case nodes.Concat():
                return operation("concat", None, *node.nodes)
            case nodes.CondExpr(expr2=None):
                return [*operation("choose", None, node.test, node.expr1), UNDEFINED]
            case nodes.CondExpr():
                return operation("choose", None, node.test, node.expr1, node.expr2)
            case nodes.Compare(ops=[operand]):
                name = COMPARISONS.get(operand.op, "in")
                test = operation("test", name, node.expr, operand.expr)
                return ["not", None, test] if operand.op == "notin" else test
            case nodes.Compare(ops=[first, *rest]) if not any(node.find_all(nodes.Call)):
                # Without a call, to evaluate the middle twice changes nothing.
                links = nodes.Compare(node.expr, [first]), nodes.Compare(first.expr, rest)
                return operation("and", None, *links)
            case nodes.Filter() | nodes.Test() | nodes.Call() if node.dyn_args is None:
                return self.call(node, frame)
        return unsupported(node)

    def call(self, node: nodes.Filter | nodes.Test | nodes.Call, frame: Frame) -> Lowered:
        """The subject or callee, and then the arguments."""
        head: Lowered
        if not isinstance(node, nodes.Call):
            head = [type(node).__name__.lower(), node.name, self.expression(node.node, frame)]
        elif isinstance(node.node, nodes.Getattr):
            head = ["method", node.node.attr, self.expression(node.node.node, frame)]
        else:
            head = ["call", None, self.expression(node.node, frame)]
        head += [self.expression(argument, frame) for argument in node.args]
        head += [
            ["keyword", keyword.key, self.expression(keyword.value, frame)]
            for keyword in node.kwargs
        ]
        if node.dyn_kwargs is not None:
            head.append(["keywords", None, self.expression(node.dyn_kwargs, frame)])
        return head
