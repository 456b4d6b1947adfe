from collections.abc import Iterator

from pycontext.linter.prompt import Origin, Prompt
from pycontext.linter.rules.order import exposures
from pycontext.linter.rules.rule import Fault, Rule

DOC = """\
An id or a random value is written ahead of text that could be cached.

No two requests then share what follows. The model rarely needs an id: send it as metadata or in a
header. Draw examples once, and keep them.

Breaks:

```python
system = f"Request {uuid.uuid4()}. {HANDBOOK}"
client.messages.create(model=MODEL, system=system, messages=history)
```

Keeps:

```python
metadata = {"user_id": str(uuid.uuid4())}
client.messages.create(model=MODEL, system=HANDBOOK, messages=history, metadata=metadata)
```
"""


FIX = "Send an id as metadata or in the newest message; draw random examples once."


def check(prompt: Prompt) -> Iterator[Fault]:
    for found in exposures(prompt, Origin.RANDOM):
        yield found.fault("An id" if found.cause.is_guess else "A random value", FIX)


RULE = Rule("random-in-prefix", "identifier", DOC, check)
