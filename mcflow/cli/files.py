"""The files that a command writes. It replaces only its own, as it left them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from mcflow.errors import InputError
from mcflow.inputs.own import recalled, remember
from mcflow.inputs.paths import checked_path

OUTPUT = Path
force_option = click.option(
    "--force", is_flag=True, help="Replace a file that this command did not write."
)


@contextmanager
def writing(outputs: Iterable[Path | None], inputs: Iterable[str], force: bool) -> Iterator[None]:
    """Refuse the outputs before any work, or else note them afterwards as this command's own."""
    sources = [path for path in map(checked_path, inputs) if path.exists()]
    before: dict[Path, str | None] = {}
    for output in filter(None, outputs):
        resolved = checked_path(output).resolve()
        if not output.parent.is_dir():
            raise InputError(f"{output}: there is no folder {output.parent}")
        if output.is_dir():
            raise InputError(f"{output} is a folder that already exists")
        if output.exists() and any(map(output.samefile, sources)):
            raise InputError(f"{output} is an input, and would be overwritten")
        if resolved in before:
            raise InputError(f"{output} is given for two outputs")
        before[resolved] = state = _state(resolved)
        if state and not force and state != last_written(output):
            raise InputError(
                f"{output} exists, and is not as this command left it; choose another name, or"
                " add --force to replace it"
            )
    try:
        yield
    finally:
        for path, state in before.items():
            if (now := _state(path)) and now != state:
                remember(_as_ours(path), now)


def last_written(path: Path) -> str | None:
    return recalled(_as_ours(path.resolve()))


def _as_ours(path: Path) -> str:
    return f"{click.get_current_context().info_name} {path}"


def _state(path: Path) -> str | None:
    """None where there is nothing to lose."""
    if not path.is_file() or not (status := path.stat()).st_size:
        return None
    return f"{status.st_size} {status.st_mtime_ns}"


def check_picture(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"--picture {path}: the name must end in .png, .pdf, .svg")
