"""The rule for a model's own template, which is rendered and not read as a prompt."""

from pycontext.findings.causes import Cause
from pycontext.linter.rules.rule import Rule

RULE = Rule(
    "template-rewrite",
    Cause.TEMPLATE,
    """\
A model's chat template renders an earlier turn differently once the conversation goes on.

The requests agree, but the server's prompts do not. Templates do it by dropping old reasoning, or
by moving the system prompt or the tools to the last user message. It is found by rendering
made-up conversations turn by turn, in Jinja's sandbox. It is a warning, since the model may have
been trained that way.
""",
)
