"""`claude-consultants`."""

import asyncio
import secrets
import time
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.opinions.agent.archive import ConversationArchive
from claude_hooks.daemon.opinions.agent.citation_forms import claims_in
from claude_hooks.daemon.opinions.agent.command_options import Cwd, Question, root_of, text_of
from claude_hooks.daemon.opinions.consultants import (
    ConsultantsConfig,
    Effort,
    Strictness,
    formatting,
    scopes,
)
from claude_hooks.daemon.opinions.consultants.engine import Consultations
from claude_hooks.daemon.opinions.consultants.records import KIND, Consultation, Inquiry, Part
from claude_hooks.daemon.opinions.consultants.run import Run
from claude_hooks.daemon.workspace.projects import Projects

Sid = Annotated[str, Meta(description="The consultation's id.")]
NoWait = Annotated[bool, Meta(description="Print its id at once; `result` has the answer.")]
Focus = Annotated[str | None, Meta(title="TEXT", description="What the critic attends to most.")]
Manner = Annotated[Strictness | None, Meta(title="LEVEL", description="The critic's strictness.")]
Every = Annotated[bool, Meta(description="Of every project.")]


class Asking(msgspec.Struct, frozen=True):
    message: Question
    effort: Annotated[Effort | None, Meta(title="TIER", description="Else as configured.")] = None
    checkpoint: Annotated[bool, Meta(description="Wait for a brief before synthesis.")] = False
    strictness: Manner = None
    focus: Focus = None
    no_wait: NoWait = False


async def consult(runtime: Runtime, caller: Caller, *, asking: Asking, cwd: Cwd = None) -> Report:
    """Put a question to the council. It goes on if you leave."""
    settings = await _settings(runtime, caller, root := root_of(caller, cwd))
    record = Consultation(
        id=secrets.token_hex(4),
        root=root,
        project=(await runtime.service(Projects).at(root, root, caller.env)).key,
        settings=settings,
        cast=scopes.cast(runtime, settings),
        strictness=settings.strictness,
    )
    await _add_question(caller, record, asking)
    run = await runtime.service(Consultations).begin(record, caller.env)
    return await _attend(runtime, caller, run, asking.no_wait)


async def follow_up(runtime: Runtime, caller: Caller, sid: Sid, *, asking: Asking) -> Report:
    """Ask on, with the earlier answers and research in view."""
    async with (engine := runtime.service(Consultations)).changing:
        record = await _at_rest(runtime, caller, sid)
        await _add_question(caller, record, asking)
        run = await engine.begin(record, caller.env)
    return await _attend(runtime, caller, run, asking.no_wait)


async def panel(
    runtime: Runtime,
    caller: Caller,
    sid: Sid,
    *,
    claim: Annotated[
        list[str], Meta(title="TEXT", description="Check this instead; repeat it for several.")
    ] = [],
    no_wait: NoWait = False,
) -> Report:
    """Have skeptics check the last answer's claims again, up to verify_budget of them."""
    async with (engine := runtime.service(Consultations)).changing:
        record = await _at_rest(runtime, caller, sid)
        answers = [one.answer for one in record.turns if one.answer and not one.claims]
        claims = [await text_of(caller, one) for one in claim] or claims_in("".join(answers[-1:]))
        if not claims:
            raise UserError(f"{record.id} has no answer with claims; name some with --claim")
        turn = Inquiry(question="Do these claims hold?", effort="low", began=time.time())
        turn.claims = claims[: record.settings.verify_budget]
        if left := len(claims) - len(turn.claims):
            turn.gaps.append(f"verify_budget left {counted(left, 'claim')} unchecked")
        record.turns.append(turn)
        run = await engine.begin(record, caller.env)
    return await _attend(runtime, caller, run, no_wait)


async def status(
    runtime: Runtime,
    caller: Caller,
    sid: Annotated[str | None, Meta(description="A consultation; else the engine.")] = None,
) -> Report:
    """Show how far a consultation has come, by role."""
    engine = runtime.service(Consultations)
    if sid is None:
        mode = runtime.config[ConsultantsConfig].service_mode
        data = {"loaded": engine.is_loaded, "service_mode": mode, "at_work": list(engine.runs)}
        state = f"The engine is {'loaded' if engine.is_loaded else 'not loaded'} ({mode})."
        lines = (formatting.line(one.record) for one in engine.runs.values())
        return Report(data, "\n".join([state, *lines]))
    record = await engine.find(sid)
    roles = {
        name.partition("/")[2]: "failed" if part.fault else "done" if part.is_over else "unfinished"
        for name, part in (await _parts(runtime, record)).items()
        if name.startswith(f"{len(record.turns)}/")
    }
    text = "\n".join([formatting.line(record), *(f"  {name}: {roles[name]}" for name in roles)])
    return Report(formatting.summary(record) | {"roles": roles}, text)


async def result(
    runtime: Runtime,
    caller: Caller,
    sid: Sid,
    *,
    wait: Annotated[
        float,
        Meta(ge=0, le=1e6, title="SECONDS", description="Wait for it, or for its checkpoint."),
    ] = 0,
) -> Report:
    """Print the latest answer. The exit status is 3 while there is none yet."""
    record = await (engine := runtime.service(Consultations)).find(sid)
    if wait and (run := engine.runs.get(record.id)):
        with suppress(TimeoutError):
            await asyncio.wait_for(_follow(engine, caller, run, ("running",)), wait)
    return formatting.result(record, record.turns[-1])


async def list_all(
    runtime: Runtime, caller: Caller, *, all: Every = False, cwd: Cwd = None
) -> Report:
    """List this project's consultations, the latest first."""
    return _listing(await _records(runtime, caller, all, cwd))


async def list_open(
    runtime: Runtime, caller: Caller, *, all: Every = False, cwd: Cwd = None
) -> Report:
    """List those that can be followed up."""
    return _listing([one for one in await _records(runtime, caller, all, cwd) if one.is_open])


async def show(
    runtime: Runtime,
    caller: Caller,
    sid: Sid,
    *,
    raw: Annotated[bool, Meta(description="Every message of every role.")] = False,
) -> Report:
    """Print a consultation's questions and answers."""
    record = await runtime.service(Consultations).find(sid)
    data: dict[str, Any] = formatting.summary(record) | {"turns": record.turns}
    texts = [f"# {one.question}\n\n{formatting.text_of(record, one)}" for one in record.turns]
    if raw:
        data["parts"] = parts = await _parts(runtime, record)
        texts += [formatting.transcript(name, part) for name, part in parts.items()]
    return Report(data, "\n\n".join(texts))


async def close(runtime: Runtime, caller: Caller, sid: Sid) -> Report:
    """Accept a consultation as finished. It stays on record."""
    return await _set_open(runtime, sid, False)


async def reopen(runtime: Runtime, caller: Caller, sid: Sid) -> Report:
    """Open a closed consultation for follow-ups."""
    return await _set_open(runtime, sid, True)


async def control(
    runtime: Runtime,
    caller: Caller,
    sid: Sid,
    *,
    strictness: Manner = None,
    focus: Focus = None,
    brief: Annotated[str | None, Meta(title="TEXT", description="The red team's brief.")] = None,
    resume: Annotated[bool, Meta(description="Pass the checkpoint without one.")] = False,
    cancel: Annotated[bool, Meta(description="Stop it.")] = False,
) -> Report:
    """Steer a consultation. A new strictness holds from the next critique on."""
    text, engine = (
        await text_of(caller, brief) if brief is not None else "",
        runtime.service(Consultations),
    )
    if not (strictness or text or resume or cancel) and focus is None:
        raise UserError("give --strictness, --focus, --brief, --resume or --cancel")
    async with engine.changing:
        record = await engine.find(sid)
        if (turn := record.turns[-1]).is_over and (text or resume or cancel):
            raise UserError(f"{record.id} is {turn.status} already")
        if text or resume:
            if not turn.checkpoint or turn.brief is not None:
                raise UserError("it has no checkpoint ahead; ask with --checkpoint for one")
            turn.status, turn.brief = "running", text
        await _set_manner(caller, record, strictness, focus)
        await (engine.cancel(record) if cancel else engine.save(record))
    if run := engine.runs.get(record.id):
        run.tell()
    return Report(formatting.summary(record), formatting.line(record))


async def _settings(runtime: Runtime, caller: Caller, root: str) -> ConsultantsConfig:
    if (found := await scopes.in_force(runtime, root)).remark:
        await caller.note(found.remark)
    return found.settings


async def _at_rest(runtime: Runtime, caller: Caller, sid: str) -> Consultation:
    """With today's settings, so that a model which has failed can be replaced."""
    record = await runtime.service(Consultations).find(sid)
    if not record.is_open:
        raise UserError(f"{record.id} is closed; run `claude-consultants reopen {record.id}`")
    if record.id in runtime.service(Consultations).runs:
        raise UserError(f"{record.id} is still at work; wait for its `result`, or cancel it")
    record.settings = await _settings(runtime, caller, record.root)
    record.cast = scopes.cast(runtime, record.settings)
    return record


async def _add_question(caller: Caller, record: Consultation, asking: Asking) -> None:
    await _set_manner(caller, record, asking.strictness, asking.focus)
    turn = Inquiry(
        question=await text_of(caller, asking.message),
        effort=asking.effort or (record.turns[0] if record.turns else record.settings).effort,
        began=time.time(),
        checkpoint=asking.checkpoint or record.settings.checkpoint,
    )
    if turn.effort.startswith("x") and len(record.cast["researcher"]) < 2:
        await caller.note("There is one researcher model; `config set-role` can --add-model more.")
    record.turns.append(turn)


async def _set_manner(
    caller: Caller, record: Consultation, strictness: Strictness | None, focus: str | None
) -> None:
    record.strictness = strictness or record.strictness
    if focus is not None:
        record.focus = await text_of(caller, focus) if focus.strip() else ""


async def _attend(runtime: Runtime, caller: Caller, run: Run, no_wait: bool) -> Report:
    record = run.record
    if no_wait:
        return Report(formatting.summary(record), record.id)
    await caller.note(f"Consultation {record.id}")
    await _follow(runtime.service(Consultations), caller, run, ("running", "waiting"))
    return formatting.result(record, run.turn)


async def _follow(engine: Consultations, caller: Caller, run: Run, while_: tuple[str, ...]) -> None:
    told = 0
    while True:
        changed = run.changed
        while told < len(run.progress):
            await caller.note(run.progress[told])
            told += 1
        if engine.runs.get(run.record.id) is not run:
            return
        if not run.turn.is_over and run.turn.status not in while_:
            return
        await changed.wait()


async def _set_open(runtime: Runtime, sid: str, is_open: bool) -> Report:
    async with (engine := runtime.service(Consultations)).changing:
        record = await engine.find(sid)
        if not is_open and not record.turns[-1].is_over:
            raise UserError(
                f"{record.id} is still at work; `control {record.id} --cancel` stops it"
            )
        record.is_open = is_open
        await engine.save(record)
    return Report(formatting.summary(record), formatting.line(record))


async def _records(
    runtime: Runtime, caller: Caller, every: bool, cwd: str | None
) -> list[Consultation]:
    found, root = (
        await runtime.service(ConversationArchive).all(KIND, Consultation),
        root_of(caller, cwd),
    )
    return [one for one in found if every or one.root == root]


async def _parts(runtime: Runtime, record: Consultation) -> dict[str, Part]:
    return await runtime.service(ConversationArchive).threads(KIND, record.id, Part)


def _listing(records: list[Consultation]) -> Report:
    text = "\n".join(map(formatting.line, records)) or "There is none here."
    return Report(list(map(formatting.summary, records)), text)
