"""`claude-hooks proxy`. All work with the daemon down."""

import asyncio
import secrets
import socket
import sys
from typing import Annotated

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation import config_editing
from claude_hooks.daemon.usage.config import ProxyConfig
from claude_hooks.daemon.usage.proxy_control import process, wiring


async def status(host: Host, caller: Caller) -> Report:
    """Show whether the proxy answers, and where it sends requests."""
    config = host.config[ProxyConfig]
    url = process.base_url(config)
    if not (answer := await asyncio.to_thread(process.health, url)):
        text = f"Not answering at {wiring.shown(url)}; run `claude-hooks proxy setup`."
        return Report({"running": False}, text, 1)
    onward = "" if config.remote_url else f", to {wiring.shown(config.upstream)}"
    lines = [
        f"Running at {wiring.shown(url)}{onward}; {counted(answer['streams'], 'request')} open."
    ]
    if wiring.base_url_setting(host).present() != url:
        lines.append("Claude Code is not pointed at it; run `claude-hooks proxy setup`.")
    return Report({"running": True} | answer, "\n".join(lines + answer["faults"]))


async def setup(host: Host, caller: Caller) -> Report:
    """Start the proxy and, once it answers, point Claude Code at it."""
    await wiring.wire(host, caller)
    return await status(host, caller)


async def restart(host: Host, caller: Caller) -> Report:
    """Start the proxy afresh. Streams that are open finish first."""
    if host.config[ProxyConfig].remote_url:
        raise UserError("this machine uses another's proxy; restart it there")
    await asyncio.to_thread(process.restart, host)
    return await status(host, caller)


async def share(host: Host, caller: Caller) -> Report:
    """Listen on the network too, behind a token, and print the address for other machines."""
    values = {"proxy.listen_host": "0.0.0.0", "proxy.remote_url": None}
    if not host.config[ProxyConfig].token:
        values["proxy.token"] = config_editing.keep_secret(
            host, "PROXY_TOKEN", secrets.token_hex(16)
        )
        await caller.note("Its address now holds a token; restart any session that is running.")
    config_editing.write(host, values)
    await wiring.wire(host, caller)
    config = host.config[ProxyConfig]
    url = f"http://{socket.gethostname()}:{config.listen_port}/{config.token}"
    warning = "It is plain HTTP, and carries their API keys: use a network that you trust."
    return Report(
        {"url": url}, f"On each other machine: claude-hooks proxy connect {url}\n{warning}"
    )


async def connect(
    host: Host,
    caller: Caller,
    url: Annotated[str, Meta(description="As `proxy share` printed it; `local` to go back.")],
) -> Report:
    """Use the proxy of another machine."""
    url = url.strip().rstrip("/")
    answer = await asyncio.to_thread(process.health, url, 5) if url.startswith("http") else None
    if url != "local" and not answer:
        raise UserError("no claude-hooks proxy answers there; check the address and its token")
    if answer and answer["environment"] == sys.prefix and answer["pid"] == process.pid(host):
        raise UserError("that is this machine's own proxy; run this on each of the others")
    kept = None if url == "local" else config_editing.keep_secret(host, "PROXY_REMOTE_URL", url)
    config_editing.write(host, {"proxy.remote_url": kept})
    return await setup(host, caller)
