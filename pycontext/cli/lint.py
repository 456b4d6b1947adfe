import gc
import os
import sys
from typing import Annotated, Any, Literal

import typer

import pycontext
from pycontext.cli.options import Json
from pycontext.config import load_lint_config

# Syntax trees are many small objects that stay alive, which the collector would pass over in vain.
ALLOCATIONS_PER_COLLECTION = 1_000_000


def _listed(given: list[str] | None) -> list[str]:
    return [name.strip() for each in given or () for name in each.split(",") if name.strip()]


def lint(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="PATH...", help="Files and folders.  [default: .]")
    ] = None,
    format: Annotated[
        Literal["text", "json", "sarif", "github"], typer.Option(help="How to print the findings.")
    ] = "text",
    against: Annotated[
        str | None,
        typer.Option(metavar="REV", help="Also report edits to prompts since this commit."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="ID|DIR", help="Also check this model's own chat template."),
    ] = None,
    select: Annotated[
        list[str] | None, typer.Option(metavar="RULES", help="Only these, with commas between.")
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="RULES", help="Not these.")] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Leave out these files, as .gitignore would."),
    ] = None,
    fail_on: Annotated[
        str | None,
        typer.Option(metavar="LEVEL", help="Exit 1 on: error, warning or never.  [default: error]"),
    ] = None,
    explain: Annotated[
        str | None, typer.Option(metavar="RULE", help="Say what a rule finds and why, and exit.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="Processes to use.  [default: every core]")
    ] = None,
    json: Json = False,
) -> None:
    """Find cache breakers in prompt templates and code. Exit 1 on an error."""
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    from pycontext.linter.settings import check_rule
    from pycontext.report import lint as report

    if explain is not None:
        check_rule(explain)
        print(report.explanation(explain), end="")
        return
    options: Any = load_lint_config()
    options["jobs"] = options.get("jobs", os.cpu_count()) if jobs is None else jobs
    options["exclude"] = [*options.get("exclude", ()), *(exclude or ())]
    if select:
        options |= {"select": _listed(select), "ignore": []}
    options["ignore"] = [*options.get("ignore", ()), *_listed(ignore)]
    if fail_on is not None:
        options["fail_on"] = fail_on
    result = pycontext.lint(
        paths or ([] if model else ["."]), against=against, model=model, **options
    )

    for each in result.unparsed:
        print(report.not_parsed(each), file=sys.stderr)
    if json or format == "json":
        from pycontext.report.json import as_json

        print(as_json(result))
    elif format == "sarif":
        from importlib.metadata import version

        print(report.as_sarif(result, version("pycontext-llm")))
    elif format == "github":
        print(report.as_github(result))
    else:
        print(report.as_text(result, colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR")))
    raise typer.Exit(int(result.failed))
