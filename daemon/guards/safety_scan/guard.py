"""The guard itself."""

import time
from fnmatch import fnmatchcase

from claude_hooks.daemon.core.feature import Call, Parts
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.guards.safety_scan import SafetyScanConfig, deletes, git_options, rules
from claude_hooks.daemon.guards.safety_scan.deletes import FileJudge, Objection
from claude_hooks.daemon.guards.verdicts import Finding, guard, quoted
from claude_hooks.daemon.hosts.events import PreToolUse
from claude_hooks.daemon.workspace import patterns
from claude_hooks.daemon.workspace.shell.model import Script, ShellCommand
from claude_hooks.daemon.workspace.shell.reading import OutOfTimeError
from claude_hooks.daemon.workspace.shell.scripts import FINISHING_SECONDS, script_of, work_on

DOWNLOAD = "download-to-shell"
NAMES = sorted({DOWNLOAD, *deletes.NAMES, *(rule.name for rule in rules.ALL)})

_EXTRA, _DISABLED = "safety_scan.extra_patterns", "safety_scan.disabled_rules"
_ENOUGH = 5
_OF_THE_WORK_TREE = ("git.discard", "git.clean")


async def judge(runtime: Runtime, call: Call[PreToolUse]) -> list[Finding]:
    config, script, files = runtime.config[SafetyScanConfig], await script_of(call), FileJudge(call)

    def is_on(objection: Objection) -> bool:
        return not any(fnmatchcase(objection[1], glob) for glob in config.disabled_rules)

    def scan() -> list[Objection]:
        found: list[Objection] = []
        for command in script.commands:
            if time.monotonic() > call.deadline - FINISHING_SECONDS:
                raise OutOfTimeError
            found += filter(is_on, _objections(command, files))
            if len(found) >= _ENOUGH:
                break
        return found

    found = await work_on(call, scan) or list(filter(is_on, await files.ask_git(runtime)))
    found += filter(is_on, await _by_extra_patterns(runtime, script))
    caveat = "" if script.parsed else " (judged by its text, since it does not parse)"
    return [
        Finding("ask", "safety_scan", rule, f"{quoted(_shown(command))} {reason}{caveat}.")
        for command, rule, reason in found
    ]


def _objections(command: ShellCommand, files: FileJudge) -> list[Objection]:
    read = git_options.plain(command) if command.program == "git" else command
    found = [(command, rule.name, rule.reason) for rule in rules.RULES.against(read)]
    if any(rule in _OF_THE_WORK_TREE for _, rule, _ in found) and files.works_in_scratch(read):
        found = []
    if any(one.program in rules.DOWNLOADERS for one in command.executes):
        found.append((command, DOWNLOAD, "runs downloaded code that nobody has read"))
    return [*found, *filter(None, [files.examine(read)])]


def _shown(command: ShellCommand) -> str:
    downloads = [one.text for one in command.executes if one.program in rules.DOWNLOADERS]
    return " | ".join([*downloads[:1], command.text])


async def _by_extra_patterns(runtime: Runtime, script: Script) -> list[Objection]:
    found = []
    for extra in runtime.config[SafetyScanConfig].extra_patterns:
        by_text = {one.code: one for one in script.commands}
        if text := await patterns.find_configured(runtime, _EXTRA, extra.pattern, by_text):
            reason = f"is stopped by your pattern: {extra.reason.rstrip('.')}"
            found.append((by_text[text], extra.name, reason))
    return found


async def _start(runtime: Runtime) -> None:
    config = runtime.config[SafetyScanConfig]
    patterns.vet(runtime, _EXTRA, (extra.pattern for extra in config.extra_patterns))
    names = [*NAMES, *(extra.name for extra in config.extra_patterns)]
    unknown = [g for g in config.disabled_rules if not any(fnmatchcase(name, g) for name in names)]
    if unknown:
        message = f"{_DISABLED} names no rule by {', '.join(unknown)}"
        runtime.problems.report(_DISABLED, message, f"choose from {', '.join(NAMES)}")
    else:
        runtime.problems.clear(_DISABLED)


PARTS = Parts(hooks=[guard(judge)], start=_start)
