"""The costly part of rendering a workload, worked out once for all of its replicas."""

from __future__ import annotations

import dataclasses
import hashlib
import weakref
from collections.abc import Iterable

from cudafloor.facts.as_json import compact_json
from cudafloor.facts.host import Host
from cudafloor.facts.versions import DriverVersion
from cudafloor.facts.workload import Workload
from cudafloor.knowledge.tables import Tables
from cudafloor.metrics.catalogue import Metric
from cudafloor.metrics.series import Series
from cudafloor.metrics.stored_card import store_bundle
from cudafloor.verdict.driver_change import DriverChange, Fate
from cudafloor.verdict.judge import judge_workload
from cudafloor.verdict.model import WorkloadVerdict


@dataclasses.dataclass(frozen=True, eq=False)
class Assessment:
    """What holds for every replica of a workload on one host."""

    verdict: WorkloadVerdict
    fates: tuple[Fate, ...]
    """On each of the assessor's branches, in turn."""
    bundle_hash: str
    chunks: bytes
    """The lines that store its bundle."""


class Assessor:
    """Assesses the workloads of one host. It caches each assessment only while a caller holds it."""

    def __init__(self, host: Host, branches: Iterable[int], tables: Tables) -> None:
        self._host = host
        self._tables = tables
        self._changes = [DriverChange(host, DriverVersion(str(branch)), tables) for branch in branches]
        self._known: weakref.WeakValueDictionary[bytes, Assessment] = weakref.WeakValueDictionary()

    def assess(self, workload: Workload) -> Assessment:
        facts = workload.anonymous()
        # Not the value itself: CUDA 12 equals CUDA 12.0, but findings and labels spell them differently.
        key = hashlib.sha256(compact_json(facts).encode()).digest()
        assessment = self._known.get(key)
        if assessment is None:
            assessment = self._known[key] = self._assess_afresh(facts)
        return assessment

    def _assess_afresh(self, facts: Workload) -> Assessment:
        verdict = judge_workload(facts, self._host, self._tables)
        unobserved = facts.without_observations()
        predicted = verdict if unobserved is facts else judge_workload(unobserved, self._host, self._tables)
        fates = tuple(change.fate(unobserved, predicted) for change in self._changes)
        chunks = Series()
        # What was observed differs between like workloads, so it is stored only where it changes the verdict.
        is_same = predicted.findings == verdict.findings
        bundle_hash = store_bundle(chunks, unobserved if is_same else facts, self._host)
        return Assessment(verdict, fates, bundle_hash, chunks.lines()[Metric.CARD_CHUNK])
