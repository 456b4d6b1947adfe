from collections.abc import Iterator

from pycontext.findings.causes import Cause
from pycontext.linter.prompt import Origin, Prompt
from pycontext.linter.rules.exposures import exposures
from pycontext.linter.rules.rule import Fault, Rule

DOC = """\
The tools that are sent depend on the request or the turn.

Tools come first in a prompt, so a different set of tools loses the cache for the whole prompt.

Breaks:

```python
tools = [tool for tool in TOOLS if tool["name"] in question]
client.messages.create(model=MODEL, tools=tools, messages=history)
```

Keeps:

```python
history.append({"role": "user", "content": f"{question} Use only: {allowed}"})
client.messages.create(model=MODEL, tools=TOOLS, messages=history)
```
"""


def check(prompt: Prompt) -> Iterator[Fault]:
    choices = [found for found in exposures(prompt, Origin.SELECTION) if found.part.role == "tools"]
    # A request has one list of tools. Once that is seen to vary, a guess adds nothing.
    for found in [found for found in choices if not found.cause.is_guess] or choices:
        yield found.fault("The choice of tools")


RULE = Rule("varying-tools", Cause.TOOL_CHANGE, DOC, check)
