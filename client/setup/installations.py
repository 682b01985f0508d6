"""Which of Claude Code's config folders run our hooks. Several can share a daemon or a program."""

import json
import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from claude_hooks.client.common import install_record, paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.common.paths import State
from claude_hooks.client.setup import entries, settings
from claude_hooks.client.setup.plan import SetupStep


def list_file() -> Path:
    """Beside the program, since installations with different state folders share that."""
    return paths.environments_folder() / "installations.json"


def plan_listing() -> list[SetupStep]:
    listed = _listed()
    if paths.settings_file() in listed:
        return []
    write = partial(_write, [*listed, paths.settings_file()])
    return [SetupStep(f"Note this installation in {list_file()}", write)]


def state_of(settings_file: Path) -> State | None:
    """The state folder that its hooks use. None if it has none of ours."""
    for _, command in entries.registered(settings.load(settings_file)):
        return State(entries.state_folder_in(command))
    return None


def local_state_of(settings_file: Path) -> State | None:
    """As `state_of`, but None too if the entries were synced here from another machine."""
    for _, command in entries.registered(settings.load(settings_file)):
        folder = entries.state_folder_in(command)
        return State(folder) if os.path.exists(folder) or os.path.exists(command[0]) else None
    return None


def state_of_even_if_broken(settings_file: Path, assumed: State | None = None) -> State | None:
    try:
        return state_of(settings_file)
    except (UserError, OSError):  # for now, and its hooks may be meant to stay
        with suppress(OSError):
            if entries.runs_shim(settings_file.read_text("utf-8", "replace")):
                return assumed or State()
    return None


def others(state: State) -> dict[Path, State]:
    """Each settings file with our hooks, other than the present one, and its state folder."""
    candidates = [
        *_listed(),
        *install_record.wired_files(state),
        # Installations that are older than the list, as far as they can be found.
        *install_record.wired_files(State(paths.default_state_folder())),
        *sorted(Path.home().glob(".claude*/settings.json")),
    ]
    found = {}
    for path in dict.fromkeys(candidates):
        if path.resolve() == paths.settings_file().resolve():
            continue
        if theirs := state_of_even_if_broken(path, state):
            found[path] = theirs
    return found


def _listed() -> list[Path]:
    with suppress(OSError, ValueError, TypeError):
        return [Path(path) for path in json.loads(list_file().read_bytes())]
    return []


def _write(files: list[Path]) -> None:
    list_file().parent.mkdir(parents=True, exist_ok=True)
    write_atomically(list_file(), json.dumps([str(path) for path in files], indent=2).encode())
