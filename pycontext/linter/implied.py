"""How a value changes, judged by its place in a prompt."""

from collections.abc import Sequence

from pycontext.base.lazy_regex import regex
from pycontext.linter import names
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.values import TEST, Unknown

ATTACHED = regex(r"^has_(?:media|images?|files)$|(?:^|_)attachments?$")
AN_ID = regex(r"(?i)id|hex|token")
DECIDES = {
    "tools": (Origin.INPUT, Origin.COUNTER, Origin.LIVE, Origin.STATE, Origin.RANDOM),
    "system": (Origin.STATE, Origin.RANDOM, Origin.COUNTER, Origin.INPUT),
}


def among_tools(causes: Sequence[ValueCause], *, is_found: bool) -> tuple[ValueCause, ...]:
    """Whatever picks or builds tools from the request makes them vary, as does a search."""
    origins = (Origin.INPUT, Origin.LIVE) if is_found else (Origin.INPUT,)
    picks = (cause.as_selection() for cause in causes if cause.is_per_request(*origins))
    seen = (
        c for c in causes if c.origin is Origin.SELECTION or not (c.is_guess or c.origin in origins)
    )
    return (*picks, *seen)


def by_words(value: Unknown, before: str, *, has_headings: bool) -> tuple[ValueCause, ...]:
    """A guess from the label or the heading that it stands under."""
    if value.path.rpartition(".")[2].isupper() or value.is_document:
        return ()
    cause = names.cause_from_label(before, value.span)
    if cause is None and has_headings and _may_be_read_anew(value):
        cause = names.cause_from_heading(before, value.span)
    return () if cause is None else (cause,)


def _may_be_read_anew(value: Unknown) -> bool:
    is_named_fixed = names.is_fixed_text(value.path) or names.is_a_setting(value.path)
    is_held = any(cause.changes < Changes.RUN for cause in value.causes)
    return not (is_held or value.is_settled or value.is_packaged or is_named_fixed)


def by_a_test(test: Unknown, role: str) -> ValueCause | None:
    """Text that is there only on some requests changes as often as what decides it."""
    if role == "tools" and ATTACHED.search(names.last_word(test.path)):
        return ValueCause(Origin.SELECTION, Changes.REQUEST, test.span, is_guess=True)
    # Whether a clock or a listing is there at all does not change as it does.
    if not (test.path.endswith(TEST) or test.is_flag or (test.is_test and role == "tools")):
        return None
    for cause in test.causes:
        is_drawn = cause.origin is Origin.RANDOM
        if is_drawn and (cause.is_guess or AN_ID.search(cause.span.text)):
            continue  # A test of an id, unlike a toss of a coin, goes the same way each time.
        is_said = cause.origin is Origin.INPUT and cause.span.file is test.span.file
        is_vague = cause.is_guess and not is_said and cause.origin is not Origin.STATE
        is_vague &= role == "system"
        if cause.is_per_request(*DECIDES[role]) and not is_vague:
            if role == "tools":
                return cause.as_selection()
            if cause.is_guess and is_said:
                return cause.as_live()
            return cause._replace(is_occasional=not is_drawn)
    return None
