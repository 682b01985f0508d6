"""Slots: named scratchpads of a capped size, global or for one project. Each is a file."""

import re
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text
from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.kept_text import Piece
from claude_hooks.daemon.core.merge import Item
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.continuity.session_context import SessionContextConfig
from claude_hooks.daemon.memory.store.scope import Place
from claude_hooks.daemon.turns.forgetting.stores import LineStore, digest_of
from claude_hooks.daemon.workspace import project_folders
from claude_hooks.daemon.workspace.projects import GLOBAL, Project

Name = Annotated[str, Meta(description="Letters, digits, _ and -.")]
Text = Annotated[str, Meta(description="The text.")]

_GLOBAL_CAPS = {"persona": 1000, "user_preferences": 2000, "tool_guidelines": 1500}
_CAPS = _GLOBAL_CAPS | {
    "project_context": 3000,
    "guidance": 1500,
    "session_patterns": 1500,
    "self_notes": 1500,
}
_USUAL_CAP = 2000
_EVERYWHERE = Project(GLOBAL, "")


async def list_slots(runtime: Runtime, caller: Caller, *, place: Place) -> Report:
    """List the slots: small scratchpads that every session starts with."""
    here = [] if place.global_ else [await place.here(runtime, caller)]
    rows = [
        {
            "name": path.stem,
            "global": project is _EVERYWHERE,
            "chars": len(_read(path)),
            "cap": _cap(runtime, path),
        }
        for project in (*here, _EVERYWHERE)
        for path in _files(runtime, project)
    ]
    lines = [
        f"{r['name']:<20} {r['chars']:>5} of {r['cap']}{'  global' if r['global'] else ''}"
        for r in rows
    ]
    return Report(
        rows, "\n".join(lines) or "No slots; `claude-hooks slot append NAME TEXT` makes one."
    )


async def get(runtime: Runtime, caller: Caller, name: Name, *, place: Place) -> Report:
    """Read a slot."""
    path = _existing(await _path(runtime, caller, name, place))
    return Report({"name": path.stem, "text": _read(path)}, _read(path))


async def append(
    runtime: Runtime, caller: Caller, name: Name, text: Text, *, place: Place
) -> Report:
    """Add a line to a slot, making it if it is new. It fails past the slot's cap."""
    path = await _path(runtime, caller, name, place)
    with STORE.lock:
        return _store(runtime, path, f"{_read(path)}\n{text}")


async def replace(
    runtime: Runtime, caller: Caller, name: Name, text: Text, *, place: Place
) -> Report:
    """Replace all of a slot's text."""
    path = await _path(runtime, caller, name, place)
    with STORE.lock:
        return _store(runtime, path, text)


async def delete(runtime: Runtime, caller: Caller, name: Name, *, place: Place) -> Report:
    """Delete a slot."""
    _existing(path := await _path(runtime, caller, name, place)).unlink()
    return Report({"name": path.stem}, f"{path.stem} is deleted.")


def items(runtime: Runtime, project: Project) -> list[Item]:
    """First their names, so that one for which there is no room can still be asked for."""
    slots = [
        (path, one is _EVERYWHERE)
        for one in (project, _EVERYWHERE)
        for path in _files(runtime, one)
    ]
    labels = [f"{path.stem} (global)" if shared else path.stem for path, shared in slots]
    names = Item(f"Slots: {', '.join(labels)}" if len(slots) > 1 else "", "slots")
    texts = [redact(_read(path)[: _cap(runtime, path)]) for path, _ in slots]
    return [
        names,
        *(
            Item(f"{label}:\n{text}", f"slot:{label}")
            for label, text in zip(labels, texts, strict=True)
        ),
    ]


def line_names(items: list[Item]) -> list[str]:
    """By which `forget` knows the sessions that were given a line."""
    return [_line_name(line) for item in items for line in item.text.split("\n")[1:]]


def _line_name(line: str) -> str:
    return f"slot-line:{digest_of(line)}"


STORE = LineStore(
    "slots", "projects/*/slots/[!.]*.md", lambda line: Piece(text=line, names=[_line_name(line)])
)


async def _path(runtime: Runtime, caller: Caller, name: str, place: Place) -> Path:
    name = name.lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
        raise UserError("a slot's name is up to 40 letters, digits, _ and -")
    everywhere = await place.key(runtime, caller) == GLOBAL or (
        name in _GLOBAL_CAPS and not place.project
    )
    project = _EVERYWHERE if everywhere else await place.here(runtime, caller)
    return project_folders.folder_of(runtime, project) / "slots" / f"{name}.md"


def _store(runtime: Runtime, path: Path, text: str) -> Report:
    cap, text = _cap(runtime, path), text.replace("\0", "").strip()
    if len(text) > 10 * cap or len(text := redact(text)) > cap:
        raise UserError(
            f"{path.stem} would have {len(text):,} characters, over its cap of {cap:,}; shorten it"
        )
    if not text:
        raise UserError("the text is empty; `slot delete` removes a slot")
    project_folders.write(path, text.encode() + b"\n", sync=True)
    return Report(
        {"name": path.stem, "chars": len(text), "cap": cap},
        f"{path.stem}: {len(text):,} of {cap:,} characters.",
    )


def _existing(path: Path) -> Path:
    if not path.exists():
        advice = "see `claude-hooks slot list`, and add --global for a global one"
        raise UserError(f"there is no slot {path.stem}; {advice}")
    return path


def _files(runtime: Runtime, project: Project) -> list[Path]:
    return sorted((project_folders.folder_of(runtime, project) / "slots").glob("[!.]*.md"))


def _read(path: Path) -> str:
    return read_text(path, "replace").strip() if path.exists() else ""


def _cap(runtime: Runtime, path: Path) -> int:
    return (_CAPS | runtime.config[SessionContextConfig].slot_chars).get(path.stem, _USUAL_CAP)
