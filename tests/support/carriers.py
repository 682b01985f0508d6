"""What carries a shared folder between machines: a careless stand-in, and the real Syncthing."""

import os
import subprocess
from contextlib import suppress

from claude_hooks.providers.backends.folder.files import SUBFOLDER
from tests.support.isolation import COMPONENTS
from tests.support.servers import Server, free_port

SYNCTHING = COMPONENTS / "syncthing" / "bin" / "syncthing"


def files_in(folder):
    found = {}
    for path in sorted((folder / SUBFOLDER).glob("*.jsonl")):
        with suppress(FileNotFoundError):
            found[path.name] = path.read_bytes()
    return found


def text_in(*folders):
    return b"".join(data for one in folders for data in files_in(one).values()).decode("latin-1")


def deliver(folder, name, data):
    (temporary := folder / SUBFOLDER / ".arriving").write_bytes(data)
    temporary.replace(folder / SUBFOLDER / name)


class Cloud:
    """Each machine's folder is matched with a central one, a file at a time and when told to."""

    def __init__(self):
        self.files, self.past = {}, []
        self._given, self._partial, self._conflicts = {}, set(), 0

    def carry(self, folder, name, *, cut=None):
        """With `cut`, only that share of a download arrives."""
        key = folder, name
        here, given, there = files_in(folder).get(name), self._given.get(key), self.files.get(name)
        if here not in (given, there):
            if key not in self._partial and there in (given, None):
                self._store(name, there := here)
            elif here is not None:
                self._store(self.conflict_name(name), here)
        self._partial.discard(key)
        if there and cut and there != here:
            there = there[: int(len(there) * cut)]
            self._partial.add(key)
        if there is None:
            (folder / SUBFOLDER / name).unlink(missing_ok=True)
        elif there != here:
            deliver(folder, name, there)
        self._given[key] = there

    def names(self, folder):
        return sorted({*self.files, *files_in(folder)})

    def sync(self, *folders):
        for folder in folders:
            for name in self.names(folder):
                self.carry(folder, name)

    def conflict_name(self, name):
        self._conflicts += 1
        marks = ".sync-conflict-20260304-050607-{:07}", " (conflicted copy {})"
        mark = marks[self._conflicts % 2].format(self._conflicts)
        return f"{name.removesuffix('.jsonl')}{mark}.jsonl"

    def _store(self, name, data):
        if data is None:
            self.files.pop(name, None)
        else:
            self.files[name] = data
            self.past.append((name, data))


class Syncthing(Server):
    """It knows only its peers' loopback addresses, and calls nobody else."""

    def __init__(self, home, folder):
        self.home, self.folder = home, folder
        env = {"HOME": str(home), "STHOMEDIR": str(home), "STNOUPGRADE": "1"}
        command = [SYNCTHING, "serve", "--no-browser", "--no-restart", "--no-port-probing"]
        super().__init__(command, env, free_port())
        self._run("generate", "--no-port-probing")
        self.id = self._run("device-id")

    def share_with(self, *peers):
        every = [self, *peers]
        members = "".join(f'<device id="{one.id}"/>' for one in every)
        devices = "".join(
            f'<device id="{one.id}"><address>tcp://127.0.0.1:{one.port}</address></device>'
            for one in every
        )
        off = (
            *("globalAnnounceEnabled", "localAnnounceEnabled", "relaysEnabled", "natEnabled"),
            *("crashReportingEnabled", "startBrowser", "announceLANAddresses"),
        )
        options = "".join(f"<{name}>false</{name}>" for name in off)
        (self.home / "config.xml").write_text(
            f"""<configuration version="51">
            <folder id="memory" path="{self.folder}" type="sendreceive" rescanIntervalS="1">
            {members}<maxConflicts>10</maxConflicts><minDiskFree unit="%">0</minDiskFree></folder>
            {devices}<gui enabled="false"/>
            <options>{options}<listenAddress>tcp://127.0.0.1:{self.port}</listenAddress>
            <urAccepted>-1</urAccepted><autoUpgradeIntervalH>0</autoUpgradeIntervalH>
            <stunKeepaliveStartS>0</stunKeepaliveStartS>
            <reconnectionIntervalS>5</reconnectionIntervalS></options></configuration>"""
        )
        return self

    def _run(self, *words):
        env = os.environ | self.env
        done = subprocess.run([SYNCTHING, *words], env=env, check=True, capture_output=True)
        return done.stdout.decode().strip()
