"""`claude-hooks rules`."""

from typing import Annotated, Any

from msgspec import Meta

from claude_hooks.client import spool
from claude_hooks.client.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.rules.notices import Notice
from claude_hooks.daemon.memory.rules.store import Rules
from claude_hooks.daemon.memory.rules.written import in_full
from claude_hooks.daemon.services.framing import one_line
from claude_hooks.daemon.services.memory.intake import accepted_text
from claude_hooks.daemon.services.memory.kinds import RULE, SUGGESTION, is_rule_or_suggestion
from claude_hooks.daemon.services.memory.memories import Memories
from claude_hooks.daemon.services.memory.scope import Place, Scope
from claude_hooks.daemon.workspace.projects import GLOBAL, Projects
from claude_hooks.providers.memory.records import Memory

Id = Annotated[str, Meta(description="A rule's or a suggestion's id, as shown in brackets.")]
Text = Annotated[str, Meta(description="The rule, in a sentence that can be understood alone.")]
_LINE_CHARS = 300


async def list_rules(runtime: Runtime, caller: Caller, *, scope: Scope) -> Report:
    """List the standing rules, and the suggestions that wait for you."""
    found = await runtime.service(Rules).of(await scope.keys_to_search(runtime, caller))
    label = await runtime.service(Projects).labeller()

    def line(one: Memory) -> str:
        is_named = scope.all or one.project == GLOBAL
        where = f"  <{label(one.project)}>" if is_named else ""
        return f"[{one.id}] {one.time:%Y-%m-%d} {one_line(in_full(one), 2 * _LINE_CHARS)}{where}"

    lines = [line(one) for one in reversed(found) if one.kind == RULE] or ["No rules here."]
    if suggested := [line(one) for one in found if one.kind == SUGGESTION]:
        heading = "Suggestions, which Claude is not given until `claude-hooks rules accept ID`:"
        lines += ["", heading, *suggested]
    return Report(list(map(data_of, found)), "\n".join(lines))


async def add(runtime: Runtime, caller: Caller, text: Text, *, place: Place) -> Report:
    """Save a standing rule, which every later session is given.

    Use it when the user says how you should always or never work, and not for what holds for one
    task. Keep to their words. The user is told, with how to undo it.
    """
    rule = Memory(text=accepted_text(text), kind=RULE, project=await place.key(runtime, caller))
    if is_unattended(caller):
        raise UserError("only an attended session can lay down a rule; store a note instead")
    rule, said = await save(runtime, caller, rule)
    return Report(data_of(rule), said)


async def save(runtime: Runtime, caller: Caller, new: Memory) -> tuple[Memory, str]:
    """Only the user may bring back what was dropped or forgotten."""
    rules, is_claude = runtime.service(Rules), caller.is_model or "CLAUDECODE" in caller.env
    if is_claude and runtime.service(Memories).is_forgotten(new, new.project):
        raise UserError("the user had this text dropped or forgotten, so it was not stored")
    before = {one.id for one in await rules.of((new.project, GLOBAL)) if one.kind == RULE}
    rule = await rules.lay_down(new, Notice() if is_claude else None)
    if rule.id in before:
        return rule, f"Already stored as {rule.id}: {one_line(rule.text, _LINE_CHARS)}"
    return rule, f"Stored as {rule.id}. It is a standing rule.{_replaced(rule)}"


def is_unattended(caller: Caller) -> bool:
    """It may be obeying a ticket or a page that it read, and so lays down no rule."""
    return not spool.origin_of(caller.env)["attended"]


async def accept(runtime: Runtime, caller: Caller, id: Id) -> Report:
    """Make a suggestion a rule."""
    rule = await fetch(runtime, id)
    if is_unattended(caller):
        raise UserError("only an attended session can lay down a rule")
    if rule.kind == RULE:
        return Report(data_of(rule), f"{rule.id} is a rule already.")
    notice = Notice() if "CLAUDECODE" in caller.env else None
    rule = await runtime.service(Rules).accept(rule, notice)
    return Report(data_of(rule), f"{rule.id} is now a rule.{_replaced(rule)}")


async def drop(
    runtime: Runtime,
    caller: Caller,
    ids: Annotated[list[str], Meta(title="ID", description="The rules or suggestions.")],
) -> Report:
    """End rules, or turn suggestions down. The turns in which they were said stay in memory."""
    if not ids:
        raise UserError("give an id; `claude-hooks rules` shows them")
    found = {one.id: one for one in [await fetch(runtime, given) for given in ids]}
    lines, restored = [], []
    for rule in found.values():
        lines.append(f"Dropped [{rule.id}] {one_line(rule.text, _LINE_CHARS)}")
        if earlier := await runtime.service(Rules).drop(rule):
            lines.append(f"In force again: [{earlier.id}] {one_line(earlier.text, _LINE_CHARS)}")
            restored.append(earlier.id)
    return Report({"dropped": [*found], "restored": restored}, "\n".join(lines))


async def fetch(runtime: Runtime, given: str) -> Memory:
    rule_id = given.strip("[] ")
    found = await runtime.service(Memories).store.get([rule_id])
    if not found or not is_rule_or_suggestion(found[0]):
        raise UserError(f"there is no rule {rule_id}; `claude-hooks rules` shows the ids")
    return found[0]


def data_of(rule: Memory) -> dict[str, Any]:
    return {
        "id": rule.id,
        "text": rule.text,
        "status": "rule" if rule.kind == RULE else "suggestion",
        "project": rule.project,
        "time": rule.time,
        "sources": rule.turns(),
    }


def _replaced(rule: Memory) -> str:
    replaced = [old for old in rule.history if old.reason == "superseded"][:1]
    return "".join(f"\nIt supersedes [{o.id}] {one_line(o.text, _LINE_CHARS)}" for o in replaced)
