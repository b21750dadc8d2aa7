"""The `cudafloor` command. It imports only the subcommand that is run."""

from __future__ import annotations

import atexit
import gc
import importlib
import traceback
from typing import Any

import click

from cudafloor._version import __version__
from cudafloor.cli.exit_status import BAD_INPUT, INTERRUPTED, NOT_KNOWN
from cudafloor.inputs.errors import InputError
from cudafloor.inputs.text import printable

_COMMANDS = ("check", "demo", "explain", "gate", "generate", "health", "needs", "plan", "serve", "smoke")
_LASTING = ("demo", "serve")
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
"""Imports make many objects and little garbage, so the other commands mostly end before a collection is due."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        if cmd_name not in _LASTING:
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        command: click.Command = getattr(importlib.import_module(f"cudafloor.cli.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        # Python and click would both exit with 1, which is our "no".
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"cudafloor: {printable(str(error))}", err=True)
            ctx.exit(BAD_INPUT)
        except MemoryError:
            click.echo("cudafloor: there is not enough memory for this input", err=True)
            ctx.exit(NOT_KNOWN)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception:
            traceback.print_exc()
            ctx.exit(NOT_KNOWN)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="cudafloor %(version)s")
def main() -> None:
    """Judge the CUDA that workloads bundle against the host's NVIDIA driver.

    Exit status: 0 yes, 1 no, 2 bad usage or input, 3 not known.
    """
    # Python's last collection of garbage frees nothing that the exit would not, and takes a tenth of a `check`.
    atexit.register(gc.freeze)
