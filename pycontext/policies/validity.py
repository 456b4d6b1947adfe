"""Finds what a provider would refuse in a request's messages."""

from pycontext.policies.history import is_supported, require_shape
from pycontext.shapes import Request
from pycontext.shapes.anthropic import referenced_tools


def problems(request: Request) -> list[str]:
    """Empty if every tool call is directly followed by its result, and every result has a call."""
    if not is_supported(request):
        return ["it is not an OpenAI chat or Anthropic Messages request"]
    shape = require_shape(request)
    messages = shape.messages(request)
    found = []
    waiting: list[str] = []
    for index, message in enumerate(messages):
        results = shape.results(message)
        for result in results:
            if result.call_id in waiting:
                waiting.remove(result.call_id)
            else:
                found.append(f"messages[{index}] has a result without its call")
        if not results:
            if waiting:
                found.append(f"a tool call before messages[{index}] has no result")
            waiting = [call.id for call in shape.calls(message)]
        if shape.content(message) == [] and not waiting:
            found.append(f"messages[{index}] is empty")
    if waiting:
        found.append("the last tool call has no result")
    offered = set(map(shape.tool_name, shape.tools(request)))
    missing = (name for name in referenced_tools(shape, messages) if name not in offered)
    found += [f"a result refers to {name}, which is not among the tools" for name in missing]
    if all(map(shape.is_system, messages)):
        found.append("it has only system messages")
    return found
