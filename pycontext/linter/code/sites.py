"""The places in a file where a prompt may be sent or built, found without evaluating anything."""

import ast
import re
from collections.abc import Iterator, Mapping
from enum import IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

from pycontext.base import volatile_values
from pycontext.base.lazy_regex import regex
from pycontext.linter import names
from pycontext.linter.code import last_turn
from pycontext.linter.code.frames import Call
from pycontext.linter.code.modules import LONG_LINE, Module
from pycontext.linter.code.project import Project, per_project
from pycontext.linter.code.rewrites import rewrites_in
from pycontext.linter.code.statements import Level, statements_on
from pycontext.linter.languages.syntax import (
    Definition,
    Import,
    decorators_of,
    dotted,
    expressions,
    has_line,
    lines_of,
    name_of,
)
from pycontext.linter.settings import Sinks

# A statement is looked at only if it has one of these words, in the setting that goes with it.
PROMPT_WORDS = {
    "sys": rb"sys(?:tem)?_?(?:prompt|instruction|message|msg|blocks|conte[nx]t|text|suffix)"
    rb"|system[\w/.-]*\.(?:j2|jinja|hbs|njk)"
    rb"|(?<![\w.])system(?: *[=:]|,| *}|\n)|(?<=[\"'])system[\"']"
    rb"|(?<=\.)system(?:\.push|\.append| \+=)|sys(?:tem)?_?(?:parts|sections)|(?<=\w)system\("
    rb"|(?:(?<=role\.)|(?<=role)|(?<=::)|(?<=message\.)|(?<=from_))system",
    "developer": rb"(?<=[\"'])developer[\"']|(?<=role\.)",
    "instruction": rb"instructions?[\"']? *[=:,}(]|(?<=\.)instructions",
    "agent(": rb"",
    "@dynamic_prompt": rb"",
    ".override(": rb"",
    "tool": rb"tools?(?:_?(?:def|schema|spec|decl|info|param|name|summar|descr)\w*)?"
    rb"(?:\(|>[ >,].*\{\n| \{\n)",
    "history": rb"history(?:_?(?:messages|for\w+))?(?:\(| = (?:async )?\()|(?<=[*.])history,?\s*]"
    rb"|(?:(?<=\()|(?<=self, ))history[:,)]",
    "window(": rb"",
    "_history": rb"_history,?\s*]",
    "current ": rb"current (?:date(?: and |/| & | )?)?time",
    "defs(": rb"",
    "specs(": rb"",
    "schemas(": rb"",
    "definitions(": rb"",
    "modifier": rb"(?:state|messages?)_?modifier *[=:]",
    "preamble": rb"preamble *[=:(]",
    "backstory": rb"backstory *[=:]",
    "you": rb"(?<=[\"'`\n])you(?: are|'re|r (?:task|job|role|goal))|(?<=[\"'`\n>. ] )you are",
    "messages": rb"messages(?:[\"']? *[=:,})\]]|\("
    rb"|\.(?:create|stream|parse|tool_runner|insert|unshift))",
    "content": rb"(?<=[.\"'])content[\"']?]? \+?= ",
    "contents": rb"contents[\"']? *[=:]",
    "prompt": rb"prompt(?:_?template|_tmpl| \+=|[\"']? *[:=,})]|\()",
    "invoke(": rb"",
    "bind": rb"bind_?tools",
    "completion": rb"completions?[.(]|completion as",
    "responses.": rb"responses\.(?:create|stream|parse)",
    "converse": rb"",
    "generate": rb"generate_?(?:content|text|object)|(?<=[._])generate\(",
    "stream": rb"stream(?:text|object)|(?<=[._])stream\(",
    "chat": rb"(?<=[._])chat\(|(?<=start)",
}
CLOCK_WORDS = ("now(", "date()", "today(")
DESCRIBES = {
    "description": rb"description(?:\((?:self)?\)|[\"']? *[:=] *\(?\s*(?:f[\"']|`[^`]*\$\{))"
}
SCHEMA_KEYS = frozenset(("parameters", "input_schema", "args_schema", "execute"))
API = regex(
    r"(?:^|\.)(?:(?:completions|messages|responses|chats)\.(?:create|stream|parse|tool_runner)"
    r"|ChatCompletion\.a?create|generate_?[cC]ontent\w*|GenerateContent|converse(?:_stream)?|Converse(?:Stream)?Command"
    r"|(?:generate|stream)(?:Text|Object)|(?:getGenerative|Generative)Model|start_?[cC]hat|a?completion)$"
)
MODEL_METHOD = regex(
    r"(?:^|\.)_?a?(?:invoke|stream|chat\w*|complete|generate\w*|predict\w*|call_?(?i:llm|model)\w*|batch)$"
    r"|bind_?[tT]ools$"
)
MODEL_CALL = (
    rf"(?:{API.pattern[8:-1]}|(?i:messages|completions|responses)\.New\w*|CreateChatCompletion\w*"
    r"|(?i:(?:llm|model|provider|chain|agent|(?:ai_?)?client)\w*(?:\(\))?\??\._?a?"
    r"(?:invoke|chat|complet|generate|stream|predict|ask|prompt|create_?message|get_?response)\w*"
    r"|(?:llm|model)\w*\.a?(?:call|query|run|send|re(?:ply|spond|quest)|create)\w*|_?a?(?:call|query|ask)_?(?:llm|model|ai|agent)\w*))"
)
CALLS_A_MODEL = regex(rf"(?:^|\.|(?<=_)){MODEL_CALL}$")
HAS_A_MODEL_CALL = regex(rf"(?<!def )(?<!function )(?<!fn )\b\w*?{MODEL_CALL}\(")
SYSTEM_KEYS = regex(
    r"(?:(?:default|base|custom)_)?sys(?:tem)?_(?:prompts?|instructions?|message)"
    r"|system|instructions?|preamble|backstory|\w+pend_system_context"
)
CLEAR_KEYS = regex(r"\w*sys(?:tem)?_(?:prompts?|instructions?)|\w+pend_system_context")
MESSAGE_KEYS = ("messages", "contents", "input")
AGENT_PROMPT_KEYS = ("prompt", "state_modifier", "messages_modifier", "message_modifier")
MODEL_KEYS = frozenset(
    ("model", "model_id", "llm", "tools", "max_tokens", "temperature", "anthropic_version")
)
SYSTEM_ROLE = regex(
    r"(?=[rR(\[.:STP])(?:TypeSystem\b|[rR]ole[\"']?\s*[:=]\s*(?:[\"'](?:system|developer)[\"']|[\w.:]+?(?i:system|developer)\b)"
    r"|[(\[]\s*[\"']system[\"'],|[.:](?:from_)?system(?:_message)?\(|System(?:Message(?:Args::|\()|PromptPart\()|PromptTemplate[.(])"
)
PREPENDS_A_SYSTEM = regex(r"""(?s)\[\s*\{\s*["']?role["']?: ["']system.*(?:\.\.\.|\*)\w""")
BUILDER_NAME = regex(
    r"(?:^|_)(?:sys(?:tem)?_?(?:prompt|instructions?|message|msg|blocks|conte[nx]t|text|suffix)|instructions)s?"
    r"(?:_(?:text|str|string|template|content|blocks?|message|parts|sections?|lines|body|base|v\d+|async|sync"
    r"|addition|addendum|suffix|prefix|(?:for|with|from)_\w+))?$"
)
HOLDS_SECTIONS = regex(r"(?:^|_)(?:system(?:_(?:prompts?|parts|sections|blocks))?|sys_parts)$")
SETS_THE_SYSTEM = regex(
    r"(?:^|_)(?:(?:set|with|append|prepend|add|inject|update|extend)_(?:\w+_)?system"
    r"(?:_(?:prompt|instructions?))?|\w+_(?:in)?to_system(?:_\w+)?|preamble"
    r"|(?:set|update|replace)_(?:\w+_)?system_message|(?:append|update)_instructions"
    r"|system_prompt_(?:builder_(?:add|append|push)\w*|(?:add_|register_)?section))$"
)
LISTS_TOOLS = regex(
    r"tools?_(?:def\w*s|schemas|specs|declarations|infos|params)(?:_(?:with|for)_\w+)?$"
    r"|_(?:openai|anthropic|provider|llm|api)_(?:tools|defs)$"
    r"|^(?:(?:(?:get|build|collect)_(?:all_)?|all_)tools|(?:(?:get|list|all)_)*(?:definitions|specs|schemas))$"
)
NAMES_TOOLS = regex(r"(?:tool|skill)_(?:names|summar\w+|descriptions)$")
A_TOOL = regex(r"(?:\w\.Tool|Tool(?:Def\w*|Schema|(?:Union)?Param)|FunctionDeclaration)$")
SHAPES_A_HISTORY = regex(
    r"(?:(?:get|build|load|prepare|trim|truncate|limit|prune|flush)_|(?=recent_))"
    r"(?:(?:recent|chat|conversation|session|message|context|llm|model)_)*"
    r"(?:history(?:_messages)?|messages)(?:_safe|_window|_for_(?:llm|model|api|prompt|context))?"
    r"|(?:apply_)?(?:(?:sliding|rolling|history|message)_)+window|window_(?:messages|history)"
)
MAY_CUT = regex(
    r"\[:? ?-\w|[(,] ?-\w|\.take\(|\.length -|len\([\w.]*\) ?-|\w:]|slice\(\w+\)"
    r"|\.pop\(\d\)|\.shift\(\)"
)
TELLS_THE_TIME = regex(rf"(?i)\b(?:{volatile_values.TIME_LABEL})\b")
MAKES_A_SECTION = regex(r"(?:^|_)(?:env|environment|time|datetime)(?:_|$)")
NAMES_A_SYSTEM_TEMPLATE = regex(r"[\"'][\w/.-]*system[\w/.-]*\.(?:j2|jinja2?|hbs|njk)[\"']")
MAY_BE_UNORDERED = regex(r"\brange |\.values\(\)|\.iter\(\)|\bset\(| in &")
MAKES_THE_SYSTEM = regex(r"(?:build|compose|assemble|construct|render)_(?:\w+_)?system_prompt_")
BUILDER_DECORATORS = (".system_prompt", ".instructions", "dynamic_prompt")
AGENT = regex(r"(?:Agent|[aA]ssistant)\w*$|_agent$")
LIST_OPERATIONS = ("append", "extend", "push", "len", "insert", "isinstance")
PROMPT_NAME = regex(r"(?:^|_)prompt(?:_te?mpl(?:ate)?)?$")
PLACEHOLDER = regex(r"\{\{? ?[a-zA-Z_]")
MAY_BE_FILLED = regex(r"(?:now|today|uuid4|Date)\(")
IS_A_RECORD = regex(
    r"(?:Event|Error|createElement|^z\.object|\b[A-Z]\w*(?:Output|State|Context|Result))$"
)
LOGS = regex(
    r"(?:^|[._])(?:log\w*|console|print|span|trace\w*|emit|capture|assert\w*|expect|telemetry|save\w*|persist\w*|record\w*)\b",
    re.IGNORECASE,
)


class Strength(IntEnum):
    """How sure it is that a site is a prompt. The surest come first, and are read first."""

    API = auto()
    REQUEST = auto()
    START = auto()
    RESULT = auto()
    VARIABLE = auto()
    CONSTANT = auto()
    PIECE = auto()


class Site(NamedTuple):
    strength: Strength
    levels: tuple[Level, ...]
    node: ast.AST
    variable: str = ""
    arguments: Mapping[str, str | int] = {}
    """For one of the user's own sinks: the keyword or position of each part."""
    is_edit: bool = False
    """It adds to the system message of a history, and may do so just once."""


@lru_cache(maxsize=8192)
def calls_a_model(callee: str, *, in_text: bool = False) -> bool:
    """`in_text` is for a line of source in place of a dotted name."""
    pattern = HAS_A_MODEL_CALL if in_text else CALLS_A_MODEL
    return pattern.search(callee[:LONG_LINE]) is not None


def keys_of(node: ast.Call | ast.Dict) -> list[str]:
    """A call's keywords or a dict's keys, and those of an object that is passed in their place."""
    if isinstance(node, ast.Dict):
        return [names.words(str(key.value)) for key in node.keys if isinstance(key, ast.Constant)]
    first = keys_of(node.args[0]) if node.args and isinstance(node.args[0], ast.Dict) else []
    return [*first, *(names.words(keyword.arg) for keyword in node.keywords if keyword.arg)]


def find_sites(project: Project, module: Module, sinks: Sinks) -> list[Site]:
    own_words = [max(re.split(r"[*?]", sink.lower().rpartition(".")[2]), key=len) for sink in sinks]
    lines = lines_with_prompt_words(project, module) + module.lines_with_words(own_words)
    if module.has_any(CLOCK_WORDS) and module.has_any(["tool"]):
        lines += module.lines_with_words(DESCRIBES)
    origins = _origins(module) if lines else {}
    aliases = [
        alias
        for alias, path in origins.items()
        if not path.endswith(alias) and (API.search(path) or _sink(path, sinks) is not None)
    ]
    lines = sorted(lines + module.lines_with_words(f"{alias.lower()}(" for alias in aliases))
    sites = []
    variables: dict[object, Site] = {}
    for levels, nodes in statements_on(module, lines):
        # JavaScript's patterns look like objects.
        passed: set[ast.AST] = set(getattr(levels[-1].step.node, "targets", ()))
        for node in nodes:
            if isinstance(node, ast.Call | ast.Dict) and node not in passed:
                root, dot, rest = (
                    dotted(node.func) if isinstance(node, ast.Call) else ""
                ).partition(".")
                callee = origins.get(root, root) + dot + rest
                if (arguments := _sink(callee, sinks)) is not None:
                    sites.append(Site(Strength.API, levels, node, arguments=arguments))
                elif (
                    strength := _request_strength(node, callee, module, levels[-1].node)
                ) is not None:
                    sites.append(Site(strength, levels, node))
                    passed.update(getattr(node, "args", ())[:1])
                elif "description" in (keys := keys_of(node)) and not SCHEMA_KEYS.isdisjoint(keys):
                    sites.append(Site(Strength.PIECE, levels, node))
                elif callee and LOGS.search(callee):
                    passed.update(expressions(node))
                elif IS_A_RECORD.search(callee):
                    passed.update(getattr(node, "args", ())[:1])
            elif isinstance(node, Definition):
                sites += [
                    Site(strength, (*levels, Level(node, module.scope_of(node).end)), node)
                    for strength, fits in (
                        (Strength.RESULT, _may_build(node, module)),
                        (
                            Strength.PIECE,
                            is_piece(node, module) or rewrites_in(project, module, node),
                        ),
                    )
                    if fits
                ]
        for site in _variables(module, levels):
            variables.setdefault((levels[-1].node, site.variable), site)
    return sorted([*sites, *variables.values()], key=lambda site: site.strength)


def _origins(module: Module) -> dict[str, str]:
    """The dotted name of each thing that the file imports."""
    origins: dict[str, str] = {}
    for step in module.scope_of(module.tree).steps:
        if isinstance(node := step.node, ast.ImportFrom | ast.Import):
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
            origins |= {alias.asname or alias.name: package + alias.name for alias in node.names}
        elif isinstance(node, Import):
            origins |= {
                alias: name for alias, name in node.names.items() if name not in ("", "default")
            }
    return origins


def _sink(callee: str, sinks: Sinks) -> Mapping[str, str | int] | None:
    for pattern, arguments in sinks.items():
        if names.ends_with(callee, pattern) or (callee and pattern.endswith(f".{callee}")):
            return arguments
    return None


def is_request(call: Call) -> bool:
    frame = call.place.frame
    has_words = has_line(
        lines_with_prompt_words(frame.run.project, frame.module), *lines_of(call.node)
    )
    return has_words and bool(
        _request_strength(call.node, dotted(call.node.func), frame.module, frame.node)
    )


@per_project
def lines_with_prompt_words(_: Project, module: Module) -> list[int]:
    return module.lines_with_words(PROMPT_WORDS)


def _request_strength(
    node: ast.Call | ast.Dict, callee: str, module: Module, function: ast.AST
) -> Strength | None:
    if API.search(callee):
        return Strength.API
    if LOGS.search(callee) or IS_A_RECORD.search(callee):
        return None
    if isinstance(node, ast.Call) and node.args and SETS_THE_SYSTEM.search(names.words(callee)):
        return Strength.REQUEST
    keys = set(keys_of(node))
    is_for_a_model = keys & MODEL_KEYS or AGENT.search(callee)
    has_prompt = keys & {"messages", "contents", *AGENT_PROMPT_KEYS} or any(
        map(SYSTEM_KEYS.fullmatch, keys)
    )
    is_request = (
        (is_for_a_model and has_prompt)
        or any(map(CLEAR_KEYS.fullmatch, keys))
        or (AGENT.search(callee) and "role" in keys)
        or (callee.endswith(".override") and keys & {"tools", "system_message"})
        or {"system", "messages"} <= keys
        or (not callee and has_prompt and module.has(PREPENDS_A_SYSTEM, node))
        or (isinstance(node, ast.Call) and _takes_messages(node, callee, module, function))
    )
    return Strength.REQUEST if is_request else None


def _takes_messages(call: ast.Call, callee: str, module: Module, function: ast.AST) -> bool:
    is_named = "messages" in keys_of(call)
    if (call.args or is_named) and (MODEL_METHOD.search(callee) or calls_a_model(callee)):
        return True
    is_inline = any(isinstance(argument, ast.List | ast.BinOp) for argument in call.args)
    has_list = (
        is_named or is_inline or any(names.is_history(dotted(argument)) for argument in call.args)
    )
    if not has_list or callee.rpartition(".")[2] in LIST_OPERATIONS:
        return False
    return module.has(
        SYSTEM_ROLE, call if is_inline or isinstance(function, ast.Module) else function
    )


def is_builder(node: ast.AST) -> bool:
    is_marked = any(name.endswith(BUILDER_DECORATORS) for name in decorators_of(node))
    name = names.words(name_of(node))
    return is_marked or bool(BUILDER_NAME.search(name) or MAKES_THE_SYSTEM.match(name))


def lists_tools(function: ast.AST) -> bool:
    match getattr(function, "returns", None):
        case ast.Subscript(value=ast.Name(id="list"), slice=item) if A_TOOL.search(dotted(item)):
            return True
    name = names.words(name_of(function))
    return bool(LISTS_TOOLS.search(name) or NAMES_TOOLS.search(name))


def is_piece(function: ast.AST, module: Module) -> bool:
    name = names.words(name_of(function))
    return (
        (SHAPES_A_HISTORY.fullmatch(name) is not None and module.has(MAY_CUT, function))
        or name == "description"
        or tells_the_time(function, module)
        or last_turn.may_add(module, function)
    )


def tells_the_time(function: ast.AST, module: Module) -> bool:
    name = names.words(name_of(function))
    return bool(MAKES_A_SECTION.search(name)) and module.has(TELLS_THE_TIME, function)


def _may_build(node: Definition, module: Module) -> bool:
    match getattr(node, "returns", None):
        case ast.Constant(value=None) | ast.Name(id="bool" | "int" | "float"):
            return False
    if name_of(node).startswith(("is_", "has_")):
        return False
    if lists_tools(node):
        return module.has(MAY_BE_UNORDERED, node) and module.has_any(["tool"])
    names_it = module.has(NAMES_A_SYSTEM_TEMPLATE, node)
    return is_builder(node) or names_it or _has_instructions(node, module)


def _has_instructions(node: ast.AST, module: Module) -> bool:
    return module.has(SYSTEM_ROLE, node) or module.has(names.SPEAKS, node)


def _variables(module: Module, levels: tuple[Level, ...]) -> Iterator[Site]:
    holder, step = levels[-1]
    for name, event in module.scope_of(holder).events_of(step):
        if event.keys[-2:] == (0, "content"):
            path = ".".join([name, *map(str, event.keys[:-2])])
            yield Site(Strength.VARIABLE, levels, step.node, path, is_edit=True)
    match node := step.node:
        case (
            ast.Assign(targets=[target, *_])
            | ast.AnnAssign(target=target)
            | ast.AugAssign(target=target)
        ):
            if isinstance(node.value, Definition):
                return
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=target, attr="insert" | "unshift"))):
            pass
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=target, attr="append" | "push"))):
            if not HOLDS_SECTIONS.search(names.words(dotted(target))):
                return
        case _:
            return
    name = dotted(target).partition(".[")[0]
    word = names.words(name)
    is_template = PROMPT_NAME.search(word) and (
        module.has(MAY_BE_FILLED, holder)
        if isinstance(holder, Definition)
        else module.has(PLACEHOLDER, node)
    )
    is_prompt = (
        BUILDER_NAME.search(word)
        or (HOLDS_SECTIONS.search(word) and isinstance(node, ast.Expr | ast.AugAssign))
        or _has_instructions(node, module)
        or (names.is_history(name) and _is_a_list(node) and module.has(SYSTEM_ROLE, holder))
    )
    if name and not name.startswith(".") and (is_prompt or is_template):
        strength = Strength.VARIABLE if isinstance(holder, Definition) else Strength.CONSTANT
        yield Site(
            Strength.START if name_of(holder) == "__init__" else strength, levels, node, name
        )


def _is_a_list(statement: ast.AST) -> bool:
    value = getattr(statement, "value", None)
    return isinstance(value, ast.List) and len(value.elts) > 1
