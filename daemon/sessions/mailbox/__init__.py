"""Let sessions write to each other, on one machine or several."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import OptInTable
from claude_hooks.daemon.core.feature import Feature, parts_in


class MailboxConfig(OptInTable, frozen=True):
    host: Annotated[str, Meta(description="In addresses; else this machine's name.")] = ""
    share: Annotated[
        bool, Meta(description="Keep mail in the PostgreSQL of [providers.pgvector], if it is on.")
    ] = True
    dsn: Annotated[str, Meta(description="Or in this PostgreSQL, which needs no pgvector.")] = ""
    nudge: Annotated[
        bool, Meta(description="Send the model back once if it stops with unread mail.")
    ] = True
    kept_days: Annotated[
        float, Meta(gt=0, description="How long mail stays once read or cancelled.")
    ] = 30


FEATURE = Feature(
    name="mailbox",
    summary="Let sessions write to each other, on one machine or several.",
    load=parts_in(__name__),
    config=MailboxConfig,
    group="mailbox",
    part="mailbox",
    verbs=("mail",),
)
