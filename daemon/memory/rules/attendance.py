"""Changes to the rules that the user did not make: who may make them, and telling of them."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts import known
from claude_hooks.daemon.memory.classifiers.kinds import RULE, SUGGESTION
from claude_hooks.daemon.memory.rules.notices import Change, Notice, Notices
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.providers.memory.records import Filter, Memory


def is_unattended(caller: Caller) -> bool:
    """It may be obeying a ticket or a page that it read."""
    session = known.session_in(caller.env)
    return session is not None and not session.attended


def is_claude(caller: Caller) -> bool:
    """Or another host's model."""
    return caller.is_model or known.session_in(caller.env) is not None


def admit(caller: Caller, imported: Iterable[Memory]) -> None:
    """The rules that an unattended session imports become suggestions, so that none is lost."""
    for memory in imported if is_unattended(caller) else ():
        if memory.kind == RULE:
            memory.kind = SUGGESTION


@asynccontextmanager
async def command(runtime: Runtime, caller: Caller, *, is_on_rules: bool) -> AsyncIterator[None]:
    """Around every command that can change a rule. `is_on_rules` if it is known that it will."""
    if is_on_rules and is_unattended(caller):
        raise UserError("only an attended session can lay down, change or end a rule")
    if is_claude(caller):
        async with _telling(runtime, synced=False):
            yield
    else:
        yield


@asynccontextmanager
async def arrival(runtime: Runtime) -> AsyncIterator[None]:
    """Around taking what other machines have changed."""
    async with _telling(runtime, synced=True):
        yield


async def in_force(runtime: Runtime) -> dict[str, Memory]:
    """By id, in every project."""
    found = await runtime.service(Memories).store.standing(Filter(kinds=(RULE,)))
    return {rule.id: rule for rule in found}


@asynccontextmanager
async def _telling(runtime: Runtime, *, synced: bool) -> AsyncIterator[None]:
    """It compares before and after, so that no way to change a rule can be overlooked."""
    before, notices = await in_force(runtime), runtime.service(Notices)
    try:
        yield
    finally:
        after = await in_force(runtime)
        for rule in after.values():
            if change := _change(before.get(rule.id), rule):
                await notices.prepare(rule.id, Notice(change="synced" if synced else change))
        kept = {version.id for rule in after.values() for version in rule.versions()}
        for rule in (one for one in before.values() if one.id not in kept and not synced):
            await notices.prepare(rule.id, Notice(change="ended"))
            notices.last_words[rule.id] = rule.text
        await notices.load()


def _change(before: Memory | None, after: Memory) -> Change | None:
    if before is None:
        return "new"
    if before.text != after.text:
        return "reworded"
    if before.pinned != after.pinned:
        return "pinned" if after.pinned else "unpinned"
    return None
