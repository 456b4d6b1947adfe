"""Memoizes a function of a JSON value, since a request repeats the messages of the one before."""

import marshal
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

T = TypeVar("T")

MAX_BYTES = 16 << 20
# The last version whose bytes do not depend on which objects are shared.
MARSHAL_VERSION = 2


def serialize(value: Any) -> bytes | None:
    """A quick, exact key: the order of dict keys counts, and 1 is neither 1.0 nor true."""
    try:
        return marshal.dumps(value, MARSHAL_VERSION)
    except ValueError:  # It holds an object of the user's own class.
        return None


def once_for_each_value(function: Callable[[Any], T]) -> Callable[[Any], T]:
    known: dict[bytes, T] = {}
    size = 0

    @wraps(function)
    def memoized(value: Any) -> T:
        nonlocal size
        if (key := serialize(value)) is None:
            return function(value)
        if (result := known.get(key)) is None:
            if (size := size + len(key)) > MAX_BYTES:
                known.clear()
                size = len(key)
            result = known[key] = function(value)
        return result

    return memoized
