"""What the guest has on top of Debian: a way in, the stand-in driver, and CUDA jobs."""

import json
import shutil
import subprocess
from pathlib import Path

from tests import stand_in
from tests.fleet_nodes import drivers
from tests.stand_in.host import R570
from tests.support import docker, downloads, images, needs

GPU_SLOT = "1a"
_RUNTIMES = {12: downloads.CUDART_12, 13: downloads.CUDART_13}
_SYSTEM = {
    "etc/hostname": "gpu1\n",
    "etc/hosts": "127.0.0.1 localhost gpu1\n",
    "etc/systemd/network/qemu.network": "[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24\nLinkLocalAddressing=0\n",
    "etc/ssh/sshd_config.d/test.conf": "AuthorizedKeysFile /etc/ssh/test.pub\nKexAlgorithms curve25519-sha256\n",
    "etc/docker/daemon.json": json.dumps({"bridge": "none", "iptables": False}),
    "etc/tmpfiles.d/jobs.conf": "d /run/jobs\n",
    "usr/bin/nvidia-container-runtime-hook": docker._HOOK,
}
_DRIVER = {
    "usr/src/nvidia/Kbuild": f"obj-m := nvidia.o\nccflags-y := -DDRIVER_VERSION='\"{R570}\"'\n",
    "usr/src/nvidia/nvidia.c": Path(stand_in.__path__[0], "nvidia.c").read_text(),
    "etc/modules-load.d/nvidia.conf": "nvidia\n",
    # As SUSE and Gentoo make them. NVIDIA's own default is root:root 0666.
    "etc/tmpfiles.d/nvidia.conf": (
        "c /dev/nvidia0 0660 root video - 195:0\nc /dev/nvidiactl 0660 root video - 195:255\n"
        "c /dev/nvidia-uvm 0660 root video - 509:0\n"
        "L /run/stand-in - - - - /etc/stand-in\n"
    ),
    "etc/stand-in/STAND_IN_HOST": "/run/stand-in",
    "etc/stand-in/STAND_IN_CUDA": "12080",
    "etc/stand-in/STAND_IN_GPUS": "1",
    "etc/stand-in/listing": "GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-0)\n",
    "etc/stand-in/STAND_IN_OPENS_DEVICES": "1",
    "etc/stand-in/nvml": f"0 {R570} 12080 3\n0 00000000:00:{GPU_SLOT.upper()}.0 9 0 14 1 0 0 NVIDIA H100 80GB HBM3\n",
}
SET_UP = """
for kernel in $(ls /usr/lib/modules); do
    make -C /usr/lib/modules/$kernel/build M=/usr/src/nvidia
    install -D /usr/src/nvidia/nvidia.ko /usr/lib/modules/$kernel/updates/nvidia.ko
    depmod $kernel
done
ldconfig
useradd --create-home --password '*' --groups video alice
systemctl enable systemd-networkd
systemctl mask getty.target timers.target netavark-dhcp-proxy.service netavark-dhcp-proxy.socket
"""
"""To run in a chroot, once the files are there."""


def write_files(root, public_key):
    libraries = {name: content for name, content in drivers.compute_files(R570).items() if "/lib" in name}
    files = _SYSTEM | _DRIVER | libraries | {"etc/ssh/test.pub": public_key}
    drivers.Package("site", "1", files=files).write(root)


def add_jobs(root):
    for major in _RUNTIMES:
        _add_job(root, major)


def _add_job(root, major):
    """/opt/cudaMAJOR/cuda-job on NVIDIA's real runtime, and /opt/cudaMAJOR.tar, an image with the same."""
    directory = root / f"opt/cuda{major}"
    directory.mkdir(parents=True)
    runtime = shutil.copy(next(downloads.site(_RUNTIMES[major]).glob(f"**/libcudart.so.{major}")), directory)
    source, job = Path(__file__).with_name("cuda_job.c"), directory / "cuda-job"
    subprocess.run([needs.program("gcc"), source, runtime, f"-Wl,-rpath,/opt/cuda{major}", "-o", job], check=True)
    image = root / "image"
    images.add_program(image, job, "usr/bin/cuda-job")
    images.add_program(image, runtime, f"opt/cuda{major}/libcudart.so.{major}")
    directory.with_suffix(".tar").write_bytes(images.tar_of(image))
    shutil.rmtree(image)
