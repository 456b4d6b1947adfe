"""What a function that cannot be read probably returns."""

from functools import partial

from pycontext.base.lazy_regex import regex
from pycontext.linter import names
from pycontext.linter.code import containers, filling, loading, stores
from pycontext.linter.code.frames import Arguments, Place
from pycontext.linter.messages import has_messages
from pycontext.linter.prompt import LATENT, Origin, guessed
from pycontext.linter.values import (
    NOTHING,
    Lazy,
    Literal,
    Map,
    Seq,
    Spread,
    Text,
    Unknown,
    Value,
    options_of,
    ready,
    searched,
)
from pycontext.linter.walks import causes_of, literals_in, of_an_item

MOST_ARGUMENTS = 6
SEARCHES = 3
FEWEST_WORDS = 4
FILLS = regex(r"(?i)(?:render|prompt|template|interpolate)\w*\(\)$")
NAMES_THE_ROLE = regex(r"(?i)(?:role|type)\.?system$")
ASKS = ("query", "question", "text", "input", "message")


def of_call(path: str, arguments: Arguments, place: Place, subject: Value = NOTHING) -> Value:
    """An unknown function keeps the text that it is given, and changes as its input does."""
    span, spelt = arguments.span, "".join(arguments.spellings[:1])
    if (message := as_message(arguments)) is not None:
        return message
    first = arguments.at(0) if not spelt or names.is_history(spelt) else NOTHING
    if containers.is_list(first) and has_messages(first):
        return first
    if isinstance(first, Unknown) and names.is_history(first.path):
        if names.is_history(path.rpartition(".")[2]):
            return first
        cuts = [cause for cause in first.causes if cause.origin in (Origin.WINDOW, Origin.EDIT)]
        return Unknown(f"{path}()", span, cuts)
    result = Unknown(f"{path}()", span, of_an_item(subject)).but(
        is_packaged=loading.is_packaged(subject)
    )
    return result.but(deeper=Lazy(partial(_from_inputs, result, arguments, place)))


def as_message(arguments: Arguments) -> Value | None:
    """A role and then a text make a message."""
    if len(arguments.positional) != 2:
        return None
    spelt = "".join(arguments.spellings[:1])
    role = arguments.at(0) if not spelt or "system" in spelt.lower() else NOTHING
    is_system = getattr(role, "text", "") == "system" or NAMES_THE_ROLE.search(spelt)
    label = ready(Literal("system", arguments.span))
    return (
        Map({"role": label, "content": arguments.positional[1]}, arguments.span)
        if is_system
        else None
    )


def _from_inputs(result: Unknown, arguments: Arguments, place: Place) -> Value:
    span, is_filling = result.span, FILLS.search(result.path) is not None
    values = [searched(thunk(), 2) for thunk in arguments.positional[:MOST_ARGUMENTS]]
    read = stores.of_call(result.path.removesuffix("()"), values, place, span)
    if not read and values and isinstance(values[0], Seq) and any(map(_is_prose, values[0].items)):
        return values[0]
    if not read and not is_filling and any(map(_is_prose, values)):
        return Text(v for v in values if _is_prose(v) or isinstance(v, Literal | Spread))
    values += [thunk() for key, thunk in arguments.keywords.items() if key in ASKS or is_filling]
    if is_filling and not read:
        return filling.after_unseen(result, filter(_changes, values), span)
    causes = causes_of(*values, into_maps=False, searches=SEARCHES)
    kept = [c for c in causes if c.origin in (Origin.REPLY, Origin.STORE)]
    # It may boil the request down to what seldom differs, such as its language.
    kept += [c._replace(is_occasional=True) for c in causes if c.origin is Origin.INPUT]
    # It may well ignore the time that it is given, or keep only the date.
    kept += guessed(c for c in causes if c.origin in (Origin.CLOCK, Origin.LIVE, Origin.STATE))
    return result.but(causes=(*read, *kept, *result.causes))


def _changes(value: Value) -> bool:
    return any(cause.origin not in LATENT for cause in causes_of(value, searches=SEARCHES))


def _is_prose(value: Value) -> bool:
    if isinstance(value, Map) and "text" in value.entries:
        return True
    is_text = any(isinstance(option, Text) for option in options_of(value))
    return is_text and any(text.text.count(" ") >= FEWEST_WORDS for text in literals_in(value))
