"""The files whose prompts a change to other files may break, for a run on a commit's files."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pycontext.base.lazy_regex import regex
from pycontext.linter import names
from pycontext.linter.code import returns, routes, sites
from pycontext.linter.code.callers import call_sites
from pycontext.linter.code.containers import is_list
from pycontext.linter.code.entering import arguments_of
from pycontext.linter.code.evaluator import Evaluator
from pycontext.linter.code.frames import Class, Function
from pycontext.linter.code.index import Sought
from pycontext.linter.code.modules import Module
from pycontext.linter.code.project import Project
from pycontext.linter.code.statements import Level, statements_on
from pycontext.linter.languages.parsing import LANGUAGES
from pycontext.linter.languages.syntax import Definition, dotted, expressions, last_name, name_of
from pycontext.linter.prompt import LATENT, Changes
from pycontext.linter.reader import Reader, guarded
from pycontext.linter.source import ParseError
from pycontext.linter.templates.documents import DIALECTS, PROJECT_PAGES
from pycontext.linter.values import NOTHING, Map, Value, options_of
from pycontext.linter.walks import causes_of

DEEPEST_CALLER = 3
MOST_USERS = 12
MOST_NODES = 300
SMALL_FILE = 100
SOURCE_WORDS = (
    *(
        "now(",
        "today(",
        "date()",
        "time()",
        "strftime",
        "uuid4",
        "uuid(",
        "new_v4",
        "random",
        "nanoid",
    ),
    *("listdir", "glob(", "readdir", "iterdir", " set(", "[-", "slice(-", "search(", "git "),
    *("map[", "hashmap", "promise.all", "tools.filter(", " in tools if"),
)
CUTS_A_HISTORY = tuple(
    name + cut for name in ("messages", "history") for cut in (".pop(", ".shift(", "[-", ".slice(-")
)
RETURNS_TEXT = ('return f"', "return f'", "${", '".join(', ".format(", "sprintf(", "format!(")
OF_A_PROMPT = regex(r"(?i)prompt|section|context|header|preamble|system|instruction|persona|tool")
# A function of another declared type builds no text, and no list of messages or tools.
OF_TEXT = regex(r"(?i)\b(?:str|string|list|sequence|iter\w+|set|datetime|date|time|uuid)\b|^$")
TAKES_A_PROMPT = regex(
    r"(?:^|_)a?(?:ask|chat|complet|generat|call|send|invoke|run|query|respond|reply|answer|stream"
    r"|infer|predict|prompt|llm|claude|gpt|agent|build|render|system)\w*$"
)


def dependents(changed: Sequence[Path], reader: Reader) -> set[Path]:
    project, found = reader.project, set[Module]()
    for path in changed:
        with suppress(ParseError), guarded():  # The failure is reported when the file is checked.
            if path.suffix.lower() in LANGUAGES:
                run, module = Evaluator(project, reader.templates, set()), project.module(path)
                found.update(_users(module, run), _receivers(module, run))
            else:
                found.update(_loaders(path, project))
    return {module.file.path for module in found if sites.lines_with_prompt_words(project, module)}


def _loaders(template: Path, project: Project) -> Iterator[Module]:
    if template.suffix.lower() in DIALECTS and template.stem.lower() not in PROJECT_PAGES:
        stem = template.name.partition(".")[0]
        quoted = re.compile(rf"[\"'`/]{re.escape(stem)}[.\"'`]")
        for language in dict.fromkeys(LANGUAGES.values()):
            paths = project.index(template, language).files_with(Sought(stem, quoted.search))
            for module in filter(None, map(project.unparsed, islice(paths, MOST_USERS))):
                yield module
                yield from _importers(module, module.file.path.stem, project)


def _importers(module: Module, name: str, project: Project) -> Iterator[Module]:
    if name in ("", "default"):
        name = module.file.path.stem
    return filter(None, map(project.unparsed, project.paths_with(Sought(name), module, MOST_USERS)))


def _statements(module: Module, words: Iterable[str]) -> list[tuple[Level, ...]]:
    return [levels for levels, _ in statements_on(module, module.lines_with_words(words))]


def _users(module: Module, run: Evaluator) -> Iterator[Module]:
    """The files that use a constant or a function of this one, whose value changes."""
    seen: set[ast.AST] = set()
    sources = _statements(module, SOURCE_WORDS)
    for levels in sources:
        yield from _users_of_value(module, levels, run)
    for levels in _statements(module, CUTS_A_HISTORY):
        if isinstance(owner := levels[min(1, len(levels) - 1)].node, ast.ClassDef):
            yield from _importers(module, owner.name, run.project)
    for levels in sources + _statements(module, RETURNS_TEXT):
        names_it = OF_A_PROMPT.search(f"{module.file.path.stem} {name_of(levels[-1].node)}")
        if (
            sources
            or names_it
            or module.has(names.SPEAKS, levels[-1].node)
            or len(module.file.lines) < SMALL_FILE
        ):
            yield from _callers(module, levels, run, seen, DEEPEST_CALLER)


def _users_of_value(module: Module, levels: tuple[Level, ...], run: Evaluator) -> Iterator[Module]:
    holder, (_, node, *_) = levels[-1]
    if not isinstance(node, ast.Assign | ast.AnnAssign) or node.value is None:
        return
    name = dotted(node.targets[0] if isinstance(node, ast.Assign) else node.target)
    if len(levels) > 1 and not (name_of(holder) == "__init__" and OF_A_PROMPT.search(name)):
        return
    if _changes(routes.place_of(run.top(module), levels, is_anchor=False).value(node.value)):
        yield from _importers(module, name_of(levels[1].node) if levels[1:] else name, run.project)


def _callers(
    module: Module, levels: tuple[Level, ...], run: Evaluator, seen: set[ast.AST], depth: int
) -> Iterator[Module]:
    function = levels[-1].node
    if not isinstance(function, Definition) or function in seen or not depth:
        return
    seen.add(function)
    declared = getattr(function, "returns", None)
    if (
        not OF_TEXT.search(ast.unparse(declared) if declared else "")
        or not module.scope_of(function).returns
    ):
        return
    run.nodes_left = MOST_NODES
    inside = routes.place_of(run.top(module), levels, is_anchor=False)
    if not _changes(returns.result_of(inside) or NOTHING):
        return
    if len(levels) == 2:  # An import may give it another name, under which it is called.
        yield from _importers(module, name_of(function), run.project)
    for call in call_sites(run.project, module, function, levels[-2].node):
        yield call.module
        yield from _callers(call.module, call.levels, run, seen, depth - 1)


def _receivers(module: Module, run: Evaluator) -> Iterator[Module]:
    """The files of the functions to which this one hands a changing value."""
    holders = {levels[-1].node: levels[:-1] for levels in _statements(module, SOURCE_WORDS)}
    for holder, above in holders.items():
        for step in module.scope_of(holder).steps:
            for call in filter(_may_take_a_prompt, expressions(step.node)):
                run.nodes_left = MOST_NODES
                place = routes.place_of(
                    run.top(module), (*above, Level(holder, step)), is_anchor=True
                )
                if isinstance(call, ast.Call) and any(
                    map(_changes, arguments_of(call, place).values())
                ):
                    callees = options_of(place.value(call.func))
                    yield from (
                        c.outer.frame.module for c in callees if isinstance(c, Function | Class)
                    )


def _may_take_a_prompt(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.Call)
        and bool(node.args or node.keywords)
        and bool(TAKES_A_PROMPT.search(names.words(last_name(node.func))))
    )


def _changes(value: Value) -> bool:
    causes = causes_of(value, into_maps=is_list(value) or isinstance(value, Map))
    return any(
        cause.origin not in LATENT and cause.changes > Changes.DEPLOYMENT for cause in causes
    )
