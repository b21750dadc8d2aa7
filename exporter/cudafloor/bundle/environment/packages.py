"""Each build that has GPU code or needs CUDA, as a package of the card."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from cudafloor.bundle.environment import libraries
from cudafloor.bundle.environment.binaries import Binaries, Binary
from cudafloor.bundle.environment.builds import Build, builds_in
from cudafloor.bundle.environment.installed import Distribution, Installed
from cudafloor.bundle.environment.jit_tools import nvrtc_version, nvvm_version
from cudafloor.bundle.environment.libraries import Selection
from cudafloor.bundle.environment.links import EnvironmentLinks
from cudafloor.bundle.errors import LimitHit
from cudafloor.bundle.libraries import gpu_libraries, toolkit
from cudafloor.bundle.libraries.missing import Caller
from cudafloor.bundle.loader.context import ReadContext
from cudafloor.bundle.parsers.linkage import linkage
from cudafloor.facts.package import Kernels, Package
from cudafloor.facts.versions import CudaVersion
from cudafloor.inputs.text import printable
from cudafloor.knowledge.tables.packages import Role

_MAX_PACKAGES = 200


class FoundPackage(NamedTuple):
    """A package, with what it was read from."""

    package: Package
    build: Build
    files: Selection


class PackageReader:
    """Reads the packages of one environment."""

    def __init__(self, context: ReadContext, installed: Installed) -> None:
        self._context = context
        self._index = context.index
        self._installed = installed
        self._binaries = Binaries(installed)
        self._links = EnvironmentLinks(context, installed, self._binaries)
        self._builds = builds_in(installed, context.tables)
        self._claimed: set[str] = set()
        self._found: list[FoundPackage] = []

    @property
    def cpu_builds(self) -> list[Build]:
        return [build for build in self._builds if build.row.is_framework and build.has_cuda is False]

    def packages(self) -> list[FoundPackage]:
        """The frameworks are read first, because how the other packages are read depends on them."""
        for build in self._builds:
            if build.has_cuda is not False:
                self._found += list(self._read(build))
        if len(self._found) > _MAX_PACKAGES:
            raise LimitHit("entries", f"an environment has more than {_MAX_PACKAGES} GPU packages")
        return [each._replace(package=self._with_required(each)) for each in self._found]

    def refined(self, cuda: CudaVersion, library: Binary | None = None) -> CudaVersion:
        """Adds the best available minor version to a CUDA version that has only a major."""

        def candidates() -> Iterator[CudaVersion | None]:  # lazily, since the later ones cost reads
            yield from self._installed.runtimes
            yield from self._image_toolkits
            yield gpu_libraries.cuda_of(self._index, library.path) if library else None

        return gpu_libraries.refined(cuda, candidates())

    def _read(self, build: Build) -> Iterator[FoundPackage]:
        binaries = self._binaries_of(build)
        users = libraries.cuda_users(self._context, build, binaries)
        nvvm = nvvm_version(self._context, self._installed, build)
        if not users and not nvvm and not self._needs_cuda_anyway(build):
            yield from self._broken_extension(build, binaries)
            return
        owner = self._owner(build, users)
        row, program = build.row, self._context.program
        name, version = (owner.name, owner.version) if owner and owner.name != row.name else (row.name, build.version)
        is_mapped = any(each.path in program.mapped for each in binaries) or bool(nvvm and program.maps("libnvvm"))
        package = Package(
            name=name,
            version=version or None,
            nvvm=nvvm,
            from_conda=any(each.is_conda for each in build.distributions),
            mapped=self._context.was_mapped(is_mapped),
            command=row.role is Role.APPLICATION and program.starts((row.name, *row.commands)),
        )
        overwriter = build.overwriter or (self._binaries.overwriter(owner) if owner else None)
        if overwriter:
            # The files belong to the later one. If that is a GPU build too, it is judged in this one's place.
            if not libraries.cuda_users(
                self._context, build._replace(main_file=None), list(self._binaries.of(overwriter))
            ):
                cpu_build = f"{overwriter.name} {overwriter.version}"
                yield FoundPackage(replace(package, cpu_build=cpu_build), build, Selection(None, ()))
            return
        self._claimed.update(each.path for each in binaries)
        lead = next((each.package.cuda for each in self._found if each.build.row.role is Role.FRAMEWORK), None)
        selections = libraries.selections(self._context, build, users, lead)
        follows_framework = libraries.is_built_for_each_cuda(users)
        own = {each.file_name: each.path for each in binaries}
        for files in selections:
            framework = self._extended(build, files, follows_framework)
            package = replace(package, extends=framework.row.name if framework else None)
            if framework and framework.has_cuda is False:
                yield FoundPackage(replace(package, cpu_build=framework.label), build, Selection(None, ()))
                return
            described = self._described(package, build, files, own, framework)
            yield FoundPackage(replace(described, variant=len(selections) > 1), build, files)

    def _binaries_of(self, build: Build) -> list[Binary]:
        """A file that conda and pip both list belongs to the first package that has it."""
        found: dict[str, Binary] = {}
        if build.main_file:
            path = self._index.file(build.main_file) or build.main_file  # a broken link counts as damage
            site = max((site for site in self._installed.sites if build.main_file.startswith(site)), key=len)
            found[path] = Binary(build.main_file.removeprefix(site).lstrip("/"), path, 0, None)
        for distribution in build.distributions:
            for binary in self._binaries.of(distribution):
                if binary.path not in self._claimed:
                    found.setdefault(binary.path, binary)
        return list(found.values())

    def _needs_cuda_anyway(self, build: Build) -> bool:
        """Whether it is a GPU package even though none of its files shows that."""
        row = build.row
        if row.is_framework:
            says_nothing = row.states and any(not each.is_conda for each in build.distributions)
            return bool(build.has_cuda or says_nothing)
        return row.role is Role.COMPILER or row.numbered_as_cuda

    def _owner(self, build: Build, users: Sequence[Binary]) -> Distribution | None:
        """The distribution that gives the package its name."""
        listing = (each for each in build.distributions if users and users[0].name in self._binaries.listed(each))
        return next(listing, None) or next(iter(build.distributions), None)

    def _extended(self, build: Build, files: Selection, follows_framework: bool) -> Build | None:
        """The framework without whose CUDA build it cannot use the GPU."""
        links = self._index.facts(files.all[0].path, linkage) if files.all else None
        for other in self._builds:
            if other.row.role is Role.FRAMEWORK and other.row is not build.row:
                is_linked = any(map(other.row.is_extended_through, links.needed if links else ()))
                required = self._installed.requirements_of(build.distributions) if follows_framework else ()
                if is_linked or any(each.name == other.row.name for each in required):
                    return other
        return None

    def _described(
        self, package: Package, build: Build, files: Selection, own: dict[str, str], framework: Build | None
    ) -> Package:
        main = files.main
        cuda = self._cuda_of(build, files) or package.nvvm
        opens = tuple(name.replace("{major}", str(cuda.major)) for name in build.row.opens) if cuda else ()
        callers = [Caller(each.name, each.path, each is main, opens if each is main else ()) for each in files.all]
        nvrtc = None
        if cuda and main and main.use and main.use.makes_only_ptx and not main.use.has_fatbin:
            soname = next(name for name in main.use.needed if name.startswith("libnvrtc"))
            library = own.get(soname) or self._links.finder.find(soname, callers[0])
            nvrtc = nvrtc_version(self._installed, library, cuda)
        package = replace(
            package,
            cuda=nvrtc or cuda,
            architecture=gpu_libraries.architecture_of(self._index, main.path) if main else None,
            kernels=self._kernels(build, files),
            nvrtc=nvrtc,
            optional=bool(files.others) and not main and build.row.role is not Role.COMPILER,
        )
        return self._excused(self._links.linked(package, build, callers, own, framework), build)

    def _excused(self, package: Package, build: Build) -> Package:
        """A package that goes on without a library that does not load is no loss, unless somebody asked for it."""
        is_skipped = build.row.catches_load_errors and (package.missing or package.missing_symbols)
        return replace(package, optional=True) if is_skipped and self._installed.is_required(package.name) else package

    def _broken_extension(self, build: Build, binaries: Sequence[Binary]) -> Iterator[FoundPackage]:
        """An extension with no GPU code is of interest only if it may not load beside the framework."""
        extensions = libraries.framework_users(self._context, binaries)
        files = Selection(max(extensions, key=lambda each: each.size, default=None), ())
        framework = self._extended(build, files, follows_framework=False)
        if not files.main or not framework or not framework.has_cuda or not build.distributions:
            return
        owner, program = build.distributions[0], self._context.program
        package = Package(
            name=owner.name,
            version=owner.version or None,
            extends=framework.row.name,
            from_conda=owner.is_conda,
            mapped=self._context.was_mapped(any(each.path in program.mapped for each in binaries)),
        )
        own = {each.file_name: each.path for each in binaries}
        linked = self._links.linked(package, build, [Caller(files.main.name, files.main.path, True)], own, framework)
        built_for = build.row.built_with(linked.version, linked.pin)
        if linked.missing or linked.missing_symbols or (built_for and not built_for.accepts(framework.version or "")):
            yield FoundPackage(self._excused(linked, build), build, files)

    def _with_required(self, found: FoundPackage) -> Package:
        required = self._installed.requirements_of(found.build.distributions) if len(self._found) > 1 else ()
        names = {each.name for each in required if not each.is_extra} - {found.package.name}
        others = (each.package.name for each in self._found if each.build.row.role is not Role.FRAMEWORK)
        return replace(found.package, requires=tuple(dict.fromkeys(name for name in others if name in names)))

    def _cuda_of(self, build: Build, files: Selection) -> CudaVersion | None:
        # A compiler's optional libraries say nothing of the CUDA with which it compiles.
        library = files.main if build.row.role is Role.COMPILER else next(iter(files.all), None)
        if build.row.numbered_as_cuda:
            return CudaVersion.maybe(".".join((build.version or "").split(".")[:2]))
        built = functools.partial(gpu_libraries.cuda_of, self._index, library.path) if library else lambda: None
        # A framework states its CUDA exactly, and its libraries are large. Any other package's name is only a hint.
        cuda = (build.cuda or built()) if build.row.is_framework else (built() or build.cuda)
        if cuda:
            return self.refined(cuda, library)
        # The package does not state its CUDA. A single CUDA installed beside it decides; a toolkit decides only for a
        # known CUDA build.
        telling = (each for each in self._found if each.build.row.numbered_as_cuda or each.build.row.is_framework)
        beside = {each.package.cuda.major: each.package.cuda for each in telling if each.package.cuda}
        may_be_cpu_build = build.row.is_framework and not build.has_cuda
        borrowed = [] if build.row.is_framework else list(beside.values())
        around = self._installed.cudas or borrowed or ([] if may_be_cpu_build else self._image_toolkits)
        if not around and build.row.role is Role.COMPILER and (pinned := self._installed.conda.get("cuda-version")):
            return CudaVersion.maybe(pinned.version)
        return around[0] if len(around) == 1 else None

    def _kernels(self, build: Build, files: Selection) -> tuple[Kernels, ...]:
        """Of libraries with the same GPU code, such as one for each Python, only the most important counts."""
        distinct: dict[Kernels, Kernels] = {}
        for binary in sorted(files.all, key=lambda each: build.row.is_optional(each.name)):
            if gpu_libraries.is_helper(self._context.tables, binary.file_name):
                continue
            if kernels := gpu_libraries.kernels_of(self._index, binary.path, required=binary is files.main):
                code = replace(kernels, library="", required=False)
                distinct.setdefault(code, replace(kernels, library=printable(binary.name, 200)))
        return tuple(distinct.values())

    @functools.cached_property
    def _image_toolkits(self) -> list[CudaVersion]:
        if not self._context.uses_image:
            return []
        found = toolkit.toolkits(self._context) or toolkit.from_variables(self._context)
        return [bundle.cuda for bundle in found if bundle.cuda]
