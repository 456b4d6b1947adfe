"""The calls that did not read what their conversation had sent, in a log that lacks its text."""

from collections.abc import Iterator
from dataclasses import dataclass

from pycontext import _core
from pycontext.base.formatting import counted
from pycontext.findings.causes import Cause
from pycontext.findings.signs import NO_SIGN, SIGNS, fix_of
from pycontext.sections.blocks import Block, Heading, Line, Table
from pycontext.sections.section import Report, Run, Section

CAUSES_SHOWN = 3
CALLS_SHOWN = 10


@dataclass(frozen=True)
class ColdCall:
    file: str
    line: int
    nth: int
    """Among the requests of that line."""
    tokens: int
    cost: float | None
    """Beyond that of reading those tokens from the cache."""
    read_tokens: int
    """What it did read."""
    pause_seconds: float | None
    lifetime_seconds: float | None
    kind: str
    """It is "expired", "compacted", or else "rebuilt"."""
    stated_reason: str | None
    cause: Cause
    inferred: bool
    """Its sign came just before the call, and need not have been the reason."""
    evidence: list[str]
    """All that the log shows since the call before. The cause's own sign is first."""


@dataclass(frozen=True)
class ColdCause:
    cause: Cause
    requests: int
    inferred_requests: int
    tokens: int
    cost: float | None
    fix: str
    example: ColdCall
    """The largest."""


@dataclass(frozen=True)
class FromUsage:
    """What usage, times and a transcript show of the requests whose text the log lacks."""

    requests: int
    without_cache_figures: int
    expired_requests: int
    expired_tokens: int
    rebuilt_requests: int
    """Includes the requests that follow a compaction."""
    rebuilt_tokens: int
    causes: list[ColdCause]
    """Costliest first."""
    cold_calls: list[ColdCall]
    """The 100 largest."""


def measure(run: Run) -> dict[str, object]:
    limits, cold = run.core.notes.requests, run.core.cold_calls
    if not limits["incomplete"]:
        return {"from_usage": None}
    causes = [
        ColdCause(
            Cause(name),
            total.requests,
            total.inferred_requests,
            total.tokens,
            total.cost,
            fix_of(Cause(name), total.requests, total.partly_read_requests),
            cold_call(total.largest, run),
        )
        for name, total in cold.by_cause.items()
    ]
    is_priced = all(cause.cost is not None for cause in causes)
    causes.sort(key=lambda cause: (-((is_priced and cause.cost) or 0), -cause.tokens))
    found = FromUsage(
        requests=limits["incomplete"],
        without_cache_figures=limits["without_cached"],
        expired_requests=cold.expired.requests,
        expired_tokens=cold.expired.tokens,
        rebuilt_requests=cold.rebuilt.requests,
        rebuilt_tokens=cold.rebuilt.tokens,
        causes=causes,
        cold_calls=[cold_call(call, run) for call in cold.largest],
    )
    return {"from_usage": found}


def cold_call(call: _core.ColdCall, run: Run) -> ColdCall:
    pause, lifetime = (None if time is None else time / 1e6 for time in (call.pause, call.lifetime))

    unexpired = "compacted" if call.cause == Cause.COMPACTION else "rebuilt"
    return ColdCall(
        file=run.log.file_of(call.location),
        line=call.location.line,
        nth=call.location.nth,
        tokens=call.tokens,
        cost=call.cost,
        read_tokens=call.read_tokens,
        pause_seconds=pause,
        lifetime_seconds=lifetime,
        kind="expired" if call.has_expired else unexpired,
        stated_reason=call.miss_reason or None,
        cause=Cause(call.cause),
        inferred=call.is_inferred,
        evidence=[describe_sign(sign.name, sign.detail, pause, lifetime) for sign in call.signs],
    )


def describe_sign(name: str, detail: str, pause: float | None, lifetime: float | None) -> str:
    detail = "" if name == "resume" else detail
    if name in ("expiry", "pause", "idle"):
        times = (pause,) if name == "idle" else (pause, lifetime)
        detail = " against ".join(duration(time) for time in times if time)
    return SIGNS[name] + f" ({detail})" * bool(detail)


def duration(seconds: float) -> str:
    units = ((86_400, "days"), (3600, "h"), (60, "min"), (1, "s"))
    size, unit = next((unit for unit in units if seconds >= 2 * unit[0]), units[-1])
    return f"{round(seconds / size, 1):,g} {unit}"


def _size(report: Report, tokens: int, cost: float | None) -> str:
    return f"{report.rounded(tokens)} tokens" + f", {report.dollars(cost)}" * (cost is not None)


def name_cause(found: ColdCause) -> str:
    calls = counted(found.requests, "call")
    if found.inferred_requests == found.requests:
        return f"probably {found.cause}, {calls}"
    unsure = f" ({found.inferred_requests:,} probably)" * bool(found.inferred_requests)
    return f"{found.cause}, {calls}{unsure}"


def explain(call: ColdCall) -> str:
    return explain_cause(call.cause, call.evidence, inferred=call.inferred)


def explain_cause(cause: str, evidence: list[str], *, inferred: bool) -> str:
    reason, *others = evidence or [NO_SIGN]
    also = f"; also {'; '.join(others)}" * bool(others)
    return f"{'probably ' * inferred}{cause}: {reason}{also}"


def show_causes(report: Report) -> Iterator[Block]:
    """Where the screen is short, they share a line."""
    if (usage := report.result.from_usage) is None or report.is_detailed:
        return
    causes = usage.causes[:CAUSES_SHOWN]
    lines = [f"{name_cause(found)}: {_size(report, found.tokens, found.cost)}" for found in causes]
    if len(causes) > (report.most_breaks or 0):
        lines = ["; ".join(map(name_cause, causes))]
    # Under two totals, an indent would make them all seem the second one's.
    is_mixed = usage.expired_requests and usage.rebuilt_requests
    yield from (Line(f"Why: {line}") if is_mixed else Line(line, indent=2) for line in lines)


def show_details(report: Report) -> Iterator[Block]:
    """Each place is whole and on a line of its own, so that `count` can take it."""
    if (usage := report.result.from_usage) is None or not usage.causes:
        return
    yield Heading("Why calls were cold")
    for found in usage.causes:
        yield Line(f": {_size(report, found.tokens, found.cost)}", bold_start=name_cause(found))
        yield Line(found.fix, "cyan", indent=2)
        largest = [call for call in usage.cold_calls[:CALLS_SHOWN] if call.cause == found.cause]
        for call in largest or [found.example]:
            yield Line(f"{call.tokens:,} tokens, {explain(call)}", indent=2)
            yield Line(f"    {report.place(call.file, call.line, call.nth)}", "dim", wraps=False)


PAGE = """
{% if result.from_usage and result.from_usage.causes %}
<h2>Why calls were cold</h2>
<p>These calls did not read what their conversation had sent. The log lacks their whole prompts, so
each cause is what it shows just before. The cost is that beyond a read of the cache.</p>
<ol>
{% for found in result.from_usage.causes %}
{% set call = found.example %}
<li><div class="card"><strong>{{ name_cause(found) }}</strong>:
{{ report.tokens(found.tokens) }} tokens, {{ report.dollars(found.cost) }}
<p class="quiet">Largest at {{ report.place(call.file, call.line, call.nth) }}, \
{{ explain(call) }}.</p>
<p class="fix">{{ found.fix }}</p>{{ onward("cold-" ~ found.cause) }}</div></li>
{% endfor %}
</ol>
{% endif %}
"""
CALLS = """
{% if result.from_usage %}{{ table(tabulate_calls(report, result.from_usage), 20) }}{% endif %}
"""


def tabulate_calls(report: Report, usage: FromUsage) -> Table:
    rows = [
        [
            report.place(call.file, call.line, call.nth),
            "probably " * call.inferred + call.cause,
            f"{call.tokens:,}",
            report.dollars(call.cost),
            next(iter(call.evidence), ""),
        ]
        for call in usage.cold_calls
    ]
    return Table(["Cold call", "cause", "tokens", "cost", "sign"], rows)


SECTION = Section(
    measure, summary={21: show_causes}, details={5: show_details}, page={32: PAGE, 111: CALLS}
)
