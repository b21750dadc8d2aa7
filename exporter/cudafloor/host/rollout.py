"""The record that the Ansible collection keeps on a node while it changes the driver."""

from __future__ import annotations

from typing import NamedTuple

import msgspec

from cudafloor.inputs.text import printable
from cudafloor.system.paths import Paths, modified_at, read_bytes

RECORD = "/var/lib/cudafloor/rollout.json"
_ENDED = ("done", "abandoned")
_MAX_BYTES = 8 << 20
_UNSTATED_SECONDS = 2 * 3600  # a record without a format number has no deadline


class Rollout(NamedTuple):
    """A change of this node's driver or kernel that has begun and not ended, or was abandoned with the node drained."""

    phase: str
    target: str
    deadline: float | None
    """When the phase will have ended, unless the rollout has stalled."""

    def holds_node(self, now: float) -> bool:
        """A node is in service during its soak. If that is overdue, no gate is watching it."""
        return self.phase != "soak" or self.deadline is None or now <= self.deadline


class _Driver(msgspec.Struct):
    version: str


class _KernelChange(msgspec.Struct):
    before: str
    after: str


class _Work(msgspec.Struct):
    before: _Driver
    after: _Driver
    phase: str
    kernels: _KernelChange | None = None
    is_of_kernel: bool = False
    is_reverting: bool = False
    is_drained: bool = False
    stranded: str = ""


class _Record(msgspec.Struct):
    work: _Work | None = None
    deadline: float | None = None


def unfinished_rollout(paths: Paths) -> Rollout | None:
    """None also where the record cannot be read."""
    path = paths.on_host(RECORD)
    try:
        record = msgspec.json.decode(read_bytes(path, _MAX_BYTES) or b"{}", type=_Record)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    work, written_at = record.work, modified_at(path)
    if not work or (work.phase in _ENDED and not work.is_drained):
        return None
    before, after = work.before.version, work.after.version
    if work.kernels and work.is_of_kernel:
        before, after = work.kernels.before, work.kernels.after
    target = before if work.is_reverting else after
    deadline = record.deadline or (written_at and written_at + _UNSTATED_SECONDS)
    return Rollout("stranded" if work.stranded else printable(work.phase), printable(target), deadline)
