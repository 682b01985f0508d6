"""What the guards of tool calls share: their findings, and the hook that delivers them."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from msgspec import Struct

from claude_hooks.client.common.redact import redact_within
from claude_hooks.daemon.core.feature import Call, Hook, Parts
from claude_hooks.daemon.core.merge import Item, Order, Reply, Section
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.guards.decision_log import DecisionLog
from claude_hooks.daemon.hosts import known
from claude_hooks.daemon.hosts.decoding import storable
from claude_hooks.daemon.hosts.events import SHELL_TOOLS, PreToolUse
from claude_hooks.daemon.hosts.replies import Decision
from claude_hooks.daemon.workspace.shell.model import TooLargeError

PART = "guards"
SHELLS = "|".join(SHELL_TOOLS)

_MOST_SHOWN = 5


class Finding(Struct, frozen=True):
    verdict: Literal["deny", "ask", "warn"]
    guard: str
    rule: str
    reason: str

    def __str__(self) -> str:
        return f"{self.reason} [{self.guard}: {self.rule}]"


Judge = Callable[[Runtime, Call[PreToolUse]], Awaitable[Sequence[Finding]]]
"""Changes nothing, so that it can be asked about a call that will never be made."""


class Guard(Hook, frozen=True, kw_only=True):
    judge: Judge


def guard(judge: Judge, matcher: str = SHELLS) -> Guard:
    async def within_limits(runtime: Runtime, call: Call[PreToolUse]) -> Sequence[Finding]:
        try:
            return await judge(runtime, call)
        except TooLargeError as error:
            return [Finding("ask", PART, "limits", f"The command was not checked: {error}.")]

    async def check(runtime: Runtime, call: Call[PreToolUse]) -> Reply | None:
        findings = await within_limits(runtime, call)
        return deliver(runtime, call, findings) if findings else None

    return Guard(PreToolUse, check, matcher, guards=True, judge=within_limits)


async def findings_of(runtime: Runtime, parts: Parts, call: Call[PreToolUse]) -> list[Finding]:
    guards = (hook for hook in parts.hooks if isinstance(hook, Guard) and hook.handles(call.event))
    return [finding for one in guards for finding in await one.judge(runtime, call)]


def deliver(runtime: Runtime, call: Call[PreToolUse], findings: Sequence[Finding]) -> Reply:
    """Logs them too."""
    findings = list(dict.fromkeys(findings))[:_MOST_SHOWN]
    for one in findings:
        is_denied = one.verdict == "ask" and not known.named(call.host).can_ask
        verdict = "deny" if is_denied else one.verdict
        runtime.service(DecisionLog).add(call, verdict, one.guard, one.rule, one.reason)
    said = {
        verdict: "\n".join(str(one) for one in findings if one.verdict == verdict)
        for verdict in ("deny", "ask", "warn")
    }
    decision = Decision("deny" if said["deny"] else "ask", said["deny"] or said["ask"])
    sections = [Section(Order.PROBLEMS, [Item(said["warn"])])] if said["warn"] else []
    return Reply(sections, said["warn"], decision if decision.reason else None)


def quoted(text: str, limit: int = 160) -> str:
    """Part of a call, fit to be shown and logged."""
    shown = " ".join(storable(redact_within(text, limit)).split())
    return f"`{''.join(filter(str.isprintable, shown))}`"
