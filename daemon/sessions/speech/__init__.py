"""Say aloud when Claude needs you or is done."""

from typing import Annotated, Literal

from msgspec import Meta

from claude_hooks.daemon.core.feature import Feature, parts_in
from claude_hooks.daemon.models.config import Key
from claude_hooks.daemon.sessions.announcements import Occasions


class SpeechConfig(Occasions, frozen=True):
    voices: Annotated[
        tuple[Literal["elevenlabs", "openai", "system"], ...],
        Meta(min_length=1, description="Tried in turn; one without its key is passed over."),
    ] = ("elevenlabs", "openai", "system")
    player: Annotated[
        tuple[str, ...], Meta(description="A command that is given a WAV file; else the system's.")
    ] = ()
    elevenlabs_key: Key = ""
    elevenlabs_url: Annotated[str, Meta(description="The API's base.")] = (
        "https://api.elevenlabs.io"
    )
    elevenlabs_model: Annotated[str, Meta(description="Its model.")] = "eleven_flash_v2_5"
    elevenlabs_voice: Annotated[str, Meta(description="A voice's id.")] = "JBFqnCBsd6RMkjVDRZzb"
    openai_key: Key = ""
    openai_url: Annotated[str, Meta(description="The API's base.")] = "https://api.openai.com/v1"
    openai_model: Annotated[str, Meta(description="Its model.")] = "gpt-4o-mini-tts"
    openai_voice: Annotated[str, Meta(description="A voice's name.")] = "nova"


FEATURE = Feature(
    name="speech",
    summary="Say aloud when Claude needs you or is done.",
    load=parts_in(__name__),
    config=SpeechConfig,
    group="titancall",
)
