"""The root filesystem that every node starts from."""

import re
import zlib

import pytest

from tests.support import downloads, needs

KERNEL = "6.1.0-99-amd64"
_PACKAGES = (
    "systemd,systemd-sysv,dbus,openssh-server,python3,sudo,kmod,procps,docker.io,podman,dnf,dnf-plugins-core,rpm"
    ",munge,slurmctld,slurmd,slurm-client"
)


def base_tree():
    """Debian 12 from this machine's own mirror, built once and cached."""
    mmdebstrap = needs.program("mmdebstrap")

    def fill(folder):
        listing = ("indextargets", "--no-release-info", "--format", "$(REPO_URI)")
        mirror = re.search(r"(?m)^\S+/debian/?$", downloads._run(needs.program("apt-get"), *listing))
        if not mirror:
            pytest.skip("needs Debian's package sources")
        options = ("--variant=apt", "--mode=root", f"--include={_PACKAGES}", "--dpkgopt=force-unsafe-io")
        downloads._run("unshare", "--mount", mmdebstrap, *options, "bookworm", folder, f"deb {mirror[0]} bookworm main")

    return downloads._cached(f"bookworm-{zlib.crc32(_PACKAGES.encode()):08x}", fill)
