"""Making a sound with the first voice that works, and playing it."""

import asyncio
import hashlib
from collections.abc import Mapping
from pathlib import Path

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.setup import state_files
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.sessions.speech import SpeechConfig
from claude_hooks.daemon.workspace.trust import named_program
from claude_hooks.providers import speech
from claude_hooks.providers.errors import ProviderError, RefusedError

NO_VOICE = "install espeak-ng, or set speech.elevenlabs_key or speech.openai_key"
NO_PLAYER = "install paplay, aplay or ffplay, or set speech.player"

_SERVICES = {"elevenlabs": speech.by_elevenlabs, "openai": speech.by_openai}
_MOST_KEPT = 100


def players(config: SpeechConfig) -> Mapping[str, tuple[str, ...]]:
    return {config.player[0]: config.player[1:]} if config.player else speech.PLAYERS


class Speaker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._folder = runtime.state.root / "speech"
        self._speaking = asyncio.Lock()

    async def say(self, text: str, env: Mapping[str, str], project: str) -> str:
        """Returns the voice."""
        commands = [
            [program, *words]
            for name, words in players(self._runtime.config[SpeechConfig]).items()
            if (program := await named_program(self._runtime, name, env, project))
        ]
        if not commands:  # first, so that nobody is paid for what cannot be heard
            raise UserError(f"no program can play sound; {NO_PLAYER}")
        async with self._speaking:
            voice, file = await self._sound(text, env, project)
            faults = []
            for command in commands:
                try:
                    await speech.play(file, command, env)
                    return voice
                except RefusedError as error:
                    faults.append(str(error))
            raise UserError(faults[0])

    async def _sound(self, text: str, env: Mapping[str, str], project: str) -> tuple[str, Path]:
        config, problems, faults = self._runtime.config[SpeechConfig], self._runtime.problems, []
        self._folder.mkdir(exist_ok=True)
        for voice in config.voices:
            url, key, *manner = (
                getattr(config, f"{voice}_{one}", "") for one in ("url", "key", "model", "voice")
            )
            if voice in _SERVICES and not key:
                continue
            digest = hashlib.sha256(repr([voice, url, key, manner, text]).encode()).hexdigest()
            try:
                if (file := self._folder / f"{digest[:32]}.wav").exists():  # so each is paid once
                    file.touch()
                elif voice in _SERVICES:
                    self._keep(file, await _SERVICES[voice](text, url, key, *manner))
                else:
                    self._keep(file, await self._by_system(text, env, project))
            except ProviderError as error:
                faults.append(f"{voice}: {error}")
                continue
            if faults:
                message = f"Speech has fallen back to the {voice} voice ({'; '.join(faults)})"
                problems.report("speech.voice", message, "check that key, or set speech.voices")
            else:
                problems.clear("speech.voice")
            return voice, file
        raise UserError("; ".join(faults) or f"there is no voice; {NO_VOICE}")

    async def _by_system(self, text: str, env: Mapping[str, str], project: str) -> bytes:
        for name in speech.SYSTEM_VOICES:
            if program := await named_program(self._runtime, name, env, project):
                return await speech.by_system(text, program, env, self._folder / "new.wav")
        raise RefusedError(f"there is none; {NO_VOICE}")

    def _keep(self, file: Path, sound: bytes) -> None:
        kept = sorted(state_files.ours_in(self._folder), key=lambda one: -one.stat().st_mtime)
        for old in kept[_MOST_KEPT:]:
            old.unlink()
        write_atomically(file, sound, sync=False)
