"""The bearer token of a port, kept in a private file."""

import secrets
from contextlib import suppress
from pathlib import Path

from .files import read_text, write_atomically


def token_in(file: Path) -> str:
    """It is made at its first use."""
    with suppress(OSError):
        if token := read_text(file, "ignore").strip():
            return token
    write_atomically(file, (token := secrets.token_urlsafe(32)).encode())
    return token
