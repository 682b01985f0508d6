"""The mail on this machine, as a store for `forget`."""

from collections.abc import Sequence

from claude_hooks.client.common.redaction.exact import ExactText
from claude_hooks.daemon.core.kept_text import Masked, Piece, RemainingCopy
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.sessions.mailbox.registry import MailRegistry
from claude_hooks.daemon.turns.forgetting.stores import Row, RowStore, text_in
from claude_hooks.providers.mail import SharedTables


class Mail(RowStore):
    def __init__(self) -> None:
        super().__init__("mail", "mail_messages", _piece)

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        copies, registry = await super().remove(runtime, pieces), runtime.service(MailRegistry)
        gone = {name for piece in pieces for name in piece.names}
        for member in registry.members.values():
            member.news = [one for one in member.news if one.id not in gone]
        if isinstance(registry.tables, SharedTables):
            copies.append(RemainingCopy("the mailbox in PostgreSQL", "any mail that quotes it"))
        return copies

    async def mask(self, runtime: Runtime, pieces: Sequence[Piece], secret: ExactText) -> Masked:
        masked = await super().mask(runtime, pieces, secret)
        for member in runtime.service(MailRegistry).members.values():
            for one in member.news:
                one.subject, one.body, one.note = map(
                    secret.masked, (one.subject, one.body, one.note)
                )
        return masked


def _piece(row: Row) -> Piece:
    return Piece(
        text=text_in([row["subject"], row["body"], row["note"]]),
        session=row["from_session"] or None,
        names=[row["id"]],  # under which a session is known to have been told of it
    )
