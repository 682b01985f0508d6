"""The product's programs, forked from one process that has imported them already.

Importing is most of what a daemon or a command costs a test. A forked one runs the same code from
its `main`, in a process of its own, with its own environment, folder and streams. Hooks are never
forked, and nothing is in a test that is marked `real_processes`, or with `--real-processes`.
"""

import functools
import multiprocessing.forkserver
import os
import pkgutil
import subprocess
import sys
import tempfile
import time
import tomllib
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

from claude_hooks.client import launch, rpc, system

_CHECKOUT = Path(__file__).parents[2]
_DAEMON = f"{launch.DAEMON_MODULE}:main"

is_on = False  # conftest.py decides for each test; benchmarks leave it off


def run_program(command, cwd, env, stdin, timeout):
    """As `subprocess.run` with `capture_output`."""
    return _run(entry_points()[Path(command[0]).name], command, cwd, env, stdin, timeout)


def start_daemon(state, env):
    """As a hook would. If that fails, the hook will find out why for itself."""
    _run(f"{__name__}:_connect", ["start", state], "/", env, b"", 60)


@functools.cache
def entry_points():
    return tomllib.loads((_CHECKOUT / "pyproject.toml").read_text())["project"]["scripts"]


@functools.cache
def _server():
    from unittest import mock

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.support.preloaded", __name__])
    # The last two also keep threads out of the server, which would make forking unsafe.
    as_a_daemon = {"PYTHONUTF8": "1", "OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}
    with mock.patch.dict(os.environ, as_a_daemon, PYTHONPATH=str(_CHECKOUT)):
        multiprocessing.forkserver.ensure_running()
    return context


def _run(entry, command, cwd, env, stdin, timeout):
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        for path, content in zip(streams, (stdin, b"", b""), strict=True):
            path.write_bytes(content)
        words = list(map(str, command))
        process = _server().Process(target=_begin, args=(entry, words, cwd, env, streams))
        process.start()
        process.join(timeout)
        if (code := process.exitcode) is None:
            process.kill()
            raise subprocess.TimeoutExpired(command, timeout)
        process.close()
        return subprocess.CompletedProcess(command, code, *map(Path.read_bytes, streams[1:]))


# The rest runs in the forked processes.


def _begin(entry, words, cwd, env, streams):
    os.chdir(cwd)
    system.spawn_with_lock = functools.partial(_spawn_with_lock, system.spawn_with_lock)
    rpc.subprocess = SimpleNamespace(Popen=_one_shot_daemon, PIPE=subprocess.PIPE)
    _become(entry, words, env, [os.open(path, os.O_RDWR | os.O_APPEND) for path in streams])


def _become(entry, words, env, streams, lock=None):
    """What `exec` would do. Never returns."""
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
    for descriptor in set(map(int, os.listdir("/dev/fd"))) - {0, 1, 2, lock}:
        with suppress(OSError):
            os.close(descriptor)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    sys.argv, env = words, dict(env)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    tempfile.tempdir = None
    code = 1
    try:
        pkgutil.resolve_name(entry)()
        code = 0
    except SystemExit as leaving:
        code = leaving.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        if isinstance(code, str):
            print(code, file=sys.stderr)
        sys.stdout.flush()
        os._exit(code if isinstance(code, int) else 1)


def _connect():
    with suppress(OSError):
        launch.connect_or_start(sys.argv[1], time.monotonic() + rpc.START_SECONDS).close()


def _spawn_with_lock(really, command, env, output, lock):
    if command[:-1] != launch.daemon_command():
        return really(command, env, output, lock)
    if pid := os.fork():
        return pid
    os.setsid()
    streams = [os.open(os.devnull, os.O_RDONLY), output.fileno(), output.fileno()]
    return _become(_DAEMON, ["daemon", "--lock-fd", str(lock)], env, streams, lock)


@contextmanager
def _one_shot_daemon(command, *, env, **pipes):
    if command[:-1] != launch.daemon_command():  # another installation's
        with subprocess.Popen(command, env=env, **pipes) as process:
            yield process
        return
    (its_input, ours_to_write), (ours_to_read, its_output) = os.pipe(), os.pipe()
    if not (pid := os.fork()):
        _become(_DAEMON, ["daemon", "--once"], env, [its_input, its_output, 2])
    os.close(its_input)
    os.close(its_output)
    try:
        with open(ours_to_write, "wb") as stdin, open(ours_to_read, "rb") as stdout:
            yield SimpleNamespace(stdin=stdin, stdout=stdout)
    finally:
        os.waitpid(pid, 0)
