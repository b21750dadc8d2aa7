"""A node in memory, with its packages, its record and its faults. It asserts what a rollout must never do to it."""

import enum
import functools

from msgspec import UNSET
from msgspec.structs import replace

from cudafloor.rollout.errors import RolloutError, TakenOver, TimedOut, Unreachable
from cudafloor.rollout.state.survey import (
    Boot,
    BootLoader,
    DriverPackages,
    FailureEvidence,
    Hardware,
    KernelPin,
    NodeSurvey,
    SmokeResult,
)
from cudafloor.rollout.stored.node_record import NodeRecord, RecordUpdate, Traits
from cudafloor.rollout.stored.packages import PackageSet, SavedPackage, Sides
from cudafloor.verdict.status import Status
from tests.stand_in.host import R570, R580

R595 = "595.45.04"
OLD_KERNEL, NEW_KERNEL, LATER_KERNEL = (f"6.8.0-{number}-generic" for number in (60, 61, 62))
_TRAITS, _PASSES = Traits(), SmokeResult(Status.OK)
_RECORD_FIELDS = RecordUpdate.__struct_fields__


def _packages(held=True, **versions):
    return {name: SavedPackage(name, version, held=held) for name, version in versions.items()}


# R595 alone moves `egl` and removes `legacy`, so a second attempt touches packages that the first did not.
_ORIGINAL = _packages(False, driver570=R570, module=R570, legacy="1") | {
    "egl": SavedPackage("egl", "1", automatic=True)
}
_WANTED = {
    R580: _packages(driver580=R580, module=R580, gpucomp=R580),
    R595: _packages(driver595=R595, module=R595, gpucomp=R595, egl="2"),
}
_CONFLICTS = {R580: ("driver570", "driver595"), R595: ("driver570", "driver580", "legacy")}


class Fault(enum.Enum):
    """What goes wrong with a node on one driver or one kernel."""

    INSTALL = enum.auto()
    HANG = enum.auto()
    NO_RETURN = enum.auto()
    GATE = enum.auto()
    SMOKE = enum.auto()
    VALIDATION = enum.auto()
    LOST_IN_VALIDATION = enum.auto()
    CONTAINER = enum.auto()
    SOAK = enum.auto()
    DRAIN = enum.auto()
    HEALTH_CHECK = enum.auto()


def _files_of(packages):
    return tuple(f"{package.name}_{package.version}" for package in packages)


@functools.cache
def _hardware(kernels, following, module, lacks_module, loader, pin):
    modules = {kernel: None if kernel == lacks_module else module for kernel in kernels}
    found = loader and BootLoader("grub", {kernel: kernel for kernel in kernels}, loader == "boots once", pin)
    return Hardware(2, next_kernel=following, modules=modules, kernels=kernels, boot_loader=found)


class SimulatedNode:
    def __init__(self, name):
        self.name, self.packages, self.loaded, self.boots = name, dict(_ORIGINAL), R570, 1
        self.record, self.pool, self.faults = NodeRecord(), set(), {}
        self.is_reachable, self.is_drained, self.is_hook_drained, self.taken_out = True, False, False, None
        self.has_installed = False
        """Since this boot."""
        self.passed = {"gate", "smoke"}
        """On this boot."""
        self.original = None
        """Its packages before its latest upgrade."""
        self.job_ends_at, self.workloads, self.traps, self.features = 0, 1, {}, R570
        self.kernel = self.default = self.original_kernel = OLD_KERNEL
        self.kernels, self.once, self.loader, self.lacks_module = (OLD_KERNEL,), None, "boots once", None
        self.pin = None

    def has(self, fault):
        return self.faults.get(self.loaded) is fault or self.faults.get(self.kernel) is fault

    def install_kernel(self, kernel):
        self.kernels, self.default = (*self.kernels, kernel), kernel

    def choose(self, default, once=None):
        self.default, self.once = default, once
        self.pin = None if default == self.kernels[-1] else KernelPin(default, self.kernels)

    @property
    def hardware(self):
        module = self.packages["module"].version
        return _hardware(self.kernels, self.once or self.default, module, self.lacks_module, self.loader, self.pin)

    @property
    def is_verified(self):
        return len(self.passed) == 2 and not self.has_installed

    @property
    def is_out(self):
        return self.is_drained or self.is_hook_drained

    def reboot(self):
        self.boots, self.has_installed, self.passed = self.boots + 1, False, set()
        self.loaded = self.packages["module"].version
        self.kernel, self.once = self.once or self.default, None


class SimulatedMachine:
    """The ports `Machine` and `Service`."""

    stop_request = None

    def __init__(self, site, node):
        self._site, self._node, self._own = site, node, site.nodes[node.host]
        self._owner = site.ledger.read().owner

    @property
    def service(self):
        return self

    def _reach(self):
        own = self._own
        self._site.tick()
        if not own.is_reachable:
            raise Unreachable("no route to host")
        if self._node.is_claimed:
            if own.record.claim != self._owner:
                raise TakenOver("another rollout has taken it over")
            self.stop_request = own.record.stop
        return own

    def survey(self):
        own = self._reach()
        record = replace(own.record, work=own.record.work and replace(own.record.work))
        found = {"drains": self._site.drains, "record": record, "stored": {"format": 2}, "hardware": own.hardware}
        return NodeSurvey([own.name], own.loaded, kernel=own.kernel, **found, **own.traps)

    def survey_packages(self, branch):
        module = self._reach().packages["module"]
        installable = tuple(version for version in _WANTED if branch and version.startswith(branch))
        return DriverPackages((module.version,), module.held, installable)

    def claim(self, record):
        self._reach().record = replace(record)

    def note(self, update, due_in=None):
        record = self._reach().record
        for name in _RECORD_FIELDS:
            if (value := getattr(update, name)) is not UNSET:
                setattr(record, name, replace(value) if value and name == "work" else value)

    def hold(self):
        own = self._reach()
        own.packages["module"] = replace(own.packages["module"], held=True)

    def solve(self, version, kernel, keep, way_back, earlier):
        own, wanted = self._reach(), _WANTED[version]
        have, recorded = own.packages, earlier.names if earlier else ()
        removed = tuple(name for name in _CONFLICTS[version] if name in have)
        old = tuple(have[name] for name in (*wanted, *removed) if name in have and name not in recorded)
        added, new = tuple(name for name in wanted if name not in have), tuple(wanted.values())
        before = PackageSet(have["module"].version, old, added, _files_of(old) if way_back else ())
        after = PackageSet(version, new, removed, _files_of(new))
        if keep:
            own.pool.update(before.files, after.files)
        return Sides(before, after, kernel, can_restore_kernel=bool(own.loader) and kernel != own.kernel)

    def check_saved(self, goal, kernel, is_settled):
        if lost := set(goal.files) - self._reach().pool:
            raise RolloutError(f"the saved package {min(lost)} is gone")

    def provide_cudafloor(self):
        self._reach()

    def read_traits(self):
        self._reach()
        return _TRAITS

    def install(self, work):
        own, goal = self._reach(), work.goal
        assert own.is_drained, f"{own.name} is in service during its install"
        assert own.pool.issuperset(_files_of(goal.packages)), f"{own.name} has not saved all of {goal}"
        if not (own.record.work.is_touched or work.is_reverting):
            own.original, own.original_kernel = own.original if work.is_of_kernel else dict(own.packages), own.kernel
            self._site.on_first_install(own, work.target)
        self.note(RecordUpdate(work=work))
        own.has_installed = True
        for name in goal.absent:
            own.packages.pop(name, None)
        own.packages.update((each.name, each) for each in goal.packages if each.name != "module")
        self._site.spend(200)
        if own.faults.get(goal.version) is Fault.INSTALL:
            raise RolloutError("dkms failed")
        if own.faults.get(goal.version) is Fault.HANG:
            raise TimedOut("a step still runs")
        own.packages.update((each.name, each) for each in goal.packages)
        if work.kernel and own.loader == "boots once" and not work.is_reverting:
            own.choose(work.kernels.before, once=work.kernel)
        elif work.kernel and own.loader:
            own.choose(work.kernel)
        elif work.kernel not in (None, own.default):
            raise RolloutError("its boot loader is not one in which a kernel can be chosen")

    def reboot(self):
        own = self._reach()
        assert own.is_drained, f"{own.name} is in service during its reboot"
        assert own.job_ends_at <= self._site.clock.time, f"{own.name} is rebooted under a job"
        own.reboot()
        self._site.spend(200)
        if own.has(Fault.NO_RETURN):
            own.is_reachable = False
            raise RolloutError("it did not come back from the reboot")

    def after_boot(self, version, traits):
        own = self._reach()
        return Boot(None if own.has_installed else str(own.boots), own.kernel)

    def keep_kernel(self):
        own = self._reach()
        assert own.is_verified, f"{own.name} gets a default kernel that is not verified"
        own.choose(own.kernel)

    def smoke(self, traits):
        own = self._reach()
        if own.has(Fault.SMOKE):
            return SmokeResult(Status.FAILS, "cuInit failed")
        own.passed.add("smoke")
        return _PASSES

    def keep_evidence(self):
        return FailureEvidence(
            f"/failures/{self._reach().loaded}", ("A GPU is lost.",), ("NVRM: RmInitAdapter failed",)
        )

    def prune(self, keep):
        self._reach().pool.intersection_update(keep)

    def check(self):
        self._reach()

    def taken_out(self):
        return self._reach().taken_out

    def blockers(self):
        return ["job 7"] if self._reach().job_ends_at > self._site.clock.time else []

    def close(self, kill):
        own = self._reach()
        self._site.take_out(own)
        own.is_drained = True
        if own.has(Fault.DRAIN):
            raise RolloutError("kubectl drain failed")
        if kill:
            own.job_ends_at = 0
        return self.blockers()

    def clear(self, kill, seconds):
        self._reach()

    def reopen(self, rebooted, is_last_try):
        own = self._reach()
        assert own.is_verified, f"{own.name} returns to service on a driver that is not verified"
        assert own.features == own.loaded, f"{own.name} returns with the features of {own.features}"
        problems = ["web does not start"] if rebooted and own.has(Fault.CONTAINER) else []
        own.is_drained = bool(problems) and not is_last_try
        if own.has(Fault.HEALTH_CHECK):
            own.taken_out = "Slurm has it out of service: bad link"
        return problems

    def update_features(self):
        own = self._reach()
        own.features = own.loaded
        return False

    def allocatable(self):
        return {}

    def shortfall(self, boot_id, allocatable):
        return None
