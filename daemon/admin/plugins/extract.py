"""`plugin extract` and `plugin restore`."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from claude_hooks.client.common import paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.setup import settings
from claude_hooks.client.setup.entries import Settings
from claude_hooks.daemon.admin.plugins import installed
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.host import Host

Name = Annotated[str, Meta(description="The plugin, as NAME or NAME@MARKETPLACE.")]

_ROOT_VARIABLE = b"${CLAUDE_PLUGIN_ROOT}"


class Extraction(msgspec.Struct):
    """A stored format."""

    id: str
    settings: str
    was_enabled: bool | None
    files: dict[str, str]  # by path, the digest of what was written


async def extract(
    host: Host,
    caller: Caller,
    name: Name,
    *,
    dry_run: Annotated[bool, Meta(description="Only show what would be done.")] = False,
) -> Report:
    """Copy a plugin's skills, agents and commands out, and turn off its hooks."""
    claude_folder = paths.claude_folder(caller.env)
    plugin = installed.find(claude_folder, name)
    # Outside our state folder, since the copies go on using it after we are uninstalled.
    kept = claude_folder / "extracted-plugins" / plugin.id.replace("/", "-")
    if (kept / "record.json").exists():
        raise UserError(
            f"{plugin.id} is extracted already; `claude-hooks plugin restore {name}` undoes that"
        )
    copies = _copies(plugin, claude_folder)
    was_enabled = _switches(settings.load(plugin.settings)).get(plugin.id)
    if not dry_run:
        root = (kept / "plugin").as_posix().encode()
        contents = {
            to: source.read_bytes().replace(_ROOT_VARIABLE, root) for to, source in copies.items()
        }
        digests = {str(to): _digest(content) for to, content in contents.items()}
        _copy_over(plugin.folder, kept / "plugin")
        record = Extraction(plugin.id, str(plugin.settings), was_enabled, digests)
        write_atomically(
            kept / "record.json", msgspec.json.encode(record)
        )  # first, so it can be undone
        for to, content in contents.items():
            to.parent.mkdir(parents=True, exist_ok=True)
            to.write_bytes(content)
            shutil.copymode(copies[to], to)
        settings.update(plugin.settings, lambda one: _switches(one).update({plugin.id: False}))
    lines = [f"{'Would copy' if dry_run else 'Copied'} {to}" for to in copies]
    lines.append(
        f"{plugin.id} {'would be' if dry_run else 'is'} off, with its hooks and any MCP servers."
        f" To undo it: claude-hooks plugin restore {name}"
    )
    return Report({"plugin": plugin.id, "files": list(map(str, copies))}, "\n".join(lines))


async def restore(host: Host, caller: Caller, name: Name) -> Report:
    """Undo `plugin extract`. Copies that you have changed stay."""
    records = (paths.claude_folder(caller.env) / "extracted-plugins").glob("*/record.json")
    known = {path: msgspec.json.decode(path.read_bytes(), type=Extraction) for path in records}
    fitting = [
        (path, one) for path, one in known.items() if name in (one.id, one.id.partition("@")[0])
    ]
    if len(fitting) != 1:
        names = ", ".join(one.id for one in known.values()) or "none"
        raise UserError(f"name one extracted plugin; there are: {names}")
    ((path, record),) = fitting

    def switch_back(document: Settings) -> None:
        _switches(document)[record.id] = record.was_enabled
        if record.was_enabled is None:
            del _switches(document)[record.id]

    settings.update(Path(record.settings), switch_back)
    changed = []
    for file, digest in ((Path(one), digest) for one, digest in record.files.items()):
        if file.is_file() and _digest(file.read_bytes()) != digest:
            changed.append(str(file))
            continue
        file.unlink(missing_ok=True)
        with suppress(OSError):  # at the first that holds something else
            for folder in file.parents:
                folder.rmdir()
    path.unlink()
    if not changed:  # else they may still use its files
        shutil.rmtree(path.parent)
    lines = [
        f"{record.id} is as it was.",
        *(f"Kept {one}, which you have changed." for one in changed),
    ]
    return Report({"plugin": record.id, "kept": changed}, "\n".join(lines))


def _copies(plugin: installed.Plugin, claude_folder: Path) -> dict[Path, Path]:
    """By where each file goes. A name that is taken gets the plugin's in front."""
    copies: dict[Path, Path] = {}
    taken: set[Path] = set()
    for kind, piece in plugin.pieces():
        names = (claude_folder / kind / one for one in (piece.name, f"{plugin.name}-{piece.name}"))
        target = next((one for one in names if not one.exists() and one not in taken), None)
        if target is None:
            raise UserError(f"{claude_folder / kind / piece.name} exists already; move it away")
        taken.add(target)
        for file in sorted(piece.rglob("*")) if piece.is_dir() else [piece]:
            if file.is_file() and file.resolve().is_relative_to(plugin.folder):
                copies[target / file.relative_to(piece)] = file
    return copies


def _copy_over(source: Path, target: Path) -> None:
    """An earlier extraction's files stay, as kept copies use them. copytree replaces no link."""
    for link in [one for one in target.rglob("*") if one.is_symlink()]:
        if os.path.lexists(source / link.relative_to(target)):
            link.unlink()
    shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)


def _switches(document: Settings) -> dict[str, Any]:
    if not isinstance(switches := document.setdefault("enabledPlugins", {}), dict):
        raise UserError('"enabledPlugins" in settings.json is not an object; correct it')
    return switches


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


COMMANDS = [
    Command("plugin extract", extract, offline=True),
    Command("plugin restore", restore, offline=True),
]
