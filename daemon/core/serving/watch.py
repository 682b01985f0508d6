"""Once a second, a few `stat` calls for what can happen to the daemon from outside."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from claude_hooks.client.common.files import is_same_file
from claude_hooks.client.common.redact import save_known
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.succession import Succession

_SECONDS = 1.0
_JUMP_SECONDS = 10


def holds_lock(runtime: Runtime, lock: int) -> bool:
    """Not once the state folder has been deleted, when another daemon can start."""
    return is_same_file(runtime.state.lock, lock)


async def watch(
    runtime: Runtime, lock: int, succession: Succession, mend: Callable[[], Awaitable[None]]
) -> None:
    """Returns when the daemon is to stop."""
    offset = time.time() - time.monotonic()
    while not runtime.stopping.is_set():
        with suppress(TimeoutError):
            await asyncio.wait_for(runtime.stopping.wait(), _SECONDS)
        if not holds_lock(runtime, lock):
            log.warning("the state folder has been deleted")
            return
        succession.look_at_own_files()
        with suppress(OSError):
            runtime.state.unanswered.unlink()
        _save_known_secrets(runtime)
        if succession.successor and not runtime.stopping.is_set():
            if not (fault := await asyncio.to_thread(succession.vet)):
                return
            runtime.problems.report("upgrade", fault, "run its installer again", incident=True)
        try:
            await mend()
            before, offset = offset, time.time() - time.monotonic()
            if abs(offset - before) > _JUMP_SECONDS:  # forward, as after sleep, jobs come due
                await runtime.jobs.shift(min(offset - before, 0))
        except Exception:  # a boundary: the daemon is of use without either
            log.exception("the watch failed")


def _save_known_secrets(runtime: Runtime) -> None:
    """Does nothing unless a write failed earlier."""
    try:
        save_known()
    except BlockingIOError:
        pass  # a shim is writing
    except OSError as error:
        runtime.problems.report(
            "known-secrets",
            f"{runtime.state.known_secrets} cannot be written ({error.strerror}), so secrets"
            " that were met since would not be recognised after a restart",
            "free some space, or make the file writable",
        )
    else:
        runtime.problems.clear("known-secrets")
