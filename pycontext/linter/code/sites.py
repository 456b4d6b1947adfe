"""The places in a file where a prompt may be sent or built, found without evaluating anything."""

import ast
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from pycontext.linter import names
from pycontext.linter.code.modules import Module
from pycontext.linter.code.scope import Action, Step
from pycontext.linter.code.syntax import Definition, dotted, expressions, lines_of, name_of

# Lower case, for a search of the lowered text. A file without any of these has no prompt.
PROMPT_WORDS = (
    *("system", "sys_prompt", "instruction", "developer", "preamble", "backstory", "you are"),
    *("messages", "contents", "prompt", "invoke(", "bind_tools", "bindtools", "completion"),
    *(
        "responses.",
        "converse",
        "generate",
        "streamtext",
        "streamobject",
        "start_chat",
        "startchat",
    ),
)
API = re.compile(
    r"(?:^|\.)(?:(?:completions|messages|responses|chats)\.(?:create|stream|parse|tool_runner)"
    r"|ChatCompletion\.a?create|generate_?[cC]ontent\w*|converse(?:_stream)?|Converse(?:Stream)?Command"
    r"|(?:generate|stream)(?:Text|Object)|(?:getGenerative|Generative)Model|start_?[cC]hat|a?completion)$"
)
MODEL_METHOD = re.compile(
    r"(?:^|\.)_?a?(?:invoke|stream|chat\w*|complete|generate\w*|predict\w*|call_?(?i:llm|model)\w*|batch)$"
)
SYSTEM_KEYS = re.compile(
    r"(?:(?:default|base|custom)_)?sys(?:tem)?_(?:prompts?|instructions?|message)|system|instructions?|preamble|backstory"
)
CLEAR_KEYS = re.compile(r"\w*sys(?:tem)?_(?:prompts?|instructions?)")
MESSAGE_KEYS = ("messages", "contents", "input")
MODEL_KEYS = frozenset(
    ("model", "model_id", "llm", "tools", "max_tokens", "temperature", "anthropic_version")
)
SYSTEM_ROLE = re.compile(
    r"role[\"']?\s*[:=]\s*(?:[\"'](?:system|developer)[\"']|[\w.]+\.(?i:system|developer)\b)"
    r"|[(\[]\s*[\"']system[\"'],|\.(?:from_)?system(?:_message)?\(|System(?:Message|PromptPart)\(|PromptTemplate[.(]"
)
BUILDER_NAME = re.compile(
    r"(?:^|_)(?:sys(?:tem)?_?(?:prompt|instructions?|message|blocks|content|text)|instructions)(?:_|$)"
)
LOGS = re.compile(
    r"(?:^|[._])(?:log\w*|console|print|span|trace\w*|emit|capture|assert\w*|expect|telemetry)\b",
    re.IGNORECASE,
)


class Strength(IntEnum):
    """What is seen to be sent says more than what only looks like a prompt, and is read first."""

    API = auto()
    REQUEST = auto()
    RESULT = auto()
    VARIABLE = auto()


class Level(NamedTuple):
    node: ast.AST
    """A module, a class or a function."""
    step: Step
    """Its statement that holds the next level, or the site."""


class Site(NamedTuple):
    strength: Strength
    levels: tuple[Level, ...]
    node: ast.AST
    variable: str = ""


def statements_on(
    module: Module, lines: Sequence[int]
) -> Iterator[tuple[tuple[Level, ...], list[ast.AST]]]:
    """Each statement on one of the lines, with its expressions."""

    def is_hit(node: ast.AST) -> bool:
        first, last = lines_of(node)
        index = bisect_left(lines, first)
        return index < len(lines) and lines[index] <= last

    def inside(
        node: ast.AST, above: tuple[Level, ...]
    ) -> Iterator[tuple[tuple[Level, ...], list[ast.AST]]]:
        for step in module.scope_of(node).steps:
            if is_hit(step.node):
                levels = (*above, Level(node, step))
                is_definition = isinstance(step.node, Definition | ast.ClassDef)
                found = [step.node] if is_definition else _calls_and_functions(step, is_hit)
                yield levels, found
                for inner in found:
                    if isinstance(inner, Definition | ast.ClassDef) and is_hit(inner):
                        yield from inside(inner, levels)

    return inside(module.tree, ()) if lines else iter(())


def _calls_and_functions(step: Step, is_hit: Callable[[ast.AST], bool]) -> list[ast.AST]:
    """A statement with a block is on the lines of its header only."""
    if isinstance(step.node, ast.Try | ast.Import | ast.ImportFrom | ast.Raise | ast.Assert):
        return []
    found = expressions(step.node, is_hit)
    return [each for each in found if isinstance(each, ast.Call | ast.Dict | Definition)]


def keys_of(node: ast.AST) -> list[str]:
    """A call's keywords or a dict's keys, and those of an object that is passed in their place."""
    if isinstance(node, ast.Dict):
        return [names.words(str(key.value)) for key in node.keys if isinstance(key, ast.Constant)]
    if not isinstance(node, ast.Call):
        return []
    first = [key for each in node.args[:1] if isinstance(each, ast.Dict) for key in keys_of(each)]
    return [*first, *(names.words(each.arg) for each in node.keywords if each.arg)]


def find_sites(
    module: Module, is_sink: Callable[[str], bool], sink_words: Sequence[str]
) -> list[Site]:
    sites = []
    for levels, nodes in statements_on(
        module, module.lines_with_words((*PROMPT_WORDS, *sink_words))
    ):
        passed = set()
        for node in nodes:
            if isinstance(node, ast.Call | ast.Dict) and node not in passed:
                if (
                    strength := _request_strength(node, module, levels[-1].node, is_sink)
                ) is not None:
                    sites.append(Site(strength, levels, node))
                if isinstance(node, ast.Call) and (
                    strength is not None or LOGS.search(dotted(node.func))
                ):
                    passed.update(node.args[:1] if strength is not None else expressions(node))
            elif isinstance(node, Definition) and _may_build(node, module):
                end = module.scope_of(node).end
                sites.append(Site(Strength.RESULT, (*levels, Level(node, end)), node))
        sites += _variables(module, levels)
    return sorted(sites, key=lambda site: site.strength)


def _request_strength(
    node: ast.Call | ast.Dict, module: Module, function: ast.AST, is_sink: Callable[[str], bool]
) -> Strength | None:
    callee = dotted(node.func) if isinstance(node, ast.Call) else ""
    if callee and (API.search(callee) or is_sink(callee)):
        return Strength.API
    keys = keys_of(node)
    if not keys and not callee:
        return None
    is_for_a_model = not MODEL_KEYS.isdisjoint(keys) or re.search(
        r"[aA]gent|[aA]ssistant", callee.rpartition(".")[2]
    )
    has_prompt = any(
        SYSTEM_KEYS.fullmatch(key) or key in (*MESSAGE_KEYS[:2], "prompt") for key in keys
    )
    is_request = (
        (is_for_a_model and has_prompt)
        or any(map(CLEAR_KEYS.fullmatch, keys))
        or {"system", "messages"} <= set(keys)
    )
    if isinstance(node, ast.Call) and not is_request and (node.args or "messages" in keys):
        is_request = MODEL_METHOD.search(callee) is not None or callee.endswith(
            ("bind_tools", "bindTools")
        )
        has_list = "messages" in keys or any(
            isinstance(each, ast.List) or names.is_history(dotted(each)) for each in node.args
        )
        if (
            has_list
            and not is_request
            and not re.search(r"(?:^|\.)(?:append|extend|push|len|insert|isinstance)$", callee)
        ):
            is_inline = any(isinstance(each, ast.List) for each in node.args) or isinstance(
                function, ast.Module
            )
            is_request = module.has(SYSTEM_ROLE, node if is_inline else function)
    is_sent = is_request and not LOGS.search(callee) and not callee.endswith(("Event", "Error"))
    return Strength.REQUEST if is_sent else None


def is_builder(node: ast.AST) -> bool:
    decorators = [dotted(each).removesuffix("()") for each in getattr(node, "decorator_list", ())]
    is_marked = any(
        each.endswith((".system_prompt", ".instructions", "dynamic_prompt")) for each in decorators
    )
    return is_marked or BUILDER_NAME.search(names.words(name_of(node))) is not None


def _may_build(node: Definition, module: Module) -> bool:
    returns = dotted(getattr(node, "returns", None) or node) or getattr(
        getattr(node, "returns", None), "value", ""
    )
    if (
        returns is None
        or returns in ("bool", "int", "float")
        or name_of(node).startswith(("is_", "has_"))
    ):
        return False
    return is_builder(node) or any(module.has(each, node) for each in (SYSTEM_ROLE, names.SPEAKS))


def _variables(module: Module, levels: tuple[Level, ...]) -> Iterator[Site]:
    holder, step = levels[-1]
    node = step.node
    if isinstance(node, ast.Assign | ast.AnnAssign) and not isinstance(node.value, Definition):
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
    elif isinstance(node, ast.Expr) and dotted(node.value).endswith((".insert()", ".unshift()")):
        target = node.value.func.value  # type: ignore[attr-defined]
    else:
        return
    name = dotted(target).partition(".[")[0]
    events = module.scope_of(holder).events.get(name, ())
    if any(each.step is step and each.action is not Action.PASS for each in events):
        if BUILDER_NAME.search(names.words(name)) or any(
            module.has(each, node) for each in (SYSTEM_ROLE, names.SPEAKS)
        ):
            yield Site(Strength.VARIABLE, levels, node, name)
