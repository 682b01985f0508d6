"""A git hook's file: finding it, adding our lines to it, and taking them out."""

import os
import re
from pathlib import Path

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.common.repository import Repository, find_repository
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.workspace.git import GitError, git
from claude_hooks.providers.lazy_regex import lazy_regex

_BEGIN, _END = "# >>> claude-hooks >>>", "# <<< claude-hooks <<<"
_OURS = lazy_regex(f"^{_BEGIN}\r?\n.*?^{_END}\r?\n".encode(), re.DOTALL | re.MULTILINE)
_SHELL = lazy_regex(rb"#![^\n]*[/ ](?:ba|da|z|k)?sh(?: +-\w+)* *\n")
_SHEBANG = b"#!/bin/sh\n"


async def find(
    runtime: Runtime, caller: Caller, given: str | None, name: str
) -> tuple[Repository, Path]:
    folder = caller.folder(given)
    if not (repository := find_repository(folder)):
        raise UserError(f"{folder} is not in a git repository; name one, or run `git init`")
    try:
        hooks = await git(runtime, repository.top, caller.env, "rev-parse", "--git-path", "hooks")
    except GitError as error:
        raise UserError(f"git cannot read {folder} ({error}); make `git status` work") from None
    return repository, (repository.top / hooks).resolve() / name


def is_installed(hook: Path) -> bool:
    return hook.is_file() and os.access(hook, os.X_OK) and bool(_OURS.search(hook.read_bytes()))


def install(hook: Path, lines: str) -> bool:
    """Returns whether another hook runs too."""
    uninstall(hook)
    hook.parent.mkdir(parents=True, exist_ok=True)
    exists = os.path.lexists(hook)
    editable = exists and not hook.is_symlink() and os.access(hook, os.X_OK)
    theirs = hook.read_bytes() if editable else b""
    # A shell script keeps its name, by which husky and others tell which hook they are.
    if shebang := _SHELL.match(theirs):
        write_atomically(hook, shebang[0] + _block(lines) + theirs[shebang.end() :])
        return True
    chained = _chained(hook)
    if exists:
        if os.path.lexists(chained):
            raise FileExistsError(f"{chained} is in the way; move or delete it")
        hook.rename(chained)
    write_atomically(hook, _SHEBANG + _block(lines + _chain(hook)))
    hook.chmod(0o755)
    return exists


def uninstall(hook: Path) -> bool:
    """Returns whether it was there."""
    content = hook.read_bytes() if hook.is_file() else b""
    if (rest := _OURS.sub(b"", content)) == content:
        return False
    if rest == _SHEBANG and _chain(hook).encode() in content:
        hook.unlink()
        if os.path.lexists(chained := _chained(hook)):
            chained.rename(hook)
    else:
        write_atomically(hook, rest)
    return True


def _block(lines: str) -> bytes:
    return os.fsencode(f"{_BEGIN}\n{lines}{_END}\n")


def _chained(hook: Path) -> Path:
    return hook.with_name(f"{hook.name}.before-claude-hooks")


def _chain(hook: Path) -> str:
    theirs = f'"${{0%/*}}/{_chained(hook).name}"'
    return f'if [ -x {theirs} ]; then exec {theirs} "$@"; fi\n'
