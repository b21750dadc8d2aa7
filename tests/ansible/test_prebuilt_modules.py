"""Real apt, on packages with the names and the ties of Canonical's kernels and prebuilt modules."""

import pytest

from tests.ansible.node_steps import PURGE, apt_state, build_and_install, hardware, install, prepare, step, upgrade
from tests.fleet_nodes.canonical import driver_version, kernel, kernel_version
from tests.fleet_nodes.debian import KERNEL
from tests.fleet_nodes.drivers import R580_LATER
from tests.stand_in.host import R570, R580

pytestmark = [pytest.mark.slow, pytest.mark.fleet, pytest.mark.timeout(1500)]  # the first also builds the fleet


def add_archive(node, name):
    node(f"echo 'deb [trusted=yes] file:/repositories/{name} ./' >> /etc/apt/sources.list; apt-get update")


def as_ubuntu(node, release, *kernels):
    """As `ubuntu-drivers install` leaves it, after an update to each of those kernels. It has no headers."""
    branch = release[:3]
    node(f"{PURGE}; rm -r /lib/modules/{KERNEL} /boot/vmlinuz-{KERNEL}")
    add_archive(node, "ubuntu")
    driver = f"nvidia-headless-no-dkms-{branch}-server-open nvidia-fabricmanager-{branch}={driver_version(release)}"
    for number in kernels:
        metapackages = ("linux-generic", "linux-image-generic", f"linux-modules-nvidia-{branch}-server-open-generic")
        following = " ".join(f"{name}={kernel_version(number)}" for name in metapackages)
        node(f"apt-get install -y {driver} libnvidia-egl-wayland1=1.1.{branch}-1 {following}")


def next_boot(node):
    found = hardware(node)
    return found["next_kernel"], found["modules"][found["next_kernel"]]


def test_the_packages_stay_canonicals_and_the_previous_kernel_gets_its_module_back(node):
    as_ubuntu(node, R570, 49, 50)
    leftovers = {f"linux-objects-nvidia-{branch}-server-{kernel(9)}": kernel_version(9) for branch in (535, 570)}
    for name, version in leftovers.items():
        build_and_install(node, name, version)
    original = apt_state(node)
    r570 = upgrade(node, R580)
    driver = ("nvidia-headless-no-dkms-580-server-open", "nvidia-kernel-common-580-server", "nvidia-fabricmanager-580")
    driver += ("libnvidia-compute-580-server", f"nvidia-firmware-580-server-{R580}")
    modules = (f"linux-modules-nvidia-580-server-open-{each}" for each in ("generic", kernel(50)))
    held = dict.fromkeys(driver, driver_version(R580)) | dict.fromkeys(modules, kernel_version(50))
    free = leftovers | {f"linux-signatures-nvidia-{kernel(number)}": kernel_version(number) for number in (49, 50)}
    free["libnvidia-egl-wayland1"] = "1.1.580-1"
    assert node.packages == {name: (version, name in held) for name, version in (held | free).items()}
    assert next_boot(node) == (kernel(50), R580)
    assert install(node, r570) == {}
    assert apt_state(node) == original
    assert hardware(node)["modules"][kernel(49)] == R570


@pytest.mark.parametrize(
    ("old", "new", "number"), [(R570, R580, 49), (R580, R580_LATER, 50)], ids=["one kernel behind", "a point release"]
)
def test_the_driver_and_the_kernel_change_and_return_as_one(node, old, new, number):
    as_ubuntu(node, old, number)
    if new == R580_LATER:
        add_archive(node, "ubuntu-later")
    original = apt_state(node)
    assert prepare(node, new, keep=False)["kernel"] == kernel(number + 1)
    way_back = upgrade(node, new)
    assert next_boot(node) == (kernel(number + 1), new)
    assert f"linux-modules-extra-{kernel(number + 1)}" in apt_state(node)[1]
    assert install(node, way_back) == {}
    assert apt_state(node) == original
    assert next_boot(node) == (kernel(number), old)


def test_the_way_back_outlasts_the_removal_of_the_oldest_kernel(node):
    as_ubuntu(node, R570, 49, 50)
    way_back = upgrade(node, R580)
    node(f"apt-get purge -y '*{kernel(49)}'")
    assert install(node, way_back) == {}
    assert next_boot(node) == (kernel(50), R570)


@pytest.mark.parametrize("held_by", ["hold", "upgrade"])
def test_the_holds_keep_out_a_kernel_that_would_have_no_module(node, held_by):
    as_ubuntu(node, R570, 50)
    if held_by == "hold":
        step(node, "hold")
    else:
        upgrade(node, R580)
    before = next_boot(node)
    add_archive(node, "ubuntu-later")
    node("apt-get dist-upgrade -y")
    assert next_boot(node) == before
    assert "linux-generic" in step(node, "release_holds", is_trial=False)["released"]
    assert node("apt-mark showhold") == ""
