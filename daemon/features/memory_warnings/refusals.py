"""Remembering what the user refused, and what worked instead."""

import msgspec

from ....providers.lazy_regex import lazy_regex
from ....providers.memory.records import Memory
from ...claude.events import (
    EDIT_TOOLS,
    Interrupt,
    PermissionRequest,
    PostToolUse,
    ToolEvent,
    UserPromptSubmit,
)
from ...core.feature import Call
from ...core.recent import Recent
from ...core.runtime import Runtime
from ...services.memory.memories import Memories
from ...workspace.shell.model import TooLargeError
from ...workspace.shell.scripts import script_of
from . import MemoryWarningsConfig
from .warning import REFUSED, has_memory, subject_of

REFUSAL_JOB = "refusal"

_MOST_SESSIONS = 256
_ALTERNATIVE_SECONDS = 1800
_LOOKING = frozenset(
    "cat cd echo file find grep head less ls pwd rg sed stat tail test tree wc which du".split()  # noqa: SIM905
)
_LOOKING_WITH_GIT = ("status", "diff", "log", "show")


class Refusal(msgspec.Struct):
    """A job's payload, and so a stored format. Its text is redacted."""

    source: str
    session: str
    project: str
    time: float
    is_edit: bool
    refused: str
    instead: str = ""


_REDIRECTS = lazy_regex(
    r"(?i)\b(?:no|not|don'?t|never|instead|rather|use|try|only|just|without|way)\b"
)


class _Session(msgspec.Struct):
    asked: tuple[str, bool, str] | None = None  # the call, whether it is an edit, and its prompt
    refusal: Refusal | None = None  # that still lacks an alternative
    prompts: set[str] = set()  # the refusal's, and the next
    has_moved_on: bool = False  # the next asked for something else


class Sessions:
    def __init__(self, _: Runtime) -> None:
        self._by_id: Recent[str, _Session] = Recent(_MOST_SESSIONS)

    def of(self, session: str) -> _Session:
        return self._by_id.renewed(session, _Session())


async def note_request(runtime: Runtime, call: Call[PermissionRequest]) -> None:
    event = call.event
    asked = subject_of(event), event.tool_name in EDIT_TOOLS, event.prompt_id
    runtime.service(Sessions).of(event.session_id).asked = asked if _is_known(event) else None


async def note_refusal(runtime: Runtime, call: Call[Interrupt]) -> None:
    event = call.event
    session = runtime.service(Sessions).of(event.session_id)
    asked, session.asked = session.asked, None
    # With any other reason, the user let the call run and then stopped it.
    if not asked or asked[2] != event.prompt_id or event.reason not in ("permission_denied", ""):
        return
    if runtime.config[MemoryWarningsConfig].remember_refusals and has_memory(runtime, call):
        project = await runtime.service(Memories).project(call.cwd, call.start_folder, call.env)
        source = f"{event.session_id}/refusal/{call.time}"
        session.refusal = Refusal(
            source, event.session_id, project.key, call.time, asked[1], asked[0]
        )
        session.prompts, session.has_moved_on = {event.prompt_id}, False
        await runtime.jobs.add(REFUSAL_JOB, session.refusal)


async def note_prompt(runtime: Runtime, call: Call[UserPromptSubmit]) -> None:
    session = runtime.service(Sessions).of(call.event.session_id)
    if session.refusal:
        session.has_moved_on = not _REDIRECTS.search(call.event.prompt[:500])


async def note_success(runtime: Runtime, call: Call[PostToolUse]) -> None:
    event = call.event
    session = runtime.service(Sessions).of(event.session_id)
    if not (session.asked or session.refusal):
        return
    subject = subject_of(event)
    if session.asked and session.asked[0] == subject:
        session.asked = None
    if not (refusal := session.refusal):
        return
    session.prompts.add(event.prompt_id)
    if len(session.prompts) > 2 or call.time - refusal.time > _ALTERNATIVE_SECONDS:
        session.refusal = None
    elif subject == refusal.refused or (
        not refusal.instead
        and not session.has_moved_on
        and refusal.is_edit == (event.tool_name in EDIT_TOOLS)
        and await _does_something(call)
    ):
        # It is watched on, since the refused call itself may yet be let through.
        done = msgspec.structs.replace(refusal, instead=subject)
        session.refusal = None if subject == refusal.refused else done
        if has_memory(runtime, call):
            await runtime.jobs.add(REFUSAL_JOB, done)


async def store(runtime: Runtime, refusal: Refusal) -> None:
    memories, verb = runtime.service(Memories), "edit" if refusal.is_edit else "run"
    if refusal.instead == refusal.refused:  # it was only the moment that was wrong
        await memories.erase(
            [one.id for one in await memories.store.from_sources([refusal.source])]
        )
        return
    text = f"The user refused to let Claude {verb} {refusal.refused}."
    text += f" What worked instead was to {verb} {refusal.instead}." * bool(refusal.instead)
    memory = Memory(
        text=text,
        kind="decision",
        project=refusal.project,
        session=refusal.session,
        source=refusal.source,
        tags=[REFUSED],
        metadata={REFUSED: refusal.refused},
    )
    await memories.put([(memory, None)])


def _is_known(event: ToolEvent) -> bool:
    return bool(event.command or event.edited_file)


async def _does_something(call: Call[PostToolUse]) -> bool:
    try:
        commands = (await script_of(call)).commands
    except TooLargeError:
        return False
    return bool(call.event.edited_file) or any(
        one.changed_files
        or not (
            one.program in _LOOKING
            or (one.program == "git" and "".join(one.operands()[:1]) in _LOOKING_WITH_GIT)
        )
        for one in commands
    )
