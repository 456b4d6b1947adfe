"""The parameters of the token estimate, for each family of closed models."""

import json
import zlib
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

from pycontext import _core
from pycontext.base.model_names import matches

Numbers = dict[str, float]

FAMILIES = {
    "gpt-oss* | *distill*": "generic",
    "gpt-3* | gpt-4 | gpt-4-[0t]* | gpt-4-1106* | gpt-4-32k*": "gpt-4",
    "gpt-4* | chatgpt-*": "gpt-4o",
    "gpt-[5-9]* | o[134] | o[134]-* | codex-*": "gpt-5",
    "claude*-4.[56]*": "claude-4.5",
    "claude*-4.7*": "claude-4.7",
    "claude-[123iv]* | claude-*-3.* | claude-4-[os]* | claude-*-4 | claude-*-4[@:[]*": "claude-3",
    "claude*-4.[01] | claude*-4.[01][!0-9]* | claude-*-4-2025* | claude-*-4-v*": "claude-3",
    "claude-sonnet-5 | claude-sonnet-5[@:[]* | claude-sonnet-5-[2v]*": "claude-sonnet-5",
    "claude*": "claude-4.8",
    "gemini*": "gemini",
    "deepseek*": "deepseek",
    "nova-*": "nova",
}
# The first family to use each Claude family's vocabulary.
VOCABULARIES = {
    "claude-3": "claude-3",
    "claude-4.5": "claude-3",
    "claude-4.7": "claude-4.7",
    "claude-4.8": "claude-4.7",
    "claude-sonnet-5": "claude-4.7",
}
WEIGHTS = (
    "word",
    "fragment",
    "digits",
    "symbols",
    "space",
    "foreign",
    "schema_word",
    "schema_other",
)
GENERIC: Numbers = {
    **dict.fromkeys(WEIGHTS, 1.0),
    **dict.fromkeys(("system", "message"), 3),
    **dict.fromkeys(("request", "chat_tools", "other_tools", "tool", "forced_tool"), 0),
    **dict.fromkeys(("thinking", "schema", "tool_call", "tool_result"), 0),
}


def family_of(model: str) -> str:
    return next(
        (family for patterns, family in FAMILIES.items() if matches(model, patterns)), "generic"
    )


def numbers_of(family: str) -> Numbers:
    """The estimator's weights, and the tokens and options of the provider's prompt format."""
    return {
        **GENERIC,
        # The instructions on how to cite, as recorded calls show them.
        "citations": 600 if family.startswith("claude") else 0,
        **load_fitted().get(family, {}),
        "shows_schema": family.startswith(("gpt", "claude")),
        "drops_old_reasoning": False,
        "separates_parts": False,
    }


def estimator_of(family: str, numbers: Numbers, threads: int = 1) -> _core.Encoder:
    ngrams = zlib.decompress(ngram_file(family).read_bytes()) if family in VOCABULARIES else b""
    return _core.Encoder.estimator(numbers, ngrams, threads)


def ngram_file(family: str) -> Traversable:
    """The weights of byte pairs and triples, compressed. Written by `tools/fit_ngrams.py`."""
    return files(__package__).joinpath(f"{VOCABULARIES[family]}.ngrams")


@cache
def load_fitted() -> dict[str, Numbers]:
    """The numbers that differ from `GENERIC`. Written by `tools/fit_estimates.py`."""
    table: dict[str, Numbers] = json.loads(
        files(__package__).joinpath("families.json").read_bytes()
    )
    return table
