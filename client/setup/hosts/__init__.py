"""Wiring the coding agents other than Claude Code. Each has a module here."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from claude_hooks.client.common import install_record, paths
from claude_hooks.client.common.paths import State
from claude_hooks.client.setup.entries import Registration
from claude_hooks.client.setup.hosts import codex, opencode
from claude_hooks.client.setup.plan import SetupStep


class HostSetup(Protocol):
    """`file` is the one that holds our hooks, in one of the agent's config folders."""

    AFTER_INSTALLING: str  # what the user has to do or know
    FOLDER_VARIABLE: str  # by which the user chooses that folder

    def present_file(self) -> Path:
        """By this process's environment."""

    def is_present(self) -> bool:
        """Whether the user seems to have this agent."""

    def state_of(self, file: Path) -> State | None:
        """The state folder that its hooks use."""

    def standing(self, file: Path) -> tuple[str, str]:
        """For `doctor`, of entries that are up to date: a finding, and any fix."""

    def plan(
        self, file: Path, state: State, wanted: Sequence[Registration], *, managed: bool
    ) -> list[SetupStep]:
        """`wanted` are those for Claude Code. Raises UserError."""

    def plan_removal(self, file: Path, state: State) -> list[SetupStep]: ...


OTHERS: dict[str, HostSetup] = {"codex": codex, "opencode": opencode}


def known_files(host: HostSetup, state: State) -> dict[Path, State | None]:
    """Each with the state folder that it uses. An install may have had other variables than we."""
    present = host.present_file()
    recorded = install_record.wired_files(state)
    recorded += install_record.wired_files(State(paths.default_state_folder()))
    files: dict[Path, Path] = {}
    for file in (*recorded, present):  # the first spelling of each, which its record has
        if file.name == present.name:
            files.setdefault(file.parent.resolve(), file)
    return {file: host.state_of(file) for file in files.values()}


def wired_files(host: HostSetup, state: State) -> list[Path]:
    """Those that use this state folder."""
    found = known_files(host, state).items()
    return [file for file, theirs in found if theirs and theirs.root == state.root]


def files_to_wire(host: HostSetup, state: State, *, is_named: bool) -> list[Path]:
    """A further folder is wired only if the user names both the agent and that folder."""
    wired, present = wired_files(host, state), host.present_file()
    is_new = present.parent.resolve() not in {file.parent.resolve() for file in wired}
    is_meant = not wired or (is_named and os.environ.get(host.FOLDER_VARIABLE))
    return [*wired, present] if is_new and is_meant else wired


def wired_to(state: State) -> list[str]:
    """The names of those whose hooks use this state folder."""
    return [name for name, host in OTHERS.items() if wired_files(host, state)]
