"""Real apt and dnf, on small packages with NVIDIA's names."""

import shutil

import pytest

from cudafloor.inputs.reading import convert
from cudafloor.rollout.stored.packages import PackageSet
from cudafloor.rollout.text import plain
from tests.ansible.node_steps import PURGE, apt_state, build_and_install, install, prepare, step, upgrade
from tests.fleet_nodes import real_drivers, rpms
from tests.fleet_nodes.debian import KERNEL
from tests.fleet_nodes.drivers import R550, R595, R620, write_index
from tests.stand_in.host import R570, R580

pytestmark = [pytest.mark.slow, pytest.mark.fleet, pytest.mark.timeout(1500)]  # the first also builds the fleet
ORACLE_LINUX = {
    "/etc/os-release": 'ID=ol\nID_LIKE=fedora\nVERSION_ID=9.4\nPLATFORM_ID="platform:el9"',
    "/etc/yum.repos.d/cuda.repo": "[cuda]\nname=cuda\nbaseurl=file:///hardware/rpms\ngpgcheck=0",
    "/etc/rpm/macros": "%_dbpath /var/lib/rpm",
    "/etc/dnf/vars/releasever": "9",
    "/etc/dnf/plugins/local.conf": "[main]\nenabled=0",  # a plugin that only Debian installs with the others
}


def test_nvidias_renames_are_crossed_in_both_directions(node):
    node("apt-get install -y nvlsm")
    original = apt_state(node)
    r570 = upgrade(node, R595)
    driver = ("nvidia-open", "nvidia-dkms-open", "libnvidia-compute", "libnvidia-gpucomp", "nvidia-firmware")

    def expected(version, *fabric):
        held = dict.fromkeys(driver, f"{version}-1ubuntu1") | dict.fromkeys(("libnvidia-nscq", *fabric), f"{version}-1")
        return {name: (version, True) for name, version in (held | {"nvlsm": "2025.06.5-1"}).items()}

    assert node.packages == expected(R595, "nvidia-fabricmanager")
    assert node("ls /etc/apt/preferences.d") == ""
    upgrade(node, R620)
    assert node.packages == expected(R620, "libnvidia-fmdrv1") | {"nvidia-fabricmanager-direct": ("2.0.0-1", True)}
    upgrade(node, R595)
    assert node.packages == expected(R595, "nvidia-fabricmanager")
    build_and_install(node, "site-tool", 1, "Depends: nvidia-open")
    assert (
        "would remove site-tool" in step(node, "check_saved", saved=r570, next_kernel=KERNEL, is_settled=True)["error"]
    )
    assert "would remove site-tool" in install(node, r570)["error"]
    node("dpkg --purge site-tool")
    build_and_install(node, "libnvidia-egl-gbm1", "1.1.2-1", "Depends: libnvidia-compute")
    assert install(node, r570) == {}
    assert apt_state(node) == original
    assert node("ls /etc/apt/preferences.d") == "nvidia-driver-pin"


def test_tools_that_are_already_at_the_target_version_are_left_alone(node):
    node(f"rm /etc/apt/preferences.d/*; apt-get install -y libxnvctrl0={R580}-1ubuntu1 nvidia-settings")
    original = apt_state(node)
    r570 = upgrade(node, R580)
    assert install(node, r570) == {}
    assert apt_state(node) == original


def test_a_masked_service_stays_masked(node):
    node("ln -s /dev/null /etc/systemd/system/nvidia-imex.service")
    after = prepare(node, R580)["after"]
    assert install(node, after, ["nvidia-fabricmanager", "nvidia-imex", "nvidia-persistenced"]) == {}
    assert node("systemctl is-enabled nvidia-fabricmanager nvidia-imex", check=False).split() == ["enabled", "masked"]


def test_a_failed_script_is_named_in_place_of_apts_warnings(node):
    after = prepare(node, R580)["after"]
    node("printf '#!/bin/sh\\nexit 7\\n' > /var/lib/dpkg/info/nvidia-dkms-570-open.prerm")
    assert (
        "nvidia-dkms-570-open package pre-removal script subprocess returned error exit status 7"
        in install(node, after)["error"]
    )


def test_an_archive_like_ubuntus_is_read_and_what_it_has_dropped_is_listed_with_the_way_to_get_it(node):
    """22.04 has about 39,000 names with "nvidia", which is more than a command line holds once i386 doubles them."""
    name = "linux-modules-nvidia-535-server-open-5.15.0-{}-generic-64k"
    stanza = "Package: {}\nVersion: 1\nArchitecture: amd64\nFilename: ./none.deb\nSize: 1\n\n"
    listing = "".join(stanza.format(name.format(number)) for number in range(39_000))
    write_index(node.hardware / "restricted", "Ubuntu", listing)
    node("echo 'deb [trusted=yes] file:/hardware/restricted ./' >> /etc/apt/sources.list; dpkg --add-architecture i386")
    assert prepare(node, R580, keep=False)["after"]["version"] == R580
    node("""for deb in /repositories/nvidia/*-570_*.deb; do mount --bind /dev/null $deb; done
        touch -d 2026-03-01T03:04Z /var/lib/dpkg/info/*-570*.list""")
    error = prepare(node, R580, keep=False)["error"]
    update, download = error.split(" && ")[2:]
    assert update == "apt-get -o APT::Snapshot=20260301T030400Z update"
    assert set(download.split()[4:]) == {
        f"{name}={version}" for name, (version, _) in node.packages.items() if name.endswith("-570")
    }


def test_a_second_attempt_saves_what_the_first_did_not_touch(node):
    """Only R595 moves libxnvctrl0."""
    node(f"rm /etc/apt/preferences.d/*; apt-get install -y libxnvctrl0={R580}-1ubuntu1")
    original = apt_state(node)
    first = convert(upgrade(node, R580), PackageSet)
    second = prepare(node, R595, recorded=sorted(first.names))
    assert "libxnvctrl0" in [package["name"] for package in second["before"]["packages"]]
    assert install(node, second["after"]) == {}
    assert install(node, plain(first.extended(convert(second["before"], PackageSet)))) == {}
    assert apt_state(node) == original


def test_what_would_go_wrong_is_refused_by_name(node):
    def refusal(set_up, undo, version=R580, **given):
        node(set_up)
        error = prepare(node, version, keep=False, **given).get("error")
        node(undo)
        return error

    assert refusal(":", ":", "580.1.2").endswith(f"no driver 580.1.2; of that branch they have 580.126.20, {R580}")
    assert "cudafloor_min_free_mb asks for" in refusal(":", ":", free_mb={"/boot": 10**12})
    assert refusal("touch /boot/vmlinuz-6.1.0-100-amd64", "rm /boot/*-100-*") == (
        "the headers of kernel 6.1.0-100-amd64, which boots next, are not installed"
    )
    variable = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
    secure_boot = f"mkdir -p /sys/firmware; mount -t tmpfs none /sys/firmware; mkdir -p $(dirname {variable})"
    assert "Secure Boot is on" in refusal(f"{secure_boot}; printf '\\6\\0\\0\\0\\1' > {variable}", f"rm {variable}")
    assert refusal("apt-get install -y site-monitor", "dpkg -r site-monitor").endswith("would remove site-monitor")
    modules = f"/lib/modules/{KERNEL}"
    assert refusal(f"mv {modules}/updates /; depmod {KERNEL}", f"mv /updates {modules}; depmod {KERNEL}").startswith(
        f"the module of its driver {R570} is not found"
    )
    # The file that is saved for the way back is not the one that was installed: it needs a package that is not there.
    cached = f"/var/cache/apt/archives/nvidia-firmware-570_{R570}-1ubuntu1_amd64.deb"
    rebuild = "dpkg-deb -R /repositories/nvidia/nvidia-firmware-570_* /r; echo 'Depends: lost' >> /r/DEBIAN/control"
    assert refusal(f"{rebuild}; dpkg-deb -b /r {cached}", f"rm {cached}").startswith(
        f"there would be no way back: apt cannot install {R570}"
    )
    hide = "for deb in /repositories/nvidia/nvidia-[of]*-570_*.deb; do mount --bind /dev/null $deb; done"
    error = refusal(hide, ":", R550)
    assert error.startswith("there would be no way back: cannot download nvidia-fabricmanager-570 ")
    assert f"nvidia-firmware-570 {R570}-1ubuntu1, nvidia-open-570 {R570}-1ubuntu1 (" in error
    assert error.endswith("Put their files in /var/lib/cudafloor/packages")
    unreachable = "echo 'deb [trusted=yes] http://127.0.0.1:9/ ./' >> /etc/apt/sources.list"
    assert "no driver 610.1.2; apt-get update failed: Failed to fetch" in refusal(unreachable, ":", "610.1.2")
    assert node("ls /var/lib/cudafloor", check=False) == ""


def test_a_driver_that_is_not_from_packages_is_refused_by_name(node):
    library = "/usr/lib/x86_64-linux-gnu/libnvidia-ml.so"
    node("mkdir /run/nvidia; ln -s / /run/nvidia/driver")
    assert step(node, "survey_packages", branch=None, renames={}, hardware={})["installed"] == [R570]
    node("rm /run/nvidia/driver")
    for set_up, why in (
        (f"cp {library}.{R570} {library}.{R580}; ldconfig", f"no package owns {library}.{R580}"),
        ("touch /usr/bin/nvidia-uninstall", "installed from a runfile"),
        ("mkdir -p /run/nvidia/driver/usr", "belongs to the GPU Operator"),
        ("touch /etc/dgx-release", "DGX OS"),
        ("echo 'ID=sles\nPRETTY_NAME=SLES' > /etc/os-release", "it runs SLES; only Debian"),
    ):
        node(set_up)
        assert why in step(node, "survey_packages", branch=None, renames={}, hardware={})["error"]


def test_a_lost_module_or_mig_instance_is_noticed(node):
    traits = step(node, "read_traits", needs_fabric_manager=True)["traits"]
    assert traits == {"modules": ["nvidia_peermem"], "mig": [], "services": ["nvidia-fabricmanager"]}
    node("rmdir /run/stand-in/sys/module/nvidia_peermem")
    assert step(node, "smoke", release="", traits=traits | {"mig": ["3g.20gb on GPU 0"]}, seconds=0)["error"] == (
        "the module nvidia_peermem is no longer loaded; the MIG layout was 3g.20gb on GPU 0, and is empty"
    )


def test_cdi_is_refreshed_only_once_the_mig_instances_are_there(node):
    """Like NVIDIA's generator, this one fails on GPUs that are in MIG mode and have no instance."""
    create = "echo '  MIG 3g.20gb     Device  0: (UUID: MIG-a)' >> /run/stand-in/listing"
    node(f"""{create}; mkdir /etc/cdi; echo 'kind: nvidia.com/gpu libcuda.so.{R550}' > /etc/cdi/nvidia.yaml
        printf '#!/bin/sh\\nfound=$(nvidia-smi | grep MIG) && echo $found > ${{3#*=}}\\n' > /usr/bin/nvidia-ctk
        chmod +x /usr/bin/nvidia-ctk""")
    traits = step(node, "read_traits", needs_fabric_manager=True)["traits"]
    node("sed -i /MIG/d /run/stand-in/listing")
    assert "error" not in step(node, "after_boot", version=R570, traits=traits)
    node(create)
    assert step(node, "await_mig", version=R570, traits=traits, seconds=0) == {}
    assert "MIG 3g.20gb" in node("cat /etc/cdi/nvidia.yaml")


def test_dnf_follows_renames_builds_for_the_next_kernel_and_undoes_the_whole_transaction(node):
    """The running kernel has no headers, so the packages' own scripts build nothing."""
    rpms.build_repository(node.hardware / "rpms")
    shutil.copy(real_drivers.tree() / "usr/sbin/dkms", node.hardware)
    for path, text in ORACLE_LINUX.items():
        node(f"mkdir -p $(dirname {path}); echo '{text}' > {path}")
    node(f"""{PURGE}; cp /hardware/dkms /usr/sbin; mkdir -p /var/lib/dkms /lib/modules/{KERNEL}/build/include
        dnf -y module install nvidia-driver:550-open/default
        dkms install -m nvidia -v {R550} -k {KERNEL}
        printf 'kernel-0:5.14.0-1.*\\n*nvidia*550*\\n' > /etc/dnf/plugins/versionlock.list""")

    def state():
        names = node("rpm -qa --queryformat '%{NAME}-%{VERSION}\\n' | sort").split()
        stream = node("grep stream /etc/dnf/modules.d/nvidia-driver.module")
        return names, stream, node(f"modinfo -k {KERNEL} -F version nvidia")

    original = state()
    r550 = upgrade(node, R580)
    names = ("kmod-nvidia-open-dkms", "libnvidia-ml", "libnvidia-nscq", "nvidia-driver", "nvidia-driver-libs")
    upgraded = ["egl-gbm-1.1.2", *(f"{name}-{R580}" for name in (*names, "nvidia-fabricmanager"))]
    assert state() == (upgraded, "stream=580-open", R580)
    assert "Nothing to do" in node("dnf -y upgrade")
    assert "Nothing to do" in node("dnf -y autoremove")
    assert node("head -1 /etc/dnf/plugins/versionlock.list") == "kernel-0:5.14.0-1.*"
    node("echo 'exclude=*nvidia*' >> /etc/dnf/dnf.conf")
    assert "libnvidia-ml" in step(node, "release_holds", is_trial=False)["released"]
    assert node("cat /etc/dnf/plugins/versionlock.list") == "kernel-0:5.14.0-1.*"
    assert install(node, r550) == {}
    assert state() == original
    assert install(node, r550) == {}  # as in a rerun, which must keep the module
    assert state() == original
    sides = prepare(node, rpms.R610, keep=False)
    assert "error" not in sides, sides["error"]
    assert "nvidia-driver-common" in [package["name"] for package in sides["after"]["packages"]]
    node("sed -i 's,gpgcheck=0,gpgcheck=1\\ngpgkey=file:///etc/nvidia.pub,' /etc/yum.repos.d/cuda.repo")
    assert prepare(node, "580.126.20")["error"].endswith("is not signed by a key that rpm has imported")
