"""`doctor`'s lines on the coding agents other than Claude Code."""

from collections.abc import Iterator
from pathlib import Path

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.hosts import LABELS
from claude_hooks.client.setup import hosts
from claude_hooks.daemon.core.feature import Check
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation.registration import registrations


def checks(host: Host) -> Iterator[Check]:
    for name, setup in hosts.OTHERS.items():
        install = f"`claude-hooks install --hosts {name}`"
        files = hosts.wired_files(setup, host.state)
        if not files and setup.is_present():
            yield Check(name, f"not wired; {install} gives {LABELS[name]} the same memory")
        yield from (_check(host, name, file, install) for file in files)


def _check(host: Host, name: str, file: Path, install: str) -> Check:
    setup = hosts.OTHERS[name]
    try:
        is_outdated = setup.plan(file, host.state, registrations(host), managed=False)
    except UserError as error:
        return Check(name, error.cause, error.fix or f"mend that, then run {install}")
    if is_outdated:
        return Check(name, f"our entries for {LABELS[name]} are out of date", f"run {install}")
    return Check(name, *setup.standing(file))
