"""The errors whose message is all that a user needs: the CLI prints them with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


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
