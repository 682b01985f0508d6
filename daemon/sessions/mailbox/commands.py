"""`claude-hooks mail`, and the same as MCP tools."""

import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.framing import age, aligned, beginning, framed
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.decoding import storable
from claude_hooks.daemon.sessions.mailbox import addresses, identity
from claude_hooks.daemon.sessions.mailbox.hooks import CHOSEN_NAME
from claude_hooks.daemon.sessions.mailbox.records import (
    ACKNOWLEDGED,
    CANCELLED,
    ENVELOPES,
    READ,
    UNREAD,
    Box,
    Letter,
    columns,
    insertion,
)
from claude_hooks.daemon.sessions.mailbox.registry import MailRegistry
from claude_hooks.daemon.sessions.session_notes import SessionNotes
from claude_hooks.providers.lazy_regex import lazy_regex

Id = Annotated[str, Meta(description="The message's id.")]
As = Annotated[str | None, Meta(title="ALIAS", description="Act for this alias of this machine.")]
Most = Annotated[int, Meta(ge=1, le=1000, description="The most to list.")]

_MOST_BODY_BYTES = 64 << 10
_CONTROL = lazy_regex(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_FOR = "(to_session = $3 AND $3 != '' OR to_session = '' AND to_alias = $1 AND to_host IN ('', $2))"
_FROM = "(from_session = $3 AND $3 != '' OR from_alias = $1 AND from_host = $2)"


async def send(
    runtime: Runtime,
    caller: Caller,
    to: Annotated[str, Meta(description="ALIAS, ALIAS@HOST, ALIAS* or a session's id.")],
    subject: Annotated[str, Meta(description="One line, which the recipient is told of.")],
    body: Annotated[str, Meta(description="The text; at a terminal, - reads it from stdin.")] = "",
    *,
    as_: As = None,
) -> Report:
    """Write to another Claude Code session.

    It hears of the message at its next prompt or tool call; mail for a closed session waits.
    """
    subject, body = _subject(subject), _body(await caller.text(body, _MOST_BODY_BYTES))
    registry, me = await _visit(runtime, caller, as_)
    messages = []
    for box in addresses.resolve(to, registry.sessions, me):
        now = time.time()
        messages.append(Letter(secrets.token_hex(4), *me, *box, subject, body, now, UNREAD, now))
        await registry.tables.query(*insertion("mail_messages", messages[-1]))
    await registry.after_change()
    lines = [
        f"Sent {one.id} to {one.recipient}. {addresses.fate_of(one.recipient, registry.sessions)}"
        for one in messages
    ]
    return caller.prose(list(map(_envelope, messages)), "\n".join(map(str.strip, lines)))


async def list_mail(
    runtime: Runtime,
    caller: Caller,
    *,
    all: Annotated[bool, Meta(description="Those that have been read too.")] = False,
    n: Most = 20,
    as_: As = None,
) -> Report:
    """List this session's unread mail, the newest first."""
    registry, me = await _visit(runtime, caller, as_)
    wanted = f"status != '{CANCELLED}'" if all else f"status = '{UNREAD}'"
    found = await _select(registry, f"{_FOR} AND {wanted}", me, n)
    lines = [_line(one, f"from {one.sender}") for one in found]
    return _listing(caller, found, lines, f"No {'' if all else 'unread '}mail for {me}.")


async def sent(runtime: Runtime, caller: Caller, *, n: Most = 20, as_: As = None) -> Report:
    """List the mail that this session has sent, with what became of it and any notes."""
    registry, me = await _visit(runtime, caller, as_)
    found = await _select(registry, _FROM, me, n)
    lines = [_line(one, f"to {one.recipient}") for one in found]
    return _listing(caller, found, lines, f"{me} has sent no mail.")


async def read(runtime: Runtime, caller: Caller, id: Id, *, as_: As = None) -> Report:
    """Read a message, which marks it as read."""
    registry, me = await _visit(runtime, caller, as_)
    message = await _change(registry, _FOR, me, id, (UNREAD,), status=READ)
    message = message or await _existing(registry, f"({_FOR} OR {_FROM})", me, id)
    if message.status == CANCELLED:
        raise UserError(f"{message.id} was cancelled by its sender")
    head = f"From {message.sender} to {message.recipient}, {_stamp(message.sent)}."
    lines = [
        f"Subject: {message.subject}",
        message.body,
        f"Note: {message.note}" if message.note else "",
    ]
    text = framed(head, lines) if caller.is_model else "\n".join([head, *filter(None, lines)])
    return caller.prose(_envelope(message) | {"body": message.body}, text)


async def acknowledge(
    runtime: Runtime,
    caller: Caller,
    id: Id,
    note: Annotated[str, Meta(max_length=2000, description="For the sender.")] = "",
    *,
    as_: As = None,
) -> Report:
    """Tell a message's sender that it has been dealt with."""
    registry, me = await _visit(runtime, caller, as_)
    before = UNREAD, READ, ACKNOWLEDGED
    message = await _change(registry, _FOR, me, id, before, status=ACKNOWLEDGED, note=_body(note))
    if message is None:
        raise UserError(
            f"{(await _existing(registry, _FOR, me, id)).id} was cancelled by its sender"
        )
    return caller.prose(_envelope(message), f"Acknowledged {message.id}.")


async def edit(
    runtime: Runtime,
    caller: Caller,
    id: Id,
    *,
    subject: Annotated[str | None, Meta(description="The new subject.")] = None,
    body: Annotated[str | None, Meta(description="The new text.")] = None,
    as_: As = None,
) -> Report:
    """Change a message that this session has sent, while it is unread."""
    fields = {} if subject is None else {"subject": _subject(subject)}
    fields |= {} if body is None else {"body": _body(await caller.text(body, _MOST_BODY_BYTES))}
    if not fields:
        raise UserError("give a new subject, a new body, or both")
    return await _amend(runtime, caller, id, as_, "Changed", fields)


async def cancel(runtime: Runtime, caller: Caller, id: Id, *, as_: As = None) -> Report:
    """Take back a message that this session has sent, while it is unread."""
    return await _amend(runtime, caller, id, as_, "Cancelled", {"status": CANCELLED, "body": ""})


async def sessions(runtime: Runtime, caller: Caller) -> Report:
    """List the open Claude Code sessions that can be written to."""
    registry = runtime.service(MailRegistry)
    await registry.catch_up()
    me = identity.session_of(registry, caller)
    found = sorted((one for one in registry.sessions if one.is_open), key=lambda one: one.box)
    data = [
        {"address": str(one.box), "alias": one.alias, "host": one.host, "session": one.id}
        | {"folder": one.folder, "since": _stamp(one.since), "own": bool(me and me.id == one.id)}
        for one in found
    ]
    rows = [
        (
            one.box,
            one.id[:8],
            one.folder,
            f"opened {age(time.time() - one.since)}",
            "this one" if own else "",
        )
        for one in found
        for own in [bool(me and me.id == one.id)]
    ]
    return caller.prose(data, _CONTROL.sub("", aligned(rows, 5)) or "No session is open.")


async def rename(
    runtime: Runtime, caller: Caller, name: Annotated[str, Meta(description="The new alias.")]
) -> Report:
    """Give this session another alias."""
    registry = runtime.service(MailRegistry)
    await registry.catch_up()
    if not (member := identity.session_of(registry, caller)):
        raise UserError("run this inside a session, as `! claude-hooks mail name NAME`")
    if not (alias := addresses.as_alias(name)):
        raise UserError("an alias needs a letter or a digit")
    await runtime.service(SessionNotes).set(member.id, CHOSEN_NAME, alias)
    registry.rename(member, alias)
    await registry.catch_up()
    box = registry.box_of(member)
    return Report({"address": str(box)}, f"This session is now {box}.")


async def _visit(runtime: Runtime, caller: Caller, alias: str | None) -> tuple[MailRegistry, Box]:
    registry = runtime.service(MailRegistry)
    await registry.catch_up()
    return registry, identity.box_of(registry, caller, alias)


async def _amend(
    runtime: Runtime, caller: Caller, id: str, alias: str | None, done: str, fields: dict[str, str]
) -> Report:
    registry, me = await _visit(runtime, caller, alias)
    if not (message := await _change(registry, _FROM, me, id, (UNREAD,), **fields)):
        raise UserError(
            f"it is too late: {id} is {(await _existing(registry, _FROM, me, id)).status}"
        )
    return caller.prose(_envelope(message), f"{done} {message.id}.")


async def _select(registry: MailRegistry, condition: str, me: Box, most: int) -> list[Letter]:
    statement = f"{ENVELOPES} WHERE {condition} ORDER BY sent DESC LIMIT {most}"
    return [Letter(*row) for row in await registry.tables.query(statement, *me)]


async def _existing(registry: MailRegistry, whose: str, me: Box, id: str) -> Letter:
    statement = f"SELECT {columns(Letter)} FROM mail_messages WHERE {whose} AND id = $4"
    if not (rows := await registry.tables.query(statement, *me, _id(id))):
        raise UserError(f"{me} has no such message {_id(id)}; see `mail list` and `mail sent`")
    return Letter(*rows[0])


async def _change(
    registry: MailRegistry, whose: str, me: Box, id: str, before: Sequence[str], /, **fields: str
) -> Letter | None:
    """In one statement, so that a reader and an editor cannot both win."""
    assignments = ", ".join(f"{name} = ${at}" for at, name in enumerate(fields, 6))
    values: list[str | float] = [*me, _id(id), time.time(), *fields.values()]
    statuses = ", ".join(f"'{one}'" for one in before)
    rows = await registry.tables.query(
        f"UPDATE mail_messages SET changed = $5, {assignments}"
        f" WHERE {whose} AND id = $4 AND status IN ({statuses}) RETURNING {columns(Letter)}",
        *values,
    )
    if rows:
        await registry.after_change()
    return Letter(*rows[0]) if rows else None


def _id(given: str) -> str:
    """It names stored messages, so it is cut at a fixed place, and not after a word."""
    name = " ".join(_CONTROL.sub("", storable(given)).lower()[:160].split())
    return name if len(name) <= 40 else beginning(name, 39).rstrip() + "…"


def _subject(text: str) -> str:
    if not (subject := " ".join(_body(text).split())) or len(subject) > 200:
        raise UserError("a subject takes 1 to 200 characters")
    return subject


def _body(text: str) -> str:
    if len((text := storable(text)).encode()) > _MOST_BODY_BYTES:
        raise UserError("the text is over the limit of 64 KiB; send the path of a file instead")
    return redact(_CONTROL.sub("", text))


def _stamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")


def _envelope(message: Letter) -> dict[str, Any]:
    ends = {"id": message.id, "from": str(message.sender), "to": str(message.recipient)}
    rest = {"subject": message.subject, "status": message.status, "note": message.note}
    return ends | rest | {"time": _stamp(message.sent)}


def _line(message: Letter, who: str) -> str:
    note = f"\n  Note: {' '.join(message.note.split())}" if message.note else ""
    when = age(time.time() - message.sent)
    return f"{message.id} {who}, {when}, {message.status}: {message.subject}{note}"


def _listing(caller: Caller, found: list[Letter], lines: list[str], if_none: str) -> Report:
    text = framed("Mail.", lines) if caller.is_model and lines else "\n".join(lines)
    return caller.prose(list(map(_envelope, found)), text or if_none)
