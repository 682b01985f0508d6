"""Text to sound, as the bytes of a WAV file: by ElevenLabs, OpenAI or the system."""

import asyncio
import io
import wave
from collections.abc import Mapping
from contextlib import aclosing
from pathlib import Path
from urllib.parse import quote

from claude_hooks.providers.child import run_to_end
from claude_hooks.providers.errors import RefusedError, UnreachableError
from claude_hooks.providers.http import Http, bearer, whole

SYSTEM_VOICES = ("say", "espeak-ng", "espeak", "powershell")
PLAYERS = {
    "afplay": (),
    "paplay": (),
    "pw-play": (),
    "aplay": ("-q",),
    "play": ("-q",),
    "ffplay": ("-nodisp", "-autoexit", "-loglevel", "error"),
    "powershell": ("-NoProfile", "-Command", "(New-Object Media.SoundPlayer $env:WAV).PlaySync()"),
}

_SECONDS = 15
_WINDOWS_VOICE = (
    "Add-Type -AssemblyName System.Speech; $v = New-Object Speech.Synthesis.SpeechSynthesizer;"
    " $v.SetOutputToWaveFile($env:WAV); $v.Speak($env:WORDS); $v.Dispose()"
)


async def by_elevenlabs(text: str, url: str, key: str, model: str, voice: str) -> bytes:
    path = f"/v1/text-to-speech/{quote(voice, safe='')}?output_format=pcm_22050"
    body = {"text": text, "model_id": model}
    return await _fetched(Http(url, {"xi-api-key": key.strip()}), path, body, 22050)


async def by_openai(text: str, url: str, key: str, model: str, voice: str) -> bytes:
    # Its own WAV is streamed, and so has no true length in its header.
    body = {"input": text, "model": model, "voice": voice, "response_format": "pcm"}
    return await _fetched(Http(url, bearer(key)), "/audio/speech", body, 24000)


async def by_system(text: str, program: str, env: Mapping[str, str], scratch: Path) -> bytes:
    words = {
        "say": ["-o", str(scratch), "--data-format=LEI16@22050", "-f", "-"],
        "powershell": ["-NoProfile", "-Command", _WINDOWS_VOICE],
    }.get(Path(program).stem.lower(), ["-w", str(scratch), "--stdin"])
    env = {**env, "WAV": str(scratch), "WORDS": text}
    command = [program, *words]
    status, said = await run_to_end(command, _SECONDS, env, scratch.parent, text.encode())
    if not (sound := _taken(scratch)) or status:
        raise RefusedError(f"{Path(program).name} made no sound: {said[-200:]}")
    return sound


async def play(file: Path, command: list[str], env: Mapping[str, str]) -> None:
    """Raises a ProviderError if it was not heard."""
    words = command if Path(command[0]).stem.lower() == "powershell" else [*command, str(file)]
    status, said = await run_to_end(words, 2 * _SECONDS, {**env, "WAV": str(file)}, file.parent)
    if status:
        raise RefusedError(f"{Path(command[0]).name} could not play: {said[-200:]}")


async def _fetched(http: Http, path: str, body: object, rate: int) -> bytes:
    try:
        async with aclosing(http), asyncio.timeout(_SECONDS), http.open("POST", path, body) as got:
            samples = await whole(got)
    except TimeoutError:
        raise UnreachableError(f"{http.place} gave no answer within {_SECONDS} s") from None
    if not samples or got.content_type.startswith(("text/", "application/json")):
        raise RefusedError(f"{http.place} answered with no sound")
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, rate, 0, "NONE", ""))
        writer.writeframes(samples)
    return file.getvalue()


def _taken(file: Path) -> bytes:
    sound = file.read_bytes() if file.exists() else b""
    file.unlink(missing_ok=True)
    return sound
