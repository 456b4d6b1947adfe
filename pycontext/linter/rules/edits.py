"""The rules of `--against`, which compare a prompt with its earlier version."""

from pycontext.findings.causes import Cause
from pycontext.linter.rules.rule import Rule

VISIBLE = Rule(
    "prompt-edit",
    Cause.SYSTEM_EDIT,
    """\
A prompt's wording has changed since the commit that `--against` names.

When it is deployed, all after the first changed byte must be cached again, once. This is a note and
never fails. It is reported so that edits can be batched, or released at a quiet hour.
""",
)
INVISIBLE = Rule(
    "invisible-edit",
    Cause.WHITESPACE,
    """\
Only a prompt's white space, line endings or Unicode spelling has changed since `--against`.

An editor or a formatter probably did it. It costs what any edit does, and old and new workers share
nothing after it during a rollout. Formatting that leaves the string as it was is not reported.
""",
)
