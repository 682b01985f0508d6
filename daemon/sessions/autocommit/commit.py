"""Committing a turn's files, and nothing else."""

import asyncio
import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from claude_hooks.client.common.files import file_stamp
from claude_hooks.client.common.redact import redact, redact_within
from claude_hooks.daemon.core.framing import counted, listed, one_line
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models.optional import OptionalModel
from claude_hooks.daemon.sessions.autocommit import AutocommitConfig
from claude_hooks.daemon.sessions.autocommit.repositories import Locks, obstacle
from claude_hooks.daemon.sessions.autocommit.turn_changes import ToolRun, TurnChanges, uncommitted
from claude_hooks.daemon.workspace import git
from claude_hooks.daemon.workspace.secret_files import is_secret_file

_MOST_CHECKED_BYTES = 2 << 20
_MOST_LISTED, _MOST_NEW = 20, 500
_FROM_STDIN = "--pathspec-from-file=-", "--pathspec-file-nul"
_INSTRUCTIONS = (
    'Write a git commit message for the change. Answer with JSON: "subject", in the imperative'
    ' and at most 65 characters; and "body", a sentence or two on why, or empty.'
)


class _Wording(msgspec.Struct):
    subject: str
    body: str = ""


def model_of(runtime: Runtime) -> OptionalModel:
    return OptionalModel(runtime, "autocommit", runtime.config[AutocommitConfig].model)


async def commit_turn(
    runtime: Runtime,
    turn: TurnChanges,
    rivals: list[TurnChanges],
    env: Mapping[str, str],
    reply: str,
) -> str:
    """`rivals` are other sessions'. Returns what to tell the user, or raises a GitError."""
    repository, top = turn.repository, turn.repository.top
    changed = await uncommitted(runtime, repository, env)
    own, mixed = await turn.sort(changed)
    stamps = await asyncio.to_thread(lambda: {name: file_stamp(top / name) for name in own})
    edited_by_rivals = {name for one in rivals for name in one.edited_since(turn.began)}
    theirs = own & edited_by_rivals
    mixed |= theirs & turn.edited_since(turn.began)
    if not turn.covers(repository.own / "index"):  # so the user has staged a part
        mixed |= {name for name in own if not {*changed[name]} & {".", "?"}}
    own -= theirs | mixed
    if own and (reason := await obstacle(runtime, repository, env)):
        return f"Nothing was committed, since {reason}."
    if len(new := [name for name in own if changed[name] == "??"]) > _MOST_NEW:
        return f"Nothing was committed, since {len(new):,} files are new; should git ignore some?"
    left_out = dict.fromkeys(mixed, "it holds other uncommitted work")
    left_out |= {name: "its name is not UTF-8" for name in changed if "\ufffd" in name}
    left_out |= await asyncio.to_thread(_unsafe, top, own)
    remarks = [f"Left out {name}, since {why}." for name, why in sorted(left_out.items())[:5]]
    if len(left_out) > 5:
        remarks.append(f"Left out {len(left_out) - 5} more.")
    if names := sorted(own - left_out.keys()):
        message = await _message(runtime, turn, env, {name: changed[name] for name in names}, reply)
        async with runtime.service(Locks)[top]:
            has_moved_on = any(file_stamp(top / name) != stamps[name] for name in names)
            if has_moved_on or await obstacle(runtime, repository, env):
                return ""  # the next turn is at work, and its commit takes these too
            began = time.time()
            try:
                await _commit(runtime, top, env, {name: changed[name] for name in names}, message)
            finally:  # a git hook may have mended them, and then refused the commit
                turn.add_runs(ToolRun(began - 0.05, time.time(), str(top / n)) for n in names)
            commit = await git.git(runtime, top, env, "rev-parse", "--short", "HEAD")
        subject = message.partition("\n")[0]
        remarks.insert(0, f"Committed {counted(len(names), 'file')} as {commit}: {subject}.")
    return " ".join(remarks)


async def _commit(
    runtime: Runtime, top: Path, env: Mapping[str, str], files: dict[str, str], message: str
) -> None:
    def paths(names: list[str]) -> str:
        return "\0".join(f":(literal){name}" for name in names)

    if new := paths([name for name, letters in files.items() if letters == "??"]):
        await git.act(runtime, top, env, "add", "--intent-to-add", *_FROM_STDIN, stdin=new)
    try:
        words = "commit", "--quiet", "--only", f"--message={message}", *_FROM_STDIN
        await git.act(runtime, top, env, *words, stdin=paths(list(files)))
    except git.GitError:
        if new:
            await git.act(runtime, top, env, "reset", "--quiet", *_FROM_STDIN, stdin=new)
        raise


def _unsafe(top: Path, names: set[str]) -> dict[str, str]:
    return {name: reason for name in names if (reason := _fault_in(top / name, name))}


def _fault_in(path: Path, name: str) -> str:
    if path.is_symlink() or not os.path.lexists(path):
        return ""
    if is_secret_file(name):
        return "such files hold secrets"
    try:
        if path.stat().st_size > _MOST_CHECKED_BYTES:
            return "it is too large to check for secrets"
        data = path.read_bytes()
    except OSError as error:
        return f"it cannot be read ({error.strerror})"
    # A binary file can begin as UTF-16 or UTF-32 does, and still hold plain text.
    texts = (data.decode(encoding, "replace") for encoding in {json.detect_encoding(data), "utf-8"})
    return "it seems to hold a secret" if any(redact(text) != text for text in texts) else ""


async def _message(
    runtime: Runtime, turn: TurnChanges, env: Mapping[str, str], files: dict[str, str], reply: str
) -> str:
    names, wording = list(files)[:_MOST_LISTED], None
    verbs = [_verb(letters) for letters in files.values()]
    lines = [f"{verb} {one_line(name, 200)}" for verb, name in zip(verbs, names, strict=False)]
    if len(files) > len(names):
        lines.append(f"and {len(files) - len(names)} more")
    if (model := model_of(runtime)).exists:
        patch = ""
        with suppress(git.GitError):  # there is no commit yet
            paths = [f":(literal){name}" for name in names]
            patch = await git.diff(runtime, turn.repository, env, "HEAD", "--", *paths)
        parts = f"Request: {turn.prompt}", f"Reply: {reply}", listed("Files", lines), patch
        told = "\n\n".join(redact_within(part, 4000) for part in parts)
        wording = await model.ask(_INSTRUCTIONS, told, _Wording)
    if not wording or not wording.subject.strip():
        verb = verbs[0] if len(set(verbs)) == 1 else "Update"
        what = ", ".join(dict.fromkeys(map(os.path.basename, files)))
        if len(what) > 55:
            folder = os.path.commonpath(list(map(os.path.dirname, files)))
            what = counted(len(files), "file") + (f" in {folder}" if folder else "")
        wording = _Wording(f"{verb} {what}", "\n".join(lines) if len(files) > 1 else "")
    message = f"{one_line(wording.subject, 72).rstrip('.')}\n\n{wording.body[:2000]}"
    return redact(message).replace("\0", "").strip()


def _verb(letters: str) -> str:
    return "Remove" if "D" in letters else "Add" if letters[0] in "?A" else "Update"
