"""NVIDIA_REQUIRE_*, gathered as the container toolkit gathers them."""

from __future__ import annotations

from cudafloor.bundle.loader.program import Program
from cudafloor.facts.versions import CudaVersion
from cudafloor.facts.workload import Require
from cudafloor.inputs.text import printable

_GO_TRUE = ("1", "t", "T", "TRUE", "true", "True")
_MAX_EXPRESSION_BYTES = 20_000


def requirements_of(launch: Program, enforced: bool) -> Require | None:
    if launch.get("NVIDIA_DISABLE_REQUIRE") in _GO_TRUE:
        return None
    expressions = [
        printable(value, _MAX_EXPRESSION_BYTES)
        for name, value in launch.variables
        if value and name.startswith("NVIDIA_REQUIRE_") and not name.startswith("NVIDIA_REQUIRE_JETPACK")
    ]
    legacy_cuda = CudaVersion.maybe(launch.get("CUDA_VERSION"))
    implied = f"cuda>={legacy_cuda}" if legacy_cuda and not launch.get("NVIDIA_REQUIRE_CUDA") else None
    return Require(tuple(expressions), enforced, implied) if expressions or implied else None
