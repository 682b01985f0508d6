"""How much of the 5-hour and 7-day limits is used, as the proxy or the status line last heard."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.common.paths import State

PREFIX = "anthropic-ratelimit-unified-"
WINDOWS = {"five_hour": ("5h", 5 * 3600), "seven_day": ("7d", 7 * 24 * 3600)}


class Window(NamedTuple):
    used: float  # from 0 to 1
    resets: float  # 0 if unknown


def stored(state: State) -> dict[str, Any] | None:
    """ratelimit-state.json, a stored format."""
    with suppress(OSError, msgspec.MsgspecError):
        data = (state.root / "ratelimit-state.json").read_bytes()
        return msgspec.json.decode(data, type=dict[str, Any])
    return None


def windows_in(saved: Mapping[str, Any] | None) -> dict[str, Window]:
    """Those that have not been reset since."""
    found = {}
    for name, (short, seconds) in WINDOWS.items():
        with suppress(LookupError, TypeError, ValueError, AttributeError):
            headers = (saved or {})["raw_headers"]
            used = float(headers[f"{PREFIX}{short}-utilization"])
            resets = float(headers.get(f"{PREFIX}{short}-reset") or 0)
            ends = resets or heard_at(saved) + seconds
            if math.isfinite(used) and time.time() < ends < time.time() + 2 * seconds:
                found[name] = Window(used, resets)
    return found


def heard_at(saved: Mapping[str, Any] | None) -> float:
    with suppress(LookupError, TypeError, ValueError):
        return datetime.fromisoformat((saved or {})["last_updated"]).timestamp()
    return 0


def as_headers(windows: Mapping[str, Window]) -> dict[str, str]:
    return {
        f"{PREFIX}{WINDOWS[name][0]}-{field}": value
        for name, one in windows.items()
        for field, value in (("utilization", f"{one.used:g}"), ("reset", f"{one.resets:.0f}"))
    }


def last_weekly_reset(saved: Mapping[str, Any] | None) -> float:
    """As last heard, moved on by whole weeks if it has passed. 0 if unknown."""
    week = WINDOWS["seven_day"][1]
    with suppress(LookupError, TypeError, ValueError):
        resets = float((saved or {})["raw_headers"][f"{PREFIX}7d-reset"])
        if 0 < resets < time.time() + 2 * week:
            return resets + week * max(math.ceil((time.time() - resets) / week), 0)
    return 0


def store(state: State, headers: Mapping[str, str], asked_at: str | None = None) -> None:
    """A slow reply does not replace a later one's figures, nor one window another's."""
    now, before = datetime.now(UTC).isoformat(timespec="seconds"), stored(state) or {}
    if asked_at and asked_at < (latest := str(before.get("proxied_at", ""))) and latest[:19] <= now:
        return
    saved: dict[str, Any] = {"last_updated": now, "source_request_ts": asked_at or now}
    saved["proxied_at"] = asked_at or before.get("proxied_at", "")
    saved |= {"representative_claim": headers.get(f"{PREFIX}representative-claim")}
    saved |= {"raw_headers": dict(headers)}
    if not (heard := windows_in(saved)):
        return
    kept = {name: one for name, one in windows_in(before).items() if name not in heard}
    saved["raw_headers"] |= as_headers(kept)
    for name, one in (heard | kept).items():
        saved |= {f"{name}_utilization": one.used, f"{name}_remaining": max(1 - one.used, 0)}
    write_atomically(state.root / "ratelimit-state.json", msgspec.json.encode(saved), sync=False)
