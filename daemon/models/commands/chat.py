"""`chat` and `cost`."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models import ledger
from claude_hooks.daemon.models.chat import Chat, ChatOptions
from claude_hooks.daemon.models.config import ChatConfig
from claude_hooks.providers.chat import Message, Request

_COLUMNS = {"calls": "Calls", "failed": "Failed", "input_tokens": "In", "output_tokens": "Out"}


async def chat(
    runtime: Runtime,
    caller: Caller,
    text: Annotated[str, Meta(description="What to ask.")],
    *,
    model: Annotated[
        list[str], Meta(title="ADDRESS", description="Instead of chat.model; repeat for fallbacks.")
    ] = [],
    max_tokens: Annotated[int, Meta(ge=1, title="N", description="The longest answer.")] = 1024,
) -> Report:
    """Ask a chat model one question, to try it."""
    if not text.strip():
        raise UserError("the question is empty")
    streamed: list[str] = []
    faults: list[str] = []

    async def on_text(piece: str) -> None:
        while faults:  # only now is it known that they were not the last word
            await caller.note(f"Tried again after {faults.pop(0)}")
        if not caller.wants_json:
            streamed.append(piece)
            await caller.write(piece)

    async def on_failure(fault: str) -> None:
        faults.append(fault)
        await end_line()

    async def end_line() -> None:
        if streamed:
            streamed.clear()
            await caller.print("")

    chat_options = ChatOptions("chat", False, model, on_text=on_text, on_failure=on_failure)
    request = Request([Message("user", text)], max_tokens=max_tokens)
    reply = await runtime.service(Chat).ask(request, chat_options)
    await end_line()
    if reply.answer.cut_short:
        await caller.note("The answer was cut short; raise --max-tokens.")
    return Report({"model": reply.model} | vars(reply.answer))


async def cost(
    runtime: Runtime,
    caller: Caller,
    *,
    by: Annotated[ledger.Grouping, Meta(description="What each row is.")] = "day",
    days: Annotated[int, Meta(ge=1, le=36500, title="N", description="Today and before.")] = 30,
) -> Report:
    """Show the calls that were made to chat models, with their tokens and price."""
    rows = await ledger.totals(runtime.database, by, ledger.midnight() - (days - 1) * 86400)
    if not rows:
        return Report(rows, "No chat model has been called.")
    total = {name: sum(row[name] for row in rows) for name in rows[0] if name != by} | {by: "Total"}
    width = max(len(by), *(len(row[by]) for row in (*rows, total)))
    lines = [
        f"{by.title():<{width}}" + "".join(f"{t:>11}" for t in (*_COLUMNS.values(), "Dollars"))
    ]
    lines += [
        f"{row[by]:<{width}}"
        + "".join(f"{row[name]:>11,}" for name in _COLUMNS)
        + f"{row['dollars']:>11.4f}{'*' if row['unpriced'] else ''}"
        for row in (*rows, total)
    ]
    if total["unpriced"]:
        lines.append(f"* Leaves out {total['unpriced']:,} with no known price; see chat.prices.")
    tokens, dollars = await ledger.background_today(runtime.database)
    config = runtime.config[ChatConfig]
    lines.append(
        f"Background work today: {tokens:,} of {config.daily_background_tokens:,} tokens,"
        f" ${dollars:.2f} of ${config.daily_background_dollars:.2f}"
    )
    return Report(rows, "\n".join(lines))
