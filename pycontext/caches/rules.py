"""Works out the rules for a model, from the dated table and the user's settings."""

import json
import os
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from importlib.resources import files
from typing import Any, Self

from pycontext.base import units
from pycontext.base.errors import InputError
from pycontext.base.model_names import first_row, matches
from pycontext.base.settings import Settings
from pycontext.caches import llama_cpp_memory, sglang_memory, vllm_memory
from pycontext.caches.architecture import Architecture, architecture_of

ENGINES = ("vllm", "sglang", "llama.cpp", "lru")
MEMORIES = {
    "vllm": vllm_memory.engine_values,
    "sglang": sglang_memory.engine_values,
    "llama.cpp": llama_cpp_memory.engine_values,
}
SECTIONS = ("tools", "system", "messages")


@cache
def builtin_table() -> dict[str, Any]:
    table = tomllib.loads(files(__package__).joinpath("rules.toml").read_text("utf-8"))
    caches = table["caches"]
    caches["openai-breakpoints"]["parameters"] |= caches["openai"]["parameters"]
    return table


@dataclass(frozen=True)
class Rules:
    name: str
    """The name that `--cache` takes."""
    asked: dict[str, Any]
    """The settings from rules.toml and the config, with durations in seconds."""
    architecture: Architecture | None = None
    """Of a self-hosted model that has a config."""
    for_layers: dict[str, Any] = field(default_factory=dict)
    """What the engine changes for that model, such as a larger block."""

    @cached_property
    def values(self) -> dict[str, Any]:
        return self.asked | self.for_layers

    @property
    def is_engine(self) -> bool:
        """Whether the user runs the cache, and so chooses its size."""
        return self.name in ENGINES

    @property
    def needs_markers(self) -> bool:
        return "markers" in self.values

    @property
    def has_lifetime(self) -> bool:
        return self.values.get("ttl") is not None

    def flag(self, key: str) -> bool:
        return bool(self.values.get(key))

    @property
    def has_other_layers(self) -> bool:
        """Than those with full attention, in an engine that treats them differently."""
        return self.name in MEMORIES and bool(self.architecture and not self.architecture.is_plain)

    @property
    def may_vary(self) -> bool:
        """Whether the size and timing of the engine's steps can move its hits."""
        is_unlimited = self.name == "vllm" and self.values.get("capacity") is None
        return self.has_other_layers and not is_unlimited

    def with_capacity(self, tokens: int | None, tiers: Sequence[int] = ()) -> Self:
        """A token stands for the memory that it takes in the layers that grow with the prompt."""
        if not self.is_engine:
            return self
        if not (self.has_other_layers and self.architecture):
            return self.with_values(capacity=tokens, tiers=list(tiers))
        size = self.architecture.bytes_per_token
        memory = None if tokens is None else tokens * size
        own = MEMORIES[self.name](self.architecture, self.asked, memory, [n * size for n in tiers])
        return replace(self, for_layers=own | {"has_other_layers": True})

    def with_full_attention(self) -> Self:
        return replace(self, architecture=None, for_layers={})

    def with_ttl(self, seconds: float) -> Self:
        """One lifetime for every entry, whatever the requests ask for."""
        return self.with_values(ttl=seconds, long_ttl=seconds, ttls={})

    def with_values(self, **changes: object) -> Self:
        return replace(self, asked=self.asked | changes)

    def as_json(self) -> str:
        return json.dumps(self.values)


class RuleBook:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        names = builtin_table()["caches"]
        self._caches = _table_of(_check_table, "caches", settings.caches)
        self._rows = _table_of(_check_table, "rules", settings.rules)
        for name in [*self._caches, *(row.get("cache", "vllm") for row in self._rows.values())]:
            if name not in names:
                raise InputError(f"there is no cache {name!r}; the caches are {', '.join(names)}")
        self.capacity = None if settings.capacity is None else self.tokens_in(settings.capacity)

    def architecture(self, name: str = "") -> Architecture | None:
        settings = self._settings
        mapped = (model for pattern, model in settings.models.items() if matches(name, pattern))
        model = settings.model or next(mapped, None)
        if model is None and not name and len(named := set(settings.models.values())) == 1:
            model = named.pop()
        found = None if model is None else architecture_of(str(model), settings.kv_cache_dtype)
        return found and found.shared_by(settings.tensor_parallel_size or 1)

    def tokens_in(self, capacity: int | str, key: str = "capacity") -> int:
        size = units.size(key, capacity)
        if not size.is_bytes:
            return size.amount
        if (architecture := self.architecture()) is None:
            raise InputError(f"a {key} of {capacity} needs a --model that has a config.json")
        if architecture.fault:
            raise InputError(architecture.fault)
        return int(size.amount // architecture.bytes_per_token)

    def for_model(self, name: str, provider: str = "") -> Rules:
        settings, table = self._settings, builtin_table()
        # Files on this machine are not a hosted model, whatever their folder is called.
        is_local = not name and os.path.exists(settings.model or "")  # noqa: PTH110
        name = name or str(settings.model or "")
        builtin = _check_table("rules", _builtin_row("" if is_local else name, provider))
        own = first_row(self._rows, name)
        natural = own.get("cache") or builtin.get("cache", "vllm")
        chosen = natural if settings.cache in ("auto", _public(natural)) else settings.cache
        values = {**_builtin_cache(chosen)}
        values["parameters"] = parameters = {**values.get("parameters", {})}
        for ending, default in first_row(table["defaults"], name).items():
            for path, parameter in parameters.items():
                if path.endswith(ending):
                    parameters[path] = parameter | {"default": default}
        builtin |= first_row(table["requests"], name)
        layers = [builtin if builtin.get("cache") == chosen else {}, self._caches.get(chosen, {})]
        for layer in [*layers, own if natural == chosen else {}]:
            parameters = values.get("parameters", {}) | layer.get("parameters", {})
            values |= {**layer, "parameters": parameters}
        if "minimum" in own:
            values["assumed"] = False
        if provider == "bedrock" and values.get("bedrock_refuses_long_ttl"):
            values["refuses_long_ttl"] = True
        rules = Rules(_public(chosen), values)
        if settings.block_size is not None and rules.name in ("vllm", "sglang", "lru"):
            rules = rules.with_values(block_size=settings.block_size)
        if rules.is_engine:
            rules = replace(rules, architecture=self.architecture(name)).with_capacity(
                self.capacity
            )
        if settings.ttl is not None:
            rules = rules.with_ttl(units.seconds("ttl", settings.ttl))
        if rules.name != "lru" and None not in (
            rules.values.get("ttl"),
            rules.values.get("capacity"),
        ):
            raise InputError(
                f"{rules.name} has no time limit; only lru takes a ttl with a capacity"
            )
        return rules


@cache
def _builtin_cache(name: str) -> Mapping[str, Any]:
    return _check_table("caches", builtin_table()["caches"][name])


def _builtin_row(name: str, provider: str) -> dict[str, Any]:
    table = builtin_table()
    row = first_row(table["rules"], name)
    if provider in ENGINES:
        return {"cache": provider}
    if provider and not row and provider in table["providers"]:
        return {"cache": table["providers"][provider], "assumed": True}
    return {"cache": "hosted"} if provider and row.get("cache", "vllm") == "vllm" else row


def _public(cache_name: str) -> str:
    return cache_name.removesuffix("-breakpoints")


def _table_of(check: Callable[[str, Any], object], key: str, value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{key} must be a table, not {value!r}")
    return {name: check(f"{key}.{name}", entry) for name, entry in value.items()}


def _parameter(key: str, value: object) -> object:
    if not isinstance(value, Mapping) or value.get("from") not in SECTIONS:
        raise InputError(f"{key} must be a table whose `from` is one of {', '.join(SECTIONS)}")
    return json.loads(json.dumps(dict(value), sort_keys=True, default=str))


def _model(key: str, value: object) -> object:
    known = {table["model"] for table in builtin_table()["caches"].values()}
    return units.choice(key, value, sorted(known))


def _billing_header(key: str, value: object) -> object:
    return units.choice(key, value, ["kept", "dropped", "dropped_from_system", "masked"])


def _system_messages(key: str, value: object) -> object:
    return units.choice(key, value, ["refused", "accepted", "followed"])


CHECKS: dict[str, Callable[[str, Any], object]] = {
    **dict.fromkeys(
        ("block_size", "step", "step_tokens", "slots", "markers", "markers_read", "context_window"),
        units.count,
    ),
    **dict.fromkeys(("minimum", "lookback"), partial(units.count, least=0)),
    **dict.fromkeys(("ttl", "long_ttl", "readable_after"), units.seconds),
    **dict.fromkeys(("similarity", "write_factor", "long_write_factor"), units.amount),
    **dict.fromkeys(("cache", "ttl_parameter"), units.string),
    **dict.fromkeys(
        ("keeps_output", "computes_last_token", "drops_old_reasoning", "is_upper_bound", "assumed"),
        units.flag,
    ),
    **dict.fromkeys(("checks_requests", "binds_thinking", "signs_calls"), units.flag),
    **dict.fromkeys(
        ("refuses_long_ttl", "bedrock_refuses_long_ttl", "refuses_tool_markers"), units.flag
    ),
    **dict.fromkeys(("window_ratio", "state_ratio"), units.amount),
    "checkpoints": partial(units.count, least=0),
    "checkpoint_every": units.count,
    "system_messages": _system_messages,
    "model": _model,
    "billing_header": _billing_header,
    "ttls": partial(_table_of, units.seconds),
    "parameters": partial(_table_of, _parameter),
}


def _check_table(where: str, table: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for key, value in table.items():
        if (name := key.replace("-", "_")) not in CHECKS:
            raise InputError(
                f"{where} has an unknown key {key!r}; the keys are {', '.join(CHECKS)}"
            )
        values[name] = CHECKS[name](f"{where}.{key}", value)
    return values
