"""A verdict: what the checks found, and what they could not check."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from cudafloor.checks.finding import Finding, Gap, Result
from cudafloor.checks.package.floor import Floor
from cudafloor.facts.node import NodeFacts
from cudafloor.facts.workload import Workload
from cudafloor.knowledge.reason_row import Severity
from cudafloor.knowledge.reasons import Reason

_V = TypeVar("_V", bound="Verdict")


class Verdict(msgspec.Struct, frozen=True):
    """The findings and gaps of a host or a workload. A policy turns it into a status."""

    findings: tuple[Finding, ...] = ()
    """Worst first."""
    gaps: tuple[Gap, ...] = ()

    def with_results(self: _V, results: Iterable[Result]) -> _V:
        """Return the verdict with these added, and nothing twice."""
        distinct = dict.fromkeys((*self.findings, *self.gaps, *results))
        findings = sorted((each for each in distinct if isinstance(each, Finding)), key=lambda f: f.severity.rank)
        return replace(self, findings=tuple(findings), gaps=tuple(each for each in distinct if isinstance(each, Gap)))

    @property
    def results(self) -> tuple[Result, ...]:
        return (*self.findings, *self.gaps)

    @property
    def fatal(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_fatal]

    def first_of_each_reason(self, severity: Severity) -> dict[Reason, Finding]:
        first: dict[Reason, Finding] = {}
        for finding in self.findings:
            if finding.severity is severity:
                first.setdefault(finding.reason, finding)
        return first


class WorkloadVerdict(Verdict, frozen=True):
    """The verdict on a workload, or on one of its bundles."""

    floor: Floor = Floor.UNKNOWN
    required_branch: int | None = None
    deciding: int = 0
    """Which of the workload's bundles gave the verdict."""


class JudgedNode(NamedTuple):
    """A node's facts, and the verdicts on them."""

    facts: NodeFacts
    host: Verdict
    workloads: tuple[tuple[Workload, WorkloadVerdict], ...]

    @property
    def verdicts(self) -> tuple[Verdict, ...]:
        return (self.host, *(verdict for _, verdict in self.workloads))
