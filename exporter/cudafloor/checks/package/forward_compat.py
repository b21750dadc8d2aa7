"""Forward compatibility: a newer libcuda in the workload, over the host's older kernel module."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from cudafloor.checks.finding import Finding
from cudafloor.checks.situation import GivenGpus, Situation
from cudafloor.facts.host import Gpu
from cudafloor.facts.versions import CudaVersion, DriverVersion
from cudafloor.facts.workload import Activation, Compat, Outcome
from cudafloor.knowledge.driver_support import DriverSupport, support_of
from cudafloor.knowledge.reason_row import Severity
from cudafloor.knowledge.reasons import Reason
from cudafloor.knowledge.tables import Tables

_READS_BRANCH_LIST_SINCE = (1, 20)


def compat_fits_host(situation: Situation) -> Iterator[Finding]:
    compat, driver = situation.bundle.compat, situation.driver
    if compat and driver and compat.driver != driver.version:
        is_a_guess = situation.is_idle_base_image or situation.workload.observed_outcome is Outcome.WORKING
        for finding in _findings(situation, compat, driver.version):
            yield finding.with_details(compat=compat.driver, left_by_hook=compat.left_by_hook).fatal_only_if(
                not is_a_guess
            )


def _findings(situation: Situation, compat: Compat, host: DriverVersion) -> Iterator[Finding]:
    if not compat.active:
        if compat.on_with_old_toolkit:
            yield Finding.of(Reason.COMPAT_UNSUPPORTED_BRANCH, "old_toolkit", present=host.branch).at_most(
                Severity.RISK
            )
        if compat.activation is Activation.BY_SCRIPT:
            yield Finding.of(Reason.COMPAT_OLDER_THAN_DRIVER, "by_script", present=host).at_most(Severity.RISK)
        return
    version = _version(compat, None, situation.tables)
    if version and version < host:
        if not version.is_bare or version.branch < host.branch:
            yield Finding.of(Reason.COMPAT_OLDER_THAN_DRIVER, "in_use", present=host)
        return
    problems = list(_problems(situation, compat, host.branch))
    yield from problems
    if not any(problem.is_fatal for problem in problems):
        if version and version.branch != host.branch:
            needed: DriverVersion | None = DriverVersion(str(version.branch))
        else:
            needed = version
        is_dead_end = bool(_dropped_gpu(situation, version))
        yield Finding.of(Reason.COMPAT_IN_USE, needed=needed, present=host, is_dead_end=is_dead_end)


def working_compat(situation: Situation) -> DriverSupport | None:
    """The compat library, where it is in use and not known to fail."""
    compat = situation.bundle.compat
    if not compat or not any(finding.reason is Reason.COMPAT_IN_USE for finding in compat_fits_host(situation)):
        return None
    version = _version(compat, situation.bundle.known_cuda, situation.tables)
    return support_of(version, compat.cuda, situation.tables) if version else None


def with_compat_settled(situation: Situation) -> Situation:
    """With `libcuda` the one that serves the bundle, and `active` worked out where the card leaves it out."""
    bundle, host = situation.bundle, situation.driver
    if host and bundle.compat and bundle.compat.active is None:
        start = NewStart(host.version, situation.host.container_toolkit, situation.given, situation.tables)
        situation = situation._replace(bundle=replace(bundle, compat=start.leaves(bundle.compat, bundle.known_cuda)))
    return situation._replace(libcuda=working_compat(situation) or host)


def possible_compat(situation: Situation) -> DriverSupport | None:
    """A compat library that would work, where nothing says whether it is in use."""
    compat = situation.bundle.compat
    return working_compat(_switched(situation, compat, True)) if compat and compat.active is None else None


class NewStart(NamedTuple):
    """A start of a container on some driver, under that version of the container toolkit."""

    driver: DriverVersion
    toolkit: str | None
    given: GivenGpus
    tables: Tables
    has_hook: bool = True
    """Whether the toolkit's hook runs."""

    def leaves(self, compat: Compat, cuda: CudaVersion | None) -> Compat:
        """The library, switched on or off as this start would have it."""
        if compat.activation is None or (compat.activation is Activation.AUTOMATIC and not compat.driver):
            return compat
        if compat.activation is Activation.BY_SCRIPT:
            return replace(compat, active=not compat.driver or compat.driver > self.driver)
        if compat.activation is not Activation.AUTOMATIC or not compat.driver:
            return replace(compat, active=compat.activation is Activation.FORCED)
        is_newer = compat.driver.branch > self.driver.branch
        if compat.probed:
            is_accepted = _branch_trouble(compat, self.driver.branch, cuda, self.tables) is not Severity.FATAL
            is_eligible = not any(_is_ineligible(gpu, self.tables) for gpu in self.given.gpus)
            return replace(compat, active=is_newer and is_accepted and is_eligible)
        if not self.has_hook:
            return replace(compat, active=False, on_with_old_toolkit=False)
        # The container toolkit's enable-cuda-compat hook. It never looks at the GPU.
        release = tuple(map(int, re.findall(r"\d{1,9}", self.toolkit or "")[:2]))
        if compat.branches is None or (release and release < _READS_BRANCH_LIST_SINCE):
            return replace(compat, active=is_newer, on_with_old_toolkit=False)
        active = self.driver.branch in compat.branches and compat.driver > self.driver
        return replace(compat, active=active, on_with_old_toolkit=is_newer and not active and not release)


def _switched(situation: Situation, compat: Compat, active: bool | None) -> Situation:
    return situation._replace(bundle=replace(situation.bundle, compat=replace(compat, active=active)))


def _dropped_gpu(situation: Situation, version: DriverVersion | None) -> Gpu | None:
    """A GPU whose generation the library's own branch no longer supports."""
    for gpu in situation.given.gpus:
        row = situation.tables.architecture(gpu.compute_capability) if gpu.compute_capability else None
        if version and row and row.last_branch and version.branch > row.last_branch:
            return gpu
    return None


def _problems(situation: Situation, compat: Compat, branch: int) -> Iterator[Finding]:
    tables = situation.tables
    if failing := situation.given.failing(lambda gpu: _is_ineligible(gpu, tables)):
        gpu, severity = failing
        yield Finding.of(Reason.COMPAT_UNSUPPORTED_GPU, "brand", gpu=gpu.label).at_most(severity)
    elif dropped := _dropped_gpu(situation, _version(compat, None, tables)):
        yield Finding.of(Reason.COMPAT_UNSUPPORTED_GPU, "generation", gpu=dropped.label).at_most(Severity.RISK)
    if trouble := _branch_trouble(compat, branch, situation.bundle.known_cuda, tables):
        case = "refused" if trouble is Severity.FATAL else "in_doubt"
        yield Finding.of(Reason.COMPAT_UNSUPPORTED_BRANCH, case, present=branch).at_most(trouble)


def _version(compat: Compat, bundled: CudaVersion | None, tables: Tables) -> DriverVersion | None:
    """Its own, or else the branch of its release."""
    release = compat.cuda or bundled
    branch = tables.branch_of(release) if release else None
    return compat.driver or (DriverVersion(str(branch)) if branch else None)


def _release(compat: Compat, bundled: CudaVersion | None, tables: Tables) -> CudaVersion | None:
    if compat.driver is None:
        return compat.cuda or bundled
    covered = tables.covers(compat.driver.branch)
    return compat.cuda or (tables.cuda_of(compat.driver.branch) if covered else None)


def _branch_trouble(compat: Compat, branch: int, bundled: CudaVersion | None, tables: Tables) -> Severity | None:
    """None where the library accepts this host branch, a risk where that is in doubt."""
    release = _release(compat, bundled, tables)
    row = next((row for row in tables.compat if row.cuda == release), None)
    if (row and branch in row.matrix) or (compat.driver and compat.driver.branch == branch):
        return None
    if compat.branches is not None:
        return None if branch in compat.branches else Severity.FATAL
    if row and branch in row.disputed:
        return Severity.RISK
    if row and row.listed is not None:
        if branch in row.listed:
            return None
        if compat.driver or compat.cuda:  # or else the release is only a guess from the bundle's
            return Severity.FATAL
    newest = release or bundled
    never = any(newest and newest.major >= r.major and branch in r.branches for r in tables.compat_never)
    return Severity.FATAL if never else Severity.RISK


def _is_ineligible(gpu: Gpu, tables: Tables) -> bool:
    words = [gpu.brand_token] if gpu.brand_token else (gpu.name or "").split()
    return any(word.lower() in tables.compat_ineligible_brands for word in words)
