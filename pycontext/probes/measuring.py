"""Runs a sample of a log through the model, under each variant."""

import itertools
import json
from collections.abc import Callable, Mapping
from contextlib import closing

from pycontext.base.errors import InputError
from pycontext.base.files import StrPath
from pycontext.base.settings import Settings
from pycontext.commands.analyze import analyze
from pycontext.commands.comparison import Measured
from pycontext.engine.log_pass import models_for
from pycontext.logs.records import read_entries
from pycontext.logs.scanning import Scanner
from pycontext.logs.single import STORE_BYTES
from pycontext.logs.sources import Source, find_sources
from pycontext.policies import Request, Summariser
from pycontext.policies.history import is_supported
from pycontext.probes.policies import SHARE_OF_WINDOW
from pycontext.runtime.local import LocalModel
from pycontext.runtime.model import Question
from pycontext.variants.recipes import Recipe
from pycontext.variants.replay import Outcome, Replayer, private_folder

REQUESTS_SEEN = 500
SAMPLE = 12


def sample_of(sources: list[Source], model: LocalModel) -> list[Request]:
    """The first conversations, one after another, since the runtime keeps only one."""
    with closing(read_entries(Scanner(sources, STORE_BYTES))) as entries:
        given = (each.body for each in itertools.islice(entries, REQUESTS_SEEN))
        bodies = [body for body in given if body and is_supported(body)]
    with private_folder() as folder:
        analyze(bodies, per_request=folder / "rows", replay=False)
        rows = list(map(json.loads, (folder / "rows").read_text().splitlines()))
    rows.sort(key=lambda row: row["conversation_id"])
    fitting = (body for row in rows if _fits(model, body := bodies[row["line"] - 1]))
    if not (sample := list(itertools.islice(fitting, SAMPLE))):
        raise InputError(
            f"none of the first {REQUESTS_SEEN} requests suits the chat template of {model.name} "
            "and fits its window: give another --probe-model"
        )
    return sample


def _fits(model: LocalModel, request: Request) -> bool:
    try:
        return model.size(request) <= SHARE_OF_WINDOW * (model.window or float("inf"))
    except InputError:
        return False


def measure(
    sample: list[Request],
    model: LocalModel,
    recipes: Mapping[str, Recipe],
    summarise: Summariser | None,
    chat_template: StrPath | None,
    advance: Callable[[], None],
) -> dict[str, Measured]:
    """A variant that the model cannot run is left out."""
    one_slot = {"llama.cpp": {"slots": 1}}
    settings = Settings(
        model.tokenizer, chat_template=chat_template, cache="llama.cpp", capacity=0, caches=one_slot
    )
    sources = find_sources(sample)
    logs: list[bytes] = []
    replayer = Replayer(sources, models_for(sources, settings), summarise)
    outcomes = list(
        replayer.outcomes([*recipes.values()], lambda _, p: logs.append(p.read_bytes()))
    )
    found: dict[str, Measured] = {}
    runs: dict[bytes, Measured | None] = {}
    for name, outcome, log in zip(recipes, outcomes, logs, strict=True):
        if log not in runs:
            runs[log] = _run(model, list(map(json.loads, log.splitlines())), outcome)
        if (measured := runs[log]) is not None:
            found[name] = measured
        advance()
    return found


def _run(model: LocalModel, requests: list[Request], outcome: Outcome) -> Measured | None:
    model.forget()
    try:
        replies = [model.answer(Question({"chat_template_kwargs": {}, **r}, 1)) for r in requests]
    except InputError:
        return None
    total = sum(each.prompt_tokens or 0 for each in replies)
    return Measured(
        requests=len(replies),
        input_tokens=total,
        simulated_hit_tokens=outcome.replayed.hit_tokens,
        reused_tokens=total - sum(each.prefill_tokens or 0 for each in replies),
        prefill_seconds=sum(each.prefill_seconds or 0 for each in replies),
    )
