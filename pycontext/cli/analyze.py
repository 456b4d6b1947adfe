import sys
from typing import Annotated

import typer

import pycontext
from pycontext.cli.options import BlockSize, ChatTemplate, Json, Model, with_config
from pycontext.cli.progress import progress_bar
from pycontext.report.json import as_json
from pycontext.settings import CACHES


def _rate(text: str) -> float:
    try:
        rate = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        rate = -1
    if not 0 <= rate <= 1:
        raise typer.BadParameter(f"{text!r} is not a rate such as 0.8 or 80%")
    return rate


def analyze(
    logs: Annotated[
        list[str],
        typer.Argument(metavar="LOG...", help="Files, folders, globs, or - for standard input."),
    ],
    model: Model = None,
    chat_template: ChatTemplate = None,
    cache: Annotated[
        str | None,
        typer.Option(metavar="|".join(CACHES), help="The cache to replay.  [default: auto]"),
    ] = None,
    block_size: BlockSize = None,
    reorder_window: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="How far out of order lines on a pipe may be.  [default: 15m]"
        ),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="1 keeps the pass on one thread.")
    ] = None,
    per_request: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write one JSON line for each request.")
    ] = None,
    fail_under: Annotated[
        float | None,
        typer.Option(
            metavar="RATE", parser=_rate, help="Exit 1 if the hit rate is lower, such as 0.8."
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Count a log's tokens, replay its cache, and find the breaks."""
    from pycontext.report.analysis import print_analysis, print_skipped
    from pycontext.report.terminal import make_console

    options = with_config(
        model=model,
        chat_template=chat_template,
        cache=cache,
        block_size=block_size,
        reorder_window=reorder_window,
        jobs=jobs,
    )
    with progress_bar() as progress:
        result = pycontext.analyze(logs, per_request=per_request, progress=progress, **options)
    print_skipped(make_console(stderr=True), result)
    if json:
        print(as_json(result))
    else:
        print_analysis(make_console(), result)
    if fail_under is not None and result.cache.hit_rate < fail_under:
        print(
            f"The hit rate, {result.cache.hit_rate:.2%}, is under {fail_under:.2%}.",
            file=sys.stderr,
        )
        raise typer.Exit(1)
