"""What the gates feature adds to the daemon."""

from collections.abc import Iterator

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text
from claude_hooks.daemon.core.commands import Command
from claude_hooks.daemon.core.feature import Check, Hook, Job, Listener, Parts, Preparation
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.guards.gates import commands, gates_file, learning, matching, rules, stores
from claude_hooks.daemon.guards.verdicts import guard
from claude_hooks.daemon.hosts import events
from claude_hooks.daemon.turns.signals import TurnBegan, TurnSettled


async def _start(runtime: Runtime) -> None:
    await runtime.service(gates_file.GatesFile).start()


def _checks(host: Host) -> Iterator[Check]:
    path = gates_file.file_of(host)
    try:
        gates = list(rules.arm(rules.parse(read_text(path), path)))
    except FileNotFoundError:
        yield Check(gates_file.PROBLEM, f"there is no {path}")
    except (UserError, OSError) as error:
        yield Check(gates_file.PROBLEM, str(error), "correct it")
    else:
        on = [(gate.name, armed) for gate, armed in gates if gate.enabled]
        bad = [f"{name} ({armed})" for name, armed in on if isinstance(armed, str)]
        yield Check(gates_file.PROBLEM, f"{len(on) - len(bad)} in force, from {path}")
        if bad:
            yield Check(gates_file.BAD_GATE, f"these are off: {'; '.join(bad)}", "correct them")


PARTS = Parts(
    hooks=[
        guard(matching.judge, ""),
        Hook(events.SessionStart, matching.restate),
        Hook(events.SessionStart, learning.note_lessons, later=True),
        Hook(events.UserPromptSubmit, learning.announce),
        Hook(events.Stop, learning.note_lessons, later=True),
    ],
    commands=[
        Command("gates list", commands.list_gates),
        Command("gates promote", commands.promote),
        Command("gates remove", commands.remove),
        Command("gates claude-md", commands.claude_md),
    ],
    offers=[Preparation("gates claude-md", lambda _: True, is_for_claude=True)],
    command_groups={"gates": "See and change your rules for tool calls."},
    jobs=[Job(learning.LEARN_JOB, learning.SeenCorrection, learning.learn)],
    listeners=[Listener(TurnBegan, learning.note_turn), Listener(TurnSettled, learning.note_turn)],
    stores=stores.STORES,
    migrations=learning.MIGRATIONS,
    start=_start,
    checks=_checks,
)
