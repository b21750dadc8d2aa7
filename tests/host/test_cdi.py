"""CDI specs, laid out as `nvidia-ctk cdi generate` lays them out."""

import json

import pytest
import yaml

from cudafloor.checks.host.cdi import cdi_specs_are_current
from cudafloor.checks.situation import HostSituation
from cudafloor.facts.host import Host
from cudafloor.facts.versions import DriverVersion
from cudafloor.host.cdi import CdiReader
from cudafloor.system.paths import Paths
from cudafloor.verdict.wording import words_of
from tests.stand_in.host import R570, R580, Gpu

LIBRARY = "/usr/lib/x86_64-linux-gnu/libnvidia-ml.so"


def spec(driver=R580, uvm=509, gpu=0, names=("0", "all"), kind="nvidia.com/gpu", also=()):
    nodes = [{"path": f"/dev/nvidia{gpu}", "major": 195} | ({"minor": gpu} if gpu else {})]
    mounts = [{"hostPath": path, "containerPath": path} for path in (f"{LIBRARY}.{driver}", *also)]
    return {
        "cdiVersion": "0.5.0",
        "kind": kind,
        "devices": [{"name": name, "containerEdits": {"deviceNodes": nodes}} for name in names],
        "containerEdits": {"deviceNodes": [{"path": "/dev/nvidia-uvm", "major": uvm}], "mounts": mounts},
    }


def write(host, path, content):
    file = host.root / path
    file.parent.mkdir(parents=True, exist_ok=True)
    dump = json.dumps if path.endswith(".json") else yaml.safe_dump
    file.write_bytes(content if isinstance(content, bytes) else dump(content).encode())


@pytest.fixture
def problems(host):
    host.install(R570).install(R580)
    reader = CdiReader(Paths(rootfs=str(host.root)))

    def problems():
        facts = Host(driver=DriverVersion(R580), uvm_major=509, cdi_specs=reader.read(None, [0]))
        return " ".join(words_of(each).message for each in cdi_specs_are_current(HostSituation(facts, None, None)))

    return problems


@pytest.mark.parametrize("name", ["etc/cdi/nvidia.yaml", "run/cdi/nvidia.json"])
@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (spec(R570), f"libraries of driver {R570}"),
        (spec(also=["/run/nvidia-persistenced/socket"]), "names /run/nvidia-persistenced/socket"),
        (spec(uvm=234), "the major number 234"),
        (spec(gpu=3), "names /dev/nvidia3"),
        (spec(R570, kind="management.nvidia.com/gpu"), R570),
        (b'{"kind": "nvidia.com/gpu", "devices": [', "cannot be parsed"),
    ],
)
def test_a_stale_spec_is_reported_until_it_is_written_again(host, problems, name, content, problem):
    write(host, name, content)
    assert problem in problems()
    write(host, name, spec())
    assert not problems()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("etc/cdi/nvidia.yaml.bak", spec(R570)),
        ("etc/cdi/other.yaml", spec(R570, kind="vendor.example/gpu")),
        ("etc/cdi/other.yaml", b"\xff{"),
        ("etc/cdi/nvidia.yaml", spec(uvm=None)),
        ("etc/cdi/nvidia.yaml", b"\xef\xbb\xbf" + yaml.safe_dump(spec()).replace("\n", "\r\n").encode()),
    ],
)
def test_look_alikes_are_silent(host, problems, name, content):
    write(host, name, content)
    assert not problems()


@pytest.mark.parametrize(("names", "is_stale"), [(("0", "all"), False), (("0", "1", "all"), True)])
def test_a_fresh_spec_in_run_takes_the_place_of_the_devices_that_it_names(host, problems, names, is_stale):
    write(host, "etc/cdi/nvidia.yaml", spec(R570, names=names))
    write(host, "run/cdi/nvidia.yaml", spec())
    assert bool(problems()) == is_stale


def test_a_device_that_the_runtime_must_look_up_has_to_be_there(host, problems):
    write(host, "dev/null", b"")
    write(host, "etc/cdi/nvidia.yaml", spec(uvm=None))
    assert "names /dev/nvidia-uvm" in problems()


def test_check_warns_before_any_workload_fails(host, look):
    host.plug(Gpu()).boot(R580).register_devices(234)
    write(host, "etc/cdi/nvidia.yaml", spec())
    assert look().value("host_finding", reason="cdi_spec_stale", impact="risk") == 1
    assert look("--driver", R570).value("host_status", status="ok") == 1
