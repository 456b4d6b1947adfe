"""What a pass left out of the logs, and whether that is too much."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

from pycontext import _core
from pycontext.base.masking import masked
from pycontext.logs.sources import Source

SKIPPED_LINES_KEPT = 1000
MOST_LINES_KEPT = 100_000
SIGNS_OF_A_CUT = ("cut short", "ends inside", "the rest is unreadable")
BAD_JSON = re.compile(r"^a string has|^nested deeper|or malformed$|not UTF-8$")


@dataclass(frozen=True)
class SkippedLine:
    file: str
    line: int
    reason: str


@dataclass
class Skips:
    """Counts every line that was left out, and keeps the first."""

    count: int = 0
    lines: list[SkippedLine] = field(default_factory=list)
    cut_files: set[str] = field(default_factory=set)
    broken_at_start: set[str] = field(default_factory=set)
    """The files with bad JSON on their first line."""
    _by_file: Counter[str] = field(default_factory=Counter)

    def add(self, file: str, line: int, reason: str) -> None:
        self.count += 1
        self._by_file[file] += 1
        if any(sign in reason for sign in SIGNS_OF_A_CUT):
            self.cut_files.add(file)
        if line == 1 and BAD_JSON.search(reason):
            self.broken_at_start.add(file)
        # Which are kept must not depend on the order in which the files are read.
        if self._by_file[file] <= SKIPPED_LINES_KEPT and len(self.lines) < MOST_LINES_KEPT:
            self.lines.append(SkippedLine(file, line, reason))


@dataclass
class Tally:
    skips: Skips = field(default_factory=Skips)
    counts: Counter[str] = field(default_factory=Counter)
    """Of all `records`, of each kind that was left out, and of an archive's `lost_bytes`."""
    unreadable_time: SkippedLine | None = None
    """The first. In place of a reason it has the field and its value."""

    def add(self, file: str, batch: _core.Batch) -> None:
        counts = self.counts
        counts["records"] += batch.records
        if batch.is_clean:
            return
        for line in batch.skipped:
            self.skips.add(file, line.location.line, line.reason)
        counts["left_out"] += batch.left_out
        counts["failed"] += batch.failed
        counts["summaries"] += batch.summaries
        counts["unreadable_times"] += batch.unreadable_times
        if batch.unreadable_times and self.unreadable_time is None:
            location, key, value = batch.unreadable_time
            self.unreadable_time = SkippedLine(
                file, location.line, f"{key} is {masked(value)[:100]}"
            )

    def add_damage(self, source: Source, line: int, error: Exception) -> None:
        self.skips.add(source.name, line, f"the rest is unreadable: {error}")
        self.counts["lost_bytes"] += max((source.size or 0) - source.position, 0)

    def add_rest_of_line(self, source: Source, records: int) -> None:
        """Bad JSON takes the rest of its line with it, and a whole array may be on one line."""
        if source.name not in self.skips.broken_at_start:
            return
        with suppress(Exception), source.open() as stream:  # The pass reports any damage.
            line = stream.plain.readline(_core.MAX_RECORD_BYTES)
            if start := re.match(rb'[^{]{0,9}(\{ ?"[^"]+")', line):
                held = 1 + len(re.findall(rb"\},? ?" + re.escape(start[1]), line))
                self.counts.update(dict.fromkeys(("records", "swallowed"), max(held - records, 0)))

    def merge(self, later: Self, lines_before: int) -> None:
        for skipped in later.skips.lines:
            self.skips.add(skipped.file, skipped.line + lines_before, skipped.reason)
        self.skips.count += later.skips.count - len(later.skips.lines)
        self.counts += later.counts
        if self.unreadable_time is None and (time := later.unreadable_time):
            self.unreadable_time = replace(time, line=time.line + lines_before)

    def unread_share(self, size: int | None) -> float:
        """A file that was still being written has one cut record, which does not count."""
        unread = self.skips.count - len(self.skips.cut_files) - self.counts["without_prompt"]
        by_records = (unread + self.counts["swallowed"]) / max(self.counts["records"], 1)
        return min(max(by_records, self.counts["lost_bytes"] / (size or 1)), 1)
