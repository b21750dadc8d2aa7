"""How a systemd service ended, from what systemd wrote to the journal.

Its properties on D-Bus would not do: systemd forgets a unit that has ended well, and overwrites the result of one
that it restarts. The message ids and fields are those of systemd's catalog and of `unit_log_process_exit`.
"""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from cudafloor.system import child
from cudafloor.system.clock import Clock
from cudafloor.system.paths import read_link
from cudafloor.workloads.model.log_place import JournalLog
from cudafloor.workloads.model.sighting import Ending

_UNIT_SUCCEEDED = "7ad2d189f7e94e70a38c781354912448"
_FIELDS = "MESSAGE_ID,COMMAND,EXIT_CODE,EXIT_STATUS,UNIT_RESULT"
_PAUSES_SECONDS = (0.5, 2.0)
"""The pause between two queries. The unit may take a moment to stop, and the journal to record that."""
_GIVE_UP_SECONDS = 15.0


class Invocation(NamedTuple):
    """One run of a service."""

    id: str
    manager: int | None
    """The user whose own systemd runs it. None for the system's."""

    @property
    def output(self) -> JournalLog:
        return JournalLog((f"_SYSTEMD_INVOCATION_ID={self.id}",))


def invocation_of(procfs: str, service: str, manager: int | None) -> Invocation | None:
    """Its present run, by the link that systemd keeps for journald."""
    runtime = "/run" if manager is None else f"/run/user/{manager}"
    target = read_link(f"{procfs}/1/root{runtime}/systemd/units/invocation:{service}") or ""
    return Invocation(target, manager) if re.fullmatch("[0-9a-f]{32}", target) else None


def ending_in(entries: Iterable[Mapping[str, object]]) -> Ending | None:
    """None while they show no end. systemd logs a process's exit only if it counts that as a failure."""
    for entry in entries:
        status = str(entry.get("EXIT_STATUS"))
        if entry.get("COMMAND") == "ExecStart" and status.isdecimal():
            return Ending.of_exit_code(int(status) if entry.get("EXIT_CODE") == "exited" else 128 + int(status))
        if entry.get("MESSAGE_ID") == _UNIT_SUCCEEDED:
            return Ending.WELL
        if "UNIT_RESULT" in entry:  # it failed, but not because of its own program
            return Ending.UNKNOWN
    return None


class JournalQuery:
    """Asks journalctl how one run of a service ended, a few times if need be, and never waits for it."""

    def __init__(self, invocation: Invocation, clock: Clock) -> None:
        self._invocation = invocation
        self._clock = clock
        self._pauses = list(_PAUSES_SECONDS)
        self._ask_at = clock.now()
        self._give_up_at = clock.now() + _GIVE_UP_SECONDS
        self._journalctl: subprocess.Popen[bytes] | None = None

    def poll(self) -> Ending | None:
        """None to be polled again."""
        now = self._clock.now()
        if self._journalctl and self._journalctl.poll() is not None:
            output, _ = self._journalctl.communicate()
            self._journalctl = None
            if ending := ending_in(map(json.loads, output.splitlines())):
                return ending
            if not self._pauses:
                return Ending.UNKNOWN
            self._ask_at = now + self._pauses.pop(0)
        if now >= self._give_up_at:
            return Ending.UNKNOWN
        if not self._journalctl and now >= self._ask_at:
            try:
                self._journalctl = child.start_program(self._command())
            except OSError:  # as in the exporter's own image, which has no journalctl
                return Ending.UNKNOWN
        return None

    def close(self) -> None:
        if self._journalctl:
            child.stop(self._journalctl)

    def _command(self) -> list[str]:
        run, manager = self._invocation
        # journald itself sets the fields that begin with an underscore, so nobody else can forge them.
        if manager is None:
            matches = ["_PID=1", f"INVOCATION_ID={run}"]
        else:
            matches = [f"_UID={manager}", f"USER_INVOCATION_ID={run}"]
        return ["journalctl", "--quiet", "--lines=20", "--output=json", f"--output-fields={_FIELDS}", *matches]
