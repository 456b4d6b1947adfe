from collections.abc import Iterator

from pycontext.findings.causes import Cause
from pycontext.linter.prompt import Changes, Origin, Prompt
from pycontext.linter.rules.order import exposures
from pycontext.linter.rules.rule import Fault, Rule

DOC = """\
Text from the request or the user stands ahead of text that all requests share.

The shared text is then cached once for each user, or never. Such values are known by their names,
like `question` and `user_name`, so the rule waits for more fixed text behind the value than ahead
of it, or for a cache marker or a history there.

Breaks:

```python
prompt = f"Question: {question} Contract: {CONTRACT}"
client.messages.create(model=MODEL, messages=[{"role": "user", "content": prompt}])
```

Keeps:

```python
prompt = f"Contract: {CONTRACT} Question: {question}"
client.messages.create(model=MODEL, messages=[{"role": "user", "content": prompt}])
```
"""


def check(prompt: Prompt) -> Iterator[Fault]:
    for found in exposures(prompt, Origin.INPUT):
        is_request = found.cause.changes is Changes.REQUEST
        yield found.fault("The request's own text" if is_request else "Personal text")


RULE = Rule("content-order", Cause.CONTENT_ORDER, DOC, check)
