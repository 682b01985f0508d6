"""Making a session's text safe to keep."""

import msgspec

from ....client.redact import redact, redact_within, shorten
from ...claude.prompts import without_tag
from ...claude.transcript import Repair, Task, Turn
from .errors import error_lines
from .presentation import RECALL_TAG

PROMPT_CHARS = 16_000
REPLY_CHARS = 32_000
MOST_LISTED = 50  # of each list that a turn keeps

_COMMAND_CHARS = 200
_ERROR_CHARS = 20_000
_MOST_ERRORS = 5
_MOST_TASKS = 200
_REMARKS_CHARS = 8000


class Scrubber:
    def text(self, text: str, limit: int) -> str:
        """Without secrets, and without our own injected text, which would feed on itself."""
        text = without_tag(text, RECALL_TAG).replace("\0", "")
        return redact_within(text, limit, remember=True).strip()

    def again(self, redacted: str) -> str:
        return redact(redacted)

    def turn(self, turn: Turn) -> Turn:
        errors = (self.text(output, _ERROR_CHARS) for output in turn.errors[-_MOST_ERRORS:])
        return msgspec.structs.replace(
            turn,
            prompts=[self.text(prompt, PROMPT_CHARS) for prompt in turn.prompts],
            commands=[self._command(command) for command in turn.commands[-MOST_LISTED:]],
            refused=[self._command(value) for value in turn.refused[-MOST_LISTED:]],
            errors=list(filter(None, map(error_lines, errors))),
            failing={
                self._command(command): error_lines(self.text(output, _ERROR_CHARS))
                for command, output in list(turn.failing.items())[-_MOST_ERRORS:]
            },
            repairs=[
                Repair(
                    self._command(one.command),
                    error_lines(self.text(one.error, _ERROR_CHARS)),
                    [self.text(path, 1000) for path in one.files[:MOST_LISTED]],
                )
                for one in turn.repairs[-_MOST_ERRORS:]
            ],
            permissions={
                self._command(call): answer
                for call, answer in list(turn.permissions.items())[-MOST_LISTED:]
            },
            tasks=[
                Task(task.id[:40], self._command(task.subject), task.status[:40])
                for task in turn.tasks[-_MOST_TASKS:]
            ],
            replies=[self.text(reply, REPLY_CHARS) for reply in turn.replies],
            remarks=[self.text("\n\n".join(turn.remarks), _REMARKS_CHARS)] * bool(turn.remarks),
            progress=self.text(turn.progress, REPLY_CHARS),
            edited=[self.text(path, 1000) for path in dict.fromkeys(turn.edited)],
            read=[self.text(path, 1000) for path in dict.fromkeys(turn.read)],
        )

    def _command(self, command: str) -> str:
        return " ".join(shorten(self.text(command, 4000), _COMMAND_CHARS).split())


class Scrubbers:
    def __init__(self, _: object) -> None:
        pass

    def of(self, session: str) -> Scrubber:
        return Scrubber()
