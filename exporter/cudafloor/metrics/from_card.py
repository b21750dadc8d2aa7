"""The series of a judged card."""

from __future__ import annotations

import calendar
import datetime
from collections.abc import Iterable, Mapping, Sequence

from msgspec import UNSET

from cudafloor.checks.finding import Finding
from cudafloor.checks.host.fabric import ManagerState, fabric_ready, manager_state
from cudafloor.checks.package.floor import Floor
from cudafloor.facts.host import Host
from cudafloor.facts.node import NodeFacts
from cudafloor.facts.workload import Workload
from cudafloor.inputs.text import printable
from cudafloor.knowledge.driver_support import host_support
from cudafloor.knowledge.exposure import exposures_of
from cudafloor.knowledge.gpu_models import last_branch_for
from cudafloor.knowledge.tables import Tables
from cudafloor.metrics.catalogue import LIMITS, WORKLOAD_LABELS, Metric
from cudafloor.metrics.series import Series
from cudafloor.verdict.driver_change import Fate
from cudafloor.verdict.model import Verdict, WorkloadVerdict
from cudafloor.verdict.policy import USUAL
from cudafloor.verdict.status import Status


def host_series(host: Host, verdict: Verdict, tables: Tables, today: datetime.date) -> Series:
    series = Series()
    _driver(series, host, tables)
    _gpus(series, host)
    series.add(Metric.GPUS_LAST_BRANCH, last_branch_for(host, tables))
    for each in exposures_of(host, tables, today):
        labels = {"product": each.product, "version": each.version, "fixed_in": each.fixed_in}
        series.add(Metric.VULNERABILITY_SCORE, each.score, None, **labels)
    series.one_of(Metric.HOST_STATUS, "status", USUAL.status(verdict), Status)
    _findings(series, Metric.HOST_FINDING, verdict.findings, None)
    return series


def total_series(
    frame: NodeFacts,
    listed: Sequence[tuple[Workload, WorkloadVerdict]],
    fates: Mapping[int, Sequence[Fate]],
    limits: Iterable[str],
) -> Series:
    """The series that summarize the workloads of interest. `fates` has their outcomes on each supported branch."""
    series = Series()
    # A sum over some of the workloads would be mistaken for a sum over all of them.
    if frame.workloads is not None and "workloads" not in frame.host.errors:
        floors = [verdict.required_branch for each, verdict in listed if each.gpu_access and verdict.required_branch]
        series.add(Metric.REQUIRED_BRANCH, max(floors, default=None))
        for branch, on_branch in fates.items():
            series.add(Metric.BRANCH_BLOCKERS, on_branch.count(Fate.BREAKS), branch=branch)
            series.add(Metric.BRANCH_UNKNOWN_WORKLOADS, on_branch.count(Fate.UNKNOWN), branch=branch)
    reached = {*limits, *(workload.limit for workload, _ in listed)}
    for limit in LIMITS:
        series.add(Metric.LIMIT_REACHED, limit in reached, limit=limit)
    return series


def _driver(series: Series, host: Host, tables: Tables) -> None:
    series.add(Metric.DRIVER_LOADED, None if host.driver is UNSET else host.driver is not None)
    if host.installed_driver:
        series.add(Metric.DRIVER_INSTALLED_INFO, 1, version=host.installed_driver)
    if host.nvml_error:
        series.add(Metric.NVML_ERROR_INFO, 1, error=host.nvml_error)
    if not host.driver:
        return
    support = host_support(host, tables)
    branch = tables.branch(host.driver.branch) if not host.platform else None
    series.add(
        Metric.DRIVER_INFO,
        1,
        version=host.driver,
        branch=host.driver.branch,
        branch_type=branch and branch.type,
        cuda=support.cuda if support and support.exact else None,
        module_flavor=host.module_flavor,
    )
    series.add(Metric.DRIVER_IN_CONTAINER, host.driver_in_container)
    series.add(Metric.DRIVER_BRANCH, host.driver.branch)
    if branch and branch.end_of_life:
        series.add(Metric.DRIVER_BRANCH_END_OF_LIFE_TIMESTAMP_SECONDS, calendar.timegm(branch.end_of_life.timetuple()))


def _gpus(series: Series, host: Host) -> None:
    series.add(Metric.GPUS, host.usable_gpus)
    series.add(Metric.GPUS_ON_BUS, host.gpus_on_bus)
    series.add(Metric.GPUS_PASSED_THROUGH, host.gpus_passed_through)
    series.add(Metric.GPUS_EXPECTED, host.gpus_expected)
    for position, gpu in enumerate(host.gpus or ()):
        if gpu.lost:
            continue
        index = position if gpu.index is None else gpu.index
        series.add(
            Metric.GPU_INFO,
            1,
            gpu=index,
            uuid=gpu.uuid,
            pci_bus_id=gpu.pci_bus_id,
            name=gpu.name,
            compute_capability=gpu.compute_capability,
            brand=gpu.brand,
        )
        series.add(Metric.GPU_PERSISTENCE_MODE, gpu.persistence_mode, gpu=index, uuid=gpu.uuid)
        if gpu.fabric_state:
            series.add(Metric.GPU_FABRIC_STATE, 1, gpu=index, uuid=gpu.uuid, state=gpu.fabric_state)
    series.one_of(Metric.FABRIC_MANAGER_STATE, "state", manager_state(host), ManagerState)
    series.add(Metric.FABRIC_READY, fabric_ready(host))


def workload_labels(workload: Workload) -> dict[str, str]:
    w = workload
    values = (w.runtime or "other", w.name, w.container, w.namespace, w.pod, w.hpc_job)
    return {label: printable(value) for label, value in zip(WORKLOAD_LABELS, values, strict=True) if value}


def workload_series(workload: Workload, verdict: WorkloadVerdict) -> Series:
    w = workload
    series = Series()
    of = workload_labels(w)
    bundle = w.bundles[verdict.deciding]
    series.one_of(Metric.WORKLOAD_STATUS, "status", USUAL.status(verdict), Status, of)
    if verdict.floor is not Floor.UNKNOWN:
        series.add(Metric.WORKLOAD_FLOOR_SATISFIED, verdict.floor is not Floor.UNSATISFIED, of)
    series.add(Metric.WORKLOAD_REQUIRED_BRANCH, verdict.required_branch, of)
    series.add(
        Metric.WORKLOAD_INFO,
        1,
        of,
        image=w.image,
        cuda=bundle.known_cuda,
        framework=bundle.framework,
        framework_version=bundle.framework_version,
        cudnn=bundle.cudnn,
        nccl=bundle.nccl,
    )
    _findings(series, Metric.WORKLOAD_FINDING, verdict.findings, of)
    _packages_at_fault(series, w, verdict, of)
    series.add(Metric.WORKLOAD_GPU_ACCESS, w.gpu_access, of)
    series.add(Metric.WORKLOAD_GPU_IN_USE, w.gpu_in_use, of)
    series.add(Metric.WORKLOAD_RUNNING, w.running, of)
    series.add(Metric.WORKLOAD_RECENT_FAILURES, w.recent_failures, of)
    series.add(Metric.WORKLOAD_LAST_FAILURE_TIMESTAMP_SECONDS, w.last_failure, of)
    if outcome := w.what_happened:
        series.add(Metric.WORKLOAD_OUTCOME, 1, of, outcome=outcome)
    series.add(Metric.WORKLOAD_FAILED_RUNS, w.failed_runs or None, of)
    series.add(Metric.WORKLOAD_LAST_FAILED_RUN_TIMESTAMP_SECONDS, w.last_failed_run, of)
    return series


def _packages_at_fault(series: Series, workload: Workload, verdict: WorkloadVerdict, of: Mapping[str, str]) -> None:
    packages = [
        package for bundle in (workload.bundles[verdict.deciding], *workload.bundles) for package in bundle.packages
    ]
    at_fault = {f.name: p for f in reversed(verdict.fatal) for p in reversed(packages) if p.name == f.package}
    for reason, package in sorted(at_fault.items()):
        cuda = None if package.variant else package.cuda  # the finding does not say which of its builds
        labels = {"package_name": package.name, "package_version": package.version, "package_cuda": cuda}
        series.add(Metric.WORKLOAD_PACKAGE_AT_FAULT_INFO, 1, of, reason=reason, **labels)


def _findings(series: Series, metric: Metric, findings: tuple[Finding, ...], of: Mapping[str, str] | None) -> None:
    worst = {finding.name: finding.severity for finding in reversed(findings)}  # they come worst first
    for reason, impact in sorted(worst.items()):
        series.add(metric, 1, of, reason=reason, impact=impact)
