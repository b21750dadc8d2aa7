"""The stand-in driver as rpm packages with NVIDIA's names, in a repository with a module stream for each branch."""

import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.fleet_nodes.drivers import R580_LATER, Package, compute_files, dkms_files, fabric_files
from tests.stand_in.host import R570, R580
from tests.support import needs

_SCRIPTS = {"DEBIAN/postinst": "%posttrans", "DEBIAN/prerm": "%preun"}


def _packages(version):
    full, is_old = f"3:{version}", version == R570
    yield Package("nvidia-open", full, f"kmod-nvidia-open-dkms >= {full}, nvidia-driver-cuda-libs >= {full}")
    yield Package("kmod-nvidia-open-dkms", full, files=dkms_files(version))
    libraries = compute_files(version) | {"DEBIAN/postinst": "#!/bin/sh\nldconfig\n"}
    yield Package("nvidia-driver-cuda-libs", full, "" if is_old else f"libnvidia-gpucomp >= {full}", files=libraries)
    if not is_old:
        yield Package("libnvidia-gpucomp", full)
    # These two own the same files under both their names, and neither obsoletes the other.
    yield Package("nvidia-fabric-manager" if is_old else "nvidia-fabricmanager", version, files=fabric_files(version))
    yield Package("libnvidia-nscq" + "-570" * is_old, version, files={"usr/lib64/nscq": version})


def _build(package, folder):
    epoch, _, version = package.version.rpartition(":")
    with tempfile.TemporaryDirectory() as top:
        payload = {name: content for name, content in package.files.items() if not name.startswith("DEBIAN/")}
        Path(top, "root").mkdir()
        Package("", "", files=payload).write(Path(top, "root"))
        fields = {"Name": package.name, "Epoch": epoch, "Version": version, "Requires": package.depends}
        fields |= {"Release": "1.el9", "Summary": "stand-in", "License": "none", "AutoReqProv": "no"}
        spec = "".join(f"{key}: {value}\n" for key, value in fields.items() if value)
        spec += f"%description\n%install\ncp -a {top}/root/. %buildroot\n%files\n" + "".join(f"/{n}\n" for n in payload)
        for script in _SCRIPTS.keys() & package.files.keys():
            spec += f"{_SCRIPTS[script]}\n{package.files[script].replace('%', '%%')}\n"
        Path(top, "spec").write_text("Provides: /bin/sh\n" + spec)
        macros = (f"_topdir {top}", f"_rpmdir {folder}", "__os_install_post %nil", "_build_id_links none")
        defines = [f"--define={macro}" for macro in (*macros, f"_dbpath {top}/db")]
        subprocess.run([needs.program("rpmbuild"), "-bb", *defines, f"{top}/spec"], check=True, capture_output=True)


def _stream(branch, versions):
    names = (f"{p.name}-{'' if ':' in p.version else '0:'}{p.version}" for v in versions for p in _packages(v))
    return f"""---
document: modulemd
version: 2
data:
  name: nvidia-driver
  stream: {branch}-open
  version: 1
  context: "00000000"
  arch: x86_64
  summary: stand-in
  description: stand-in
  license: {{module: [none]}}
  artifacts: {{rpms: [{", ".join(f'"{name}-1.el9.x86_64"' for name in names)}]}}
...
"""


def build_repository(folder):
    (folder / "x86_64").mkdir(parents=True)
    packages = [each for version in (R570, R580, R580_LATER) for each in _packages(version)]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda package: _build(package, folder), packages))
    (folder / "modules.yaml").write_text(_stream(570, [R570]) + _stream(580, [R580, R580_LATER]))
    subprocess.run([needs.program("createrepo_c"), folder], check=True, capture_output=True)
