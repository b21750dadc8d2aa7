"""One node's driver, GPUs and fabric. `None` means "not known" unless a field says otherwise."""

from __future__ import annotations

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from cudafloor.facts.cdi import CdiSpec
from cudafloor.facts.next_boot import NextBoot
from cudafloor.facts.value import Count, Value, Word
from cudafloor.facts.versions import Capability, CudaVersion, DriverVersion


class Flavor(Word):
    OPEN = "open"
    PROPRIETARY = "proprietary"


class Platform(Word):
    """Hosts whose driver is not the ordinary Linux one."""

    WSL2 = "wsl2"
    JETSON = "jetson"


class ToolkitMode(Word):
    """How the NVIDIA Container Toolkit starts a container."""

    CDI = "cdi"
    """It switches a forward-compatibility library on, and ignores NVIDIA_REQUIRE_*."""
    LEGACY = "legacy"
    """It switches that library on, and enforces NVIDIA_REQUIRE_*."""
    NONE = "none"


class UvmObstacle(Word):
    """Why the first use of CUDA will not set nvidia-uvm up."""

    NOT_INSTALLED = "not_installed"
    """The running kernel has NVIDIA's module without it."""
    MODULES_DISABLED = "modules_disabled"
    ENROOT = "enroot"
    APPTAINER = "apptainer"
    ROOTLESS_PODMAN = "rootless_podman"
    CDI = "cdi"
    NO_SETUID_HELPER = "no_setuid_helper"


class Blacklisting(Word):
    """When nouveau was blacklisted."""

    NEVER = "never"
    SINCE_BOOT = "since_boot"
    BEFORE_BOOT = "before_boot"
    """It was loaded all the same, so another reboot alone changes nothing."""


class Gpu(Value, frozen=True):
    """One GPU of a host."""

    name: str | None = None
    compute_capability: Capability | None = None
    brand: str | None = None
    index: Count | None = None
    uuid: str | None = None
    pci_bus_id: str | None = None
    pci_device_id: str | None = None
    has_outputs: bool | None = None
    """True if it is a VGA device, as a card with sockets for monitors is."""
    bound_to: str | None = None
    """The kernel driver that holds it, or `UNBOUND`. None if that is NVIDIA's, or is not known."""
    minor: Count | None = None
    """The N of /dev/nvidiaN, which need not be the index."""
    persistence_mode: bool | None = None
    fabric_state: str | None = None
    mig_mode: bool | None = None
    has_mig_instance: bool | None = None
    """Only in MIG mode: whether it has a compute instance."""
    accounting_mode: bool | None = None
    licensed: bool | None = None
    """Only for a vGPU that needs a licence."""
    recovery_action: str | None = None
    """What the driver asks for after a fault, as the end of a sentence: "a reset"."""
    lost: str | None = None
    """Why this GPU is not usable, where it is known not to be."""

    @property
    def id(self) -> str | None:
        return self.uuid or self.pci_bus_id

    @property
    def lacks_mig_instance(self) -> bool:
        """Whether it is in MIG mode with no instance, so that CUDA does not see it."""
        return bool(self.mig_mode) and self.has_mig_instance is False

    @property
    def brand_token(self) -> str | None:
        """As NVIDIA_REQUIRE_* spells it: nvidia-smi's "NVIDIA RTX" is `nvidiartx`."""
        return "".join((self.brand or "").lower().split()) or None

    @property
    def label(self) -> str:
        return self.name or (f"GPU {self.id}" if self.id else "the GPU")


class FabricManager(Value, frozen=True):
    required: bool | None = None
    running: bool | None = None
    installed: bool | None = None
    version: str | None = None
    driver_library: DriverVersion | None = None
    """From R620 Fabric Manager has its own numbers, and libnvidia-fmdrv must match the driver."""
    shared: bool = False
    """The switches serve virtual machines, whose GPUs register only when a partition starts."""
    nvlink_disabled: bool = False
    """The kernel module was loaded with NVLink off, so its GPUs join no fabric."""

    @property
    def built_for(self) -> DriverVersion | None:
        """Up to R615 its own version is a driver's. From R620 that is 2.0.0, and its library's counts."""
        return DriverVersion.maybe(self.version) or self.driver_library


class Host(Value, frozen=True):
    """The facts about one node, without its workloads."""

    driver: DriverVersion | UnsetType | None = UNSET
    """The loaded kernel module. None: no module is loaded. UNSET: not known."""
    installed_driver: DriverVersion | None = None
    has_libcuda: bool | None = None
    """Whether the driver's libcuda is on disk."""
    driver_in_container: bool | None = None
    """Whether the loaded driver comes from a driver container, which replaces it without a reboot."""
    driver_hung: bool = False
    """It has not answered for `HUNG_SECONDS`."""
    driver_cuda: CudaVersion | None = None
    """The highest CUDA that the driver supports, as NVML reported it."""
    module_flavor: Flavor | None = None
    platform: Platform | None = None
    architecture: str | None = None
    """Of its CPU, as images name it: `amd64` or `arm64`."""
    gpus: tuple[Gpu, ...] | None = None
    gpus_counted: bool = True
    """False if NVML did not answer. A GPU may then be lost without being marked `lost`."""
    gpus_on_bus: Count | None = None
    gpus_expected: Count | None = None
    gpus_passed_through: Count | None = None
    """Those that are bound to vfio-pci or the like. No other count includes them."""
    uvm_major: Count | None = None
    """The major number of /dev/nvidia-uvm, which can change with each load. 0: that module is not loaded."""
    uvm_obstacle: UvmObstacle | None = None
    """None if that module and its device file are there, or will be set up on first use."""
    nouveau_blacklisted: Blacklisting | None = None
    """Only where nouveau holds a GPU."""
    container_toolkit: str | None = None
    """The version of the NVIDIA Container Toolkit."""
    toolkit_modes: tuple[ToolkitMode, ...] = ()
    """The ways in which its runtimes may start a container. Empty if that is not known."""
    cdi_specs: tuple[CdiSpec, ...] = ()
    next_boot: NextBoot | None = None
    fabric_manager: FabricManager | None = None
    nvml_error: str | None = None
    errors: tuple[str, ...] = ()
    """The collectors that failed."""
    assumed: bool = False
    """It is no real node, and has only the driver and the GPUs that somebody named."""

    @property
    def loaded_driver(self) -> DriverVersion | None:
        return self.driver or None

    def without_workloads(self) -> Host:
        """The host as if nobody had tried to list its workloads. A tenant can make that fail, by starting too many."""
        return replace(self, errors=tuple(name for name in self.errors if name != "workloads"))

    @property
    def gpu_models(self) -> tuple[str, ...]:
        return tuple(sorted({gpu.name for gpu in self.gpus or () if gpu.name}))

    @property
    def usable_gpus(self) -> int | None:
        if self.gpus is None or not self.gpus_counted:
            return None
        return sum(gpu.lost is None for gpu in self.gpus)


HUNG_SECONDS = 300
UNBOUND = "none"
NOUVEAU = "nouveau"
NVML_MISMATCH = "LibRmVersionMismatch"
"""`nvml_error` for NVML's error 18. The names are pynvml's."""


def architecture_named(machine: str) -> str:
    """Return the name that images use for what `uname -m` prints."""
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)
