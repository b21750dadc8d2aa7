import json

import pytest

from cudafloor.bundle.loader.program import Program
from cudafloor.workloads.model.oci import Spec
from cudafloor.workloads.runtimes.device_plugin import has_allocated


@pytest.mark.parametrize(
    ("resource", "pod", "container", "expected"),
    [
        ("nvidia.com/gpu", "uid", "main", True),
        ("nvidia.com/gpu.shared", "uid", "main", True),
        ("nvidia.com/mig-1g.10gb", "uid", "main", True),
        ("nvidia.com/gpu", "uid", "sidecar", False),
        ("nvidia.com/gpu", "other", "main", False),
        ("nvidia.com/GH100_H100_PCIE", "uid", "main", False),
        ("nvidia.com/hostdev", "uid", "main", False),
    ],
)
def test_the_kubelets_checkpoint_names_the_container(root, resource, pod, container, expected):
    entry = {"PodUID": "uid", "ContainerName": "main", "ResourceName": resource, "DeviceIDs": {"0": ["0"]}}
    checkpoint = {"Data": {"PodDeviceEntries": [entry], "RegisteredDevices": {}}, "Checksum": 1}
    root.file("/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint", json.dumps(checkpoint))
    assert has_allocated(Spec(Program()), str(root.path), pod, container) == expected
