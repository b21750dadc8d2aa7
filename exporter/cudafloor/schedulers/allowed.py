"""The nodes that a job may be placed on, as a scheduler sees them: by CPU, driver and compute capability."""

from __future__ import annotations

from collections.abc import Sequence

from cudafloor.decisions.needs import Needs
from cudafloor.facts.host import Gpu
from cudafloor.facts.versions import Capability, DriverVersion
from cudafloor.knowledge.gpu_models import listed_models, typical_gpu
from cudafloor.knowledge.tables import Tables


class AllowedNodes:
    """Those on which none of a job's workloads fails. Any GPUs that are given leave all others out."""

    def __init__(self, all_needs: Sequence[Needs], gpus: Sequence[Gpu], tables: Tables) -> None:
        self.tables = tables
        self._all_needs = all_needs
        self._given = gpus
        self.architectures = sorted({each for needs in all_needs if (each := needs.workload.architecture)})
        """The CPUs that the workloads were built for. No node suits more than one."""
        self.drivers = sorted({driver for needs in all_needs for driver in needs.drivers})
        """The boundaries: each represents the drivers up to the next one."""
        capabilities = {capability for needs in all_needs for capability in needs.capabilities}
        for given in filter(None, (gpu.compute_capability for gpu in gpus)):
            capabilities |= {given, given.following}
        self.capabilities = sorted(capabilities)
        """The boundaries: each represents the capabilities up to the next one."""
        self._typical = {capability: typical_gpu(capability, tables) for capability in self.capabilities}

    def allows(self, capability: Capability, driver: DriverVersion) -> bool:
        if not self._given:
            return self._may_run_on(self._typical[capability], driver)
        alike = [gpu for gpu in self._given if gpu.compute_capability == capability]
        return bool(alike) and all(self._may_run_on(gpu, driver) for gpu in alike)

    def can_exist(self, capability: Capability, driver: DriverVersion) -> bool:
        """Whether that driver runs such a GPU at all."""
        return not self._all_needs[0].on(self._typical[capability], driver).is_unsupported

    @property
    def is_every_node(self) -> bool:
        """Whether it allows every driver and GPU."""
        return all(self.allows(capability, driver) for capability in self.capabilities for driver in self.drivers)

    def wrongly_allowed(self) -> list[Gpu]:
        """Models that fail where others of their capability run, as GeForce cards do under forward compatibility."""

        def differs(gpu: Gpu, driver: DriverVersion) -> bool:
            capability = gpu.compute_capability
            return bool(capability and self.allows(capability, driver) and not self._may_run_on(gpu, driver))

        models = [] if self._given else listed_models(self.tables)
        return [gpu for gpu in models if any(differs(gpu, driver) for driver in self.drivers)]

    def _may_run_on(self, gpu: Gpu, driver: DriverVersion) -> bool:
        return all(needs.may_run_on(gpu, driver) for needs in self._all_needs)
