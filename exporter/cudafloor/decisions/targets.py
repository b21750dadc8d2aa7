"""Which of the targets that Prometheus cannot scrape are our exporters."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

_USUAL_PORT = "10835"


class ScrapedTarget(NamedTuple):
    """Something that Prometheus scrapes."""

    node: str
    job: str
    instance: str

    @property
    def port(self) -> str:
        _, has_port, port = self.instance.rpartition(":")
        return port if has_port else ""


def dead_exporters(is_up: Mapping[ScrapedTarget, bool], exporters: Collection[ScrapedTarget]) -> set[str]:
    """Return the nodes that have only dead exporters. `exporters` are the targets that have lately given our metrics.

    A target that never has is ours if its job's name or its port says so, or if its job scrapes our exporters. Where
    that job scrapes other things too, its port must be that of one of them.
    """
    jobs, ports = {each.job for each in exporters}, {(each.job, each.port) for each in exporters if each.port}
    shared_jobs = {target.job for target, up in is_up.items() if up and target not in exporters}

    def is_ours(target: ScrapedTarget) -> bool:
        if target in exporters or "cudafloor" in target.job.lower() or target.port == _USUAL_PORT:
            return True
        return (target.job, target.port) in ports if target.job in shared_jobs else target.job in jobs

    ours = [target for target in is_up if is_ours(target)]
    return {target.node for target in ours} - {target.node for target in ours if is_up[target]}
