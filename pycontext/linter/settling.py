"""Turns the parts that one site lays out into the prompts that it can send."""

from collections.abc import Iterator

from pycontext.linter.prompt import Changes, Kind, Origin, Part, ValueCause

MOST_CALLERS = 16


def by_caller(parts: list[Part], room: int = MOST_CALLERS) -> Iterator[list[Part]]:
    """A wrapper sends another prompt for each of its callers."""
    arms: dict[int, list[int]] = {}
    for condition, arm in sorted(set().union(*{part.branch for part in parts}), reverse=True):
        if condition < 0:
            arms.setdefault(condition, []).insert(0, arm)
    function = next((key for key, found in arms.items() if 1 < len(found) <= room), None)
    if function is None:
        yield parts
        return
    ways = {(function, arm) for arm in arms[function]}
    for way in sorted(ways):
        others = ways - {way}
        own = [
            part._replace(branch=part.branch - ways) if way in part.branch else part
            for part in parts
            if others.isdisjoint(part.branch)
        ]
        yield from by_caller(own, room // len(ways))


def settled(parts: list[Part], *, is_open: bool) -> tuple[Part, ...]:
    outlives = any(part.kind is Kind.HISTORY and not part.is_grown for part in parts)
    run = Changes.REQUEST if outlives else Changes.CONVERSATION

    def settle(cause: ValueCause) -> ValueCause:
        return cause._replace(changes=run) if cause.changes is Changes.RUN else cause

    parts = [p._replace(causes=tuple(map(settle, p.causes))) if p.causes else p for p in parts]
    values = [at for at, part in enumerate(parts) if part.kind is Kind.VALUE]
    is_lone = not is_open and all(p.kind is not Kind.HISTORY and not p.causes for p in parts)
    # Calls must differ somewhere, and only this, or its fields, can differ.
    subjects = {parts[at].text.partition(".")[0] or at for at in values}
    if is_lone and len(subjects) == 1 and parts[values[-1]].is_argument:
        only = parts[values[0]]
        asked = ValueCause(Origin.INPUT, Changes.REQUEST, only.span, is_guess=True)
        parts[values[0]] = only._replace(causes=(asked,))
    return tuple(parts)
