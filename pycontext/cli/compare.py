from typing import Any

import click

import pycontext
from pycontext.base.errors import InputError
from pycontext.cli import options
from pycontext.cli.output import print_result
from pycontext.cli.progress import long_run


@click.command()
@options.logs
@options.variant
@click.option("--sweep", is_flag=True, help="Try strides and thresholds, and keep the cheapest.")
@click.option("--write", metavar="DIR", help="Save each rewritten log as DIR/<name>.jsonl.")
@click.option(
    "--summariser",
    metavar="FILE.py:NAME",
    help="A function that writes summaries and notes, or `model`.",
)
@click.option("--recall", is_flag=True, help="Ask a model what it recalls under each variant.")
@click.option("--measure", is_flag=True, help="Time a model's prefill on a sample of each.")
@click.option(
    "--probe-model", metavar="ID|DIR", help="The model that those two run.  [default: --model]"
)
@options.endpoint
@options.trials
@click.option("--html", metavar="FILE", help="Also write a page with a chart.")
@options.replay
@options.capacity
@options.ttl
@options.json
def compare(
    logs: tuple[str, ...],
    summariser: str | None,
    probe_model: str | None,
    endpoint: str | None,
    html: str | None,
    json: bool,
    **given: Any,
) -> None:
    """Replay a log under layouts and context policies, and compare their cost.

    Given a YAML file of sections in place of a log, it ranks their orders.
    """
    from pycontext.logs.sources import find_sources, refuse_to_overwrite
    from pycontext.report.comparison import show_comparison
    from pycontext.variants.recipes import load_function

    keywords = options.with_config(given)
    if html is not None:
        refuse_to_overwrite(find_sources(logs), html)
    runs_a_model = keywords["recall"] or keywords["measure"] or summariser == "model"
    if (probe_model or endpoint or "trials" in keywords) and not runs_a_model:
        raise InputError("--probe-model, --endpoint and --trials go with --recall or --measure")
    with long_run(is_quiet=not runs_a_model) as (progress, status):
        probe: Any = {"model": probe_model, "endpoint": endpoint, "status": status}
        summarise = None
        if summariser == "model":
            writer = probe_model or (None if endpoint else keywords.get("model"))
            summarise = pycontext.summariser(**probe | {"model": writer})
        elif summariser is not None:
            summarise = load_function(summariser)
        result = pycontext.compare(
            logs, summarise=summarise, probe=probe, progress=progress, **keywords
        )
    print_result(result, show_comparison, json=json)
    if html is not None:
        pycontext.write_html(result, html)
