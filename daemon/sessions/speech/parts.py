"""What speech adds to the daemon."""

import os
import shutil
from collections.abc import Iterator

from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.feature import Check, Parts
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation import config_editing
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.sessions.announcements import Announcement, hooks_for
from claude_hooks.daemon.sessions.speech import SpeechConfig
from claude_hooks.daemon.sessions.speech.voices import NO_PLAYER, NO_VOICE, Speaker, players
from claude_hooks.providers.speech import SYSTEM_VOICES

_VARIABLES = {"elevenlabs_key": "ELEVENLABS_API_KEY", "openai_key": "OPENAI_API_KEY"}


async def _deliver(runtime: Runtime, one: Announcement) -> None:
    await runtime.service(Speaker).say(one.message, one.env, one.folder)


async def test(runtime: Runtime, caller: Caller) -> Report:
    """Say something now."""
    voice = await runtime.service(Speaker).say("This is a test.", caller.env, "/")
    runtime.problems.clear("speech.failing")
    return Report({"voice": voice}, f"Spoken with the {voice} voice.")


async def _offer_keys(host: Host, caller: Caller) -> None:
    """Only if the user agrees, since these services are paid."""
    for key, variable in _VARIABLES.items():
        if (value := caller.env.get(variable)) and not getattr(host.config[SpeechConfig], key):
            if await caller.confirm(f"Pay for speech with your {variable}?", default=False):
                config_editing.write(
                    host, {f"speech.{key}": config_editing.keep_secret(host, variable, value)}
                )
            else:
                await caller.note(f"{variable} is not used unless you set speech.{key}.")


def _checks(host: Host) -> Iterator[Check]:
    config, has_system = host.config[SpeechConfig], any(map(shutil.which, SYSTEM_VOICES))
    voices = [one for one in config.voices if getattr(config, f"{one}_key", has_system)]
    found = [one for one in players(config) if shutil.which(os.path.expanduser(one))]
    if not voices:
        yield Check("speech", "there is no voice", NO_VOICE)
    elif not found:
        yield Check("speech", "no program can play sound", NO_PLAYER)
    else:
        yield Check("speech", f"{', then '.join(voices)}; played by {found[0]}")


PARTS = Parts(
    hooks=hooks_for("speech", SpeechConfig, _deliver),
    commands=[Command("speech test", test)],
    command_groups={"speech": "Try spoken announcements."},
    checks=_checks,
    wire=_offer_keys,
)
