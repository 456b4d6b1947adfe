"""What to do first, from what the log is made of."""

from collections.abc import Iterator

from pycontext import _core
from pycontext.base.formatting import counted, rounded
from pycontext.sections.result import Advice, Analysis

LOW_HIT_RATE = 0.7
DOMINANT = 0.5
LARGE_CATALOGUE = 0.25
WORTH_SAYING = 0.02


def advice_for(result: Analysis, composition: _core.Composition) -> list[Advice]:
    return [
        *_cache(result),
        *_window(composition),
        *_bulk(result, composition),
        *_tools(result),
        *_roll_out(result),
    ]


def _cache(result: Analysis) -> Iterator[Advice]:
    reported = result.reported.hit_rate if result.reported else None
    rate = result.cache.hit_rate if reported is None else reported
    if rate >= LOW_HIT_RATE:
        return
    misses, total = result.misses, max(result.tokens.total, 1)
    remedies = [
        (misses.break_, "lost to breaks", "remove the breaks, costliest first"),
        (misses.expired, "expired", "use the longer lifetime, or call again within it"),
        (misses.evicted, "evicted", "give it more room; `simulate` says how much"),
        (
            misses.not_stored,
            "not stored",
            "make the shared prefix longer than the minimum, or than a block",
        ),
    ]
    if result.reported:
        remedies.append(
            (
                result.reported.missed_tokens,
                "missed by the provider",
                "check routing and cache keys",
            )
        )
    tokens, fate, remedy = max(remedies)
    if result.from_usage and tokens < misses.unknown:
        return  # What would help depends on the text.
    evidence = f"The hit rate is {rate:.0%}, under 70%"
    if tokens >= WORTH_SAYING * total:
        yield Advice(
            "fix-cache",
            f"Fix the cache first: {remedy}.",
            f"{evidence}; {tokens / total:.0%} of tokens were {fate}.",
        )
    else:
        action = "No fix to the cache will help much: send less, or share more between requests."
        yield Advice(
            "little-reuse", action, f"{evidence}, but {misses.new / total:.0%} of tokens were new."
        )


def _window(composition: _core.Composition) -> Iterator[Advice]:
    if count := composition.near_window_with_errors:
        yield Advice(
            "mask-resolved",
            "Near the window, mask only results that are resolved, and keep recent errors whole.",
            f"{counted(count, 'request')} filled 80% of it with an error in the last 3 turns.",
        )


def _bulk(result: Analysis, composition: _core.Composition) -> Iterator[Advice]:
    total, documents = max(result.tokens.total, 1), result.documents.tokens
    results = (result.tokens.tool_results - documents.tool_results) / total
    history = (composition.history_tokens - documents.conversation) / total
    if results > DOMINANT:
        yield Advice(
            "mask-results",
            "Mask old tool results, then compact.",
            f"Tool results are {results:.0%} of all tokens.",
        )
    if result.documents.share > DOMINANT:
        yield Advice(
            "summarise-documents",
            "Summarise the documents, then partition the work over several contexts.",
            f"Documents are {result.documents.share:.0%} of all tokens.",
        )
    if history > DOMINANT:
        times = result.conversations.amplification
        yield Advice(
            "compact-history",
            "Compact the history.",
            f"It is {history:.0%} of all tokens, and "
            f"a conversation bills {times:.1f} times its last prompt.",
        )


def _tools(result: Analysis) -> Iterator[Advice]:
    total = max(result.tokens.total, 1)
    offered = [tool for tool in result.tools if tool.offered]
    unused = [tool for tool in offered if not tool.calls]
    idle = sum(tool.definition_tokens for tool in unused) / total
    if result.tokens.tools / total >= LARGE_CATALOGUE or idle >= 2 * WORTH_SAYING:
        never = (
            f"; {len(unused)} of {len(offered)} were never called ({idle:.0%})" if unused else ""
        )
        yield Advice(
            "trim-tools",
            "Trim the tool definitions, or load them on demand.",
            f"They are {result.tokens.tools / total:.0%} of all tokens{never}.",
        )
    for tool in result.unknown_tools[:1]:
        yield Advice(
            "unknown-tools",
            "Check the instructions for tools that do not exist.",
            f"{tool.name} got {counted(tool.calls, 'call')}"
            + (f"; the nearest is {tool.nearest}." if tool.nearest else "."),
        )


def _roll_out(result: Analysis) -> Iterator[Advice]:
    deployments = [each for each in result.timeline.deployments if each.avoidable_tokens]
    if deployments:
        switched = sum(each.interrupted_conversations for each in deployments)
        tokens = rounded(sum(each.avoidable_tokens for each in deployments))
        yield Advice(
            "roll-out-gradually",
            "Roll changes out gradually: let running conversations finish on the old version.",
            f"{counted(len(deployments), 'deployment')} switched "
            f"{counted(switched, 'conversation')} midway, and {tokens} history tokens went cold.",
        )
