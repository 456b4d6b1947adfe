"""The files under the given paths, except those that git ignores or the config excludes."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from pycontext.base.errors import InputError
from pycontext.base.files import StrPath, decoded_text

NEVER_ENTERED = frozenset(
    (".git", ".hg", ".svn", ".tox", ".nox", ".venv", "node_modules", "site-packages", "__pycache__")
) | {".ipynb_checkpoints"}
NEVER_ENTERED_BESIDE = {"vendor": "go.mod", "target": "Cargo.toml"}
TESTS, TEST_DATA = frozenset(("test", "tests", "__tests__")), ("data", "fixtures")
ONLY_FOR_TESTS = ("testdata", "test-data", "test_data")
GENERATED = (".min.js", ".d.ts", ".d.mts", ".d.cts", ".pb.go", "-lock.json", "-lock.yaml")


class Patterns:
    """Patterns in the syntax of .gitignore, relative to a folder."""

    def __init__(self, folder: Path, lines: Iterable[str]) -> None:
        self._prefix = os.path.join(folder, "")  # noqa: PTH118
        self._spec = None
        if lines := list(lines):
            from pathspec import GitIgnoreSpec

            self._spec = GitIgnoreSpec([], backend="simple")
            for line in lines:
                try:
                    self._spec += GitIgnoreSpec.from_lines([line], backend="simple")
                except ValueError:
                    continue  # Git skips a pattern that is not valid.

    def verdict(self, path: str) -> bool | None:
        """Whether the path is ignored; None if no pattern matches. A folder ends in a slash."""
        if self._spec is None or not path.startswith(self._prefix):
            return None
        return self._spec.check_file(path[len(self._prefix) :]).include


def absolute(path: StrPath) -> Path:
    """Does not resolve symlinks, so that a file is reported under the name that the user gave."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def shown(path: Path) -> str:
    here = Path.cwd()
    return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()


def find_files(
    paths: Sequence[StrPath], is_wanted: Callable[[str], bool], excluded: Patterns
) -> list[Path]:
    found: dict[Path, None] = {}
    entered = [Path(given).resolve() for given in paths]
    for given in paths:
        path = absolute(given)
        if path.is_dir():
            found |= dict.fromkeys(_walk(path, is_wanted, excluded, _ignored_above(path), entered))
        elif not path.exists():
            raise InputError(f"there is no file or folder {given}")
        elif path.is_file() and is_wanted(path.name) and not excluded.verdict(str(path)):
            found[path] = None
    return list(found)


def require_kinds(paths: Sequence[StrPath], suffixes: tuple[str, ...]) -> None:
    """A pass on a folder in another language would mislead. Files that are left out count."""
    for given in paths:
        if Path(given).is_dir() and not _has_kind(given, suffixes):
            kinds = " ".join(sorted(set(suffixes)))
            raise InputError(f"the folder {given} has no file of a kind that lint reads: {kinds}")


def _has_kind(folder: StrPath, suffixes: tuple[str, ...]) -> bool:
    entered = [Path(folder).resolve()]
    for within, folders, files in os.walk(folder, followlinks=True):
        if "pyvenv.cfg" in files and within != os.fspath(folder):
            folders.clear()
        elif any(name.lower().endswith(suffixes) for name in files):
            return True
        inner = (Path(within, name) for name in folders if name not in NEVER_ENTERED)
        folders[:] = [
            p.name for p in inner if not p.is_symlink() or _leads_elsewhere(str(p), entered)
        ]
    return False


def require_readable(files: list[Path]) -> None:
    for file in files:
        try:
            file.open("rb").close()
        except OSError as error:
            raise InputError(f"cannot read {shown(file)}: {error.strerror}") from error


def _ignore_file(folder: Path, name: str = ".gitignore") -> list[Patterns]:
    try:
        return [
            Patterns(folder, decoded_text((folder / name).read_bytes(), "replace").splitlines())
        ]
    except OSError:
        return []


def _ignored_above(folder: Path) -> list[Patterns]:
    above = [folder, *folder.parents]
    top = next((at for at, parent in enumerate(above) if (parent / ".git").exists()), None)
    if top is None:
        return []
    lists = _ignore_file(above[top], ".git/info/exclude")
    lists += [found for parent in reversed(above[1 : top + 1]) for found in _ignore_file(parent)]
    # A folder that was asked for by name is read even if it is ignored.
    return [patterns for patterns in lists if not patterns.verdict(f"{folder}/")]


def _walk(
    folder: Path,
    is_wanted: Callable[[str], bool],
    excluded: Patterns,
    ignored: list[Patterns],
    entered: list[Path],
) -> Iterator[Path]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"cannot read {shown(folder)}: {error.strerror}") from error
    if any(entry.name == ".gitignore" for entry in entries):
        ignored = ignored + _ignore_file(folder)

    def is_left_out(path: str) -> bool:
        verdicts = (patterns.verdict(path) for patterns in reversed(ignored))
        return (
            path.endswith(GENERATED)
            or excluded.verdict(path)
            or next((verdict for verdict in verdicts if verdict is not None), False)
        )

    for entry in entries:
        if entry.is_symlink() and entry.is_dir() and not _leads_elsewhere(entry.path, entered):
            continue
        if entry.is_dir():
            is_foreign = entry.name in NEVER_ENTERED or Path(entry.path, "pyvenv.cfg").exists()
            is_foreign |= entry.name in TEST_DATA and not TESTS.isdisjoint(folder.parts[-2:])
            is_foreign |= entry.name in ONLY_FOR_TESTS
            if manifest := NEVER_ENTERED_BESIDE.get(entry.name):
                is_foreign = is_foreign or (folder / manifest).exists()
            if not is_foreign and not is_left_out(entry.path + "/" * (not entry.is_symlink())):
                yield from _walk(Path(entry.path), is_wanted, excluded, ignored, entered)
        elif is_wanted(entry.name) and _is_source(entry) and not is_left_out(entry.path):
            yield Path(entry.path)


def _is_source(entry: os.DirEntry[str]) -> bool:
    """A link that leads nowhere is kept, so that reading it says so."""
    return entry.is_file() or not Path(entry.path).exists()


def _leads_elsewhere(link: str, entered: list[Path]) -> bool:
    """Whether it is neither within nor above a folder that is read anyway. It is then entered."""
    target = Path(link).resolve()
    if any(target.is_relative_to(root) or root.is_relative_to(target) for root in entered):
        return False
    entered.append(target)
    return True
