"""Adds text that is sent once, after the history and after the last cache marker."""

from pycontext.policies.history import TAIL, TAIL_END, is_protected, require_shape
from pycontext.policies.markers import RulesOf, make_marker_explicit
from pycontext.shapes import Request


def append_tail(request: Request, text: str, rules_of: RulesOf) -> Request:
    shape, text = require_shape(request), f"{TAIL}{text}{TAIL_END}"
    cache = rules_of(str(request.get("model") or "")).values["model"]
    request = make_marker_explicit(shape, request, has_breakpoints=cache == "openai-breakpoints")
    messages = list(shape.messages(request))
    last, end = messages[-1] if messages else {}, len(messages)
    # Where whole messages are cached, the text needs a message of its own.
    if cache == "openai-breakpoints" or shape.markers(last):
        return shape.with_messages(request, [*messages, shape.user_message(text)])
    if shape.role(last) == "assistant" and not last.get("tool_calls"):
        end -= 1  # A prefilled answer must stay last.
    newest = messages[end - 1] if end else {}
    if shape.role(newest) == "user" and not is_protected(shape, newest):
        messages[end - 1] = shape.append_text(newest, text, as_block=cache == "anthropic")
    else:
        messages.insert(end, shape.user_message(text))
    return shape.with_messages(request, messages)
