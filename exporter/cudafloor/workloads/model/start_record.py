"""What a runtime's files say about one start of one container."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from cudafloor.bundle.libraries.compat import Injection
from cudafloor.facts.path_to_gpu import Refusal, RefusalCause
from cudafloor.workloads.model.log_place import LogPlace
from cudafloor.workloads.model.oci import Spec, variable_asks_for_gpu
from cudafloor.workloads.model.reading import Layers
from cudafloor.workloads.model.refusal import refusal_in
from cudafloor.workloads.model.sighting import Ending, Identity


class Description(NamedTuple):
    """What a container is, and where its files are."""

    identity: Identity
    spec: Spec
    layers: Layers | None
    anchor: str | None = None
    is_restart: bool = False
    is_ignored: bool = False
    """A pause container, or a virtual machine, which has a driver of its own."""
    is_sandboxed: bool = False
    """Under gVisor, /proc shows the sandbox and not the workload."""
    is_kept: bool = True
    """Its next start is of this very container, with the files that this one wrote."""
    is_allocated: bool = False
    """Kubernetes has set a GPU aside for it."""
    has_gpu_request: bool = False
    """It was started with --gpus or a CDI name."""
    refusal: Refusal | None = None
    log: LogPlace | None = None

    @property
    def asked_for_gpu_itself(self) -> bool:
        """False where NVIDIA's default runtime may have given it every GPU, for the variable that CUDA's images set."""
        by_image = self.spec.launch.get("NVIDIA_VISIBLE_DEVICES") == "all"
        return self.is_allocated or self.has_gpu_request or (self.spec.asked_for_gpu and not by_image)

    @property
    def was_promised_gpu(self) -> bool:
        """In a pod the toolkit is often set up to ignore the NVIDIA_VISIBLE_DEVICES that CUDA's images come with."""
        if self.spec.has_vfio:
            return False
        if self.identity.pod:
            return self.is_allocated
        return self.spec.asked_for_gpu and variable_asks_for_gpu(self.spec.launch)

    @property
    def may_be_agent(self) -> bool:
        """The GPU Operator's pods are privileged, or declare that their base image's CUDA does not matter."""
        is_like_one = self.spec.sees_all_devices or bool(self.spec.launch.get("NVIDIA_DISABLE_REQUIRE"))
        return bool(self.identity.pod) and is_like_one and not self.is_allocated and not self.refusal

    @property
    def injection(self) -> Injection:
        return Injection(self.spec.has_toolkit_hook, self.is_kept, self.spec.launch)

    def renamed(self, name: str, container: str) -> Description:
        """A pod's container keeps the name that Kubernetes gave it."""
        if self.identity.pod:
            return self
        return self._replace(identity=self.identity._replace(name=name, container=container))

    def under_runtime(self, runtime: str) -> Description:
        """By the name or the path of its OCI runtime or its shim."""
        name = runtime.rpartition("/")[2]
        return self._replace(
            is_ignored=self.is_ignored or "kata" in name,
            is_sandboxed=self.is_sandboxed or "runsc" in name or "gvisor" in name,
        )

    def with_complaint(self, complaint: str | None) -> Description:
        """NVIDIA's runtime may refuse a container before it has put its hook or its devices into the spec."""
        has_asked = self.spec.asked_for_gpu or self.is_allocated
        refusal = refusal_in(complaint, self.spec.nvidia_hooks, has_asked) if complaint else None
        if not refusal:
            return self
        has_legacy_hook = self.spec.has_legacy_hook or refusal.cause is RefusalCause.REQUIREMENT
        spec = self.spec._replace(asked_for_gpu=True, has_legacy_hook=has_legacy_hook)
        return self._replace(spec=spec, refusal=refusal)


class StartRecord(Protocol):
    """A runtime's own files about one start. Each call reads them afresh, and none may wait."""

    @property
    def id(self) -> str: ...

    @property
    def started(self) -> float:
        """In Unix time."""

    @property
    def ended(self) -> float | None:
        """Only for a start that had ended before it was found."""

    def describe(self) -> Description | None:
        """None until the runtime has written enough."""

    def pid(self) -> int | None:
        """Its first process, once the runtime has created that."""

    def owns(self, pid: int) -> bool:
        """Whether that id still names its process."""

    def exists(self) -> bool: ...

    def ending(self) -> Ending | None:
        """None while the runtime may yet record it. UNKNOWN once it is clear that it will not."""


class RecordedEnd:
    """A start known only from a runtime's records: it ended before we started, or while it had no task."""

    def __init__(self, container_id: str, description: Description, started: float, ending: Ending, ended: float):
        self.id = container_id
        self.started = started
        self.ended = ended
        self._description = description
        self._ending = ending

    def describe(self) -> Description:
        return self._description

    def pid(self) -> None:
        return None

    def owns(self, pid: int) -> bool:
        return False

    def exists(self) -> bool:
        return False

    def ending(self) -> Ending:
        return self._ending
