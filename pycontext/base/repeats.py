"""Works on each distinct JSON value once: a request has the messages of the one before."""

import marshal
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

T = TypeVar("T")

MOST_BYTES = 16 << 20
# The last version whose bytes do not depend on which objects are shared.
MARSHAL_VERSION = 2


def once_for_each_value(function: Callable[[Any], T]) -> Callable[[Any], T]:
    """The order of keys counts, and 1 is neither 1.0 nor true."""
    known: dict[bytes, T] = {}
    size = 0

    @wraps(function)
    def remembering(value: Any) -> T:
        nonlocal size
        try:
            key = marshal.dumps(value, MARSHAL_VERSION)
        except ValueError:  # It holds an object of the user's own class.
            return function(value)
        if (result := known.get(key)) is None:
            if (size := size + len(key)) > MOST_BYTES:
                known.clear()
                size = len(key)
            result = known[key] = function(value)
        return result

    return remembering
