"""The limits and defects of NVIDIA's own libraries, which their lists of architectures do not show."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.checks.finding import Finding
from cudafloor.checks.situation import Situation
from cudafloor.knowledge.reason_row import Severity
from cudafloor.knowledge.reasons import Reason
from cudafloor.knowledge.tables.packages import CudaLibrary, oldest_gpu_of, release_numbers


def libraries_support_gpu(situation: Situation) -> Iterator[Finding]:
    for row, version in _libraries_used(situation):
        oldest = oldest_gpu_of(row.oldest_gpus, version)
        for gpu in situation.given.gpus if oldest else ():
            if oldest and gpu.compute_capability and gpu.compute_capability < oldest.capability:
                dropped_by = next(each.since for each in row.oldest_gpus if each.capability > gpu.compute_capability)
                yield situation.finding(
                    Reason.GPU_UNSUPPORTED_BY_LIBRARY,
                    needed=oldest.capability,
                    present=gpu.compute_capability,
                    gpu=gpu.label,
                    library=row.title,
                    version=version,
                    dropped_by=dropped_by,
                    requirement=_requirement(situation, row, f"<{dropped_by}"),
                )
                break


def cudnn_is_new_enough(situation: Situation) -> Iterator[Finding]:
    """torch refuses a cuDNN older than the one it was compiled with. That may be a little older than its pin."""
    package, present = situation.package, situation.bundle.cudnn
    if (
        package.cudnn_pin
        and present
        and package.cuda
        and release_numbers(present)[:2] < release_numbers(package.cudnn_pin)[:2]
    ):
        requirement = f"nvidia-cudnn-cu{package.cuda.major}=={package.cudnn_pin}"
        values = {"needed": package.cudnn_pin, "present": present, "requirement": requirement}
        yield situation.finding(Reason.BUILT_FOR_ANOTHER_RELEASE, "cudnn", **values).at_most(Severity.RISK)


def libraries_have_no_known_defect(situation: Situation) -> Iterator[Finding]:
    for row, version in _libraries_used(situation):
        for defect in situation.tables.library_defects:
            affected = [gpu for gpu in situation.given.gpus if gpu.compute_capability in defect.capabilities]
            applies = defect.library == row.short_name and defect.is_in(version)
            if applies and affected and situation.given.total >= defect.min_gpus:
                yield situation.finding(
                    Reason.LIBRARY_KNOWN_DEFECT,
                    needed=defect.fixed_in,
                    present=version,
                    gpu=affected[0].label,
                    library=row.title,
                    problem=defect.problem,
                    source=defect.source,
                    requirement=_requirement(situation, row, f">={defect.fixed_in}"),
                )


def _libraries_used(situation: Situation) -> Iterator[tuple[CudaLibrary, str]]:
    """Where a card does not say, a framework is taken to use them all."""
    bundle, package, tables = situation.bundle, situation.package, situation.tables
    for name, version in {"cudnn": bundle.cudnn, "nccl": bundle.nccl, "cutensor": bundle.cutensor}.items():
        is_used = tables.package(package.name).is_framework if package.uses is None else name in package.uses
        is_its_own = not package.cuda or not bundle.cuda or package.cuda.major == bundle.cuda.major
        if version and is_used and is_its_own and (row := tables.library(f"lib{name}.so")):
            yield row, version


def _requirement(situation: Situation, row: CudaLibrary, specifier: str) -> str | None:
    package = situation.package
    if not row.wheel or not package.cuda or not package.version or package.from_conda:
        return None
    return f"{row.wheel}-cu{package.cuda.major}{specifier}"
