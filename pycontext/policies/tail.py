"""Text that goes behind the history, and behind the last cache marker."""

from pycontext.policies.history import with_messages, with_transient
from pycontext.policies.markers import RulesOf, kind_of_cache, with_implicit_marker_made_explicit
from pycontext.policies.messages import TRANSIENT, TRANSIENT_END, Request, markers_of


def with_tail(request: Request, text: str, rules_of: RulesOf) -> Request:
    request = with_implicit_marker_made_explicit(request, rules_of)
    kind, messages = kind_of_cache(request, rules_of), request["messages"]
    # These are cached by whole messages, so the text needs a message of its own.
    if messages and (kind == "openai-breakpoints" or markers_of(messages[-1])):
        own = {"role": "user", "content": f"{TRANSIENT}{text}{TRANSIENT_END}"}
        return with_messages(request, [*messages, own])
    return with_messages(request, with_transient(messages, text, as_block=kind == "anthropic"))
