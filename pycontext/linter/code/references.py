"""Who calls a function, and what a name is defined as, anywhere in the project."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from pycontext.linter.code import objects, routes, variables
from pycontext.linter.code.callers import call_sites, paths_defining
from pycontext.linter.code.frames import Call, Class, Function, Place
from pycontext.linter.code.index import Sought
from pycontext.linter.code.modules import Module
from pycontext.linter.code.project import Project, per_project
from pycontext.linter.code.scope import Step
from pycontext.linter.languages.syntax import SELF, dotted, last_name, name_of
from pycontext.linter.values import Value, options_of

MOST_DEFINITIONS = 3
MOST_SUBCLASSES = 4
EXTENDS = r"\n(?:func \((?:\w+ )?\*?|impl(?:<.*?>)? (?:.* for )?|(?:pub\S* )?(?:type|struct) )(\w+)"


def modules_defining(name: str, place: Place, folder: str = "") -> Iterator[Module]:
    """With `folder`, only those in a folder or a file of that name."""
    project = place.frame.run.project
    paths = paths_defining(project, place.frame.module, name)
    if folder:
        paths = [path for path in paths if folder in (path.stem, *path.parts[-3:-1])]
    return filter(None, map(project.imported, paths[: MOST_DEFINITIONS + 1]))


def methods_named(name: str, place: Place) -> list[Function]:
    """The project's methods of that name, unless there are too many to tell."""
    home, run = place.frame.module, place.frame.run
    paths = paths_defining(run.project, home, name)
    modules = [home, *map(run.project.imported, paths)] if len(paths) <= MOST_DEFINITIONS else []
    found = []
    for module in filter(None, modules):
        top = run.top(module)
        for step in top.frame.scope.steps if name in module.file.text else ():
            if isinstance(node := step.node, ast.ClassDef) and name in module.scope_of(node).own:
                kind = run.kind(node, top)
                member = objects.class_member([kind], name, top.cap)
                if isinstance(member, Function):
                    found.append(member.but(receiver=kind.any))
    return found


def subclasses(kind: Class, method: str) -> list[Class]:
    """The nearest classes that extend or implement it, and that define the method."""
    run, home, name = kind.frame.run, kind.frame.module, kind.node.name
    paths = _paths_extending(run.project, home, name, method)
    modules = filter(None, [home, *map(run.project.imported, paths)])
    return [
        run.kind(node, run.top(module))
        for module in modules
        for node in module.tree.body
        if isinstance(node, ast.ClassDef) and node is not kind.node
        if any(
            last_name(base.value if isinstance(base, ast.Subscript) else base) == name
            for base in node.bases
        )
    ]


@per_project
def _paths_extending(project: Project, home: Module, name: str, method: str) -> list[Path]:
    extends = re.compile(rf"(?:class \w+\(.*|extends |implements .*|impl\b.*)\b{re.escape(name)}\b")
    return project.paths_with(Sought(name, extends.search, beside=[method]), home, MOST_SUBCLASSES)


def in_package(name: str, place: Place, folder: str) -> Value | None:
    """A name of Go or Rust, which other files of a package define with no import of the file."""
    for module in modules_defining(name, place, folder):
        top = place.frame.run.top(module)
        if name in top.frame.scope.own:
            return variables.look_up(name, top, top.span(module.tree), from_inside=True)
    return None


def other_halves(kind: Class) -> list[Class]:
    """In Go and Rust, other files add methods to a type."""
    home, run, name = kind.frame.module, kind.frame.run, kind.node.name
    if home.language not in variables.PACKAGED:
        return []
    paths = run.project.paths_with(Sought(name, setting=EXTENDS), home, 4 * MOST_DEFINITIONS)
    if home.language == "go":
        paths = [path for path in paths if path.parent == home.file.path.parent]
    tops = map(run.top, filter(None, map(run.project.imported, paths[: 2 * MOST_DEFINITIONS])))
    return [
        run.kind(node, top)
        for top in tops
        for node in top.frame.module.tree.body
        if isinstance(node, ast.ClassDef) and node.name == name
    ]


def calls_of(target: Function | Class) -> list[Call]:
    """The calls of a function, or of a class and so of its constructor."""
    frame = target.outer.frame
    if isinstance(target, Function) and name_of(target.node) == "__init__" and target.owner:
        return frame.run.calls_of(target.owner)
    calls = (
        Call(
            routes.place_of(
                frame.run.top(module), levels, is_anchor=not _is_in_a_stream(levels[-1].step)
            ),
            node,
        )
        for module, levels, node in call_sites(
            frame.run.project, frame.module, target.node, frame.node
        )
    )
    return [call for call in calls if _is_call_of(call.node.func, target, call.place)]


def _is_in_a_stream(step: Step) -> bool:
    """A loop over the chunks of one reply makes no further calls."""
    return any(
        "chunk" in dotted(getattr(loop.node, "target", loop.node)) for loop in step.loops[:1]
    )


def _is_call_of(callee: ast.expr, target: Function | Class, place: Place) -> bool:
    owner = target.owner if isinstance(target, Function) else None
    root, dot, rest = dotted(callee).partition(".")
    if owner is not None and root in (SELF, "super", "super()", "cls") and "." not in rest:
        # A call of a base class's method may run any override.
        own = place.frame.owner
        return own is not None and (own in objects.lineage(owner) or owner in objects.lineage(own))
    if owner is not None:
        return bool(dot)
    if dot and (not root or (root in place.frame.scope.own and place.frame.outer)):
        return False
    options = options_of(place.value(callee))
    return any(isinstance(one, Function | Class) and one.node is target.node for one in options)
