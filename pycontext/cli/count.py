from typing import Any

import click

import pycontext
from pycontext.cli import options
from pycontext.report.json import as_json


@click.command()
@click.argument("request")
@options.model
@options.chat_template
@options.of_a_log
@options.json
def count(request: str, json: bool, **given: Any) -> None:
    """Show what fills one request, and what each part and tool costs.

    REQUEST is a JSON file with one request, or - for standard input.
    """
    from pycontext.report.count import print_count
    from pycontext.report.terminal import make_console

    result = pycontext.count(request, **options.with_config(given))
    if json:
        print(as_json(result))
    else:
        print_count(make_console(), result)
