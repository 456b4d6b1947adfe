from typing import Annotated, Any

import typer

import pycontext
from pycontext.cli import options as shared
from pycontext.cli.progress import progress_bar
from pycontext.report.json import as_json


def simulate(
    logs: Annotated[
        list[str],
        typer.Argument(metavar="LOG_OR_TRACE...", help=shared.LOGS_HELP),
    ],
    capacity: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SIZE", help="Tokens or KV memory, such as 2M or 40GiB. Repeat it for a curve."
        ),
    ] = None,
    ttl: Annotated[
        list[str] | None, typer.Option(metavar="TIME", help="A lifetime, such as 5m. Repeatable.")
    ] = None,
    replicas: Annotated[
        list[int] | None,
        typer.Option(
            metavar="N", help="Also route over N replicas, each of that capacity. Repeatable."
        ),
    ] = None,
    cache: shared.Cache = None,
    model: shared.Model = None,
    chat_template: shared.ChatTemplate = None,
    block_size: shared.BlockSize = None,
    kv_cache_dtype: shared.KvCacheDtype = None,
    reorder_window: shared.ReorderWindow = None,
    jobs: shared.Jobs = None,
    json: shared.Json = False,
) -> None:
    """Find the hit rate at each capacity, lifetime and number of replicas."""
    from pycontext.report.simulation import print_simulation
    from pycontext.report.terminal import make_console, print_skipped

    options: Any = shared.with_config(
        capacity=capacity or None,
        ttl=ttl or None,
        cache=cache,
        model=model,
        chat_template=chat_template,
        block_size=block_size,
        kv_cache_dtype=kv_cache_dtype,
        reorder_window=reorder_window,
        jobs=jobs,
    )
    with progress_bar() as progress:
        result = pycontext.simulate(logs, replicas=replicas, progress=progress, **options)
    print_skipped(result.skipped, result.skipped_lines)
    if json:
        print(as_json(result))
    else:
        print_simulation(make_console(), result)
