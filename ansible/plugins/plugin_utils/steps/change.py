"""What each step of a node's change does. `failure_policy.py` has their order, and what follows a failure."""

from __future__ import annotations

import contextlib
import time

from ...module_utils.programs import StepError
from ..clients import verdicts
from ..failure_policy import NotKnown, Unhealthy
from ..package import Gate, Status, first_few
from ..state.node_record import Phase, Work
from . import endings
from .claim import ClaimedNode
from .draining import Draining, drain_of, kubernetes_of


class Change:
    """It has one method for each `Step` that is not the site's own."""

    def __init__(self, claimed: ClaimedNode, work: Work) -> None:
        self._claimed, self._work = claimed, work
        self._node, self._ledger, self._settings = claimed.node, claimed.ledger, claimed.settings
        self._alerts, self._kubernetes = claimed.alerts, kubernetes_of(claimed.node)
        self._is_abandoned = work.phase is Phase.ABANDONED

    @property
    def _version(self) -> str:
        """The driver that the node must be healthy on."""
        return str(self._node.target) if self._is_abandoned else self._work.version

    def _unless_touched(self, consequence: str) -> contextlib.AbstractContextManager[None]:
        """A node that is half changed goes on without Alertmanager."""
        return self._claimed.remarking(consequence) if self._work.is_touched else contextlib.nullcontext()

    def begin(self) -> None:
        work, node = self._work, self._node
        traits = self._claimed.ask("read_traits", needs_fabric_manager=node.survey.hardware["needs_fabric_manager"])
        if self._is_abandoned:
            return
        work.drains, work.is_drained = node.survey.drains, True
        if work.traits is None:
            work.traits = traits["traits"]
            work.allocatable = self._kubernetes.allocatable() if self._kubernetes else {}
        with self._unless_touched("it would not page if the playbook were lost"):
            self._claimed.guard()
            work.alerts |= self._alerts.firing(node.names)
        self._claimed.note(work=work)

    def drain(self) -> None:
        self._node.may_kill = Draining(self._claimed, self._work.is_touched).drain()

    def silence(self) -> None:
        with self._unless_touched("it was not silenced"), self._ledger.lock(self._node.host):
            self._work.alerts |= self._alerts.firing(self._node.names)
            self._alerts.silence(self._node.names)

    def install(self) -> None:
        work = self._work
        work.is_touched, work.previous = True, None
        source = {"release": self._node.release, "python": (self._node.survey.platform or {})["python"]}
        self._claimed.ask("install", {"work": work}, saved=work.goal, traits=work.traits, **source)

    def await_jobs(self) -> None:
        """A module takes minutes to build, and neither cron nor a login knows of the drain."""
        if not self._node.may_kill:
            Draining(self._claimed, is_touched=True).await_jobs()

    def reboot(self) -> None:
        self._claimed.action.reboot(self._settings.reboot_timeout)

    def after_boot(self) -> None:
        self._node.boot_id = self._claimed.ask("after_boot", version=self._version, traits=self._work.traits)["boot_id"]
        if not self._node.boot_id:
            raise NotKnown("it did not reboot")

    def await_mig(self) -> None:
        traits = self._work.traits
        if traits and traits["mig"]:
            self._claimed.ask("await_mig", version=self._version, traits=traits, seconds=self._settings.gate_timeout)

    def gate(self) -> None:
        gate = self._passed_gate(None, "the gate")
        self._node.clock_offset = gate.time - time.time() if gate.time else None
        self._work.agents, self._work.agents_in_use = proving(gate), gate.gpu_workloads_in_use or 0

    def _passed_gate(self, since: float | None, name: str) -> Gate:
        def on_wait(why: str) -> None:
            self._claimed.wait_for(f"{name} ({why})")

        gate = verdicts.gate(self._settings, self._work, self._version, since, on_wait)
        if gate.status is Status.FAILS:
            raise Unhealthy(f"{name} failed on {self._version}: {gate.why}")
        if gate.status is not Status.OK:
            cause = "Prometheus cannot answer" if gate.prometheus_error else "its health is not known"
            raise NotKnown(f"{cause} at {name} on {self._version}: {gate.why}")
        return gate

    def smoke(self) -> None:
        """An abandoned node may have been set up anew by hand, so it need not be as it was."""
        traits = None if self._is_abandoned else self._work.traits
        answer = self._claimed.ask(
            "smoke", release=self._node.release, traits=traits, seconds=self._settings.gate_timeout
        )
        status, checks = answer["smoke"]["status"], answer["smoke"]["checks"]
        if status != "ok":
            said = "; ".join(f"{check['name']}: {check['message']}" for check in checks if check.get("message"))
            raise (Unhealthy if status == "fails" else NotKnown)(
                f"the smoke test did not pass on {self._version}: {said}"
            )
        self._await_kubernetes({} if self._is_abandoned else self._work.allocatable)

    def _await_kubernetes(self, allocatable: dict[str, int]) -> None:
        cluster, boot_id = self._kubernetes, self._node.boot_id or self._node.survey.boot_id
        if not cluster:
            return
        self._claimed.wait_for("Kubernetes to show it ready, with its GPUs")
        try:
            self._ledger.wait(lambda: not cluster.shortfall(boot_id, allocatable), self._settings.gate_timeout, 5)
            shortfall = cluster.shortfall(boot_id, allocatable)
        except StepError as error:
            raise NotKnown(str(error)) from error
        if shortfall:
            raise Unhealthy(shortfall)

    def undrain(self) -> None:
        node, work = self._node, self._work
        if node.clock_offset is not None:
            node.returned_at = time.time() + node.clock_offset
        is_last_try = work.is_reverting or work.was_broken or not work.is_touched or self._is_abandoned
        was_rebooted = node.boot_id is not None or (self._is_abandoned and work.is_touched)
        problems = drain_of(node, self._claimed.ask).reopen(was_rebooted, is_last_try)
        if problems and not is_last_try:
            raise Unhealthy("; ".join(problems))
        node.remarks += problems

    def end_silence(self) -> None:
        """What the reboot set off outlasts its cause, and would page the moment that the silence ended."""
        if self._node.boot_id:
            with self._ledger.update() as run:
                run.longest_change = max(run.longest_change, time.time() - run.places[self._node.host].joined_at)
        with self._claimed.remarking("its silence was cut short"):
            if lingering := self._alerts.silenced():
                self._ledger.wait(lambda: lingering.isdisjoint(self._alerts.silenced()), self._settings.settle, 10)
        with contextlib.suppress(StepError):  # the heartbeat keeps them, and the end of the run tries again
            self._claimed.end_silences()
        with self._claimed.remarking("a page that has resolved may still be open"):
            self._alerts.repeat_resolved(self._work.alerts)
        self._work.alerts = {}

    def soak(self) -> None:
        self._node.returned_at = self._node.returned_at or self._passed_gate(None, "the gate").time
        self._ledger.wait(lambda: False, soak_seconds(self._claimed, self._work))

    def gate_again(self) -> None:
        node, work = self._node, self._work
        gate = self._passed_gate(node.returned_at, "the gate after the soak")
        node.gpu_workloads = max(proving(gate) - work.agents, 0)
        if gate.gpu_workloads_in_use is not None:
            node.gpu_workloads_in_use = max(gate.gpu_workloads_in_use - work.agents_in_use, 0)
        node.idle_workloads = gate.gpu_workloads_idle
        if gate.idle_images:
            node.remarks.append(f"used a GPU before, and not since: {first_few(gate.idle_images, 3)}")

    def finish(self) -> None:
        endings.finish(self._claimed, self._work)


def proving(gate: Gate) -> int:
    """A workload that uses its GPU only now and then proves nothing until it does."""
    return max((gate.gpu_workloads or 0) - gate.gpu_workloads_idle, 0)


def soak_seconds(claimed: ClaimedNode, work: Work) -> int:
    is_canary = claimed.place.is_canary and not work.is_reverting
    return claimed.settings.canary_soak if is_canary else claimed.settings.soak
