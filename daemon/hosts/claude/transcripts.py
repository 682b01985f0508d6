"""Claude Code's transcripts on disk: `projects/PROJECT/SESSION.jsonl`. Blocks."""

import os
from collections.abc import Iterator
from pathlib import Path

from claude_hooks.client.common import paths
from claude_hooks.daemon.hosts import line_files
from claude_hooks.daemon.hosts.agent import Env, TranscriptFile
from claude_hooks.daemon.hosts.claude import lines
from claude_hooks.daemon.hosts.records import Entry
from claude_hooks.daemon.hosts.requests import ApiRequest

# Its own helpers, which nobody asked for.
_HOUSEKEEPING_AGENTS = ("acompact", "aprompt_suggestion", "aside_question")


class Projects(line_files.LineFiles):
    def place(self, env: Env) -> Path:
        return paths.claude_folder(env) / "projects"

    def found_in(self, place: Path) -> Iterator[TranscriptFile]:
        """A subagent's lie deeper."""
        found = [*place.glob("*.jsonl"), *place.glob("*/*.jsonl")] if place.is_dir() else [place]
        own = (one for one in found if not one.name.startswith("rollout-") and one.suffix != ".db")
        return line_files.described(own, self.session_of)

    def session_of(self, path: str) -> str:
        return Path(path).stem

    def entries(self, path: str, offset: int = 0) -> Iterator[Entry]:
        return lines.entries_in(line_files.lines_from(path, offset), offset)

    def subagents(self, path: str) -> Iterator[tuple[str, str]]:
        for file in sorted(Path(path).with_suffix("").glob("subagents/agent-*.jsonl")):
            if not (agent := file.stem.removeprefix("agent-")).startswith(_HOUSEKEEPING_AGENTS):
                yield agent, str(file)

    def all_files(self, place: Path) -> Iterator[Path]:
        """With subagents' transcripts, and the long tool results that are kept beside them."""
        yield from sorted(place.glob("*/**/*.jsonl"))
        yield from sorted(place.glob("*/*/tool-results/*"))

    def history(self, env: Env) -> Path:
        return paths.claude_folder(env) / "history.jsonl"

    def usage_files(self, place: Path) -> Iterator[Path]:
        for parent, _, names in os.walk(place):
            own = (
                one for one in names if one.endswith(".jsonl") and not one.startswith("rollout-")
            )
            yield from (Path(parent, name) for name in own)

    def requests(self, path: Path, offset: int) -> Iterator[tuple[ApiRequest | bool, int]]:
        from claude_hooks.daemon.hosts.claude.usage import requests_in  # which no hook needs

        return line_files.requests_in(line_files.lines_from(path, offset), offset, requests_in)
