"""Checks on the files that a command is about to write."""

from collections.abc import Iterable
from pathlib import Path

import click

from mcflow.errors import InputError

OUTPUT = click.Path(path_type=Path)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str]) -> None:
    """Refuse, before any work, an output that has no folder or would replace an input."""
    sources = [path for path in map(Path, inputs) if path.exists()]
    taken = set()
    for output in filter(None, outputs):
        if not output.parent.is_dir():
            raise InputError(f"{output}: there is no folder {output.parent}")
        if output.is_dir():
            raise InputError(f"{output} is a folder that already exists")
        if output.exists() and any(map(output.samefile, sources)):
            raise InputError(f"{output} is an input, and would be overwritten")
        if output.resolve() in taken:
            raise InputError(f"{output} is given for two outputs")
        taken.add(output.resolve())
