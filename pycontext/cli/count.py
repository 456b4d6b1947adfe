from typing import Annotated

import typer

import pycontext
from pycontext.cli.options import ChatTemplate, Json, Model, with_config
from pycontext.report.json import as_json


def count(
    request: Annotated[
        str, typer.Argument(help="A JSON file with one request, or - for standard input.")
    ],
    model: Model = None,
    chat_template: ChatTemplate = None,
    json: Json = False,
) -> None:
    """Show what fills one request, and what each part and tool costs."""
    from pycontext.report.count import print_count
    from pycontext.report.terminal import make_console

    result = pycontext.count(request, **with_config(model=model, chat_template=chat_template))
    if json:
        print(as_json(result))
    else:
        print_count(make_console(), result)
