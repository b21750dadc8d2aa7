"""Draining a Kubernetes node with kubectl, from the controller. An annotation marks a cordon as ours."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from ..programs import StepError, attempt, last_words, run
from .protocol import Busy, Drain

OURS = "cudafloor.fleet/cordoned"
_REPLACING_OWNERS = {"ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet"}
_SECONDS = 120
_FIRST_RETRY_SECONDS = 10  # kubectl waits five seconds after an eviction is refused


class KubernetesDrain(Drain):
    def __init__(self, kubectl: Sequence[str], name: str, flags: Sequence[str] = ()) -> None:
        """`flags` are for `kubectl drain`."""
        self._kubectl, self._name, self._flags = kubectl, name, flags
        self._drain = (*kubectl, "drain", name, "--ignore-daemonsets")

    def _get(self, *arguments: str) -> Any:
        return json.loads(run(*self._kubectl, "get", *arguments, "--output=json", seconds=_SECONDS))

    def _node(self) -> Any:
        return self._get("node", self._name)

    def _pods(self) -> list[Any]:
        pods = self._get("pods", "--all-namespaces", f"--field-selector=spec.nodeName={self._name}")["items"]
        return [pod for pod in pods if pod["status"].get("phase") not in ("Succeeded", "Failed")]

    def _patch(self, cordon: bool) -> None:
        """The cordon and its mark change together."""
        patch = {"metadata": {"annotations": {OURS: "true" if cordon else None}}, "spec": {"unschedulable": cordon}}
        run(*self._kubectl, "patch", "node", self._name, "--type=merge", "--patch", json.dumps(patch), seconds=_SECONDS)

    def check(self, boot_id: str | None) -> None:
        """Raises StepError unless this is that machine, and its driver is ours to change."""
        for pod in self._pods():
            if pod["metadata"].get("labels", {}).get("app.kubernetes.io/component") == "nvidia-driver":
                raise StepError(f"its driver belongs to the GPU Operator's pod {pod['metadata']['name']}")
        node = self._node()
        if not _is_ours(node) and _is_ready(node) and node["status"]["nodeInfo"]["bootID"] != boot_id:
            raise StepError(f"kubectl's node {self._name} is another machine; check cudafloor_kubectl's context")

    def taken_out(self) -> str | None:
        node = self._node()
        if _is_ours(node):
            return None
        if node["spec"].get("unschedulable"):
            return "somebody else has cordoned it"
        return None if _is_ready(node) else "Kubernetes says that it is not ready"

    def blockers(self) -> list[str]:
        """A dry run also proves the flags and the permissions. With --force it passes over what counts as a job."""
        trial = attempt(*self._drain, *self._flags, "--dry-run=server", "--force", "--timeout=3s", seconds=_SECONDS)
        local = re.search(r"local storage \([^)]*\): (.*?)(?:, continuing|\]|$)", trial.stderr, re.MULTILINE)
        budgeted = dict.fromkeys(re.findall(r'pods/"(.+?)" -n "(.+?)" \(will retry.*disruption budget', trial.stderr))
        if trial.returncode and not (local or budgeted or "timeout" in trial.stderr):
            raise StepError(f"kubectl drain would fail: {last_words(trial)}")
        return [
            *self._jobs(),
            *(f"the emptyDir of the pod {pod}" for pod in (local[1].split(", ") if local else ())),
            *(f"the disruption budget of the pod {namespace}/{name}" for name, namespace in budgeted),
        ]

    def close(self, kill: bool) -> list[str]:
        """It cordons each time, since somebody else's cordon may have been lifted."""
        if not self._node()["spec"].get("unschedulable"):
            self._patch(cordon=True)
        return [] if kill else self._jobs()

    def clear(self, kill: bool, seconds: float) -> None:
        """By the eviction API, which honours disruption budgets."""
        timeout = f"--timeout={max(round(seconds), _FIRST_RETRY_SECONDS)}s"
        result = attempt(*self._drain, timeout, *self._flags, *(["--force"] if kill else []))
        if "disruption budget" in result.stderr and result.returncode:
            raise Busy("the drain timed out on a disruption budget")
        if result.returncode:
            is_busy = "timeout" in result.stderr or "cannot delete" in result.stderr
            raise (Busy if is_busy else StepError)(f"kubectl drain failed: {last_words(result)}")

    def reopen(self, rebooted: bool, is_last_try: bool) -> list[str]:
        if _is_ours(self._node()):
            self._patch(cordon=False)
        return []

    def _jobs(self) -> list[str]:
        jobs = (pod["metadata"] for pod in self._pods() if is_job(pod))
        return [f"the pod {each['namespace']}/{each['name']}" for each in jobs]

    def allocatable(self) -> dict[str, int]:
        return _gpu_resources(self._node())

    def shortfall(self, boot_id: str | None, allocatable: dict[str, int]) -> str | None:
        """Just after a reboot, the status is still that of the boot before."""
        node = self._node()
        if node["status"]["nodeInfo"]["bootID"] != boot_id or not _is_ready(node):
            return "Kubernetes does not show it ready since the reboot"
        now = _gpu_resources(node)
        lost = [f"{now.get(name, 0)} of {had} {name}" for name, had in allocatable.items() if now.get(name, 0) < had]
        return f"Kubernetes can allocate only {', '.join(lost)}" if lost else None


def is_job(pod: Any) -> bool:
    """Whether an eviction would lose its work. Ray, Spark and Tekton own theirs under kinds of their own."""
    owners = {owner["kind"] for owner in pod["metadata"].get("ownerReferences", ())}
    if owners & _REPLACING_OWNERS or "kubernetes.io/config.mirror" in pod["metadata"].get("annotations", {}):
        return False
    if not owners or any(kind.endswith(("Job", "Workflow")) for kind in owners):
        return True
    limits = (name for each in pod["spec"]["containers"] for name in each.get("resources", {}).get("limits", ()))
    # A DRA claim does not say which device it gets, and on these nodes that is nearly always a GPU.
    has_gpu = any(name.startswith("nvidia.com/") for name in limits) or bool(pod["spec"].get("resourceClaims"))
    return has_gpu or pod["spec"].get("restartPolicy") != "Always"


def _is_ours(node: Any) -> bool:
    return OURS in node["metadata"].get("annotations", {})


def _is_ready(node: Any) -> bool:
    return any((each["type"], each["status"]) == ("Ready", "True") for each in node["status"].get("conditions", ()))


def _gpu_resources(node: Any) -> dict[str, int]:
    resources = node["status"].get("allocatable", {}).items()
    return {name: int(count) for name, count in resources if name.startswith("nvidia.com/") and count.isdigit()}
