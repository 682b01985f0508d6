"""Reading and changing Claude Code's settings.json without losing anything in it."""

import codecs
import glob
import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import NoReturn

from claude_hooks.client.common import install_record
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.common.paths import State
from claude_hooks.client.setup import entries
from claude_hooks.client.setup.entries import Settings
from claude_hooks.client.setup.plan import SetupStep

_BACKUPS_KEPT = 5


def load(path: Path) -> Settings:
    return _parse(path, _read(path))


def plan_hooks(
    state: State, path: Path, ours: Mapping[str, Settings], variable: str = "CLAUDE_CONFIG_DIR"
) -> list[SetupStep]:
    """The step, if one is needed, that leaves exactly the groups in `ours` registered.

    `variable` is the one by which the agent is given the file's folder.
    """
    before = _read(path)
    settings = _parse(path, before)
    wanted = entries.merged(settings, ours)
    if wanted == settings:
        return []

    def apply() -> None:
        # Claude Code may have saved the file since the plan was made.
        current = _read(path)
        _write(state, path, current, entries.merged(_parse(path, current), ours), variable)
        if not ours:
            install_record.note_unwired(state, path)

    action = f"Register {len(ours)} hooks in" if ours else "Remove our hooks from"
    description = f"{action} {path}" + (", after a backup" if before is not None else "")
    by_hand = _instruction(path, ours) if is_read_only(path) else ""
    return [SetupStep(description, apply, ", ".join(ours), by_hand)]


def is_read_only(path: Path) -> bool:
    """As when it links into Nix's store, or is mounted so in a container."""
    return _unwritable(path) is not None


def _unwritable(path: Path) -> Path | None:
    """It is replaced when written, so its folder counts too."""
    file = path.resolve()
    folder = next(one for one in file.parents if one.exists())
    for one in filter(Path.exists, (folder, file)):
        if not os.access(one, os.W_OK) or (os.name != "nt" and not one.stat().st_mode & 0o222):
            return one
    return None


def _instruction(path: Path, ours: Mapping[str, Settings]) -> str:
    cause = f"{path} is read-only."
    if (obstacle := _unwritable(path)) != path:
        cause = f"{path} is read-only, since {obstacle} cannot be written to."
    if not ours:
        return f'{cause} Where it is made, remove the hooks labelled "{entries.LABEL}".'
    shown = json.dumps(entries.merged({}, ours), indent=2)
    return f"{cause} Where it is made, add these entries, in place of any of ours:\n\n{shown}"


def _refuse_if_read_only(path: Path, fix: str) -> None:
    if is_read_only(path):
        _refuse(path, "is read-only", fix)


def plan_removal(state: State, path: Path) -> list[SetupStep]:
    """Restores the file as it was if only we have changed it since, else removes our entries."""
    record = {} if is_read_only(path) else install_record.of(state, path)
    current = _read(path)

    def undo(original: bytes | None) -> None:
        if _read(path) != current:  # it has been saved since the plan was shown
            for step in plan_hooks(state, path, {}):
                step.apply()
            return
        if original is None:
            path.resolve().unlink()
        else:
            write_atomically(path, original)
        for backup in filter(None, [record["original"], *record.get("backups", [])]):
            Path(backup).unlink(missing_ok=True)  # it holds nothing but that and our entries
        install_record.note_unwired(state, path)

    if current is not None and record.get("written") == _digest(current) and "original" in record:
        target = str(path.resolve())
        if record["original"] is None and record.get("target", target) == target:
            return [SetupStep(f"Remove {path}, which only held our hooks", partial(undo, None))]
        original = _read(Path(record["original"])) if record["original"] else None
        if original is not None and _digest(original) == record["original_digest"]:
            return [SetupStep(f"Restore {path}", partial(undo, original))]
    return plan_hooks(state, path, {}) or plan_forgetting(state, path)


def plan_forgetting(state: State, path: Path) -> list[SetupStep]:
    """For a file whose hooks were removed by hand."""
    if "variables" not in install_record.of(state, path):
        return []
    forget = partial(install_record.note_unwired, state, path)
    return [SetupStep(f"Note that {path} no longer has our hooks", forget)]


def update(path: Path, change: Callable[[Settings], object]) -> None:
    """For a setting other than our hooks, which uninstalling then leaves. Makes a backup first."""
    before = _read(path)
    settings = _parse(path, before)
    change(settings)
    if settings != _parse(path, before):
        _refuse_if_read_only(path, "make this change where that file is made")
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
        if before is not None:
            _back_up(path, before)
        write_atomically(path, render(settings, before or b""))


def _write(
    state: State, path: Path, before: bytes | None, settings: Settings, variable: str
) -> None:
    _refuse_if_read_only(path, "run `claude-hooks install`, which prints the entries to put there")
    earlier = install_record.of(state, path)
    made_folders = install_record.make_folders(path) or earlier.get("made_folders", [])
    backup = None if before is None else str(_back_up(path, before))
    after = render(settings, before or b"")
    record: install_record.Record = {}
    if earlier.get("written") == _digest(before or b""):
        record = earlier
    elif not any(entries.registered(_parse(path, before))):
        record = {"original": backup, "original_digest": _digest(before or b"")}
        record["target"] = str(path.resolve())
    if backup and "original" in record:
        record["backups"] = [*filter(os.path.exists, record.get("backups", [])), backup]
    record["written"] = _digest(after)
    record["made_folders"] = made_folders
    record["variables"] = {variable: str(path.parent)}
    write_atomically(path, after)
    install_record.note(state, path, record)
    _prune_backups(path, record.get("original"))


def _prune_backups(path: Path, original: str | None) -> None:
    """Keeps the first, the last few, and the one that uninstalling would restore."""
    with suppress(OSError):
        backups = path.parent.glob(f"{glob.escape(path.name)}.claude-hooks-*.bak")
        for old in sorted(backups, key=lambda one: one.stat().st_mtime_ns)[1:-_BACKUPS_KEPT]:
            if str(old) != original:
                old.unlink()


def _back_up(path: Path, content: bytes) -> Path:
    stem = f"{path.name}.claude-hooks-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (path.with_name(f"{stem}{f'-{n}' if n else ''}.bak") for n in count())
    backup = next(name for name in names if not name.exists())
    write_atomically(backup, content)
    return backup


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _refuse(path: Path, cause: str, fix: str = "correct it and try again") -> NoReturn:
    raise UserError(f"{path} {cause}", f"{fix} (the file was left as it is)")


def parse_object(path: Path, content: bytes | None) -> Settings:
    refuse = partial(_refuse, path)
    if not json.detect_encoding(content or b"").startswith("utf-8"):
        refuse("is UTF-16 or UTF-32", "save it as UTF-8")
    try:
        text = (content or b"").decode("utf-8-sig")
        settings = json.loads(
            text if text.strip() else "{}", parse_constant=lambda name: refuse(f"holds {name}")
        )
    except UnicodeDecodeError:
        refuse("is not UTF-8", "save it as UTF-8")
    except json.JSONDecodeError as error:
        refuse(
            f"is not valid JSON at line {error.lineno}, column {error.colno} ({error.msg})",
            "correct it, noting that JSON allows no comments or trailing commas",
        )
    if not isinstance(settings, dict):
        refuse("does not hold a JSON object")
    return dict(settings)


def _parse(path: Path, content: bytes | None) -> Settings:
    settings = parse_object(path, content)
    table = settings.get("hooks", {})
    if not isinstance(table, dict):
        _refuse(path, 'has a "hooks" that is not an object')
    for event, groups in table.items():
        if not isinstance(groups, list):
            _refuse(path, f'has a "hooks.{event}" that is not a list')
    return settings


def render(settings: Settings, before: bytes) -> bytes:
    """Keeps the file's indentation, line endings and byte order mark."""
    indent = re.search(rb'\n([ \t]+)"', before)
    text = json.dumps(settings, indent=indent[1].decode() if indent else 2, ensure_ascii=False)
    text = (text + "\n").replace("\n", "\r\n" if b"\r\n" in before else "\n")
    mark = codecs.BOM_UTF8 if before.startswith(codecs.BOM_UTF8) else b""
    return mark + text.encode("utf-8", "backslashreplace")
