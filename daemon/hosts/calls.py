"""What the tool calls of one segment come to: its files, commands, tasks, plans and answers."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from msgspec import Struct

from claude_hooks.daemon.hosts.events import EDIT_TOOLS, SHELL_TOOLS
from claude_hooks.daemon.hosts.instructions import is_instruction_file
from claude_hooks.daemon.hosts.records import (
    REFUSED,
    WORDS_AT_REFUSAL,
    Block,
    Record,
    strings_in,
    text_in,
)
from claude_hooks.daemon.hosts.segment import (
    Reach,
    Refusal,
    Repair,
    Segment,
    Setback,
    Task,
    Utterance,
)
from claude_hooks.providers.lazy_regex import lazy_regex

AGENT_TOOLS = ("Agent", "Task")
MOST_REPAIRS = 5

_NEVER_RAN = ("<tool_use_error>", REFUSED, "Permission to use", "PreToolUse:")
_CLAUDE_CODES_WORDS = "The user wants to clarify"
_MOST_FOLLOWING = 10
_MOST_REFUSALS_WATCHED = 5
_MOST_FAILURES_WATCHED = 5
_COMPARED_WORDS = 20
_LONGEST_PATH = 1000
_TRIMMINGS = lazy_regex(r"^cd \S+ && | 2>&1| \| (?:tail|head|tee)\b.*| --?[A-Za-z][\w-]*(?!\S)")
# What runs a program in another environment, or with other rights.
LAUNCHER = (
    r"""(?:\w+=(?:"[^"]*"|'[^']*'|\S*) |(?:env|sudo|timeout \S+|time|npx|bunx|\S*python[\d.]* -m"""
    r"|(?:uv|poetry|pipenv|hatch|pdm) run|(?:pnpm|bundle|npm) exec) ){0,8}+"
)
_LAUNCHER = lazy_regex(LAUNCHER)
_CHAINING = lazy_regex(r" && |; ")
_MOST_CHAINED = 4
_VARIABLE = lazy_regex(r"\b[A-Z][A-Z0-9_]{3,60}\b(?!=[^\s'\"])")
_APPROVED_PLAN = lazy_regex(r"## Approved Plan[^\n]*\n")
_AFTER_ANSWER = lazy_regex(r'"(?: user notes:| selected preview:|\. (?:You can|Read the)|\.?$)')
# Where a search, a diff or `head` says which file its lines are from.
_NAMED_IN_OUTPUT = lazy_regex(
    r"(?m)^(?:\+\+\+ b/|--- a/|==> )(.{1,300}?)(?: <==)?$"
    r"|^((?:[A-Z]:)?[^:\s][^:\n]{0,200}?[/\\][^:\n]{1,100}):"
)


class _Call(Struct):
    tool: str
    arguments: dict[str, Any]
    cwd: str
    subject: str  # the command or the file, if it has one


class _Failure(Struct, eq=False):
    command: str
    essence: str
    output: str
    edits_before: int
    edits_before_first: int  # of the same command's failures
    setback: Setback
    edited: set[str] = set()  # those of its setback


class Calls:
    """Is told each call and result in order, and fills in `segment` and `reach`."""

    def __init__(self, segment: Segment, reach: Reach) -> None:
        self._segment, self._reach = segment, reach
        self._unanswered: dict[str, _Call] = {}
        self._failures: dict[str, dict[str, _Failure]] = {}  # by their openings, then commands
        self._first_edits: dict[str, int] = {}  # by file, its place in `segment.edited`
        self._watched: deque[_Failure] = deque(maxlen=_MOST_FAILURES_WATCHED)

    def add_call(self, block: Block, cwd: str) -> None:
        arguments = block.input if isinstance(block.input, dict) else {}
        call = _Call(block.name, arguments, cwd, _subject_of(block.name, arguments))
        self._unanswered[block.id] = call
        if call.tool in AGENT_TOOLS or arguments.get("run_in_background"):
            self._segment.background_calls.append(block.id)
        if call.tool == "SubagentHandback" and isinstance(arguments.get("message"), str):
            self._segment.utterances.append(Utterance("handback", "model", arguments["message"]))
        self._segment.tasks += _task_changes(call)

    def add_result(self, result: Block, record: Record) -> None:
        if not (call := self._unanswered.pop(result.tool_use_id, None)):
            return
        output = text_in(result.content)
        if not result.is_error:
            self._note_reach(call, output)
            self._add_success(call, output)
            decision = record.permission_decision
            if decision and decision.source.startswith("user") and call.tool in SHELL_TOOLS:
                self._segment.approved.append(call.subject)
        elif record.tool_denial_kind == "cut short":
            self._add_unended(call, output)
        elif output.startswith(REFUSED):
            self._add_refusal(call, output)
        elif not record.tool_denial_kind and not output.startswith(_NEVER_RAN):
            self._note_reach(call, output)
            if call.tool in SHELL_TOOLS and call.subject:
                self._add_failure(call.subject, output)

    def labelled_outputs(self, record: Record) -> Iterator[str]:
        """What `printenv DB_PASSWORD` prints has its label in the command."""
        for result in record.message.blocks:
            call = self._unanswered.get(result.tool_use_id)
            words = text_in(result.content)[:_LONGEST_PATH].split()
            if call and call.tool in SHELL_TOOLS and len(words) == 1 and not result.is_error:
                for name in _VARIABLE.findall(call.subject[:_LONGEST_PATH]):
                    yield f"{name}={words[0]}"

    def finish(self) -> None:
        """A command with no result may be running. An edit with none was not made."""
        for call in self._unanswered.values():
            self._add_unended(call, "")

    def _add_unended(self, call: _Call, output: str) -> None:
        self._note_reach(call, output)
        if call.tool in SHELL_TOOLS and call.subject:
            self._segment.commands.append(call.subject)

    def _note_reach(self, call: _Call, output: str) -> None:
        reach = self._reach
        reach.tools.add(call.tool)
        if call.tool in SHELL_TOOLS:
            reach.commands.append((call.tool, call.subject, call.cwd))
        elif call.subject:
            reach.paths.add((call.subject, call.cwd))
        elif call.tool == "Grep":  # whose pattern is no path
            names = strings_in([call.arguments.get("path"), call.arguments.get("glob")])
            reach.paths.update((name, call.cwd) for name in names)
        else:
            texts = (one for one in strings_in(call.arguments) if len(one) < _LONGEST_PATH)
            reach.paths.update((one.removeprefix("file://"), call.cwd) for one in texts)
        if call.tool in (*SHELL_TOOLS, "Grep"):
            found = _NAMED_IN_OUTPUT.findall(output)
            reach.paths.update((header or line, call.cwd) for header, line in found)
        if call.tool == "Grep":
            lines = (line for line in output.split("\n") if ":" not in line[2:])
            reach.paths.update((line[:_LONGEST_PATH], call.cwd) for line in lines)

    def _add_success(self, call: _Call, output: str) -> None:
        segment, is_edit = self._segment, call.tool in EDIT_TOOLS
        if call.tool == "TaskCreate" and (number := re.search(r"#(\w+)", output)):
            segment.tasks.append(Task(number[1], str(call.arguments.get("subject", "")), "pending"))
        elif call.tool == "ExitPlanMode":
            # The result has it as the user may have edited it.
            plan = "".join(_APPROVED_PLAN.split(output, 1)[1:]) or _plan_of(call)
            segment.utterances.append(Utterance("plan", "model", plan))
        elif call.tool == "AskUserQuestion":
            segment.utterances += _questions_and_answers(call, output)
        elif call.tool == "Read" and call.subject:
            segment.read.append(call.subject)
        elif call.subject:
            if is_edit:
                self._first_edits.setdefault(call.subject, len(segment.edited))
            (segment.edited if is_edit else segment.commands).append(call.subject)
            if is_edit and (lines := _new_lines(call.arguments)):
                segment.written[call.subject] = max(lines, key=len)
                if is_instruction_file(call.subject):
                    segment.utterances.append(Utterance("instruction", "model", "\n".join(lines)))
            for refusal in segment.refusals[-_MOST_REFUSALS_WATCHED:]:
                has_room = len(refusal.followed_by) < _MOST_FOLLOWING
                if refusal.is_edit == is_edit and (has_room or call.subject == refusal.subject):
                    refusal.followed_by.append(call.subject)
            if self._failures and not is_edit:
                for passed in essences(call.subject):
                    self._mend(call.subject, passed, output)
            for failure in self._watched:
                self._follow(failure, call, output)

    def _add_refusal(self, call: _Call, output: str) -> None:
        segment = self._segment
        if call.tool == "ExitPlanMode":
            segment.utterances.append(Utterance("rejected plan", "model", _plan_of(call)))
        elif call.subject and call.tool != "Read":
            segment.refusals.append(Refusal(call.subject, call.tool in EDIT_TOOLS))
        words = output.partition(WORDS_AT_REFUSAL)[2].partition("\n\nNote: The user's")[0]
        if words and not words.startswith(_CLAUDE_CODES_WORDS):
            segment.utterances.append(Utterance("refusal", "typed", words))

    def _add_failure(self, command: str, output: str) -> None:
        segment = self._segment
        segment.commands.append(command)
        segment.utterances.append(Utterance("error", "tool", output))
        segment.failing[command] = output
        essential, edits = essence(command), len(segment.edited)
        alike = self._failures.setdefault(_opening(essential), {})
        edits_before_first = next((one.edits_before_first for one in alike.values()), edits)
        setback = Setback(command, output)
        failure = _Failure(command, essential, output, edits, edits_before_first, setback)
        # What was tried since it last failed has not helped.
        for earlier in [one for one in self._watched if alike.get(one.command) is one]:
            self._watched.remove(earlier)
        alike.pop(command, None)
        alike[command] = failure
        self._watched.append(failure)
        segment.setbacks = [one.setback for one in self._watched]

    def _follow(self, failure: _Failure, success: _Call, output: str) -> None:
        setback = failure.setback
        if setback.passed_as:
            return
        if success.tool not in EDIT_TOOLS:
            has_room = len(setback.followed_by) < _MOST_FOLLOWING
            is_new = success.subject not in setback.followed_by
            if has_room and is_new and not _hides(success.subject, output, failure):
                setback.followed_by.append(success.subject)
                if not setback.edited:
                    setback.unedited += 1
        elif success.subject not in failure.edited:
            failure.edited.add(success.subject)
            was_written = self._first_edits[success.subject] < failure.edits_before_first
            setback.in_own_edits = was_written and (setback.in_own_edits or not setback.edited)
            setback.edited.append(success.subject)

    def _mend(self, command: str, passed: str, output: str) -> None:
        """A command that passes mends those that `passed`, one of its essences, begins with."""
        segment, words = self._segment, passed.split()[:_COMPARED_WORDS]
        mended: list[_Failure] = []
        for count in range(1, len(words) + 1):
            alike = self._failures.get(" ".join(words[:count]), {})
            for failure in [one for one in alike.values() if passed.startswith(one.essence)]:
                if not _hides(command, output, failure):
                    failure.setback.passed_as = command
                    del alike[failure.command], segment.failing[failure.command]
                    segment.recovered = True
                    mended.append(failure)
        repaired = [one for one in mended if one.edits_before < len(segment.edited)]
        for failure in repaired[-MOST_REPAIRS:]:  # each costs a pass over the edits
            files = list(dict.fromkeys(segment.edited[failure.edits_before :]))
            segment.repairs.append(Repair(failure.command, failure.output, files))


def essence(command: str) -> str:
    """Without what tends to change when a command is tried again. It ends in a space."""
    return " ".join([*(unlaunched(_TRIMMINGS.sub("", command)).split() or [command]), ""])


def essences(command: str) -> list[str]:
    """Its own, and those of what follows each `&&` or `;`, as in `uv sync && pytest`."""
    starts = [found.end() for found in islice(_CHAINING.finditer(command), _MOST_CHAINED)]
    return [essence(command[start:]) for start in (0, *starts)]


def unlaunched(command: str) -> str:
    """`pytest`, for `CI=1 uv run pytest`."""
    return _LAUNCHER.sub("", command, count=1)


def _hides(command: str, output: str, failure: _Failure) -> bool:
    """Piped into `tail`, a command passes whatever happens, so its output must differ too."""
    return "|" in command and failure.output.rstrip().rpartition("\n")[2] in output


def _opening(command: str) -> str:
    return " ".join(command.split()[:_COMPARED_WORDS])


def _subject_of(tool: str, arguments: dict[str, Any]) -> str:
    subject = None
    if tool in SHELL_TOOLS:
        subject = arguments.get("command")
    elif tool in EDIT_TOOLS or tool == "Read":
        subject = arguments.get("file_path") or arguments.get("notebook_path")
    return subject if isinstance(subject, str) else ""


def _new_lines(arguments: dict[str, Any]) -> list[str]:
    old = {line.strip() for line in str(arguments.get("old_string") or "").split("\n")}
    new = str(arguments.get("new_string") or arguments.get("content") or "")
    lines = (line.strip() for line in new.split("\n") if len(line) < _LONGEST_PATH)
    return [line for line in lines if line and line not in old]


def _plan_of(call: _Call) -> str:
    return str(call.arguments.get("plan") or "")


def _questions_and_answers(call: _Call, output: str) -> list[Utterance]:
    """The result gives them as "QUESTION"="ANSWER", with no quote in either escaped."""
    asked = call.arguments.get("questions")
    questions = [one for one in asked if isinstance(one, dict)] if isinstance(asked, list) else []
    openings = [f'"{one.get("question")}"="' for one in questions]
    utterances = []
    for question, opening in zip(questions, openings, strict=True):
        rest = output.partition(opening)[2]
        for other in openings:
            rest = rest.partition(f", {other}")[0]
        if answer := _AFTER_ANSWER.split(rest, 1)[0]:
            unchosen = answer
            for offered in sorted(strings_in(question.get("options")), key=len, reverse=True):
                unchosen = unchosen.replace(offered, "")
            utterances.append(Utterance("question", "model", str(question.get("question"))))
            utterances.append(
                Utterance("answer", "typed" if unchosen.strip(", ") else "chosen", answer)
            )
    return utterances


def _task_changes(call: _Call) -> list[Task]:
    arguments = call.arguments
    if call.tool == "TaskUpdate":
        return [Task(*(str(arguments.get(name) or "") for name in ("taskId", "subject", "status")))]
    if call.tool != "TodoWrite" or not isinstance(todos := arguments.get("todos"), list):
        return []
    listed = enumerate(one for one in todos if isinstance(one, dict))
    return [
        Task("*"),
        *(Task(str(n), str(t.get("content", "")), str(t.get("status", ""))) for n, t in listed),
    ]
