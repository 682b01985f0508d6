"""`memory forget`: from its arguments to a selection, and from the plan to a report."""

import re
from collections import Counter
from typing import Annotated, Any

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.core.kept_text import Piece, RemainingCopy, Store
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.explicit_search import search_everywhere
from claude_hooks.daemon.memory.backends.fanout import Fanout
from claude_hooks.daemon.memory.classifiers.kinds import is_rule_or_suggestion
from claude_hooks.daemon.memory.commands.lookup import fetch_for, line, project_labels
from claude_hooks.daemon.memory.erasure import carry_out
from claude_hooks.daemon.memory.erasure.stores import BACKUPS, MEMORIES, entity_name, versions_of
from claude_hooks.daemon.memory.rules import attendance
from claude_hooks.daemon.memory.rules.notices import Notices
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.pieces import TEXT_PREFIX, after
from claude_hooks.daemon.memory.store.scope import Scope
from claude_hooks.daemon.memory.store.short_ids import bare_id, whole_id
from claude_hooks.daemon.memory.text.presentation import counted
from claude_hooks.daemon.turns.forgetting.erasure import ErasurePlan
from claude_hooks.daemon.turns.forgetting.selection import (
    Criteria,
    Selection,
    memory_name,
    words_of,
)
from claude_hooks.daemon.turns.log import TurnLog
from claude_hooks.daemon.workspace.projects import Projects
from claude_hooks.providers.memory.records import Filter, Memory

_SHOWN_FOR_EACH_STORE, _SOUGHT_ELSEWHERE = 20, 200
_EXCERPT_CHARS = 160


async def forget(
    runtime: Runtime,
    caller: Caller,
    ids: Annotated[list[str], Meta(title="ID", description="The memories to erase.")] = [],
    *,
    query: Annotated[
        str | None, Meta(title="WORDS", description="Everything that holds all of these words.")
    ] = None,
    session: Annotated[str | None, Meta(title="ID", description="All from this session.")] = None,
    yes: Annotated[
        bool, Meta(description="Erase what a query, session, project or short id selects.")
    ] = False,
    dry_run: Annotated[bool, Meta(description="Only list what would go.")] = False,
    scope: Scope,
) -> Report:
    """Erase memories and all that was made from them, by id, query, session or project.

    Use it only when the user asks.
    """
    whole = bool(scope.project or scope.global_ or scope.all)
    if ids and (query is not None or session is not None):
        raise UserError("give ids, or --query or --session, not both")
    if not (ids or whole or query or session) or "" in (query and query.strip(), session):
        raise UserError("say what to forget: ids, --query, --session, --project, --global or --all")
    await carry_out.settle_capture(runtime, open_turns=bool(query))
    projects, given = None, list(map(bare_id, ids))
    ids = [await whole_id(runtime, one) for one in given]
    is_exact = bool(ids) and ids == given  # a slip in a short id may well name another memory
    if caller.is_model and ids and not is_exact:
        raise UserError(f"to forget, give whole ids: {', '.join(ids)}")
    if ids:
        selection = await _by_id(runtime, caller, ids)
    else:
        if whole:
            projects = await scope.keys(runtime, caller)
        elif not session:
            projects = await scope.keys_to_search(runtime, caller)
        selection = await _by_search(runtime, projects, query or "", session)
    ended: list[Memory] = []
    if (is_exact or yes) and not dry_run:
        plan, copies, ended = await _erase(runtime, caller, selection)
    else:
        plan = await carry_out.preview(runtime, selection)
        if _shown(plan):
            return await _preview(runtime, caller, plan, dry_run=dry_run)
        copies = plan.unread
    if _shown(plan):
        said = f"Forgot {_amount(plan)}."
    elif projects:
        named = " or ".join(map(await runtime.service(Projects).labeller(), projects))
        said = f"No memory matches in {named}; --all covers every project."
    else:
        said = "No memory matches."
    data: dict[str, Any] = {
        "forgotten": carry_out.memory_ids(plan),
        "counts": _counts(plan),
        "copies": copies,
    }
    data["rules"] = [rule.id for rule in ended]
    rules = [f"  [{rule.id}] {one_line(rule.text, _EXCERPT_CHARS)}" for rule in ended]
    lines = [said, *(["Among them, these rules:"] if ended else []), *rules]
    lines += _copy_lines("Copies that could not be erased:", copies)
    return Report(data, "\n".join(lines))


async def _erase(
    runtime: Runtime, caller: Caller, selection: Selection
) -> tuple[ErasurePlan, list[RemainingCopy], list[Memory]]:
    """Also returns the rules that went."""
    rules = await attendance.in_force(runtime)
    is_on_rules = attendance.is_unattended(caller) and not rules.keys().isdisjoint(
        carry_out.memory_ids(await carry_out.preview(runtime, selection))
    )
    async with attendance.command(runtime, caller, is_on_rules=is_on_rules):
        plan, copies = await carry_out.erase(runtime, selection, caller.env)
    runtime.service(Notices).last_words.clear()  # no later notice may repeat what was forgotten
    ended = [rules[one] for one in carry_out.memory_ids(plan) if one in rules]
    for rule in ended:
        holders = await runtime.service(Memories).store.citing([rule.text])
        named = {copy.where for copy in copies}
        places = (f"memory {one.id}" for one in holders)
        copies += [
            RemainingCopy(one, f"it has the words of {rule.id}")
            for one in places
            if one not in named
        ]
    return plan, copies, ended


async def _by_id(runtime: Runtime, caller: Caller, ids: list[str]) -> Selection:
    names = set()
    for one in dict.fromkeys(ids):
        names.add(memory_name(one))
        try:
            holder = await fetch_for(runtime, caller, one)
        except UserError:
            if caller.is_model or not await _is_kept_elsewhere(runtime, one):
                raise
        else:
            if holder.id == one and holder.type == "entity":
                names.add(entity_name(holder.graph.get("entity", ""), holder.project))
            if is_rule_or_suggestion(holder):
                names.update(_turns_that_said(holder, one))
    return Selection(names=frozenset(names))


def _turns_that_said(rule: Memory, version_id: str) -> list[str]:
    """They hold its words. Its piece does not take them along, since a drop erases only that."""
    chosen = [old for old in rule.history if version_id in (rule.id, old.id)]
    turns = [turn for old in chosen for turn in old.as_memory(rule.project).turns()]
    return turns + (rule.turns() if version_id == rule.id else [])


async def _is_kept_elsewhere(runtime: Runtime, memory_id: str) -> bool:
    """One that was pruned, or undone by a restore, may still be in a backup, or its turn kept."""
    plan = await carry_out.preview(runtime, Selection(names=frozenset([memory_name(memory_id)])))
    names = plan.selection.names
    return any(piece.turn for _, piece in plan.pieces()) or bool(after(TEXT_PREFIX, names))


async def _by_search(
    runtime: Runtime, projects: tuple[str, ...] | None, query: str, session: str | None
) -> Selection:
    if session and re.fullmatch("[0-9a-f]{8}", session):  # as the log shows it
        found = await TurnLog(runtime.database).sessions_starting(session)
        session = found[0] if len(found) == 1 else session
    if query and runtime.service(Fanout).searched():  # what they find joins the memories
        await search_everywhere(runtime, query, Filter(projects), _SOUGHT_ELSEWHERE)
    keys = None
    if projects is not None:
        known = [await runtime.service(Projects).named(key) for key in projects]
        keys = frozenset(key for one in known for key in (one.key, *one.aliases))
    return Selection(Criteria(words_of(query), keys, session))


def _shown(plan: ErasurePlan) -> list[tuple[Store, Piece]]:
    return [(store, piece) for store, piece in plan.pieces() if piece.text]


def _counts(plan: ErasurePlan) -> dict[str, int]:
    return dict(Counter(store.label for store, _ in _shown(plan)))


def _amount(plan: ErasurePlan) -> str:
    counts = _counts(plan)
    memories = counted(counts.pop(MEMORIES.label, 0))
    others = ", ".join(f"{label} ({count:,})" for label, count in counts.items())
    return f"{memories}, and from {others}" if others else memories


def _copy_lines(heading: str, copies: list[RemainingCopy]) -> list[str]:
    lines = [f"  {copy.where}: {copy.what}" for copy in copies]
    return [heading, *lines] if lines else []


async def _preview(runtime: Runtime, caller: Caller, plan: ErasurePlan, *, dry_run: bool) -> Report:
    ids, search = carry_out.memory_ids(plan), plan.selection.search or Criteria()
    first = await versions_of(runtime, ids[:_SHOWN_FOR_EACH_STORE])
    label = await project_labels(runtime, len({memory.project for memory in first}) > 1)
    lines = [line(memory, label) for memory in first]
    rows: list[dict[str, Any]] = []
    listed = Counter[str]()
    for store, piece in _shown(plan):
        excerpt = _excerpt(piece.text, search)
        row = {"store": store.label, "project": piece.project, "session": piece.session}
        rows.append(row | {"id": piece.key if store is MEMORIES else None, "text": excerpt})
        listed[store.label] += 1
        if store is not MEMORIES and listed[store.label] <= _SHOWN_FOR_EACH_STORE:
            lines.append(f"[{'in a backup' if store is BACKUPS else store.label}] {excerpt}")
    if max(listed.values()) > _SHOWN_FOR_EACH_STORE:
        lines.append("… --json lists them all.")
    copies = await carry_out.copies_foreseen(runtime, plan, caller.env)
    lines += _copy_lines("Copies that would remain:", copies)
    advice = "Put --yes in place of --dry-run" if dry_run else "Add --yes"
    lines.append(f"Nothing was erased. {advice} to forget {_amount(plan)}.")
    data = {"forgotten": [], "selected": ids, "counts": _counts(plan), "pieces": rows}
    return Report(data | {"copies": copies}, "\n".join(lines), 1)


def _excerpt(text: str, search: Criteria) -> str:
    """From just before the query's first word, if it has that."""
    found = re.search(re.escape(search.words[0]), text, re.IGNORECASE) if search.words else None
    start = max(found.start() - _EXCERPT_CHARS // 3, 0) if found else 0
    return ("…" if start else "") + one_line(text[start:], _EXCERPT_CHARS)
