"""The steps that install and remove the service."""

import json
import os
import re
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from claude_hooks.client import control, launch, service, transport
from claude_hooks.client.common import network, paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.common.paths import State
from claude_hooks.client.service import Manager
from claude_hooks.client.setup import environment
from claude_hooks.client.setup.plan import SetupStep
from claude_hooks.client.setup.service_files import Description, render
from claude_hooks.client.terminal import say

PROXY_NAME = "claude-hooks-proxy"

_REQUESTED = b"<!-- Installed on request -->"  # in the plist's template
_PASSED_ON = (
    "PATH",
    "CLAUDE_CONFIG_DIR",
    "LANG",
    "TZ",
    "LD_LIBRARY_PATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_CACHE_HOME",
)


def usable_manager() -> Manager | None:
    """The one to use unasked. A manager serves the real home, so under any other it is left alone.

    Never launchd: macOS keeps its agents out of ~/Documents, ~/Desktop and ~/Downloads, whereas a
    daemon that a hook starts may read whatever the terminal may.
    """
    manager = service.native()
    if manager.name == "launchd":
        return None
    try:
        if manager.name == "systemd":
            said = service.run([["systemctl", "--user", "show-environment"]], 5)
            # An unusual value is quoted, and then the account's home stands in for it.
            home = re.search(r"^HOME=(.*)$", said, re.MULTILINE)
            real = home and (paths.account_home() if home[1].startswith("$'") else home[1])
        else:
            real = paths.account_home()
    except UserError:
        return None
    return manager if not real or Path(real).resolve() == Path.home().resolve() else None


def has_unrequested_agent(state: State) -> bool:
    """Whether launchd runs the daemon only because that was once the default."""
    manager = service.MANAGERS["launchd"]()
    return bool(service.serves(manager, state)) and _REQUESTED not in manager.files[0].read_bytes()


def description(
    state: State, managed: bool = False, module: str = launch.DAEMON_MODULE
) -> Description:
    python = environment.lasting(Path(sys.executable), managed)
    command = [str(python), *launch.module_command(module)[1:], "--service", str(state)]
    env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    socket = transport.address(str(state))
    return Description(command, env, socket, str(state.stderr), service.tag_of(state))


def wanted_files(state: State, manager: Manager, managed: bool = False) -> dict[Path, bytes]:
    return render(manager, description(state, managed))


def plan(state: State, manager: Manager, managed: bool) -> list[SetupStep]:
    if service.serves(manager, state) is False:
        return []  # it is another state folder's, so this one's daemon starts on demand
    files = wanted_files(state, manager, managed)
    network_steps = _plan_network(state)
    with suppress(UserError):
        if service.of(state) == manager and is_current(files) and not network_steps:
            service.run(manager.query)
            return []
    steps = [
        SetupStep(
            f"Write {path}", partial(_write, path, data), data.decode(json.detect_encoding(data))
        )
        for path, data in files.items()
    ]
    return [
        *steps,
        *network_steps,
        SetupStep(f"Have {manager.name} run the daemon", partial(_enable, state, manager)),
    ]


def _plan_network(state: State) -> list[SetupStep]:
    """It names the variables and never their values."""
    wanted, saved = network.present(), network.saved(state)
    if wanted == saved:
        return []
    what = f"Pass {', '.join(sorted(wanted))} to" if wanted else f"Take {', '.join(saved)} from"
    return [SetupStep(f"{what} the service", partial(network.save, state, wanted))]


def is_current(files: dict[Path, bytes]) -> bool:
    """Apart from the environment, since each shell's PATH differs a little."""

    def essence(data: bytes) -> bytes:
        return re.sub(rb"Environment=.*|<dict><key>(?!Successful).*", b"", data)

    return all(p.exists() and essence(p.read_bytes()) == essence(data) for p, data in files.items())


def plan_removal(state: State) -> list[SetupStep]:
    if not (manager := service.of(state)):
        return []
    there = [path for path in manager.files if path.exists()]
    steps = [
        SetupStep(f"Take the daemon away from {manager.name}", partial(_take_away, state, manager))
    ]
    return steps + [SetupStep(f"Remove {path}", path.unlink) for path in there]


def proxy_manager(state: State) -> Manager | None:
    managers = (make(PROXY_NAME) for make in service.MANAGERS.values())
    return next((manager for manager in managers if service.serves(manager, state)), None)


def remove_proxy_service(state: State) -> None:
    if manager := proxy_manager(state):
        _unload(manager)
        for path in manager.files:
            path.unlink(missing_ok=True)


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, data)


def _enable(state: State, manager: Manager) -> None:
    control.stop_for_good(state)
    if manager.name == "launchd":
        with suppress(UserError):
            _unload(manager)  # it keeps the file as it was when loaded
    try:
        service.run(manager.enable)
        write_atomically(state.service, manager.name.encode())
    except UserError as error:
        for path in (state.service, state.network, *manager.files):
            path.unlink(missing_ok=True)
        say(f"    Skipped, since {error}. Hooks start the daemon on demand instead.")
    launch.allow_start(state)


def _take_away(state: State, manager: Manager) -> None:
    _unload(manager)
    state.service.unlink(missing_ok=True)
    state.network.unlink(missing_ok=True)


def _unload(manager: Manager) -> None:
    try:
        service.run(manager.disable)
    except UserError:
        if _is_enabled(manager):  # else it was never loaded
            raise


def _is_enabled(manager: Manager) -> bool:
    try:
        service.run(manager.query)
    except UserError:
        return False
    return True
