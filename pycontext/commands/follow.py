"""The analysis of logs that are still being written."""

import os
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from typing import Self, Unpack

from pycontext import _core
from pycontext.base.errors import InputError
from pycontext.base.files import StrPath
from pycontext.base.formatting import iso_time
from pycontext.base.masking import Masker
from pycontext.base.settings import Settings
from pycontext.caches.models import Models
from pycontext.commands.analyze import AnalyzeOptions, Task
from pycontext.commands.events import BreakEvent, ColdCallEvent, Event, Notice, Ready
from pycontext.engine.live_input import LiveInput
from pycontext.engine.log_input import LARGE_LOG_BYTES, Progress, weight_of
from pycontext.engine.log_pass import LONGEST_REASON, Pass
from pycontext.logs import formats
from pycontext.logs.formats import reader
from pycontext.logs.live.admission import Admission
from pycontext.logs.live.listing import stamp_of
from pycontext.logs.live.tail import Tail
from pycontext.logs.live.tails import Tails
from pycontext.logs.opening import check_format, open_found
from pycontext.logs.recognition import RECORDS_SEEN
from pycontext.sections.breaks import breaks_of
from pycontext.sections.cold_calls import cold_call
from pycontext.sections.result import Analysis
from pycontext.sections.section import Run

SECONDS_BETWEEN_LOOKS = 0.2
SECONDS_BETWEEN_REPORTS = 0.5
STANDARD_OUTPUTS = (1, 2)
TABLE_SHARE = 1024
COLD_CALLS_OF_BACKLOG = 3


class LiveSettings(Settings):
    @property
    def store_bytes(self) -> int:
        """Any store fills up in the end, so they are small."""
        return max(self.memory_bytes // 64, 24 << 20)


def follow(logs: StrPath | Iterable[StrPath], **options: Unpack[AnalyzeOptions]) -> "Follower":
    """Analyses files, folders, globs or "-" as they grow. The keywords are those of `analyze`.

    >>> with follow("requests.jsonl") as live:
    ...     for event in live:
    ...         if event.type == "break":
    ...             live.stop()
    ...     result = live.finish()
    """
    names = [logs] if isinstance(logs, str | os.PathLike) else list(logs)
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise InputError("follow takes the names of files or folders; analyze takes requests")
    return Follower([os.fspath(name) for name in names], Task(options, LiveSettings))


class Follower:
    """A loop over it gives events until `stop` is called, or until a pipe's writer is done."""

    def __init__(self, names: list[str], task: Task) -> None:
        check_format(settings := task.settings)
        self._task, self._settings = task, settings
        self._is_stopped = self._is_done = self._is_closed = False
        self._watch: _Watch | None = None
        self._result: Analysis | None = None
        self._moves = 0
        self._order: dict[str, int] = {}
        self._events: deque[Event] = deque()
        with ExitStack() as stack:
            usual = _core.exchange_table_bytes(settings.memory_bytes // TABLE_SHARE)
            stack.callback(_core.exchange_table_bytes, usual)
            own_files = {stamp.identity for stamp in map(stamp_of, STANDARD_OUTPUTS) if stamp}
            self._tails = stack.enter_context(closing(Tails(names, own_files)))
            self._run = self._new_run()
            self._admission = Admission(self._tails, self._run)
            first = self._tails.update(at_once=True)
            is_large = sum(tail.copy.size for tail in first) > LARGE_LOG_BYTES
            self._models = Models(settings, expect_much=is_large, guard=self._run.guard)
            # What is slow to load must not delay the first event.
            self._models.counter_of("")
            formats.readers()
            self._round: Generator[None, None, None] | None = self._read(first, is_start=True)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Event]:
        return self.events()

    def events(self, until: Callable[[], bool] = lambda: False) -> Iterator[Event]:
        """`until` is asked a few times a second, and may stop it. All that was written is read."""
        while self._events or not self._is_done:
            if self._events:
                yield self._events.popleft()
            elif self._round is not None:
                self._step()
            elif self._is_stopped or self._tails.have_ended or until():
                self._round = self._read_rest()
            else:
                began = time.monotonic()
                self._round = self._read(self._tails.update())
                self._step()
                if self._round is None and not self._events:
                    time.sleep(max(began + SECONDS_BETWEEN_LOOKS - time.monotonic(), 0))

    def poll(self) -> list[Event]:
        """Reads what has been written by now, and waits for nothing more."""
        while self._round is not None:
            self._step()
        if not self._is_done:
            self._round = self._read(self._tails.update(at_once=True))
        while self._round is not None:
            self._step()
        events, self._events = list(self._events), deque()
        return events

    def stop(self) -> None:
        """Any thread may call it, and so may the handler of a signal."""
        self._is_stopped = True

    def finish(self, progress: Progress | None = None) -> Analysis:
        """Reads the rest, and gives what `analyze` would for all that was read. It then closes."""
        if self._result is None:
            if self._is_closed:
                raise ValueError("it is closed: call finish() inside the with block")
            with closing(self):
                self.stop()
                deque(self.events(), maxlen=0)
                self._result = self._settle(progress)
        return self._result

    def close(self) -> None:
        if self._round is not None:
            self._round.close()
        self._round, self._is_done, self._is_closed = None, True, True
        self._drop_watch()
        self._stack.close()

    def _new_run(self) -> reader.Run:
        return reader.Run(self._settings, takes_totals=True)

    def _list_for_plain_run(self) -> None:
        self._run = self._new_run()
        self._order = self._tails.order(self._run.passed_over)

    def _step(self) -> None:
        assert self._round is not None
        try:
            next(self._round)
        except StopIteration:
            self._round = None

    def _read(self, grown: list[Tail], *, is_start: bool = False) -> Generator[None, None, None]:
        """It pauses whenever there may be events."""
        if self._watch is not None:
            self._watch.log.note_growth(grown)
            if self._moves != self._tails.moves:
                self._watch.log.note_names()
        self._moves = self._tails.moves
        admitted = self._admission.admit([t for t in grown if not t.is_log], is_start=is_start)
        self._task.protect(log.source for _, log in admitted)
        if self._watch is not None:
            for cursor, log in admitted:
                self._watch.log.add(cursor, log)
        elif admitted:
            self._watch = _Watch(self._task, LiveInput(admitted, self._models), is_start=is_start)
        notices, self._admission.notices = self._admission.notices, []
        self._events += (
            Masker(self._settings.mask).result(Notice(file=file, line=None, message=message))
            for file, message in notices
        )
        self._is_stopped |= self._admission.has_only_noise  # The plain run says what is wrong.
        if self._watch is not None:
            for events in self._watch.read():
                self._events += events
                yield
        elif is_start and not self._is_stopped:
            self._events.append(Ready(files=0, requests=0, hit_rate=None, exact=True, cold_calls=0))

    def _read_rest(self) -> Generator[None, None, None]:
        self._list_for_plain_run()
        yield from self._read(self._tails.update(is_last=True))
        if self._watch is not None:
            self._watch.log.note_end()
            yield from self._read([])
        self._is_done = True

    def _settle(self, progress: Progress | None) -> Analysis:
        while True:
            try:
                return self._result_of(progress)
            except InputError:
                self._drop_watch()
                self._tails.update(is_last=True)
                if self._moves == self._tails.moves:
                    raise
                # A file was rotated meanwhile, and is now read from its copy.
                self._moves = self._tails.moves
                self._list_for_plain_run()

    def _result_of(self, progress: Progress | None) -> Analysis:
        if not (sources := self._tails.sources(self._order)):
            raise InputError("no request in the logs: they are empty")
        logs, task, models = open_found(sources, self._run), self._task, self._models
        task.protect(log.source for log in logs)
        if (
            self._watch is None
            or self._tails.has_cut_archive
            or not self._watch.log.equals(logs, needs_names=task.per_request is not None)
        ):
            self._drop_watch()
            return task.run(logs, models, progress)
        self._watch.log.scanner.logs[0].run.passed_over = self._run.passed_over
        result, section = self._watch.finish()
        self._drop_watch()
        return task.complete(result, section, logs, models)

    def _drop_watch(self) -> None:
        if self._watch is not None:
            self._watch.abandon()
            self._watch = None
            _core.trim_memory()


class _Watch:
    """The pass over what has come so far, and its events."""

    def __init__(self, task: Task, log: LiveInput, *, is_start: bool) -> None:
        self.log = log
        self._stack = ExitStack()
        self._branch = self._stack.enter_context(task.branch(log))
        self._pass = self._stack.enter_context(closing(Pass(log, [self._branch])))
        self._is_backlog = is_start
        self._ids: dict[str, int] = {}
        self._broken: Counter[str] = Counter()
        self._skips_told = [0, 0]
        self._branch.analysis.take_recent_breaks()
        if not is_start:
            self._branch.analysis.take_recent_cold_calls()

    def read(self) -> Iterator[list[Event]]:
        if not self.log.scanner.unread:
            return
        due = time.monotonic() + SECONDS_BETWEEN_REPORTS
        with closing(self.log.batches()) as batches:
            for batch in batches:
                self._pass.feed(batch, weight_of(batch))
                if not self._is_backlog and time.monotonic() > due:
                    yield self._events()
                    due = time.monotonic() + SECONDS_BETWEEN_REPORTS
        self._pass.flush()
        if self._is_backlog and self._branch.skipped > RECORDS_SEEN:
            self._branch.require_most_of_log()
        yield self._events()

    def finish(self) -> tuple[Analysis, str]:
        with self._stack:
            return self._pass.snapshot()[0], self._branch.top_section

    def abandon(self) -> None:
        """No file of rows is left."""
        with suppress(GeneratorExit), self._stack:
            raise GeneratorExit

    def _events(self) -> list[Event]:
        core, models, is_backlog = self._branch.analysis, self.log.models, self._is_backlog
        totals = sum(core.by_model.values(), _core.Totals())
        groups = core.take_recent_breaks()
        caches = [(models.rules_of(*key), own.requests) for key, own in core.by_model.items()]
        is_exact = (
            bool(groups or is_backlog)
            and (self._branch.notes(core.notes, caches, {}, has_capacity=False)[1])
        )
        run = Run(self.log, core, totals, {}, self._branch.trace, is_exact)
        # The result numbers its secrets as a plain run does, and those of events must not pile up.
        usual, models.masker = models.masker, Masker(models.settings.mask)
        try:
            events: list[Event] = [*self._skipped(), *self._breaks(run, groups)]
            cold = core.take_recent_cold_calls()
            for call in core.cold_calls.largest[:COLD_CALLS_OF_BACKLOG] if is_backlog else cold:
                events.append(ColdCallEvent(**vars(cold_call(call, run)), backlog=is_backlog))
            if is_backlog:
                ready = Ready(
                    files=len(self.log.scanner.logs),
                    requests=totals.requests,
                    hit_rate=totals.hit_rate if totals.requests else None,
                    exact=is_exact or totals.checked_requests == totals.requests,
                    cold_calls=core.cold_calls.expired.requests + core.cold_calls.rebuilt.requests,
                )
                events.append(ready)
            return models.masker.result(events)
        finally:
            models.masker, self._is_backlog = usual, False

    def _breaks(self, run: Run, groups: dict[str, _core.BreakGroup]) -> Iterator[Event]:
        for key, found in breaks_of(run, groups).items():
            self._broken[key] += found.requests
            yield BreakEvent(
                **vars(found),
                backlog=self._is_backlog,
                file=found.example.file,
                line=found.example.line,
                nth=found.example.nth,
                time=None if (sent := groups[key].time) is None else iso_time(sent),
                id=self._ids.setdefault(key, len(self._ids) + 1),
                total_requests=self._broken[key],
                exact=run.is_exact,
            )

    def _skipped(self) -> Iterator[Event]:
        for kind, skips in enumerate((self.log.scanner.tally.skips, self._branch.rejected)):
            for line in () if self._is_backlog else skips.lines[self._skips_told[kind] :]:
                reason = self.log.models.masker.text(line.reason)[:LONGEST_REASON]
                message = f"{line.file}, line {line.line}: skipped: {reason}"
                yield Notice(file=line.file, line=line.line, message=message)
            self._skips_told[kind] = len(skips.lines)
