"""How often a time still changes after it is formatted or sliced."""

import re

from pycontext.base.lazy_regex import regex
from pycontext.linter.names import words
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.values import Const, Literal, Map, Unknown, Value, followed
from pycontext.linter.walks import walk

DATE_ONLY = regex(
    r"(?:(?:to|get)_)?(?:utc_|locale_|iso_?|plain_)?(?:date|day|weekday|hours?|ordinal|calendar)"
    r"(?:_string|_name|_naive)?|(?:start|end)_of(?:_day)?|floor|format_date|date_format"
)
RARE = regex(
    r"(?:get_)?(?:utc_)?(?:full_)?(?:year|month)|tz(?:info|name)|utcoffset|(?:get_)?time_?zone\w*"
)
FORMATS = regex(r"strftime\w*|(?:to_)?format\w*|dateformat|date|to_locale_\w*string|now")


def of_format(pattern: str) -> Changes | None:
    """How often a strftime or moment.js format changes. None if the text is not a format."""
    if "%" not in pattern and re.search(
        r"2006|Jan|15:04|3:04", pattern
    ):  # Go spells out one moment.
        fields = (
            {"m"} if ":04" in pattern else {"d"} if re.search(r"\b_?0?2\b|Mon", pattern) else {"Y"}
        )
        fine, daily = "m", "d"
    elif "%" in pattern:
        fields = set(re.findall(r"%[-_#0]?([A-Za-z+])", pattern))
        fine, daily = "MSfTXcsrR+", "HIklpdejaADFxuwUWV"
    elif re.fullmatch(
        r"(?:([YyMDdEHhmsSaAZzLlPpoT])|\W)+", bare := re.sub(r"\[.*?]|'.*?'", "", pattern)
    ):
        fields = set(bare.replace("LT", "m").replace("LLL", "m"))
        fine, daily = "msSp", "DdEHhLlP"
    else:
        return None
    if not fields & set(fine + daily + "YyMmBbZz"):
        return None
    if fields & set(fine):
        return Changes.REQUEST
    return Changes.DAY if fields & set(daily) else Changes.DEPLOYMENT


def after(value: Unknown, operation: str, arguments: list[Value]) -> Value:
    """What a method, filter or function leaves of any clock in the value."""
    is_time = any(cause.origin is Origin.CLOCK for cause in value.causes)
    return coarsen_clock(value, _precision(operation, arguments)) if is_time else value


def _precision(operation: str, arguments: list[Value]) -> Changes:
    name = words(operation)
    if FORMATS.fullmatch(name):
        for argument in arguments:
            for inner in walk(argument):
                if isinstance(inner, Literal) and (found := of_format(inner.text)) is not None:
                    return found
                if isinstance(inner, Unknown) and inner.path == "time.DateOnly":
                    return Changes.DAY
                if isinstance(inner, Map) and (found := of_options(inner)) is not None:
                    return found
    if name == "split" or name == "partition":
        is_at_time = any(isinstance(a, Literal) and a.text in ("T", " ") for a in arguments)
        return Changes.DAY if is_at_time else Changes.REQUEST
    if name in ("slice", "substring", "substr"):
        start, end, *_ = [a.value if isinstance(a, Const) else -1 for a in arguments] + [-1, -1]
        if not start and isinstance(end, int) and 0 < end <= 13:
            return Changes.DAY if end > 7 else Changes.DEPLOYMENT
    if name == "replace" and any(isinstance(a, Map) and "minute" in a.entries for a in arguments):
        return Changes.DAY
    if RARE.fullmatch(name):
        return Changes.DEPLOYMENT
    return Changes.DAY if DATE_ONLY.fullmatch(name) else Changes.REQUEST


def of_options(options: Map) -> Changes | None:
    """How often a time changes under these options of `Intl.DateTimeFormat`."""
    keys = options.entries.keys()
    if keys & {"minute", "second", "timeStyle"}:
        return Changes.REQUEST
    if keys & {"day", "weekday", "hour", "dateStyle"}:
        return Changes.DAY
    return Changes.DEPLOYMENT if keys & {"year", "month"} else None


@followed
def coarsen_clock(value: Value, changes: Changes) -> Value:
    def coarsen(cause: ValueCause) -> ValueCause:
        if cause.origin is not Origin.CLOCK or changes is Changes.REQUEST:
            return cause
        is_fixed = cause.changes is Changes.PROCESS
        return cause.at_most(Changes.DEPLOYMENT if is_fixed else changes)

    return value.but(causes=tuple(map(coarsen, value.causes))) if value.causes else value
