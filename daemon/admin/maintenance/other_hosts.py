"""`doctor`'s lines on the coding agents other than Claude Code."""

from collections.abc import Iterator

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.hosts import LABELS
from claude_hooks.client.setup import hosts
from claude_hooks.daemon.core.feature import Check
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation.registration import registrations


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
            yield Check(name, *setup.standing())
