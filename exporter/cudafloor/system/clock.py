"""The time, as an object that a test can replace."""

from __future__ import annotations

import datetime
import re
import time
from collections.abc import Callable
from typing import NamedTuple

from cudafloor.system.paths import read_text


def _since_boot() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Clock(NamedTuple):
    """The node's two clocks."""

    now: Callable[[], float] = _since_boot
    """Seconds since boot. Nobody can step this one, and the kernel dates processes by it."""
    wall: Callable[[], float] = time.time
    """Only for dates that come from files, or go out in a card."""

    def booted(self) -> float:
        """When the node booted, by the wall clock as it is set now."""
        return self.wall() - self.now()

    def since_boot(self, date: float) -> float:
        """A date from a file or a record. One in the future was written before the clock was stepped back."""
        return min(date - self.booted(), self.now())


def uptime_of(procfs: str) -> int | None:
    seconds = (read_text(f"{procfs}/uptime", 64) or "").partition(".")[0]
    return int(seconds) if seconds.isdecimal() else None


def after(now: float, pause: float) -> float:
    """A deadline. After a long pause it may be a little early, so that one wake-up serves many deadlines."""
    grid = pause // 8
    return (now + pause) // grid * grid if grid else now + pause


def unix_time_of(text: str | None) -> float:
    """Read Go's RFC 3339, whose nine decimals Python 3.10 cannot parse. 0 for Go's zero time, and any other text."""
    match = re.fullmatch(r"([1-9][\d-]+T[\d:]+)(\.\d+)?(Z|[+-][\d:]+)", text or "")
    if not match:
        return 0.0
    try:
        whole = datetime.datetime.fromisoformat(match[1] + match[3].replace("Z", "+00:00"))
    except ValueError:
        return 0.0
    return whole.timestamp() + float(match[2] or 0)
