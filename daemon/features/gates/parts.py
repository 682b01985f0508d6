"""What the gates feature adds to the daemon."""

from collections.abc import Iterator

from ....client.errors import UserError
from ....client.files import read_text
from ...claude import events
from ...core.commands import Command
from ...core.feature import Check, Hook, Job, Listener, Parts, Preparation
from ...core.host import Host
from ...core.runtime import Runtime
from ...services.guarding import guard
from ...turns.signals import TurnBegan, TurnSettled
from . import book, commands, learning, matching, rules, stores


async def _start(runtime: Runtime) -> None:
    await runtime.service(book.Book).start()


def _checks(host: Host) -> Iterator[Check]:
    path = book.file_of(host)
    try:
        gates = list(rules.arm(rules.parse(read_text(path), path)))
    except FileNotFoundError:
        yield Check(book.PROBLEM, f"there is no {path}")
    except (UserError, OSError) as error:
        yield Check(book.PROBLEM, str(error), "correct it")
    else:
        on = [(gate.name, armed) for gate, armed in gates if gate.enabled]
        bad = [f"{name} ({armed})" for name, armed in on if isinstance(armed, str)]
        yield Check(book.PROBLEM, f"{len(on) - len(bad)} in force, from {path}")
        if bad:
            yield Check(book.BAD_GATE, f"these are off: {'; '.join(bad)}", "correct them")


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
    offers=[Preparation("gates claude-md", lambda _: True)],
    command_groups={"gates": "See and change your rules for tool calls."},
    jobs=[Job(learning.LEARN_JOB, learning.Sighting, learning.learn)],
    listeners=[Listener(TurnBegan, learning.note_turn), Listener(TurnSettled, learning.note_turn)],
    stores=stores.STORES,
    migrations=learning.MIGRATIONS,
    start=_start,
    checks=_checks,
)
