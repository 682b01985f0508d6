"""API keys. Each names one project, and opens no other."""

import base64
import hmac
import os
from contextlib import suppress

from claude_hooks.client.common.tokens import token_in
from claude_hooks.daemon.core.runtime import Runtime


def key_for(runtime: Runtime, root: str) -> str:
    folder = os.fsencode(root)
    proof = hmac.digest(token_in(runtime.state.root / "grounding-token").encode(), folder, "sha256")
    return f"{base64.urlsafe_b64encode(folder).decode().rstrip('=')}.{proof.hex()[:40]}"


def project_of(runtime: Runtime, key: str) -> str | None:
    with suppress(ValueError):
        root = os.fsdecode(base64.urlsafe_b64decode(key.partition(".")[0] + "=="))
        if hmac.compare_digest(key.encode(), key_for(runtime, root).encode()):
            return root
    return None
