"""The dashboard's token, and the one-time codes that links carry in its place."""

import hmac
import secrets
import time

from claude_hooks.client.common.tokens import token_in
from claude_hooks.daemon.core.runtime import Runtime

_CODE_SECONDS = 600


class Access:
    """A link shows in the process list and the browser's history, so it must not hold the token."""

    def __init__(self, runtime: Runtime) -> None:
        self.file = runtime.state.root / "dashboard-token"
        self._codes: dict[str, float] = {}

    def token(self) -> str:
        return token_in(self.file)

    def proof(self, challenge: str) -> str:
        """That we hold the token. While the daemon is away, another program may take its port."""
        return hmac.digest(
            self.token().encode(), challenge.encode(errors="replace"), "sha256"
        ).hex()

    def new_code(self) -> str:
        self._codes = {code: end for code, end in self._codes.items() if end > time.monotonic()}
        self._codes[code := secrets.token_urlsafe(16)] = time.monotonic() + _CODE_SECONDS
        return code

    def redeem(self, code: str) -> str | None:
        return self.token() if self._codes.pop(code, 0) > time.monotonic() else None
