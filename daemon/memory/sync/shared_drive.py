"""Telling the user who has put the state folder itself where other machines reach it."""

import asyncio
import os
from pathlib import Path

from claude_hooks.daemon.core.feature import Call, Check
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import SessionStart
from claude_hooks.daemon.memory.store.memories import Memories

_NAME, _TOLD = "state folder", "told of a shared drive"
_ADVICE = (
    "set CLAUDE_HOOKS_HOME to a local folder on each machine, install again, and share memory"
    " through the folder back end: `claude-hooks setup --folder PATH`"
)
_NETWORK_TYPES = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "webdav", "davfs", "ceph"),
    *("lustre", "fuse.sshfs", "fuse.rclone", "fuse.glusterfs"),
}


class _Place:
    def __init__(self, runtime: Runtime) -> None:
        self.finding = runtime.spawn(asyncio.to_thread(_finding, runtime.state.root))


async def checks(runtime: Runtime) -> list[Check]:
    """It is no failure, since one machine alone may well keep its home there."""
    finding = await asyncio.to_thread(_finding, runtime.state.root)
    return [Check(_NAME, f"{finding}; {_ADVICE}")] if finding else []


async def tell_once(runtime: Runtime, _: Call[SessionStart]) -> None:
    runtime.spawn_trailing(_tell_once(runtime))


async def _tell_once(runtime: Runtime) -> None:
    store, finding = runtime.service(Memories).store, await runtime.service(_Place).finding
    if finding and await store.setting(_TOLD) != finding:
        await store.set_setting(_TOLD, finding)
        runtime.problems.report("state.shared", finding, _ADVICE, incident=True)


def is_on_network(path: str) -> bool:
    """By the table of mounts, so that a drive that hangs is not touched."""
    import psutil

    mounts = [
        o for o in psutil.disk_partitions(all=True) if Path(path).is_relative_to(o.mountpoint)
    ]
    if not mounts:
        return path.startswith("\\\\")
    mount = max(reversed(mounts), key=lambda one: len(one.mountpoint))
    return mount.fstype in _NETWORK_TYPES or "remote" in mount.opts.split(",")


def _finding(root: Path) -> str:
    if not (where := _shared_place(root.resolve())):
        return ""
    return f"{root} lies {where}. Its databases are damaged if two machines use them"


def _shared_place(path: Path) -> str:
    for folder in (path, *path.parents):
        if os.path.exists(folder / ".stfolder"):
            return "in a Syncthing folder"
        # A folder named .dropbox is only the program's settings, in the home.
        is_marked = os.path.isfile(folder / ".dropbox") or os.path.isdir(folder / ".dropbox.cache")
        if is_marked or (folder.parent.name == "CloudStorage" and "Dropbox" in folder.name):
            return "in a Dropbox folder"
    return "on a network drive" if is_on_network(str(path)) else ""
