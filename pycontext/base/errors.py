"""The one error that users are expected to meet."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A log, model or setting that cannot be used. The message says why."""


@contextmanager
def errors_about(subject: object) -> Iterator[None]:
    """Names the file or setting in front of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error
