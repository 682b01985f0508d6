"""Starting, asking and stopping the proxy's process. All of it blocks."""

import json
import os
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from claude_hooks.client import launch, service, system
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.setup import service_plan
from claude_hooks.client.setup.service_files import render
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.serving.ports import local_url
from claude_hooks.daemon.usage.config import HEALTH_PATH, ProxyConfig, ProxyFiles

NAME = service_plan.PROXY_NAME

_MODULE = "claude_hooks.daemon.proxy.main"
_START_SECONDS, _MANAGER_SECONDS, _STOP_SECONDS = 20, 3, 5


def base_url(config: ProxyConfig) -> str:
    if config.remote_url:
        return config.remote_url.rstrip("/")
    return f"{local_url(config.listen_host, config.listen_port)}/{config.token}".rstrip("/")


def health(url: str, seconds: float = 2) -> dict[str, Any] | None:
    """None unless one of our proxies answers there."""
    from http.client import HTTPException  # slow to import
    from urllib.request import ProxyHandler, build_opener

    with suppress(OSError, HTTPException, ValueError, AttributeError):
        with build_opener(ProxyHandler({})).open(url + HEALTH_PATH, timeout=seconds) as response:
            answer: dict[str, Any] = json.loads(response.read(1 << 16))
        return answer if answer.get("name") == NAME else None
    return None


def is_running(host: Host) -> bool:
    return system.is_locked(ProxyFiles(host.state).lock)


def is_outdated(answer: dict[str, Any], version: str) -> bool:
    theirs = os.path.realpath(answer["environment"]), answer["version"]
    return theirs != (os.path.realpath(sys.prefix), version)


def start(host: Host) -> dict[str, Any]:
    """Returns its health, once it answers."""
    files, url, began = ProxyFiles(host.state), base_url(host.config[ProxyConfig]), time.monotonic()
    host.state.create()
    our_turn, spawned = began, False
    if not is_running(host) and (manager := installed_manager(host)):
        with suppress(UserError):
            service.run(manager.start, _MANAGER_SECONDS)
            our_turn += _MANAGER_SECONDS
    while not (is_running(host) and (answer := health(url))):
        if time.monotonic() > began + _START_SECONDS:
            raise UserError("the proxy does not answer; run `claude-hooks proxy restart`")
        if time.monotonic() >= our_turn and (lock := system.take_lock(files.lock)) is not None:
            try:
                if spawned:
                    said = files.stderr.read_text("utf-8", "replace").strip().rpartition("\n")[2]
                    raise UserError(f"the proxy did not start: {said.removeprefix(NAME + ': ')}")
                launch.spawn_detached(
                    host.state, launch.module_command(_MODULE), lock, files.stderr
                )
                spawned = True
            finally:
                os.close(lock)
        time.sleep(0.02)
    return answer


def pid(host: Host) -> int | None:
    said = ProxyFiles(host.state).lock.read_bytes().strip() if is_running(host) else b""
    return int(said) if said.isdigit() else None


def stop(host: Host) -> None:
    """Returns when it takes no more requests. Its streams go on to their ends."""
    files, deadline = ProxyFiles(host.state), time.monotonic() + _STOP_SECONDS
    if not is_running(host):
        return
    files.stop.touch()
    old = pid(host)
    while is_running(host) and pid(host) == old:
        if time.monotonic() > deadline and old:  # it is frozen
            system.end_process(old, force=True)
        time.sleep(0.02)


def restart(host: Host) -> dict[str, Any]:
    stop(host)
    return start(host)


def wanted_files(host: Host) -> dict[Path, bytes]:
    """It gets a service wherever the daemon has one."""
    if not (daemons := service.of(host.state)):
        return {}
    described = service_plan.description(host.state, module=_MODULE)
    errors = str(ProxyFiles(host.state).stderr)
    own = replace(described, errors=errors, title="The API proxy of claude-hooks")
    return render(service.MANAGERS[daemons.name](NAME), own)


def installed_manager(host: Host) -> service.Manager | None:
    return service_plan.proxy_manager(host.state)


def install_service(host: Host) -> str:
    """Returns why it is started on demand instead, if there is a reason to give."""
    if not (files := wanted_files(host)):
        remove_service(host)
    if service_plan.is_current(files):
        return ""
    stop(host)
    remove_service(host)
    for path, data in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, data)
    try:
        service.run(manager.enable if (manager := installed_manager(host)) else [])
    except UserError as error:
        remove_service(host)
        return f"It has no service, since {error}; each session's start starts it."
    return ""


def remove_service(host: Host) -> None:
    service_plan.remove_proxy_service(host.state)
