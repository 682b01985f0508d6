"""Wiring the coding agents other than Claude Code. Each has a module here."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from claude_hooks.client.common.paths import State
from claude_hooks.client.setup.entries import Registration
from claude_hooks.client.setup.hosts import codex, opencode
from claude_hooks.client.setup.plan import SetupStep


class HostSetup(Protocol):
    AFTER_INSTALLING: str  # what the user has to do or know

    def file(self) -> Path:
        """That holds our hooks."""

    def is_present(self) -> bool:
        """Whether the user seems to have this agent."""

    def wired_to(self) -> State | None:
        """The state folder that its hooks use."""

    def standing(self) -> tuple[str, str]:
        """For `doctor`, of entries that are up to date: a finding, and any fix."""

    def plan(
        self, state: State, wanted: Sequence[Registration], *, managed: bool
    ) -> list[SetupStep]:
        """`wanted` are those for Claude Code. Raises UserError."""

    def plan_removal(self, state: State) -> list[SetupStep]: ...


OTHERS: dict[str, HostSetup] = {"codex": codex, "opencode": opencode}


def wired_to(state: State) -> list[str]:
    """The names of those whose hooks use this state folder."""
    found = {name: host.wired_to() for name, host in OTHERS.items()}
    return [name for name, theirs in found.items() if theirs and theirs.root == state.root]
