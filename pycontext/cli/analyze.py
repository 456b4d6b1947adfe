import sys
from typing import Annotated

import typer

import pycontext
from pycontext.cli import options as shared
from pycontext.cli.progress import progress_bar
from pycontext.report.json import as_json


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
        typer.Argument(metavar="LOG...", help=shared.LOGS_HELP),
    ],
    model: shared.Model = None,
    chat_template: shared.ChatTemplate = None,
    cache: shared.Cache = None,
    block_size: shared.BlockSize = None,
    capacity: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE", help="An engine's size, such as 2M or 40GiB.  [default: no limit]"
        ),
    ] = None,
    kv_cache_dtype: shared.KvCacheDtype = None,
    ttl: Annotated[
        str | None, typer.Option(metavar="TIME", help="One lifetime for all entries, such as 1h.")
    ] = None,
    reorder_window: shared.ReorderWindow = None,
    jobs: shared.Jobs = None,
    per_request: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write one JSON line for each request.")
    ] = None,
    html: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write a page to send to others.")
    ] = None,
    source: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Find the line in this folder that wrote each break."),
    ] = None,
    group_by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD", help="Break the figures down by a field, such as metadata.team."
        ),
    ] = None,
    details: Annotated[
        bool, typer.Option("--details", help="Show every break, tools, conversations and more.")
    ] = False,
    mask: Annotated[
        bool | None,
        typer.Option(
            help="Hide keys, tokens and e-mail addresses in quotes.  [default: mask]",
            show_default=False,
        ),
    ] = None,
    fail_under: Annotated[
        float | None,
        typer.Option(
            metavar="RATE", parser=_rate, help="Exit 1 if the hit rate is lower, such as 0.8."
        ),
    ] = None,
    json: shared.Json = False,
) -> None:
    """Count a log's tokens, replay its cache, and find the breaks."""
    from pycontext.logs.sources import find_sources, refuse_to_overwrite
    from pycontext.report.analysis import print_analysis
    from pycontext.report.terminal import make_console, print_skipped

    options = shared.with_config(
        mask=mask,
        capacity=capacity,
        kv_cache_dtype=kv_cache_dtype,
        ttl=ttl,
        model=model,
        chat_template=chat_template,
        cache=cache,
        block_size=block_size,
        reorder_window=reorder_window,
        jobs=jobs,
    )
    if html is not None:
        refuse_to_overwrite(find_sources(logs), html)
    with progress_bar() as progress:
        result = pycontext.analyze(
            logs,
            per_request=per_request,
            group_by=group_by or (),
            capacity_curve=html is not None,
            source=source,
            progress=progress,
            **options,
        )
    print_skipped(result.skipped, result.skipped_lines)
    if json:
        print(as_json(result))
    else:
        print_analysis(make_console(), result, details=details)
    if html is not None:
        pycontext.write_html(result, html)
    if fail_under is not None and result.cache.hit_rate < fail_under:
        print(
            f"The hit rate, {result.cache.hit_rate:.2%}, is under {fail_under:.2%}.",
            file=sys.stderr,
        )
        raise typer.Exit(1)
