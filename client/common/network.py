"""The variables that say how to reach the network, and how a service gets them.

A proxy's address may hold a password. So they are kept in a private file of the state folder, and
not in the service's files, which are printed, shown by the manager and often kept in git.
"""

import json
import os
from contextlib import suppress

from .files import write_atomically
from .paths import State

_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")
VARIABLES = (
    *_PROXIES,
    *map(str.lower, _PROXIES),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "PIP_CERT", "HF_ENDPOINT"),
)


def present() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name in VARIABLES and value}


def saved(state: State) -> dict[str, str]:
    with suppress(OSError, ValueError):
        if isinstance(found := json.loads(state.network.read_bytes()), dict):
            return {name: str(found[name]) for name in VARIABLES if name in found}
    return {}


def save(state: State, variables: dict[str, str]) -> None:
    state.network.unlink(missing_ok=True)  # a new file is private, whatever the old one was
    if variables:
        state.create()
        write_atomically(state.network, json.dumps(variables).encode())


def adopt_saved(state: State) -> None:
    """Into this process's own environment, where HTTP clients and child processes look."""
    for name, value in saved(state).items():
        os.environ.setdefault(name, value)
