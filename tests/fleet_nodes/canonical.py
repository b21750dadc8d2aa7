"""Ubuntu's archive in small: kernels, drivers, and prebuilt modules that are each tied to one of both."""

from tests.fleet_nodes.drivers import R580_LATER, Package, build_repository, compute_files, fabric_files, module
from tests.stand_in.host import R570, R580


def kernel(number):
    return f"6.8.0-{number}-generic"


def kernel_version(number):
    return f"6.8.0-{number}.{number}"


def driver_version(release):
    return f"{release}-0ubuntu0.24.04.2"


def _kernel(number):
    name, version = kernel(number), kernel_version(number)
    image, modules, extra = (f"linux-{part}-{name}" for part in ("image", "modules", "modules-extra"))
    yield Package(image, version, modules, files={f"boot/vmlinuz-{name}": ""})
    yield Package(modules, version, files={f"usr/lib/modules/{name}/modules.order": ""})
    yield Package(extra, version, image)
    yield Package("linux-image-generic", version, f"{image}, {extra}")
    yield Package("linux-generic", version, f"linux-image-generic (= {version})")
    yield Package(f"linux-signatures-nvidia-{name}", version)


def _driver(release):
    """The branch stays in each name, and dependencies have no version."""
    branch, version = release[:3], driver_version(release)
    common, compute = f"nvidia-kernel-common-{branch}-server", f"libnvidia-compute-{branch}-server"
    firmware, egl = f"nvidia-firmware-{branch}-server-{release}", f"1.1.{branch}-1"
    yield Package(f"nvidia-headless-no-dkms-{branch}-server-open", version, f"{common}, {compute}")
    yield Package(common, version, firmware, "nvidia-kernel-common")
    yield Package(firmware, version)
    yield Package(compute, version, f"libnvidia-egl-wayland1 (>= {egl})", "libnvidia-ml1", compute_files(release))
    yield Package("libnvidia-egl-wayland1", egl)
    yield Package(f"nvidia-fabricmanager-{branch}", version, common, "nvidia-fm", fabric_files(release))


def _modules(release, number):
    """They have the kernel's version."""
    branch, name, version = release[:3], kernel(number), kernel_version(number)
    common, modules = f"nvidia-kernel-common-{branch}-server", f"linux-modules-nvidia-{branch}-server-open"
    one_release = f"{common} (>= {release}), {common} (<= {release}-1)"
    depmod = f"#!/bin/sh\ndepmod {name} 2>/dev/null || :\n"
    files = {f"usr/lib/modules/{name}/kernel/nvidia-{branch}srv-open/nvidia.ko": module(release)}
    files |= {"DEBIAN/postinst": depmod, "DEBIAN/postrm": depmod}
    needs = f"linux-image-{name}, linux-signatures-nvidia-{name} (= {version}), {one_release}"
    yield Package(f"{modules}-{name}", version, needs, files=files)
    yield Package(f"{modules}-generic", version, f"{modules}-{name} (= {version}), {one_release}")


def build_archives(directory):
    """`ubuntu` has kernels 49 and 50, and R580 only for 50. `ubuntu-later` adds kernel 51 with R580's next release."""
    # A retired branch's name lives on, with the version of the branch that it leads to.
    retired = Package("libnvidia-compute-550-server", driver_version(R580), "libnvidia-compute-580-server")
    packages = [*_kernel(49), *_kernel(50), *_driver(R570), *_driver(R580), retired]
    packages += [*_modules(R570, 49), *_modules(R570, 50), *_modules(R580, 50)]
    build_repository(directory / "ubuntu", "Ubuntu", packages)
    build_repository(
        directory / "ubuntu-later", "Ubuntu", [*_kernel(51), *_driver(R580_LATER), *_modules(R580_LATER, 51)]
    )
