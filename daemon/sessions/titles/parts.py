"""Naming a session at its first telling prompt. A model's names come with the next one."""

from collections.abc import Collection

from claude_hooks.client.common.redact import redact_within
from claude_hooks.daemon.core.feature import Call, Check, Hook, Parts
from claude_hooks.daemon.core.kept_text import Piece
from claude_hooks.daemon.core.merge import Order, Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.status_line import segments
from claude_hooks.daemon.hosts.events import StatusLine, UserPromptSubmit
from claude_hooks.daemon.hosts.prompts import is_machine_prompt, typed_text
from claude_hooks.daemon.models.optional import OptionalModel
from claude_hooks.daemon.sessions.session_notes import AGENT_NAME, TITLE, NoteStore, SessionNotes
from claude_hooks.daemon.sessions.titles import TitlesConfig
from claude_hooks.daemon.sessions.titles.names import Names, from_prompt
from claude_hooks.daemon.turns.forgetting.erasure import Erasures
from claude_hooks.daemon.turns.forgetting.selection import any_turn_of

_NEXT_TITLE = "next title"  # a session's note
_INSTRUCTIONS = (
    "The text is the first request of a programming session. Do not carry it out. Answer with"
    ' JSON: "title", at most six words that say what the session is about, in the language of'
    ' the text; and "agent_name", one friendly word as a name for its assistant.'
)


async def name_session(runtime: Runtime, call: Call[UserPromptSubmit]) -> Reply | None:
    event, notes = call.event, runtime.service(SessionNotes)
    session = event.session_id
    if not await notes.get(session, AGENT_NAME) and not is_machine_prompt(event.prompt):
        prompt = redact_within(typed_text(event.prompt), 2000)
        if names := from_prompt(prompt):
            await _keep(notes, session, names)
            runtime.spawn(_ask_model(runtime, session, prompt))
    title, given = await notes.get(session, _NEXT_TITLE), await notes.get(session, TITLE)
    if title in ("", given) or event.session_title not in ("", given):  # the user's own stays
        return None

    async def on_delivered(_: Collection[str]) -> None:
        await notes.set(session, TITLE, title)

    return Reply(title=title, on_delivered=on_delivered)


async def show_name(runtime: Runtime, call: Call[StatusLine]) -> Reply:
    name = await runtime.service(SessionNotes).get(call.event.session_id, AGENT_NAME)
    return segments(call, Order.PROBLEMS, [name])


async def _ask_model(runtime: Runtime, session: str, prompt: str) -> None:
    erasures = runtime.service(Erasures)
    watch = erasures.watch()
    await runtime.jobs.give_way()
    names = await _model(runtime).ask(_INSTRUCTIONS, prompt, Names)
    if names and (names := names.tidied()).title and names.agent_name:
        notes = runtime.service(SessionNotes)
        if names.agent_name.lower() in prompt.lower():  # the name goes where the prompt may not
            names.agent_name = await notes.get(session, AGENT_NAME)
        asked = Piece(text=prompt, session=session, sources=[any_turn_of(session)])
        async with erasures.lock:
            if not watch.has_forgotten(asked):
                await _keep(notes, session, names)


async def _keep(notes: SessionNotes, session: str, names: Names) -> None:
    await notes.update(session, {AGENT_NAME: names.agent_name, _NEXT_TITLE: names.title})


def _piece(session: str, note: str) -> Piece:
    """A session's names go together, so that its next prompt names it anew."""
    names = [f"titles:{session}"]
    return Piece(text=note, sources=[any_turn_of(session), *names], names=names)


def _model(runtime: Runtime) -> OptionalModel:
    return OptionalModel(runtime, "titles", runtime.config[TitlesConfig].model)


async def _start(runtime: Runtime) -> None:
    _model(runtime).declare()


async def _stop(runtime: Runtime) -> None:
    OptionalModel(runtime, "titles", "").declare()


async def _live_checks(runtime: Runtime) -> list[Check]:
    return [Check("titles", "from a chat model" if _model(runtime).exists else "from the prompt")]


PARTS = Parts(
    hooks=[Hook(UserPromptSubmit, name_session), Hook(StatusLine, show_name)],
    stores=[NoteStore("titles", (_NEXT_TITLE, TITLE, AGENT_NAME), _piece)],
    start=_start,
    stop=_stop,
    live_checks=_live_checks,
)
