"""What an imported name stands for: something of the project's, or only its dotted name."""

import ast
import re

from pycontext.base.lazy_regex import regex
from pycontext.linter.code import variables
from pycontext.linter.code.frames import Namespace, Place
from pycontext.linter.code.loading import document
from pycontext.linter.code.scope import Pick
from pycontext.linter.languages.syntax import Import
from pycontext.linter.source import Span
from pycontext.linter.values import Literal, Unknown, Value

OWN_CRATE = ("crate", "super", "self")
TEXT_FILE = regex(r"\.(?:md|txt|hbs|j2|njk|prompt)\b")


def exported(top: Place, name: str, span: Span) -> Value:
    own, path, project = top.frame.scope.own, top.frame.module.file.path, top.frame.run.project
    if name not in own and path.name == "__init__.py":
        inner = project.imported(project.python_module(path.parent, name, 1))
        if inner is not None:
            return Namespace(inner)
    if name not in own and "exports" in own:
        return top.field(variables.look_up("exports", top, span), name, span)
    return variables.look_up(name, top, span, from_inside=True)


def imported(node: ast.AST, pick: Pick, place: Place) -> Value:
    run, span = place.frame.run, place.span(node)
    if isinstance(node, Import) and place.frame.module.language in variables.PACKAGED:
        return _from_package(node.source, node.names[str(pick)].strip("*"), place, span)
    if isinstance(node, Import):
        return from_script(node.source, node.names[str(pick)].strip("*"), place, span)
    assert isinstance(node, ast.Import | ast.ImportFrom)
    alias = node.names[pick if isinstance(pick, int) else 0]
    folder = place.frame.module.file.path.parent
    if isinstance(node, ast.Import):
        package, level = None, 0
        path = alias.name if alias.asname else alias.name.partition(".")[0]
    else:
        package, level = node.module or "", node.level
        path = f"{package}.{alias.name}".strip(".")
    if module := run.project.imported(run.project.python_module(folder, path, level)):
        return Namespace(module)
    home = None if package is None else run.project.python_module(folder, package, level)
    if (module := run.project.imported(home)) is None:
        return Unknown(path, span).but(is_import=True)
    return Namespace(module) if alias.name == "*" else exported(run.top(module), alias.name, span)


def from_script(source: str, name: str, place: Place, span: Span) -> Value:
    """`name` is empty for the whole module."""
    run = place.frame.run
    module = run.project.imported(run.project.script(place.frame.module.file.path.parent, source))
    if module is not None:
        top = run.top(module)
        is_whole = not name or (name == "default" and name not in top.frame.scope.own)
        return Namespace(module) if is_whole else exported(top, name, span)
    if TEXT_FILE.search(source):
        return document([Literal(source.partition("?")[0], span)], place, span)
    package = source.removeprefix("node:").removesuffix("/promises")
    path = package if name in ("", "default") else f"{package}.{name}"
    return Unknown(path, span).but(is_import=True)


def _from_package(source: str, name: str, place: Place, span: Span) -> Value:
    """Go imports a package by its last word, and Rust a name by its whole path."""
    if name and (own := place.frame.run.in_package(name, place, "")) is not None:
        return own
    words = [
        word for word in (*re.split(r"::|/", source), name) if not re.fullmatch(r"v\d+|", word)
    ]
    path = ".".join(words[-1:] if place.frame.module.language == "go" else words)
    return Unknown(path, span).but(is_import=True)


def is_package(value: Value, place: Place) -> bool:
    is_import = isinstance(value, Unknown) and value.is_import and not value.causes
    return is_import and place.frame.module.language in variables.PACKAGED


def in_package(package: Unknown, name: str, place: Place) -> Value | None:
    folder = package.path.rpartition(".")[2]
    return place.frame.run.in_package(name, place, "" if folder in OWN_CRATE else folder)
