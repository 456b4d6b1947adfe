"""Tells, as vLLM does, which roles a chat template knows and how it takes a message's content."""

from jinja2 import nodes

from pycontext import _core


def needs_of(source: str, tree: nodes.Template, *, is_hosted: bool = False) -> _core.Needs:
    knows_developer = any(f"{quote}developer{quote}" in source for quote in "'\"")
    return _core.Needs(knows_developer, _loops_over_content(tree), is_hosted)


def _loops_over_content(tree: nodes.Template) -> bool:
    lists = _names_of_messages(tree)
    loops = list(tree.find_all(nodes.For))
    messages = {_dotted(loop.target) for loop in loops if _source(loop.iter) in lists}
    contents = {f"{message}.content" for message in messages}
    if any(_source(loop.iter, keys=True) in contents for loop in loops):
        return True
    # A bare name counts in a macro that is passed the content, and elsewhere if it is `content`.
    names = {id(loop): {"content"} for loop in loops}
    for macro in tree.find_all(nodes.Macro):
        passed = _parameters_given(contents, macro, tree)
        names |= {id(loop): passed for loop in macro.find_all(nodes.For)}
    return any(_dotted(loop.iter) in names[id(loop)] for loop in loops)


def _names_of_messages(tree: nodes.Template) -> set[str]:
    """`messages`, and whatever is assigned the list or a slice of it."""
    assigned = []
    for assignment in tree.find_all(nodes.Assign):
        name, value = _dotted(assignment.target), assignment.node
        assigned.append((name, _source(value)))
        if isinstance(value, nodes.Call) and _dotted(value.node) == "namespace":
            assigned += [(f"{name}.{entry.key}", _source(entry.value)) for entry in value.kwargs]
    names = {"messages"}
    while more := {name for name, source in assigned if name and source in names} - names:
        names |= more
    return names


def _parameters_given(sources: set[str], macro: nodes.Macro, tree: nodes.Template) -> set[str]:
    parameters = [parameter.name for parameter in macro.args]
    calls = (call for call in tree.find_all(nodes.Call) if _dotted(call.node) == macro.name)
    return {
        name
        for call in calls
        for name, value in (
            *zip(parameters, call.args, strict=False),
            *((entry.key, entry.value) for entry in call.kwargs),
        )
        if _source(value, keys=True) in sources
    }


def _source(node: nodes.Node | None, *, keys: bool = False) -> str:
    """The variable under any filters and slices. With `keys`, `a["b"]` is `a.b`."""
    match node:
        case nodes.Filter() | nodes.Test() | nodes.Getitem(arg=nodes.Slice()):
            return _source(node.node, keys=keys)
        case nodes.Getitem(arg=nodes.Const(value=key)) if keys:
            return f"{_dotted(node.node)}.{key}"
    return _dotted(node)


def _dotted(node: nodes.Node | None) -> str:
    match node:
        case nodes.Name():
            return node.name
        case nodes.NSRef():
            return f"{node.name}.{node.attr}"
        case nodes.Getattr():
            return f"{_dotted(node.node)}.{node.attr}"
    return ""
