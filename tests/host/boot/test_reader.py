import gzip
import os
import shutil
import threading

import pytest

from cudafloor.facts.next_boot import ModuleState
from cudafloor.host.boot import files
from cudafloor.host.boot.reader import NextBootReader
from tests.support.boot import DRIVER, NEW, RUNNING, grub_cfg, module
from tests.support.clock import ManualClock

IDLE = (("/", "ext4"), ("/boot", "autofs"))
MOUNTED = (*IDLE, ("/boot", "vfat"))


@pytest.fixture
def read_after(node):
    time = ManualClock()
    reader = NextBootReader(node.paths, time.clock)

    def read_after(seconds):
        time.now += seconds
        return reader.read()

    return read_after


@pytest.mark.parametrize("filesystem", ["tmpfs", "overlay", "nfs4"])
def test_a_node_that_does_not_run_from_its_disk_is_not_judged(node, filesystem):
    node.mount(("/", "ext4"), ("/", filesystem))
    assert node.read() is None


def test_a_node_whose_driver_comes_from_elsewhere_is_not_judged(node):
    node.kernel(RUNNING, None)
    assert node.read() is None


def test_a_module_left_beside_the_gpu_operators_driver_is_not_judged(node):
    node.write("/run/nvidia/driver/usr/bin/nvidia-smi")
    assert node.read() is None


def test_the_hosts_own_driver_under_the_gpu_operator_is_judged(node):
    node.write("/usr/bin/nvidia-smi")
    node.path("/run/nvidia/driver").symlink_to("/")
    assert node.read().module is ModuleState.ABSENT


@pytest.mark.parametrize("missing", ["/boot", "/proc/1", "/proc/sys", "/sys", f"/lib/modules/{NEW}", "/lib"])
def test_missing_evidence_is_not_known(node, missing):
    shutil.rmtree(node.path(missing))
    assert node.read() is None


def test_a_grubenv_that_cannot_be_read_does_not_count_as_empty(node):
    node.grubenv()
    os.truncate(node.path("/boot/grub/grubenv"), 1 << 30)
    assert node.read() is None


def test_a_change_shows_within_a_minute(node, read_after):
    assert read_after(0).module is ModuleState.ABSENT
    node.kernel(NEW, DRIVER)
    assert read_after(56).module is ModuleState.ABSENT
    assert read_after(4).module is ModuleState.PRESENT
    node.grubenv(next_entry="1>1")
    assert read_after(60).kernel == RUNNING
    node.efi_variable("LoaderInfo", "rEFInd")
    assert read_after(60) is None


def test_a_node_that_was_not_judged_is_once_it_has_a_driver(node, read_after):
    node.kernel(RUNNING, None)
    assert read_after(0) is None
    node.kernel(RUNNING, DRIVER)
    assert read_after(60).kernel == NEW


def test_nothing_is_read_again_at_rest_and_nothing_stays_open(read_after):
    descriptors = set(os.listdir("/proc/self/fd"))
    first = read_after(0)
    assert read_after(3600) is first
    assert set(os.listdir("/proc/self/fd")) <= descriptors


def test_a_module_is_decompressed_again_only_when_it_has_changed(node, read_after):
    node.kernel(NEW, DRIVER, suffix=".gz")
    path = f"/lib/modules/{NEW}/updates/dkms/nvidia.ko.gz"
    node.write(path, gzip.compress(module(DRIVER, os.urandom(5000))))
    first = read_after(0)
    node.grubenv()
    second = read_after(60)
    assert second is not first
    assert second.module_version is first.module_version
    node.write(path, gzip.compress(module("590.44.01", os.urandom(6000))))
    assert str(read_after(60).module_version) == "590.44.01"


def test_an_automount_is_left_alone_until_someone_else_mounts_it(node, read_after):
    node.mount(*IDLE)
    assert read_after(0).kernel == NEW
    node.write("/boot/grub/grub.cfg", grub_cfg(RUNNING))
    node.mount(*MOUNTED)  # by that reading
    assert read_after(60).kernel == NEW
    node.mount(*IDLE)
    assert read_after(3600).kernel == NEW
    node.mount(*MOUNTED)
    assert read_after(60).kernel == RUNNING


def test_an_automount_is_read_once_more_after_a_kernel_was_installed(node, read_after):
    node.mount(*IDLE)
    read_after(0)
    node.kernel(NEW, DRIVER)
    assert read_after(60).kernel == NEW
    node.write("/boot/grub/grub.cfg", grub_cfg(RUNNING))
    assert read_after(600).kernel == RUNNING


def test_an_automount_that_hangs_holds_nobody_up(node, read_after, monkeypatch):
    node.mount(*IDLE)
    read_after(0)
    mounted = threading.Event()
    monkeypatch.setattr(files, "identity_of", lambda path: mounted.wait())
    node.kernel(NEW, DRIVER)
    try:
        assert read_after(60).module is ModuleState.ABSENT
        assert read_after(60) is None
    finally:
        (reading,) = (thread for thread in threading.enumerate() if thread.name == "next-boot")
        mounted.set()
        reading.join()
    assert read_after(4).module is ModuleState.PRESENT
