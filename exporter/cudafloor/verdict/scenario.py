"""A what-if: the facts as they would be on another driver or GPU, or under another toolkit mode."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from cudafloor.checks.host.gpus import refusal
from cudafloor.checks.package.forward_compat import NewStart
from cudafloor.checks.situation import given_gpus
from cudafloor.facts.host import NVML_MISMATCH, Flavor, Gpu, Host, ToolkitMode
from cudafloor.facts.node import NodeFacts
from cudafloor.facts.versions import DriverVersion
from cudafloor.facts.workload import Bundle, Source, Workload
from cudafloor.knowledge.tables import Tables

# https://docs.nvidia.com/datacenter/tesla/driver-installation-guide/, R620 edition
_ONLY_OPEN_SINCE = 620


class Scenario(NamedTuple):
    """What is to be different about a node. A field that is left out stays as it is."""

    driver: DriverVersion | None = None
    """It is installed and loaded."""
    gpus: tuple[Gpu, ...] = ()
    """They replace the host's, and each workload is given all of them."""
    toolkit_mode: ToolkitMode | None = None

    def applied_to(self, facts: NodeFacts, tables: Tables) -> NodeFacts:
        """Return the node in this scenario, with each workload as a new start would leave it."""
        host = self.host_after(facts.host, tables)

        def started(workload: Workload) -> Workload:
            if self.gpus:
                workload = replace(workload, gpus=tuple(range(len(self.gpus))))
            is_new_start = self.driver or self.gpus or workload.source is Source.IMAGE
            return restarted_on(host, workload, tables) if is_new_start else workload

        return NodeFacts(host, facts.workloads and tuple(map(started, facts.workloads)))

    def host_after(self, host: Host, tables: Tables) -> Host:
        if self.toolkit_mode:
            host = replace(host, toolkit_modes=(self.toolkit_mode,))
        if self.gpus:
            host = replace(host, gpus=self.gpus, gpus_counted=True, gpus_on_bus=None, gpus_expected=None)
            host = replace(host, fabric_manager=None, module_flavor=None)  # both follow from the hardware
        return _with_driver(host, self.driver, tables) if self.driver else host


def restarted_on(host: Host, workload: Workload, tables: Tables) -> Workload:
    """Return the workload as a new start on this host would leave it.

    Forward compatibility is switched on or off again, and nothing has been observed yet.
    """
    driver, workload = host.loaded_driver, workload.without_observations()
    # A container's facts already show how it is started. An image's depend on the host.
    modes = host.toolkit_modes if workload.source is Source.IMAGE else ()
    if modes and workload.require:
        workload = replace(workload, require=replace(workload.require, enforced=modes == (ToolkitMode.LEGACY,)))
    if not driver or not any(bundle.compat for bundle in workload.bundles):
        return workload
    has_hook = modes != (ToolkitMode.NONE,)
    start = NewStart(driver, host.container_toolkit, given_gpus(host, workload), tables, has_hook)

    def restarted(bundle: Bundle) -> Bundle:
        return replace(bundle, compat=start.leaves(bundle.compat, bundle.known_cuda)) if bundle.compat else bundle

    return replace(
        workload,
        bundle=restarted(workload.bundle),
        alternatives=tuple(map(restarted, workload.alternatives)),
        others=tuple(map(restarted, workload.others)),
    )


def depends_on_toolkit(workload: Workload) -> bool:
    return bool(workload.require or any(bundle.compat for bundle in workload.bundles))


def _with_driver(before: Host, version: DriverVersion, tables: Tables) -> Host:
    manager = before.fabric_manager
    if manager and (manager.version or manager.driver_library):
        manager = replace(manager, version=str(version), driver_library=None)
    nvml_is_fixed = before.nvml_error == NVML_MISMATCH
    return replace(
        before,
        driver=version,
        installed_driver=version,
        driver_cuda=None,
        module_flavor=Flavor.OPEN if version.branch >= _ONLY_OPEN_SINCE else before.module_flavor,
        fabric_manager=manager,
        cdi_specs=(),  # this and the next describe the node as it is
        next_boot=None,
        # A GPU that the old driver refused is judged anew; one that broke stays broken.
        gpus=before.gpus
        and tuple(replace(gpu, lost=None) if refusal(gpu, before, tables) else gpu for gpu in before.gpus),
        nvml_error=None if nvml_is_fixed else before.nvml_error,
        errors=tuple(name for name in before.errors if not (nvml_is_fixed and name == "nvml")),
    )
