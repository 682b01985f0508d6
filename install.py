#!/usr/bin/env python3
"""Install claude-hooks for the current user. Standard library only; see --help.

This file must run under Python 3.6, far enough to find or fetch a Python that will do.
"""

import argparse
import glob
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent
OTHER_FOLDERS = (
    "/opt/homebrew/bin",
    "/usr/local/bin",
    "/opt/local/bin",
    "/Library/Frameworks/Python.framework/Versions/*/bin",
    "~/.pyenv/versions/*/bin",
    "~/.local/share/uv/python/*/bin",
    "~/.local/share/mise/installs/python/*/bin",
    "~/.asdf/installs/python/*/bin",
    "~/mini*/bin",
    "~/anaconda3/bin",
    "~/AppData/Local/Programs/Python/*",
    "~/AppData/Local/Python/*",
    "~/AppData/Roaming/uv/python/*",
)


def load(name, path):
    sys.dont_write_bytecode = True  # not in the checkout
    spec = importlib.util.spec_from_file_location(name, str(path))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


supported = load("claude_hooks_supported", CHECKOUT / "client" / "setup" / "supported.py")
socks_bridge = load("claude_hooks_socks_bridge", CHECKOUT / "client" / "setup" / "socks_bridge.py")


def ensure_suitable_python(home=None, dry_run=False):
    """Returns if this Python will do. Else it runs the command under another, or says why not."""
    system = supported.system_for(*supported.this_machine())
    if system is None:
        sys.exit(f"{supported.refusal(*supported.this_machine())}. Nothing was changed.")
    objection = supported.objection(system)
    if not objection:
        return
    cause = f"Python {sys.version.split()[0]} {objection}"
    own_folder = folder_for_python(home)
    with tempfile.TemporaryDirectory(prefix="claude-hooks-") as scratch:
        python = find(folders_in(own_folder) + usual_folders())
        if python:
            print(f"{cause}; using {python}", flush=True)
        else:
            folder = Path(scratch, "python") if dry_run else own_folder
            print(f"{cause}; fetching another with uv, into {folder}", flush=True)
            with socks_bridge.Bridges() as bridges:
                python = fetch(system, folder, Path(scratch), bridges.env)
            if not python and bridges.fault:
                sys.exit(f"No Python could be fetched: {bridges.fault}. Nothing was changed.")
        if not python:
            sys.exit(
                f"claude-hooks needs Python {supported.pythons_of(system)}, and none was found or"
                f" could be fetched. {cause}. {remedy(system, objection)} and run this again."
                " Nothing was changed."
            )
        child = subprocess.Popen([python, *sys.argv])
        while child.returncode is None:
            with suppress(KeyboardInterrupt):  # it gets that too, and has to tidy up
                child.wait()
        sys.exit(child.returncode)


def folder_for_python(home):
    """In `paths.environments_folder()`, which an old Python cannot import."""
    data = os.path.abspath(os.path.expanduser(os.environ.get("XDG_DATA_HOME") or "~/.local/share"))
    if home:
        home = os.path.abspath(os.path.expanduser(home))
        if not (os.environ.get("XDG_DATA_HOME") and data.startswith(home + os.sep)):
            data = os.path.join(home, ".local", "share")
    return Path(data, "claude-hooks", "fetched-python")


def folders_in(own_folder):
    return sorted([*own_folder.glob("cpython-*/bin"), *own_folder.glob("cpython-*")])


def usual_folders():
    folders = [folder for folder in os.get_exec_path() if os.path.isabs(folder)]
    for pattern in OTHER_FOLDERS:
        folders += sorted(glob.glob(os.path.expanduser(pattern)), reverse=True)
    return folders


def find(folders):
    for folder in folders:
        for python in sorted(glob.glob(os.path.join(glob.escape(str(folder)), "python*")))[::-1]:
            is_named_so = re.fullmatch(r"python(3(\.\d+)?|\.exe)", os.path.basename(python))
            if is_named_so and succeeds([python, "-I", supported.__file__], seconds=30):
                return python
    return None


def fetch(system, folder, scratch, env):
    """uv knows where the builds are, and checks their digests."""
    uv = shutil.which("uv") or temporary_uv(scratch, env)
    if not uv:
        return None
    wanted = f"cpython-{supported.dotted(system.newest_python)}"
    if system.name == "Windows":
        wanted += "-windows-x86_64-none"
    # As variables, which an older uv ignores: it is to write nothing outside the folder.
    confined = {"UV_PYTHON_INSTALL_BIN": "0", "UV_PYTHON_INSTALL_REGISTRY": "0", "UV_NO_CACHE": "1"}
    env = {**env, **confined, "UV_PYTHON_INSTALL_DIR": str(folder)}
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    with suppress(OSError):
        subprocess.call([uv, "python", "install", wanted], env=env, stdin=subprocess.DEVNULL)
    python = find(folders_in(folder))
    if not python and missing:
        shutil.rmtree(str(folder), ignore_errors=True)
        for path in missing[1:]:
            with suppress(OSError):
                path.rmdir()
    return python


def temporary_uv(scratch, env):
    programs = scratch / "uv" / ("Scripts" if os.name == "nt" else "bin")
    pin = re.search(r"(?m)^uv==\S+", (CHECKOUT / "constraints.txt").read_text("utf-8")).group()
    pip = [str(programs / "python"), "-I", "-m", "pip", "install", "--no-cache-dir", "--no-input"]
    if succeeds([sys.executable, "-I", "-m", "venv", str(programs.parent)]):
        succeeds([*pip, "--only-binary", ":all:", pin], env=env)
    return shutil.which("uv", path=str(programs))


def remedy(system, objection):
    version = supported.dotted(system.newest_python)
    if "virtual environment" in objection:
        return "Install its venv module (apt install python3-venv)"
    commands = {
        "macOS": f"brew install python@{version}",
        "Windows": f"winget install Python.Python.{version} --architecture x64",
        "Linux": f"dnf install python{version}, apt install python3.11-venv, or the like",
    }
    return f"Install one ({commands[system.name]})"


def succeeds(command, seconds=None, env=None):
    nowhere = subprocess.DEVNULL
    try:
        return not subprocess.call(
            command, env=env, stdin=nowhere, stdout=nowhere, stderr=nowhere, timeout=seconds
        )
    except (OSError, subprocess.TimeoutExpired):
        return False


def main():
    early = argparse.ArgumentParser(prog="install.py", add_help=False)
    early.add_argument("--home")
    early.add_argument("-h", "--help", action="store_true")
    for flag in ("--dry-run", "--uninstall"):
        early.add_argument(flag, action="store_true")
    given, _ = early.parse_known_args()
    builds_nothing = given.help or given.uninstall
    if not builds_nothing or sys.version_info[:2] < supported.OLDEST_PYTHON:
        ensure_suitable_python(given.home, given.dry_run or builds_nothing)
    # The checkout is the package `claude_hooks`, whatever its folder is called.
    load("claude_hooks", CHECKOUT / "__init__.py")
    from claude_hooks.client.setup import bootstrap
    from claude_hooks.client.terminal import run_program

    run_program("install.py", lambda: bootstrap.run(CHECKOUT, sys.argv[1:]))


if __name__ == "__main__":
    main()
