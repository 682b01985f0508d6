"""What every port of ours checks before it answers."""

import hmac
from contextlib import suppress
from urllib.parse import urlsplit

from aiohttp import web

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def refusal(request: web.Request, host: str, token: str) -> web.Response | None:
    """`host` is the address that the server is bound to."""
    if not is_meant_for_us(request, host):
        return web.Response(status=403, text="wrong Host or Origin\n")
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    proof = given.strip().encode(errors="replace")
    if scheme.lower() != "bearer" or not hmac.compare_digest(proof, token.encode()):
        return web.Response(status=401, headers={"WWW-Authenticate": "Bearer"})
    return None


def is_meant_for_us(request: web.Request, host: str) -> bool:
    """A web page must not reach us, under its own name or ours."""
    with suppress(ValueError):
        named = urlsplit(f"//{request.host}").hostname
        origin = request.headers.get("Origin")
        own_origin = origin is None or urlsplit(origin).netloc == request.host
        return own_origin and (host not in LOOPBACK or named in LOOPBACK)
    return False
