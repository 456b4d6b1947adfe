from collections.abc import Iterator

from pycontext.findings.causes import Cause
from pycontext.linter.prompt import Changes, Origin, Prompt
from pycontext.linter.rules.order import exposures
from pycontext.linter.rules.rule import Fault, Rule

DOC = """\
Tools or text come from a collection that has no fixed order.

Each Python process orders a set of strings in its own way, so workers do not share entries and a
restart loses them: a warning. Results that are gathered as they arrive differ from call to call: an
error. A JavaScript `Set` keeps its order, and is fine.

Breaks:

```python
tools = [SCHEMAS[name] for name in set(allowed)]
client.messages.create(model=MODEL, tools=tools, messages=history)
```

Keeps:

```python
tools = [SCHEMAS[name] for name in sorted(set(allowed))]
client.messages.create(model=MODEL, tools=tools, messages=history)
```
"""


def check(prompt: Prompt) -> Iterator[Fault]:
    for found in exposures(prompt, Origin.UNORDERED):
        is_set = found.cause.changes is Changes.PROCESS
        what = "The order of this set" if is_set else "The order in which these arrive"
        fault = found.fault(what)
        yield fault._replace(fix=Cause.TOOL_ORDER.fix()) if fault.section == "tools" else fault


RULE = Rule("unordered-collection", Cause.KEY_ORDER, DOC, check)
