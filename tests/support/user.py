"""A user with a home of their own, who runs the real commands and the hooks as registered."""

import functools
import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
import uuid
from contextlib import nullcontext, suppress
from pathlib import Path
from unittest import mock

import psutil
import tomlkit

from claude_hooks.client import control, launch, rpc, system
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.common.paths import State
from claude_hooks.client.setup import entries, mcp_entry
from claude_hooks.providers.embedding import builtin
from tests.support import forking
from tests.support.session import Session

PROGRAMS = Path(sys.executable).parent


@functools.cache
def _default_registrations():
    state = State(Path.home() / "unused")
    needs = rpc.call_offline(state, rpc.request("needs"))["result"]
    return [entries.Registration(**fields) for fields in needs["registrations"]]


def git(folder, *arguments):
    done = subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)
    return done.stdout.decode().strip()


def write_files(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).encode()
        )
    return folder


def commit_all(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "work")


def eventually(condition, seconds=15):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def while_alive(processes, action):
    """What `action` returns for each process. Any of them may have ended since it was listed."""
    results = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            results.append(action(process))
    return results


class User:
    def __init__(self, home):
        self.home = Path(home).resolve()
        self.home.mkdir(parents=True, exist_ok=True)
        assert not any(name.startswith(("CLAUDE", "ANTHROPIC")) for name in os.environ)
        # Or each of some fifty installs would spend seconds on converting the model.
        no_hub = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": os.devnull}
        self.env = os.environ | {"HOME": str(self.home)} | no_hub
        self.programs = PROGRAMS
        self.state = State(self.home / ".claude" / "claude-hooks")
        self.settings = self.home / ".claude" / "settings.json"

    def wire(self, model=None):
        """What the installer leaves behind, without its two seconds."""
        self.state.create()
        client_folder = str(Path(launch.__file__).parent)
        groups = {
            one.event: entries.group_for(one, sys.executable, client_folder, str(self.state))
            for one in _default_registrations()
        }
        self.settings.write_text(json.dumps(entries.merged({}, groups)))
        server = mcp_entry.entry_for(PROGRAMS / "claude-hooks", str(self.state))
        (self.home / ".claude.json").write_text(
            json.dumps({"mcpServers": {"claude-hooks": server}})
        )
        if model:
            self.add_model(model)
        return self

    def allow_downloads(self):
        for name in ("HF_HUB_OFFLINE", "HF_HUB_CACHE"):
            del self.env[name]
        return self

    def add_model(self, model):
        self.state.models.mkdir(exist_ok=True)
        folder = self.state.models / builtin.NAME
        shutil.rmtree(folder, ignore_errors=True)  # what a failed download has left
        folder.symlink_to(model)

    def run(self, program, *arguments, cwd=None, stdin=b"", env=None, code=0, timeout=600):
        command = [self.programs / program, *map(str, arguments)]
        cwd, env = cwd or self.home, self.env | (env or {})
        if self._forks and program in forking.entry_points():
            done = forking.run_program(command, cwd, env, stdin, timeout)
        else:
            done = subprocess.run(
                command, cwd=cwd, env=env, input=stdin, capture_output=True, timeout=timeout
            )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return done

    def cli(self, *arguments, **options):
        return self.run("claude-hooks", *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def ctl(self, *arguments, **options):
        return self.run("claude-hooks-daemon-ctl", *arguments, **options)

    def call(self, command, /, cwd=None, **arguments):
        """A command without a process of its own."""
        message = rpc.request(command, arguments) | {"cwd": str(cwd or self.home), "env": self.env}
        with self._at_home():
            return rpc.call(self.state, message)["result"]

    def settle(self, seconds=60):
        with self._at_home():
            control.wait(self.state, seconds)

    def _at_home(self):
        """A daemon that is started from this process takes its environment."""
        self._fork_daemon(os.environ | {"HOME": str(self.home)})
        return nullcontext() if self.pid else mock.patch.dict(os.environ, HOME=str(self.home))

    @property
    def _forks(self):
        return forking.is_on and self.programs == PROGRAMS

    def _fork_daemon(self, env):
        if self._forks and self.pid is None:
            forking.start_daemon(self.state, env)

    def memories(self, folder=None, **arguments):
        self.settle()
        return self.call("memory list", folder, all=not folder, **arguments)

    def texts(self, folder=None):
        return [memory["text"] for memory in self.memories(folder)]

    def remember(self, folder, text, **arguments):
        memory = self.call("memory add", folder, text=text, **arguments)
        self.settle()
        return memory["id"]

    def load(self, folder, *rows, **options):
        lines = "\n".join(map(json.dumps, rows)).encode()
        report = self.json("memory", "import", "-", cwd=folder, stdin=lines, **options)
        self.settle()
        return report

    def problems(self):
        return {problem["key"]: problem for problem in self.call("problems")}

    def configure(self, text):
        self.state.config.write_text(text)

    def use(self, **tables):
        """Writes the whole config, from a dictionary for each table."""
        write_atomically(self.state.config, tomlkit.dumps(tables).encode())

    def turn_on(self, **tables):
        """Writes the config with these features on, and registers their hooks."""
        self.use(**{name: {"enabled": True} | table for name, table in tables.items()})
        self.cli("config", "set", f"{next(iter(tables))}.enabled", "true")
        return self

    def checks(self):
        self.call("ping")
        return {check["name"]: check for check in self.json("doctor", code=None)["checks"]}

    def children(self, name):
        """The daemon's own descendants that run the program `name`."""
        found = []
        for process in psutil.Process(self.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                words = process.cmdline()
                if name in " ".join(words[:2]) and "-S" not in words[:3]:
                    found.append(process)
        return found

    def registered(self):
        return dict(entries.registered(json.loads(self.settings.read_bytes())))

    def hook(self, event, payload, env=None, wrapper=()):
        """Runs the registered hook, checks the contract, and returns its output."""
        data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        if not wrapper:
            self._fork_daemon(self.env | (env or {}))
        done = subprocess.run(
            [*wrapper, *self.registered()[event]],
            input=data,
            env=self.env | (env or {}),
            cwd=self.home,
            capture_output=True,
            timeout=30,
        )
        assert (done.returncode, done.stderr) == (0, b""), (done.returncode, done.stderr)
        output = json.loads(done.stdout) if done.stdout else {}
        assert output.keys() <= {"systemMessage", "hookSpecificOutput", "decision", "reason"}
        return output

    def folder(self, name=None):
        folder = self.home / (name or uuid.uuid4().hex[:8])
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def repository(self, name=None, origin=None, commit=True):
        folder = self.folder(name)
        git(folder, "init", "-q")
        if commit:
            git(folder, "commit", "-q", "--allow-empty", "-m", uuid.uuid4().hex)
        if origin:
            git(folder, "remote", "add", "origin", origin)
        return folder

    def session(self, folder, **env):
        return Session(self, folder, env)

    def stored_bytes(self):
        """Everything in the state folder, to show that some text is nowhere in it."""
        files = [path for path in self.state.root.rglob("*") if "models" not in path.parts]
        return b"\n".join(path.read_bytes() for path in files if path.is_file())

    @property
    def pid(self):
        return launch.running_pid(self.state)

    def close(self):
        measured = "COVERAGE_PROCESS_START" in os.environ  # a killed process reports nothing
        if measured and self.pid:
            with suppress(UserError):
                control._end(self.state, force=False)
        control.kill(self.state)
        if pid := self.proxy_pid:
            system.end_process(pid, force=not measured)

    @property
    def proxy_pid(self):
        lock = self.state.run / "proxy.lock"
        return int(lock.read_bytes()) if system.is_locked(lock) else None
