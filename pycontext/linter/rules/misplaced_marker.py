from collections.abc import Iterator

from pycontext.findings.causes import Cause
from pycontext.linter.prompt import Changes, Kind, Part, Prompt, has_kind, size
from pycontext.linter.rules.order import A_PARAGRAPH
from pycontext.linter.rules.rule import Fault, Rule

MOST_MARKERS = 16
DOC = """\
A cache marker is placed where its entry is never read, or in an order that the provider refuses.

An entry is written only at a marker. If the only one follows text that is new in each request,
every call pays for a write and none reads. Anthropic also refuses a one-hour marker after a
five-minute one. A marker on the newest message of a growing history is right.

Breaks:

```python
asked = {"type": "text", "text": question, "cache_control": {"type": "ephemeral"}}
client.messages.create(model=MODEL, system=MANUAL, messages=[{"role": "user", "content": [asked]}])
```

Keeps:

```python
system = [{"type": "text", "text": MANUAL, "cache_control": {"type": "ephemeral"}}]
client.messages.create(model=MODEL, system=system, messages=[{"role": "user", "content": question}])
```
"""


def check(prompt: Prompt) -> Iterator[Fault]:
    has_history = prompt.is_open or has_kind(prompt.parts, Kind.HISTORY)
    markers = [(at, part) for at, part in enumerate(prompt.parts) if part.kind is Kind.MARKER]
    for index, part in markers[:MOST_MARKERS]:
        before, _ = prompt.around(index)
        earlier = [other.text for other in before if other.kind is Kind.MARKER]
        if part.text == "1h" and "5m" in earlier:
            message = "A one-hour marker follows a five-minute one, and the request is refused."
            yield Fault(part.span, "error", message, fix="Put the longer lifetimes first.")
        elif not earlier and not has_history and _ends_with_request_text(before):
            message = "The first cache marker follows per-request text, so its entry is never read."
            yield Fault(part.span, "error", message)


def _ends_with_request_text(parts: list[Part]) -> bool:
    """Changing text in the middle of the marked prefix is left to the rules on order."""
    for index, part in enumerate(parts):
        is_new = any(cause.changes is Changes.REQUEST for cause in part.causes)
        if is_new and part.role == "user":
            return size(parts[:index]) > 0 and size(parts[index:]) < A_PARAGRAPH
    return False


RULE = Rule("misplaced-marker", Cause.BREAKPOINT, DOC, check)
