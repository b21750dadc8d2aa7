import os
import random
import shutil

import pytest

from cudafloor.facts.next_boot import Builder, ModuleState, NextBoot
from cudafloor.facts.versions import DriverVersion
from tests.support.boot import COMPRESSORS, DRIVER, NEW, RUNNING, grub_cfg, module

MODULE = f"/lib/modules/{NEW}/updates/dkms/nvidia.ko"
WANTS = "/etc/systemd/system/multi-user.target.wants"


def test_modules_that_only_sound_like_the_driver_do_not_count(node):
    assert node.read() == NextBoot(kernel=NEW, module=ModuleState.ABSENT, has_headers=False)


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_the_version_is_read_from_the_module(node, suffix):
    node.kernel(NEW, "570.133.20", suffix=suffix)
    assert node.read().module is ModuleState.PRESENT
    assert node.read().module_version == DriverVersion("570.133.20")


def test_a_version_that_spans_two_chunks_is_read_whole(node):
    node.kernel(NEW, DRIVER, suffix=".gz")
    padding = bytes((1 << 16) - module(DRIVER).index(b".05\0"))
    node.write(f"{MODULE}.gz", COMPRESSORS[".gz"](module(DRIVER, padding)))
    assert node.read().module_version == DriverVersion(DRIVER)


@pytest.mark.parametrize("suffix", COMPRESSORS)
@pytest.mark.parametrize("damage", [lambda data: data[:500], lambda data: data[:6] + b"\xff" * 500, lambda data: b""])
def test_a_damaged_module_has_no_known_version(node, suffix, damage):
    node.kernel(NEW, DRIVER, suffix=suffix)
    node.write(MODULE + suffix, damage(COMPRESSORS[suffix](module(DRIVER, random.Random(0).randbytes(4000)))))
    assert node.read().module_version is None


def test_the_running_kernels_module_on_disk_is_read_too(node):
    node.write("/boot/grub/grub.cfg", grub_cfg(RUNNING))
    assert node.read().is_running
    assert node.read().module_version == DriverVersion(DRIVER)


@pytest.mark.parametrize(
    ("running", "state"), [(("nvidia", "nvidia-uvm"), ModuleState.NO_UVM), (("nvidia",), ModuleState.PRESENT)]
)
def test_uvm_is_missed_only_if_the_running_kernel_has_it(node, running, state):
    node.kernel(RUNNING, DRIVER, names=running)
    node.kernel(NEW, DRIVER, names=("nvidia",))
    assert node.read().module is state


@pytest.mark.parametrize(("kernel", "state"), [(RUNNING, ModuleState.PRESENT), ("removed", ModuleState.DANGLING)])
def test_a_weak_update_is_followed_inside_the_root(node, kernel, state):
    node.kernel(NEW, DRIVER)
    node.path(MODULE).unlink()
    node.path(MODULE).symlink_to(MODULE.replace(NEW, kernel))
    assert node.read().module is state


@pytest.mark.parametrize(("flavor", "state"), [("current", ModuleState.PRESENT), ("tesla-470", ModuleState.ABSENT)])
def test_debians_module_is_the_one_that_modprobe_is_told_to_load(node, flavor, state):
    node.write(
        "/etc/nvidia/current.conf",
        "#install nvidia modprobe -i nvidia-tesla-470\n"
        "install nvidia-uvm modprobe nvidia ; modprobe -i nvidia-current-uvm $CMDLINE_OPTS\n"
        "install nvidia modprobe -i nvidia-current $CMDLINE_OPTS\n",
    )
    node.path("/etc/modprobe.d/nvidia.conf").symlink_to("/etc/nvidia/current.conf")
    node.write("/lib/modprobe.d/nvidia.conf", "install nvidia modprobe -i nvidia-tesla-470\n")
    node.kernel(RUNNING, DRIVER, names=("nvidia-current", "nvidia-current-uvm"))
    node.kernel(NEW, DRIVER, names=(f"nvidia-{flavor}", f"nvidia-{flavor}-uvm"))
    assert node.read().module is state


def test_a_pipe_in_place_of_the_module_is_not_opened(node):
    node.kernel(NEW, DRIVER)
    node.path(MODULE).unlink()
    os.mkfifo(node.path(MODULE))
    assert node.read().module_version is None


class TestBuildingAtBoot:
    @pytest.fixture(autouse=True)
    def dkms(self, node):
        node.write(f"/lib/modules/{NEW}/build/Makefile")
        node.write("/lib/systemd/system/dkms.service")
        node.path(f"{WANTS}/dkms.service").symlink_to("/lib/systemd/system/dkms.service")
        for source in ("nvidia/570.133.20", f"nvidia/{DRIVER}", "nvidia-fs/2.26.6"):
            node.write(f"/var/lib/dkms/{source}/source/dkms.conf")

    def test_dkms_builds_its_newest_source(self, node):
        assert node.read().builder is Builder.DKMS
        assert node.read().builder_version == DriverVersion(DRIVER)

    @pytest.mark.parametrize("needed", [f"/lib/modules/{NEW}/build", WANTS, "/lib/systemd", "/var/lib/dkms/nvidia"])
    def test_it_needs_the_headers_the_service_and_the_source(self, node, needed):
        shutil.rmtree(node.path(needed))
        assert node.read().builder is None

    def test_a_masked_service_builds_nothing(self, node):
        node.write("/dev/null")
        node.path("/etc/systemd/system/dkms.service").symlink_to("/dev/null")
        assert node.read().builder is None

    def test_akmods_builds_where_dkms_has_only_other_modules(self, node):
        shutil.rmtree(node.path("/var/lib/dkms/nvidia"))
        node.write(f"{WANTS}/akmods.service")
        node.write("/usr/src/akmods/nvidia-kmod-580.142-1.fc42.src.rpm")
        assert node.read().builder is Builder.AKMODS
        assert node.read().builder_version == DriverVersion("580.142")
