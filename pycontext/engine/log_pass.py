"""The one pass that every command drives: requests, then any policy, tokens, and a consumer."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Generic, TypeVar

from pycontext import _core
from pycontext.base import units
from pycontext.base.errors import InputError
from pycontext.base.formatting import counted
from pycontext.caches.rules import Rules
from pycontext.engine.log_input import LogInput, weight_of
from pycontext.engine.notes import notes_for
from pycontext.engine.pipeline import Pipeline
from pycontext.findings.notes import Limit, Note
from pycontext.logs.formats.wrapper import Wrapper
from pycontext.logs.opening import options_to_try
from pycontext.logs.tally import SKIPPED_LINES_KEPT, SkippedLine, Skips

T = TypeVar("T")

BATCHES_IN_FLIGHT = 5
# What comparing two prompts may take: the earlier one read back, an index of it, and both texts.
BYTES_PER_TOKEN = 32
COPIES_OF_TEXT = 3
LONGEST_REASON = 200


class Branch(Generic[T]):
    """One use of a pass's requests. `compare` has a branch for each variant, the others one."""

    def __init__(self, log: LogInput) -> None:
        self.log = log
        self.models = log.models
        self.rejected = Skips()

    def policy(self, fed: Any) -> _core.Batch:
        """The stage before counting. It makes this branch's requests of what the pass was fed."""
        batch: _core.Batch = fed
        return batch

    def look_ahead(self, calls: _core.CallBatch) -> None:
        """The stage before `add`, on a thread of its own."""

    def add(self, calls: _core.CallBatch) -> None:
        raise NotImplementedError

    def snapshot(self) -> T:
        """The result for the calls that were added so far."""
        raise NotImplementedError

    def run(self) -> T:
        """Takes the whole log through a pass of its own."""
        with closing(Pass(self.log, [self])) as log_pass, closing(self.log.batches()) as batches:
            for batch in batches:
                log_pass.feed(batch, weight_of(batch))
                self.log.show_progress()
            return log_pass.snapshot()[0]

    def reject(self, lines: Iterable[_core.Skipped]) -> None:
        for line in lines:
            self.rejected.add(self.log.file_of(line.location), line.location.line, line.reason)

    @property
    def skipped(self) -> int:
        return self.log.scanner.tally.skips.count + self.rejected.count

    @property
    def skipped_lines(self) -> list[SkippedLine]:
        scanner = self.log.scanner
        order = {source.name: index for index, source in enumerate(scanner.sources)}
        lines = scanner.tally.skips.lines + self.rejected.lines
        lines.sort(key=lambda line: (order[line.file], line.line))
        # A reason can quote the record, so it is masked before it is cut.
        return [
            replace(line, reason=self.models.masker.text(line.reason)[:LONGEST_REASON])
            for line in lines[:SKIPPED_LINES_KEPT]
        ]

    def notes(
        self,
        found: _core.Notes,
        caches: Iterable[tuple[Rules, int]],
        others: Mapping[Limit, int],
        *,
        has_capacity: bool,
    ) -> tuple[list[Note], bool]:
        """Also whether the result is exact. `caches` come with their numbers of requests.

        It refuses a result that rests on times that are unclear.
        """
        scanner, counts, run = self.log.scanner, Counter(others), self.log.scanner.logs[0].run
        counts[Limit.UNREADABLE_TIMES] = scanner.tally.counts["unreadable_times"]
        counts[Limit.LEFT_OUT] = scanner.tally.counts["left_out"]
        names = {Limit.PASSED_OVER: run.passed_over, Limit.GUESSED_ENCODING: run.guessed_encodings}
        may_expire = 0
        has_grown = any(source.has_grown for source in scanner.sources)
        is_expanded = all(log.reader and log.reader.makes_up_requests for log in scanner.logs)
        for rules, requests in caches:
            counts[Limit.EXPANDED] += requests * is_expanded
            counts[Limit.GROWN] += requests * has_grown
            counts[Limit.UPPER_BOUND] += requests * rules.flag("is_upper_bound")
            counts[Limit.ASSUMED_RULES] += requests * rules.flag("assumed")
            is_unknown = rules.architecture is not None and not rules.architecture.is_known
            counts[Limit.UNKNOWN_ARCHITECTURE] += requests * is_unknown
            counts[Limit.STEP_DEPENDENT] += requests * rules.may_vary
            counts[Limit.CAPACITY_IGNORED] += requests * (has_capacity and not rules.is_engine)
            counts.update({limit: requests for limit, listed in names.items() if listed})
            may_expire += requests * rules.has_lifetime
        counts[Limit.UNDATED] = self.log.undated
        if may_expire:
            self.require_times(may_expire - found.requests["incomplete"])
        notes, is_exact = notes_for(found, counts, names)
        return notes + self._gaps(), is_exact

    def _gaps(self) -> list[Note]:
        notes, gaps = [], sorted(self.log.scanner.logs[0].run.gaps.values())
        for reason in sorted({gap.reason for gap in gaps}):
            first, *others = dict.fromkeys(gap.file for gap in gaps if gap.reason == reason)
            calls = sum(gap.calls for gap in gaps if gap.reason == reason)
            where = first + f", like {counted(len(others), 'other file')}," * bool(others)
            notes.append(Limit.UNCOUNTED.note(calls, counted(calls, "call"), f"{where} {reason}"))
        return notes

    def require_times(self, requests: int, what: str = "expiry") -> None:
        """For that many requests, whose hits depend on expiry or on the like."""
        if requests > 1 and (first := self.log.scanner.tally.unreadable_time):
            field, _, value = first.reason.partition(" is ")
            log = next(log for log in self.log.scanner.logs if log.source.name == first.file)
            named = f"--time-field '{field}' " * (
                log.reader is None or issubclass(log.reader, Wrapper)
            )
            raise InputError(
                f"{first.file}, line {first.line}: {field} is {value}, which names no single "
                f"moment, and {what} decides the result. Give its pattern, as in "
                f"{named}--time-format '%d/%m/%Y %H:%M:%S'"
            )

    def require_most_of_log(self) -> None:
        self.require_times(2 * self.log.calendar.is_bounded, "the range of time")
        allowed = units.share("max-skipped", self.models.settings.max_skipped)
        if (share := self.log.unread_share) > allowed:
            raise InputError(
                f"{share:.0%} of the records cannot be read; to go on without them, give "
                f"--max-skipped {math.ceil(share * 100)}%. {self._first_skipped()}"
            )

    def _first_skipped(self) -> str:
        first = self.skipped_lines[0]
        advice = options_to_try(self.log.scanner.logs, first)
        return f"{first.file}, line {first.line}: {first.reason}{advice}"

    def nothing_usable(self) -> InputError:
        log, scanner = self.log, self.log.scanner
        if log.earlier or log.later:
            outside = f"{log.earlier:,} are earlier, and {log.later:,} later"
            return InputError(f"no request is in that range of time: {outside}")
        if log.undated:
            return InputError("--since and --until need a log with times; see --time-field")
        where = scanner.sources[0].name if len(scanner.sources) == 1 else "the logs"
        if gaps := self._gaps():
            return InputError(". ".join(gap.message for gap in gaps))
        if not self.skipped and (scanner.tally.counts["left_out"] or scanner.logs[0].reader):
            return InputError(f"no request in {where}: it has no answered call to a model's API")
        if not self.skipped:
            return InputError(f"no request in {where}: it is empty")
        skipped = f"{self.skipped:,} skipped"
        return InputError(f"no usable request in {where} ({skipped}). {self._first_skipped()}")


class Pass(Generic[T]):
    """Each stage has a thread. A branch's policy and `add` run on the one that feeds it."""

    def __init__(self, log: LogInput, branches: Sequence[Branch[T]]) -> None:
        self._counters = {branch: log.models.call_counter() for branch in branches}
        self._pipeline = Pipeline(
            lambda pair: (pair[0], self._counters[pair[0]].render(pair[1])),
            lambda pair: (pair[0], pair[1].encode()),
            lambda pair: self._look_ahead(*pair),
            is_threaded=log.models.settings.threads > 1,
        )
        self._in_flight: deque[tuple[Branch[T], int]] = deque()
        self._most_tokens = self._most_weight = 0
        self._guard = log.guard
        self._requests: Counter[Branch[T]] = Counter()

    def feed(self, requests: object, weight: int = 0) -> None:
        """They must come in order of time. It waits while too many are still being counted."""
        for branch in self._counters:
            if weight > self._guard.large_bytes:
                self.flush()
                self._most_weight = max(self._most_weight, weight)
                self._guard.make_room(COPIES_OF_TEXT * weight)
            self._pipeline.put((branch, branch.policy(requests)))
            self._in_flight.append((branch, weight))
            while (
                len(self._in_flight) > BATCHES_IN_FLIGHT
                or sum(size for _, size in self._in_flight) > self._guard.large_bytes
                or self._pipeline.has_result
            ):
                self._finish_oldest()

    def flush(self) -> None:
        """Waits until the branches have all that was fed."""
        while self._in_flight:
            self._finish_oldest()

    def snapshot(self) -> list[T]:
        """Each branch's result for all that was fed. More may be fed afterwards."""
        self.flush()
        for branch in self._counters:
            if self._requests[branch]:  # Or else there is more to say.
                branch.require_most_of_log()
        return [branch.snapshot() for branch in self._counters]

    def close(self) -> None:
        self._pipeline.close()

    def _look_ahead(self, branch: Branch[T], calls: _core.CallBatch) -> _core.CallBatch:
        # Any earlier prompt may be the one that these are compared with.
        self._most_tokens = max(self._most_tokens, calls.most_tokens)
        self._guard.make_room(
            BYTES_PER_TOKEN * self._most_tokens + COPIES_OF_TEXT * self._most_weight
        )
        branch.look_ahead(calls)
        return calls

    def _finish_oldest(self) -> None:
        calls, (branch, _) = self._pipeline.get(), self._in_flight.popleft()
        branch.reject(calls.skipped)
        self._requests[branch] += len(calls)
        with self._guard.watching(self._requests[branch]):
            branch.add(calls)
