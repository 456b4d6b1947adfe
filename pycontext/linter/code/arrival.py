"""Whether a statement adds to a collection from one of several tasks that run at once."""

import ast
import re

from pycontext.base.lazy_regex import regex
from pycontext.linter.code.frames import Frame
from pycontext.linter.code.scope import Action, Event
from pycontext.linter.languages.syntax import last_name, lines_of, name_of

STARTS_TASKS = (
    r"(?:Promise\.all\w*|gather|create_task|start_soon|\.submit|Thread|[Pp]ool\.map|executor\.map"
    r"|pMap)\("
)
FOR_EACH = regex(r"\.(?:map|forEach|flatMap)\(|pMap|\bfor \((?=.*\n.*\.then)")
LINES_OF_A_CHAIN = 3
ADDS = ("push", "append", "extend", "set", "update")
# A result that is stored under its own key or index keeps its position.
FIXED_KEY = regex(r"\[(?:i|idx|index)]|\w+")


def adds_concurrently(event: Event, frame: Frame) -> bool:
    if not _adds(event):
        return False
    node, file = frame.node, frame.module.file
    is_async = isinstance(node, ast.AsyncFunctionDef) or getattr(node, "is_async", False)
    if name := re.escape(name_of(node)):
        is_started = re.search(rf"{STARTS_TASKS}[^;]{{0,160}}?\b{name}\b", file.text)
        unawaited = rf"(?<!await )(?<!await self\.)(?<!def )\b{name}\(.*\bfor\b"
        return bool(is_started or (is_async and re.search(unawaited, file.text)))
    first = lines_of(node)[0]
    before = file.between(max(first - 1, 1), first)
    waits = is_async and "await" in file.between(first, lines_of(event.step.node)[0])
    if ".then(" in before:  # One promise gives its results in one order.
        return bool(FOR_EACH.search(file.between(max(first - LINES_OF_A_CHAIN, 1), first)))
    return bool(waits and FOR_EACH.search(before))


def _adds(event: Event) -> bool:
    if event.action is Action.ASSIGN:
        return len(event.keys) == 1 and not FIXED_KEY.fullmatch(str(event.keys[0]))
    if event.action is Action.CALL and isinstance(event.node, ast.Call):
        return last_name(event.node.func) in ADDS
    return event.action is Action.AUGMENT
