"""The daily look at the release URL, and the notice."""

import asyncio
import time
from contextlib import aclosing, suppress
from datetime import datetime

import msgspec

from claude_hooks.client.common.files import write_atomically
from claude_hooks.daemon.admin.update_check import UpdateCheckConfig
from claude_hooks.daemon.core.breaker import cause_of
from claude_hooks.daemon.core.feature import Call, Check, Hook, Job, Parts
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation.packages import product_version
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import SessionStart
from claude_hooks.providers import http
from claude_hooks.providers.errors import ProviderError, RefusedError
from claude_hooks.providers.lazy_regex import lazy_regex

_JOB = _PROBLEM = "update-check"
_RELEASE = lazy_regex(r"v?(\d{1,9}(?:\.\d{1,9}){0,3})")  # and so no pre-release


class _Release(msgspec.Struct):
    tag_name: str = ""
    version: str = ""


class _Record(msgspec.Struct):
    """A stored format."""

    tried: float = 0
    failures: int = 0  # since a round of tries began
    latest: str = ""
    told: int = 0


def _read(host: Host) -> _Record:
    with suppress(OSError, msgspec.MsgspecError):
        return msgspec.json.decode((host.state.root / "update.json").read_bytes(), type=_Record)
    return _Record()


def _write(host: Host, record: _Record) -> None:
    write_atomically(host.state.root / "update.json", msgspec.json.encode(record), sync=False)


def _numbers(release: str) -> tuple[int, ...]:
    found = _RELEASE.match(release)
    return (*map(int, found[1].split(".")), 0, 0, 0)[:4] if found else ()


async def _schedule(runtime: Runtime) -> None:
    config, record = runtime.config[UpdateCheckConfig], _read(runtime)
    pause = config.retry_pause_seconds if record.failures else config.interval_seconds
    if config.url:
        delay = min(max(record.tried + pause - time.time(), 0), pause)
        await runtime.jobs.add(_JOB, None, key="", delay=delay)
    else:
        await runtime.jobs.cancel(_JOB, "")


async def _stop(runtime: Runtime) -> None:
    await runtime.jobs.cancel(_JOB, "")
    runtime.problems.clear(_PROBLEM)


async def _look(runtime: Runtime, _: None) -> None:
    config = runtime.config[UpdateCheckConfig]
    try:
        latest, fault = await asyncio.wait_for(_latest(config.url), config.timeout_seconds), ""
    except (ProviderError, TimeoutError) as error:
        latest, fault = "", cause_of(error, config.timeout_seconds)
    record = _read(runtime)
    record.tried, record.failures = time.time(), record.failures + 1 if fault else 0
    if record.failures > config.max_retries:
        record.failures = 0
        runtime.problems.report(
            _PROBLEM, f"The update check fails: {fault}", "see update_check.url"
        )
    elif not fault:
        runtime.problems.clear(_PROBLEM)
        if latest != record.latest:
            record.latest, record.told = latest, 0
    _write(runtime, record)
    await _schedule(runtime)


async def _latest(url: str) -> str:
    async with aclosing(http.Http(url)) as client, client.open("GET", anywhere=True) as response:
        release = http.decoded(await http.whole(response), _Release, client.place)
    if not (found := _RELEASE.fullmatch((release.tag_name or release.version).strip())):
        raise RefusedError("its answer names no release")
    return found[1]


async def _tell(runtime: Runtime, call: Call[SessionStart]) -> Reply | None:
    record = _read(runtime)
    due = record.latest and record.told < runtime.config[UpdateCheckConfig].max_notifications
    if not (due and call.attended and call.event.source == "startup"):
        return None
    if _numbers(record.latest) <= _numbers(ours := await asyncio.to_thread(product_version)):
        return None

    async def count(_: set[str]) -> None:
        _write(runtime, msgspec.structs.replace(now := _read(runtime), told=now.told + 1))

    notice = f"claude-hooks {record.latest} is out (this is {ours}); run `claude-hooks upgrade`."
    return Reply(notice=notice, on_delivered=count)


def _checks(host: Host) -> list[Check]:
    if not host.config[UpdateCheckConfig].url:
        return [Check("updates", "there is no URL to look at", "set update_check.url")]
    record = _read(host)
    when = f"{datetime.fromtimestamp(record.tried):%Y-%m-%d}" if record.tried else "never"
    return [Check("updates", f"the newest is {record.latest or 'unknown'}; last tried {when}")]


PARTS = Parts(
    hooks=[Hook(SessionStart, _tell)],
    jobs=[Job(_JOB, None, _look, long=True)],
    start=_schedule,
    stop=_stop,
    checks=_checks,
)
