"""The port `Machine`: a node as Ansible reaches it. module_utils/node_steps.py has the node's half of each call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from cudafloor.inputs.reading import convert
from cudafloor.rollout.errors import RolloutError
from cudafloor.rollout.state.node import Node
from cudafloor.rollout.state.survey import Boot, DriverPackages, FailureEvidence, Hardware, NodeSurvey, SmokeResult
from cudafloor.rollout.stored.migration import opened
from cudafloor.rollout.stored.node_record import NodeRecord, RecordUpdate, Traits, Work
from cudafloor.rollout.stored.origin import Origin, Owner
from cudafloor.rollout.stored.packages import PackageSet, Sides
from cudafloor.rollout.text import plain

from ..module_utils.kernel import boot_id
from . import release_archive
from .node_action import NodeAction
from .service import NodeService


class AnsibleMachine:
    def __init__(self, action: NodeAction, node: Node, owner: Owner) -> None:
        self._action, self._node, self._settings, self._owner = action, node, node.settings, owner
        self.stop_request: Origin | None = None

    @property
    def service(self) -> NodeService:
        return NodeService(self._ask, self._node, self._release)

    def _ask(self, step: str, changes: RecordUpdate | None = None, /, **arguments: object) -> dict[str, Any]:
        """A node that this run holds first makes the changes to its record, and waits for any earlier step."""
        if not self._node.is_claimed:
            return self._action.on_node(step, **plain(arguments))
        terms = {"changes": plain(changes or {}), "patience": self._settings.task_timeout}
        return self._as_owner(step, terms, plain(arguments))

    def _as_owner(self, step: str, terms: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
        answer = self._action.on_node(step, {"owner": plain(self._owner), **terms}, **arguments)
        self.stop_request = convert(answer["stop"], Origin) if answer.get("stop") else None
        return answer

    def _platform(self) -> dict[str, Any]:
        platform: dict[str, Any] = plain(self._node.survey.platform)
        return platform

    def _release(self) -> str:
        return release_archive.release_for(self._platform()).name

    def survey(self) -> NodeSurvey:
        answer = self._ask("survey", drains=self._settings.drains)
        found = convert(answer, NodeSurvey)
        found.record = opened(found.stored)
        if found.platform:
            found.hardware = convert(release_archive.hardware_of(self._action, answer["platform"]), Hardware)
        if found.is_gpu_node and found.boot_id == boot_id():
            raise RolloutError("it is the controller, which cannot reboot itself in mid-run")
        address = str(self._action.variable("ansible_host") or "")
        found.names += [address, found.names[0].lower(), self._settings.slurm_node, self._settings.kubernetes_node]
        return found

    def survey_packages(self, branch: str | None) -> DriverPackages:
        renames, hardware = self._settings.package_renames, self._node.survey.hardware
        answer = self._ask("survey_packages", branch=branch, renames=renames, hardware=hardware)
        return convert(answer, DriverPackages)

    def claim(self, record: NodeRecord) -> None:
        self._ask("claim", seen=self._node.survey.stored, claimed=record)

    def note(self, update: RecordUpdate, due_in: float | None = None) -> None:
        self._as_owner("note", {"changes": plain(update), "due_in": due_in}, {})

    def hold(self) -> None:
        self._ask("hold")

    def solve(self, version: str, kernel: str, keep: bool, way_back: bool, earlier: PackageSet | None) -> Sides:
        answer = self._ask(
            "prepare",
            version=version,
            renames=self._settings.package_renames,
            hardware=replace(self._node.survey.hardware, next_kernel=kernel),
            free_mb=self._settings.min_free_mb,
            keep=keep,
            way_back=way_back,
            recorded=sorted(earlier.names) if earlier else [],
        )
        return convert(answer, Sides)

    def check_saved(self, goal: PackageSet, kernel: str | None, is_settled: bool) -> None:
        following = kernel or self._node.survey.hardware.next_kernel
        self._ask("check_saved", saved=goal, next_kernel=following, is_settled=is_settled)

    def provide_cudafloor(self) -> None:
        release_archive.provide(self._action, self._platform())

    def read_traits(self) -> Traits:
        answer = self._ask("read_traits", needs_fabric_manager=self._node.survey.hardware.needs_fabric_manager)
        return convert(answer["traits"], Traits)

    def _source(self) -> dict[str, str]:
        return {"release": self._release(), "python": self._platform()["python"]}

    def install(self, work: Work) -> None:
        self._ask(
            "install",
            RecordUpdate(work=work),
            saved=None if work.is_of_kernel else work.goal,
            traits=work.traits,
            version=work.version,
            chosen=work.kernel,
            fallback=work.fallback_kernel,
            **self._source(),
        )

    def reboot(self) -> None:
        self._action.reboot(self._settings.reboot_timeout)

    def after_boot(self, version: str, traits: Traits) -> Boot:
        return convert(self._ask("after_boot", version=version, traits=traits), Boot)

    def keep_kernel(self) -> None:
        self._ask("keep_kernel", **self._source())

    def await_mig(self, version: str, traits: Traits) -> None:
        self._ask("await_mig", version=version, traits=traits, seconds=self._settings.gate_timeout)

    def smoke(self, traits: Traits | None) -> SmokeResult:
        answer = self._ask("smoke", release=self._release(), traits=traits, seconds=self._settings.gate_timeout)
        checks = (check for check in answer["smoke"]["checks"] if check.get("message"))
        said = "; ".join(f"{check['name']}: {check['message']}" for check in checks)
        return convert({"status": answer["smoke"]["status"], "said": said}, SmokeResult)

    def keep_evidence(self) -> FailureEvidence:
        return convert(self._ask("keep_evidence", release=self._release()), FailureEvidence)

    def prune(self, keep: Sequence[str]) -> None:
        self._ask("prune", keep=keep)
