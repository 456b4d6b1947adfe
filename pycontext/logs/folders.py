"""Chooses the logs among a folder's files."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePath

from pycontext.base.errors import InputError
from pycontext.base.files import StrPath

LOG_SUFFIXES = {
    *(".json", ".jsonl", ".ndjson", ".log", ".har", ".traj"),
    *(".csv", ".tsv", ".parquet", ".db", ".sqlite"),
}
ARCHIVE_SUFFIXES = {".gz", ".zst", ".bz2", ".xz"}
COPIES = (*ARCHIVE_SUFFIXES, ".bak", ".old", ".orig")
WRITTEN_BY_COMPARE = "as-logged.jsonl"


def files_below(folder: StrPath, entered: set[str], real: str = "") -> Iterator[os.DirEntry[str]]:
    """Through links too, and each folder once. Hidden ones are left out."""
    entered.add(real := real or _resolved(folder))
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    for entry in (entry for entry in entries if not entry.name.startswith(".")):
        if not _is_folder(entry):
            yield entry
            continue
        inner = _resolved(entry.path) if entry.is_symlink() else f"{real}{entry.name}{os.sep}"
        if inner not in entered and not real.startswith(inner):
            yield from files_below(entry.path.removeprefix("./"), entered, inner)


def _resolved(folder: StrPath) -> str:
    """It ends in a separator. Text is several times as quick as a `Path`."""
    return os.path.realpath(folder).rstrip(os.sep) + os.sep


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112


def is_log(name: str) -> bool:
    """It may have folders in front."""
    return "/." not in f"/{name}" and _are_of_a_log(name.rpartition("/")[2].partition(".")[2])


@lru_cache(256)
def _are_of_a_log(ending: str) -> bool:
    suffixes = {f".{suffix.partition('-')[0]}" for suffix in ending.lower().split(".")}
    # A bundle may hold anything, unless it is named as a log. Opening it then says what to do.
    archives = set() if ".tar" in suffixes else ARCHIVE_SUFFIXES
    return not suffixes.isdisjoint(LOG_SUFFIXES | archives)


def refuse_copies(names: list[str]) -> None:
    """Nothing in a variant's file tells it from a log of real calls."""
    for name in names if len(names) > 1 else ():
        if name.rpartition("/")[2] == WRITTEN_BY_COMPARE:
            raise InputError(
                f"`compare --write` left {name} and its variants here, so calls would count "
                "several times: move those files, or name the logs"
            )


def originals(names: list[str]) -> list[int]:
    """For each file, the place of the one that it is an archive or a backup of, or else its own."""
    if not any(name.endswith(COPIES) for name in names):
        return list(range(len(names)))
    paths = list(map(PurePath, names))
    places = {path.name: place for place, path in enumerate(paths)}
    places |= {str(path): place for place, path in enumerate(paths)}
    return [
        places.get(str(path.with_suffix("")), places.get(path.stem, place))
        if path.suffix in COPIES
        else place
        for place, path in enumerate(paths)
    ]
