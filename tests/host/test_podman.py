"""CDI specs that the installed Podman cannot use."""

import contextlib
import shutil
import sqlite3

import pytest

from cudafloor.checks.host.cdi import cdi_specs_are_current
from cudafloor.checks.situation import HostSituation
from cudafloor.facts.host import Host
from cudafloor.facts.versions import DriverVersion
from cudafloor.host.cdi import CdiReader
from cudafloor.host.podman import installed_podman
from cudafloor.system.paths import Paths
from cudafloor.verdict.wording import words_of
from tests.host.test_cdi import spec, write
from tests.stand_in.host import R570, R580
from tests.support import needs
from tests.support.podman import podman

ETC, RUN = "etc/cdi/nvidia.yaml", "run/cdi/nvidia.yaml"
NEW = spec() | {"cdiVersion": "0.7.0"}
CASES = {
    "usable": ({RUN: spec()}, []),
    "too new": ({RUN: NEW}, ["too_new"]),
    "too new, with a fallback": ({RUN: NEW, ETC: spec()}, []),
    "one in each directory": ({RUN: spec(), ETC: spec()}, []),
    "two in one directory": ({ETC: spec(), "etc/cdi/nvidia.json": spec()}, ["clash"]),
    "two of which it reads one": ({ETC: NEW, "etc/cdi/nvidia.json": spec()}, []),
    "two that a third replaces": ({RUN: spec(), ETC: spec(), "etc/cdi/nvidia.json": spec()}, ["clash"]),
}


def install(host, version, program=b""):
    write(host, "usr/bin/podman", program)
    status = f"Package: podman-docker\nVersion: 9.9.9\n\nPackage: podman\nStatus: ok\nVersion: {version}+ds1-1\n"
    write(host, "var/lib/dpkg/status", status.encode())


def found(host, files):
    host.install(R570).install(R580)
    for name, content in files.items():
        write(host, name, content)
    facts = Host(driver=DriverVersion(R580), cdi_specs=CdiReader(Paths(rootfs=str(host.root))).read(None, [0]))
    return list(cdi_specs_are_current(HostSituation(facts, None, None)))


@pytest.mark.parametrize(("files", "cases"), CASES.values(), ids=CASES)
def test_specs_are_judged_for_podman_only_where_it_is_installed(host, files, cases):
    assert found(host, files) == []
    install(host, "4.9.3")
    assert [finding.case for finding in found(host, files)] == cases


def test_the_stale_spec_that_podman_falls_back_to_must_be_kept_readable(host):
    install(host, "4.9.3")
    (host.libraries / "libnvidia-container.so.1").symlink_to("libnvidia-container.so.1.19.1")
    (finding,) = found(host, {RUN: NEW, ETC: spec(R570)})
    assert "no-additional-gids-for-device-nodes --output=/etc/cdi/nvidia.yaml" in words_of(finding).fix
    assert "delete" not in words_of(finding).fix


@pytest.mark.parametrize(
    ("version", "files", "cases"),
    [
        ("5.4.2", {RUN: NEW}, []),
        ("5.5.1", {RUN: NEW}, ["unseen"]),
        ("5.5.1", {ETC: NEW}, []),
        ("5.5.1", {RUN: NEW, "etc/containers/containers.conf": b'[engine]\ncdi_spec_dirs = ["/var/run/cdi"]'}, []),
    ],
)
def test_one_podman_reads_only_etc(host, version, files, cases):
    install(host, version)
    assert [finding.case for finding in found(host, files)] == cases


def test_the_program_outranks_the_package(host):
    install(host, "4.9.4", b"\0".join(b"container-device-interface/specs-go.requiresV0%d0" % n for n in (7, 8, 6)))
    assert installed_podman(Paths(rootfs=str(host.root))).newest_spec == "0.8.0"


def test_the_version_can_come_from_rpm(host):
    write(host, "usr/bin/podman", b"")
    write(host, "var/lib/rpm/rpmdb.sqlite", b"")
    with contextlib.closing(sqlite3.connect(host.root / "var/lib/rpm/rpmdb.sqlite")) as database, database:
        database.execute("CREATE TABLE Name AS SELECT 'podman' AS key, 7 AS hnum")
        database.execute("CREATE TABLE Packages AS SELECT 7 AS hnum, ? AS blob", [b"\0podman-5.5.1-1.el9.src.rpm\0"])
    assert installed_podman(Paths(rootfs=str(host.root))).version == "5.5.1"


@pytest.mark.parametrize("files", [files for files, _ in CASES.values()], ids=CASES)
def test_the_real_podman_agrees(host, files):
    needs.root()
    write(host, "etc/passwd", b"root:x:0:0::/root:/bin/sh\n")
    write(host, "usr/bin/podman", b"")
    write(host, "run/.keep", b"")
    shutil.copy(needs.program("podman"), host.root / "usr/bin/podman")
    is_unusable = bool(found(host, files))
    script = f'mount --bind {host.root}/etc /etc && mount --bind {host.root}/run /run && exec "$@"'
    with podman(wrapper=[needs.program("unshare"), "--mount", "sh", "-c", script, "-"]) as client:
        flags = ("--rm", "--network", "none", "--device", "nvidia.com/gpu=all", "--rootfs", host.libraries)
        error = client("run", *flags, "/absent", check=False).stderr
    assert (b"unresolvable CDI devices" in error) == is_unusable
