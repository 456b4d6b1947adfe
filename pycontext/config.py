"""Settings from `pycontext.toml`, or from `[tool.pycontext]` in `pyproject.toml`."""

import tomllib
from pathlib import Path
from typing import Any, cast

from pycontext.errors import InputError
from pycontext.files import read_text
from pycontext.settings import Options, Settings

KEYS = [name.replace("_", "-") for name in Options.__annotations__ if name != "memory"]


def load_config(start: Path | None = None) -> Options:
    """The settings in the nearest folder, from `start` upwards, that has any."""
    start = (start or Path.cwd()).resolve()
    for folder in (start, *start.parents):
        for path in (folder / "pycontext.toml", folder / "pyproject.toml"):
            if path.is_file() and (table := _table(path)) is not None:
                try:
                    return _options(table, folder)
                except InputError as error:
                    raise InputError(f"{path}: {error}") from error
    return {}


def _table(path: Path) -> object:
    try:
        document = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    tools = document.get("tool")
    whole = document if path.name == "pycontext.toml" else None
    return tools.get("pycontext", whole) if isinstance(tools, dict) else whole


def _options(table: object, folder: Path) -> Options:
    if not isinstance(table, dict):
        raise InputError("tool.pycontext must be a table")
    options: dict[str, Any] = {}
    for key, value in table.items():
        name = key.lower().replace("_", "-")
        if name not in KEYS:
            raise InputError(f"unknown key {key!r}; the keys are {', '.join(KEYS)}")
        if name in ("model", "chat-template"):
            value = _located(name, value, folder)
        elif name == "models":
            if not isinstance(value, dict):
                raise InputError("models must be a table of log names to hub ids or folders")
            value = {each: _located(f"models.{each}", to, folder) for each, to in value.items()}
        options[name.replace("-", "_")] = value
    # The command line may still supply the model that a template needs.
    Settings(**{key: value for key, value in options.items() if key != "chat_template"})
    return cast(Options, options)


def _located(key: str, value: object, folder: Path) -> str:
    """A path counts from the config's folder; anything else is a name."""
    if not isinstance(value, str):
        raise InputError(f"{key} must be a string (quote a name that has a dot), not {value!r}")
    path = folder / Path(value).expanduser()
    return str(path) if path.exists() else value
