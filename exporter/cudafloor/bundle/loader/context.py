"""What every step of reading a bundle works with."""

from __future__ import annotations

import msgspec

from cudafloor.bundle.files.index import Index
from cudafloor.bundle.loader.program import Program
from cudafloor.facts.workload import Setting
from cudafloor.knowledge.tables import Tables


class ReadContext(msgspec.Struct, frozen=True):
    index: Index
    program: Program
    setting: Setting
    tables: Tables

    @property
    def uses_image(self) -> bool:
        """False where the root is a host's, whose toolkit never decides a workload's CUDA."""
        return self.setting is Setting.ROOT

    def was_mapped(self, is_mapped: bool) -> bool | None:
        """None where no process was seen, so that nothing could be mapped."""
        return is_mapped if self.program.is_running or self.program.mapped else None
