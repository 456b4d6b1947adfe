"""JSON, YAML and TOML as values, each string with its place."""

import json
import json.decoder
import json.scanner
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from pycontext.base.lazy_regex import regex
from pycontext.base.yaml_files import reason_and_line
from pycontext.linter.source import ParseError, SourceFile
from pycontext.linter.values import Const, Literal, Map, Seq, Value, ready

# Only finds where the strings are, in a document that has already parsed.
TOML_STRING = regex(
    r'#.*|("""(?:\\[\s\S]|[^\\])*?"{3,5}|' r"'''[\s\S]*?'{3,5}|" r'"(?:\\.|[^"\\])*"|' r"'[^']*')"
)
JSON_EXTRAS = regex(r'("(?:\\.|[^"\\])*")|//.*|/\*[\s\S]*?\*/|,(?=\s*[}\]])')


def _value(data: object, file: SourceFile, text: Callable[[str], Value]) -> Value:
    if isinstance(data, Value):
        return data
    if isinstance(data, str):
        return text(data)
    if isinstance(data, list):
        return Seq([_value(item, file, text) for item in data])
    if isinstance(data, dict):
        return _map({key: _value(item, file, text) for key, item in data.items()}, file)
    return Const(data)


def _map(fields: dict[str, Value], file: SourceFile) -> Map:
    spans = (value.span for value in fields.values() if isinstance(value, Literal | Map))
    entries = {key: ready(value) for key, value in fields.items()}
    return Map(entries, next(spans, None) or file.span_at(0))


def without_comments(text: str) -> str:
    """JSON's comments and trailing commas become spaces, so that nothing moves."""
    return JSON_EXTRAS.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)


def read_json(file: SourceFile) -> Value:
    def parse_string(text: str, start: int, strict: bool) -> tuple[Value, int]:
        string, end = json.decoder.scanstring(text, start, False)  # type: ignore[attr-defined]
        return Literal(string, file.span_at(start)), end

    decoder: Any = json.JSONDecoder()
    decoder.parse_string = parse_string
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    try:
        return _value(decoder.decode(without_comments(file.text)), file, Const)
    except json.JSONDecodeError as error:
        raise ParseError(error.msg, error.lineno) from error


def read_toml(file: SourceFile) -> Value:
    try:
        data = tomllib.loads(file.text)
    except tomllib.TOMLDecodeError as error:
        raise ParseError(str(error)) from error
    places = defaultdict(list)
    for found in TOML_STRING.finditer(file.text):
        if found[1]:
            places[tomllib.loads(f"value = {found[1]}")["value"]].append(found.start())

    def literal(text: str) -> Value:
        return Literal(text, file.span_at(places[text].pop(0) if places[text] else 0))

    return _value(data, file, literal)


def read_yaml(file: SourceFile) -> Value:
    import yaml

    made: dict[int, Value] = {}

    def value(node: yaml.Node) -> Value:
        if id(node) not in made:
            made[id(node)] = Const(None)  # An alias may lead back to its own anchor.
            made[id(node)] = make(node)
        return made[id(node)]

    def make(node: yaml.Node) -> Value:
        if isinstance(node, yaml.SequenceNode):
            return Seq([value(item) for item in node.value])
        if isinstance(node, yaml.MappingNode):
            pairs = [(key.value, value(item)) for key, item in node.value]
            return _map({key: item for key, item in pairs if isinstance(key, str)}, file)
        return Literal(node.value, file.span_at(node.start_mark.index))

    try:
        documents = list(yaml.compose_all(file.text, yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise ParseError(*reason_and_line(error)) from error
    values = [value(document) for document in documents]
    return values[0] if len(values) == 1 else Seq(values)


READERS = {".json": read_json, ".yaml": read_yaml, ".yml": read_yaml, ".toml": read_toml}
