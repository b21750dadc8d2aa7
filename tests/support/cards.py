"""Cards, written as users write them."""

import datetime
import json

from msgspec import UNSET

from cudafloor import judge, parse_card
from cudafloor.card.document import facts_of, unjudged_card
from cudafloor.facts.node import NodeFacts
from cudafloor.facts.versions import CudaVersion
from cudafloor.facts.workload import Bundle, Workload
from cudafloor.knowledge.tables import builtin_tables
from cudafloor.metrics.renderer import Renderer
from cudafloor.verdict.scenario import Scenario

TODAY = datetime.date(2026, 12, 25)
H100 = {"name": "H100", "compute_capability": "9.0", "brand": "nvidia"}
V100 = {"name": "V100", "compute_capability": "7.0", "brand": "tesla"}
RTX_4090 = {"name": "GeForce RTX 4090", "compute_capability": "8.9", "brand": "geforce"}


def gpu(capability):
    return {"compute_capability": capability, "brand": "nvidia"}


def card(host, *workloads):
    host = {"driver": host, "gpus": [H100]} if isinstance(host, str) else host
    return parse_card(json.dumps({"format": 1, "host": host, "workloads": list(workloads)}))


def facts(host, *workloads):
    return facts_of(card(host, *workloads))


def judged(host, *workloads):
    return judge(card(host, *workloads), today=TODAY)


def exposition(written, today=TODAY):
    return b"".join(Renderer().render(facts_of(written), builtin_tables(), today).families).decode()


def of_bundle(cuda=UNSET, evidence=None, **fields):
    """A workload whose own bundle has that CUDA."""
    return Workload(Bundle(cuda=CudaVersion(cuda) if cuda else cuda, evidence=evidence), **fields)


def verdict(host, **workload):
    return judged(host, workload).workloads[0]


def on(driver, capability, workload):
    """The verdict on a workload that was read from files."""
    host = card({"driver": driver, "gpus": [gpu(capability)]}).host
    return judged_on(host, workload)


def judged_on(host, workload):
    return judge(unjudged_card(NodeFacts(host, (workload,))), today=TODAY).workloads[0]


def as_on_card(workload):
    """With the keys of its own bundle as attributes."""
    return unjudged_card(NodeFacts(workloads=(workload,))).workloads[0]


def with_gpus(written, *gpus):
    return unjudged_card(Scenario(gpus=gpus).applied_to(facts_of(written), builtin_tables()))


def gaps(part):
    return {gap.cause for gap in part.gaps}


def by_package(part):
    return {(f.package, f.reason): f.severity.value for f in reversed(part.findings)}


def findings(part, notes=False):
    return {f.reason: f.severity.value for f in reversed(part.findings) if notes or f.severity.value != "note"}
