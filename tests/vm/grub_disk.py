"""A disk that boots through Debian's real GRUB, with two of Debian's real kernels and a module for each."""

from tests.fleet_nodes import drivers
from tests.fleet_nodes.debian import debian_tree
from tests.stand_in.host import R570
from tests.vm import site
from tests.vm.disk import Overlay

_PACKAGES = "systemd,systemd-sysv,udev,dbus,openssh-server,python3,kmod,procps,make,grub-pc-bin,grub2-common"
# These kernels have the disk's driver built in, so they need no initrd.
_KERNELS = r"""
apt-get update
for kernel in $(apt-cache pkgnames linux-headers-6.1.0 | grep 'cloud-amd64$' | cut -d- -f3- | sort -V | tail -n 2); do
    INITRD=No apt-get install --yes --no-install-recommends linux-image-$kernel linux-headers-$kernel
done
apt-get clean
"""
_ARGUMENTS = "rootwait console=ttyS0 panic=-1 mitigations=off"
_SET_UP = f"""
dpkg --install /*.deb; apt-mark hold libnvidia-compute-570; : > /etc/apt/sources.list
echo '/dev/nvme0n1 / ext4 defaults' > /etc/fstab
printf 'GRUB_TIMEOUT=0\\nGRUB_TERMINAL=console\\nGRUB_CMDLINE_LINUX="{_ARGUMENTS}"\\n' > /etc/default/grub
mkdir -p /boot/grub; cp -r /usr/lib/grub/i386-pc /boot/grub; grub-editenv /boot/grub/grubenv create
grub-mkimage --format i386-pc --prefix '(hd0)/boot/grub' --output /core.img biosdisk ext2
printf 'linux %s root=/dev/nvme0n1 {_ARGUMENTS}\\nboot\\n' $(ls -v /boot/vmlinuz-* | head -n 1) > /boot/grub/grub.cfg
"""


def tree():
    return debian_tree("grub", _PACKAGES, ("bookworm", "bookworm-security"), script=_KERNELS)


def build_grub_disk(directory, public_key):
    """Its menu has only the older kernel, until update-grub runs. Returns the flags that make qemu boot it."""
    disk = Overlay(directory / "tree", tree())
    site.write_files(disk.changes, public_key)
    library = drivers.Package("libnvidia-compute-570", f"{R570}-1", files=drivers.compute_files(R570))
    library.build(disk.changes)
    disk.chroot("sh", "-ec", _SET_UP)
    (directory / "core.img").write_bytes((disk.changes / "core.img").read_bytes())
    # qemu takes the place of the boot sector, and the guest may reboot.
    return [*disk.finish(directory), "-kernel", directory / "core.img"]
