"""The terminal report of `simulate`."""

from rich.console import Console

from pycontext.base.formatting import counted
from pycontext.commands.simulate import Point, Simulation
from pycontext.report.numbers import figure, rate
from pycontext.report.terminal import bar, print_notes, table
from pycontext.report.text import harmless


def print_simulation(console: Console, result: Simulation) -> None:
    def shown(value: float | None) -> str:
        return "" if value is None else rate(value, exact=result.exact)

    total = figure(result.total_tokens, exact=result.exact)
    console.print(
        f"{counted(result.requests, 'request')}, {total} prompt tokens, on {result.cache}"
    )
    ceiling = result.ceiling
    headline = f"At most {shown(ceiling.hit_rate)} can hit."
    if ceiling.capacity_for_90_percent:
        memory = (
            ""
            if ceiling.gib_for_90_percent is None
            else f" ({ceiling.gib_for_90_percent:,.1f} GiB)"
        )
        headline += f" 90% of that takes about {ceiling.capacity_for_90_percent:,} tokens{memory}."
    console.print(headline + "\n", style="bold")

    has_memory = any(point.gib is not None for point in result.curve)
    curve = table("Capacity", *["GiB"] * has_memory, "hit rate", "optimal", "")
    for point in result.curve:
        memory = "" if point.gib is None else f"{point.gib:,.1f}"
        rates = (shown(point.hit_rate), shown(point.optimal_hit_rate))
        curve.add_row(
            _capacity(point),
            *[memory] * has_memory,
            *rates,
            bar(console, point.hit_tokens, result.total_tokens),
        )
    console.print(curve)

    if result.lifetimes:
        lifetimes = table("Lifetime", *(harmless(str(each.ttl)) for each in result.lifetimes))
        lifetimes.add_row("hit rate", *(shown(each.hit_rate) for each in result.lifetimes))
        console.print()
        console.print(lifetimes)
    if result.replicas:
        routes = table("Routing", "replicas", "capacity of each", "hit rate", "busiest")
        for each in result.replicas:
            capacity = "no limit" if each.capacity is None else harmless(str(each.capacity))
            routes.add_row(
                each.routing,
                str(each.replicas),
                capacity,
                shown(each.hit_rate),
                rate(each.busiest_share),
            )
        console.print()
        console.print(routes)
    print_notes(console, result.notes, result.requests)


def _capacity(point: Point) -> str:
    return "no limit" if point.capacity_tokens is None else f"{point.capacity_tokens:,}"
