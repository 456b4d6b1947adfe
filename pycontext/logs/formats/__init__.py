"""One file to a format. The core reads request bodies and LiteLLM's records itself."""

import inspect
import pkgutil
from functools import cache
from importlib import import_module

from pycontext.logs.formats.reader import Reader

NATIVE = ("requests", "litellm")


@cache
def readers() -> dict[str, type[Reader]]:
    """By name, in the order in which they are tried."""
    modules = (import_module(f"{__name__}.{file.name}") for file in pkgutil.iter_modules(__path__))
    classes = (
        kind for module in modules for _, kind in inspect.getmembers(module, inspect.isclass)
    )
    found = [kind for kind in classes if issubclass(kind, Reader) and kind.name]
    return {reader.name: reader for reader in sorted(found, key=lambda reader: -reader.priority)}
