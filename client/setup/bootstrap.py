"""What `install.py` does under a suitable Python: build this version's environment, hand over.

Runs from the checkout with the standard library alone.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from claude_hooks.client.common import paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.setup import command, environment, options, settings
from claude_hooks.client.terminal import say

_PROG = "install.py"


def run(checkout: Path, words: list[str]) -> int:
    chosen = options.parse(words, _PROG)
    if chosen.uninstall:
        return command.run(words, _PROG)
    settings.load(paths.settings_file())  # refuse a broken file before the slow part
    folder = paths.environments_folder() / "versions" / _version_name(checkout)
    if not (folder / ".complete").exists():
        if chosen.dry_run:
            with tempfile.TemporaryDirectory(prefix="claude-hooks-") as scratch:
                say(f"Would create {folder}. Using a temporary copy to work out the rest.")
                _build(checkout, Path(scratch), "--no-cache-dir")
                return _hand_over(Path(scratch), words)
        say(f"Creating {folder} (about half a minute)")
        _build(checkout, folder)
    return _hand_over(folder, words)


def _version_name(checkout: Path) -> str:
    """Differs whenever the installed files would."""
    project = tomllib.loads((checkout / "pyproject.toml").read_text("utf-8"))
    digest = hashlib.sha256(os.fsencode(os.path.realpath(sys.executable) + sys.version))
    shipped = project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    for name in ("pyproject.toml", "constraints.txt", *shipped):
        for path in sorted([checkout / name, *(checkout / name).rglob("*")]):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(os.fsencode(path.relative_to(checkout)) + path.read_bytes())
    return f"{project['project']['version']}-{digest.hexdigest()[:10]}"


def _build(checkout: Path, folder: Path, *pip_flags: str) -> None:
    sys.stdout.flush()
    try:
        _run(
            [sys.executable, "-I", "-m", "venv", "--clear", str(folder)],
            checkout,
            "could not make a virtual environment; on Debian or Ubuntu, install python3-venv",
        )
        pip = [str(environment.program("python", folder)), "-I", "-m", "pip", "install", *pip_flags]
        _run(
            [*pip, "--no-input", "--prefer-binary", "-c", "constraints.txt", "."],
            checkout,
            "could not install the dependencies; check the network and pip's settings",
        )
        (folder / ".complete").touch()
    finally:
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)


def _run(words: list[str], cwd: Path, failure: str) -> None:
    done = subprocess.run(
        words,
        cwd=cwd,
        env=os.environ | {"PIP_USER": "0", "PYTHONDONTWRITEBYTECODE": "1"},  # not in the checkout
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    if done.returncode:
        print(*done.stdout.decode(errors="replace").splitlines()[-12:], sep="\n", file=sys.stderr)
        raise UserError(failure)


def _hand_over(folder: Path, words: list[str]) -> int:
    sys.stdout.flush()
    program = "from claude_hooks.client.cli import main; main()"
    python = str(environment.program("python", folder))
    return subprocess.call(
        [python, "-I", "-X", "utf8", "-c", program, "install", "--managed", *words]
    )
