"""A project's files of code, and the ways from one to another: imports, and searches for a word."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar, cast

from pycontext.linter.code.index import Index, Sought, root_of
from pycontext.linter.code.modules import Module
from pycontext.linter.languages.parsing import LANGUAGES
from pycontext.linter.source import Files, ParseError
from pycontext.linter.templates.data_files import without_comments

SCRIPTS = (".ts", ".tsx", ".js", ".mjs", ".cjs", ".jsx", ".mts", ".cts")
FOLDERS_UP = 8
MOST_BYTES_KEPT = 12 << 20


P = ParamSpec("P")
T = TypeVar("T")


def per_project(
    search: Callable[Concatenate["Project", P], T],
) -> Callable[Concatenate["Project", P], T]:
    """Keeps a search's results for as long as the project."""

    def kept(project: "Project", /, *key: P.args, **_: P.kwargs) -> T:
        if (search, key) not in project.found:
            project.found[search, key] = search(project, *key, **_)
        return cast(T, project.found[search, key])

    return kept


class Project:
    def __init__(self, files: Files, folders: Sequence[Path]) -> None:
        """`folders` stand in, the first that fits, as the root of a project with no manifest."""
        self.files = files
        self.found: dict[object, object] = {}
        self._folders = folders
        self._bytes_kept = 0
        self._root = lru_cache(None)(self._root_of)
        self._index = lru_cache(None)(Index)
        self.module = lru_cache(None)(self._module)
        self.python_module = lru_cache(None)(self._python_module)
        self._search_path = lru_cache(None)(self._search_path_of)
        self._module_in = lru_cache(None)(self._module_in_root)
        self._workspace = lru_cache(None)(self._workspace_in)
        self.script = lru_cache(None)(self._script)
        self._aliases = lru_cache(None)(self._aliases_in)

    def _module(self, path: Path) -> Module:
        file = self.files.read(path)
        self._bytes_kept += len(file.content)
        return Module(file)

    def make_room(self) -> None:
        """Forgets the trees if they are many. No result depends on what is kept."""
        if self._bytes_kept > MOST_BYTES_KEPT:
            self._bytes_kept = 0
            self.module.cache_clear()
            self.found.clear()

    def unparsed(self, path: Path) -> Module | None:
        with suppress(ParseError):
            return self.module(path)
        return None

    def imported(self, path: Path | None) -> Module | None:
        with suppress(ParseError):
            module = path and self.module(path)
            return module if module and module.tree else None
        return None

    def index(self, path: Path, language: str = "") -> Index:
        """The index of the project that the file is in, by default in the file's own language."""
        root, is_deep = self._root(path.parent)
        return self._index(root, language or LANGUAGES[path.suffix.lower()], is_deep=is_deep)

    def _root_of(self, folder: Path) -> tuple[Path, bool]:
        above = [folder, *folder.parents]
        packages = [parent for parent in above if self.files.exists(parent / "__init__.py")]
        named = [given for given in self._folders if given in above]
        root = root_of(folder) or next(iter(named + packages[-1:]), None)
        return root or folder, root is not None

    def paths_with(self, sought: Sought, home: Module, most: int) -> list[Path]:
        """The nearest other files of its project that have what is sought."""
        path = home.file.path
        return list(islice(self.index(path).files_with(sought, str(path)), most))

    def _python_module(self, folder: Path, name: str, level: int) -> Path | None:
        """Finds a module's file. Any parent folder that is not a package may be on the path."""
        roots = [folder, *folder.parents][level - 1 : level] if level else self._search_path(folder)
        found = (self._module_in(root, name) for root in roots)
        return next(filter(None, found), None)

    def _search_path_of(self, folder: Path) -> list[Path]:
        above = [folder, *folder.parents][:FOLDERS_UP]
        plain = (parent for parent in above if not self.files.exists(parent / "__init__.py"))
        return [root for parent in plain for root in (parent, parent / "src") if root.is_dir()]

    def _module_in_root(self, root: Path, name: str) -> Path | None:
        base = root.joinpath(*name.split("."))
        paths = (base / "__init__.py", base.parent / f"{base.name}.py")[: 1 + bool(name)]
        return next(filter(self.files.exists, paths), None)

    def _script(self, folder: Path, specifier: str) -> Path | None:
        for base in self._script_bases(folder, specifier):
            stem = re.sub(r"\.[mc]?[jt]sx?$", "", os.path.normpath(base))
            for ending in (*SCRIPTS, *(f"/index{suffix}" for suffix in SCRIPTS[:3])):
                if self.files.exists(path := Path(stem + ending)):
                    return path
        return None

    def _script_bases(self, folder: Path, specifier: str) -> Iterator[Path]:
        if specifier.startswith("."):
            yield folder / specifier
            return
        above = [folder, *folder.parents][:FOLDERS_UP]
        for parent in above:
            for pattern, target in self._aliases(parent):
                if specifier == pattern or (
                    pattern.endswith("*") and specifier.startswith(pattern[:-1])
                ):
                    yield parent / target.replace("*", specifier[len(pattern) - 1 :])
        if specifier.startswith(("@/", "~/")):
            yield from (parent / inner / specifier[2:] for parent in above for inner in ("", "src"))
        for name, home in (pair for parent in above for pair in self._workspace(parent)):
            if f"{specifier}/".startswith(f"{name}/"):
                yield from (home / inner / specifier[len(name) + 1 :] for inner in ("src", ""))

    def _workspace_in(self, folder: Path) -> list[tuple[str, Path]]:
        """The names and folders of a monorepo's packages."""
        found = []
        for manifest in sorted(folder.glob("packages/*/package.json")):
            with suppress(ValueError, LookupError, TypeError):
                found.append((json.loads(self.files.read(manifest).text)["name"], manifest.parent))
        return found

    def _aliases_in(self, folder: Path) -> list[tuple[str, str]]:
        """The `paths` of a tsconfig.json."""
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            options = json.loads(without_comments(self.files.read(folder / "tsconfig.json").text))[
                "compilerOptions"
            ]
            base = options.get("baseUrl", ".")
            return [
                (key, f"{base}/{to}") for key, targets in options["paths"].items() for to in targets
            ]
        return []
