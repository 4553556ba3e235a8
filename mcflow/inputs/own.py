"""What this user's mcflow made, as opposed to what it was given: a note for each file or store."""

import hashlib
from contextlib import suppress
from pathlib import Path

import platformdirs


def remember(thing: str, state: str) -> None:
    with suppress(OSError):  # then it counts as a stranger's, which is the safe side
        _note(thing).parent.mkdir(parents=True, exist_ok=True)
        _note(thing).write_text(state)


def recalled(thing: str) -> str | None:
    """The state in which it was left."""
    try:
        return _note(thing).read_text()
    except OSError:
        return None


def _note(thing: str) -> Path:
    name = hashlib.sha256(thing.encode(errors="replace")).hexdigest()
    return Path(platformdirs.user_state_dir("mcflow"), "made", name)
