"""Rewrites the loops of a lowered template, so that a render runs fewer passes of them."""

from collections.abc import Iterable, Iterator
from typing import Any

Lowered = list[Any]

# They only work out a value, and often one that stays the same while their operands change.
WATCHED = {"load", "attribute", "item", "not", "and", "or", "choose", "test", "filter", "method"}
WITHOUT_EFFECT = WATCHED | {"constant", "undefined", "arithmetic", "slice", "list", "keyword"}


def _each(lowered: Iterable[Lowered]) -> Iterator[Lowered]:
    for node in lowered:
        yield node
        yield from _each(node[2:])


def slots_loaded(lowered: Iterable[Lowered]) -> set[int]:
    return {node[1] for node in _each(lowered) if node[0] == "load"}


def end_when_idle(branching: Lowered, loop_slot: int) -> None:
    """Ends a scan that has found what it looks for, as templates write it without `break`.

    Once a flag from outside the loop picks a branch that does nothing, every later pass would too.
    """
    test = branching[2]
    is_flag = all(one[0] in ("load", "attribute", "not") for one in _each([test]))
    if not is_flag or max(slots_loaded([test])) >= loop_slot:
        return
    if branching[3] == ["block", None]:
        branching[3] = ["break", None]
    elif len(branching) == 4:
        branching.append(["break", None])


def memoise_loops(node: Lowered) -> None:
    """Marks the outermost loops that write, whose passes the core may remember."""
    match node:
        case ["for", slot, _, _, body, _] if any(one[0] == "output" for one in _each([body])):
            node[0], node[4] = "memoised_for", _with_watches(body, slot)
        case [operation, _, *children] if operation != "macro":
            for child in children:
                memoise_loops(child)


def _with_watches(node: Lowered, loop_slot: int) -> Lowered:
    """Wraps each largest expression that reads only `loop` and the variables around the loop."""
    if node[0] == "store_attribute":
        return node
    is_pure = node[0] in WATCHED and all(one[0] in WITHOUT_EFFECT for one in _each([node]))
    if is_pure and (slots := slots_loaded([node])) and max(slots) <= loop_slot:
        return ["watch", None, node]
    return [*node[:2], *(_with_watches(child, loop_slot) for child in node[2:])]
