"""Our skills in Claude Code's folder. One that the user has written or changed is left alone."""

import hashlib
import os
import re
import shlex
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from claude_hooks.client.common import paths
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.setup.plan import SetupStep

_SHIPPED = Path(__file__).parents[1] / "plugin" / "skills"
_SEAL = re.compile(rb"\n<!-- claude-hooks (\w+): once edited, this file is yours to keep -->\n\Z")


def plan(wanted: Collection[str], among: Collection[str] | None = None) -> list[SetupStep]:
    """The steps that leave just the `wanted` ones installed. `among` are the names to look at."""
    ours = {
        path: text
        for path, text in _shipped().items()
        if _is_free(path) and (among is None or path.parent.name in among)
    }
    due = {p: text for p, text in ours.items() if p.parent.name in wanted and _read(p) != text}
    spare = [path for path in ours if path.parent.name not in wanted and path.exists()]
    steps = []
    if due:
        description = f"Write the skills {_named(due)} into {_folder()}"
        steps.append(SetupStep(description, partial(_write, due)))
    if spare:
        description = f"Remove the skills {_named(spare)} from {_folder()}"
        steps.append(SetupStep(description, partial(_remove, spare)))
    return steps


def installed() -> set[str]:
    return {path.parent.name for path in _shipped() if path.exists() and _is_free(path)}


def taken() -> set[str]:
    """The names under which the user has a skill of their own."""
    return {path.parent.name for path in _shipped() if not _is_free(path)}


def _named(files: Iterable[Path]) -> str:
    return ", ".join(f"/{path.parent.name}" for path in files)


def _folder() -> Path:
    return paths.claude_folder() / "skills"


def _shipped() -> dict[Path, bytes]:
    files, folder = {}, paths.commands_folder()
    on_path = os.name == "nt" or str(folder) in os.get_exec_path()
    program = "claude-hooks" if on_path else shlex.quote(str(folder / "claude-hooks"))
    for source in sorted(_SHIPPED.glob("*/SKILL.md")):
        named = source.read_text("utf-8").replace("`claude-hooks ", f"`{program} ")
        text = named.replace("Bash(claude-hooks ", f"Bash({program} ").encode()
        seal = f"\n<!-- claude-hooks {_digest(text)}: once edited, this file is yours to keep -->\n"
        files[_folder() / source.parent.name / source.name] = text + seal.encode()
    return files


def _is_free(path: Path) -> bool:
    text = _read(path)
    seal = _SEAL.search(text)
    return not os.path.lexists(path) or bool(
        seal and seal[1].decode() == _digest(text[: seal.start()])
    )


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:12]


def _write(files: dict[Path, bytes]) -> None:
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, text, sync=False)


def _remove(files: list[Path]) -> None:
    for path in filter(_is_free, files):  # the user may have edited one since the plan was shown
        path.unlink(missing_ok=True)
    for folder in (*(path.parent for path in files), _folder()):
        with suppress(OSError):  # it holds something else too
            folder.rmdir()
