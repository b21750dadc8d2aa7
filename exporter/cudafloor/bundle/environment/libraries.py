"""Which of a package's compiled files are judged, and which of them is its main library."""

from __future__ import annotations

import collections
import re
from collections.abc import Sequence
from typing import NamedTuple

from cudafloor.bundle.environment.binaries import Binary
from cudafloor.bundle.environment.builds import CUDA_TAG, Build, tagged
from cudafloor.bundle.libraries import gpu_libraries
from cudafloor.bundle.loader.context import ReadContext
from cudafloor.bundle.parsers.fatbin import gpu_code
from cudafloor.facts.versions import CudaVersion

_PYTHON_MODULE = re.compile(r".*\.(cpython-[\w-]+|abi3)\.so")
_TEST = re.compile(r"perftest|(^|[_-])(tests?|bench|benchmark|examples?)([_.-]|$)")
_SUBSTANTIAL_SHARE = 0.1
_NAMED_FOR_THE_GPU = re.compile(r"cuda|gpu|cu1\d")


class Selection(NamedTuple):
    """The files of a package that are judged together."""

    main: Binary | None
    """None where it has only optional ones."""
    others: tuple[Binary, ...]

    @property
    def all(self) -> tuple[Binary, ...]:
        return (self.main, *self.others) if self.main else self.others


def cuda_users(context: ReadContext, build: Build, binaries: Sequence[Binary]) -> list[Binary]:
    """The files with GPU code; or else those that compile GPU code; or else the main files that link CUDA."""
    named = [each for each in binaries if build.row.is_main(each.name)]
    if build.main_file:  # and not another build's copy of it
        named = named[:1]
    using = [each for each in binaries if (each.use or each.is_cut_short) and not build.row.is_main(each.name)]
    own = [
        each
        for each in using
        if not gpu_libraries.is_helper(context.tables, each.file_name) and not _TEST.search(each.file_name)
    ]
    with_code = [each for each in own if _has_gpu_code(context, build, each)]
    # A package's programs are mostly tools and tests, unless it has no GPU library.
    with_code = [each for each in with_code if each.is_library] or ([] if named else with_code)
    if named or with_code:
        return [*named, *with_code]
    if compiling := [each for each in own if each.use and each.use.compiles]:
        return compiling
    # MPI, UCX and FFmpeg carry CUDA plugins whether or not anyone wants them, so a plugin does not count.
    largest = max(binaries, key=lambda each: (each.is_library, each.size), default=None)
    chief = (each for each in own if each is largest or _PYTHON_MODULE.fullmatch(each.name))
    return [each for each in chief if _links_cuda(context, each)]


def framework_users(context: ReadContext, binaries: Sequence[Binary]) -> list[Binary]:
    """Return the libraries that link a framework's."""
    rows = [row for row in context.tables.packages if row.symbols]
    linking = (each for each in binaries if each.use and each.is_library and not _TEST.search(each.file_name))
    return [
        each
        for each in linking
        if each.use and any(row.is_extended_through(n) for n in each.use.needed for row in rows)
    ]


def is_built_for_each_cuda(users: Sequence[Binary]) -> bool:
    return bool(_variants(users))


def selections(
    context: ReadContext, build: Build, users: Sequence[Binary], wanted: CudaVersion | None
) -> list[Selection]:
    """Usually one library. If there is one per CUDA version and it is unclear which would load, one for each major."""
    variants = _variants(users)
    loaded = [cuda for each, cuda in variants.items() if each.path in context.program.mapped]
    available = sorted(set(variants.values()))
    if loaded:
        chosen = loaded[:1]
    elif wanted and available:
        chosen = [_nearest(available, wanted)]
    else:
        chosen = list({cuda.major: cuda for cuda in available}.values())
    groups = [[each for each in users if variants.get(each, cuda) == cuda] for cuda in chosen] or [list(users)]
    return [_selection(context, build, group) for group in groups]


def _variants(users: Sequence[Binary]) -> dict[Binary, CudaVersion]:
    """Those whose names differ only in a CUDA version, such as libbitsandbytes_cuda128.so."""
    families: dict[str, dict[Binary, CudaVersion]] = collections.defaultdict(dict)
    for each in users:
        if cuda := tagged(each.name):
            families[CUDA_TAG.sub("", each.name)][each] = cuda
    return {each: cuda for family in families.values() if len(family) > 1 for each, cuda in family.items()}


def _nearest(available: list[CudaVersion], wanted: CudaVersion) -> CudaVersion:
    """As get_cuda_bnb_library_path of bitsandbytes 0.50 chooses. With none of that major, any would fail to load."""
    same_major = [cuda for cuda in available if cuda.major == wanted.major]
    not_newer = [cuda for cuda in same_major if cuda <= wanted or wanted.is_bare]
    if not_newer:
        return not_newer[-1]
    return same_major[0] if same_major else available[-1]


def _selection(context: ReadContext, build: Build, users: Sequence[Binary]) -> Selection:
    general = [each for each in users if not _is_for_exact_gpus(context, each)]
    essential = [each for each in users if not build.row.is_optional(each.name)]
    names = {name for each in build.distributions for name in each.likely_imports}
    largest = max((each.size for each in essential), default=0)

    def likelihood(each: Binary) -> tuple[bool, bool, bool, bool, int, int]:
        """Size alone misleads: a copy of FlashAttention in a subdirectory is often the largest."""
        stem = re.sub(r"^lib|^_", "", gpu_libraries.plain_name(each.name).partition(".")[0]).lower()
        is_named_as_main = stem in names or stem == "c"  # `_C` is what torch's extensions call theirs
        is_substantial = each.size >= largest * _SUBSTANTIAL_SHARE
        depth = each.name.count("/")
        return build.row.is_main(each.name), each in general, is_named_as_main, is_substantial, -depth, each.size

    main = max(essential, key=likelihood, default=None)
    # Beside the main library, one for exact architectures alone is a fast path that the package skips elsewhere.
    return Selection(main, tuple(each for each in (general if main else users) if each is not main))


def _has_gpu_code(context: ReadContext, build: Build, binary: Binary) -> bool:
    """A damaged file cannot show whether it had GPU code. If it may have been shipped that way, its name decides."""
    if binary.is_cut_short:
        return True
    if binary.use and binary.use.is_damaged:
        names = (binary.name, *(distribution.name for distribution in build.distributions))
        return bool(build.row.role) or any(map(_NAMED_FOR_THE_GPU.search, names))
    return bool(binary.use and binary.use.has_fatbin and context.index.facts(binary.path, gpu_code))


def _links_cuda(context: ReadContext, binary: Binary) -> bool:
    return any(map(context.tables.library, map(gpu_libraries.plain_name, binary.use.needed if binary.use else ())))


def _is_for_exact_gpus(context: ReadContext, binary: Binary) -> bool:
    code = context.index.facts(binary.path, gpu_code)
    targets = (*(code.cubin or ()), *(code.ptx or ())) if code else ()
    return bool(targets) and all(target.suffix for target in targets)
