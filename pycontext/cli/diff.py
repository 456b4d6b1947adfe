import sys
from typing import Any

import click

import pycontext
from pycontext.cli import options
from pycontext.report.json import as_json


@click.command()
@click.argument("a")
@click.argument("b")
@options.model
@options.chat_template
@options.cache
@options.block_size
@options.of_a_log
@options.json
def diff(a: str, b: str, json: bool, **given: Any) -> None:
    """Find where two requests or text files first differ. Exit 1 on a break.

    A is the one that is sent first.
    """
    from pycontext.report.diff import print_diff
    from pycontext.report.terminal import make_console

    result = pycontext.diff(a, b, **options.with_config(given))
    if json:
        print(as_json(result))
    else:
        print_diff(make_console(), result)
    sys.exit(int(result.is_break))
