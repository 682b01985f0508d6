"""Conversations with the advisor."""

import asyncio
import re
import time
from typing import Annotated
from weakref import WeakValueDictionary

import msgspec
from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.opinions.advisor import AdvisorConfig
from claude_hooks.daemon.opinions.advisor.settings import context_of, model_of
from claude_hooks.daemon.opinions.agent import citations, loop
from claude_hooks.daemon.opinions.agent.archive import ConversationArchive, Records, piece_of
from claude_hooks.daemon.opinions.agent.command_options import Cwd, Question, cost, root_of, text_of
from claude_hooks.daemon.opinions.agent.tools import Toolbox
from claude_hooks.daemon.opinions.agent.workspace import Workspace
from claude_hooks.daemon.turns.forgetting.erasure import Erasures, ErasureWatch
from claude_hooks.daemon.workspace.projects import Projects
from claude_hooks.providers.chat import Message

Sid = Annotated[str, Meta(description="The conversation's name, which you choose.")]

KIND = "advisor"

_BUDGETS = {  # steps, tokens, seconds
    "low": (3, 40_000, 180),
    "medium": (8, 150_000, 420),
    "high": (16, 400_000, 900),
    "max": (32, 1_000_000, 1800),
}
_FULL_AT = 0.75
_ASSUMED_CONTEXT = 32_768
_KEPT_SECONDS = 24 * 3600
_SYSTEM = (
    "You advise another engineer who is at work on a software project. Give your own judgement,"
    f" briefly, and disagree where you have grounds. {loop.GROUND_RULES}"
)


class Conversation(msgspec.Struct):
    """A stored format."""

    root: str
    messages: list[Message] = []
    carryover: str = ""
    turns: int = 0


class _Locks(WeakValueDictionary[str, asyncio.Lock]):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__()


async def turn(
    runtime: Runtime,
    caller: Caller,
    sid: Sid,
    *,
    message: Question,
    first: Annotated[bool, Meta(description="Begin the conversation.")] = False,
    cwd: Cwd = None,
) -> Report:
    """Ask the advisor. A turn that fails leaves the conversation as it was."""
    config, model, began = runtime.config[AdvisorConfig], model_of(runtime), time.monotonic()
    question = await text_of(caller, message)
    async with runtime.service(_Locks).setdefault(sid, asyncio.Lock()):
        watch = runtime.service(Erasures).watch()
        talk = await _opened(runtime, sid, root_of(caller, cwd) if first else None)
        if cwd and root_of(caller, cwd) != talk.root:
            raise UserError(f"{sid} is about {talk.root}; begin another conversation")
        workspace, context = (
            Workspace(runtime, talk.root, caller.env),
            await context_of(runtime, caller, model),
        )
        thread = loop.Thread(messages=talk.messages)
        earlier = f"A summary of our talk so far:\n{talk.carryover}\n\n"
        thread.tell(earlier + question if talk.carryover and not talk.messages else question)
        agent = loop.Agent(
            KIND,
            [config.model] if config.model else [],
            _SYSTEM,
            loop.Budget(*_BUDGETS[config.effort], config.answer_tokens),
            Toolbox(workspace, config.tools),
            context,
            on_progress=caller.note,
        )
        reset = f"claude-advisor reset {sid} --carryover SUMMARY"
        try:
            await loop.run(runtime, agent, thread)
        except loop.OverflowedError as error:
            raise UserError(f"{error}; ask something shorter, or run `{reset}`") from None
        checked = await workspace.checked(loop.answer_of(thread))
        talk.turns += 1
        await _save(runtime, caller, sid, talk, watch)
    share = thread.held_tokens / (context or _ASSUMED_CONTEXT)
    data = {"sid": sid, "turn": talk.turns, "answer": checked.text, "model": thread.model}
    data |= {
        "citations": checked.citations,
        "seconds": round(seconds := time.monotonic() - began, 2),
    }
    data |= {"input_tokens": thread.input_tokens, "output_tokens": thread.output_tokens}
    data |= {
        "context": context or None,
        "context_used": thread.held_tokens,
        "reset_due": share >= _FULL_AT,
    }
    facts = [thread.model, cost(seconds, thread.input_tokens, thread.output_tokens)]
    facts += [f"context {share:.0%} full" if context else "", citations.summary(checked.citations)]
    advice = f"\nA reset is due: {reset}" if share >= _FULL_AT else ""
    return Report(data, f"{checked.text}\n\n({' · '.join(filter(None, facts))}){advice}")


async def reset(
    runtime: Runtime,
    caller: Caller,
    sid: Sid,
    *,
    carryover: Annotated[str, Meta(title="TEXT", description="What it should still know.")] = "",
) -> Report:
    """Empty a conversation, keeping a summary of yours for its next turn."""
    summary = await text_of(caller, carryover) if carryover.strip() else ""
    async with runtime.service(_Locks).setdefault(sid, asyncio.Lock()):
        watch = runtime.service(Erasures).watch()
        talk = await _opened(runtime, sid, None)
        await _save(runtime, caller, sid, Conversation(talk.root, [], summary, talk.turns), watch)
    return Report({"sid": sid}, f"{sid} is reset; go on with `turn {sid}`.")


async def cleanup(runtime: Runtime, caller: Caller) -> Report:
    """Delete the conversations that have rested for a day."""
    archive = runtime.service(ConversationArchive)
    for sid in (old := await archive.older_than(KIND, _KEPT_SECONDS)):
        await archive.remove(KIND, sid)
    return Report({"removed": old}, f"Deleted {counted(len(old), 'conversation')}.")


STORE = Records("talks with the advisor", KIND, Conversation)


async def _opened(runtime: Runtime, sid: str, new_in: str | None) -> Conversation:
    if not re.fullmatch(r"\w[\w.:-]{0,99}", sid):
        raise UserError("a conversation's name takes up to 100 letters, digits, dots and hyphens")
    talk = await runtime.service(ConversationArchive).load(KIND, sid, Conversation)
    if talk and new_in and (talk.messages or talk.root != new_in):
        raise UserError(f"{sid} has begun; leave out --first, or choose another name")
    if not talk and not new_in:
        raise UserError(f"there is no conversation {sid}; begin it with `turn {sid} --first`")
    return talk or Conversation(new_in or "")


async def _save(
    runtime: Runtime, caller: Caller, sid: str, talk: Conversation, watch: ErasureWatch
) -> None:
    project = await runtime.service(Projects).at(talk.root, talk.root, caller.env)
    async with runtime.service(Erasures).lock:
        if watch.has_forgotten(piece_of(sid, project.key, talk)):
            raise UserError(f"part of {sid} was forgotten meanwhile; begin another conversation")
        await runtime.service(ConversationArchive).save(KIND, sid, project.key, talk)
