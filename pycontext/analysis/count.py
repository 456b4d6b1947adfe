"""What fills one request, and what leaving each part out would save."""

import json
from dataclasses import dataclass
from typing import Any, Unpack

from pycontext import _core
from pycontext.analysis.notes import notes_for
from pycontext.analysis.result import Note, Tokens
from pycontext.analysis.tool_trimming import trim_tool
from pycontext.errors import InputError
from pycontext.files import StrPath
from pycontext.logs.single import read_request, single_source
from pycontext.logs.sources import Record
from pycontext.settings import Options, Settings
from pycontext.tokens.counters import Counters

Json = dict[str, Any]

STUB: Json = {"role": "user", "content": ""}


@dataclass(frozen=True)
class Marginal:
    """Sums to the total. A part is None if the template accepts no request without it."""

    system: int | None
    tools: int | None
    conversation: int | None
    tool_results: int | None


@dataclass(frozen=True)
class ToolCost:
    name: str
    tokens: int | None
    """Without the preamble, which stays for as long as any tool does."""


@dataclass(frozen=True)
class Count:
    exact: bool
    tokens: Tokens
    marginal: Marginal
    tools: list[ToolCost]
    tool_preamble: int | None
    """What the template adds once for having tools at all."""
    trimmed_tools: int | None
    """`marginal.tools` with one-sentence descriptions and no prose on parameters."""
    notes: list[Note]


def count(request: StrPath | Record, **options: Unpack[Options]) -> Count:
    """Counts one request, given as a file or as a dict.

    >>> count({"messages": [{"role": "user", "content": "Hi"}]}).tokens.total
    """
    settings = Settings(**options)
    counters = Counters(settings)
    source = single_source(request)
    try:
        call = counters.count_one(read_request(source))
    except _core.Rejected as error:
        raise InputError(f"{source.name}: {error}") from error
    totals = _core.totals_of([call])
    tokens = Tokens.from_buckets(totals.ledger.buckets)
    counted = sum(call.buckets)
    # An estimate was scaled to the logged usage, and its parts must follow.
    scale = (tokens.total - tokens.unseen) / max(counted, 1)
    variants = _Variants(call.request, counters, scale)

    tools = variants.tools
    system = variants.head([]) if variants.system else 0
    catalogue = variants.cost_of(tools)
    tool_results = _minus(tokens.total - tokens.unseen, variants.without_tool_results())
    own = [ToolCost(_name_of(tool), variants.own_cost(index)) for index, tool in enumerate(tools)]
    return Count(
        exact=totals.remarks.estimated == 0,
        tokens=tokens,
        marginal=Marginal(
            system, catalogue, _minus(tokens.total, system, catalogue, tool_results), tool_results
        ),
        tools=own,
        tool_preamble=_minus(catalogue, *(tool.tokens for tool in own)),
        trimmed_tools=variants.cost_of([trim_tool(tool) for tool in tools]),
        notes=notes_for(totals.remarks),
    )


def _minus(total: int | None, *parts: int | None) -> int | None:
    return None if total is None or None in parts else total - sum(filter(None, parts))


def _name_of(tool: Json) -> str:
    function = tool["function"] if isinstance(tool.get("function"), dict) else tool
    return str(function.get("name") or tool.get("type") or "")


class _Variants:
    """Counts the request with parts left out. None is a request that the template rejects."""

    def __init__(self, request: _core.Request, counters: Counters, scale: float) -> None:
        self._counters = counters
        self._scale = scale
        self._request = request
        self._messages: list[Json] = [json.loads(message) for message in request.messages]
        self._known: dict[str, int | None] = {}
        self.system = [m for m in self._messages if m["role"] in ("system", "developer")]
        self.tools: list[Json] = json.loads(request.tools or "[]")

    def head(self, tools: list[Json]) -> int | None:
        """The system message and these tools alone."""
        alone = self._total(self.system, tools) if self.system else None
        if alone is not None:
            return alone
        return _minus(self._total([*self.system, STUB], tools), self._total([STUB], []))

    def cost_of(self, tools: list[Json]) -> int | None:
        # Both sides get the stub if either needs it, so that it cancels out.
        for messages in (self.system, [*self.system, STUB], self._messages):
            if (
                messages
                and (cost := _minus(*(self._total(messages, t) for t in (tools, [])))) is not None
            ):
                return cost
        return None

    def own_cost(self, index: int) -> int | None:
        others = self.tools[:index] + self.tools[index + 1 :]
        # The last tool would take the preamble with it, so it is measured beside a copy of itself.
        more, fewer = (self.tools, others) if others else (self.tools * 2, self.tools)
        return _minus(self.cost_of(more), self.cost_of(fewer))

    def without_tool_results(self) -> int | None:
        def is_result(message: Json) -> bool:
            return message["role"] in ("tool", "function")

        kept = [m for m in self._messages if not is_result(m)]
        emptied = [{**m, "content": ""} if is_result(m) else m for m in self._messages]
        continues = self._request.continue_final_message
        total = self._total(kept, self.tools, continues) if kept else None
        return self._total(emptied, self.tools, continues) if total is None else total

    def _total(
        self, messages: list[Json], tools: list[Json], continues: bool = False
    ) -> int | None:
        body = {
            "model": self._request.model,
            "timestamp": None if self._request.time is None else self._request.time / 1e6,
            "messages": messages,
            "tools": tools,
            "add_generation_prompt": self._request.add_generation_prompt,
            "continue_final_message": continues,
            **json.loads(self._request.settings or "{}"),
        }
        key = json.dumps(body)
        if key not in self._known:
            try:
                call = self._counters.count_one(read_request(single_source(body)))
                self._known[key] = round(sum(call.buckets) * self._scale)
            except _core.Rejected:
                self._known[key] = None
        return self._known[key]
