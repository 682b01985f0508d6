"""The daemon's side of `session_facts.py`, and the three times from which facts hold."""

import time
from contextlib import suppress
from pathlib import Path

from claude_hooks.client.common import session_facts
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.common.session_facts import Following
from claude_hooks.daemon.core.runtime import Runtime


class SessionFacts:
    """What cannot be written now is held, and counts, until `write_held` succeeds."""

    def __init__(self, runtime: Runtime) -> None:
        self._state = runtime.state
        self._followed: dict[str, Following] = {}
        self._held_opt_outs: set[Path] = set()
        self._held_follows: dict[str, str] = {}
        self._held_times: dict[Path, float] = {}
        self.captured_since = self.opt_outs_since = self.followed_since = time.time()

    def load(self, *, following: bool) -> None:
        root = self._state.root
        self.captured_since = self._since(root / "capturing-since")
        self.opt_outs_since = self._since(root / "facts-since")
        if following:
            self.followed_since = self._since(self._state.following_since)
        else:
            self._held_follows.clear()
            session_facts.stop_following(self._state)
        held = {session: self._followed[session] for session in self._held_follows}
        self._followed = {
            name: one for name, (one, _) in session_facts.followed(self._state).items()
        } | held
        with suppress(OSError):  # a turn that then fails to be saved reports it
            self.write_held()

    def opt_out(self, session: str, prompt_id: str = "") -> None:
        self._held_opt_outs.add(session_facts.opt_out_file(self._state, session, prompt_id))

    def is_opted_out(self, session: str, prompt_id: str = "") -> bool:
        path = session_facts.opt_out_file(self._state, session, prompt_id)
        return path in self._held_opt_outs or path.exists()

    def follow(self, session: str, transcript: str, following: Following) -> None:
        """A session that is followed already can only come to be so from an earlier offset."""
        known = self._followed.get(session)
        if transcript and (known is None or following.offset < known.offset):
            missed_start = known.missed_start if known else following.missed_start
            self._followed[session] = Following(following.offset, missed_start)
            self._held_follows[session] = transcript

    def is_followed(self, session: str) -> bool:
        return session in self._followed

    def covers(self, session: str, offset: int, moment: float) -> bool:
        """Whether a turn that lies there, and began then, should have been captured."""
        if not (following := self._followed.get(session)):
            return False
        ran_since = following.missed_start and moment >= self.followed_since
        return offset >= following.offset or ran_since

    def tells_of_loss(self, notice: str) -> bool:
        """Of turns that this state folder should have got."""
        return f"{session_facts.UNSAVED_TURNS} {self._state} (" in notice

    def write_held(self) -> None:
        """Raises OSError."""
        for path in list(self._held_opt_outs):
            session_facts.note(path)
            self._held_opt_outs.discard(path)
        for session, transcript in list(self._held_follows.items()):
            session_facts.follow(self._state, session, transcript, self._followed[session])
            del self._held_follows[session]
        for path, moment in list(self._held_times.items()):
            write_atomically(path, str(moment).encode(), sync=False)
            del self._held_times[path]

    def _since(self, path: Path) -> float:
        with suppress(OSError, ValueError):
            return float(path.read_bytes())
        return self._held_times.setdefault(path, time.time())
