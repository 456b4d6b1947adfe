from collections.abc import Iterator

from pycontext.linter.prompt import Changes, Kind, Origin, Prompt
from pycontext.linter.rules.rule import Fault, Rule

DOC = """\
Only the newest messages are sent, so the history starts somewhere else on every turn.

Once the window is full, none of it is served from the cache, and it can cost more than sending
everything. Cutting to well below the limit, or in strides, is fine.

Breaks:

```python
client.messages.create(model=MODEL, system=RULES, messages=history[-40:])
```

Keeps:

```python
if len(history) > 60:
    del history[:-30]
client.messages.create(model=MODEL, system=RULES, messages=history)
```
"""


MESSAGE = "Once this window is full it slides on every turn, and none of the history is reused."
FIX = "Drop old turns rarely and in large strides, so that the start stays put."


def check(prompt: Prompt) -> Iterator[Fault]:
    for index, part in enumerate(prompt.parts):
        for cause in part.causes:
            if cause.origin is Origin.WINDOW and cause.changes is Changes.REQUEST:
                ahead, behind = prompt.around(index)
                is_history = any(p.kind is Kind.HISTORY for p in (part, *behind[:3]))
                # Behind the older messages, the newest are no window.
                if is_history and not any(each.kind is Kind.HISTORY for each in ahead):
                    yield Fault(cause.span, "error", MESSAGE, FIX)


RULE = Rule("sliding-window", "history-truncated", DOC, check)
