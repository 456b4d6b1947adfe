"""Finds what a provider would refuse in a request."""

from pycontext import _core
from pycontext.base.errors import InputError
from pycontext.findings.rejections import Rule
from pycontext.logs.single import request_from
from pycontext.policies.route import default_targets
from pycontext.policies.step import is_supported, require_shape
from pycontext.shapes import CHAT, RESPONSES, Request
from pycontext.shapes.anthropic import referenced_tools


def problems(request: Request) -> list[str]:
    """By the rules for its model. One request cannot show whether its thinking is still valid."""
    if not is_supported(request):
        return ["it is not a request to any of the five APIs"]
    shape = require_shape(request)
    try:
        read = request_from(request).requests[0]
    except InputError as error:
        return [str(error)]
    rules = default_targets()(read.model, read.provider, shape).rules
    checked = _core.Rejections(read, rules.with_values(checks_requests=True).as_json())
    found = [
        f"{fault.path}: {Rule(name).fault}"
        for name, fault in zip(_core.REJECTIONS, checked.by_rule, strict=True)
        if fault.requests
    ]
    messages = shape.messages(request)
    found += [
        f"{shape.messages_key}[{index}] is empty"
        for index, message in enumerate(messages)
        if shape.content(message) == [] and "role" in message and not shape.calls(message)
    ]
    offered = set(map(shape.tool_name, shape.tools(request)))
    named = (name for message in messages for name in referenced_tools(shape, message))
    missing = (name for name in named if name not in offered)
    found += [f"a result refers to {name}, which is not among the tools" for name in missing]
    if all(map(shape.is_system, messages)) and shape not in (CHAT, RESPONSES):
        found.append("it has only system messages")
    return found
