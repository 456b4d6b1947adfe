"""The one error that users are expected to meet."""


class InputError(ValueError):
    """A log, model or setting that cannot be used. The message says why."""
