"""Has Ray's workers read, render and tokenise a log, and puts their digests in order of time."""

import secrets
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pycontext import _core
from pycontext.analysis import shards
from pycontext.analysis.models import Models
from pycontext.analysis.shards import Ending, Outline, Rank, Shard
from pycontext.errors import InputError
from pycontext.logs.ordering import AFTER_ANY_TIME
from pycontext.logs.scanning import Scanner
from pycontext.settings import Settings

SMALLEST_SHARD = 4 << 20
LARGEST_SHARD = 512 << 20
SHARDS_FOR_A_CORE = 4
RETRIES = 8

_models_of_run: dict[str, Models] = {}


@dataclass(frozen=True)
class _Digest:
    rank: Rank
    """Of its earliest request."""
    time_before: int
    line: int
    offset: int
    reference: Any


def _work(run: str, settings: Settings, label_paths: list[str], own: list[Shard]) -> Iterator[Any]:
    """Each digest follows its outline, so that it can stay in the store until it is due."""
    if run not in _models_of_run:
        _models_of_run.clear()
        _models_of_run[run] = Models(settings, expect_much=True)
    for shard in own:
        for found in shards.digests_of(
            shards.source_of(shard), shard.file, _models_of_run[run], label_paths
        ):
            # Not `yield from`: Ray sends values in, which only a generator takes.
            for part in [found] if isinstance(found, Ending) else found:  # noqa: UP028
                yield part


def _portable(settings: Settings) -> Settings:
    """A worker has another working folder, and one core for each task."""

    def absolute(name: Any) -> Any:
        is_path = name is not None and Path(name).expanduser().exists()
        return Path(name).expanduser().resolve() if is_path else name

    models = {name: absolute(each) for name, each in settings.models.items()}
    paths = {"model": absolute(settings.model), "chat_template": absolute(settings.chat_template)}
    return replace(settings, models=models, jobs=1, **paths)


def _groups(all_shards: list[Shard], size: int) -> Iterator[list[Shard]]:
    """Small files share a task."""
    group: list[Shard] = []
    for shard in all_shards:
        group.append(shard)
        if sum(each.end - each.start for each in group) >= size // 2:
            yield group
            group = []
    yield from [group] * bool(group)


class _Collector:
    """Takes each file's shards in order, and gives their digests their places in it."""

    def __init__(self, scanner: Scanner) -> None:
        self.digests: list[_Digest] = []
        self._scanner = scanner
        self._lines = [1] * len(scanner.sources)
        self._times = [_core.BEFORE_ANY_TIME] * len(scanner.sources)

    def add(self, file: int, start: int, outline: Outline, reference: Any) -> None:
        before = self._times[file]
        places = [
            outline.earliest,
            None if outline.first_offset is None else (before, outline.first_offset),
        ]
        time, offset = min(filter(None, places))
        self.digests.append(
            _Digest((time, file, start + offset), before, self._lines[file], start, reference)
        )
        self._times[file] = before if outline.last_time is None else outline.last_time

    def end(self, file: int, ending: Ending) -> None:
        scanner = self._scanner
        for each in ending.skips.lines:
            scanner.skips.add(each.file, each.line + self._lines[file] - 1, each.reason)
        scanner.skips.count += ending.skips.count - len(ending.skips.lines)
        scanner.unreadable_times += ending.unreadable_times
        scanner.left_out += ending.left_out
        self._lines[file] += ending.lines


def _digests(scanner: Scanner, models: Models) -> list[_Digest]:
    import ray

    sources, labels = scanner.sources, scanner.reading.label_paths
    # The readers in Python count a call once over all files, so those stay here, as pipes do.
    spread = {i: s for i, s in enumerate(sources) if s.address and s.size and not s.convert}
    cores = max(int(ray.cluster_resources().get("CPU", 1)), 1)
    share = sum(each.size or 0 for each in spread.values()) // (cores * SHARDS_FOR_A_CORE)
    size = min(max(share, SMALLEST_SHARD), LARGEST_SHARD)
    groups = list(
        _groups([each for pair in spread.items() for each in shards.shards_of(*pair, size)], size)
    )
    task = ray.remote(num_cpus=1, max_retries=RETRIES, scheduling_strategy="SPREAD")(_work)
    shared = secrets.token_hex(8), _portable(models.settings), labels
    running: list[Any] = [task.remote(*shared, group) for group in groups]
    collector = _Collector(scanner)
    try:
        for file in (each for each in range(len(sources)) if each not in spread):
            for found in shards.digests_of(sources[file], file, models, labels):
                if isinstance(found, Ending):
                    collector.end(file, found)
                else:
                    collector.add(file, 0, found[0], ray.put(found[1]))
        for group, results in zip(groups, running, strict=True):
            for shard in group:
                while not isinstance(outline := ray.get(next(results)), Ending):
                    collector.add(shard.file, shard.start, outline, next(results))
                collector.end(shard.file, outline)
    except BaseException:
        for each in running:
            ray.cancel(each)
        raise
    return collector.digests


def batches(scanner: Scanner, models: Models) -> Generator[_core.Batch, None, None]:
    import ray

    try:
        # The earliest is last, and each is let go of once it is read.
        waiting = sorted(_digests(scanner, models), key=lambda each: each.rank, reverse=True)
        window, count = _core.ReorderWindow(), len(waiting)
        while waiting:
            digest = waiting.pop()
            ray.wait([each.reference for each in waiting[-2:]], timeout=0, fetch_local=True)
            batch = _core.read_digest(
                ray.get(digest.reference), scanner.reading, digest.line, digest.offset
            )
            window.resume(digest.rank[1], digest.time_before)
            window.add(batch)
            for source in scanner.sources:
                source.position = (source.size or 0) * (count - len(waiting)) // count
            until, is_full = waiting[-1].rank if waiting else (AFTER_ANY_TIME, 0, 0), True
            while is_full:
                is_full = window.release_before(until, ready := _core.Batch())
                yield ready
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None)
        if isinstance(cause, InputError):
            raise cause from None
        reason = str(cause or error).strip().rpartition("\n")[2]
        raise InputError(
            f"Ray failed (does every node have this version of pycontext?): {reason}"
        ) from error
