"""The command line: parse, call, print. Commands import what they need when they run."""

import gc
import logging
import os
import pkgutil
import sys
import threading
from importlib import import_module
from typing import Any

import click

from mcflow import __version__
from mcflow.errors import InputError, McflowError


class _Commands(click.Group):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().__call__(*arguments, **options)
        except SystemExit as stop:
            parcel = sys.modules.get("mcflow.runner.parcel")
            if parcel and any(one.name == parcel.TASK_THREAD for one in threading.enumerate()):
                # Python's own exit would unload the code that an abandoned task is still running.
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(int(stop.code or 0))
            gc.freeze()  # or Python spends a tenth of a second tidying up what is about to go
            raise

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


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="mcflow")
def main() -> None:
    """Distributed Monte Carlo for multiple testing. Start with `mcflow init`."""
    log = logging.getLogger("mcflow")
    log.handlers = [_Stderr()]
    log.setLevel(logging.INFO)


for _module in pkgutil.iter_modules(__path__):
    for _value in vars(import_module(f"{__name__}.{_module.name}")).values():
        if isinstance(_value, click.Command):
            main.add_command(_value)
