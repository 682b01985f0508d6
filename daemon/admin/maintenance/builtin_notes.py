"""`doctor`'s line on Claude Code's own memory. Nothing about it is a fault."""

import shlex
from contextlib import suppress
from pathlib import Path

from claude_hooks.client.common import builtin_memory, paths
from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.feature import Check
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.hosts.decoding import storable
from claude_hooks.daemon.memory.store import offline


def check(host: Host, caller: Caller) -> Check:
    own = builtin_memory.find(caller.cwd, caller.env)
    stored = offline.from_origin(host.state, "agents")
    imported = {str(one.metadata.get("path")) for memory in stored for one in memory.versions()}

    def tally(notes: list[Path], where: str, command: str) -> str:
        done = sum(
            redact(storable(str(note.parent.resolve() / note.name))) in imported for note in notes
        )
        counted = f"{len(notes)} note{'' if len(notes) == 1 else 's'} {where}"
        if done == len(notes):
            return f"{counted}, imported"
        return f"{counted}, {done or 'not'} imported (optional: `{command}`)"

    command = f"claude-hooks import {shlex.quote(str(own.folder))}"
    if own.moved_by:
        is_shared = own.moved_by == paths.settings_file(caller.env)
        command += " --global" if is_shared else " --project ."
    others = (one for one in builtin_memory.usual_folders(caller.env) if one != own.folder)
    here, elsewhere = _notes_in(own.folder), [note for one in others for note in _notes_in(one)]
    said = [
        "Claude Code's own is " + ("on" if own.is_on else f"turned off by {own.turned_off_by}"),
        tally(here, "here", command) if here else "no notes here",
    ]
    if elsewhere:
        said.append(tally(elsewhere, "in other projects", "claude-hooks import"))
    return Check("auto-memory", "; ".join(said))


def _notes_in(folder: Path) -> list[Path]:
    """The index counts only where it is all that there is."""
    with suppress(OSError):
        files = [one for one in folder.glob("*.md") if one.is_file() and one.stat().st_size]
        return [one for one in files if one.name != builtin_memory.INDEX] or files
    return []
