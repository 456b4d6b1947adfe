"""Figures as reports write them. An estimate has a tilde."""

from pycontext.sections.figures import Tokens


def figure(number: int | None, *, exact: bool = True) -> str:
    if number is None:
        return "unknown"
    return f"{number:,}" if exact or number == 0 else f"~{number:,}"


def rate(value: float, *, exact: bool = True) -> str:
    return f"{'' if exact else '~'}{value:.1%}"


def dollars(amount: float | None, *, exact: bool = True) -> str:
    if amount is None:
        return "unknown"
    return f"{'' if exact else '~'}${amount:,.{2 if amount >= 0.1 or amount == 0 else 4}f}"


def share(part: int, total: int) -> str:
    return rate(part / max(total, 1))


def buckets(tokens: Tokens) -> dict[str, int]:
    named = {name.replace("_", " "): count for name, count in vars(tokens).items()}
    del named["total"]
    return {name: count for name, count in named.items() if count or name != "unseen"}
