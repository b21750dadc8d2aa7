"""The guest's disk. Whatever is heavy happens here in a chroot, where it runs many times faster than in the guest."""

import json
import shutil
import subprocess

from plugins import module_utils
from plugins.plugin_utils import release_archive

from tests.support import needs
from tests.vm import site
from tests.vm.base import base_tree

_UNUSED = "/usr/src /usr/include /usr/lib/gcc /usr/libexec/gcc /usr/share/doc /usr/share/locale /var/lib/apt/lists"


class Overlay:
    """A cached tree, with this run's changes on top."""

    def __init__(self, directory, base):
        self.changes, work, self.root = (directory / name for name in ("changes", "work", "root"))
        for each in (self.changes, work, self.root):
            each.mkdir(parents=True)
        self._options = f"lowerdir={base},upperdir={self.changes},workdir={work}"

    def while_mounted(self, *command):
        script = f'mount -t overlay overlay -o {self._options} {self.root} && exec "$@"'
        command = ["unshare", "--mount", "sh", "-c", script, "-", *command]
        result = subprocess.run(command, env={"PATH": "/usr/sbin:/usr/bin"}, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def chroot(self, *command):
        return self.while_mounted("chroot", self.root, *command)

    def finish(self, directory):
        """Sets up the site, and writes the disk there. Returns the flags that give it to qemu."""
        self.chroot("sh", "-ec", f"{site.SET_UP}\nrm -rf {_UNUSED}")
        _unpack_release(self)
        disk, flags = directory / "disk", ("-q", "-t", "ext4", "-E", "lazy_itable_init=0")
        self.while_mounted(needs.program("mke2fs"), *flags, "-d", self.root, disk, "2G")
        shutil.rmtree(self.root.parent)
        return ["-drive", f"id=disk,file={disk},format=raw,if=none,cache=unsafe", "-device", "nvme,drive=disk,serial=1"]


def node_step(call):
    """The command that calls one of the role's node steps on this disk, and prints the result as JSON."""
    code = f"import json; from module_utils import node_steps; print(json.dumps(node_steps.{call}))"
    return ["env", "--chdir=/opt/role", "python3", "-c", code]


def _unpack_release(tree):
    """This checkout's cudafloor, packed and unpacked by the role's own code."""
    staging = tree.changes / "opt/role"
    shutil.copytree(module_utils.__path__[0], staging / "module_utils")
    platform = json.loads(tree.chroot(*node_step("describe()")))["platform"]
    release = release_archive.release_for(platform, tree.changes.parent)
    shutil.copy(release.archive, staging / "release.zip")
    tree.chroot(*node_step(f"unpack('release.zip', {release.name!r}, {platform['python']!r})"))


def build_disk(directory, public_key):
    """Returns the flags that make qemu boot it."""
    disk = Overlay(directory / "tree", base_tree())
    site.write_files(disk.changes, public_key)
    site.add_jobs(disk.changes)
    return [
        *disk.finish(directory),
        # The guest's clock counts instructions, so a busy host causes no timeout in it.
        *("-no-reboot", "-icount", "shift=0", "-rtc", "clock=vm"),
        *("-kernel", next(base_tree().glob("boot/vmlinuz-*"))),
        *("-append", "root=/dev/nvme0n1 rootwait rw console=ttyS0 panic=-1 mitigations=off"),
    ]
