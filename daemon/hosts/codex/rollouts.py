"""Codex's transcripts on disk: `sessions/YYYY/MM/DD/rollout-TIME-ID.jsonl`. Blocks."""

from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from claude_hooks.client.common.hosts import codex_folder
from claude_hooks.daemon.hosts import line_files
from claude_hooks.daemon.hosts.agent import Env, TranscriptFile
from claude_hooks.daemon.hosts.codex import glances
from claude_hooks.daemon.hosts.codex.translation import Translation
from claude_hooks.daemon.hosts.codex.usage import RequestReader
from claude_hooks.daemon.hosts.records import Entry
from claude_hooks.daemon.hosts.requests import ApiRequest

_NAMES = "rollout-*.jsonl"
_ID_CHARS = 36


class Rollouts(line_files.LineFiles):
    def place(self, env: Env) -> Path:
        return codex_folder(env) / "sessions"

    def found_in(self, place: Path) -> Iterator[TranscriptFile]:
        own = (one for one in self.usage_files(place) if not _is_of_subagent(one))
        return line_files.described(own, self.session_of)

    def session_of(self, path: str) -> str:
        return glances.heading_of(path).id or Path(path).stem[-_ID_CHARS:]

    def entries(self, path: str, offset: int = 0) -> Iterator[Entry]:
        start = _start_of_turn(path, offset)
        read = Translation(glances.heading_of(path)).records_in
        found = line_files.entries_in(line_files.lines_from(path, start), start, read)
        return (entry for entry in found if entry.start >= offset)

    def subagents(self, path: str) -> Iterator[tuple[str, str]]:
        """They lie in the folders of the days on which the session ran."""
        file, session = Path(path), self.session_of(path)
        try:
            day = date(*map(int, file.parts[-4:-1]))
            last = date.fromtimestamp(file.stat().st_mtime)
        except (ValueError, TypeError, OSError):
            folders = [file.parent]  # it has been archived or copied
        else:
            days = (day + timedelta(days=n) for n in range((last - day).days + 2))
            folders = [file.parents[3] / f"{one:%Y/%m/%d}" for one in days]
        for other in sorted(one for folder in folders for one in folder.glob(_NAMES)):
            heading = glances.heading_of(str(other))
            if heading.is_of_subagent and heading.session_id == session and heading.has_items:
                yield heading.id, str(other)

    def all_files(self, place: Path) -> list[Path]:
        """Its databases hold titles, logs and a copy of the history."""
        return sorted([*self.usage_files(place), *place.parent.glob("*.sqlite*")])

    def history(self, env: Env) -> Path:
        return codex_folder(env) / "history.jsonl"

    def usage_files(self, place: Path) -> Iterator[Path]:
        if place.is_file() and place.match(_NAMES):
            yield place
        for depth in range(5) if place.is_dir() else ():  # from a day's folder up to Codex's own
            yield from place.glob("[0-9s]*/" * depth + _NAMES)
        if place.name == "sessions":
            yield from place.with_name("archived_sessions").glob(_NAMES)

    def requests(self, path: Path, offset: int) -> Iterator[tuple[ApiRequest | bool, int]]:
        start = _start_of_turn(str(path), offset)
        read = RequestReader(glances.heading_of(str(path))).request_in
        found = line_files.requests_in(line_files.lines_from(path, start), start, read)
        return ((request, end) for request, end in found if end > offset)


def _is_of_subagent(path: Path) -> bool:
    return glances.heading_of(str(path)).is_of_subagent


def _start_of_turn(path: str, offset: int) -> int:
    """A turn's id, folder and model are said once, before its prompt."""
    return next((start for start, _ in glances.turn_starts(path, offset)), 0) if offset else 0
