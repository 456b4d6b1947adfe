"""The command line. Each command parses its arguments, calls the library and prints."""

import gc
import io
import os
import sys
from importlib import import_module
from importlib.util import find_spec

import click

from pycontext.base.errors import InputError
from pycontext.cli.streams import prepare_streams
from pycontext.report.text import harmless

COMMANDS = "analyze calibrate compare count diff export lint probe serve simulate".split()  # noqa: SIM905
UNUSABLE_INPUT = 2
INTERRUPTED = 130
# Parsed JSON and syntax trees are many objects, and hardly any cycles.
ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000
# The stages of a pass need Python only for moments, and must not wait long for those.
SECONDS_BETWEEN_THREADS = 0.0005
ONLY_THE_LINTER = (
    "this copy was installed without its core, so it only lints files on disk. For the rest, "
    "install pycontext-llm in full, or give the hook `additional_dependencies: []`"
)


class _Commands(click.Group):
    """Loads only the command that is run, so that a commit hook does not wait for the rest."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For a misspelt name, click suggests one of those that are loaded.
        for name in [cmd_name] if cmd_name in COMMANDS else COMMANDS:
            self.add_command(getattr(import_module(f"{__name__}.{name}"), name))
        return super().get_command(ctx, cmd_name)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pycontext-llm", message="%(prog)s %(version)s")
def root() -> None:
    """What fills your prompts, and why the prefix cache missed."""


def main() -> None:
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    sys.setswitchinterval(SECONDS_BETWEEN_THREADS)
    prepare_streams()
    try:
        try:
            sys.exit(root(prog_name="pycontext", standalone_mode=False))
        finally:
            sys.stdout.flush()
            gc.freeze()  # Spares the collections that Python makes as it exits.
    except click.ClickException as error:
        from pycontext.base.masking import masked

        error.show(usage := io.StringIO())
        print(masked(usage.getvalue()), end="", file=sys.stderr)
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(INTERRUPTED)
    except InputError as error:
        print(f"pycontext: {harmless(str(error))}", file=sys.stderr)
        sys.exit(UNUSABLE_INPUT)
    except ImportError:
        if find_spec("pycontext._core") is not None:
            raise
        print(f"pycontext: {ONLY_THE_LINTER}", file=sys.stderr)
        sys.exit(UNUSABLE_INPUT)
    except (OSError, MemoryError) as error:
        reason = error.strerror if isinstance(error, OSError) else "out of memory: lower --memory"
        print(f"pycontext: the output is incomplete: {reason or error}", file=sys.stderr)
        os._exit(UNUSABLE_INPUT)  # Or else Python would try to flush the rest.
