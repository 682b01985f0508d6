"""`doctor`'s lines on the coding agents other than Claude Code."""

import json
import os
import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.hosts import LABELS
from claude_hooks.client.setup import entries, hosts
from claude_hooks.daemon.core.feature import Check
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation.packages import product_version
from claude_hooks.daemon.core.installation.registration import registrations

_CODEX_SECONDS = 15


def checks(host: Host) -> Iterator[Check]:
    wired = hosts.wired_to(host.state)
    for name, setup in hosts.OTHERS.items():
        install = f"`claude-hooks install --hosts {name}`"
        if name not in wired:
            if setup.is_present():
                yield Check(name, f"not wired; {install} gives {LABELS[name]} the same memory")
            continue
        try:
            is_outdated = setup.plan(host.state, registrations(host), managed=False)
        except UserError as error:
            yield Check(name, error.cause, error.fix or f"mend that, then run {install}")
            continue
        if is_outdated:
            yield Check(name, f"our entries for {LABELS[name]} are out of date", f"run {install}")
        else:
            yield _codex_trust() if name == "codex" else Check(name, str(setup.file()))


def _codex_trust() -> Check:
    """Only Codex can say, since trust is by a hash of its own."""
    setup = hosts.OTHERS["codex"]
    if (listed := _hooks_of_codex()) is None:
        unknown = "`codex` could not be asked whether you have trusted them"
        return Check("codex", f"hooks in {setup.file()}; {unknown}")
    ours = [one for one in listed if entries.runs_shim(str(one.get("command")))]
    if not ours:
        fix = "update Codex, and see that its config.toml does not turn features.hooks off"
        return Check("codex", f"Codex does not load the hooks in {setup.file()}", fix)
    fix = "start `codex`, type /hooks, and trust ours"
    if waiting := sum(one.get("trustStatus") not in ("trusted", "managed") for one in ours):
        return Check("codex", f"Codex waits for you to trust {waiting} of our hooks", fix)
    if off := sum(one.get("enabled") is False for one in ours):
        return Check(
            "codex", f"{off} of our hooks are turned off", "turn them on in Codex's /hooks"
        )
    return Check("codex", f"{len(ours)} trusted hooks in {setup.file()}")


def _hooks_of_codex() -> list[dict[str, Any]] | None:
    """Its server answers only while its input stays open."""
    if not (program := shutil.which("codex")):
        return None
    client = {"clientInfo": {"name": "claude-hooks", "version": product_version()}}
    requests = [
        {"id": 1, "method": "initialize", "params": client},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [os.path.expanduser("~")]}},
    ]
    pipe, command = subprocess.PIPE, [program, "app-server"]
    with (
        suppress(OSError, ValueError, KeyError, TypeError),
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as server,
    ):
        assert server.stdin and server.stdout
        (timer := threading.Timer(_CODEX_SECONDS, server.terminate)).start()
        try:
            server.stdin.write("".join(json.dumps(one) + "\n" for one in requests).encode())
            server.stdin.flush()
            for answer in map(json.loads, server.stdout):
                if answer.get("id") == 2:
                    return [hook for place in answer["result"]["data"] for hook in place["hooks"]]
        finally:
            timer.cancel()
            server.terminate()
    return None
