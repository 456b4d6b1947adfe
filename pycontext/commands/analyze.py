"""The analysis of a log."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Unpack

from pycontext import _core
from pycontext.base.files import StrPath
from pycontext.base.settings import Options, Settings
from pycontext.caches.rules import builtin_table
from pycontext.commands.top_fix import replay_of, variant_for
from pycontext.engine.log_input import LogInput, Progress, models_for, read_in_order
from pycontext.engine.log_pass import Branch
from pycontext.engine.rows import Write, columns_of, row_writer
from pycontext.findings.causes import Cause
from pycontext.findings.notes import Limit
from pycontext.findings.privacy import quote
from pycontext.findings.text_changes import name_change
from pycontext.linter.result import SourceLine
from pycontext.logs.opening import open_logs
from pycontext.logs.sources import Logs, Source, refuse_to_overwrite
from pycontext.sections import breakdowns
from pycontext.sections.advice import advice_for
from pycontext.sections.capacity import CapacityCurve
from pycontext.sections.figures import Share, Tokens
from pycontext.sections.result import (
    Analysis,
    Break,
    Cache,
    ColdCall,
    Cost,
    Example,
    FromUsage,
    Hidden,
    Misses,
    Model,
    Reported,
    Shortfall,
)

Trace = Callable[[_core.BreakGroup], SourceLine | None]
BREAKS_TRACED = 50


def analyze(
    logs: Logs,
    *,
    per_request: StrPath | None = None,
    group_by: str | Sequence[str] = (),
    capacity_curve: bool = False,
    source: StrPath | None = None,
    replay: bool = True,
    ray: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Analysis:
    """Counts a log's tokens, replays it through a prefix cache, and finds what broke the cache.

    `logs` are files, folders, globs or "-", or else the requests themselves as dicts. `group_by`
    names fields of the log, such as "metadata.team". `source` is the application's folder, in which
    each break's line is looked for. `replay` tries the top fix on the start of the log. `ray` is
    the address of a cluster, or "local".

    >>> analyze("requests.jsonl", model="Qwen/Qwen3-4B").cache.hit_rate
    """
    settings = Settings(**options)
    opened = open_logs(logs, settings)
    sources = [log.source for log in opened]
    if per_request is not None:
        refuse_to_overwrite(sources, per_request)
    fields = [group_by] if isinstance(group_by, str) else list(group_by)
    trace = _no_source if source is None else _tracer(source, sources)
    models = models_for(opened, settings)
    if settings.model is not None:
        models.counter_of("")  # A model that does not load fails before any log is read.

    def consume(log: LogInput) -> tuple[Analysis, str]:
        with nullcontext() if per_request is None else row_writer(per_request) as write_rows:
            branch = AnalysisBranch(log, fields, trace, write_rows, capacity_curve)
            return branch.run(), branch.top_section

    result, section = read_in_order(opened, models, consume, progress, ray)
    variant = variant_for(result, section) if replay else None
    return replace(result, replay=replay_of(variant, opened, models)) if variant else result


class AnalysisBranch(Branch[Analysis]):
    def __init__(
        self,
        log: LogInput,
        fields: Sequence[str] = (),
        trace: Trace = lambda _: None,
        write_rows: Write | None = None,
        capacity_curve: bool = False,
    ) -> None:
        super().__init__(log)
        settings = log.models.settings
        log.scanner.reading.label_paths = self.fields = list(fields)
        self.trace = trace
        self.analysis = _core.Analysis(
            log.models.cache_of, name_change, set(settings.document_tools), settings.store_bytes
        )
        self._write_rows = write_rows
        self._curve = CapacityCurve(log.models) if capacity_curve else None

    def add(self, calls: _core.CallBatch) -> None:
        rows = self.analysis.add(calls, self._write_rows is not None)
        if self._write_rows is not None:
            self._write_rows([columns_of(row, self.log.file_of) for row in rows])
        if self._curve is not None:
            self._curve.simulation.add(calls)

    def snapshot(self) -> Analysis:
        result = _result(self)
        advice = advice_for(result, self.analysis.composition)
        curve = self._curve.points() if self._curve else None
        return replace(result, advice=advice, capacity_curve=curve)

    @property
    def top_section(self) -> str:
        """Where the costliest break stands."""
        groups = self.analysis.breaks.values()
        top = max(groups, key=lambda group: group.totals.lost_tokens, default=None)
        return top.section if top else ""


def _no_source(group: _core.BreakGroup) -> None:
    return None


def _tracer(folder: StrPath, logs: list[Source]) -> Trace:
    from pycontext.linter.tracing import Change, Tracer

    tracer = Tracer(folder, [each.name for each in logs])

    def trace(group: _core.BreakGroup) -> SourceLine | None:
        text, lead = group.excerpt.after, group.excerpt.lead
        return tracer.trace(Change(group.cause, text[:lead], text[lead:]))

    return trace


def _result(branch: AnalysisBranch) -> Analysis:
    log, analysis, fields, trace = branch.log, branch.analysis, branch.fields, branch.trace
    by_model = analysis.by_model
    if not by_model:
        raise branch.nothing_usable()
    totals = sum(by_model.values(), _core.Totals())
    tokens = Tokens.from_buckets(totals.buckets)
    caches = [(log.models.rules_of(name), each.requests) for name, each in by_model.items()]
    capacity = log.models.rule_book.capacity
    unlabelled = sum(each[None].requests for each in analysis.groups if list(each) == [None])
    notes, is_exact = branch.notes(
        analysis.notes, caches, {Limit.NO_SUCH_FIELD: unlabelled}, has_capacity=capacity is not None
    )
    limits = analysis.notes.requests
    block_sizes = {rules.values["block_size"] for rules, _ in caches if rules.is_engine}
    hit = totals.hit_tokens
    models = [
        Model(*Share.values_of(each), log.models.shown(name), log.models.rules_of(name).name)
        for name, each in by_model.items()
    ]
    groups = sorted(analysis.breaks.values(), key=lambda each: -each.totals.lost_tokens)
    breaks = [
        _break(log, each, trace(each) if rank < BREAKS_TRACED else None)
        for rank, each in enumerate(groups)
    ]
    uses = {log.models.shown(name): use for name, use in analysis.composition.tools.items()}
    tools, unknown_tools = breakdowns.tools_of(uses)
    return Analysis(
        requests=totals.requests,
        skipped=branch.skipped,
        exact=is_exact,
        tokens=tokens,
        cache=Cache(
            name=log.models.cache_name(by_model),
            block_size=block_sizes.pop() if len(block_sizes) == 1 else None,
            capacity=capacity,
            hit_tokens=hit,
            hit_rate=hit / max(tokens.total, 1),
            written_tokens=totals.written_tokens,
            is_floor=limits["output_unknown"] + limits["without_cached"] > 0,
            is_upper_bound=any(rules.flag("is_upper_bound") for rules, _ in caches),
            rules_as_of=builtin_table()["as_of"].isoformat(),
        ),
        misses=Misses(*totals.misses),
        breaks=breaks,
        cost=_cost(totals, by_model.values()),
        reported=_reported(log, totals, analysis),
        from_usage=_from_usage(log, analysis),
        advice=[],
        conversations=breakdowns.conversations_of(
            analysis.conversations, tokens.total, log.file_of
        ),
        tools=tools,
        unknown_tools=unknown_tools,
        documents=breakdowns.documents_of(analysis.composition.documents, tokens.total),
        timeline=breakdowns.timeline_of(
            analysis.timeline, len(analysis.conversations), log.file_of
        ),
        models=sorted(models, key=lambda each: -each.total_tokens),
        groups={
            field: breakdowns.groups_of(each, log.models.shown)
            for field, each in zip(fields, analysis.groups, strict=True)
        },
        capacity_curve=None,
        replay=None,
        notes=notes,
        skipped_lines=branch.skipped_lines,
    )


def _cost(totals: _core.Totals, by_model: Iterable[_core.Totals]) -> Cost | None:
    if not totals.priced_requests:
        return None
    return Cost(
        requests=totals.priced_requests,
        from_usage=totals.priced_from_usage,
        paid=totals.paid,
        simulated=totals.simulated_cost,
        without_caching=totals.cost_without_caching,
        at_best=sum(min(m.cost_at_best, m.paid, m.cost_without_caching) for m in by_model),
    )


def _break(log: LogInput, group: _core.BreakGroup, source: SourceLine | None) -> Break:
    rewritten = group.rewritten
    excerpt = group.excerpt if rewritten is None else log.models.compare_prompts(*rewritten)
    example = Example(
        file=log.file_of(group.location),
        line=group.location.line,
        previous_file=log.file_of(group.previous_location),
        previous_line=group.previous_location.line,
        offset=group.excerpt.offset,
        **vars(quote(excerpt, mask=log.models.settings.mask)),
    )
    return Break(
        cause=group.cause,
        path=log.models.shown(group.path),
        places=len(group.paths),
        requests=group.totals.requests,
        lost_tokens=group.totals.lost_tokens,
        lost_cost=group.totals.lost_cost,
        fix=Cause(group.cause).fix(group.section),
        example=example,
        hidden=[
            Hidden(cause, log.models.shown(path)) for cause, path in sorted(group.hidden.items())
        ],
        source=source,
    )


def _reported(log: LogInput, totals: _core.Totals, analysis: _core.Analysis) -> Reported | None:
    if totals.reported_requests == 0:
        return None
    known = totals.checked_tokens
    is_simulated = known and not analysis.notes.requests["incomplete"]
    return Reported(
        requests=totals.reported_requests,
        prompt_tokens=totals.reported_tokens,
        cached_tokens=totals.reported_cached_tokens if known else None,
        written_tokens=totals.reported_written_tokens if known else None,
        hit_rate=totals.reported_cached_tokens / known if known else None,
        simulated_hit_rate=min(totals.checked_hit_tokens / known, 1) if is_simulated else None,
        missed_requests=totals.shortfall_requests,
        missed_tokens=totals.shortfall_tokens,
        should_have_hit=[
            Shortfall(log.file_of(where), where.line, row.hit_tokens, row.reported_cached_tokens)
            for where, row in analysis.shortfalls
        ],
    )


def _from_usage(log: LogInput, analysis: _core.Analysis) -> FromUsage | None:
    limits, found = analysis.notes.requests, analysis.from_usage
    if not limits["incomplete"]:
        return None
    return FromUsage(
        requests=limits["incomplete"],
        without_cache_figures=limits["without_cached"],
        expired_requests=found.expired.requests,
        expired_tokens=found.expired.tokens,
        rebuilt_requests=found.rebuilt.requests,
        rebuilt_tokens=found.rebuilt.tokens,
        cold_calls=[
            ColdCall(
                log.file_of(each.location),
                each.location.line,
                each.tokens,
                None if each.pause is None else each.pause / 1e6,
                "expired"
                if each.has_expired
                else "compacted"
                if each.follows_compaction
                else "rebuilt",
            )
            for each in found.largest
        ],
    )
