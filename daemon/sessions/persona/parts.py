"""Giving the persona to a session, and switching its mode."""

import zlib
from collections.abc import Collection, Iterator

from msgspec.structs import asdict

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.feature import Call, Check, Hook, Parts
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.merge import Item, Order, Reply, Section
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.status_line import segments
from claude_hooks.daemon.hosts.events import SessionStart, StatusLine, UserPromptSubmit
from claude_hooks.daemon.hosts.prompts import typed_text
from claude_hooks.daemon.sessions.persona import PersonaConfig, persona_file
from claude_hooks.daemon.sessions.persona.persona_file import DEFAULT, OFF, Persona
from claude_hooks.daemon.sessions.session_notes import SessionNotes

_PROBLEM = "persona.file"
_MODE, _MODE_GIVEN = "persona mode", "persona mode given"  # a session's notes


def _persona(host: Host) -> Persona:
    config = host.config[PersonaConfig]
    persona = persona_file.read(persona_file.path_of(config.file, host.state.root))
    if (mode := config.mode.strip().lower()) and mode not in (*persona.modes, DEFAULT, OFF):
        raise UserError(f"persona.mode is {mode}, but the modes are: {', '.join(persona.modes)}")
    return persona


async def give(runtime: Runtime, call: Call[SessionStart | UserPromptSubmit]) -> Reply | None:
    """What did not fit, or has changed since, comes with the next prompt."""
    try:
        persona = _persona(runtime)
    except UserError as error:
        message = f"The persona is left out: {error}"
        runtime.problems.report_outage(_PROBLEM, message, "correct that, or [persona]")
        return None
    runtime.problems.clear(_PROBLEM)
    event, notes, notice = call.event, runtime.service(SessionNotes), ""
    session, prompt = event.session_id, typed_text(getattr(event, "prompt", ""))
    if asked := persona_file.mode_asked_for(prompt, persona.modes):
        await notes.set(session, _MODE, asked)
        notice = f"Persona: {asked}."
    mode = await _mode(runtime, session)
    given = "" if isinstance(event, SessionStart) else await notes.get(session, _MODE_GIVEN)
    key, items = f"persona:{zlib.crc32(persona.text.encode())}", []
    if mode != OFF and persona.text and key not in await runtime.seen.items(session):
        items.append(Item(persona.text, key))
    if mode != (given or DEFAULT):
        items.append(Item(_change(persona, mode), _MODE))

    async def on_delivered(keys: Collection[str]) -> None:
        if _MODE in keys:
            await notes.set(session, _MODE_GIVEN, mode)

    opening = "<persona>\nThe user has chosen this manner for you."
    section = Section(Order.PREFERENCES, items, opening, "</persona>")
    return Reply([section], notice, on_delivered=on_delivered)


async def show_mode(runtime: Runtime, call: Call[StatusLine]) -> Reply:
    mode = await _mode(runtime, call.event.session_id)
    return segments(call, Order.OTHER, [f"{mode} mode" if mode not in (DEFAULT, OFF) else ""])


async def show(host: Host, caller: Caller) -> Report:
    """Print the persona's file, to read or to copy as the start of your own."""
    persona = _persona(host)
    modes = (f"## Mode: {name}\n\n{text}" for name, text in persona.modes.items())
    return Report(asdict(persona), "\n\n".join([persona.text, *modes]))


async def _mode(runtime: Runtime, session: str) -> str:
    chosen = await runtime.service(SessionNotes).get(session, _MODE)
    return chosen or runtime.config[PersonaConfig].mode.strip().lower() or DEFAULT


def _change(persona: Persona, mode: str) -> str:
    if mode in persona.modes:
        return f"Mode, in place of any earlier one: {mode}. {persona.modes[mode]}"
    return "No persona from now on." if mode == OFF else "The persona applies, with no mode."


def _checks(host: Host) -> Iterator[Check]:
    try:
        yield Check("persona", f"modes: {', '.join(_persona(host).modes) or 'none'}")
    except UserError as error:
        yield Check("persona", str(error), "correct that, or [persona]")


PARTS = Parts(
    hooks=[Hook(SessionStart, give), Hook(UserPromptSubmit, give), Hook(StatusLine, show_mode)],
    commands=[Command("persona", show, offline=True)],
    checks=_checks,
)
