"""Files, tables and keyed stores. What is read from one changes if a conversation writes to it."""

import ast
import re
from collections.abc import Iterable, Sequence
from itertools import chain

from pycontext.base.lazy_regex import regex
from pycontext.linter import names
from pycontext.linter.code.frames import Place
from pycontext.linter.code.index import Sought
from pycontext.linter.code.modules import CHANGES, Module
from pycontext.linter.code.pace import Pace, is_a_recorder, is_new, pace_of
from pycontext.linter.code.project import Project, per_project
from pycontext.linter.code.statements import statements_on
from pycontext.linter.languages.syntax import Definition, dotted
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.source import Span
from pycontext.linter.values import Lazy, Unknown, Value
from pycontext.linter.walks import literals_in

MOST_FILES = 6
MOST_LINES = 8
NAME = "NAME_SOUGHT"
CHANGED_FIELD = rf"\.(\w++){CHANGES.pattern}"
WRITES_A_FILE = regex(
    r"(?i)write_?(?:text|file|bytes)|append_?file|fs::write|OpenOptions|\.dump\("
    r"|open\([^\n]*[\"'][wa][b+]?[\"']"
)
NAMES_A_FILE = regex(r"[\w-]+\.\w{2,5}")
PATH_VARIABLE = regex(r"\b(?:\w+_(?:path|file)|[a-z]\w+(?:Path|File)|[A-Z][A-Z_]{2,})\b(?!\()")
SELECTS = regex(r"(?is)\bselect\b.*?\bfrom\s+[\"`]?(\w+)")
QUERIES = regex(
    r"\.objects\.|(?:^|\.)(?:fetch_?(?:all|one)?|find_?(?:many|first|one|unique|all)|scalars|select|query"
    r"|h?get_?all|lrange|smembers)$|^(?:requests|httpx|axios)\.get$",
    re.IGNORECASE,
)
NAMES_A_TABLE = regex(
    r"\b(?:query|select)\(([A-Z]\w+)[).]|(\w+)\.(?:objects\.|findMany)|\)\.from\((\w+)\)"
)
WRITES_A_TABLE = (
    rf"(?:add|insert|update|delete)\({NAME}\b|{NAME}\.(?:objects\.)?(?:create|update|upsert|delete)"
)
KEYED_STORE = regex(r"(?:^|_)(?:container|state|store|session|kv|redis|blackboard)$")
SERVICE = regex(r"(?i)(?:manager|service|client|registry|config|logger)$")
UNLIKE_A_PATH = (
    "file_path",
    "filePath",
    "readFile",
    "ReadFile",
    "read_file",
    "full_path",
    "fullPath",
)


def read(place: Place, span: Span) -> ValueCause:
    return ValueCause(Origin.STORE, Changes.REQUEST, span).at_most(place.cap)


def of_file(pieces: Sequence[str], place: Place, span: Span) -> list[ValueCause]:
    """The causes of a file's text, given the fixed pieces of its path."""
    name = pieces[-1].rpartition("/")[2] if pieces else ""
    keys = [name] if NAMES_A_FILE.fullmatch(name) else []
    keys += [word for word in PATH_VARIABLE.findall(span.text) if word not in UNLIKE_A_PATH][:1]
    for key in keys:
        if (cause := _written(key, "", place, WRITES_A_FILE)) is not None:
            return [cause]
    stems = (re.sub(r"(?i)\.\w+$|_?(?:path|file)$", "", key) for key in keys)
    return [_by_name(stems, place, span)]


def _by_name(stems: Iterable[str], place: Place, span: Span) -> ValueCause:
    """A file or a table that is named for what agents keep is probably written, if out of sight."""
    guess = ValueCause(Origin.LIVE, Changes.REQUEST, span, is_guess=True).at_most(place.cap)
    return guess if any(map(names.may_be_kept, stems)) else read(place, span)


def of_call(path: str, arguments: Sequence[Value], place: Place, span: Span) -> list[ValueCause]:
    """The causes of what a library's function returns, if it reads a table or a service."""
    for literal in literals_in(*arguments[:1]):
        if found := SELECTS.search(literal.text):
            writes = rf"(?i)(?:into|update|delete from)\s+[\"`]?{NAME}\b"
            return [_written(found[1], writes, place) or _by_name([found[1]], place, span)]
    if found := NAMES_A_TABLE.search(span.text):
        cause = _written(found[found.lastindex or 0], WRITES_A_TABLE, place, least=Pace.TOOL)
        # The tool may write other rows or columns.
        return [cause._replace(is_guess=True) if cause else read(place, span)]
    return [read(place, span)] if QUERIES.search(path) or names.may_be_kept(path) else []


def of_the_working_folder(place: Place) -> list[ValueCause]:
    word = "Chdir" if place.frame.module.language == "go" else "chdir"
    cause = _written(word, rf"\.{NAME}\(", place, least=Pace.TOOL)
    return [cause] if cause else []


def of_key(store: str, key: str, place: Place, span: Span) -> Value | None:
    """The value under a key of a store that is spelt `store`, if the conversation sets it."""
    if not KEYED_STORE.search(names.last_word(store)) or not key.isidentifier():
        return None
    if SERVICE.search(key):
        return Unknown(key, span)
    quoted = rf"[\"']{NAME}[\"']"
    writes = rf"\.(?:set|put|register|update|save)\w*\({quoted},|{quoted}]{CHANGES.pattern}"
    if store == "state":  # A node of a graph writes what it returns.
        writes += rf"|return \{{.*{quoted}: "
    cause = None if names.is_history(key) else _written(key, writes, place)
    if cause is None and store.endswith("request.state") and not names.is_history(key):
        cause = ValueCause(Origin.STATE, place.cap, span)  # A framework keeps it between turns.
    return cause and Unknown(key, span, [cause])


def of_field(name: str, kind: str, place: Place) -> ValueCause | None:
    """The cause of a field that a tool sets from outside its class, through a fitting name."""
    holders = f"{names.words(kind).rpartition('_')[2]}|state|deps|context|ctx"
    writes = rf"(?i:{holders})\??\.{NAME}\b{CHANGES.pattern}"
    cause = _written(name, writes, place, least=Pace.TOOL, setting=CHANGED_FIELD)
    # Where types are spelt out, a file that never names this one holds some other.
    is_typed = place.frame.module.language in ("go", "rust")
    return None if cause and is_typed and kind not in cause.span.file.text else cause


def in_a_context(field: Unknown, holder: str, name: str, place: Place) -> Unknown:
    """An SDK hands one object to the tools and to what words the instructions."""
    if not holder.endswith((".context", ".deps")):
        return field

    def written() -> Value:
        return field.but(causes=tuple(filter(None, [of_field(name, "context", place)])))

    return field.but(deeper=Lazy(written))


def _written(
    word: str,
    line: str,
    place: Place,
    function: re.Pattern[str] | None = None,
    least: Pace = Pace.TURN,
    setting: str = "",
) -> ValueCause | None:
    """A write in a conversation: the word is in a line and a function that match the patterns."""
    project, home = place.frame.run.project, place.frame.module
    span = (
        _writer(project, home, word, line, function, least, setting)
        if place.cap >= Changes.RUN
        else None
    )
    return span and ValueCause(Origin.STATE, place.cap, span)


@per_project
def _writer(
    project: Project,
    home: Module,
    word: str,
    line: str,
    function: re.Pattern[str] | None,
    least: Pace,
    setting: str,
) -> Span | None:
    def fits(text: str) -> object:
        return re.search(line, text.replace(word, NAME))

    paths = project.paths_with(Sought(word, fits, setting), home, MOST_FILES)
    for module in filter(None, chain([home], map(project.unparsed, paths))):
        near = module.lines_changing(f".{word}") if setting else module.lines_with(word)
        lines = [at for at in near if fits(module.file.lines[at - 1])]
        if lines and (function is None or _mentions(project, module, function)):
            for levels, _ in statements_on(module, lines[:MOST_LINES]):
                holder, step = levels[-1]
                is_block = hasattr(step.node, "body") and not isinstance(
                    step.node, ast.With | ast.AsyncWith
                )
                is_simple = isinstance(holder, Definition) and not is_block
                is_write = is_simple and (function is None or module.has(function, holder))
                target = dotted(getattr(step.node, "targets", [step.node])[0])
                if (
                    is_write
                    and not is_new(target, module, holder)
                    and (
                        pace_of(project, module, levels) >= least
                        or (function and is_a_recorder(holder))
                    )
                ):
                    return module.span_of(step.node)
    return None


@per_project
def _mentions(_: Project, module: Module, pattern: re.Pattern[str]) -> bool:
    return pattern.search(module.file.text) is not None
