"""Finds which of the named files, and of those in the named folders, have changed."""

import glob
import os
import queue
import stat
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePath
from typing import NamedTuple

from pycontext.base.errors import InputError
from pycontext.logs import folders

# The pause after a look at every file is so many times as long as the look took, within a limit.
PAUSE_FOR_COST = 200
LONGEST_PAUSE = 1.0
# Where the system tells of changes, such a look only makes sure.
PAUSE_FOR_COST_IF_TOLD = 1000
COARSEST_CLOCK = 2 * 10**9


class Stamp(NamedTuple):
    identity: tuple[int, int]
    size: int
    modified: int
    changed: int


Changes = dict[str, Stamp | None]
"""None for a file that is gone."""


_shared_path = lru_cache(1024)(Path)


def stamp_of(file: str | int) -> Stamp | None:
    try:
        found = os.stat(file)  # noqa: PTH116
    except OSError:
        return None
    if not stat.S_ISREG(found.st_mode):
        return None
    return Stamp((found.st_dev, found.st_ino), found.st_size, found.st_mtime_ns, found.st_ctime_ns)


class _Files:
    """Some files as they last were."""

    def __init__(self) -> None:
        self.stamps: dict[str, Stamp] = {}
        self._due = self._cost = 0.0

    def look(self, *, at_once: bool) -> Changes:
        if not at_once and time.monotonic() < self._due:
            return {}
        is_first, began = not self._due, time.thread_time()
        changes = self._check(dict.fromkeys([*self.stamps, *self._find()]))
        self._cost = 0 if is_first else time.thread_time() - began
        self._due = time.monotonic() + self._pause()
        return changes

    def _find(self) -> Iterable[str]:
        raise NotImplementedError

    def _pause(self) -> float:
        return min(PAUSE_FOR_COST * self._cost, LONGEST_PAUSE)

    def _check(self, paths: Iterable[str]) -> Changes:
        changes: Changes = {}
        for path in paths:
            if (stamp := stamp_of(path)) != self.stamps.get(path):
                changes[path] = stamp
                if stamp is None:
                    del self.stamps[path]
                else:
                    self.stamps[path] = stamp
        return changes


class _Notices:
    """The paths that the system says have changed below some folders."""

    def __init__(self, roots: list[str]) -> None:
        self.roots = roots
        self.is_working = False
        self.paths: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        """None comes once, when the system has begun to watch."""
        self.stop = threading.Event()
        self.thread = threading.Thread(target=self._listen, daemon=True)
        self.thread.start()

    def _listen(self) -> None:
        import watchfiles

        names = {Path(root).resolve(): root for root in self.roots if Path(root).is_dir()}
        # The system's limit on watches may be reached. Then every file is looked at, as before.
        with suppress(OSError, RuntimeError):
            for changes in watchfiles.watch(
                *names,
                watch_filter=None,
                stop_event=self.stop,
                debounce=200,
                step=100,
                rust_timeout=1000,
                yield_on_timeout=True,
            ):
                if not self.is_working:
                    self.is_working = True
                    self.paths.put(None)
                for path in {Path(path) for _, path in changes}:
                    for root in names.keys() & path.parents:
                        self.paths.put(str(names[root] / path.relative_to(root)))
        self.is_working = False
        self.paths.put(None)


class _Folders(_Files):
    def __init__(self) -> None:
        super().__init__()
        self.roots: list[str] = []
        self._listed_at: dict[str, int | None] = {}
        """Each folder's time of change when it was listed, unless that was too fresh to trust."""
        self._entered: dict[Path, str] = {}
        self._notices: _Notices | None = None

    def look(self, *, at_once: bool) -> Changes:
        told: set[str | None] = set()
        while self._notices and not self._notices.paths.empty():
            told.add(self._notices.paths.get())
        if any(path is None or path in self._listed_at for path in told):
            self._due = min(self._due, time.monotonic())
        changes = super().look(at_once=at_once)
        paths = {path for path in told if path}
        parents = {str(PurePath(path).parent) for path in paths - self.stamps.keys()}
        new = [path for folder in parents & self._listed_at.keys() for path in self._list(folder)]
        if self._notices and self._notices.roots != self.roots:  # A glob matches another folder.
            self.close()
        if self._notices is None and PAUSE_FOR_COST * self._cost > LONGEST_PAUSE:
            self._notices = _Notices(list(self.roots))
        return changes | self._check([*(paths & self.stamps.keys()), *new])

    def _pause(self) -> float:
        is_told = self._notices and self._notices.is_working
        return PAUSE_FOR_COST_IF_TOLD * self._cost if is_told else super()._pause()

    def _find(self) -> Iterable[str]:
        known = dict.fromkeys([*self.roots, *self._listed_at])
        return [path for folder in known for path in self._list(folder)]

    def _list(self, folder: str) -> list[str]:
        """Its new logs, and those of its new folders, by the rules of `folders.files_below`."""
        try:
            changed = os.stat(folder).st_mtime_ns  # noqa: PTH116
            if changed == self._listed_at.get(folder):
                return []
            is_fresh = abs(time.time_ns() - changed) < COARSEST_CLOCK
            entries = sorted((entry.name, entry.is_dir()) for entry in os.scandir(folder))
        except OSError:
            self._listed_at.pop(folder, None)
            return []
        self._listed_at[folder] = None if is_fresh else changed
        own, found = Path(folder).resolve(), []
        self._entered[own] = folder
        start = "" if folder == "." else folder.rstrip(os.sep) + os.sep
        for name, is_folder in entries:
            if name.startswith(".") or (path := start + name) in self.stamps:
                continue
            if not is_folder:
                found += [path] * folders.is_log(name)
            elif path not in self._listed_at:
                target = Path(path).resolve()
                if self._entered.get(target) not in self._listed_at and target not in own.parents:
                    found += self._list(path)
        return found

    def close(self) -> None:
        if self._notices:
            self._notices.stop.set()
            self._notices.thread.join()
        self._notices, self._due = None, min(self._due, time.monotonic())


class _Patterns(_Files):
    """Files that were named, or that a glob matches."""

    def __init__(self, below: _Folders) -> None:
        super().__init__()
        self.files: list[str] = []
        self.globs: list[str] = []
        self.named: set[str] = set()
        self._below = below

    def _find(self) -> Iterable[str]:
        found = list(self.files)
        for pattern in self.globs:
            matches = sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
            files = [match for match in matches if match in self.stamps or stamp_of(match)]
            found += files
            if not files:
                self._below.roots += [m for m in matches if m not in self._below.roots]
        self.named.update(found)
        return found


class Listing:
    def __init__(self, names: list[str]) -> None:
        """A glob need match nothing yet, and a folder may be empty."""
        self._folders = _Folders()
        self._patterns = _Patterns(self._folders)
        for name in names:
            path = Path(name).expanduser()
            fixed = next((up for up in path.parents if not glob.has_magic(str(up))), path)
            if path.is_dir():
                self._folders.roots.append(str(path))
            elif path.exists():
                self._patterns.files.append(str(path))
            elif glob.has_magic(name) and fixed.is_dir():
                self._patterns.globs.append(str(path))
            else:
                raise InputError(f"no such file: {name}")

    def look(self, *, at_once: bool) -> Changes:
        """Without `at_once`, it takes little time and may be a second late."""
        return self._patterns.look(at_once=at_once) | self._folders.look(at_once=at_once)

    def add(self, path: str, stamp: Stamp) -> None:
        """For a rotated file that no name covers, while it lasts."""
        if path not in self._folders.stamps:
            self._patterns.stamps.setdefault(path, stamp)

    def covers(self, path: str) -> bool:
        return path in self._patterns.named or path in self._folders.stamps

    def folder_of(self, path: str) -> Path | None:
        """The named one that it was found in."""
        roots = map(_shared_path, self._folders.roots if path in self._folders.stamps else ())
        return next((root for root in roots if Path(path).is_relative_to(root)), None)

    def close(self) -> None:
        self._folders.close()
