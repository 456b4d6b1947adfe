"""The options that several commands take."""

from typing import Annotated, Any, cast

import typer

from pycontext.config import load_config
from pycontext.settings import CACHES, Options

LOGS_HELP = "Files, folders, globs, or - for standard input."

Model = Annotated[
    str | None,
    typer.Option(
        metavar="ID|DIR",
        help="The tokenizer: a hub id, a folder or an OpenAI model. Without it, an estimate.",
    ),
]
ChatTemplate = Annotated[
    str | None, typer.Option(metavar="FILE", help="A Jinja template to use instead of the model's.")
]
BlockSize = Annotated[
    int | None,
    typer.Option(metavar="N", help="Tokens in a block.  [default: 64, or a trace's own]"),
]
Cache = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help=f"{', '.join(CACHES)}.  [default: auto, by each request's model]"
    ),
]
KvCacheDtype = Annotated[
    str | None,
    typer.Option(
        metavar="TYPE", help="For a capacity in GiB: auto (16 bits), fp8, fp4 or float32."
    ),
]
ReorderWindow = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="How far out of order lines on a pipe may be.  [default: 15m]"
    ),
]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="1 keeps the pass on one thread.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def with_config(**given: Any) -> Options:
    """The config file's settings, overridden by the options that were given."""
    chosen = {name: value for name, value in given.items() if value is not None}
    return cast(Options, {**load_config(), **chosen})
