"""The guard itself."""

import asyncio
import re
from collections.abc import Iterable
from contextlib import suppress

from claude_hooks.daemon.core.feature import Call, Hook, Parts
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.guards.decision_log import DecisionLog
from claude_hooks.daemon.guards.stop_guard import Phrase, StopGuardConfig, phrases
from claude_hooks.daemon.guards.verdicts import quoted
from claude_hooks.daemon.hosts import known
from claude_hooks.daemon.hosts.events import Stop, UserPromptSubmit
from claude_hooks.daemon.hosts.folding import TranscriptReader
from claude_hooks.daemon.hosts.prompts import is_machine_prompt, typed_text
from claude_hooks.daemon.hosts.replies import Decision
from claude_hooks.daemon.workspace import patterns
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.sentences import split_clauses

_KEY = "stop_guard.patterns"
_END_CHARS = 3000  # a reason for stopping stands near the end
_TAIL_BYTES = 4 << 20
_MOST_SESSIONS = 256
_ANY = "|".join(f"(?:{one.pattern})" for one in phrases.PHRASES)  # rules most out at once
_FENCED = lazy_regex(r"```.*?(?:```|\Z)", re.DOTALL)
_QUOTED = lazy_regex(
    r"""^ *>.*|`[^`\n]*`|"[^"\n]*"|“[^“”\n]*”|(?<!\w)'(?:[^'\n]|'(?=\w)){1,200}'(?!\w)""",
    re.MULTILINE,
)
# Naming an old fault that has been mended is no dodge, and asking before a grave step is right.
_OWNED = lazy_regex(
    r"(?<!not )(?<!n't )(?<!be )\b(?:fixed|resolved|mended|corrected|repaired)\b", re.I
)
# Nor is it one to have seen the failure without the change.
_WITHOUT_THE_CHANGE = lazy_regex(
    r"\bstash(?:ed|ing)?\b|\bbisect|\b(?:clean|fresh) (?:checkout|clone|worktree|tree)\b"
    r"|\b(?:on|against|out) (?:the |a |clean |origin/)*(?:main|master|trunk|develop|base\w*|HEAD)\b"
    r"|\b(?:without|reverting|reverted) (?:my|our|the|these|this) (?:change|edit|commit|patch)",
    re.I,
)
_CHECKED = lazy_regex(
    r"\b(?:checked|verified|confirmed|reproduced|tested|(?:re-?)?ran|stashed|bisected)\b", re.I
)
_IN_DOUBT = lazy_regex(
    r"(?:\bnot|n't|\bnever)(?: \w+)? (?:check|verif|confirm|reproduc|test|run|stash)"
    r"|\b(?:probably|likely|presumably|assume|could|might|would)\b",
    re.I,
)
_GRAVE = lazy_regex(
    r"irreversibl|cannot be undone|permanently|production|force.push|destructive"
    r"|\b(?:will|would) (?:drop|delete|remove|overwrite|deploy|push|publish|cost)",
    re.I,
)


class Prompts:
    """Whether each session's last prompt asked to wrap up."""

    def __init__(self, _: Runtime) -> None:
        self.wraps_up: Recent[str, bool] = Recent(_MOST_SESSIONS)


async def note_prompt(runtime: Runtime, call: Call[UserPromptSubmit]) -> None:
    known, event = runtime.service(Prompts).wraps_up, call.event
    if not is_machine_prompt(event.prompt):
        known.pop(event.session_id, None)
        known[event.session_id] = _asks_to_wrap_up(event.prompt, runtime.config[StopGuardConfig])


async def check(runtime: Runtime, call: Call[Stop]) -> Reply | None:
    event, config = call.event, runtime.config[StopGuardConfig]
    if event.stop_hook_active or event.background_tasks or event.permission_mode == "plan":
        return None
    sentences = _own_sentences(event.last_assistant_message, config)
    if not config.patterns:
        if not patterns.compiled(_ANY).find_now(["\n".join(sentences)]):
            return None
        sentences = _without_good_reasons(sentences)
    for phrase in config.patterns or _phrases_for(event.last_assistant_message):
        if found := await patterns.find_configured(runtime, _KEY, phrase.pattern, sentences):
            break
    else:
        return None
    once = f"stop_guard:{event.prompt_id}"
    if once in await runtime.seen.items(event.session_id) or await _wrapping_up(runtime, event):
        return None
    await runtime.seen.add(event.session_id, "", [once] if event.prompt_id else [])
    reason = f"You wrote {quoted(found)}. {phrase.correction}"
    runtime.service(DecisionLog).add(call, "block", "stop_guard", phrase.pattern, reason)
    return Reply(decision=Decision("deny", f"{reason} [stop_guard]"))


def _phrases_for(message: str) -> list[Phrase]:
    sentences = split_clauses(message[-_END_CHARS:].replace("’", "'").replace("`", ""))
    has_evidence = any(
        _CHECKED.search(one) and _WITHOUT_THE_CHANGE.search(one) and not _IN_DOUBT.search(one)
        for one in sentences
    )
    return [one for one in phrases.PHRASES if not has_evidence or one.correction != phrases.OWN_IT]


def _own_sentences(message: str, config: StopGuardConfig) -> list[str]:
    """Those in which the model speaks for itself."""
    text = message.replace("’", "'").replace("**", "")
    if not config.skip_meta_context:
        return split_clauses(text[-_END_CHARS:])
    paragraphs = _QUOTED.sub(" ", _FENCED.sub("", text)[-_END_CHARS:]).split("\n\n")
    markers = config.meta_markers or phrases.META_MARKERS
    own = (paragraph for paragraph in paragraphs if not _holds_any(paragraph, markers))
    return split_clauses("\n".join(own))


def _without_good_reasons(sentences: list[str]) -> list[str]:
    befores = ["", *sentences]
    return [
        sentence
        for before, sentence in zip(befores, sentences, strict=False)
        if not _OWNED.search(sentence)
        and not ("?" in sentence and _GRAVE.search(before + sentence))
    ]


async def _wrapping_up(runtime: Runtime, event: Stop) -> bool:
    config = runtime.config[StopGuardConfig]
    if not config.skip_on_user_wrap_up:
        return False
    if (wraps_up := runtime.service(Prompts).wraps_up.get(event.session_id)) is not None:
        return wraps_up
    return _asks_to_wrap_up(await asyncio.to_thread(_last_prompt, event.transcript_path), config)


def _last_prompt(transcript: str) -> str:
    """For a session that began before this daemon did."""
    last, transcripts = "", known.of_transcript(transcript).transcripts
    with suppress(OSError, ValueError):
        tail = transcripts.entries(
            transcript, max(transcripts.size_of(transcript) - _TAIL_BYTES, 0)
        )
        for segment, _ in TranscriptReader().segments(tail):
            for prompt in (one for one in segment.utterances if one.role == "prompt"):
                last = prompt.text
    return last


def _asks_to_wrap_up(prompt: str, config: StopGuardConfig) -> bool:
    text = typed_text(prompt).replace("’", "'")
    markers = config.user_wrap_up_markers or phrases.WRAP_UP_MARKERS
    only_asks = text.endswith("?") and re.match(r"(?i)(?:did|is|was|why|does|are|what)\b", text)
    return (
        bool(only_asks)
        or text.strip(" .!").lower() in ("stop", "pause")
        or _holds_any(text, markers)
    )


def _holds_any(text: str, markers: Iterable[str]) -> bool:
    text = f"{text[:_END_CHARS]}\n{text[-_END_CHARS:]}".casefold()
    present = (one for one in map(str.casefold, markers) if one and one in text)
    return any(re.search(rf"(?<![a-z]){re.escape(one)}(?![a-z])", text) for one in present)


async def _start(runtime: Runtime) -> None:
    chosen = runtime.config[StopGuardConfig].patterns or phrases.PHRASES
    patterns.vet(runtime, _KEY, (_ANY, *(phrase.pattern for phrase in chosen)))


PARTS = Parts(hooks=[Hook(UserPromptSubmit, note_prompt), Hook(Stop, check)], start=_start)
