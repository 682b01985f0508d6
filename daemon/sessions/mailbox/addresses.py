"""Aliases, and whom an address means. No I/O."""

import re
from collections.abc import Collection, Sequence
from itertools import count

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.sessions.mailbox.records import Box, Session
from claude_hooks.providers.lazy_regex import lazy_regex

_SESSION_ID = lazy_regex(r"[0-9a-f]{8}(-[0-9a-f-]*)?")


def as_alias(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name.lower())[:40].strip("-")


def free_alias(name: str, taken: Collection[str], earlier: str = "") -> str:
    if earlier and earlier not in taken:
        return earlier
    numbered = (f"{name}-{number}" for number in count(2))
    return name if name not in taken else next(one for one in numbered if one not in taken)


def resolve(address: str, sessions: Sequence[Session], sender: Box) -> list[Box]:
    """`sessions` holds the closed ones too, since their mail waits."""
    given = address.strip().lower()
    name, _, host = given.partition("@")
    alias, host = as_alias(name), as_alias(host)
    there = [one for one in sessions if host in ("", one.host)]
    if name.endswith("*"):
        start = alias + ("-" if name.endswith("-*") else "")
        found = [s for s in there if s.is_open and s.alias.startswith(start) and s.box != sender]
        if not found:
            raise UserError(f"no other open session matches {given}; {_open_ones(sessions)}")
        return sorted({Box(one.alias, one.host) for one in found})
    if not alias or "*" in given or given.count("@") > 1:
        raise UserError("an address is ALIAS, ALIAS@HOST, ALIAS* or a session's id")
    named = [one for one in there if one.alias == alias]
    boxes = {Box(one.alias, one.host) for one in [s for s in named if s.is_open] or named}
    if not boxes:
        is_id = _SESSION_ID.fullmatch(given)
        boxes = {s.box for s in sessions if s.id == given or (is_id and s.id.startswith(given))}
        if is_id and not boxes:
            raise UserError(f"no session has the id {given}; {_open_ones(sessions)}")
    if len(boxes) > 1:
        candidates = ", ".join(sorted(one.session or str(one) for one in boxes))
        raise UserError(f"{given} is ambiguous; it could be: {candidates}")
    return list(boxes) or [Box(alias, host)]


def fate_of(address: Box, sessions: Sequence[Session]) -> str:
    takers = [one for one in sessions if one.box.takes(address)]
    if any(one.is_open for one in takers):
        return ""
    if takers:
        return "That session is closed, so the message waits."
    return f"No session of that name is known, so it waits for one; {_open_ones(sessions)}."


def _open_ones(sessions: Sequence[Session]) -> str:
    names = sorted(str(one.box) for one in sessions if one.is_open)
    return f"open now: {', '.join(names[:20]) or 'none'}"
