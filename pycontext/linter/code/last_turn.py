"""Finds text that is added to the user's last message in a copy of the history, and so not kept."""

import ast

from pycontext.base.lazy_regex import regex
from pycontext.linter.code.ages import GOES_BACK
from pycontext.linter.code.callers import CallSite
from pycontext.linter.code.modules import Module
from pycontext.linter.code.rewrites import WHAT_IS_SENT
from pycontext.linter.code.scope import Action, Step
from pycontext.linter.languages.syntax import dotted, expressions, last_name, name_of

A_HISTORY = r"[\w.]*(?:[mM]essages|[hH]istory|msgs)\b"
FINDS_THE_USER = regex(
    rf"(?:{GOES_BACK.pattern}|findLast|rposition|rfind\()(?s:.){{0,240}}?"
    r"(?:[=!]= ?[\"']user[\"']|HumanMessage|Role(?:::|\.)?(?:User|USER))"
)
COPIES_A_HISTORY = regex(
    rf"(?:= *|return )(?:\[(?:\.\.\.|\*){A_HISTORY}](?!\s*\.)|\[[^\n]* for \w+ in {A_HISTORY}]"
    rf"|(?:list|[\w.]*(?:copy|[cC]lone))\({A_HISTORY}"
    rf"|{A_HISTORY}(?:\[:]|\.(?:(?:clone|copy|slice|to_vec)\(\)|map\()))"
)
JOINS_TEXT = regex(
    r"(?i)(?:content|text|parts)[\"']?]? ?[:=]\s+[^\n]*(?: \+ |\$\{|\bf[\"']|format!)"
)
# It moves a marker, or asks for a format in a call that has no next turn.
IS_HARMLESS = regex(r"(?i)ephemeral[\"']|cache_?(?:point|breakpoint)|^[^(]*(?:schema|json)")
MAPS = regex(rf"{A_HISTORY}\.map\(|for [\w, ]+ in (?:enumerate\()?{A_HISTORY}")
ADDS = ("append", "push", "push_str", "insert", "unshift")


def may_add(module: Module, function: ast.AST) -> bool:
    return (
        "user" in module.text_of(function).lower()
        and module.has(COPIES_A_HISTORY, function)
        and module.has(FINDS_THE_USER, function)
        and not module.has(IS_HARMLESS, function)
    )


def addition(module: Module, function: ast.AST, calls: list[CallSite]) -> ast.AST | None:
    """The statement that adds it, unless the function or a caller keeps the copy."""
    scope = module.scope_of(function)
    if any(map(_stores_a_history, scope.steps)) or any(map(_keeps_the_result, calls)):
        return None
    is_a_hook = "model" in name_of(function).lower() or not name_of(function)
    text = module.text_of(function)
    search = FINDS_THE_USER.search(text)
    first = getattr(function, "lineno", 1) + text.count("\n", 0, search.start() if search else 0)
    later = (step for step in scope.steps if getattr(step.node, "lineno", 0) >= first)
    adding = (step.node for step in later if _adds_text(module, function, step))
    return next(adding, None) if calls or is_a_hook else None


def _adds_text(module: Module, function: ast.AST, step: Step) -> bool:
    if isinstance(step.node, ast.Return | ast.Assign) and module.has(MAPS, step.node):
        return module.has(JOINS_TEXT, step.node)
    for _, event in module.scope_of(function).events_of(step):
        is_growth = event.action is Action.AUGMENT or (
            isinstance(event.node, ast.Call) and last_name(event.node.func) in ADDS
        )
        if is_growth and WHAT_IS_SENT.fullmatch(str(event.keys[-1]) if event.keys else ""):
            return True
        if event.keys and module.has(JOINS_TEXT, step.node):
            return True
    return False


def _stores_a_history(step: Step) -> bool:
    return any(map(_is_stored, getattr(step.node, "targets", ())))


def _keeps_the_result(call: CallSite) -> bool:
    step = call.levels[-1].step
    targets = getattr(step.node, "targets", ())
    given = {dotted(node) for node in expressions(call.node)}
    return any(_is_stored(t) or (step.loops and dotted(t) in given) for t in targets)


def _is_stored(target: ast.AST) -> bool:
    path = dotted(target)
    is_lasting = path.startswith(("self.", "state.", "session.", "conversation."))
    return is_lasting and path.lower().endswith(("messages", "history"))
