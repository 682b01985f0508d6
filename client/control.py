"""Starting, stopping and waiting for the daemon on the user's behalf."""

import sys
import time
from typing import Any

from claude_hooks.client import launch, rpc, service, spool, system
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.paths import State

_STOP_SECONDS = 10.0


def status(state: State) -> dict[str, Any]:
    """Never starts the daemon."""
    if answer := rpc.call_if_running(state, "ping"):
        return {"state": "running", **answer}
    pid = launch.running_pid(state)
    down = "stopped" if launch.is_stopped(state) else "down"
    condition = down if pid is None else "not answering"
    return {"state": condition, "pid": pid, "version": None, "spooled": len(spool.waiting(state))}


def describe(daemon: dict[str, Any]) -> str:
    """One line for a result of `status`."""
    return "; ".join(filter(None, finding_and_advice(daemon)))


def finding_and_advice(daemon: dict[str, Any]) -> tuple[str, str]:
    if daemon["state"] == "running":
        return f"running (pid {daemon['pid']}, version {daemon['version']})", ""
    advice = {
        "down": "the next hook starts it",
        "stopped": "run `claude-hooks-daemon-ctl start`",
        "not answering": "run `claude-hooks-daemon-ctl restart`",
    }[daemon["state"]]
    spooled = f", {daemon['spooled']} events spooled" if daemon["spooled"] else ""
    return f"{daemon['state']}{spooled}", advice


def start(state: State) -> dict[str, Any]:
    launch.allow_start(state)
    return {"state": "running", **rpc.call(state, rpc.request("ping"), _show_note)["result"]}


def _show_note(message: rpc.Message) -> None:
    if "note" in message:
        print(message["note"], file=sys.stderr)


def stop(state: State) -> None:
    """Hooks then spool, and start nothing until `start` or a reboot."""
    launch.mark_stopped(state)
    service.stop(state)
    _end(state, force=False)


def stop_for_good(state: State) -> None:
    try:
        stop(state)
    except UserError:
        kill(state)


def kill(state: State) -> None:
    _end(state, force=True)


def restart(state: State) -> dict[str, Any]:
    launch.mark_stopped(state)
    if not rpc.call_if_running(state, "ping"):
        kill(state)
    stop_for_good(state)
    return start(state)


def wait(state: State, seconds: float) -> None:
    """Returns when no background job is due."""
    deadline = time.monotonic() + seconds
    if launch.running_pid(state) is None:
        rpc.call(state, rpc.request("ping"))
    while True:
        answer = rpc.call_if_running(state, "ping", max(deadline - time.monotonic(), 0.5))
        if answer and not answer["jobs_due"] and not answer["spooled"]:
            return
        if time.monotonic() >= deadline:
            cause = "background work is still due" if answer else "the daemon is not answering"
            raise UserError(f"{cause} after {seconds:g} s; see `claude-hooks jobs`")
        time.sleep(0.02)


def _end(state: State, *, force: bool) -> None:
    deadline = time.monotonic() + _STOP_SECONDS
    signalled = 0
    while (pid := launch.running_pid(state)) is not None:
        if signalled and pid not in (0, signalled):
            return  # a hook has already started its successor
        if pid and not signalled:
            if sys.platform == "win32" and not force:
                rpc.call_if_running(state, "shutdown")
            system.end_process(pid, force=force)
            signalled = pid
        if time.monotonic() > deadline:
            raise UserError(f"the daemon (pid {pid}) runs on; use `claude-hooks-daemon-ctl kill`")
        time.sleep(0.01)
