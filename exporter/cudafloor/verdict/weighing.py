"""How much a fault matters: installed is not used. docs/packages.md states these rules for users."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from cudafloor.facts.package import Package
from cudafloor.knowledge.reason_row import Severity
from cudafloor.knowledge.tables import Tables
from cudafloor.knowledge.tables.packages import Role


class Weighing:
    """Which failing packages of one bundle make the workload fail."""

    def __init__(self, packages: Sequence[Package], has_failed: bool, tables: Tables) -> None:
        self._packages = packages
        self._has_failed = has_failed
        self._tables = tables
        working = [package for package in packages if tables.does_gpu_work(package)]
        self._workers = working or [package for package in packages if not package.optional]
        self._mapped = [package for package in self._workers if package.mapped]
        self._frameworks = [package for package in working if self._role(package) is Role.FRAMEWORK]

    def fatal(self, failing: Collection[Package]) -> list[Package]:
        """The packages that are fatal on their own, or else all that could do the GPU work, if they all fail."""
        if deciding := [each for each in self._packages if each in failing and self._decides(each, failing)]:
            return deciding
        for candidates in (self._mapped, self._workers):
            if candidates and all(package in failing for package in candidates):
                return candidates
        return []

    def has_other_engine(self, framework: Package, failing: Collection[Package]) -> bool:
        """Whether something else does the GPU work, as CTranslate2 does while torch only reads the free memory."""
        if self._has_failed or framework not in self._frameworks:
            return False
        return any(other not in failing and not other.extends for other in self._mapped)

    def lesser_severity(self, package: Package) -> Severity:
        """The worst that a package can cause when it is not among the fatal ones."""
        return Severity.NOTE if package.optional else Severity.RISK

    def _decides(self, package: Package, failing: Collection[Package]) -> bool:
        role = self._role(package)
        if role is Role.APPLICATION:
            return self._is_meant_to_run(package)
        if role is Role.ENGINE:
            return bool(package.mapped)
        return package in self._frameworks and self._framework_decides(package, failing)

    def _is_meant_to_run(self, application: Package) -> bool:
        return application.mapped is not False or application.command or self._has_failed

    def _framework_decides(self, framework: Package, failing: Collection[Package]) -> bool:
        name = self._tables.package(framework.name).name
        applications = (p for p in self._packages if p.extends == name and self._role(p) is Role.APPLICATION)
        if framework.mapped or any(map(self._is_meant_to_run, applications)):
            return True
        # A workload that has failed may have died before it could load the framework.
        if any(not self._has_failed or other in self._frameworks for other in self._mapped):
            return False
        return all(other in failing for other in self._frameworks)

    def _role(self, package: Package) -> Role | None:
        return self._tables.package(package.name).role
