from collections.abc import Iterator

from pycontext.findings.causes import Cause
from pycontext.linter.prompt import Kind, Origin, Prompt, has_kind
from pycontext.linter.rules.exposures import NEAR
from pycontext.linter.rules.rule import Fault, Rule
from pycontext.linter.source import Span

DOC = """\
Messages that were already sent are changed on every turn.

Trimming a tool result once it is a few turns old, or updating old timestamps, loses the cache for
all that follows. Edits that wait for a size limit are fine, as is a change that treats a
message alike from the first time that it is sent. Text that is added to the user's last message,
ahead of that turn's tool calls, must be stored with it, or the next turn loses the cache for those.

Breaks:

```python
for message in history[:-6]:
    message["content"] = "[cleared]"
client.messages.create(model=MODEL, system=RULES, messages=history)
```

Keeps:

```python
if count_tokens(history) > LIMIT:
    for message in history[:-6]:
        message["content"] = "[cleared]"
client.messages.create(model=MODEL, system=RULES, messages=history)
```
"""


LINES_OF_ONE_EDIT = 10
MESSAGE = "This changes messages that were already sent, and all after them is paid for again."
FOR_ONE_TURN = (
    "This is added to the user's last message in a copy of the history, so the next turn probably "
    "lacks it, and all from there on is paid for again."
)


def check(prompt: Prompt) -> Iterator[Fault]:
    reported: list[Span] = []
    for part in prompt.parts if has_kind(prompt.parts, Kind.HISTORY) else ():
        for cause in part.causes:
            is_new = not any(cause.span.is_within(LINES_OF_ONE_EDIT, other) for other in reported)
            if cause.is_per_request(Origin.EDIT) and is_new:
                reported.append(cause.span)
                is_certain = prompt.is_sent and not cause.is_guess and part.distance <= NEAR
                # A function that is judged alone is reported where it tells old from new.
                span = cause.span if prompt.is_sent or prompt.is_request else part.span
                message = FOR_ONE_TURN if cause.is_occasional else MESSAGE
                yield Fault(span, "error" if is_certain else "warning", message, cause.span)


RULE = Rule("history-edit", Cause.HISTORY_EDITED, DOC, check)
