"""The terminal report of `count`."""

from collections.abc import Iterator

from pycontext.commands.count import Count
from pycontext.sections.blocks import Bar, Block, Line, Table
from pycontext.sections.notes import show_notes
from pycontext.sections.numbers import Numbers, share

LONGEST_NAME = 50


def show_count(result: Count) -> Iterator[Block]:
    numbers, total = Numbers(result.exact), result.tokens.total
    tokens = numbers.tokens
    yield Line(f"{tokens(total)} prompt tokens ({numbers.precision})", "bold")
    marginal = {
        name.replace("_", " "): tokens(size) for name, size in vars(result.marginal).items()
    }
    parts: list[list[str | Bar]] = [
        [name, tokens(size), share(size, total), marginal.get(name, ""), Bar(size / max(total, 1))]
        for name, size in result.tokens.by_label().items()
    ]
    yield Table(["Prompt", "tokens", "share", "marginal", ""], parts)
    yield Line("Marginal: what leaving the part out would save, with its markers.", "dim")

    if result.tools and result.marginal.tools != 0:
        tools = sorted(result.tools, key=lambda tool: -(tool.tokens or 0))
        rows = [[tool.name[:LONGEST_NAME], tokens(tool.tokens)] for tool in tools]
        rows.append(["(fixed preamble)", tokens(result.tool_preamble)])
        yield Table(["Tool", "tokens"], rows, is_whole=True, row_styles={len(tools): "dim"})
        yield (
            f"With one-sentence descriptions and no parameter prose: "
            f"{tokens(result.trimmed_tools)}, not {tokens(result.marginal.tools)}."
        )
    yield from show_notes(result.notes, 1)
