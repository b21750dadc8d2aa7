"""The bundle of an environment: its packages, summarized by the lead package, which is the first of them."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from msgspec import UNSET
from msgspec.structs import replace

from cudafloor.bundle.environment.installed import Installed
from cudafloor.bundle.environment.jit_tools import environment_nvjitlink, triton_of
from cudafloor.bundle.environment.packages import FoundPackage, PackageReader
from cudafloor.bundle.libraries import gpu_libraries, toolkit
from cudafloor.bundle.loader.context import ReadContext
from cudafloor.facts.package import Kernels, Package
from cudafloor.facts.versions import CudaVersion
from cudafloor.facts.workload import Bundle, Evidence
from cudafloor.inputs.text import printable
from cudafloor.knowledge.tables.packages import Role, is_at_least

_LEADING_ROLES = (Role.FRAMEWORK, Role.ENGINE, Role.APPLICATION)
_OTHER_CAPABILITIES = {"video", "graphics", "display", "all"}


class Environment:
    """A Python or conda environment, as one program would see it."""

    def __init__(self, context: ReadContext, installed: Installed) -> None:
        self._context = context
        self._installed = installed
        self._reader = PackageReader(context, installed)

    def bundles(self, evidence: Evidence) -> list[Bundle]:
        """Empty if it has nothing to do with CUDA. There are several only where no package shows which CUDA it uses."""
        found = _without_idle_mappings(self._reader.packages())
        runtime = self._mapped_runtime()
        is_in_use = any(each.package.mapped and self._works(each) for each in found)
        if runtime and not is_in_use:
            if not any(_major(each) == runtime.major and self._works(each) for each in found):
                return [self._bundle([], None, runtime, Evidence.MAPPED)]
            found = _with_owner_of_runtime(found, runtime)
        if runtime or is_in_use:
            evidence = Evidence.MAPPED
        elif cpu_only := self._cpu_only(found, evidence):
            return [cpu_only]
        if not any(self._works(each) for each in found):
            # Bindings say no more than NVIDIA's own libraries of that major do.
            majors = {cuda.major for cuda in self._installed.cudas}
            found = [each for each in found if not (each.build.row.any_gpu and _major(each) in majors)]
        lead = self._lead(found)
        if lead and (lead.package.cuda or lead.build.row.is_framework):
            return [self._bundle(found, lead, self._cuda_of(lead), evidence)]
        if self._installed.cudas:
            return [self._bundle([], None, cuda, evidence) for cuda in self._installed.cudas]
        # In an image, the toolkit or the loaded libraries give the version. Here there is no other evidence.
        is_damaged = any(kernels.damaged for each in found for kernels in each.package.kernels)
        is_last_word = not self._context.uses_image and evidence is Evidence.PROGRAM
        if lead and (is_last_word or is_damaged):
            return [self._bundle(found, lead, None, evidence)]
        # Packages with only optional fast paths need no CUDA, but their notes are still reported.
        optional = tuple(each.package for each in found if each.package.optional)
        if optional and is_last_word:
            setting = self._context.setting
            return [Bundle(None, evidence=evidence, location=self._location, packages=optional, setting=setting)]
        return []

    @property
    def _location(self) -> str:
        return printable((*self._installed.prefixes, *self._installed.sites)[0] or "/")

    def _works(self, found: FoundPackage) -> bool:
        return self._context.tables.does_gpu_work(found.package)

    def _mapped_runtime(self) -> CudaVersion | None:
        cuda = gpu_libraries.newest(map(gpu_libraries.cuda_in_name, self._context.program.maps("libcudart")))
        return self._reader.refined(cuda) if cuda else None

    def _cpu_only(self, found: Sequence[FoundPackage], evidence: Evidence) -> Bundle | None:
        """A framework without CUDA, where nothing else here could be what the GPU is for."""
        program = self._context.program
        usable = (each for each in found if not (each.package.cpu_build or each.package.optional))
        if program.uses_driver or any(not each.build.row.numbered_as_cuda for each in usable):
            return None
        has_runtime = bool(self._installed.runtimes)
        idle = [each for each in self._reader.cpu_builds if each.row.role is Role.FRAMEWORK or not has_runtime]
        held_back = [each for each in found if each.package.cpu_build]
        build = next(iter([*idle, *(each.build for each in held_back)]), None)
        if not build:
            return None
        return Bundle(
            cuda=None,
            cpu_only=True,
            framework=build.row.name,
            framework_version=build.version,
            evidence=evidence,
            location=self._location,
            packages=tuple(each.package for each in held_back),
            setting=self._context.setting,
            for_video=not _OTHER_CAPABILITIES.isdisjoint(program.get("NVIDIA_DRIVER_CAPABILITIES").split(",")),
        )

    def _lead(self, found: Sequence[FoundPackage]) -> FoundPackage | None:
        """The result must not change when a process starts, or one image would have two sets of labels."""

        def rank(each: FoundPackage) -> tuple[int, bool, bool, int]:
            role = each.build.row.role
            position = _LEADING_ROLES.index(role) if role in _LEADING_ROLES else len(_LEADING_ROLES)
            return position, not each.package.cuda, not self._works(each), _major(each)

        candidates = sorted(
            (each for each in found if not each.package.cpu_build and not each.package.optional), key=rank
        )
        mapped = [each for each in candidates if each.package.mapped and self._works(each)]
        if frameworks := [each for each in mapped if each.build.row.is_framework]:
            return max(frameworks, key=_major)
        if mapped and all(_major(each) != _major(candidates[0]) for each in mapped):
            return mapped[0]
        return next(iter(candidates), None)

    def _cuda_of(self, lead: FoundPackage) -> CudaVersion | None:
        """Without a framework to say otherwise, the runtime that is installed is the one that runs."""
        runtimes = () if lead.build.row.is_framework else self._installed.runtimes
        return next((runtime for runtime in runtimes if runtime.major == _major(lead)), lead.package.cuda)

    def _framework(self, lead: FoundPackage) -> tuple[str | None, str | None]:
        if lead.build.row.role in _LEADING_ROLES:
            return lead.build.row.name, lead.build.version
        row = gpu_libraries.framework_of(self._context.tables, lead.files.main.path) if lead.files.main else None
        return row.name if row else None, None

    def _library_version(self, name: str, cuda: CudaVersion | None) -> str | None:
        version = self._installed.nvidia_version(name, cuda)
        if version or not self._context.uses_image:
            return version
        return toolkit.system_version(self._context.index, self._context.program, name)

    def _with_nvjitlink(self, found: FoundPackage, lead: FoundPackage) -> Package:
        """The lead package also covers NVIDIA's own libraries.

        Another package gets nvJitLink only if that is too old for it.
        """
        package, since = found.package, lead.build.row.preloads_since
        if not package.cuda:
            return package
        preloads = since is not None and is_at_least(lead.build.version, since)
        callers = [each.path for each in found.files.all]
        linker = environment_nvjitlink(
            self._installed, self._context.program, package.cuda, callers, preloads, found is lead
        )
        is_too_old = linker and linker.version and linker.needed and linker.version < linker.needed
        return replace(package, nvjitlink=linker) if found is lead or is_too_old else package

    def _bundle(
        self, found: Sequence[FoundPackage], lead: FoundPackage | None, cuda: CudaVersion | None, evidence: Evidence
    ) -> Bundle:
        installed, program = self._installed, self._context.program
        if lead:
            packages = tuple(self._with_nvjitlink(each, lead) for each in sorted(found, key=lambda e: e is not lead))
            linker = packages[0].nvjitlink
        else:
            packages, linker = (), environment_nvjitlink(installed, program, cuda, [], False, True) if cuda else None
        framework, version = self._framework(lead) if lead else (None, None)
        return Bundle(
            cuda=cuda or UNSET,
            framework=framework,
            framework_version=version,
            cudnn=self._library_version("cudnn", cuda),
            nccl=self._library_version("nccl", cuda),
            cutensor=installed.nvidia_version("cutensor", cuda),
            evidence=evidence,
            location=self._location,
            kernels=_all_kernels(packages),
            nvjitlink=linker,
            triton=triton_of(installed, program),
            packages=packages,
            setting=self._context.setting if packages else None,
        )


def _major(found: FoundPackage) -> int:
    return found.package.cuda.major if found.package.cuda else 0


def _mapped(found: FoundPackage, mapped: bool = True) -> FoundPackage:
    return found._replace(package=replace(found.package, mapped=mapped))


def _with_owner_of_runtime(found: Sequence[FoundPackage], runtime: CudaVersion) -> list[FoundPackage]:
    """The runtime loads first, so a framework that is still loading, or fails to, shows only that."""
    of_major = [each for each in found if _major(each) == runtime.major]
    frameworks = [each for each in of_major if each.build.row.role is Role.FRAMEWORK]
    owners = frameworks or [each for each in of_major if each.build.row.role is Role.ENGINE]
    return [_mapped(each) if [each] == owners else each for each in found]


def _without_idle_mappings(found: Sequence[FoundPackage]) -> list[FoundPackage]:
    """A framework that is often loaded but unused does not count as mapped if another framework is mapped."""
    if not any(
        each.package.mapped and each.build.row.is_framework and not each.build.row.loaded_idly for each in found
    ):
        return list(found)
    return [_mapped(each, False) if each.build.row.loaded_idly else each for each in found]


def _all_kernels(packages: Sequence[Package]) -> tuple[Kernels, ...]:
    """The bundle's own key, in which only the lead's main library is required."""
    return tuple(
        replace(kernels, library=posixpath.basename(kernels.library), required=kernels.required and position == 0)
        for position, package in enumerate(packages)
        for kernels in package.kernels
    )
