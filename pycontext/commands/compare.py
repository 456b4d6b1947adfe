"""The same traffic under each layout and policy."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pycontext.base.errors import InputError
from pycontext.base.files import StrPath, replacing
from pycontext.base.settings import Settings
from pycontext.commands.comparison import Comparison, Trial, Variant
from pycontext.engine.log_pass import Progress, models_for
from pycontext.engine.models import Models
from pycontext.findings.privacy import masked
from pycontext.logs.opening import options_to_try
from pycontext.logs.sources import Source, find_sources, refuse_to_overwrite
from pycontext.policies import Policy, Summariser
from pycontext.sections.figures import Note, counted
from pycontext.variants import recipes
from pycontext.variants.layouts import Layouts
from pycontext.variants.recipes import AS_LOGGED, Recipe, named_recipes
from pycontext.variants.replay import Outcome, Replayer, private_folder, rereadable

USUAL = (
    "stable-first",
    "window",
    "window:stride=10",
    "mask",
    "user-only",
    "trim-tools",
    "used-tools",
)
USUAL_WITH_MARKERS = ("markers", "stable-first+markers")
REMARKS = {
    "missing": "lost identifiers, numbers or rules, which were put back",
    "off-goal": "left out passages on the goal, which were put back",
    "too-short": "would have cut more than 70%, and were filled up with extracts",
    "too-long": "came out no shorter, and gave way to extracts",
}


def compare_costs(
    sources: list[Source],
    variants: str | Sequence[str | Policy],
    settings: Settings,
    sweep: bool,
    write: StrPath | None,
    summarise: Summariser | None,
    progress: Progress | None,
) -> Comparison:
    if len(sources) == 1 and sources[0].name.lower().endswith((".yaml", ".yml")):
        if variants or sweep:
            raise InputError("a file of sections takes no variants: its orders are the variants")
        return _of_layouts(sources, settings, write)
    named = named_recipes(variants)
    with private_folder() as folder:
        models = models_for(sources, settings)
        replayer = Replayer([rereadable(each, folder) for each in sources], models, summarise)
        survey = replayer.survey
        if survey.models.total() == survey.unsupported:
            raise _nothing_usable(replayer)
        has_markers = any(models.rules_of(name).needs_markers for name in survey.models)
        named = named if variants else named_recipes(USUAL + USUAL_WITH_MARKERS * has_markers)
        tried = {
            name: r.settings(sweep=sweep, has_markers=has_markers) for name, r in named.items()
        }
        outcomes = _replayed(replayer, tried, _targets(list(named), write, sources), progress)
        result = _comparison(outcomes, is_extractive=summarise is None)
    notes = result.notes
    if survey.unsupported:
        notes.append(
            Note(
                "not_rewritten",
                survey.unsupported,
                "Only OpenAI chat and Anthropic bodies are rewritten",
            )
        )
    if survey.abridged:
        message = "The log lacks some of the prompt, such as the tools: only the rest is compared"
        notes.append(Note("abridged", survey.abridged, message))
    shown = masked if settings.mask else str
    skipped = [replace(each, reason=shown(each.reason)) for each in survey.skips.lines]
    return replace(
        result,
        exact=result.exact and not survey.abridged,
        skipped=survey.skips.count + survey.models.total() - result.requests,
        skipped_lines=skipped + result.skipped_lines,
        volatile=[shown(each) for each in survey.volatile],
    )


def _nothing_usable(replayer: Replayer) -> InputError:
    for skipped in replayer.survey.skips.lines[: not replayer.survey.models]:
        return InputError(
            f"no usable request: {skipped.file}, line {skipped.line}: {masked(skipped.reason)}"
            + options_to_try(replayer.sources, skipped.reason)
        )
    return InputError(
        "the log has no OpenAI chat or Anthropic Messages request, which is what policies take"
    )


def _targets(names: list[str], folder: StrPath | None, sources: list[Source]) -> dict[str, Path]:
    if folder is None:
        return {}
    paths = {name: Path(folder, re.sub(r"[/\\\0]", "_", name) + ".jsonl") for name in names}
    for path in paths.values():
        refuse_to_overwrite(sources, path)
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}") from error
    return paths


def _save(rewritten: Path, target: Path) -> None:
    with rewritten.open("rb") as given, replacing(target) as file:
        if target.is_file() or not target.exists():
            os.fchmod(file.fileno(), 0o600)  # It is as private as the log.
        shutil.copyfileobj(given, file.buffer)


def _replayed(
    replayer: Replayer,
    tried: dict[str, list[Recipe]],
    targets: dict[str, Path],
    progress: Progress | None,
) -> dict[str, list[Outcome]]:
    """Each variant's settings, the cheapest first."""
    owners = {id(recipe): name for name, settings in tried.items() for recipe in settings}
    everything = [recipe for settings in tried.values() for recipe in settings]
    for recipe in everything:
        replayer.check(recipe)
    found: dict[str, list[Outcome]] = {name: [] for name in tried}

    def keep(outcome: Outcome, path: Path) -> None:
        name = owners[id(outcome.recipe)]
        found[name] = sorted([*found[name], outcome], key=lambda o: (-o.replayed.requests, o.price))
        if name in targets and found[name][0] is outcome:
            _save(path, targets[name])

    for done, _ in enumerate(replayer.outcomes(everything, keep), 1):
        if progress is not None:
            progress(done, len(everything))
    return found


def _remarks(outcome: Outcome, base: Outcome, is_extractive: bool) -> list[str]:
    remarks = []
    if outcome.replayed.requests < base.replayed.requests:
        reasons = [
            each.reason for each in outcome.replayed.rejected if each not in base.replayed.rejected
        ]
        lost = counted(base.replayed.requests - outcome.replayed.requests, "request")
        remarks.append(f"The chat template rejects {lost} of it: {''.join(reasons[:1])}")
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
    best = tried[0]
    trials = [
        Trial(
            str(o.recipe), o.replayed.input_tokens, o.replayed.hit_rate, o.cost, o.change_from(base)
        )
        for o in tried
    ]
    return Variant(
        name=name,
        setting=str(best.recipe) if len(tried) > 1 else name,
        lossy=best.recipe.is_lossy,
        input_tokens=best.replayed.input_tokens,
        hit_tokens=best.replayed.hit_tokens,
        hit_rate=best.replayed.hit_rate,
        overhead_tokens=best.overhead_tokens,
        uncached_tokens=best.uncached_tokens,
        cost=best.cost,
        change=best.change_from(base),
        changed_requests=best.changed_requests,
        remarks=_remarks(best, base, is_extractive),
        trials=trials if len(tried) > 1 else [],
    )


def _comparison(outcomes: dict[str, list[Outcome]], *, is_extractive: bool) -> Comparison:
    base = next(iter(outcomes.values()))[0]
    if not base.replayed.requests:
        raise InputError(
            f"no usable request: {''.join(each.reason for each in base.replayed.rejected[:1])}"
        )
    variants = [_variant(name, tried, base, is_extractive) for name, tried in outcomes.items()]
    lossless = (each for each in variants if each.lossy is False and each.change is not None)
    return Comparison(
        requests=base.replayed.requests,
        skipped=0,
        exact=all(tried[0].replayed.is_exact for tried in outcomes.values()),
        cache=base.replayed.cache,
        ranked_by="uncached_tokens" if base.cost is None else "cost",
        variants=variants,
        best=min(lossless, key=lambda each: each.change or 0, default=variants[0]).name,
        volatile=[],
        notes=list(base.replayed.notes),
        skipped_lines=[replace(each, file=AS_LOGGED) for each in base.replayed.rejected],
    )


def _of_layouts(sources: list[Source], settings: Settings, write: StrPath | None) -> Comparison:
    layouts = Layouts.from_yaml(sources[0].name)
    models = Models(settings)
    orders = layouts.orders_worth_a_replay()
    targets = _targets([",".join(order) for order in orders], write, sources)
    outcomes = {}
    for order in orders:
        name = ",".join(order)
        requests = layouts.requests(order, models.rules_of)
        save = (lambda _, path, name=name: _save(path, targets[name])) if targets else None
        replayer = Replayer(find_sources(requests), models)
        outcomes[name] = list(replayer.outcomes([recipes.parse(AS_LOGGED)], save))
    result = _comparison(outcomes, is_extractive=False)
    written, *others = result.variants
    made_up = Note(
        "made_up",
        result.requests,
        "The traffic is made up from the file; the first order is as written",
    )
    ranked = sorted(others, key=lambda each: each.change or 0)
    return replace(result, variants=[written, *ranked], notes=[*result.notes, made_up])
