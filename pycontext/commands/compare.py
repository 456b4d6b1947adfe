"""The same traffic under each layout and policy."""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from pycontext.base.errors import InputError
from pycontext.base.files import StrPath, make_folder, write_errors
from pycontext.base.formatting import counted
from pycontext.base.masking import Masker
from pycontext.base.secret_shapes import find_repeats, find_secrets, merge
from pycontext.base.settings import Settings
from pycontext.caches.models import Models
from pycontext.commands.comparison import Comparison, Trial, Variant
from pycontext.engine.log_input import Progress, models_for
from pycontext.findings import rejections
from pycontext.findings.notes import Limit, notes_of
from pycontext.logs.formats.reader import Log
from pycontext.logs.opening import open_logs
from pycontext.logs.sources import refuse_to_overwrite
from pycontext.policies import Policy, Summariser
from pycontext.policies.route import targets_of
from pycontext.variants.branch import Outcome
from pycontext.variants.drafts import Draft
from pycontext.variants.layouts import Layouts
from pycontext.variants.recipes import AS_LOGGED, Recipe, named_recipes, parse
from pycontext.variants.replay import Replayer

USUAL_LOSSY = ("window", "window:stride=10", "mask", "user-only", "trim-tools", "used-tools")
USUAL = ("stable-first", "auto", "auto:lossy=true", *(f"stable-first+{v}" for v in USUAL_LOSSY))
USUAL_WITH_MARKERS = ("markers", "stable-first+markers")
LEAST_SAVING = 0.001
"""A smaller share of the cost is not worth a change to the agent."""
REMARKS = {
    "missing": "lost identifiers, numbers or rules, which were put back",
    "off-goal": "left out passages on the goal, which were put back",
    "too-short": "would have cut more than 70%, and were filled up with extracts",
    "too-long": "came out no shorter, and gave way to extracts",
}


def is_layout_file(logs: list[Log]) -> bool:
    return len(logs) == 1 and logs[0].source.name.lower().endswith((".yaml", ".yml"))


def compare_costs(
    logs: list[Log],
    variants: str | Sequence[str | Policy],
    settings: Settings,
    sweep: bool,
    write: StrPath | None,
    summarise: Summariser | None,
    progress: Progress | None,
) -> tuple[Comparison, Replayer]:
    @cache
    def settings_by_name(has_markers: bool) -> dict[str, list[Recipe]]:
        named = named_recipes(variants or USUAL + USUAL_WITH_MARKERS * has_markers)
        return {
            name: recipe.settings(sweep=sweep, has_markers=has_markers)
            for name, recipe in named.items()
        }

    def plan(has_markers: bool) -> list[Recipe]:
        _targets(settings_by_name(has_markers), write, logs)  # Refuses before the work is done.
        return [recipe for tried in settings_by_name(has_markers).values() for recipe in tried]

    with _drafts_in(write) as new_draft:
        replayer = Replayer(
            logs, models_for(logs, settings), summarise, progress, new_draft, counts_evidence=True
        )
        found, survey = replayer.outcomes(plan), replayer.survey
        if survey.models.total() == survey.unsupported:
            raise InputError(
                "policies rewrite the messages of chat, Responses, Anthropic, Gemini and Converse "
                "requests, and the log has none; analyze and simulate take every log"
            )
        outcomes = {
            name: tried
            for name, recipes in settings_by_name(replayer.has_markers).items()
            if (tried := _among(found, recipes))
        }
        _save(outcomes, write, logs)
    result = _comparison(outcomes, is_extractive=summarise is None)
    limits = {
        Limit.NOT_REWRITTEN: survey.unsupported,
        Limit.PARTLY_COMPARED: survey.incomplete,
        **replayer.limits,
    }
    masker = replayer.models.masker
    result = replace(
        result,
        exact=result.exact and not survey.incomplete,
        notes=result.notes + notes_of(limits),
        volatile=[
            _masked_pattern(pattern, "\n".join(survey.lines.sources[pattern]), masker)
            for pattern in survey.lines.confirmed_patterns
        ],
    )
    return masker.result(result), replayer


def _masked_pattern(pattern: str, source: str, masker: Masker) -> str:
    """It quotes the start or the end of a line of `source`, which may be part of a secret."""
    secrets = [source[start:end] for start, end, _ in find_secrets(source)]
    escaped = [re.escape(secret).replace("\\ ", " ") for secret in secrets]
    return masker.hide(pattern, merge(find_repeats(pattern, escaped)))


def _among(found: list[Outcome], recipes: list[Recipe]) -> list[Outcome]:
    """The outcome of each recipe that was tried, the cheapest first."""
    tried = [outcome.recipe for outcome in found]
    outcomes = (found[tried.index(recipe)] for recipe in recipes if recipe in tried)
    return sorted(outcomes, key=lambda one: (-one.totals.requests, one.rejected, one.price))


@contextmanager
def _drafts_in(folder: StrPath | None) -> Iterator[Callable[[], Draft | None]]:
    """Their files have no name, so nothing is left of them however the process ends."""
    if folder is None:
        yield lambda: None
        return
    with write_errors(folder), ExitStack() as stack:
        make_folder(Path(folder))
        yield lambda: Draft(stack.enter_context(tempfile.TemporaryFile(dir=folder)))


def _targets(names: Iterable[str], folder: StrPath | None, logs: list[Log]) -> dict[str, Path]:
    if folder is None:
        return {}
    paths = {name: Path(folder, re.sub(r"[/\\\0]", "_", name) + ".jsonl") for name in names}
    for path in paths.values():
        refuse_to_overwrite((log.source for log in logs), path)
    return paths


def _save(outcomes: dict[str, list[Outcome]], folder: StrPath | None, logs: list[Log]) -> None:
    for name, target in _targets(outcomes, folder, logs).items():
        if (draft := outcomes[name][0].draft) is not None:
            draft.save(target)


def _remarks(outcome: Outcome, base: Outcome, is_extractive: bool) -> list[str]:
    remarks = []
    if outcome.totals.requests < base.totals.requests:
        reasons = [line.reason for line in outcome.skipped_lines if line not in base.skipped_lines]
        lost = counted(base.totals.requests - outcome.totals.requests, "request")
        remarks.append(f"The chat template rejects {lost} of it: {''.join(reasons[:1])}")
    remarks += [
        f"{counted(count, 'request')} would be refused: {rule.fault}"
        for rule, count in outcome.broken_rules.items()
        if outcome is base or outcome.is_refused(base)
    ]
    remarks += [
        f"In {counted(count, 'request')} {rejections.REMARKS[kind]}"
        for kind, count in sorted(outcome.concessions.items())
    ]
    if outcome.thoughts < base.thoughts:
        kept = outcome.thoughts / base.thoughts
        remarks.append(f"It keeps {min(kept, 0.99):.0%} of the reasoning that was sent")
    if outcome.summaries and is_extractive:
        remarks.append("Extractive: no model wrote its summaries or notes, so they spent no tokens")
    remarks += [
        f"{counted(count, 'summary', 'summaries')} {REMARKS[kind]}"
        for kind, count in outcome.remarks.items()
    ]
    if outcome.recipe.uses("tools-on-demand"):
        remarks.append(
            "The calls that would load each tool are not in the log, so it costs more than this"
        )
    return remarks


def _variant(name: str, tried: list[Outcome], base: Outcome, is_extractive: bool) -> Variant:
    best, evidence = tried[0], tried[0].evidence
    trials = [
        Trial(str(one.recipe), one.totals.tokens, one.hit_rate, one.cost, one.change_from(base))
        for one in tried
    ]
    return Variant(
        name=name,
        setting=str(best.recipe) if len(tried) > 1 else name,
        lossy=best.recipe.is_lossy,
        input_tokens=best.totals.tokens,
        hit_tokens=best.totals.hit_tokens,
        hit_rate=best.hit_rate,
        overhead_tokens=best.overhead_tokens,
        uncached_tokens=best.uncached_tokens,
        cost=best.cost,
        change=best.change_from(base),
        changed_requests=best.changed_requests,
        rejected=best.rejected,
        reasoning_kept=best.thoughts / base.thoughts if base.thoughts else None,
        evidence_kept=evidence.kept / evidence.needed if evidence.needed else None,
        evidence_lost=list(evidence.lost.values()),
        remarks=_remarks(best, base, is_extractive),
        trials=trials if len(tried) > 1 else [],
    )


def _rank(variant: Variant) -> tuple[float, float]:
    kept = 1 if variant.reasoning_kept is None else variant.reasoning_kept
    change = variant.change or 0
    return -kept, change if abs(change) >= LEAST_SAVING else 0


def _comparison(outcomes: dict[str, list[Outcome]], *, is_extractive: bool) -> Comparison:
    base = next(iter(outcomes.values()))[0]
    variants = [_variant(name, tried, base, is_extractive) for name, tried in outcomes.items()]
    lossless = (
        variant
        for variant, tried in zip(variants, outcomes.values(), strict=True)
        if variant.lossy is False and variant.change is not None and not tried[0].is_refused(base)
    )
    return Comparison(
        requests=base.totals.requests,
        skipped=base.skipped,
        exact=all(tried[0].is_exact for tried in outcomes.values()),
        cache=base.cache,
        ranked_by="uncached_tokens" if base.cost is None else "cost",
        variants=variants,
        best=min(lossless, key=_rank, default=variants[0]).name,
        volatile=[],
        evidence=base.evidence.needed,
        notes=list(base.notes),
        skipped_lines=list(base.skipped_lines),
    )


def compare_layouts(logs: list[Log], settings: Settings, write: StrPath | None) -> Comparison:
    layouts = Layouts.from_yaml(logs[0].source.name)
    models = Models(settings)
    outcomes = {}
    with _drafts_in(write) as new_draft:
        for order in layouts.orders_worth_a_replay():
            traffic = open_logs(layouts.requests(order, targets_of(models)), Settings())
            replayer = Replayer(traffic, models, new_draft=new_draft)
            outcomes[",".join(order)] = replayer.outcomes(lambda _: [parse(AS_LOGGED)])
        _save(outcomes, write, logs)
    result = _comparison(outcomes, is_extractive=False)
    written, *others = result.variants
    ranked = sorted(others, key=lambda variant: variant.change or 0)
    notes = [*result.notes, Limit.MADE_UP.note(result.requests)]
    return models.masker.result(replace(result, variants=[written, *ranked], notes=notes))
