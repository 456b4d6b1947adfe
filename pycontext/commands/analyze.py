"""The analysis of a log."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Unpack

from pycontext import _core
from pycontext.base.files import StrPath, replacing
from pycontext.base.settings import Options, Settings
from pycontext.caches.rules import builtin_table
from pycontext.commands.top_fix import replay_of, variant_for
from pycontext.engine.log_pass import LogPass, Progress, models_for, run_pass
from pycontext.findings.causes import Cause
from pycontext.findings.notes import notes_of_pass
from pycontext.findings.privacy import quote
from pycontext.findings.text_changes import name_change
from pycontext.linter.result import SourceLine
from pycontext.logs.opening import open_logs
from pycontext.logs.sources import Logs, Source, refuse_to_overwrite
from pycontext.sections import breakdowns
from pycontext.sections.advice import advice_for
from pycontext.sections.capacity import CapacityCurve
from pycontext.sections.figures import Tokens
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
    sources = open_logs(logs, settings)
    if per_request is not None:
        refuse_to_overwrite(sources, per_request)
    fields = [group_by] if isinstance(group_by, str) else list(group_by)

    trace = _no_source if source is None else _tracer(source, sources)

    def consume(log: LogPass) -> tuple[Analysis, str | None]:
        if settings.model is not None:
            log.models.counter_of("")  # A model that does not load fails before any log is read.
        log.scanner.reading.label_paths = fields
        analysis = _core.Analysis(
            log.models.cache_of, name_change, set(settings.document_tools), settings.store_bytes
        )
        curve = CapacityCurve(log.models) if capacity_curve else None
        with ExitStack() as stack:
            rows = None if per_request is None else stack.enter_context(replacing(per_request))
            for calls in stack.enter_context(closing(log.calls())):
                for row in analysis.add(calls, rows is not None):
                    print(json.dumps(_row(log, row)), file=rows)
                if curve is not None:
                    curve.simulation.add(calls)
            result = _result(log, analysis, fields, trace)
        advice = advice_for(result, analysis.composition)
        result = replace(result, advice=advice, capacity_curve=curve.points() if curve else None)
        top = max(analysis.breaks.values(), key=lambda each: each.lost_tokens, default=None)
        return result, variant_for(result, top.section if top else "")

    models = models_for(sources, settings)
    result, variant = run_pass(models, sources, progress, consume, ray)
    return (
        replace(result, replay=replay_of(variant, sources, models))
        if replay and variant
        else result
    )


def _no_source(group: _core.BreakGroup) -> None:
    return None


def _tracer(folder: StrPath, logs: list[Source]) -> Trace:
    from pycontext.linter.tracing import Change, Tracer

    tracer = Tracer(folder, [each.name for each in logs])

    def trace(group: _core.BreakGroup) -> SourceLine | None:
        text, lead = group.excerpt.after, group.excerpt.lead
        return tracer.trace(Change(group.cause, text[:lead], text[lead:]))

    return trace


def _row(log: LogPass, row: _core.Row) -> dict[str, object]:
    return {
        "schema": 1,
        "file": log.file_of(row.location),
        "line": row.location.line,
        "conversation_id": row.conversation,
        "turn": row.turn,
        "exact": row.is_exact,
        **vars(Tokens.from_buckets(row.ledger.buckets)),
        "hit_tokens": row.ledger.hit,
        "shared_prefix_tokens": row.sent_prefix,
        "written_tokens": row.written,
        "lost_tokens": Misses(*row.ledger.misses).break_,
        "cause": row.cause,
        "path": row.break_path,
        "reported_prompt_tokens": row.usage.prompt_tokens,
        "reported_cached_tokens": row.usage.cached_tokens,
        "cost": row.cost,
    }


def _result(log: LogPass, analysis: _core.Analysis, fields: list[str], trace: Trace) -> Analysis:
    by_model = analysis.totals_by_model
    if not by_model:
        raise log.nothing_usable()
    everything = list(by_model.values())
    tokens = Tokens.from_buckets(_column_sums(each.ledger.buckets for each in everything))
    caches = [(log.models.rules_of(name), each.requests) for name, each in by_model.items()]
    capacity = log.models.rule_book.capacity
    notes, is_exact = notes_of_pass(
        log,
        analysis.remarks,
        caches,
        has_capacity=capacity is not None,
        no_such_field=sum(each[None].requests for each in analysis.groups if list(each) == [None]),
    )
    names = {rules.name for rules, _ in caches}
    block_sizes = {rules.values["block_size"] for rules, _ in caches if rules.is_engine}
    hit = sum(each.ledger.hit for each in everything)
    models = [_model(log, name, each) for name, each in by_model.items()]
    groups = sorted(analysis.breaks.values(), key=lambda each: -each.lost_tokens)
    breaks = [
        _break(log, each, trace(each) if rank < BREAKS_TRACED else None)
        for rank, each in enumerate(groups)
    ]
    uses = {log.shown(name): use for name, use in analysis.composition.tools.items()}
    tools, unknown_tools = breakdowns.tools_of(uses)
    return Analysis(
        requests=sum(each.requests for each in everything),
        skipped=log.skipped,
        exact=is_exact,
        tokens=tokens,
        cache=Cache(
            name=names.pop() if len(names) == 1 else "mixed",
            block_size=block_sizes.pop() if len(block_sizes) == 1 else None,
            capacity=capacity,
            hit_tokens=hit,
            hit_rate=hit / max(tokens.total, 1),
            written_tokens=sum(each.written for each in everything),
            is_floor=analysis.remarks.output_unknown + analysis.remarks.without_cached > 0,
            is_upper_bound=any(rules.flag("is_upper_bound") for rules, _ in caches),
            rules_as_of=builtin_table()["as_of"].isoformat(),
        ),
        misses=Misses(*_column_sums(each.ledger.misses for each in everything)),
        breaks=breaks,
        cost=_cost([each.money for each in everything]),
        reported=_reported(log, analysis.reported, is_simulated=not analysis.remarks.abridged),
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
            field: breakdowns.groups_of(each, log.shown)
            for field, each in zip(fields, analysis.groups, strict=True)
        },
        capacity_curve=None,
        replay=None,
        notes=notes,
        skipped_lines=log.skipped_lines,
    )


def _column_sums(rows: Iterable[list[int]]) -> list[int]:
    return [sum(column) for column in zip(*rows, strict=True)]


def _model(log: LogPass, name: str, totals: _core.Totals) -> Model:
    total, hit = sum(totals.ledger.buckets), totals.ledger.hit
    cache = log.models.rules_of(name).name
    cost = totals.money.paid if totals.money.requests == totals.requests else None
    lost = Misses(*totals.ledger.misses).break_
    return Model(
        totals.requests, total, hit, hit / max(total, 1), lost, cost, log.shown(name), cache
    )


def _cost(monies: list[_core.Money]) -> Cost | None:
    if not any(money.requests for money in monies):
        return None
    return Cost(
        requests=sum(money.requests for money in monies),
        from_usage=sum(money.from_usage for money in monies),
        paid=sum(money.paid for money in monies),
        simulated=sum(money.simulated for money in monies),
        without_caching=sum(money.without_caching for money in monies),
        at_best=sum(min(money.at_best, money.paid, money.without_caching) for money in monies),
    )


def _break(log: LogPass, group: _core.BreakGroup, source: SourceLine | None) -> Break:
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
        path=log.shown(group.path),
        places=len(group.paths),
        requests=group.requests,
        lost_tokens=group.lost_tokens,
        lost_cost=group.lost_cost,
        fix=Cause(group.cause).fix(group.section),
        example=example,
        hidden=[Hidden(cause, log.shown(path)) for cause, path in group.hidden.items()],
        source=source,
    )


def _reported(log: LogPass, usage: _core.Reported, *, is_simulated: bool) -> Reported | None:
    if usage.requests == 0:
        return None
    known = usage.prompt_tokens_with_cached
    return Reported(
        requests=usage.requests,
        prompt_tokens=usage.prompt_tokens,
        cached_tokens=usage.cached_tokens if known else None,
        written_tokens=usage.written_tokens if known else None,
        hit_rate=usage.cached_tokens / known if known else None,
        simulated_hit_rate=min(usage.simulated_tokens / known, 1)
        if known and is_simulated
        else None,
        missed_requests=usage.shortfall_requests,
        missed_tokens=usage.shortfall_tokens,
        should_have_hit=[
            Shortfall(log.file_of(each.location), each.location.line, each.simulated, each.reported)
            for each in usage.shortfalls
        ],
    )


def _from_usage(log: LogPass, analysis: _core.Analysis) -> FromUsage | None:
    remarks, found = analysis.remarks, analysis.from_usage
    if not remarks.abridged:
        return None
    return FromUsage(
        requests=remarks.abridged,
        without_cache_figures=remarks.without_cached,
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
