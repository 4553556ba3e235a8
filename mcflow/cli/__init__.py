"""The command line: parse, call, print. Commands import what they need when they run."""

import logging
import pkgutil
import sys
from importlib import import_module
from typing import Any

import click

from mcflow import __version__
from mcflow.errors import InputError, McflowError


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except (McflowError, OSError) as error:
            click.echo(f"mcflow: {error}", err=True)
            context.exit(2 if isinstance(error, InputError) else 1)


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # looked up late: a progress bar replaces it


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="mcflow")
def main() -> None:
    """Distributed Monte Carlo for multiple testing."""
    log = logging.getLogger("mcflow")
    log.handlers = [_Stderr()]
    log.setLevel(logging.INFO)


for _module in pkgutil.iter_modules(__path__):
    for _value in vars(import_module(f"{__name__}.{_module.name}")).values():
        if isinstance(_value, click.Command):
            main.add_command(_value)
