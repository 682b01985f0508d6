"""The hooks that follow an edit."""

import asyncio
import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from claude_hooks.daemon.code.diagnostics import (
    Diagnostic,
    introduced,
    items_of,
    report,
    source_text,
)
from claude_hooks.daemon.code.ruff import RuffConfig
from claude_hooks.daemon.code.ruff.runner import check, our_ruff
from claude_hooks.daemon.core.feature import Call, Check, Hook, Parts
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.merge import Item, Order, Reply, Section
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import TEXT_EDITS, PostToolUse
from claude_hooks.daemon.workspace.trust import find_program, project_folder
from claude_hooks.providers.child import in_waiting_thread
from claude_hooks.providers.errors import ProviderError

_PROBLEM = "ruff"
_MOST_FILES, _MOST_OLD = 64, 5
_KEPT_SECONDS = 120  # since the project's settings may change meanwhile
_REMINDER = "In {}, put a comment with the reason above each value that is not the default."


class _Run(NamedTuple):
    digest: int
    time: float
    findings: list[Diagnostic]
    sound: list[Diagnostic]  # those of the last version that parsed


class Runs:
    """Each file's last findings, which spare the next edit a run on the text before it."""

    def __init__(self, _: Runtime) -> None:
        self.by_file: Recent[Path, _Run] = Recent(_MOST_FILES)


async def check_edit(runtime: Runtime, call: Call[PostToolUse]) -> Reply | None:
    config, path = runtime.config[RuffConfig], Path(call.cwd, call.event.edited_file)
    suffixes = {f".{one.strip('. ').lower()}" for one in config.extensions}
    if path.suffix.lower() not in suffixes or (text := source_text(path)) is None:
        return None
    try:
        before, after = await _findings(runtime, call, path, text)
    except (ProviderError, OSError) as error:
        fix = "make `ruff check` work there, or run `claude-hooks disable ruff`"
        message = f"ruff could not check files in {project_folder(call)}: {error}"
        runtime.problems.report(_PROBLEM, message, fix, incident=True)
        return None
    runtime.problems.clear(_PROBLEM)
    new = introduced(before, after)
    session, old_key = (call.event.session_id, call.event.agent_id), f"ruff:{path}"
    held = await runtime.seen.items(*session)
    old = [] if old_key in held else sorted(set(after) - set(new), key=lambda one: one.line)
    old = [one for one in old if _key(one) not in held]
    old_items = [Item(one.shown(call.cwd), old_key if one is old[0] else "") for one in old]
    most = config.max_diagnostics
    sections = [
        report(
            f"This edit brought {counted(len(new), 'finding')}.", items_of(new, call.cwd, {}), most
        ),
        report(
            f"The file already had {counted(len(old), 'finding')}; leave what is not your task.",
            old_items,
            min(_MOST_OLD, max(most - len(new), 0)),
            Order.OTHER,
        ),
    ]
    told = set(map(_key, new[:most]))
    return Reply(sections, on_delivered=lambda _: runtime.seen.add(*session, told))


async def remind(runtime: Runtime, call: Call[PostToolUse]) -> Reply | None:
    path, event = Path(call.cwd, call.event.edited_file), call.event
    marks = runtime.config[RuffConfig].toml_paths
    if path.suffix.lower() != ".toml" or not any(one in path.as_posix() for one in marks):
        return None
    if (key := f"toml:{path}") in await runtime.seen.items(event.session_id, event.agent_id):
        return None
    return Reply([Section(Order.OTHER, [Item(_REMINDER.format(path.name), key)])])


async def _findings(
    runtime: Runtime, call: Call[PostToolUse], path: Path, text: str
) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """Before and after the edit."""
    config, recent = runtime.config[RuffConfig], runtime.service(Runs).by_file
    program = config.program or await find_program(runtime, "ruff", call.env, project_folder(call))
    command = [program or our_ruff(), *config.args]
    original = call.event.text_before(text)
    last = recent.pop(path, _Run(0, 0, [], []))
    is_known = original is None or (
        last.digest == hash(original) and time.time() - last.time < _KEPT_SECONDS
    )
    texts = [text, original] if original and not is_known else [text]
    seconds = call.deadline - time.monotonic() - 0.05
    after, *earlier = await asyncio.gather(
        *(in_waiting_thread(check, command, path, one, call.env, seconds) for one in texts)
    )
    known = last.findings if is_known else []
    before = earlier[0] if earlier else known
    # A syntax error hides the other findings, which are not new when they come back.
    sound = last.sound if _has_syntax_error(before) else before
    recent[path] = _Run(
        hash(text), time.time(), after, sound if _has_syntax_error(after) else after
    )
    return before + introduced(before, sound), after


def _has_syntax_error(findings: list[Diagnostic]) -> bool:
    return any(one.code in ("", "invalid-syntax", "E999") for one in findings)


def _key(one: Diagnostic) -> str:
    return f"ruff:{hashlib.sha256(repr((one.identity, one.text)).encode()).hexdigest()[:16]}"


def _checks(host: Host) -> Iterator[Check]:
    config = host.config[RuffConfig]
    try:
        program = config.program or our_ruff()
        check([program, *config.args], Path.home() / "a.py", "", os.environ, 10)
    except (ProviderError, OSError, ImportError) as error:
        yield Check("ruff", str(error), "correct ruff.path or ruff.args, or install again")
    else:
        theirs = not config.path and shutil.which("ruff")
        yield Check("ruff", f"the session's, now {theirs}" if theirs else program)


PARTS = Parts(
    hooks=[Hook(PostToolUse, check_edit, TEXT_EDITS), Hook(PostToolUse, remind, TEXT_EDITS)],
    checks=_checks,
)
