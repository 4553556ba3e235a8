"""The errors whose message is all that a user needs: the CLI prints them with no traceback."""

import traceback
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path


class McflowError(Exception):
    """Something outside mcflow failed: a disk, a cluster, a plug-in."""


class InputError(McflowError, ValueError):
    """The input is refused. The message names the key, line or value."""


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest right one."""
    names = sorted(known)
    nearest = get_close_matches(str(name).lower(), names, n=1)
    hint = f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(names)}"
    return InputError(f"unknown {what} '{name}'; {hint}")


def listed(values: Sequence[object], most: int = 5) -> str:
    """The first few values, for a message."""
    return ", ".join(map(str, values[:most])) + ", ..." * (len(values) > most)


def explained(error: Exception) -> McflowError:
    """Any error as one message, naming where it entered code that is not ours: a plug-in."""
    if isinstance(error, McflowError):
        return error
    frames, ours = traceback.extract_tb(error.__traceback__), Path(__file__).parent
    last = max((i for i, f in enumerate(frames) if ours in Path(f.filename).parents), default=-1)
    where = frames[min(last + 1, len(frames) - 1)]
    place = f"{where.name} ({where.filename}, line {where.lineno})"
    failure = McflowError(f"{place} raised {type(error).__name__}: {error}")
    failure.add_note("".join(traceback.format_exception(error)))  # it may be on another machine
    return failure
