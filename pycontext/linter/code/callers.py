"""Where a name is defined and where it is called, judged by the text of the project alone."""

import ast
import re
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from pycontext.base.lazy_regex import regex
from pycontext.linter import names
from pycontext.linter.code.index import Sought
from pycontext.linter.code.modules import LONG_LINE, Module
from pycontext.linter.code.project import Project, per_project
from pycontext.linter.code.statements import Level, statements_on
from pycontext.linter.languages.syntax import Definition, last_name, name_of

MOST_CALLERS = 10
MOST_FILES = 8
OWN = ("self", "this", "cls", "super")
RECEIVER = regex(r"(\w*)\W*\.$")
SHORTEST_DISTINCT = 9
CALLED = regex(r"(?:<[^()\n]*>|\?\.)?\(| ?\{")
# A method of the project may have such a name, but so do many of other libraries.
COMMON = regex(
    r"(?:to|as|from|is|has|model)_(?:\w+_)?(?:string|str|dict|json|list|array|case|dump|empty|text)"
    r"|(?:read|write)_(?:text|file\w*|to_string)|(?:starts|ends)_with|(?:find_|last_)?index(?:_of)?"
    r"|set_default|get_logger|for_each|flat_map|replace_all|trim_\w+|get_time"
)
OF_LIBRARIES = frozenset(
    {name.lower() for kind in (str, list, dict, set, Path) for name in dir(kind)}
    | {"push", "map", "filter", "has", "set", "delete", "then", "on", "emit", "log", "info", "run"}
    | {"create", "read", "write", "load", "save", "close", "start", "stop", "send", "put", "next"}
    | {
        "call",
        "execute",
        "query",
        "parse",
        "build",
        "new",
        "len",
        "string",
        "error",
        "wait",
        "list",
    }
)
A_MODEL = regex(r"(?i)llm|model|provider")
# Each starts with a fixed character, which makes a search several times as fast.
DEFINITIONS = {
    "python": r"\n[ \t]*+(?:async def|def|class) +(\w+)",
    "go": r"\n(?:(?:\t*(?:type|const|var)|func(?: \([^)\n]*\))?) +|\t(?=\w+ += ))(\w+)",
    "rust": r"\n[ \t]*+(?:(?:pub\S*|async|unsafe|const) )*"
    r"(?:fn|struct|enum|trait|type|const|static) +(\w+)",
    "javascript": r"\n[ \t]*+"
    r"(?:(?:export|default|abstract|public|private|protected|static|async|override|get) +)*+"
    r"(?:(?:function\*?|class|type|const|var) +|(?=\w++(?:<.*>)?"
    r"(?:\((?:[^()\n]*\)(?::[^=;\n]+)? *\{)?\s*?\n| *= *(?:async )?\(.*=>)))(\w+)",
}


class CallSite(NamedTuple):
    module: Module
    levels: tuple[Level, ...]
    node: ast.Call


@lru_cache(maxsize=8192)
def is_distinct(name: str) -> bool:
    """Whether a method's name alone says which one is meant."""
    word = names.words(name)
    return len(name) >= SHORTEST_DISTINCT and "_" in word and not COMMON.fullmatch(word)


@per_project
def paths_defining(project: Project, home: Module, name: str) -> list[Path]:
    """The other files that define a function, a type or a constant of that name."""
    return project.paths_with(Sought(name, setting=DEFINITIONS[home.language]), home, MOST_FILES)


@per_project
def call_sites(project: Project, home: Module, node: ast.AST, outer: ast.AST) -> list[CallSite]:
    """The calls that may be of a function or a class. `outer` is what it is defined in."""
    name, kinds = name_of(node), None
    if isinstance(outer, ast.ClassDef) and name == "__init__":
        return call_sites(project, home, outer, home.tree)
    if not name or name.startswith("__"):
        return []
    if isinstance(outer, ast.ClassDef):
        others = paths_defining(project, home, name)
        is_unique = len(others) <= 1 if is_distinct(name) else _is_only(name, home, others)
        kinds = [] if is_unique else [outer.name, *filter(None, map(last_name, outer.bases))]
    paths = []
    if not isinstance(outer, Definition) and name[0] != "#":
        is_rare = is_distinct(name) or A_MODEL.search(" ".join(kinds or ()))
        beside = kinds if kinds and not is_rare else []
        sought = Sought(name, lambda line: _calls(line, name), beside=beside)
        paths = project.paths_with(sought, home, MOST_FILES)
    modules = filter(None, chain([home], map(project.unparsed, paths)))
    found = (
        CallSite(module, levels, call)
        for module in modules
        for lines in [module.lines_with(name, CALLED)]
        for levels, nodes in statements_on(
            module, [n for n in lines if _may_call(module, n, name, kinds)]
        )
        for call in nodes
        if isinstance(call, ast.Call)
        and last_name(call.func) == name
        and levels[-1].node is not node
    )
    return list(islice(found, MOST_CALLERS))


@per_project
def is_unnamed(project: Project, home: Module, name: str, use: str) -> bool:
    """Whether no line of the project matches `use`, a pattern that holds the name."""
    is_use = re.compile(use).search
    return not (is_use(home.file.text) or project.paths_with(Sought(name, is_use), home, 1))


@per_project
def is_telling(project: Project, home: Module, name: str) -> bool:
    """Whether a call of that name on an object of unknown type is of the project's own method."""
    return is_distinct(name) or (
        not is_of_libraries(name) and len(paths_defining(project, home, name)) <= 1
    )


@lru_cache(maxsize=8192)
def is_of_libraries(name: str) -> bool:
    return name.lower() in OF_LIBRARIES or COMMON.fullmatch(names.words(name)) is not None


def _is_only(name: str, home: Module, others: list[Path]) -> bool:
    """Whether nothing else, in the project or in a common library, has a method of that name."""
    if others or is_of_libraries(name):
        return False
    defined = re.findall(DEFINITIONS[home.language], home.file.text)
    return defined.count(name) == 1


def _calls(line: str, name: str) -> bool:
    before, _, after = line.partition(name)
    return not before.endswith(("def ", "fn ", "class ", "function ")) and bool(CALLED.match(after))


def _may_call(module: Module, line: int, name: str, kinds: list[str] | None) -> bool:
    """`kinds` are a method's classes, of which the receiver must be one. None for a function."""
    before = module.file.lines[line - 1].partition(name)[0][-LONG_LINE:]
    receiver = found[1] if (found := RECEIVER.search(before)) else ""
    if not kinds or not receiver or receiver in OWN:
        return kinds is not None or receiver not in OWN
    if A_MODEL.search(receiver) and A_MODEL.search(" ".join(kinds)):
        return True
    stem = names.words(receiver).rpartition("_")[2].removesuffix("s")
    if any(stem in (word.removesuffix("s") for word in names.words(k).split("_")) for k in kinds):
        return True
    declarations = (module.file.lines[at - 1] for at in module.lines_with(receiver))
    return any(kind in text for text in declarations for kind in kinds)
