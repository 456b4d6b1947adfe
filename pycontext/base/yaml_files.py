"""The user's YAML files, with errors that name the place."""

from collections.abc import Mapping, Sequence
from typing import Any

from pycontext.base.errors import InputError
from pycontext.base.files import StrPath, read_text


def read_yaml(path: StrPath) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        """A key that is given twice is a mistake, and PyYAML would silently take the last."""

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            keys = [key.value for key, _ in node.value if key.value != "<<"]
            if twice := [key for key in keys if keys.count(key) > 1]:
                raise InputError(
                    f"{path}, line {node.start_mark.line + 1}: {twice[0]} is given twice"
                )
            return super().construct_mapping(node, deep)

    try:
        return yaml.load(read_text(path), Loader)
    except yaml.YAMLError as error:
        reason, line = reason_and_line(error)
        where = f", line {line}" if line else ""
        raise InputError(f"{path}{where} is not valid YAML: {reason}") from error


def reason_and_line(error: Exception) -> tuple[str, int | None]:
    """What one of PyYAML's errors says, and where, if it knows."""
    mark = getattr(error, "problem_mark", None)
    reason = getattr(error, "problem", None) or getattr(error, "reason", "it is not YAML")
    return str(reason), mark and mark.line + 1


def keywords(label: str, table: object, keys: Sequence[str]) -> dict[str, Any]:
    """Checks a table's keys, which may be in any case with - or _, and makes them snake case."""
    if not isinstance(table, Mapping):
        raise InputError(f"{label} must be a table with any of {', '.join(keys)}")
    given = {
        str(key).strip().lower().replace("-", "_").replace(" ", "_"): v for key, v in table.items()
    }
    if unknown := [key for key in given if {key, key.replace("_", "-")}.isdisjoint(keys)]:
        raise InputError(
            f"{label} has an unknown key {unknown[0]!r}; the keys are {', '.join(keys)}"
        )
    return given
