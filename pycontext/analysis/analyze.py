"""The pass over a log."""

import json
import os
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TextIO, Unpack

from pycontext import _core
from pycontext.analysis.notes import notes_for
from pycontext.analysis.pipeline import run_ahead
from pycontext.analysis.result import Analysis, Break, Cache, Example, Misses, Reported, Tokens
from pycontext.errors import InputError
from pycontext.files import StrPath, replacing
from pycontext.logs.ordering import Merge, OutOfOrderError, sorted_batches
from pycontext.logs.scanning import SKIPPED_LINES_KEPT, Scanner, Skips
from pycontext.logs.sources import Logs, Source, find_sources
from pycontext.settings import Options, Settings, seconds
from pycontext.tokens.counters import Counters

Progress = Callable[[int, int | None], None]
"""Gets the bytes read so far, and their total if it is known."""

LARGE_LOG_BYTES = 32 << 20
UNKNOWN_FIX = "Keep this text the same from call to call, or move what changes behind the history."


def analyze(
    logs: Logs,
    *,
    per_request: StrPath | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Analysis:
    """Counts a log's tokens, replays it through a prefix cache, and finds what broke the cache.

    `logs` are files, folders, globs or "-", or else the requests themselves as dicts.

    >>> analyze("requests.jsonl", model="Qwen/Qwen3-4B").cache.hit_rate
    """
    settings = Settings(**options)
    sources = find_sources(logs)
    if per_request is not None and any(_is_same_file(s.name, per_request) for s in sources):
        raise InputError(f"{per_request} is one of the logs, and will not be overwritten")
    is_large = sum(source.size or 0 for source in sources) > LARGE_LOG_BYTES
    counters = Counters(settings, expect_much=is_large)

    def run(*, sort: bool) -> Analysis:
        with ExitStack() as stack:
            rows = None if per_request is None else stack.enter_context(replacing(per_request))
            return _Pass(sources, settings, counters).run(sort, rows, progress)

    try:
        return run(sort=False)
    except OutOfOrderError:
        pass  # Outside the handler, the first pass's memory is freed.
    return run(sort=True)


def _is_same_file(name: str, other: StrPath) -> bool:
    return Path(name).is_file() and Path(other).is_file() and Path(name).samefile(other)


class _Pass:
    def __init__(self, sources: list[Source], settings: Settings, counters: Counters) -> None:
        self._sources = sources
        self._settings = settings
        self._counters = counters
        self._scanner = Scanner(sources, settings.memory // 2)
        window = seconds("reorder-window", settings.reorder_window)
        self._merge = Merge(self._scanner, window, settings.memory)
        self._analysis = _core.Analysis(settings.block_size, settings.memory)
        self._rejected = Skips()

    def run(self, sort: bool, rows: TextIO | None, progress: Progress | None) -> Analysis:
        sizes = [source.size for source in self._sources]
        total = None if None in sizes else sum(filter(None, sizes))
        batches = sorted_batches(self._scanner) if sort else self._merge.batches()
        if (self._settings.jobs or os.cpu_count() or 1) > 1:
            counted = run_ahead(self._count(run_ahead(batches)))
        else:
            counted = self._count(batches)
        with closing(counted):
            for calls in counted:
                for row in self._analysis.add(calls, rows is not None):
                    print(json.dumps(self._row(row)), file=rows)
                for skipped in calls.skipped:
                    name = self._sources[skipped.location.file].name
                    self._rejected.add(name, skipped.location.line, skipped.reason)
                if progress is not None:
                    progress(sum(source.position for source in self._sources), total)
        return self._result()

    def _count(
        self, batches: Generator[_core.Batch, None, None]
    ) -> Generator[_core.CallBatch, None, None]:
        counter = _core.CallCounter(self._counters.for_model)
        with closing(batches):
            yield from map(counter.count, batches)

    def _row(self, row: _core.Row) -> dict[str, object]:
        return {
            "schema": 1,
            "file": self._sources[row.location.file].name,
            "line": row.location.line,
            "exact": row.is_exact,
            **vars(Tokens.from_buckets(row.ledger.buckets)),
            "hit_tokens": row.ledger.hit,
            "lost_tokens": Misses(*row.ledger.misses).break_,
            "cause": None if row.break_path is None else "unknown",
            "path": row.break_path,
        }

    def _result(self) -> Analysis:
        totals = self._analysis.totals
        skipped = self._scanner.skips.count + self._rejected.count
        order = {source.name: index for index, source in enumerate(self._sources)}
        lines = self._scanner.skips.lines + self._rejected.lines
        lines.sort(key=lambda each: (order[each.file], each.line))
        if totals.requests == 0:
            where = self._sources[0].name if len(self._sources) == 1 else "the logs"
            if not lines:
                raise InputError(f"no request in {where}: it is empty")
            first = f"{lines[0].file}, line {lines[0].line}: {lines[0].reason}"
            raise InputError(f"no usable request in {where} ({skipped:,} skipped). {first}")
        tokens = Tokens.from_buckets(totals.ledger.buckets)
        hit = totals.ledger.hit
        breaks = [self._break(group) for group in self._analysis.breaks.values()]
        return Analysis(
            requests=totals.requests,
            skipped=skipped,
            exact=totals.remarks.estimated == 0 and self._merge.late == 0,
            tokens=tokens,
            cache=Cache(
                name="vllm",
                block_size=self._settings.block_size,
                hit_tokens=hit,
                hit_rate=hit / max(tokens.total, 1),
                is_floor=totals.remarks.output_unknown > 0,
            ),
            misses=Misses(*totals.ledger.misses),
            breaks=sorted(breaks, key=lambda each: -each.lost_tokens),
            reported=_reported(totals.reported),
            notes=notes_for(
                totals.remarks,
                late=self._merge.late,
                unreadable_times=self._scanner.unreadable_times,
            ),
            skipped_lines=lines[:SKIPPED_LINES_KEPT],
        )

    def _break(self, group: _core.BreakGroup) -> Break:
        rewritten = group.rewritten
        excerpt = group.excerpt if rewritten is None else self._counters.compare_prompts(*rewritten)
        example = Example(
            file=self._sources[group.location.file].name,
            line=group.location.line,
            previous_file=self._sources[group.previous_location.file].name,
            previous_line=group.previous_location.line,
            offset=group.excerpt.offset,
            before=excerpt.before,
            after=excerpt.after,
            lead=excerpt.lead,
        )
        return Break("unknown", group.path, group.requests, group.lost_tokens, UNKNOWN_FIX, example)


def _reported(usage: _core.Reported) -> Reported | None:
    if usage.requests == 0:
        return None
    if usage.requests_with_cached == 0:
        return Reported(usage.requests, usage.prompt_tokens, None, None)
    rate = usage.cached_tokens / usage.prompt_tokens_with_cached
    return Reported(usage.requests, usage.prompt_tokens, usage.cached_tokens, rate)
