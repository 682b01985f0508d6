"""Telling the user of each new or changed rule, once, with how to undo it."""

import json
from typing import Literal, NamedTuple

from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.framing import counted, one_line
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event, SessionStart, Stop
from claude_hooks.daemon.memory.classifiers.kinds import RULE
from claude_hooks.daemon.memory.rules import versions
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.team_files import TeamFiles
from claude_hooks.daemon.workspace.projects import GLOBAL, Projects
from claude_hooks.providers.memory.records import Memory

Change = Literal["new", "synced", "reworded", "pinned", "unpinned", "ended"]

_SHOWN_CHARS = 160
_MOST_LINES = 6  # of changes that came from no turn
_LISTING = "claude-hooks rules --all"


class Notice(NamedTuple):
    session: str = ""  # in which it was said, if that is known
    imported: bool = False
    change: Change = "new"


class Notices:
    """They are kept on disk, and mirrored here so that a hook with none to give reads nothing."""

    def __init__(self, runtime: Runtime) -> None:
        self._database = runtime.database
        self.untold: dict[str, Notice] = {}  # by the rule's id
        self.last_words: dict[str, str] = {}  # of ended rules; never on disk, as they may be secret

    async def load(self) -> None:
        rows = await self._database.query("SELECT id, session, imported, change FROM untold_rules")
        self.untold = {row[0]: Notice(row[1], bool(row[2]), row[3]) for row in rows}

    async def prepare(self, rule_id: str, notice: Notice) -> None:
        """Before the rule is stored, so that no crash leaves one untold. Then call `load`."""
        query = "REPLACE INTO untold_rules VALUES (?, ?, ?, ?)"
        await self._database.query(query, rule_id, *notice)

    async def mark_told(self, ids: list[str]) -> None:
        self.untold = {rule: one for rule, one in self.untold.items() if rule not in ids}
        self.last_words = {rule: one for rule, one in self.last_words.items() if rule not in ids}
        query = "DELETE FROM untold_rules WHERE id IN (SELECT value FROM json_each(?))"
        await self._database.query(query, json.dumps(ids))


async def announce(runtime: Runtime, call: Call[Event]) -> Reply | None:
    """Another session tells only when the user turns to it: the rule's own may have ended."""
    notices, event = runtime.service(Notices), call.event
    if isinstance(event, SessionStart):  # a teammate's rule may be arriving with it
        project = await runtime.service(Memories).project(call.cwd, call.start_folder, call.env)
        await runtime.service(TeamFiles).catch_up(project, call)
    due = {
        rule: notice
        for rule, notice in notices.untold.items()
        if not isinstance(event, Stop) or notice.session in ("", event.session_id)
    }
    if not due or not call.attended:
        return None
    lines = await _lines(runtime, due)
    if not lines:
        await notices.mark_told([*due])
        return None
    return Reply(notice="\n".join(lines), on_delivered=lambda _: notices.mark_told([*due]))


async def _lines(runtime: Runtime, due: dict[str, Notice]) -> list[str]:
    found = await runtime.service(Memories).store.get([*due])
    rules = {one.id: one for one in found if one.kind == RULE}
    said, others, imported = [], [], 0
    for rule_id, notice in due.items():
        if rule_id not in rules:
            others += [_ended(runtime, rule_id)] if notice.change == "ended" else []
        elif notice.imported:
            imported += 1
        elif notice.session:
            said.append(await _line(runtime, rules[rule_id], notice.change))
        else:
            others.append(await _line(runtime, rules[rule_id], notice.change))
    if len(others) > _MOST_LINES:
        more = counted(len(others) - _MOST_LINES + 1, "more rule")
        others[_MOST_LINES - 1 :] = [f"{more} came, changed or ended. To see yours: {_LISTING}"]
    if imported:
        gave = counted(imported, "rule")
        others.append(f"your imported sessions gave {gave}. To see or drop them: {_LISTING}")
    return [f"claude-hooks: {line}" for line in (*said, *others)]


async def _line(runtime: Runtime, rule: Memory, change: Change) -> str:
    which = f"for {await _name_of(runtime, rule.project)}: {_quoted(rule.text)}"
    if change in ("pinned", "unpinned"):
        undoing = "memory unpin" if rule.pinned else "memory pin"
        return f"Claude {change} a rule {which}. To undo that: claude-hooks {undoing} {rule.id}"
    if change == "reworded":
        earlier = "".join(f", from {_quoted(old.text)}" for old in rule.history[:1])
        undoing = f"claude-hooks rules edit {rule.id} TEXT"
        return f"Claude reworded a rule {which}{earlier}. To undo that: {undoing}"
    if rule.author:
        turning_down = f"To turn it down for yourself: claude-hooks rules drop {rule.id}"
        return f"rule shared by {rule.author} {which}. {turning_down}"
    said = f"rule from another machine {which}" if change == "synced" else f"new rule {which}"
    for old in versions.replaced_by(rule)[:1]:
        said += f", in place of {_quoted(old.text)}"
    for rival in await runtime.service(Memories).store.get(versions.rivals_of(rule)):
        said += f". It may disagree with [{rival.id}] {_quoted(rival.text)}; the newer comes first"
    return f"{said}. To undo that: claude-hooks rules drop {rule.id}"


def _ended(runtime: Runtime, rule_id: str) -> str:
    words = runtime.service(Notices).last_words.get(rule_id)
    which = _quoted(words) if words else rule_id
    return f"Claude ended the rule {which}. To have it again: claude-hooks rules add TEXT"


async def _name_of(runtime: Runtime, key: str) -> str:
    """One without a remote goes by its folder."""
    if key == GLOBAL:
        return "every project"
    projects = runtime.service(Projects)
    key = (await projects.named(key)).key
    return (await projects.named(key, (await projects.known()).get(key, ""))).name or key


def _quoted(text: str) -> str:
    return f'"{one_line(text, _SHOWN_CHARS)}"'
