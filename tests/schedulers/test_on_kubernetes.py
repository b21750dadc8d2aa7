"""The printed affinity, on a real kube-apiserver and kube-scheduler."""

import pytest
import yaml

from tests.image.layouts import Layout, Symlink, torch
from tests.schedulers.constraints import affinity_matcher, discovered_labels
from tests.support import binaries, downloads, kubernetes
from tests.support.processes import cudafloor, eventually

pytestmark = pytest.mark.slow
CAPABILITIES = {"M40": "5.2", "V100": "7.0", "T4": "7.5", "A100": "8.0", "H100": "9.0", "B300": "10.3"}
NODES = {
    f"{gpu}-{driver}".lower(): (gpu, driver)
    for gpu, drivers in {
        "M40": ["535.216.03"],
        "V100": ["470.256.02", "580.95.05", "595.45.04"],
        "T4": ["595.45.04"],
        "A100": ["525.60.11", "525.60.13", "525.85.12", "550.120"],
        "H100": ["535.216.03", "565.57.01", "570.133.20"],
        "B300": ["570.133.20", "580.95.05"],
    }.items()
    for driver in drivers
}
LABELS = {name: discovered_labels(driver, CAPABILITIES[gpu]) for name, (gpu, driver) in NODES.items()} | {"cpu": {}}


def as_list(kind, items):
    return {"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": kind, **item} for item in items]}


@pytest.fixture(scope="module")
def cluster():
    room = {"pods": "100", "cpu": "8", "memory": "8Gi"}
    nodes = (
        {"metadata": {"name": name, "labels": labels | {"name": name}}, "status": {"allocatable": room}}
        for name, labels in LABELS.items()
    )
    with kubernetes.control_plane() as cluster:
        cluster.apply(as_list("Node", nodes))
        cluster.kubectl("taint", "nodes", "--all", "node.kubernetes.io/not-ready-")  # no kubelet will ever do it
        yield cluster


def placements(cluster, job, printed):
    """Each pod's node, or None. There is one pod that may go only to each node, and one that may go to any."""
    spec = {"containers": [{"name": "main", "image": "localhost/app:1"}], **yaml.safe_load(printed)}
    selectors = {name: {"name": name} for name in LABELS} | {"any": {}}
    pods = (
        {"metadata": {"name": f"{job}-{name}", "labels": {"job": job}}, "spec": spec | {"nodeSelector": selector}}
        for name, selector in selectors.items()
    )
    cluster.apply(as_list("Pod", pods))

    def all_decided():
        pods = cluster.get("pods", f"--selector=job={job}")["items"]
        for pod in pods:
            (condition,) = pod["status"]["conditions"]
            assert condition["status"] == "True" or "untolerated" not in condition["message"]
        return {pod["metadata"]["name"].removeprefix(f"{job}-"): pod["spec"].get("nodeName") for pod in pods}

    return eventually(all_decided, 120)


def test_a_pod_is_placed_only_where_check_agrees(cluster):
    wheel = downloads.wheel("ctranslate2==4.8.5")
    printed = cudafloor("needs", wheel, "--format", "node-affinity").stdout
    placed = placements(cluster, "real", printed)
    exits = {name: cudafloor("check", wheel, "--gpu", g, "--driver", d).returncode for name, (g, d) in NODES.items()}
    agreed = {name for name, status in exits.items() if status == 0}
    assert set(exits.values()) == {0, 1}
    assert placed.pop("any") in agreed
    assert set(filter(None, placed.values())) == agreed
    assert {name for name, labels in LABELS.items() if affinity_matcher(printed)(labels)} == agreed


def test_an_image_that_forces_its_compat_library_on_is_kept_off_newer_drivers(cluster, tmp_path):
    compat = {
        "usr/local/cuda/compat/libcuda.so.550.120.01": binaries.compat_libcuda("12.4", [535]),
        "usr/local/cuda/compat/libcuda.so.1": Symlink("libcuda.so.550.120.01"),
    }
    layout = Layout(tmp_path / "layout")
    image = layout.image(torch("site", "12.4") | compat, Env=["LD_LIBRARY_PATH=/usr/local/cuda/compat"])
    flags = ("--cache-dir", tmp_path, "--gpu", "A100", "--gpu", "H100", "--format", "node-affinity")
    placed = placements(cluster, "compat", cudafloor("needs", "--image", image, *flags).stdout)
    assert set(filter(None, placed.values())) == {"h100-535.216.03", "a100-550.120"}
