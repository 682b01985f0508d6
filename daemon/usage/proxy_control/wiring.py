"""Pointing Claude Code at the proxy, and back."""

import asyncio
from collections.abc import Mapping
from urllib.parse import urlsplit

from claude_hooks.client.common import paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import redact
from claude_hooks.client.setup import service_plan
from claude_hooks.client.setup import settings as claude_settings
from claude_hooks.client.setup.overrides import SettingOverride
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation import config_editing
from claude_hooks.daemon.core.installation.extras import Extra
from claude_hooks.daemon.usage.config import ANTHROPIC, ProxyConfig, ProxyFiles
from claude_hooks.daemon.usage.proxy_control import process

VARIABLE = "ANTHROPIC_BASE_URL"
_DECODERS = Extra("proxy", "zstandard")

_COST = (
    "With a base URL of its own, Claude Code turns Remote Control off and may turn tool search off,"
    " and a turn fails while the proxy is down. Sessions that are running keep their old one."
)
_BYPASSING = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")


def base_url_setting(host: Host) -> SettingOverride:
    return SettingOverride(host.state, "proxy")


def lacks_decoders(host: Host) -> bool:
    return not host.config[ProxyConfig].remote_url and not _DECODERS.is_installed


def is_needed(host: Host) -> bool:
    config = host.config[ProxyConfig]
    if lacks_decoders(host):
        return True
    has_service = config.remote_url or service_plan.is_current(process.wanted_files(host))
    return not has_service or base_url_setting(host).present() != process.base_url(config)


async def wire(host: Host, caller: Caller) -> None:
    if lacks_decoders(host):
        await _DECODERS.install(caller)
    for remark in filter(None, await asyncio.to_thread(_wire, host, caller.env)):
        await caller.note(remark)


def unwire(host: Host) -> str:
    was_wired = base_url_setting(host).restore_everywhere()
    process.stop(host)
    process.remove_service(host)
    adopted = ProxyFiles(host.state).adopted
    if adopted.exists():
        config_editing.write(host, dict.fromkeys(adopted.read_text("utf-8").split()))
        adopted.unlink()
    return f"{VARIABLE} is as it was. Restart any session that is running." if was_wired else ""


def shown(url: str) -> str:
    """Without its token or password."""
    return f"{urlsplit(url).scheme}://{urlsplit(url).netloc.rpartition('@')[2]}"


def _wire(host: Host, shell: Mapping[str, str]) -> list[str]:
    config, setting = host.config[ProxyConfig], base_url_setting(host)
    written = claude_settings.load(paths.settings_file()).get("env")
    env = {**shell, **(written if isinstance(written, dict) else {})}
    gateway = str(setting.theirs() or ("" if setting.is_applied else shell.get(VARIABLE, "")))
    remarks, url = [], process.base_url(config)
    if config.remote_url:
        if not process.health(url, 5):
            raise UserError(
                f"no claude-hooks proxy answers at {shown(url)} with that token; to use this"
                ' machine\'s own, run `claude-hooks config set proxy.remote_url ""`'
            )
        process.stop(host)
        process.remove_service(host)
        if gateway:
            remarks.append(f"{shown(gateway)} is passed over until you disable the proxy.")
    else:
        try:
            remarks += [*_adopt(host, gateway, env), process.install_service(host)]
            process.start(host)
        except UserError as error:
            if not setting.is_applied:
                unwire(host)
            raise UserError(f"{error}; {VARIABLE} was left as it is") from None
    if setting.present() != url:
        setting.apply(url)
        remarks += [f"Claude Code now goes through {shown(url)}.", _COST]
    if bypass := next((name for name in _BYPASSING if env.get(name)), None):
        remarks.append(f"While {bypass} is set, no request comes to the proxy.")
    exempt = f"{env.get('NO_PROXY')},{env.get('no_proxy')}"
    if _proxy_in(env, "HTTP_PROXY") and str(urlsplit(url).hostname) not in exempt:
        remarks.append(
            f"Add {urlsplit(url).hostname} to NO_PROXY, or HTTP_PROXY will get its requests."
        )
    return remarks


def _adopt(host: Host, gateway: str, env: Mapping[str, str]) -> list[str]:
    """The way that requests took until now stays their way from the proxy on."""
    config, found, remarks = host.config[ProxyConfig], {}, []
    is_itself = urlsplit(gateway).netloc in {
        f"{h}:{config.listen_port}" for h in ("127.0.0.1", "localhost")
    }
    if gateway and not is_itself and config.upstream == ANTHROPIC != gateway.rstrip("/"):
        found["proxy.upstream"] = gateway
    elif not is_itself and gateway.rstrip("/") not in ("", config.upstream.rstrip("/")):
        now = f"Requests, with their key, go to {shown(config.upstream)} (proxy.upstream)"
        remarks.append(f"{now} and no longer to {shown(gateway)}.")
    upstream = urlsplit(found.get("proxy.upstream", config.upstream))
    exempt = f"{env.get('NO_PROXY', '')},{env.get('no_proxy', '')}".replace(",", " ").split()
    is_exempt = any(
        f".{upstream.hostname}".endswith(f".{one.lstrip('*.')}") or one == "*" for one in exempt
    )
    via = _proxy_in(env, f"{upstream.scheme.upper()}_PROXY")
    if via and not config.via and not is_exempt and not base_url_setting(host).is_applied:
        found["proxy.via"] = via if "://" in via else f"http://{via}"
    if not found:
        return remarks
    values = {
        key: config_editing.keep_secret(host, key.upper().replace(".", "_"), url)
        if "@" in url or redact(url) != url
        else url
        for key, url in found.items()
    }
    config_editing.write(host, values)
    (files := ProxyFiles(host.state)).folder.mkdir(mode=0o700, exist_ok=True)
    with files.adopted.open("a", encoding="utf-8") as file:
        print(*found, file=file)
    return remarks + [
        f"{key} is now {shown(url)}, which you were using." for key, url in found.items()
    ]


def _proxy_in(env: Mapping[str, str], name: str) -> str:
    return str(env.get(name) or env.get(name.lower()) or "")
