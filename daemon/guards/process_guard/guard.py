"""The guard itself."""

import re

from claude_hooks.daemon.core.feature import Call, Parts
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.guards.process_guard.polling import endless_waits
from claude_hooks.daemon.guards.process_guard.self_match import self_matches
from claude_hooks.daemon.guards.verdicts import Finding, guard
from claude_hooks.daemon.hosts.events import PreToolUse
from claude_hooks.daemon.workspace.shell.model import Script
from claude_hooks.daemon.workspace.shell.scripts import script_of, work_on
from claude_hooks.providers.lazy_regex import lazy_regex

_OPT_OUT = lazy_regex(r"process-guard:\s*allow", re.IGNORECASE)
_ADVICE = " If it is meant, add the comment `# process-guard: allow`."


async def judge(_: Runtime, call: Call[PreToolUse]) -> list[Finding]:
    script = await script_of(call)
    return await work_on(call, lambda: _findings(script, call))


def _findings(script: Script, call: Call[PreToolUse]) -> list[Finding]:
    if any(map(_OPT_OUT.search, script.comments)):
        return []
    found = [("self-match", reason) for reason in self_matches(script, call.env)]
    found += [("endless-wait", reason) for reason in endless_waits(script)]
    # What was only guessed from the text is not enough to deny on.
    return [
        Finding("deny" if script.parsed else "ask", "process_guard", rule, reason + _ADVICE)
        for rule, reason in found[:1]
    ]


PARTS = Parts(hooks=[guard(judge)])
