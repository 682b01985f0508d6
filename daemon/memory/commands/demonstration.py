"""A real store and recall through the registered hooks, in a project that is then erased."""

import json
import tempfile
import time
import uuid
from pathlib import Path

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.setup import wiring
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.config import LocalConfig
from claude_hooks.daemon.memory.backends.links import Links
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.recall.traces import Traces
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.vectors import EMBED_JOB
from claude_hooks.daemon.turns.forgetting.erasure import erase_derived
from claude_hooks.daemon.turns.forgetting.selection import Criteria, Selection
from claude_hooks.daemon.turns.hook_report import CAPTURE_JOB
from claude_hooks.daemon.turns.log import TurnLog
from claude_hooks.daemon.workspace.projects import Projects
from claude_hooks.providers.child import in_waiting_thread, run_briefly
from claude_hooks.providers.errors import ProviderError
from claude_hooks.providers.memory.records import Filter

_PROMPT = "Why does the invoice export time out on large accounts?"
_REPLY = "The cause was a missing index on invoices.account_id; adding it fixed the timeout."
_LATER_PROMPT = "The invoice export is timing out again for a large account"


async def demonstrate(runtime: Runtime, caller: Caller) -> Report:
    """Store and recall a sample turn through the registered hooks, then erase it."""
    config, memories = runtime.config[MemoryConfig], runtime.service(Memories)
    narrowed = (
        config.recall_kinds or config.require_tags or not runtime.config[LocalConfig].recall_k
    )
    if not config.capture or not config.recall_k or narrowed:
        return Report(
            {"ran": False}, "Capture or recall is off or filtered, so no sample turn was tried."
        )
    commands = wiring.registered_commands(caller.env)
    if not {"UserPromptSubmit", "Stop"} <= commands.keys():
        raise UserError("the hooks are not registered; run `claude-hooks install`")
    await memories.vectors.ready()
    first, second = sessions = [str(uuid.uuid4()) for _ in range(2)]
    with (
        runtime.service(Links).pause(),  # not every back end could erase it again
        tempfile.TemporaryDirectory(prefix="claude-hooks-sample-") as scratch,
    ):
        folder = str(Path(scratch).resolve())  # noqa: ASYNC240
        key = f"path:{folder}"

        async def send(event: str, session: str, **fields: str) -> tuple[str, float]:
            payload = {"hook_event_name": event, "session_id": session, "cwd": folder} | fields
            return await in_waiting_thread(_run_hook, commands[event], payload)

        try:
            await send("UserPromptSubmit", first, prompt=_PROMPT)
            await send("Stop", first, last_assistant_message=_REPLY)
            await runtime.jobs.catch_up(CAPTURE_JOB, 10)
            await runtime.jobs.catch_up(EMBED_JOB, 2)
            output, seconds = await send("UserPromptSubmit", second, prompt=_LATER_PROMPT)
        finally:
            for session in sessions if "SessionEnd" in commands else []:  # other features saw them
                await send("SessionEnd", session)
            await _erase(runtime, sessions, key)
    context = json.loads(output or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")
    recalled = [line for line in context.splitlines() if _REPLY[:40] in line]
    if not recalled:
        raise UserError("a sample turn was not recalled; run `claude-hooks doctor`")
    lines = [
        "\nA sample turn through the registered hooks:",
        f"  Session 1 asks    {_PROMPT}",
        f"  Claude answers    {_REPLY}",
        f"  Session 2 asks    {_LATER_PROMPT}",
        f"  Claude is given   {recalled[0]}",
        f"The whole hook took {1000 * seconds:.0f} ms. The sample has been erased.",
    ]
    return Report({"ran": True, "recalled": recalled[0], "seconds": seconds}, "\n".join(lines))


def _run_hook(command: list[str], payload: dict[str, str]) -> tuple[str, float]:
    began = time.perf_counter()
    try:
        done = run_briefly(command, 60, stdin=json.dumps(payload).encode())
    except ProviderError as error:
        raise UserError(f"a registered hook failed: {error}; run `claude-hooks doctor`") from None
    return done.stdout.decode(), time.perf_counter() - began


async def _erase(runtime: Runtime, sessions: list[str], project: str) -> None:
    memories, log = runtime.service(Memories), TurnLog(runtime.database)
    await runtime.jobs.catch_up(CAPTURE_JOB, 10)
    for session in sessions:
        await runtime.jobs.cancel(CAPTURE_JOB, session)
        for turn in await log.latest(session, -1):
            await log.remove(session, turn.key)
        await runtime.seen.remove_session(session)
        stored = await memories.store.newest(Filter(session=session))
        await memories.erase([memory.id for memory in stored])
        await erase_derived(runtime, Selection(Criteria(session=session)))
    await runtime.service(Traces).remove([(project, session) for session in sessions])
    await runtime.service(Projects).drop(project)
    await memories.store.writer.scrub()
    await runtime.database.scrub()
