"""`claude-hooks lsp propose`: compile checks that fit a project's build files."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import tomlkit
from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text, write_atomically
from claude_hooks.daemon.code.lsp import project
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.installation.config_editing import assign
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.workspace.projects import Projects
from claude_hooks.daemon.workspace.trust import is_trusted
from claude_hooks.providers.lazy_regex import lazy_regex

_NAMING_FILES = lazy_regex(r"\[(?:tool\.)?mypy\](?:\n(?!\[).*)*?\n(?:files|packages|modules) *=")
# The key, the files and what one must hold, and the command.
_RECIPES = (
    (
        "rs",
        {"Cargo.toml": ""},
        # Without --keep-going, which targets' errors are shown varies from run to run.
        "cargo check --workspace --all-targets --keep-going --message-format=json",
    ),
    ("ts", {"tsconfig.json": ""}, "tsc --noEmit --pretty false"),
    ("go", {"go.mod": ""}, "go vet ./..."),
    (
        "py",
        {"mypy.ini": "", ".mypy.ini": "", "pyproject.toml": "[tool.mypy", "setup.cfg": "[mypy"},
        "mypy --show-column-numbers --no-pretty",
    ),
)


async def propose(
    runtime: Runtime,
    caller: Caller,
    *,
    write: Annotated[bool, Meta(description=f"Add them to {project.FILE}.")] = False,
) -> Report:
    """Propose compile checks from the project's build files."""
    folder = caller.folder(None)
    root = (await runtime.service(Projects).meant_by(caller, folder)).folder
    path, present = Path(root, project.FILE), project.settings_of(root, caller.env).compile_aware
    commands = {key: words for key, words in _fitting(root).items() if key not in present.commands}
    lines = [f"After editing .{key} files: {' '.join(words)}" for key, words in commands.items()]
    if not commands and (present.enabled or not present.commands):
        why = f"{path} has its commands" if present.commands else f"{root} has no known build file"
        return Report({"commands": {}, "written": False}, f"Nothing to add: {why}.")
    if write:
        _write(path, commands)
    lines.append(f"Turned on in {path}." if write else f"With --write, turns these on in {path}.")
    if not await is_trusted(runtime, root):
        lines.append("Nothing runs until you run `claude-hooks trust` here.")
    return Report({"commands": commands, "written": write}, "\n".join(lines))


def _fitting(root: str) -> dict[str, list[str]]:
    found = {}
    for key, files, command in _RECIPES:
        for name, mark in files.items():
            with suppress(OSError):
                if mark in (text := read_text(Path(root, name), "replace")):
                    names_no_files = key == "py" and not _NAMING_FILES.search(text)
                    found[key] = [*command.split(), "."] if names_no_files else command.split()
                    break
    return found


def _write(path: Path, commands: dict[str, list[str]]) -> None:
    if path.is_symlink() or path.parent.is_symlink():
        raise UserError(f"{path} is a link, which could lead anywhere; edit it yourself")
    document = tomlkit.parse(read_text(path) if path.exists() else "")
    assign(document, "compile_aware.enabled", True, tomlkit.table)
    for key, words in commands.items():
        assign(document, f"compile_aware.commands.{key}", words, tomlkit.table)
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, tomlkit.dumps(document).encode())
