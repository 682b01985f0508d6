"""`claude-hooks upgrade`: fetch the newest source, and run its install.py."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.parser import Parser
from claude_hooks.client.setup import builds, environment, uninstall
from claude_hooks.client.terminal import say

_SOURCE = "source.json"


def note_source(checkout: Path, folder: Path) -> None:
    """In an environment: where it came from, and where that was cloned from."""
    branch = builds.git(checkout, "branch", "--show-current")
    remote = builds.git(checkout, "config", f"branch.{branch}.remote") or "origin"
    source = {
        "checkout": str(checkout),
        "owner": checkout.stat().st_uid,  # once it is gone from /tmp, anyone can take its name
        "url": builds.git(checkout, "remote", "get-url", remote),
        "branch": builds.git(checkout, "config", f"branch.{branch}.merge"),
    }
    write_atomically(folder / _SOURCE, json.dumps(source).encode())


def run(words: list[str]) -> int:
    parser = Parser(prog="claude-hooks upgrade", description="Install the newest version.")
    parser.add_argument("--from", dest="source", metavar="DIR", help="use this clone from now on")
    parser.add_argument("--dry-run", action="store_true", help="say what would be done")
    parser.add_argument("--non-interactive", action="store_true", help="ask nothing")
    options = parser.parse_args(words)
    flags = ["--dry-run"] * options.dry_run + ["--non-interactive"] * options.non_interactive
    source = _source()
    checkout = Path(options.source or source["checkout"]).expanduser().absolute()
    is_clone = (checkout / "client" / "setup" / "bootstrap.py").is_file()
    if is_clone and (options.source or checkout.stat().st_uid == source["owner"]):
        _pull(checkout, dry_run=options.dry_run)
        return _install(checkout, flags)
    if options.source or not source["url"]:
        raise UserError(
            f"there is no clone of claude-hooks in {checkout}",
            "name one with `claude-hooks upgrade --from DIR`",
        )
    say(f"{checkout} is gone, so its repository is cloned again.")
    branch = source["branch"].removeprefix("refs/heads/")
    with tempfile.TemporaryDirectory(prefix="claude-hooks-", ignore_cleanup_errors=True) as scratch:
        on_branch = ["--branch", branch] if branch else []
        _git("clone", "--quiet", *on_branch, "--", source["url"], scratch)
        return _install(Path(scratch), flags)


def _source() -> dict[str, Any]:
    ours = environment.this_one()
    if (ours / _SOURCE).exists():
        return dict(json.loads((ours / _SOURCE).read_bytes()))
    command = shlex.join([sys.executable, "-m", "pip", "install", "--force-reinstall", "SOURCE"])
    if (ours / "pipx_metadata.json").exists():
        command = "pipx reinstall claude-hooks"
    elif (ours / "uv-receipt.toml").exists():
        command = "uv tool upgrade --reinstall claude-hooks"
    raise UserError(
        "this copy was installed by a package manager and not by install.py",
        f"run `{command}`, and then `claude-hooks install`",
    )


def _pull(checkout: Path, *, dry_run: bool) -> None:
    if not builds.git(checkout, "rev-parse", "--abbrev-ref", "@{upstream}"):
        say(f"{checkout} follows no remote branch, so it is installed as it stands.")
    elif dry_run:
        say(f"Would pull in {checkout}. This is the plan for it as it stands.")
    else:
        say(f"Pulling in {checkout}")
        _git("-C", str(checkout), "pull", "--quiet", "--ff-only", "--no-rebase")


def _git(*words: str) -> None:
    sys.stdout.flush()
    if subprocess.call(["git", *words]):
        raise UserError(
            "git could not get the newest version, and this one stays",
            "mend what git says above, and run this again",
        )


def _install(checkout: Path, flags: list[str]) -> int:
    """Under the Python that this environment was made from, since this one is to be replaced."""
    python = getattr(sys, "_base_executable", sys.executable)
    env = os.environ | {"CLAUDE_HOOKS_HOME": str(uninstall.state_in_use())}
    sys.stdout.flush()
    return subprocess.call([python, str(checkout / "install.py"), *flags], env=env)
