"""Follows each log through its rotations, so that every line is read once."""

import math
import os
import re
import sys
import time
import zlib
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath

from pycontext.base.errors import InputError
from pycontext.logs import folders
from pycontext.logs.live.copies import Copies, Copy
from pycontext.logs.live.listing import Changes, Listing, Stamp, stamp_of
from pycontext.logs.live.tail import (
    CHECKED_BYTES,
    HEAD_BYTES,
    LEAST_HEAD,
    File,
    FileTail,
    PipeTail,
    Tail,
    kind_of,
)
from pycontext.logs.sources import URL, Source, find_sources, source_as_it_was

MOST_OPEN = 64
SECONDS_OPEN_WHEN_DELETED = 10
ORIGINALS_TRIED = 16
# A file that starts with so much of another that is still there is taken for its copy.
BYTES_OF_A_COPY = 4 << 20
ROTATION = re.compile(r"(.+?)(?:[-._]\d[-\d_T]*|\.old|\.bak)?(?:\.(?:gz|zst|bz2|xz))?")


def _family(path: str) -> str:
    """What the names that a rotation gives to one log have in common."""
    return re.sub(r"[-_]\d[-\d_T:]*$", "", PurePath(path).name.partition(".")[0])


def _rotated_from(path: str) -> str:
    found = ROTATION.fullmatch(path)
    return found[1] if found else path


class Tails:
    def __init__(self, names: list[str], own_files: set[tuple[int, int]]) -> None:
        """`own_files` are the identities of those that the run itself writes to."""
        if url := next(filter(URL.match, names), None):
            raise InputError(f"--follow needs local files, not {url.partition(':')[0]} URLs")
        paths = {name: Path(name).expanduser() for name in names}
        self.names = names
        self._listing = Listing([name for name in paths if not _is_pipe(name)])
        self._copies = Copies()
        self._own_files = own_files
        self._pipes = {
            name: PipeTail("<stdin>", Copy(self._copies), os.dup(sys.stdin.fileno()))
            if name == "-"
            else PipeTail(name, Copy(self._copies), os.open(path, os.O_RDONLY | os.O_NONBLOCK))
            for name, path in paths.items()
            if _is_pipe(name)
        }
        self._all: dict[FileTail, None] = {}
        self._by_identity: dict[tuple[int, int], FileTail] = {}
        self._by_path: dict[str, FileTail] = {}
        self._open: dict[FileTail, None] = {}
        """The most recently read last."""
        self._families: dict[str, list[FileTail]] = defaultdict(list)
        self._homeless: deque[FileTail] = deque(maxlen=ORIGINALS_TRIED)
        self._copying: dict[FileTail, None] = {}
        self._older: set[int] = set()
        """The checksums of the starts of files that were rotated before the run."""
        self._kinds: dict[str, str] = {}
        self._grown: dict[Tail, None] = {}
        self._displaced: dict[FileTail, str] = {}
        self._is_first = True
        self.moves = 0
        """How often a log has lost its name."""

    @property
    def have_ended(self) -> bool:
        return all(name in self._pipes and self._pipes[name].has_ended for name in self.names)

    def update(self, *, at_once: bool = False, is_last: bool = False) -> list[Tail]:
        """Copies what was appended. Gives the tails that have grown, or cannot be followed."""
        changes = self._listing.look(at_once=at_once or is_last)
        if self._is_first:
            folders.refuse_copies(list(changes))
            self._note_older(changes)
        due = dict.fromkeys([*self._open, *self._take_in(changes)])
        # What may be a copy comes after its original: an archive last, and a short file late.
        new = [tail for tail in due if not tail.copy.size]
        for tail in due:
            if tail.copy.size:
                self._read(tail)
        if not self._is_first:
            new += self._look_beside([tail.path for tail in new if tail.path in changes])
            new.sort(key=_likeliest_original_first)
        for tail in new:
            self._read(tail)
        for pipe in self._pipes.values():
            size = pipe.copy.size
            pipe.read(is_last=is_last)
            self._grown |= {pipe: None} if pipe.copy.size > size else {}
        grown, self._grown, self._is_first = list(self._grown), {}, False
        return grown

    def give_up(self, tail: Tail, kind: str) -> None:
        """Its file is read only at the end, however often it is written anew until then."""
        tail.kind = self._kinds[tail.name] = kind

    def forget(self, tail: FileTail) -> None:
        """For a file that is gone, and was no log."""
        self._drop_file(tail)
        self._all.pop(tail, None)
        self._displaced.pop(tail, None)
        for tails in (self._families[_family(tail.first_name)], self._homeless):
            while tail in tails:
                tails.remove(tail)

    def _take_in(self, changes: Changes) -> list[FileTail]:
        for path, stamp in changes.items():
            tail = self._by_path.get(path)
            if tail and tail.file and (stamp is None or stamp.identity != tail.file.identity):
                self._displace(tail)
        found = []
        for path, stamp in changes.items():
            if stamp and (tail := self._tail_at(path, stamp)):
                found.append(tail)
                if tail.file and not tail.copy.size:  # It may have been seen beside another first.
                    tail.file.stamp, tail.folder = (
                        None,
                        tail.folder or self._listing.folder_of(path),
                    )
        return found

    def _tail_at(self, path: str, stamp: Stamp) -> FileTail | None:
        if stamp.identity in self._own_files:
            return None
        tail = self._by_identity.get(stamp.identity)
        if tail is None or tail.file is None:
            tail = FileTail(File(path, stamp), Copy(self._copies), self._listing.folder_of(path))
            tail.kind = self._kinds.get(path)
            self._all[tail], self._by_identity[stamp.identity] = None, tail
        elif tail.path not in (None, path):
            if (old := stamp_of(tail.path or "")) and old.identity == stamp.identity:
                return tail  # One of the two names is a link.
            self._displace(tail)
        if (other := self._by_path.get(path, tail)) is not tail:
            self._displace(other)
        assert tail.file is not None
        tail.file.path = tail.name = path
        self._by_path[path] = tail
        return tail

    def _displace(self, tail: FileTail) -> None:
        """Its file is no longer under its name."""
        if tail.file and (path := tail.file.path):
            del self._by_path[path]
            tail.file.path, tail.last_path, self._displaced[tail] = None, path, path
            if tail.copy.size and not tail.kind:
                self.moves += 1
                tail.name = f"{tail.first_name} (rotation {self.moves})"
                self._homeless.append(tail)

    def _drop_file(self, tail: FileTail) -> None:
        self._displace(tail)
        if file := tail.file:
            file.close()
            del self._by_identity[file.identity]
        tail.file = None
        self._open.pop(tail, None)
        if tail.kind or not tail.copy.size:
            self._all.pop(tail, None)
            self._copying.pop(tail, None)

    def _read(self, tail: FileTail) -> None:
        if (file := tail.file) is None or tail.kind:
            return
        try:
            stamp = file.open()
        except OSError as error:
            if self._is_first and not isinstance(error, FileNotFoundError):
                raise InputError(f"cannot read {file.path}: {error.strerror}") from error
            return  # It is tried again when it changes, as by a new owner.
        if stamp is None:
            self._open.pop(tail, None)
        elif stamp != file.stamp:
            file.stamp = stamp
            self._keep_open(tail)
            self._read_changed(tail, file, stamp)
        elif tail not in self._open:
            file.close()
        elif file.path is None and _is_long_deleted(file, stamp):
            self._drop_file(tail)

    def _read_changed(self, tail: FileTail, file: File, stamp: Stamp) -> None:
        if not (size := tail.copy.size) and not self._is_new_log(tail, file, stamp):
            return
        is_intact = tail.read(file, stamp)
        if tail.copy.size > size:
            self._grown[tail] = None
            self._families[_family(tail.first_name)] += [tail] * (not size)
        if not is_intact:
            path = file.path
            self._drop_file(tail)
            if path and (successor := self._tail_at(path, stamp)):
                # The lines that the truncation took may be in a copy, which is the older log.
                for other in [*self._look_beside([]), successor]:
                    self._read(other)

    def _keep_open(self, tail: FileTail) -> None:
        self._open.pop(tail, None)
        self._open[tail] = None
        if len(self._open) > MOST_OPEN:
            del self._open[oldest := next(iter(self._open))]
            if oldest.file:
                oldest.file.close()

    def _is_new_log(self, tail: FileTail, file: File, stamp: Stamp) -> bool:
        """Or else its file is too short to tell, or a copy, or takes over from a lost file."""
        head = file.head(stamp, CHECKED_BYTES)
        if len(head) < CHECKED_BYTES and len(head.strip()) < LEAST_HEAD and not kind_of(head):
            return False
        covers = self._listing.covers
        is_covered = bool(tail.folder) or covers(tail.name) or covers(tail.first_name)
        if kind := kind_of(head):
            self.give_up(tail, kind)
            self._grown |= {tail: None} if is_covered else {}
            return False
        if (old := tail.original) and old.name == tail.name:
            self.moves += 1
            old.name = f"{old.first_name} (rotation {self.moves})"
        tail.original = None
        self._copying.pop(tail, None)
        family = self._families[_family(tail.name)][-ORIGINALS_TRIED:]
        tried = [] if self._is_first else [*reversed(self._homeless), *reversed(family)]
        for other in dict.fromkeys(tried):
            is_alike = other.head.startswith(head[:HEAD_BYTES]) or head.startswith(other.head)
            if is_alike and not other.kind and self._is_copy(tail, file, stamp, other):
                return False
        is_older = zlib.crc32(head) in self._older
        return is_covered or (covers(_rotated_from(tail.name)) and not is_older)

    def _is_copy(self, tail: FileTail, file: File, stamp: Stamp, other: FileTail) -> bool:
        if other.file and (now := stamp_of(other.path or "")) and now != other.file.stamp:
            self._read(other)  # The copy may have been made since it was last read.
        if tail.file is None or tail.original or tail.copy.size or file.open() is None:
            return True  # That has settled it.
        excess = other.excess_of(file, stamp, BYTES_OF_A_COPY if other.path else math.inf)
        if excess is None or (excess > 0 and other.path):
            return False
        if other.path or excess < 0 or file.path is None:
            tail.original, self._copying[tail] = other, None
            other.name = other.path or file.path or other.name
            return True
        self._drop_file(other)
        other.file, tail.file, other.name = file, None, file.path
        self._by_identity[file.identity] = self._by_path[file.path] = other
        del self._all[tail]
        self._open.pop(tail, None)
        self._keep_open(other)
        if excess > 0:
            self._read_changed(other, file, stamp)
        return True

    def _look_beside(self, new_paths: list[str | None]) -> list[FileTail]:
        """For where the logs that lost their names are now, and any that came and went unseen."""
        displaced, self._displaced = self._displaced, {}
        lost = {tail.file.identity[1] for tail in displaced if tail.file and not tail.path}
        paths = [path for path in new_paths if path and not self._listing.folder_of(path)]
        paths += displaced.values()
        families, found = set(map(_family, paths)), []
        for tail in self._copying:
            if tail.original in displaced and tail.file:
                tail.file.stamp = None
                found.append(tail)
        for folder in {Path(path).parent for path in paths}:
            with suppress(OSError):
                for entry in list(os.scandir(folder)):
                    if (path := str(folder / entry.name)) in self._by_path:
                        continue
                    is_kin = entry.inode() in lost or _family(path) in families
                    if is_kin and (stamp := stamp_of(path)):
                        self._listing.add(path, stamp)
                        found += filter(None, [self._tail_at(path, stamp)])
        for tail in displaced:
            if tail.file and tail.file.descriptor is None and not tail.path and not tail.copy.size:
                self._drop_file(tail)
        return sorted(found, key=_likeliest_original_first)

    def _note_older(self, changes: Changes) -> None:
        named = (path for path in changes if not self._listing.folder_of(path))
        for folder in {Path(path).parent for path in named}:
            with suppress(OSError):
                for path in map(str, folder.iterdir()):
                    is_older = path not in changes and _rotated_from(path) in changes
                    if is_older and (stamp := stamp_of(path)):
                        with suppress(OSError):
                            if (file := File(path, stamp)).open():
                                self._older.add(zlib.crc32(file.head(stamp, CHECKED_BYTES)))
                            file.close()

    def order(self, passed_over: list[str]) -> dict[str, int]:
        """The place that a plain run gives to each file."""
        names: list[str] = []
        for name in self.names:
            with suppress(InputError):  # It is empty, or gone.
                found = (
                    [self._pipes[name]] if name in self._pipes else find_sources(name, passed_over)
                )
                names += [source.name for source in found]
        return {name: place for place, name in enumerate(dict.fromkeys(names))}

    def sources(self, order: dict[str, int]) -> list[Source]:
        """All that was read, for a plain run. A rotated log comes before the one that followed."""
        ranked = []
        tails: list[Tail] = [*self._pipes.values(), *self._all]
        for tail in tails:
            if source := self._source_of(tail, is_listed=tail.name in order):
                names = tail.name, tail.first_name, _rotated_from(tail.first_name)
                place = next((order[name] for name in names if name in order), len(order))
                age = tail.modified if isinstance(tail, FileTail) else 0
                source = replace(source, is_from_folder=bool(tail.folder), folder=tail.folder)
                ranked.append(((place, tail.name in order, age), source))
        return [source for _, source in sorted(ranked, key=lambda pair: pair[0])]

    def _source_of(self, tail: Tail, *, is_listed: bool) -> Source | None:
        kept = Source(tail.name, partial(tail.copy.open, tail.copy.size))
        if not isinstance(tail, FileTail):
            return kept
        file, stamp = tail.file, stamp_of(tail.path or "")
        if tail.kind or not tail.copy.size:
            stands_for_other = tail.original and not tail.original.path
            is_read = stamp and is_listed and not stands_for_other
            return source_as_it_was(tail.name, stamp.size) if stamp and is_read else None
        if not tail.path and ((tail.folder and not tail.is_log) or self._is_superseded(tail)):
            return None
        if file and stamp:
            return source_as_it_was(tail.name, stamp.size if file.is_archive else tail.copy.size)
        return kept

    def _is_superseded(self, tail: FileTail) -> bool:
        """By a longer draft of it, which was seen under another name before it took its place."""
        draft = self._by_path.get(tail.last_path)
        if draft is None or draft.first_name == draft.name:
            return False
        longer = draft.copy.open(draft.copy.size)
        own = tail.copy.chunks(0, tail.copy.size)
        return all(chunk == longer.read(len(chunk)) for chunk in own)

    @property
    def has_cut_archive(self) -> bool:
        return any(tail.file and tail.file.is_cut for tail in self._all)

    def close(self) -> None:
        self._listing.close()
        for tail in self._all:
            if tail.file:
                tail.file.close()
        while self._pipes:
            os.close(self._pipes.popitem()[1].descriptor)
        self._copies.close()


def _is_pipe(name: str) -> bool:
    path = Path(name).expanduser()
    return name == "-" or (path.exists() and not path.is_file() and not path.is_dir())


def _is_long_deleted(file: File, stamp: Stamp) -> bool:
    """Its writer may go on for a moment. After that, to keep it open would only fill the disk."""
    is_deleted = file.descriptor is not None and not os.fstat(file.descriptor).st_nlink
    return is_deleted and time.time() - stamp.changed / 1e9 > SECONDS_OPEN_WHEN_DELETED


def _likeliest_original_first(tail: FileTail) -> tuple[bool, int, int]:
    stamp = stamp_of(tail.name)
    is_archive = PurePath(tail.name).suffix in folders.ARCHIVE_SUFFIXES
    return is_archive, -stamp.size if stamp else 0, len(tail.name)
