"""Our skills in Claude Code's folder. One that the user has written or changed is left alone."""

import hashlib
import os
import re
import shlex
from contextlib import suppress
from functools import partial
from pathlib import Path

from claude_hooks.client.common import paths
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.setup.plan import SetupStep

_SHIPPED = Path(__file__).parents[1] / "plugin" / "skills"
_SEAL = re.compile(rb"\n<!-- claude-hooks (\w+): once edited, this file is yours to keep -->\n\Z")


def plan() -> list[SetupStep]:
    wanted = {
        path: text for path, text in _wanted().items() if _is_free(path) and _read(path) != text
    }
    names = ", ".join(f"/{path.parent.name}" for path in wanted)
    return (
        [SetupStep(f"Write the skills {names} into {_folder()}", partial(_write, wanted))]
        if wanted
        else []
    )


def plan_removal() -> list[SetupStep]:
    ours = [path for path in _wanted() if path.exists() and _is_free(path)]
    return (
        [SetupStep(f"Remove our skills from {_folder()}", partial(_remove, ours))] if ours else []
    )


def taken() -> list[str]:
    """The names under which the user has a skill of their own."""
    return [path.parent.name for path in _wanted() if not _is_free(path)]


def missing() -> list[str]:
    return [path.parent.name for path in _wanted() if not path.exists()]


def _folder() -> Path:
    return paths.claude_folder() / "skills"


def _wanted() -> dict[Path, bytes]:
    wanted, folder = {}, paths.commands_folder()
    on_path = os.name == "nt" or str(folder) in os.get_exec_path()
    program = "claude-hooks" if on_path else shlex.quote(str(folder / "claude-hooks"))
    for source in sorted(_SHIPPED.glob("*/SKILL.md")):
        text = source.read_text("utf-8").replace("`claude-hooks ", f"`{program} ").encode()
        seal = f"\n<!-- claude-hooks {_digest(text)}: once edited, this file is yours to keep -->\n"
        wanted[_folder() / source.parent.name / source.name] = text + seal.encode()
    return wanted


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
    for path in files:
        path.unlink()
    for folder in (*(path.parent for path in files), _folder()):
        with suppress(OSError):  # it holds something else too
            folder.rmdir()
