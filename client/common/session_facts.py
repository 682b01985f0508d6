"""Which sessions are followed, and which sessions and turns were opted out.

Each fact is the name of a file. It can then be noted on a full disk, by a shim as by the daemon,
and outlives the loss of a database. These names are a stored format.
"""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from .paths import State

# With nowhere to note an opt-out, the shim says this, and the transcript then holds the fact.
UNNOTED_OPT_OUT = "claude-hooks is off for this turn, and could not write that down"
# Not SessionEnd or PreCompact: their prompt id is that of a turn which may have ended before.
OPT_OUT_EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "Stop",
    "StopFailure",
    "Interrupt",
    "SubagentStop",
)
# Followed by the state folder. A transcript that holds this notice has turns that were lost here.
UNSAVED_TURNS = "Turns cannot be saved in"
_FROM_NO_OFFSET = 1 << 62
_UNIQUE_ID_CHARS = 32


class Following(NamedTuple):
    """Which of a session's turns are to be kept, whether or not a hook gets through for them."""

    offset: int  # in its transcript
    missed_start: bool  # then those before that too, if they ran while capture was on

    @classmethod
    def from_event(cls, start_source: str, transcript_size: int) -> "Following":
        """For the first event that is heard of it. Only a SessionStart has a source."""
        if start_source == "fork":  # its transcript will begin with another session's turns
            return cls(_FROM_NO_OFFSET, missed_start=False)
        return cls(transcript_size, missed_start=start_source in ("", "compact"))


def is_unique(prompt_id: str) -> bool:
    """Then the same id in another session is a fork's copy of that turn."""
    return len(prompt_id) >= _UNIQUE_ID_CHARS


def opt_out_file(state: State, session: str, prompt_id: str = "") -> Path:
    """Without a prompt, it says that only turns that a hook has passed on may be kept."""
    name = prompt_id if is_unique(prompt_id) else f"{session}/{prompt_id}"
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:32]
    return state.sessions / "opted-out" / digest


def note(path: Path) -> None:
    """Raises OSError."""
    if not os.path.isdir(path.parent):
        for folder in reversed(path.parents[:3]):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(0o600)


def follow(state: State, session: str, transcript: str, following: Following) -> None:
    mark = "+" if following.missed_start else ""
    note(path := _followed(state) / f"{_name_of(session)}@{following.offset}{mark}")
    with suppress(OSError):  # on a full disk, the transcript is found by its name
        path.write_bytes(os.fsencode(transcript))


def is_followed(state: State, session: str) -> bool:
    return any(_followed(state).glob(f"{_name_of(session)}@*"))


def followed(state: State) -> dict[str, tuple[Following, Path]]:
    """By session, with the file that holds its transcript's path. The earliest offset counts."""
    found: dict[str, tuple[Following, Path]] = {}
    for path in _followed(state).glob("*@*"):
        name, _, offset = path.name.removesuffix("+").rpartition("@")
        if offset.isdecimal():
            fact = Following(int(offset), path.name.endswith("+")), path
            found[unquote(name)] = min(fact, found.get(unquote(name), fact))
    return found


def stop_following(state: State) -> None:
    """Turns that run while capture is off are not missed ones."""
    state.following_since.unlink(missing_ok=True)
    shutil.rmtree(_followed(state), ignore_errors=True)


def _followed(state: State) -> Path:
    return state.sessions / "followed"


def _name_of(session: str) -> str:
    return quote(session, safe="", errors="replace")[:200]
