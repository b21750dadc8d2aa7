"""Every kind of change."""

from __future__ import annotations

from cudafloor.rollout.changes.abandon import Abandon
from cudafloor.rollout.changes.change import Change
from cudafloor.rollout.changes.kernel import KernelUpdate
from cudafloor.rollout.changes.rollback import Rollback
from cudafloor.rollout.changes.upgrade import DriverUpgrade

CHANGES: dict[str, Change] = {
    change.playbook: change for change in (DriverUpgrade(), KernelUpdate(), Rollback(), Abandon())
}
"""By the playbook that makes each."""
