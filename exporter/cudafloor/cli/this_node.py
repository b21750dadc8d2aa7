"""One reading of this machine, with what its exporter remembers."""

from __future__ import annotations

from cudafloor.checks.finding import Gap
from cudafloor.cli.options import NodeFlags
from cudafloor.collect.node import LiveNode
from cudafloor.collect.remembered import with_remembered
from cudafloor.config.file import Config
from cudafloor.facts.node import NodeFacts
from cudafloor.knowledge.gap_causes import GapCause, Link
from cudafloor.knowledge.tables import Tables
from cudafloor.system.health import Health

_EXPORTER_SECONDS = 5.0


def read_this_node(
    flags: NodeFlags, config: Config, tables: Tables, with_workloads: bool
) -> tuple[NodeFacts, dict[str, Health], tuple[Gap, ...]]:
    """Return the facts, the health of their collectors, and a gap if the exporter should have answered and did not."""
    source = LiveNode(flags.settings(config), tables, with_workloads)
    try:
        source.start()
        while not source.is_settled():
            source.wait(1)
        snapshot = source.snapshot()
    finally:
        source.close()
    facts = snapshot.facts or NodeFacts()
    if not (config.exporter and config.exporter.url):
        return facts, snapshot.health, ()
    from cudafloor.cli.exporter_client import ExporterClient, ExporterSilent  # requests is slow to import

    exporter = ExporterClient(config.exporter)
    try:
        if exporter.is_local(_EXPORTER_SECONDS):
            facts = with_remembered(facts, exporter.facts(_EXPORTER_SECONDS))
    except ExporterSilent as error:
        gaps = (Gap.of(link, GapCause.EXPORTER_UNREACHABLE, error=str(error)) for link in (Link.GPU, Link.WORKLOADS))
        return facts, snapshot.health, tuple(gaps)
    return facts, snapshot.health, ()
