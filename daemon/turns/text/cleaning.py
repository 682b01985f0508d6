"""Making what a session said fit to keep: redacted, cut to size, and with its pastes marked."""

import hashlib

from msgspec.structs import replace

from claude_hooks.client.common.redact import redact_within, shorten
from claude_hooks.daemon.hosts.calls import MOST_REPAIRS
from claude_hooks.daemon.hosts.prompts import without_tag
from claude_hooks.daemon.hosts.segment import (
    Refusal,
    Repair,
    Role,
    Segment,
    Setback,
    Task,
    Utterance,
)
from claude_hooks.daemon.turns.text.error_lines import error_lines
from claude_hooks.daemon.turns.text.pasted import authored

RECALL_TAG = "recalled-memory"
PROMPT_CHARS = 16_000
REPLY_CHARS = 32_000

_CHARS_BY_ROLE: dict[Role, int] = {
    "prompt": PROMPT_CHARS,
    "remark": 8000,
    "question": 1000,
    "answer": 4000,
    "instruction": 2000,
    "refusal": 4000,
    "rejected plan": 8000,
}
_ALL_REMARKS_CHARS = 32_000
_ERROR_CHARS = 20_000
_COMMAND_CHARS = 200
_PATH_CHARS = 1000
_MOST_ERRORS = 5
_MOST_WRITTEN = 20
_MOST_LISTED = 200


def digest_of(text: str, length: int = 4) -> str:
    """Enough to tell a session's prompts apart, and too little to check a guess at a secret."""
    flat = " ".join(text.split())
    return hashlib.sha256(flat.encode(errors="replace")).hexdigest()[:length] if flat else ""


def line_digest(line: str) -> str:
    return digest_of(line, 8)


def clean_text(text: str, limit: int) -> str:
    """Without secrets, and without our own injected text, which would feed on itself."""
    return redact_within(without_tag(text, RECALL_TAG).replace("\0", ""), limit).strip()


def clean_utterance(utterance: Utterance) -> Utterance:
    if utterance.role == "error":
        return replace(utterance, text=_error(utterance.text))
    text = clean_text(utterance.text, _CHARS_BY_ROLE.get(utterance.role, REPLY_CHARS))
    return (
        authored(utterance.role, text)
        if utterance.author == "typed"
        else replace(utterance, text=text)
    )


def clean_segment(segment: Segment) -> Segment:
    """Call it once the secrets in all of its lines have been learnt."""
    prompts = [utterance.text for utterance in segment.utterances if utterance.role == "prompt"]
    return replace(
        segment,
        prompt_digests=list(map(digest_of, prompts)),
        utterances=[
            utterance
            for utterance in map(clean_utterance, _within_bounds(segment.utterances))
            if utterance.text
        ],
        edited=_paths(segment.edited),
        written={
            clean_text(path, _PATH_CHARS): line_digest(line)
            for path, line in list(segment.written.items())[-_MOST_WRITTEN:]
            if clean_text(line, _PATH_CHARS) == line
        },
        read=_paths(segment.read),
        commands=_commands(segment.commands),
        approved=_commands(segment.approved),
        failing={
            clean_command(command): _error(output)
            for command, output in list(segment.failing.items())[-_MOST_ERRORS:]
        },
        repairs=[
            Repair(clean_command(one.command), _error(one.error), _paths(one.files))
            for one in segment.repairs[-MOST_REPAIRS:]
        ],
        setbacks=list(map(_setback, segment.setbacks)),
        refusals=[
            Refusal(clean_text(one.subject, _PATH_CHARS), one.is_edit, _commands(one.followed_by))
            for one in segment.refusals[:_MOST_LISTED]
        ],
        tasks=[
            Task(task.id[:40], clean_command(task.subject), task.status[:40])
            for task in segment.tasks[-_MOST_LISTED:]
        ],
    )


def _within_bounds(utterances: list[Utterance]) -> list[Utterance]:
    """Of errors and remarks, the last."""
    kept, errors, remark_chars = [], 0, 0
    for utterance in reversed(utterances):
        if utterance.role == "error":
            errors += 1
            if errors > _MOST_ERRORS:
                continue
        if utterance.role == "remark":
            if remark_chars > _ALL_REMARKS_CHARS:
                continue
            remark_chars += len(utterance.text)
        kept.append(utterance)
    return kept[::-1]


def _setback(setback: Setback) -> Setback:
    return replace(
        setback,
        command=clean_command(setback.command),
        error=_error(setback.error),
        followed_by=_commands(setback.followed_by),
        edited=_paths(setback.edited),
        passed_as=clean_command(setback.passed_as),
    )


def _error(output: str) -> str:
    return error_lines(clean_text(output, _ERROR_CHARS))


def clean_command(command: str) -> str:
    return " ".join(shorten(clean_text(command, 4000), _COMMAND_CHARS).split())


def _commands(commands: list[str]) -> list[str]:
    return list(dict.fromkeys(map(clean_command, commands[-_MOST_LISTED:])))


def _paths(paths: list[str]) -> list[str]:
    return [clean_text(path, _PATH_CHARS) for path in list(dict.fromkeys(paths))[:_MOST_LISTED]]
