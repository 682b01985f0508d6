"""What a hook saw of a turn, on its way to the capture job."""

from typing import Literal

import msgspec

from claude_hooks.daemon.core.recent import Recent

CAPTURE_JOB = "capture"
_MOST_HELD = 2000

Kind = Literal[
    "prompt", "machine", "end", "subagent", "opt-out", "checkpoint", "session-end", "session-start"
]


class HookReport(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A job's payload, and so a stored format. Its text is redacted."""

    kind: Kind
    session: str
    time: float
    prompt_id: str = ""  # or a subagent's id
    launcher: str = ""  # for a subagent, the prompt that was current when it stopped
    launcher_transcript: str = ""
    transcript: str = ""
    size: int = 0  # of the session's transcript at that moment
    cwd: str = ""
    start_folder: str = ""
    unattended: bool = False
    host: str = ""  # empty for Claude Code
    text: str = ""  # the prompt, the reply, or the tool call that a machine turn reports on
    digest: str = ""  # of the text as it came, which `HeldTexts` may have instead


class HeldTexts(Recent[tuple[str, float], str]):
    """By session and time: texts that may not be written until their transcript has been read.

    A reply can quote a secret whose label only a tool's result shows. If the daemon dies
    meanwhile, the transcript has the text too.
    """

    def __init__(self, _: object) -> None:
        super().__init__(_MOST_HELD)
