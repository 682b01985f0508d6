"""The week that the limit counts, and how fast it is being used."""

import time
from datetime import UTC, datetime, timedelta
from typing import Any

from claude_hooks.daemon.usage import limits
from claude_hooks.daemon.usage.statistics.ledger import QUARTER

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEK = 7 * 24 * 3600


def week_of(now: float, configured: str, reported: float, back: int = 0) -> tuple[float, float]:
    """Its start and end. A configured one follows the local clock through daylight saving."""
    if reported and not configured.strip():
        end = round(reported / QUARTER) * QUARTER - back * _WEEK
        return end - _WEEK, end
    day, clock = (configured.strip() or "mon 0:00").lower().split()
    hour, minute = map(int, clock.split(":"))
    today = datetime.fromtimestamp(now)
    start = today.replace(hour=hour, minute=minute, second=0, microsecond=0)
    start -= timedelta(days=(today.weekday() - _DAYS.index(day[:3])) % 7)
    start -= timedelta(weeks=back + (start > today))
    return start.timestamp(), (start + timedelta(weeks=1)).timestamp()


def burn(saved: dict[str, Any] | None) -> dict[str, Any]:
    """For each window, when it would be full at its mean pace so far."""
    found: dict[str, Any] = dict.fromkeys(limits.WINDOWS)
    for name, window in limits.windows_in(saved).items():
        left = window.resets - time.time()
        elapsed = max(limits.WINDOWS[name][1] - left, 1)
        full_in = max(1 - window.used, 0) * elapsed / window.used if window.used > 0 else None
        found[name] = {"utilization": window.used}
        if window.resets:
            found[name] |= {
                "reset_utc": f"{datetime.fromtimestamp(window.resets, UTC):%Y-%m-%dT%H:%M:%SZ}",
                "reset_in_s": int(left),
                "elapsed_s": int(elapsed),
                "burn_per_hour": 3600 * window.used / elapsed,
                "eta_to_full_s": None if full_in is None else int(full_in),
                "will_exhaust_before_reset": full_in is not None and full_in < left,
            }
    return found | {
        name: (saved or {}).get(name) for name in ("representative_claim", "last_updated")
    }
