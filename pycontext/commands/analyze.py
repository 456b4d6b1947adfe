"""The analysis of a log."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Unpack, cast

from pycontext import _core
from pycontext.base.calendar import PERIODS
from pycontext.base.errors import InputError
from pycontext.base.files import StrPath
from pycontext.base.settings import Options, Settings
from pycontext.caches.models import Models
from pycontext.commands.baseline import read_baseline, set_against
from pycontext.commands.drill_down import gather
from pycontext.commands.top_fix import choose_variant, replay_variant
from pycontext.engine.log_input import LogInput, Progress, models_for, read_in_order
from pycontext.engine.log_pass import Branch
from pycontext.engine.rows import Write, row_writer, spell_out
from pycontext.findings.notes import Limit
from pycontext.findings.text_changes import name_change
from pycontext.linter.result import SourceLine
from pycontext.logs.formats.reader import Log
from pycontext.logs.opening import open_logs
from pycontext.logs.sources import Logs, Source, refuse_to_overwrite
from pycontext.sections.advice import advise
from pycontext.sections.capacity import CapacityCurve
from pycontext.sections.groups import notes_on_groups, parse_keys
from pycontext.sections.result import Analysis
from pycontext.sections.section import Run, Trace, find_sections

TRACED_TEXT = 300


class AnalyzeOptions(Options, total=False):
    """The keywords of `analyze` and `follow`. `Task` has their defaults."""

    per_request: StrPath | None
    group_by: str | Sequence[str]
    baseline: Analysis | StrPath | None
    capacity_curve: bool
    drill_down: bool | None
    source: StrPath | None
    replay: bool


def analyze(
    logs: Logs,
    *,
    ray: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[AnalyzeOptions],
) -> Analysis:
    """Counts a log's tokens, replays it through a prefix cache, and finds what broke the cache.

    `logs` are files, folders, globs or "-", or else the requests themselves as dicts. `group_by`
    takes "day", "session" and the like, a field such as "metadata.team", or "day,model".
    `baseline` is an earlier result, or the file of its JSON. `source` is the application's folder,
    in which each break's line is looked for. `replay` tries the top fix on the start of the log.
    `ray` is the address of a cluster, or "local". `capacity_curve` and `drill_down` gather what
    only `write_html` shows, and the second goes with the first unless it is given.

    >>> analyze("requests.jsonl", model="Qwen/Qwen3-4B").hit_rate
    """
    task = Task(options)
    opened = open_logs(logs, task.settings)
    task.protect(log.source for log in opened)
    models = models_for(opened, task.settings)
    if task.settings.model is not None:
        models.counter_of("")  # A model that does not load fails before any log is read.
    return task.run(opened, models, progress, ray)


class Task:
    """What `analyze` is asked for. Whatever can be checked without a log is checked at once."""

    def __init__(self, options: AnalyzeOptions, settings_type: type[Settings] = Settings) -> None:
        given = options.copy()
        self.per_request = given.pop("per_request", None)
        self._tables = parse_keys(given.pop("group_by", ()))
        self._has_curve = given.pop("capacity_curve", False)
        drill_down = given.pop("drill_down", None)
        self._drills = self._has_curve if drill_down is None else drill_down
        self._replays = given.pop("replay", True)
        self._source, baseline = given.pop("source", None), given.pop("baseline", None)
        self.settings = settings_type(**cast(Options, given))
        if self._source is not None and not Path(self._source).exists():
            raise InputError(f"--source: there is no folder {self._source}")
        self._earlier = None if baseline is None else read_baseline(baseline, self.settings)

    def protect(self, logs: Iterable[Source]) -> None:
        if self.per_request is not None:
            refuse_to_overwrite(logs, self.per_request)

    @contextmanager
    def branch(self, log: LogInput) -> Iterator["AnalysisBranch"]:
        log.scanner.logs[0].run.takes_totals = True
        trace = None if self._source is None else _make_tracer(self._source, log.scanner.sources)
        per_request = self.per_request
        with nullcontext() if per_request is None else row_writer(per_request) as write_rows:
            yield AnalysisBranch(
                log, self._tables, trace, write_rows, self._has_curve, self._drills
            )

    def run(
        self,
        logs: list[Log],
        models: Models,
        progress: Progress | None = None,
        ray: str | None = None,
    ) -> Analysis:
        def consume(log: LogInput) -> tuple[Analysis, str]:
            with self.branch(log) as branch:
                return branch.run(), branch.top_section

        return self.complete(*read_in_order(logs, models, consume, progress, ray), logs, models)

    def complete(self, result: Analysis, section: str, logs: list[Log], models: Models) -> Analysis:
        """`section` is the part of the prompt that has the costliest break."""
        if self._earlier is not None:
            earlier = models.masker.result(self._earlier)
            result = replace(result, baseline=set_against(earlier, result))
        if variant := choose_variant(result, section) if self._replays else None:
            return replace(result, replay=replay_variant(variant, logs, models, result))
        return result


class AnalysisBranch(Branch[Analysis]):
    def __init__(
        self,
        log: LogInput,
        group_by: dict[str, list[str]] | None = None,
        trace: Trace | None = None,
        write_rows: Write | None = None,
        capacity_curve: bool = False,
        drill_down: bool = False,
    ) -> None:
        super().__init__(log)
        settings = log.models.settings
        self.group_by = group_by or {}
        self._tables = self.group_by | ({"day": ["day"]} if drill_down else {})
        keys = list(dict.fromkeys(chain(*self._tables.values())))
        log.scanner.reading.label_paths = keys
        self.trace = trace
        self.analysis = _core.Analysis(
            log.models.cache_of,
            log.models.prices.find,
            name_change,
            set(settings.document_tools),
            settings.store_bytes,
            settings.threads,
        )
        self.analysis.since = log.calendar.counted_from
        tables = [list(map(keys.index, table)) for table in self._tables.values()]
        self.analysis.groups.start(keys, tables, log.calendar.period_of)
        if drill_down:
            self.analysis.journal = _core.Journal()
        self._write_rows = write_rows
        self._curve = CapacityCurve(log.models) if capacity_curve else None

    def look_ahead(self, calls: _core.CallBatch) -> None:
        self.analysis.look_ahead(calls)

    def add(self, calls: _core.CallBatch) -> None:
        if self._write_rows is None:
            self.analysis.add(calls)
        elif (table := self.analysis.add_and_tabulate(calls))["line"]:
            self._write_rows(spell_out(table, self.log.scanner.sources, self.models.masker))
        if self._curve is not None:
            self._curve.simulation.add(calls)

    def snapshot(self) -> Analysis:
        core, by_model = self.analysis, self.analysis.by_model
        if not by_model:
            raise self.nothing_usable()
        totals = sum(by_model.values(), _core.Totals())
        keys = set(chain(*self.group_by.values()))
        self.require_times(2 * (not keys.isdisjoint(PERIODS)), "the day")
        notes, is_exact = self.notes(
            core.notes,
            [(self.models.rules_of(*key), model.requests) for key, model in by_model.items()],
            {Limit.ASSUMED_PRICES: totals.assumed_prices},
            has_capacity=self.models.rule_book.capacity is not None,
        )
        run = Run(self.log, core, totals, self.group_by, self.trace, is_exact)
        notes += notes_on_groups(run)
        figures: dict[str, object] = {}
        for section in find_sections().values():
            figures |= section.measure(run)
        result = Analysis.from_figures(
            **figures,
            requests=totals.requests,
            skipped=self.skipped,
            failed=self.log.scanner.tally.counts["failed"],
            duplicates=self.log.duplicates,
            exact=is_exact,
            advice=[],
            capacity_curve=self._curve.points() if self._curve else None,
            replay=None,
            baseline=None,
            notes=notes,
            skipped_lines=self.skipped_lines,
            drill_down=None,
        )
        result = self.models.masker.result(replace(result, advice=advise(result, run)))
        if core.journal is None:
            return result
        return replace(result, drill_down=gather(run, result, core.journal, list(self._tables)))

    @property
    def top_section(self) -> str:
        """The part of the prompt that has the costliest break."""
        groups = self.analysis.breaks.values()
        top = max(groups, key=lambda group: group.totals.lost_tokens, default=None)
        return top.section if top else ""


def _make_tracer(folder: StrPath, logs: list[Source]) -> Trace:
    from pycontext.linter.tracing import Change, Tracer

    tracer = Tracer(folder, [log.name for log in logs])

    def trace(group: _core.BreakGroup) -> SourceLine | None:
        text, lead = group.excerpt.after, group.excerpt.lead
        return tracer.trace(
            Change(group.cause, text[:lead][-TRACED_TEXT:], text[lead:][:TRACED_TEXT])
        )

    return trace
