"""The hosts. Each but Claude Code is imported when it is first needed."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path

from claude_hooks.client.common.hosts import CLAUDE, LABELS
from claude_hooks.daemon.hosts.agent import CodingAgent, Session, TranscriptFile


@cache
def named(name: str = CLAUDE) -> CodingAgent:
    """Raises ValueError."""
    if name not in LABELS:
        raise ValueError(f"it comes from {name}, which this release does not know")
    agent: CodingAgent = import_module(f"{__package__}.{name}").AGENT
    return agent


def every() -> list[CodingAgent]:
    return list(map(named, LABELS))


def of_transcript(path: str) -> CodingAgent:
    if os.path.basename(path).startswith("rollout-"):
        return named("codex")
    return named("opencode" if os.path.dirname(path).endswith(".db") else CLAUDE)


def transcript_size(path: str) -> int:
    return of_transcript(path).transcripts.size_of(path)


def usual_places(environments: Iterable[Mapping[str, str]]) -> list[Path]:
    places = (agent.transcripts.place(env) for env in environments for agent in every())
    return list(dict.fromkeys(places))


def own_files(
    agent: CodingAgent, environments: Sequence[Mapping[str, str]]
) -> tuple[list[Path], list[Path]]:
    """Those that hold its sessions, and those with the prompts that were typed. Blocks."""
    transcripts = agent.transcripts
    places = dict.fromkeys(map(transcripts.place, environments))
    histories = dict.fromkeys(map(transcripts.history, environments))
    sessions = [file for place in places for file in transcripts.all_files(place)]
    return sessions, list(filter(Path.exists, histories))


def transcripts_in(places: Iterable[Path]) -> list[TranscriptFile]:
    """Oldest first. Blocks."""
    found = {
        one.path: one
        for place in places
        for agent in every()
        for one in agent.transcripts.found_in(place.resolve())
    }
    return sorted(found.values(), key=lambda one: one.modified)


def session_in(env: Mapping[str, str]) -> Session | None:
    """One agent may run another. Nobody attends the inner one if nobody attends either."""
    sessions = [session for agent in every() if (session := agent.session_in(env))]
    if not sessions:
        return None
    return Session(sessions[-1].id, all(one.attended for one in sessions))


def session_id_in(env: Mapping[str, str]) -> str:
    """Empty outside a session."""
    return session.id if (session := session_in(env)) else ""
