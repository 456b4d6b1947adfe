"""How often a statement runs, judged by the function that it is in and by those that call it."""

import ast
import re
from enum import IntEnum, auto
from functools import lru_cache

from pycontext.base.lazy_regex import regex
from pycontext.linter import names
from pycontext.linter.code.callers import call_sites, is_unnamed
from pycontext.linter.code.frames import Place
from pycontext.linter.code.history import BATCHED
from pycontext.linter.code.modules import Module
from pycontext.linter.code.project import Project, per_project
from pycontext.linter.code.sites import calls_a_model
from pycontext.linter.code.statements import Level, statements_on
from pycontext.linter.languages.syntax import (
    Definition,
    decorators_of,
    dotted,
    has_line,
    last_name,
    lines_of,
    name_of,
)
from pycontext.linter.prompt import Changes

DEEPEST_CALLER = 3
VERBS = (
    *("create(", "stream", "invoke(", "chat", "complet", "generate", "converse", "call", "send"),
    *(".new(", "ask(", "query(", "prompt(", "predict(", "run", ".reply(", ".respond(", ".request("),
)
HANDLES = regex(
    r"(?i)_?a?(?:execute|run|call|invoke|forward|handler?)(?:_?(?:async|impl))?|__call__"
)
HANDLES_A_TOOL = regex(
    r"(?i)_?(?:a?(?:execute|handle|run|call|dispatch|process|invoke|on)_?\w*tool)"
)
IS_A_TOOL = regex(r"(?:^|[._])tool(?:_plain)?$")
HAS_A_SCHEMA = regex(r"input_?[sS]chema|args_schema|\"function\"")
OVER_TOOL_CALLS = regex(r"(?i)\b(?:in|of|range) .*tool_?(?:calls|uses?\b)")
IS_FIRST = regex(r"(?i)(?:turn|step|round|iteration)\w* ===? 0\b|is_?first")
SETS_UP = regex(r"(?:create|set_?up|new|load|configure|connect|ensure|start|restore|main)(?:_|$)")
RECORDS = regex(r"(?:record|observe|track|remember|memori[sz]e|learn|note|touch)(?:_|$)")
STORES = regex(r"(?:add|save|write|update|append|store|upsert)_")
MAKES = regex(r"^(?:[A-Z]|_?(?:create|new|make|build))\w*\(\)$")
A_TABLE_OF_TOOLS = regex(
    r"\n(?:export )?(?:const )?(?i:(?:\w+_)?(?:tool_?)?(?:handlers|tools|functions|actions))"
    r"(?:: [^=\n]+)? = [\[{]([\w\s\"':,]*)[]}]"
)
# A node of a graph that has a cycle may run between any two calls, unless it opens the graph.
A_NODE = regex(r"\.add_?[nN]ode\(([^()\n]*)\)(?=(?s:.)*add_?[cC]onditional)")
AN_ENTRY = regex(r"(?:set_entry_point\(|(?:START|__start__[\"']), )([^()\n]*)")
CALLED = regex(r"\(")


class Pace(IntEnum):
    UNKNOWN = auto()
    RUN = auto()
    """Once before a loop of calls."""
    TURN = auto()
    """On the way to each call, or in handling its reply."""
    TOOL = auto()
    """When the model calls a tool."""

    @property
    def cap(self) -> Changes:
        return {Pace.UNKNOWN: Changes.CONVERSATION, Pace.RUN: Changes.RUN}.get(
            self, Changes.REQUEST
        )


STARTS = regex(
    r"(?:\w+_)?(?:init|initiali[sz]e|post_init)"
    r"|(?:start|init|new|reset|create)_(?:\w+_)?(?:chat|session|conversation)"
)


@lru_cache(maxsize=8192)
def is_start(function: ast.AST) -> bool:
    return STARTS.fullmatch(names.words(name_of(function))) is not None


def is_a_recorder(function: ast.AST) -> bool:
    """Whether its name says that it keeps what happens, as `record_touch` and `add_note` do."""
    name = names.words(name_of(function))
    return bool(RECORDS.match(name) or (STORES.match(name) and names.may_be_kept(name)))


@per_project
def sending_lines(_: Project, module: Module) -> list[int]:
    """The lines that call a model, directly or through a function of the same file."""
    lines = module.lines_with_words(VERBS)
    lines = [line for line in lines if calls_a_model(module.file.lines[line - 1], in_text=True)]
    seen = {"", "__init__"}
    for _depth in range(2):
        senders = {
            name_of(level.node)
            for levels, _nodes in statements_on(module, lines)
            for level in levels
            if isinstance(level.node, Definition)
        }
        calls = (line for name in senders - seen for line in module.lines_with(name, CALLED))
        lines, seen = sorted({*lines, *calls}), seen | senders
    return lines


def is_sender(project: Project, module: Module, node: ast.AST) -> bool:
    first, last = lines_of(node)
    is_named = first < last and bool(name_of(node))  # Its own name is no call.
    return has_line(sending_lines(project, module), first + is_named, last)


def pace(place: Place, depth: int = DEEPEST_CALLER) -> Pace:
    frame, levels = place.frame, [Level(place.frame.node, place.step)]
    while frame.outer is not None:
        levels.insert(0, Level(frame.outer.frame.node, frame.outer.step))
        frame = frame.outer.frame
    return pace_of(frame.run.project, frame.module, tuple(levels), depth)


def pace_of(
    project: Project, module: Module, levels: tuple[Level, ...], depth: int = DEEPEST_CALLER
) -> Pace:
    node, step = levels[-1]
    if is_start(node) or BATCHED.search(name_of(node)) or isinstance(node, ast.ClassDef):
        return Pace.UNKNOWN
    if any(arm.test and not arm.way and module.has(IS_FIRST, arm.test) for arm in step.arms):
        return Pace.UNKNOWN
    is_function = len(levels) > 1
    headers = (module.file.lines[lines_of(loop.node)[0] - 1] for loop in step.loops)
    is_dispatch = any(map(OVER_TOOL_CALLS.search, headers))
    if is_function and (is_dispatch or _is_tool_handler(module, node, levels[-2])):
        return Pace.TOOL
    if is_sender(project, module, node):
        lines = sending_lines(project, module)
        loops = {loop.order: loop for s in module.scope_of(node).steps for loop in s.loops[:1]}
        # A loop over a reply's stream has the call in its header.
        bodies = ((loop, lines_of(loop.node)[0] + 1) for loop in loops.values())
        turns = [loop for loop, first in bodies if has_line(lines, first, lines_of(loop.node)[1])]
        if any(map(step.is_in, turns)) or (not turns and is_function):
            return Pace.TURN
        return Pace.RUN if is_function else Pace.UNKNOWN
    if not is_function:
        return Pace.UNKNOWN
    outer = levels[-2].node
    if SETS_UP.match(names.words(name_of(node))):  # A tool may start a job, or load a skill.
        is_asked = depth and _of_callers(project, module, node, outer, 1) is Pace.TOOL
        return Pace.TOOL if is_asked else Pace.UNKNOWN
    if isinstance(outer, Definition) and not call_sites(project, module, node, outer):
        return pace_of(project, module, levels[:-1], depth)  # A callback runs with its giver.
    if len(levels) == 2 and name_of(node) in _names_in(project, module, A_TABLE_OF_TOOLS):
        return Pace.TOOL
    if name_of(node) in _names_in(project, module, A_NODE) - _names_in(project, module, AN_ENTRY):
        return Pace.TURN
    if (
        module.is_python
        and len(levels) == 2
        and _is_loaded_as_a_tool(project, module, name_of(node))
    ):
        return Pace.TOOL
    return _of_callers(project, module, node, outer, depth) if depth else Pace.UNKNOWN


@per_project
def _of_callers(
    project: Project, module: Module, node: ast.AST, outer: ast.AST, depth: int
) -> Pace:
    calls = (
        call
        for call in call_sites(project, module, node, outer)
        if not is_new(dotted(call.node.func), call.module, call.levels[-1].node)
    )
    paces = (pace_of(project, call.module, call.levels, depth - 1) for call in calls)
    return max(paces, default=Pace.UNKNOWN)


@per_project
def _names_in(_: Project, module: Module, pattern: re.Pattern[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(pattern.findall(module.file.text))))


def _is_loaded_as_a_tool(project: Project, module: Module, name: str) -> bool:
    """It is filed with tools, and no code names it."""
    if not (name[:1].isalpha() and "tools" in module.file.path.parts[-3:-1]):
        return False
    return is_unnamed(project, module, name, rf"(?m)(?<!def )\b{name}(?:[(,)\]]|$)")


def _is_tool_handler(module: Module, node: ast.AST, level: Level) -> bool:
    """Whether the function is one that the model calls."""
    name, outer = name_of(node), level.node
    if any(map(IS_A_TOOL.search, decorators_of(node))) or HANDLES_A_TOOL.match(name):
        return True
    if isinstance(node, Definition) and any(one.arg == "tool_context" for one in node.args.args):
        return True  # Google's ADK hands that to its tools.
    kinds = [
        name_of(outer),
        module.file.lines[lines_of(level.step.node)[0] - 1].partition("(")[0],
        *map(dotted, getattr(outer, "bases", ())),
        *module.file.path.parts[-3:],
    ]
    if not HANDLES.fullmatch(name):
        return False
    holder = outer if isinstance(outer, ast.ClassDef) else level.step.node
    return any("tool" in word.lower() for word in kinds) or module.has(HAS_A_SCHEMA, holder)


def is_new(member: str, module: Module, function: ast.AST) -> bool:
    """Whether it is of an object that the function made. A tool may set up another agent."""
    receiver, dot, _ = member.partition(".")
    events = module.scope_of(function).events.get(receiver, ()) if dot else ()
    return any(event.replaces and MAKES.search(last_name(event.node)) for event in events)
