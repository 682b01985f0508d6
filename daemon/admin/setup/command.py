"""`claude-hooks setup`, which the installer runs too."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.host import Host


async def setup(
    host: Host,
    caller: Caller,
    *,
    probe: Annotated[
        bool, Meta(description="Start every registered MCP server, to know it by its tools.")
    ] = False,
    non_interactive: Annotated[
        bool, Meta(description="Ask nothing: only recall from memory servers that are found.")
    ] = False,
    brief: Annotated[bool, Meta(description="First ask whether the defaults will do.")] = False,
    folder: Annotated[
        str | None,
        Meta(title="PATH", description="Only share memory through this synced folder."),
    ] = None,
    only: Annotated[
        list[str], Meta(title="PROJECT", description="With --folder: share just these projects.")
    ] = [],
) -> Report:
    """Set up memory servers, a shared folder, PostgreSQL and models, checking each answer."""
    # Not at the daemon's start, for which a hook waits.
    from claude_hooks.daemon.admin.setup import backends, discovery, models
    from claude_hooks.daemon.admin.setup.dialogue import Dialogue

    dialogue = Dialogue(host, caller)
    if folder is not None:
        said = await backends.share_folder(dialogue, folder, only)
        return Report({"changed": dialogue.changed}, said)
    if only:
        raise UserError("--only goes with --folder")
    await discovery.adopt_servers(dialogue, probe=probe, ask=not non_interactive)
    question = "\nMemory works as it is. Set up PostgreSQL, Hindsight or other models too?"
    if not non_interactive and (not brief or await caller.confirm(question, default=False)):
        await models.choose_embedder(dialogue)
        await backends.choose_folder(dialogue)
        await backends.choose_postgres(dialogue)
        await backends.choose_hindsight(dialogue)
        await models.choose_chat_model(dialogue)
    said = f"Saved in {host.state.config}." if dialogue.changed else "Nothing was changed."
    return Report({"changed": dialogue.changed}, "" if brief and not dialogue.changed else said)
