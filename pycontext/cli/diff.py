from typing import Annotated

import typer

import pycontext
from pycontext.cli.options import BlockSize, Cache, ChatTemplate, Json, Model, with_config
from pycontext.report.json import as_json


def diff(
    a: Annotated[str, typer.Argument(help="The request or text file that is sent first.")],
    b: Annotated[str, typer.Argument(help="The one that follows it.")],
    model: Model = None,
    chat_template: ChatTemplate = None,
    cache: Cache = None,
    block_size: BlockSize = None,
    json: Json = False,
) -> None:
    """Find where two requests or text files first differ. Exit 1 on a break."""
    from pycontext.report.diff import print_diff
    from pycontext.report.terminal import make_console

    options = with_config(
        model=model, chat_template=chat_template, cache=cache, block_size=block_size
    )
    result = pycontext.diff(a, b, **options)
    if json:
        print(as_json(result))
    else:
        print_diff(make_console(), result)
    raise typer.Exit(1 if result.is_break else 0)
