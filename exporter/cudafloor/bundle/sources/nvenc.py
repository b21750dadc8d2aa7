"""FFmpeg reaches NVENC through the driver alone, and has a floor of its own."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from cudafloor.bundle.loader.context import ReadContext
from cudafloor.bundle.loader.search_path import dependencies
from cudafloor.bundle.parsers.ffmpeg import FFMPEG_FILES, nvenc_api
from cudafloor.facts.workload import Workload


def with_nvenc(workload: Workload, context: ReadContext, programs: Iterable[str | None]) -> Workload:
    """Add the floor of the FFmpeg among these programs. Beside a CUDA package, it is taken to be a mere dependency."""
    if workload.alternatives or workload.bundle.packages or workload.bundle.cpu_only:
        return workload
    apis = filter(None, (context.index.facts(path, nvenc_api) for path in _files(context, programs)))
    driver = max(filter(None, map(context.tables.nvenc_driver, apis)), default=None)
    return replace(workload, bundle=replace(workload.bundle, nvenc_driver=driver)) if driver else workload


def _files(context: ReadContext, programs: Iterable[str | None]) -> Iterator[str]:
    for program in filter(_is_ffmpegs, dict.fromkeys(programs)):
        if real := context.index.file(program or ""):
            linked = dependencies(context.index, context.program, real).values()
            yield from (path for path in (real, *linked) if path and _is_ffmpegs(path))


def _is_ffmpegs(path: str | None) -> bool:
    return posixpath.basename(path or "").startswith(FFMPEG_FILES)
