"""The installed program: its environments, the link to the one in use, and its commands."""

import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

from claude_hooks.client.common import paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.setup.plan import SetupStep, as_one

if sys.platform == "win32":
    from claude_hooks.client.setup import windows_commands

_WINDOWS = sys.platform == "win32"
_VERSION = re.compile(r"\d[\w.+!]*-[0-9a-f]{10}")  # as bootstrap.py names them
_OUR_SCRIPT = re.compile(rb"from claude_hooks\.(client\.cli\b|daemon\.\w)")
COMMANDS = ("claude-hooks", "claude-hook", "claude-hooks-daemon", "claude-hooks-daemon-ctl")
# The predecessor has commands of these names too. While it does, they stay its own.
SHARED_NAMES = (
    "claude-hooks-models",
    "claude-hooks-proxy",
    "claude-hooks-dashboard",
    "claude-hooks-rollup",
    "claude-advisor",
    "claude-consultants",
    "caliber-grounding-proxy",
    "caliber-smart",
    "claude-hook-pgvector-mcp",
    "sqlite-vec-mcp",
)
# Those that are linked only once one of these features, back ends or skills is in use.
NEEDED_BY = {
    "claude-hooks-proxy": {"proxy"},
    "claude-advisor": {"advisor"},
    "claude-consultants": {"consultants"},
    "caliber-grounding-proxy": {"caliber_proxy"},
    "caliber-smart": {"caliber_proxy", "find-skills"},
    "claude-hook-pgvector-mcp": {"providers.pgvector"},
}


def this_one() -> Path:
    return Path(sys.prefix).resolve()


def program(name: str, environment: Path | None = None) -> Path:
    """One of an environment's programs; by default, of this one's."""
    if _WINDOWS:
        name += ".exe"
    if environment:
        return environment / ("Scripts" if _WINDOWS else "bin") / name
    return (
        Path(sysconfig.get_path("scripts"), name)
        if _WINDOWS
        else Path(sys.executable).with_name(name)
    )


def current() -> Path:
    """Windows has a file that names it, since a link needs a privilege there."""
    pointer = paths.current_environment()
    return Path(pointer.read_text("utf-8")) if pointer.is_file() else pointer.resolve()


def is_current() -> bool:
    return current() == this_one()


def lasting(path: Path, managed: bool) -> Path:
    """`path` as reached through the `current` link, so that it outlives an upgrade."""
    path = path.parent.resolve() / path.name
    if not _WINDOWS and (managed or is_current()) and path.is_relative_to(this_one()):
        return paths.current_environment() / path.relative_to(this_one())
    return path


def keep_spellings(new: Path) -> None:
    """Under another Python, `lib/python3.11` still leads to the packages, since hooks name it."""
    for packages in [path for path in new.glob("lib/python3.*") if not path.is_symlink()]:
        for earlier in current().glob("lib/python3.*"):
            if not os.path.lexists(alias := packages.with_name(earlier.name)):
                alias.symlink_to(packages.name)


def is_same_once_current(one: Path, other: Path) -> bool:
    """Whether two paths through the `current` link name one folder in this environment."""
    link = paths.current_environment()
    if not (one.is_relative_to(link) and other.is_relative_to(link)):
        return False
    return len({(this_one() / path.relative_to(link)).resolve() for path in (one, other)}) == 1


def plan_switch() -> list[SetupStep]:
    if is_current():
        return []
    pointer, previous = paths.current_environment(), current()
    if os.path.lexists(pointer) and not _is_our_pointer():
        raise UserError(f"{pointer} exists and is not ours; move it away and try again")

    def switch() -> None:
        if _WINDOWS:
            write_atomically(pointer, str(this_one()).encode())
        else:
            _link(pointer, this_one())
        for folder in _versions():
            if folder.resolve() not in (this_one(), previous):
                shutil.rmtree(folder, ignore_errors=True)

    return [SetupStep(f"Point {pointer} at this version's environment", switch)]


def plan_commands(managed: bool, in_use: Collection[str]) -> list[SetupStep]:
    """A command that is there is kept up to date, though its feature be off."""
    names = [
        name
        for name in COMMANDS + SHARED_NAMES
        if name not in NEEDED_BY or not NEEDED_BY[name].isdisjoint(in_use) or _is_in_place(name)
    ]
    return _plan_commands(names, managed)


def plan_commands_of(feature: str) -> list[SetupStep]:
    names = [name for name, users in NEEDED_BY.items() if feature in users]
    return _plan_commands(names, False) if names and _is_in_place(COMMANDS[0]) else []


def _is_in_place(name: str) -> bool:
    return os.path.lexists(paths.commands_folder() / program(name).name)


def _plan_commands(names: list[str], managed: bool) -> list[SetupStep]:
    if sys.platform == "win32":
        return windows_commands.plan({program(name): name in SHARED_NAMES for name in names})
    folder = paths.commands_folder()
    steps = []
    for name in names:
        link, target = folder / name, lasting(program(name), managed)
        if link.is_symlink() and link.readlink() == target:
            continue
        if os.path.lexists(link) and not _is_our_link(link):
            if name in SHARED_NAMES:
                continue
            if not managed and link.is_file() and b"claude_hooks." in link.read_bytes():
                continue  # pip put it there
            raise UserError(f"{link} exists and is not ours; move it away and try again")
        steps.append(SetupStep(f"Link {link}", partial(_link, link, target)))
    return as_one(f"Link the commands into {folder}", steps)


def plan_removal(list_file: Path) -> list[SetupStep]:
    links = [paths.commands_folder() / name for name in COMMANDS + SHARED_NAMES]
    ours = [link for link in links if _is_our_link(link) and not _is_package_managers(link)]
    # Last to first: a link whose program is gone is known by the one to `claude-hooks`.
    steps = [SetupStep(f"Remove {link}", link.unlink) for link in reversed(ours)]
    steps = as_one(f"Remove the commands from {paths.commands_folder()}", steps)
    if sys.platform == "win32":
        steps = windows_commands.plan_removal(COMMANDS + SHARED_NAMES)
    if (folder := paths.environments_folder()).exists():
        # First, since the link to `claude-hooks` says where they are.
        remove = SetupStep(f"Remove our environments from {folder}", partial(_remove, list_file))
        steps.insert(0, remove)
    return steps


def _remove(list_file: Path) -> None:
    """The folder may hold the user's checkout too, or the state folder."""
    for version in _versions():
        _delete(version)
    if _is_our_pointer():
        paths.current_environment().unlink()
    list_file.unlink(missing_ok=True)
    shutil.rmtree(paths.environments_folder() / "fetched-python", ignore_errors=True)
    _remove_empty_folders()


def discard_if_unused(version: Path) -> None:
    if current() != version.resolve():
        with suppress(OSError):  # the next install removes what is left
            _delete(version)
        _remove_empty_folders()


def _delete(version: Path) -> None:
    (version / ".complete").unlink(missing_ok=True)  # so that half of one is never used
    shutil.rmtree(version)


def _remove_empty_folders() -> None:
    for folder in (paths.environments_folder() / "versions", paths.environments_folder()):
        with suppress(OSError):  # it holds something else
            folder.rmdir()


def _versions() -> list[Path]:
    found = sorted(paths.environments_folder().glob("versions/*"))
    return [path for path in found if _VERSION.fullmatch(path.name) and not path.is_symlink()]


def _is_our_pointer() -> bool:
    pointer = paths.current_environment()
    is_pointer = pointer.is_file() if _WINDOWS else pointer.is_symlink()
    return is_pointer and current().parent.name == "versions"


def _is_our_link(link: Path) -> bool:
    if not link.is_symlink() or link.readlink().name != link.name:
        return False
    if link.exists():
        return link.is_file() and _OUR_SCRIPT.search(link.read_bytes()) is not None
    main = link.with_name(COMMANDS[0])
    return link.readlink().is_relative_to(paths.environments_folder()) or (
        main.is_symlink() and main.readlink().parent == link.readlink().parent
    )


def _is_package_managers(link: Path) -> bool:
    """pipx and uv make these links themselves, and remove them with the package."""
    environment = link.resolve().parent.parent
    return any((environment / name).exists() for name in ("pipx_metadata.json", "uv-receipt.toml"))


def _link(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    temporary = link.with_name(f".{link.name}.{os.getpid()}")
    temporary.symlink_to(target)
    temporary.replace(link)
