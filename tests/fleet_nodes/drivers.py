"""Small driver packages with NVIDIA's names and dependency shapes, carrying the stand-ins."""

import dataclasses
import functools
import hashlib
import subprocess
import tempfile
from pathlib import Path

from tests import stand_in
from tests.stand_in.host import R570, R580
from tests.support import needs

R550, R580_LATER, R595, R620 = "550.163.01", "580.126.20", "595.45.04", "620.70.06"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
_BUILT = tempfile.TemporaryDirectory(prefix="drivers-")

# As DKMS: a module for each kernel that has headers. A test can make the build wait, or come to nothing.
_BUILD = """#!/bin/sh
if [ -e /hardware/{version}/slow-build ]; then
    touch /hardware/building
    while [ -e /hardware/{version}/slow-build ]; do sleep 0.1; done
fi
[ -e /hardware/{version}/failed-build ] && exit 0
for headers in /lib/modules/*/build; do
    install -D /usr/src/nvidia-{version}/nvidia.ko "${{headers%build}}updates/dkms/nvidia.ko"
    depmod "$(basename "${{headers%/build}}")" 2>/dev/null
done
"""
_UNBUILD = "#!/bin/sh\nrm -f /lib/modules/*/updates/dkms/nvidia.ko\n"
_FABRIC_MANAGER = """#!/bin/sh
[ "$1" = --version ] && exec echo "Fabric Manager version is : {own}"
[ "$(cat /sys/module/nvidia/version)" = {version} ] && [ ! -e /run/stand-in/dead-fabric ] || exit 1
trap exit TERM
sleep infinity & wait
"""
_FABRIC_UNIT = "[Service]\nExecStart=/usr/bin/nv-fabricmanager\n[Install]\nWantedBy=multi-user.target\n"
_SMI = "#!/bin/sh\ncat /run/stand-in/listing\n"


@dataclasses.dataclass
class Package:
    name: str
    version: str
    depends: str = ""
    replaces: str = ""
    """The virtual package through which branches conflict; or what an rpm obsoletes."""
    files: dict = dataclasses.field(default_factory=dict)
    """Text, bytes, or a Path that a link leads to."""

    def write(self, root):
        for name, content in self.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                (root / name).symlink_to(content)
            else:
                data = content if isinstance(content, bytes) else content.encode()
                (root / name).write_bytes(data)
                (root / name).chmod(0o755 if data.startswith(b"#!") else 0o644)

    @property
    def control(self):
        relations = dict.fromkeys(("Provides", "Conflicts", "Replaces"), self.replaces)
        fields = {"Package": self.name, "Version": self.version, "Depends": self.depends, **relations}
        fields |= {"Architecture": "amd64", "Maintainer": "Tests <tests@example.org>", "Description": "stand-in"}
        return "".join(f"{key}: {value}\n" for key, value in fields.items() if value)

    def build(self, directory):
        deb = directory / f"{self.name}_{self.version}_amd64.deb"
        with tempfile.TemporaryDirectory() as root:
            Path(root).chmod(0o755)
            dataclasses.replace(self, files=self.files | {"DEBIAN/control": self.control}).write(Path(root))
            subprocess.run([needs.program("dpkg-deb"), "-Znone", "--build", root, deb], check=True, capture_output=True)
        return deb


@functools.cache
def _library(name, soname):
    sources = (Path(stand_in.__path__[0], f"{name}.c"), Path(__file__).with_name("settings_from_files.c"))
    flags = ("-w", "-shared", "-fPIC", "-Dgetenv=setting_from_file", f"-Wl,-soname,{soname}")
    subprocess.run([needs.program("gcc"), *flags, "-o", f"{_BUILT.name}/{soname}", *sources], check=True)
    return Path(_BUILT.name, soname).read_bytes()


@functools.cache
def module(version):
    """Enough of a kernel module for the real depmod and modinfo."""
    source = f'const char info[] __attribute__((section(".modinfo"))) = "\\0version={version}";'
    output = Path(_BUILT.name, f"{version}.ko")
    subprocess.run([needs.program("gcc"), "-c", "-x", "c", "-", "-o", output], input=source.encode(), check=True)
    return output.read_bytes()


def compute_files(version):
    files = {"usr/bin/nvidia-smi": _SMI, "DEBIAN/triggers": "activate-noawait ldconfig\n"}
    for source, stem in {"nvml": "libnvidia-ml", "libcuda": "libcuda"}.items():
        files[f"{LIBRARIES}/{stem}.so.{version}"] = _library(source, f"{stem}.so.1")
        files[f"{LIBRARIES}/{stem}.so.1"] = Path(f"{stem}.so.{version}")
    return files


def dkms_files(version):
    scripts = {"DEBIAN/postinst": _BUILD.format(version=version), "DEBIAN/prerm": _UNBUILD}
    return {f"usr/src/nvidia-{version}/nvidia.ko": module(version), **scripts}


def fabric_files(version, own=None):
    return {
        "usr/bin/nv-fabricmanager": _FABRIC_MANAGER.format(version=version, own=own or version),
        "usr/lib/systemd/system/nvidia-fabricmanager.service": _FABRIC_UNIT,
        "DEBIAN/prerm": "#!/bin/sh\nrm -f /etc/systemd/system/*.wants/nvidia-fabricmanager.service\n",
    }


def _nvidia(version):
    """Fabric packages lost their suffix at R580 and the others at R590. Dependencies use >=."""
    branch, full = int(version[:3]), f"{version}-1ubuntu1"
    suffix, fabric_suffix = (f"-{branch}" if branch < first else "" for first in (590, 580))
    dkms, compute, firmware = f"nvidia-dkms{suffix}-open", f"libnvidia-compute{suffix}", f"nvidia-firmware{suffix}"
    yield Package(f"nvidia-open{suffix}", full, f"{dkms} (>= {version}), {compute} (>= {version})")
    yield Package(dkms, full, f"{firmware} (>= {version})", "nvidia-dkms-kernel", dkms_files(version))
    yield Package(firmware, full)
    gpucomp = f"libnvidia-gpucomp{suffix}"  # a part that R570 does not have
    yield Package(compute, full, f"{gpucomp} (>= {version})" * (branch > 570), "libnvidia-ml1", compute_files(version))
    if branch > 570:
        yield Package(gpucomp, full)
    yield Package(f"libnvidia-nscq{fabric_suffix}", f"{version}-1")
    yield Package(f"nvidia-driver-pinning-{branch}", f"{branch}-1", files=_pin(branch), replaces="nvidia-pin")
    if branch < 620:
        yield Package(f"nvidia-fabricmanager{fabric_suffix}", f"{version}-1", "", "nvidia-fm", fabric_files(version))
    else:
        yield Package("nvidia-fabricmanager", "620-1", "nvidia-fabricmanager-direct")
        yield Package("nvidia-fabricmanager-direct", "2.0.0-1", "", "nvidia-fm", fabric_files(version, own="2.0.0"))
        yield Package("libnvidia-fmdrv1", f"{version}-1")


def _pin(branch):
    return {
        "etc/apt/preferences.d/nvidia-driver-pin": f"Package: *nvidia*\nPin: version {branch}*\nPin-Priority: 1000\n"
    }


def build_repositories(directory):
    """A flat apt repository in `nvidia`."""
    nvidia = [each for version in (R550, R570, R580, R580_LATER, R595, R620) for each in _nvidia(version)]
    others = [Package("nvlsm", "2025.06.5-1"), Package("site-monitor", "1.0", "libnvidia-compute-570")]
    others += [Package(name, f"{R580}-1ubuntu1") for name in ("libxnvctrl0", "nvidia-settings")]
    others.append(Package("libxnvctrl0", f"{R595}-1ubuntu1"))
    build_repository(directory / "nvidia", "NVIDIA", nvidia + others)
    return directory


def build_repository(directory, origin, packages):
    directory.mkdir(parents=True)
    index = {}
    for package in packages:
        deb = package.build(directory)
        digest = hashlib.sha256(deb.read_bytes()).hexdigest()
        index[deb] = f"{package.control}Filename: ./{deb.name}\nSize: {deb.stat().st_size}\nSHA256: {digest}\n"
    write_index(directory, origin, "\n".join(index.values()))


def write_index(directory, origin, stanzas):
    directory.mkdir(exist_ok=True)
    listing = stanzas.encode()
    (directory / "Packages").write_bytes(listing)
    checksum = f"SHA256:\n {hashlib.sha256(listing).hexdigest()} {len(listing)} Packages\n"
    (directory / "Release").write_text(f"Origin: {origin}\nDate: Thu, 01 Jan 2026 00:00:00 UTC\n{checksum}")
