"""The workloads that a command line names."""

from __future__ import annotations

from cudafloor.cli.image_options import ImageFlags
from cudafloor.facts.node import with_unique_names
from cudafloor.facts.workload import Workload
from cudafloor.knowledge.tables import Tables


def read_workloads(
    paths: tuple[str, ...], images: ImageFlags, tables: Tables, architecture: str | None = None
) -> tuple[Workload, ...]:
    """Of an image for several platforms, read the one for that CPU, or else the one for this machine's."""
    workloads: list[Workload] = []
    if paths:
        from cudafloor.bundle.sources.from_path import read_path

        workloads += (read_path(path, tables) for path in dict.fromkeys(paths))
    return with_unique_names((*workloads, *images.read(tables, architecture)))
