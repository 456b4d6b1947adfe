"""The options that several commands take."""

from typing import Annotated, Any, cast

import typer

from pycontext.config import load_config
from pycontext.settings import Options

Model = Annotated[
    str | None,
    typer.Option(
        metavar="ID|DIR",
        help="The tokenizer: a hub id or a folder. Without one, counts are estimates.",
    ),
]
ChatTemplate = Annotated[
    str | None, typer.Option(metavar="FILE", help="A Jinja template to use instead of the model's.")
]
BlockSize = Annotated[
    int | None, typer.Option(metavar="N", help="Tokens in a cache block.  [default: 64]")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def with_config(**given: Any) -> Options:
    """The config file's settings, overridden by the options that were given."""
    chosen = {name: value for name, value in given.items() if value is not None}
    return cast(Options, {**load_config(), **chosen})
