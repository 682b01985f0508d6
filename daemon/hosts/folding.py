"""Folding the records of a transcript into segments, one for each prompt."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from claude_hooks.daemon.hosts.calls import Calls
from claude_hooks.daemon.hosts.prompts import (
    PLAN_OPENING,
    author_by_opening,
    is_machine_prompt,
    tag_text,
    typed_text,
)
from claude_hooks.daemon.hosts.records import (
    ENDINGS,
    Attachment,
    Entry,
    PromptOrigin,
    Record,
    strings_in,
    text_in,
)
from claude_hooks.daemon.hosts.segment import Author, Reach, Role, Segment, Utterance
from claude_hooks.providers.lazy_regex import lazy_regex

ROOT = "root"  # the parent of a conversation's first line
_MACHINE_ORIGINS = ("task-notification", "auto-continuation")
_SCRIPT_ORIGINS = ("sdk", "cron", "scheduled", "scheduled-trigger", "plugin")
_AFTER_PLAN = "\n\nIf you need specific details from before exiting plan mode"
_FEEDBACK_ON_PLAN = "User feedback on this plan: "
_MENTION = lazy_regex(r'(?<![\w@])@(?:"([^"\n]{1,300})"|([^\s"#]{1,300}))')


class TranscriptReader:
    """Reads entries from `offset` on. What precedes the first prompt is passed over.

    `overhear` gets each text in which a secret may stand with its label, and where its entry ends.
    """

    def __init__(
        self,
        offset: int = 0,
        *,
        agent: str = "",
        host: str = "",
        overhear: Callable[[str, int], object] = lambda *_: None,
    ) -> None:
        self.offset = offset
        self.unreadable = 0
        self._agent, self._host = agent, host
        self._overhear = overhear
        self._open: _Folding | None = None

    def segments(self, entries: Iterable[Entry]) -> Iterator[tuple[Segment, Reach]]:
        for records, start, end in entries:
            self.offset = start
            self.unreadable += records is None
            for record in records or ():
                if self._agent or not record.is_sidechain:
                    if self._opens_segment(record):
                        yield from self._finish()
                        self._open = _Folding(self._new_segment(record))
                    self._fold(record, end)
            self.offset = end
        yield from self._finish()

    def _finish(self) -> Iterator[tuple[Segment, Reach]]:
        if self._open:
            self._open.finish(self.offset)
            yield self._open.segment, self._open.reach

    def _opens_segment(self, record: Record) -> bool:
        if _prompt_in(record) is None:
            return False
        if self._open is None:
            return True
        # All of a subagent's lines are one segment. They have the prompt id of its launcher.
        return not self._agent and record.prompt_id != self._open.segment.id

    def _new_segment(self, record: Record) -> Segment:
        text = _prompt_in(record) or ""
        machine = _is_machine(text, record.origin, record.prompt_source)
        return Segment(
            id=record.prompt_id or record.uuid or f"@{self.offset}",
            has_prompt_id=bool(record.prompt_id),
            agent=self._agent,
            host=self._host,
            start=self.offset,
            time=_seconds(record.timestamp),
            cwd=record.cwd,
            branch=record.git_branch or "",
            unattended=record.unattended or record.entrypoint.startswith("sdk-"),
            machine=machine,
            launched_by=tag_text(text, "tool-use-id") if machine else "",
            parent=ROOT if record.parent_uuid is None else record.parent_uuid,
        )

    def _fold(self, record: Record, end: int) -> None:
        for text in _texts_with_secrets(record):
            self._overhear(text, end)
        if self._open:
            for text in self._open.calls.labelled_outputs(record):
                self._overhear(text, end)
            self._open.add(record)
            if record.type == "assistant" and not self._open.segment.work_start:
                self._open.segment.work_start = self.offset


def continues_segment(entries: Iterable[Entry], segment_id: str) -> bool:
    """Whether these add to the segment before them, before they open another."""
    for record in (one for entry in entries for one in entry.records or ()):
        if record.is_sidechain:
            continue
        if _prompt_in(record) is not None:
            return record.prompt_id == segment_id
        attachment = record.attachment or Attachment()
        is_said = record.type in ("user", "assistant") or attachment.prompt
        if is_said or attachment.filename or record.subtype in ENDINGS:
            return True
    return False


class _Folding:
    """One segment, while its lines come."""

    def __init__(self, segment: Segment) -> None:
        self.segment, self.reach = segment, Reach()
        self.calls = Calls(segment, self.reach)
        self._said: list[str] = []  # by the model: a remark if a call follows, and else a reply
        self._cwd = segment.cwd
        self._names_parents = False

    def add(self, record: Record) -> None:
        if record.cwd:
            self._cwd = record.cwd
            self.reach.folders.add(record.cwd)
        self.segment.last_line = record.uuid or self.segment.last_line
        self._names_parents |= bool(record.parent_uuid)
        if record.type == "user":
            self._add_user(record)
        elif record.type == "assistant":
            self._add_assistant(record)
        elif record.attachment:
            self._add_attachment(record.attachment)
        elif record.subtype in ENDINGS:
            self.segment.finished = True

    def finish(self, offset: int) -> None:
        self._close("reply")
        self.calls.finish()
        self.segment.end = offset
        if not self._names_parents:  # then its having none does not make it a first line
            self.segment.parent = ""

    def _add_user(self, record: Record) -> None:
        for block in record.message.blocks:
            if block.type == "tool_result":
                self.calls.add_result(block, record)
        if _text_of(record).startswith("Stop hook feedback:"):
            self._close("reply")
        elif (text := _prompt_in(record)) is not None:
            self._close("reply")
            self._add_prompt(text, record.origin, record.prompt_source)

    def _add_prompt(self, text: str, origin: PromptOrigin | None, source: str = "") -> None:
        if _is_machine(text, origin, source):
            return
        self.segment.machine, text = False, typed_text(text)
        for quoted, bare in _MENTION.findall(text):
            self.reach.paths.add((quoted or bare.rstrip(".,;:!?)"), self._cwd))
        if self.segment.agent:
            self.segment.utterances.append(Utterance("prompt", "agent", text))
        elif text.startswith(PLAN_OPENING):
            plan, _, feedback = text.partition(_FEEDBACK_ON_PLAN)
            self.segment.utterances.append(
                Utterance("prompt", "model", plan.partition(_AFTER_PLAN)[0])
            )
            self.segment.utterances.append(
                Utterance("prompt", "typed", feedback.partition(_AFTER_PLAN)[0])
            )
        else:
            self.segment.utterances.append(Utterance("prompt", _author_of(text, origin), text))

    def _add_assistant(self, record: Record) -> None:
        if record.is_api_error_message or record.message.model == "<synthetic>":
            return
        for block in record.message.blocks:
            if block.type == "text" and block.text.strip():
                self._said.append(block.text.strip())
            elif block.type == "tool_use":
                self._close("remark")
                self.calls.add_call(block, self._cwd)

    def _add_attachment(self, attachment: Attachment) -> None:
        if attachment.type == "queued_command":
            self._add_prompt(text_in(attachment.prompt), attachment.origin)
        elif attachment.type == "hook_system_message":
            self.reach.hook_notices += strings_in(attachment.content)
        for name in strings_in([attachment.filename, attachment.path]):
            self.reach.paths.add((name, self._cwd))

    def _close(self, role: Role) -> None:
        if self._said:
            self.segment.utterances.append(Utterance(role, "model", "\n\n".join(self._said)))
        self._said = []


def _text_of(record: Record) -> str:
    return "\n".join(block.text for block in record.message.blocks if block.type == "text")


def _prompt_in(record: Record) -> str | None:
    """None unless the line begins a request, whoever made it."""
    if record.type != "user" or record.is_compact_summary:
        return None
    if any(block.type == "tool_result" for block in record.message.blocks):
        return None
    text = _text_of(record)
    if record.is_meta and _author_of(typed_text(text), record.origin) != "agent":
        return None
    if text.startswith(("[Request interrupted", "<local-command-stdout>", "<bash-stdout>")):
        return None
    only_reminders = text.startswith("<system-reminder>") and not typed_text(text)
    return None if only_reminders and not record.origin else text


def _is_machine(text: str, origin: PromptOrigin | None, source: str) -> bool:
    if origin and origin.kind in ("human", *_MACHINE_ORIGINS):
        return origin.kind != "human"
    from_agent = origin or author_by_opening(typed_text(text)) == "agent"
    return is_machine_prompt(text) or (source == "system" and not from_agent)


def _author_of(text: str, origin: PromptOrigin | None) -> Author:
    if origin is None:
        return author_by_opening(text)
    if origin.kind == "human":
        return "typed"
    return "script" if origin.kind in _SCRIPT_ORIGINS + _MACHINE_ORIGINS else "agent"


def _texts_with_secrets(record: Record) -> Iterator[str]:
    if attachment := record.attachment:
        yield text_in(attachment.prompt)
        if attachment.filename:
            yield from strings_in([attachment.content, attachment.snippet])
    for block in record.message.blocks:
        yield from filter(None, [block.text, text_in(block.content), *strings_in(block.input)])


def _seconds(timestamp: str) -> float:
    try:
        return datetime.fromisoformat(timestamp).timestamp()
    except (ValueError, OverflowError, OSError):
        return 0
