"""What `install.py` does under a suitable Python: build this version's environment, hand over.

Runs from the checkout with the standard library alone.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from claude_hooks.client.common import paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.setup import (
    builds,
    command,
    environment,
    options,
    settings,
    slimming,
    socks_bridge,
    upgrade,
)
from claude_hooks.client.terminal import say

_PROG = "install.py"
# Importing them shows that they load here, and compiles them before a hook waits for that.
# The model's packages are left out: where they do not load, recall still works by keywords.
_WARM_UP = "import claude_hooks.daemon.main, aiohttp.web, apsw, numpy"
_CONFINED = {"PIP_USER": "0", "PYTHONDONTWRITEBYTECODE": "1"}  # nothing is left in the checkout
_LOGIN = re.compile(r"://\S+@")  # pip quotes a proxy's address that it cannot read
# What pip says, and what to do about it.
_CAUSES = {
    "No space left": "the disk is full; free about 1 GB",
    "SOCKS": "pip cannot use a SOCKS4 proxy; name a SOCKS5 or an HTTP proxy instead",
    "CERTIFICATE_VERIFY_FAILED": "pip does not trust the index; set PIP_CERT to its certificates",
    "Retrying": "pip cannot reach its index; check the network, HTTPS_PROXY and pip's settings",
    "No matching distribution": "pip's index lacks a package (see above); check pip's settings",
}


def run(checkout: Path, words: list[str]) -> int:
    chosen = options.parse(words, _PROG)
    if chosen.uninstall:
        return command.run(words, _PROG)
    settings.load(paths.settings_file())  # refuse a broken file before the slow part
    folder = paths.environments_folder() / "versions" / _version_name(checkout)
    is_new = not (folder / ".complete").exists()
    if is_new:
        if chosen.dry_run:
            with tempfile.TemporaryDirectory(prefix="claude-hooks-") as scratch:
                say(f"Would create {folder}. Using a temporary copy to work out the rest.")
                _build(checkout, Path(scratch), is_trial=True)
                return _hand_over(Path(scratch), words)
        say(f"Creating {folder} (about a minute)")
        _build(checkout, folder)
    if not chosen.dry_run:
        environment.keep_spellings(folder)
        upgrade.note_source(checkout, folder)
    try:
        return _hand_over(folder, words)
    finally:
        if is_new:  # the plan may have been declined or refused
            environment.discard_if_unused(folder)


def _version_name(checkout: Path) -> str:
    """Differs whenever the installed files would."""
    project = tomllib.loads((checkout / "pyproject.toml").read_text("utf-8"))
    python = os.path.realpath(sys.executable) + sys.version
    digest = hashlib.sha256(os.fsencode(python + builds.digest(checkout)))
    return f"{project['project']['version']}-{digest.hexdigest()[:10]}"


def _build(checkout: Path, folder: Path, *, is_trial: bool = False) -> None:
    sys.stdout.flush()
    python = [str(environment.program("python", folder)), "-I"]
    pip = [*python, "-m", "pip", "--no-input", *(["--no-cache-dir"] if is_trial else [])]
    try:
        _run(
            [sys.executable, "-I", "-m", "venv", "--clear", str(folder)],
            checkout,
            "could not make a virtual environment; on Debian or Ubuntu, install python3-venv",
        )
        _run(
            [*pip, "install", "--no-compile", "--prefer-binary", "-c", "constraints.txt", "."],
            checkout,
            "could not install the dependencies; pip says why above",
        )
        if not is_trial:
            unused = [*pip, "uninstall", "--yes", *slimming.UNUSED_PACKAGES]
            _run(unused, checkout, "could not remove unused packages; pip says why above")
            _finish(checkout, folder, python)
        (folder / ".complete").touch()
    finally:
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)


def _finish(checkout: Path, folder: Path, python: list[str]) -> None:
    shutil.copyfile(checkout / "constraints.txt", folder / "constraints.txt")  # for the extras
    slimming.drop_unused(folder)
    slimming.share(folder, environment.current())
    ours = folder.glob("[Ll]ib/**/site-packages/claude_hooks")
    failure = "the packages do not load on this system; Python says why above"
    _run([*python, "-m", "compileall", "-q", *map(str, ours)], checkout, failure)
    _run([*python, "-c", _WARM_UP], checkout, failure)


def _run(words: list[str], cwd: Path, failure: str) -> None:
    with socks_bridge.Bridges() as bridges:
        done = subprocess.run(
            words,
            cwd=cwd,
            env=bridges.env | _CONFINED,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
    if done.returncode:
        said = _LOGIN.sub("://", done.stdout.decode(errors="replace"))
        print(*said.splitlines()[-12:], sep="\n", file=sys.stderr)
        causes = (cause for sign, cause in _CAUSES.items() if sign in said)
        raise UserError(bridges.fault or next(causes, failure))


def _hand_over(folder: Path, words: list[str]) -> int:
    sys.stdout.flush()
    program = "from claude_hooks.client.cli import main; main()"
    python = str(environment.program("python", folder))
    return subprocess.call(
        [python, "-I", "-X", "utf8", "-c", program, "install", "--managed", *words]
    )
