"""What a provider would refuse in a request's messages."""

from pycontext.policies.messages import (
    Request,
    calls_of,
    is_supported,
    is_system,
    referenced_tools,
    results_of,
    tool_name,
)


def problems(request: Request) -> list[str]:
    """Empty if every tool call has its result directly behind it, and every result its call."""
    if not is_supported(request):
        return ["it is no OpenAI chat or Anthropic Messages request"]
    found = []
    waiting: list[str] = []
    for index, message in enumerate(request["messages"]):
        results = results_of(message)
        for result in results:
            if result.call_id in waiting:
                waiting.remove(result.call_id)
            else:
                found.append(f"messages[{index}] has a result without its call")
        if not results:
            if waiting:
                found.append(f"a tool call ahead of messages[{index}] has no result")
            waiting = [call.id for call in calls_of(message)]
        if message.get("content") == [] and not waiting:
            found.append(f"messages[{index}] is empty")
    if waiting:
        found.append("the last tool call has no result")
    offered = set(map(tool_name, request.get("tools") or ()))
    referenced = (name for each in request["messages"] for name in referenced_tools(each))
    found += [
        f"a result refers to {name}, which is no tool" for name in referenced if name not in offered
    ]
    if all(map(is_system, request["messages"])):
        found.append("it has no message but instructions")
    return found
