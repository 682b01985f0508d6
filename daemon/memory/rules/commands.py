"""`claude-hooks rules`."""

from typing import Annotated, Any

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.classifiers.kinds import RULE, SUGGESTION, is_rule_or_suggestion
from claude_hooks.daemon.memory.rules import attendance, versions
from claude_hooks.daemon.memory.rules.instruction_files import in_full
from claude_hooks.daemon.memory.rules.store import Rules
from claude_hooks.daemon.memory.store.intake import accepted_text
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.scope import Place, Scope
from claude_hooks.daemon.memory.store.short_ids import whole_id
from claude_hooks.daemon.memory.store.team_files import TeamFiles
from claude_hooks.daemon.memory.text.presentation import byline, day_of
from claude_hooks.daemon.workspace.projects import GLOBAL, Projects
from claude_hooks.providers.memory.records import Memory

Id = Annotated[str, Meta(description="A rule's or a suggestion's id, as shown in brackets.")]
Text = Annotated[str, Meta(description="The rule, in a sentence that can be understood alone.")]
_LINE_CHARS = 300


async def list_rules(runtime: Runtime, caller: Caller, *, scope: Scope) -> Report:
    """List the standing rules, and the suggestions that wait for you."""
    keys, rules = await scope.keys_to_search(runtime, caller), runtime.service(Rules)
    found, shared = await rules.of(keys), await rules.of_others(keys)
    label = await runtime.service(Projects).labeller()

    def line(one: Memory) -> str:
        is_named = scope.all or one.project == GLOBAL
        where = f"  <{label(one.project)}>" if is_named else ""
        head = f"[{one.id}] {day_of(one)}{byline(one.author)}"
        return f"{head} {one_line(in_full(one), 2 * _LINE_CHARS)}{where}"

    lines = [line(one) for one in reversed(found) if one.kind == RULE]
    lines = lines or ["No rules of your own here." if shared else "No rules here."]
    if shared:
        heading = "Your teammates' rules. Where they disagree with yours, yours hold:"
        lines += ["", heading, *map(line, reversed(shared))]
    if suggested := [line(one) for one in found if one.kind == SUGGESTION]:
        heading = "Suggestions, which Claude is not given until `claude-hooks rules accept ID`:"
        lines += ["", heading, *suggested]
    return Report(list(map(data_of, found + shared)), "\n".join(lines))


async def add(runtime: Runtime, caller: Caller, text: Text, *, place: Place) -> Report:
    """Save a standing rule, which every later session is given.

    Use it when the user says how you should always or never work, and not for what holds for one
    task. Keep to their words. The user is told, with how to undo it.
    """
    rule = Memory(text=accepted_text(text), kind=RULE, project=await place.key(runtime, caller))
    rule, said = await save(runtime, caller, rule)
    return Report(data_of(rule), said)


async def save(runtime: Runtime, caller: Caller, new: Memory) -> tuple[Memory, str]:
    """Only the user may bring back what was dropped or forgotten."""
    rules, memories = runtime.service(Rules), runtime.service(Memories)
    async with attendance.command(runtime, caller, is_on_rules=True):
        if attendance.is_claude(caller) and memories.is_forgotten(new, new.project):
            raise UserError("the user had this text dropped or forgotten, so it was not stored")
        before = await attendance.in_force(runtime)
        rule = await rules.lay_down(new, None)
    if rule.id in before:
        return rule, f"Already stored as {rule.id}: {one_line(rule.text, _LINE_CHARS)}"
    if rule.kind == SUGGESTION:
        waiting = f"so it waits for the user's `claude-hooks rules accept {rule.id}`"
        return rule, f"Stored as {rule.id}. It reads like a rule, {waiting}."
    return rule, f"Stored as {rule.id}. It is a standing rule.{_replaced(rule)}"


async def accept(runtime: Runtime, caller: Caller, id: Id) -> Report:
    """Make a suggestion a rule."""
    rule = await fetch(runtime, id)
    if rule.kind == RULE:
        return Report(data_of(rule), f"{rule.id} is a rule already.")
    if rule.author:
        raise UserError(f"{rule.id} is by {rule.author}; use `claude-hooks rules add TEXT`")
    async with attendance.command(runtime, caller, is_on_rules=True):
        rule = await runtime.service(Rules).accept(rule, None)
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
        async with attendance.command(runtime, caller, is_on_rules=True):
            earlier = await runtime.service(Rules).drop(rule)
        if rule.author:
            lines.append(f"That is for you alone. {rule.author} and the others keep it.")
        for path in await runtime.service(TeamFiles).holding(rule):
            lines.append(f"{path} still has it: claude-hooks memory unshare {rule.id}")
        if earlier:
            lines.append(f"In force again: [{earlier.id}] {one_line(earlier.text, _LINE_CHARS)}")
            restored.append(earlier.id)
    return Report({"dropped": [*found], "restored": restored}, "\n".join(lines))


async def fetch(runtime: Runtime, given: str) -> Memory:
    rule_id = await whole_id(runtime, given)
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
        "author": rule.author,
    }


def _replaced(rule: Memory) -> str:
    replaced = versions.replaced_by(rule)[:1]
    return "".join(f"\nIt supersedes [{o.id}] {one_line(o.text, _LINE_CHARS)}" for o in replaced)
