from typing import Any

import click

import pycontext
from pycontext.cli import options
from pycontext.cli.progress import progress_bar
from pycontext.report.json import as_json


@click.command()
@click.argument("logs", nargs=-1, required=True, metavar="LOG...")
@click.option(
    "--variant",
    "variants",
    multiple=True,
    metavar="NAME",
    help="stable-first, markers, window, mask, user-only, compact, notes, pin, trim-tools, "
    "used-tools, tools-on-demand, scope, or file.py:function. Repeatable. With parameters, and "
    "combined: stable-first+mask:keep=2,stride=8",
)
@click.option("--sweep", is_flag=True, help="Try strides and thresholds, and keep the cheapest.")
@click.option("--write", metavar="DIR", help="Save each rewritten log as DIR/<name>.jsonl.")
@click.option(
    "--summariser", metavar="FILE.py:NAME", help="A function that writes summaries and notes."
)
@click.option("--html", metavar="FILE", help="Also write a page with a chart.")
@options.of_a_pass
@options.capacity
@options.ttl
@options.json
def compare(
    logs: tuple[str, ...], summariser: str | None, html: str | None, json: bool, **given: Any
) -> None:
    """Replay a log under layouts and context policies, and compare their cost.

    Given a YAML file of sections in place of a log, it ranks their orders.
    """
    from pycontext.analysis.variants import load_function
    from pycontext.logs.sources import find_sources, refuse_to_overwrite
    from pycontext.report.comparison import print_comparison
    from pycontext.report.terminal import make_console, print_skipped

    keywords = options.with_config(given)
    summarise = None if summariser is None else load_function(summariser)
    if html is not None:
        refuse_to_overwrite(find_sources(logs), html)
    with progress_bar(counts_bytes=False) as progress:
        result = pycontext.compare(logs, summarise=summarise, progress=progress, **keywords)
    print_skipped(result.skipped, result.skipped_lines)
    if json:
        print(as_json(result))
    else:
        print_comparison(make_console(), result)
    if html is not None:
        pycontext.write_html(result, html)
