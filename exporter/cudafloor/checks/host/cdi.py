"""A CDI spec is written for one driver, and goes on naming its files and device numbers after an upgrade."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.checks.finding import Finding
from cudafloor.checks.situation import HostSituation
from cudafloor.facts.cdi import CdiSpec
from cudafloor.facts.host import Host
from cudafloor.knowledge.reasons import Reason


def cdi_specs_are_current(situation: HostSituation) -> Iterator[Finding]:
    host = situation.host
    for spec in host.cdi_specs if host.driver else ():
        if finding := _fault(spec, host):
            # Only NVIDIA's Kubernetes components name a spec after its kind.
            yield finding.with_details(
                path=spec.path,
                is_from_pod="nvidia.com" in spec.path,
                has_old_podman=spec.has_old_podman,
                is_fallback=spec.is_podmans_fallback,
            )


def _fault(spec: CdiSpec, host: Host) -> Finding | None:
    if spec.error:
        return Finding.of(Reason.CDI_SPEC_STALE, "invalid", error=spec.error)
    if spec.clashes_with:
        return Finding.of(Reason.CDI_SPEC_STALE, "clash", other=spec.clashes_with)
    if spec.too_new_for_podman:
        return Finding.of(Reason.CDI_SPEC_STALE, "too_new", present=spec.too_new_for_podman)
    if spec.unseen_by_podman:
        return Finding.of(Reason.CDI_SPEC_STALE, "unseen", present=spec.unseen_by_podman)
    if spec.driver and host.driver and not spec.driver.could_be(host.driver):
        return Finding.of(Reason.CDI_SPEC_STALE, "driver", present=spec.driver, needed=host.driver)
    awaits_uvm = host.uvm_obstacle and (spec.missing_file or "").startswith("/dev/nvidia-uvm")
    if spec.missing_file and not awaits_uvm:
        return Finding.of(Reason.CDI_SPEC_STALE, "file", file=spec.missing_file)
    if spec.uvm_major and host.uvm_major and spec.uvm_major != host.uvm_major:
        return Finding.of(Reason.CDI_SPEC_STALE, "uvm", present=spec.uvm_major, needed=host.uvm_major)
    if spec.missing_gpu:
        return Finding.of(Reason.CDI_SPEC_STALE, "gpu", file=spec.missing_gpu)
    return None
