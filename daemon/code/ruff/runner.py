"""Running ruff on some text, as if it were in a file of the project."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import msgspec

from claude_hooks.daemon.code.diagnostics import Diagnostic, line_of
from claude_hooks.providers.child import run_briefly
from claude_hooks.providers.errors import RefusedError

# A project's config could otherwise have it rewrite the text, or leave a cache in the work tree.
_FLAGS = "--output-format=json --no-fix --no-fix-only --no-cache --force-exclude --exit-zero"
_NOT_FOUND = (126, 127)  # from a version manager's shim, where it has no ruff to run


class _Place(msgspec.Struct):
    row: int
    column: int


class _Finding(msgspec.Struct):
    message: str
    location: _Place
    code: str | None = None


@cache
def our_ruff() -> str:
    from ruff.__main__ import find_ruff_bin

    return str(find_ruff_bin())


def check(
    command: Sequence[str], path: Path, text: str, env: Mapping[str, str], seconds: float
) -> list[Diagnostic]:
    """Blocks. `command` is a ruff and any arguments of the user's."""
    words = [command[0], "check", *command[1:], *_FLAGS.split(), f"--stdin-filename={path}", "-"]
    env = {name: value for name, value in env.items() if name != "RUFF_OUTPUT_FILE"}
    done = run_briefly(words, seconds, env, path.parent, text.encode(errors="replace"))
    if done.returncode in _NOT_FOUND and command[0] != our_ruff():
        return check([our_ruff(), *command[1:]], path, text, env, seconds)
    if done.returncode:
        said = done.stderr.decode(errors="replace").removeprefix("ruff failed")
        raise RefusedError(said[:400] or f"it exited with {done.returncode}")
    try:
        findings = msgspec.json.decode(done.stdout.strip() or b"[]", type=list[_Finding])
    except msgspec.MsgspecError:
        raise RefusedError(f"{command[0]} did not print ruff's JSON") from None
    lines = text.split("\n")
    return [
        Diagnostic(
            str(path),
            row,
            one.location.column,
            "",
            one.message,
            "ruff",
            one.code or "",
            line_of(lines, row),
        )
        for one in findings
        for row in [one.location.row]
    ]
