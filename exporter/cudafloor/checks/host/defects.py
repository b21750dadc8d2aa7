"""Driver releases that are known to be broken on a node like this one."""

from __future__ import annotations

from collections.abc import Iterator

from cudafloor.checks.finding import Finding
from cudafloor.checks.situation import HostSituation
from cudafloor.facts.host import Host
from cudafloor.knowledge.reasons import Reason
from cudafloor.knowledge.tables.defects import Defect


def driver_has_no_known_defect(situation: HostSituation) -> Iterator[Finding]:
    host = situation.host
    for row in situation.tables.defects:
        if host.driver and row.is_in(host.driver) and _shows_on(row, host):
            yield Finding.of(
                Reason.DRIVER_KNOWN_DEFECT, present=host.driver, problem=row.problem, fix=row.fix, source=row.source
            )


def _shows_on(defect: Defect, host: Host) -> bool:
    gpus = [gpu for gpu in host.gpus or () if not gpu.lost]
    has_mig = any(gpu.mig_mode for gpu in gpus)
    conditions = {
        "always": True,
        "mig": has_mig,
        "mixed_mig": has_mig and not all(gpu.mig_mode for gpu in gpus),
        "accounting": any(gpu.accounting_mode for gpu in gpus),
    }
    return conditions[defect.when] and defect.flavor in (None, host.module_flavor) and len(gpus) >= defect.min_gpus
