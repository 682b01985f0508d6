"""The way to a remote server, as the environment describes it: a proxy, and whom to trust.

aiohttp's own reading passes over ALL_PROXY, a proxy with no scheme or with https://, and the
certificate variables of pip, curl and Claude Code.
"""

from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from claude_hooks.providers.errors import RefusedError

if TYPE_CHECKING:
    import ssl

_CERTIFICATES = ("NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class Proxy(NamedTuple):
    variable: str
    url: str

    def __str__(self) -> str:
        """Without its address, which may hold a password."""
        return f"the proxy in {self.variable}"


def proxy_for(scheme: str, place: str, env: Mapping[str, str]) -> Proxy | None:
    """`place` is a host with any port."""
    if _is_exempt(place, env.get("no_proxy") or env.get("NO_PROXY") or ""):
        return None
    names = (f"{scheme.lower()}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
    if not (name := next(filter(env.get, names), None)):
        return None
    url = env[name].strip()
    proxy = Proxy(name, url if "://" in url else f"http://{url}")
    with suppress(ValueError):
        parts = urlsplit(proxy.url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return proxy
    if name.lower() == "all_proxy":  # it is often meant for other programs
        return None
    raise RefusedError(f"{proxy} is no HTTP proxy; name one there, or add {place} to NO_PROXY")


def _is_exempt(place: str, listed: str) -> bool:
    """urllib knows neither `*.lan` nor ranges of addresses, which curl and Go take."""
    from urllib import request  # not at the daemon's start

    for entry in listed.split(","):
        with suppress(ValueError):
            address = ip_address(urlsplit(f"//{place}").hostname or "")
            if address in ip_network(entry.strip(), strict=False):
                return True
    names = {"no": listed.replace("*.", ".")}
    return bool(request.proxy_bypass_environment(place, names))  # type: ignore[attr-defined]


def tls_context(env: Mapping[str, str]) -> "ssl.SSLContext | bool":
    """True for the system's certificates alone. Reads files."""
    import ssl

    if not (paths := {env[name] for name in _CERTIFICATES if env.get(name)}):
        return True
    context = ssl.create_default_context()
    for path in paths:
        with suppress(OSError):  # a stale variable must not cut off the servers that need none
            context.load_verify_locations(path)
    return context
