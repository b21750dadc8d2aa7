"""What `health` must remember from one run to the next."""

from __future__ import annotations

import logging
import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from cudafloor.facts.host import HUNG_SECONDS, Host
from cudafloor.facts.value import Value
from cudafloor.host.nvml import HUNG, SECONDS_TO_WAKE
from cudafloor.inputs.errors import InputError
from cudafloor.inputs.reading import convert
from cudafloor.system.paths import Paths, read_json

_log = logging.getLogger(__name__)
PATH = "/var/lib/cudafloor/health.json"
_LONGEST_PAUSE_SECONDS = 3600
"""Two hangs that are further apart than this are not taken for one."""


class HealthNotes(Value, frozen=True):
    """The contents of `PATH`. Times are Unix times."""

    hung_since: float | None = None
    last_hung: float | None = None
    is_persistent: bool = False
    """NVML's last answer showed persistence mode on every GPU, so waking them takes no time."""
    failure: str | None = None
    """The failure that NHC was last told of, until it is told that the host is healthy."""
    failure_source: str | None = None
    """The exporter that gave it, if one was named."""

    def after_reading(self, host: Host | None, nvml_seconds: float, now: float, uptime: int | None) -> HealthNotes:
        """Return the notes after one more reading of the host, which is None if that reading hung."""
        if host and host.nvml_error is None:
            is_persistent = bool(host.gpus) and all(gpu.persistence_mode for gpu in host.gpus or ())
            return replace(self, hung_since=None, last_hung=None, is_persistent=is_persistent)
        if host:
            may_be_waking = not self.is_persistent and len(host.gpus or ()) * SECONDS_TO_WAKE > nvml_seconds
            if host.nvml_error != HUNG or may_be_waking:
                return replace(self, hung_since=None, last_hung=None)
        longest_pause = _LONGEST_PAUSE_SECONDS if uptime is None else min(_LONGEST_PAUSE_SECONDS, uptime)
        goes_on = self.last_hung is not None and 0 <= now - self.last_hung <= longest_pause
        return replace(self, hung_since=self.hung_since if goes_on else now, last_hung=now)

    @property
    def is_driver_hung(self) -> bool:
        return self.hung_since is not None and (self.last_hung or 0) - self.hung_since >= HUNG_SECONDS


class NotesFile:
    """The notes on one host."""

    def __init__(self, paths: Paths) -> None:
        self._path = Path(paths.on_host(PATH))
        try:
            self.notes = convert(read_json(str(self._path)), HealthNotes)
        except InputError:
            self.notes = HealthNotes()

    def save(self, notes: HealthNotes) -> None:
        """A user who may not write there gets answers without a memory."""
        if notes == self.notes:
            return
        self.notes = notes
        partial = self._path.with_suffix(f".{os.getpid()}")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(msgspec.json.encode(notes))
            partial.replace(self._path)
        except OSError as error:
            _log.debug("%s cannot be written: %s", self._path, error.strerror)
