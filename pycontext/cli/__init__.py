"""The command line. Each command parses its arguments, calls the library and prints."""

import io
import sys
from typing import Annotated

import typer

from pycontext.cli import analyze, count, diff, lint, simulate
from pycontext.errors import InputError
from pycontext.report.text import harmless

UNUSABLE_INPUT = 2

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (analyze.analyze, count.count, diff.diff, simulate.simulate, lint.lint):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"pycontext {version('pycontext-llm')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """What fills your prompts, and why the prefix cache missed."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="pycontext")
    except InputError as error:
        print(f"pycontext: {harmless(str(error))}", file=sys.stderr)
        sys.exit(UNUSABLE_INPUT)
