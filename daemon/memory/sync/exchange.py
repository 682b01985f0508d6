"""The job that keeps one back end in step, and making commands wait for it."""

from collections.abc import Awaitable, Callable
from functools import partial, wraps
from typing import Any

from claude_hooks.client.common.backoff import pause_after
from claude_hooks.daemon.core.breaker import cause_of
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.feature_set import RunningFeatures
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import SessionStart
from claude_hooks.daemon.memory.backends.links import Link, Links
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.sync import folder, session_summaries
from claude_hooks.daemon.memory.sync.outbox import in_outbox
from claude_hooks.daemon.memory.sync.pull import take
from claude_hooks.daemon.memory.sync.push import Sending
from claude_hooks.providers.errors import RefusedError
from claude_hooks.providers.memory.changes import ChangeOutbox

_FAILURES_BEFORE_TELLING = 3
_FIRST_PAUSE, _LONGEST_PAUSE = 1, 600
_COMMAND_SECONDS = 3


async def start(runtime: Runtime) -> None:
    """Also after a change of the config, or of the whole database."""
    links = runtime.service(Links)
    runtime.service(Memories).store.on_change = links.wake_all
    with links.pause():  # until each knows where its log begins
        await links.apply_config(partial(exchange, runtime))
        for link in links.by_name.values():
            await in_outbox(runtime, link, partial(begin, link))
    folder.watch(runtime)


def begin(link: Link, outbox: ChangeOutbox) -> None:
    if link.settings.enabled:
        outbox.set_storing(link.stores)
    if not link.kind.shared and (before := outbox.progress().address) != link.address:
        if before:
            outbox.leave(before)
        outbox.return_to(link.address)
        outbox.save(address=link.address)


async def exchange(runtime: Runtime, link: Link) -> None:
    """While the back end is down the changes stay in the log; its recovery queues this again."""
    await RunningFeatures.of(
        runtime
    ).refresh()  # it may have been turned off since the last request
    if not link.description and link.kind.shared:
        await link.started(_COMMAND_SECONDS)
    if not link.is_up:
        return
    key = f"provider.{link.name}.writes"
    try:
        if link.kind.shared:
            await take(runtime, link)
        if link.stores and link.kind.by_session:
            await session_summaries.send(runtime, link)
        elif link.stores:
            await Sending(runtime, link).run()
        if link.name == folder.NAME:
            await folder.tell_of_faults(runtime, link)
    except Exception as error:  # a boundary: it may be a third party's
        link.failed_exchanges += 1
        if not isinstance(error, RefusedError):
            link.fail(cause_of(error))
        elif link.failed_exchanges >= _FAILURES_BEFORE_TELLING:
            runtime.problems.report_outage(
                key,
                f"The {link.name} back end answers, but refuses to exchange memories:"
                f" {cause_of(error)}. They are kept, and tried again",
                "mend the cause; `claude-hooks doctor` tries at once",
            )
        await link.wake(pause_after(link.failed_exchanges, _FIRST_PAUSE, _LONGEST_PAUSE))
    else:
        link.failed_exchanges = 0
        link.breaker.note_success()
        runtime.problems.clear(key)


async def look_for_changes(runtime: Runtime, call: Call[SessionStart]) -> None:
    """A notice from the server is lost while the machine sleeps."""
    for link in list(runtime.service(Links).by_name.values()):
        if link.kind.shared and link.is_up:
            await link.wake()


async def catch_up(runtime: Runtime, link: Link, seconds: float) -> bool:
    """Whether it is now in step."""
    await link.wake()
    await runtime.jobs.catch_up(link.job, seconds)
    return link.is_up and not link.failed_exchanges and not await runtime.jobs.due(link.job)


def in_step(command: Callable[..., Awaitable[Report]]) -> Callable[..., Awaitable[Report]]:
    """The command sees what other machines have stored, and they then see what it changes."""

    @wraps(command)
    async def run(runtime: Runtime, caller: Caller, **arguments: Any) -> Report:
        links = [link for link in runtime.service(Links).by_name.values() if link.kind.shared]
        for link in list(links):
            if not await catch_up(runtime, link, _COMMAND_SECONDS):
                links.remove(link)
                state = f"is failing ({link.breaker.fault})" if link.is_failing else "is behind"
                await caller.note(f"{link.name} {state}, so this acts on this machine's copy.")
        report = await command(runtime, caller, **arguments)
        for link in links:
            await runtime.jobs.catch_up(link.job, _COMMAND_SECONDS)
        return report

    return run
