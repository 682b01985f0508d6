"""Setting up and looking after the API proxy, whose own code is in daemon/proxy."""

from claude_hooks.daemon.core.feature import Feature, InstallFlag, parts_in
from claude_hooks.daemon.usage.config import ProxyConfig

FEATURE = Feature(
    name="proxy",
    summary="Pass Claude Code's API traffic through a proxy that records limits and drift.",
    load=parts_in(__name__),
    config=ProxyConfig,
    group="proxy",
    install_flags=[
        InstallFlag("proxy_url", "Use the proxy of another machine", "proxy connect", "url")
    ],
)
