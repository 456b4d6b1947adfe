from collections.abc import Iterator

from pycontext.findings.causes import Cause
from pycontext.linter.prompt import Kind, Origin, Part, Prompt, size
from pycontext.linter.result import Severity
from pycontext.linter.rules.exposures import NEAR
from pycontext.linter.rules.order import A_PAGE, has_history
from pycontext.linter.rules.rule import Fault, Rule

DOC = """\
Only the newest messages are sent, so the history starts somewhere else on every turn.

Once the window is full, none of it is served from the cache, and it can cost more than sending
everything. Cutting to well below the limit, or many turns at a time, is fine.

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


def check(prompt: Prompt) -> Iterator[Fault]:
    # Lists that are cut side by side, as for `zip`, make one window.
    last = None
    for fault in _windows(prompt):
        if not (last and last.severity == fault.severity and fault.span.is_within(1, last.span)):
            yield fault
        last = fault


def _windows(prompt: Prompt) -> Iterator[Fault]:
    for index, part in enumerate(prompt.parts):
        for cause in part.causes:
            if cause.is_per_request(Origin.WINDOW):
                before, after = prompt.around(index)
                if (severity := _severity(before, [part, *after])) is not None:
                    # A cut in another file may be made for another reader of the history.
                    is_beside = prompt.site and prompt.site.file is cause.span.file
                    is_seen = prompt.is_sent and (is_beside or not part.distance)
                    is_certain = is_seen and not cause.is_guess
                    yield Fault(cause.span, severity if is_certain else "warning", MESSAGE)


def _severity(before: list[Part], rest: list[Part]) -> Severity | None:
    history = next((part for part in rest[:4] if part.kind is Kind.HISTORY), None)
    # The newest messages are not a window if the older ones are sent before them.
    if history is None or any(p.kind is Kind.HISTORY and p.text == history.text for p in before):
        return None
    is_ahead_of_instructions = history.role == "system" and size(rest) >= A_PAGE
    if not has_history(rest) and not is_ahead_of_instructions:
        return None
    return "warning" if history.is_text or history.distance > NEAR else "error"


RULE = Rule("sliding-window", Cause.HISTORY_TRUNCATED, DOC, check)
