"""What a live root shows of its libcuda, its cuDNN and its variables."""

import shutil

import pytest

from cudafloor import judge, with_driver
from cudafloor.bundle.libraries.compat import Injection
from cudafloor.bundle.sources.path_to_gpu import path_to_gpu
from cudafloor.card.document import unjudged_card
from cudafloor.collect.root_contents import read
from cudafloor.facts.node import NodeFacts
from cudafloor.knowledge.tables import builtin_tables
from cudafloor.workloads.model.reading import Layers, Request
from tests.bundle.test_compat import COMPAT, SYSTEM, ship
from tests.support import binaries, downloads
from tests.support.cards import H100, TODAY, card, findings
from tests.support.roots import Root, program

RUNTIME = "/usr/local/cuda/lib64/libcudart.so.13"


def install(root, directory, version="580.95.05"):
    root.file(f"{directory}/libcuda.so.{version}", binaries.library())
    root.link(f"{directory}/libcuda.so.1", f"libcuda.so.{version}")


def libcudas(root, *programs):
    return [(str(each.version), each.mapped) for each in path_to_gpu(root.index(), builtin_tables(), programs).libcuda]


def test_the_loader_decides_until_a_process_has_mapped_one(root):
    install(root, "/usr/local/nvidia/lib64")
    assert libcudas(root, program("app")) == []
    assert libcudas(root, program("app", LD_LIBRARY_PATH="/usr/local/nvidia/lib64")) == [("580.95.05", False)]
    assert libcudas(root, program("app", mapped=["/gone/libcuda.so.570.133.20"])) == [("570.133.20", True)]


def test_a_shells_variables_do_not_speak_for_the_process_that_has_loaded_cuda(root):
    install(root, "/usr/local/nvidia/lib64")
    shell = program("sh", LD_LIBRARY_PATH="/usr/local/nvidia/lib64")
    path = path_to_gpu(
        root.index(), builtin_tables(), [shell, program("app", mapped=[RUNTIME], CUDA_VISIBLE_DEVICES="-1,0")]
    )
    assert path.libcuda == ()
    assert path.visible_devices == ("-1",)


def test_one_worker_without_a_gpu_hides_nothing(root):
    workers = [program("app", mapped=[RUNTIME], CUDA_VISIBLE_DEVICES=""), program("app", mapped=[RUNTIME])]
    assert path_to_gpu(root.index(), builtin_tables(), workers).visible_devices == ()


@pytest.mark.slow
@pytest.mark.parametrize("version", ["12.4", "13.0"])
def test_nvidias_real_stub_is_known_under_any_name(root, version):
    stub = next(downloads.conda(f"cuda-driver-dev_linux-64={version}").glob("**/stubs/libcuda.so"))
    shutil.copy(stub, root.file(f"{SYSTEM}/libcuda.so.1"))
    assert path_to_gpu(root.index(), builtin_tables(), [program("app")]).libcuda[0].stub
    shutil.copy(downloads.debian_driver() / "libcuda.so.1", root.file(f"{SYSTEM}/libcuda.so.1"))
    assert not path_to_gpu(root.index(), builtin_tables(), [program("app")]).libcuda[0].stub


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (f"{SYSTEM}/libcudnn_engines_tensor_ir.so.9.23.0", ("9.20.0", "9.23.0")),
        (f"{SYSTEM}/libcudnn_engines_tensor_ir.so.9.20.0", ()),
        (f"{SYSTEM}/libcudnn_ops_infer.so.8.9.7", ()),
        ("/opt/other/libcudnn_ops.so.9", ()),
    ],
)
def test_cudnn_is_mixed_only_within_one_major_and_one_process(root, other, expected):
    site = root.venv("/opt/venv")
    root.package(site, "nvidia_cudnn_cu13", "9.20.0.48")
    wheels = f"{site}/nvidia/cudnn/lib/libcudnn_graph.so.9"
    assert path_to_gpu(root.index(), builtin_tables(), [program("app", mapped=[wheels, other])]).mixed_cudnn == expected
    assert (
        path_to_gpu(
            root.index(), builtin_tables(), [program("a", mapped=[wheels]), program("b", mapped=[other])]
        ).mixed_cudnn
        == ()
    )


@pytest.mark.parametrize(("also", "is_use"), [((), False), ((RUNTIME,), True)])
def test_the_libcuda_that_hami_preloads_is_no_use(also, is_use):
    mapped = ["/usr/local/vgpu/libvgpu.so", f"{SYSTEM}/libcuda.so.580.95.05", f"{SYSTEM}/libnvidia-ml.so.1", *also]
    assert bool(program("sleep", mapped=mapped).without_interposer().maps("libcuda.so")) == is_use


def on(driver, workload, toolkit=None):
    host = card({"driver": "570.133.20", "gpus": [H100], "container_toolkit": toolkit}).host
    now = unjudged_card(NodeFacts(host, (workload,)))
    return judge(with_driver(now, driver) if driver else now, today=TODAY).workloads[0]


def test_a_compat_library_that_enroot_has_mounted_is_in_use(root):
    ship(root)
    install(root, SYSTEM)
    running = program("app", mapped=[f"{SYSTEM}/libcuda.so.580.95.05"])._replace(is_running=True, maps_gpu=True)
    assert findings(on(None, root.read(running))) == {"compat_in_use": "risk"}
    assert path_to_gpu(root.index(), builtin_tables(), [running]).libcuda[0].compat


@pytest.mark.parametrize(("is_same_file", "reason"), [(True, "compat_in_use"), (False, "driver_below_floor")])
def test_the_hosts_libcuda_of_the_same_name_does_not_survive_a_downgrade(root, is_same_file, reason):
    ship(root)
    mounted = root.file(f"{SYSTEM}/libcuda.so.580.95.05")
    if is_same_file:
        mounted.unlink()
        mounted.hardlink_to(root.path / "usr/local/cuda-13.0/compat" / mounted.name)
    running = program("app", mapped=[f"{SYSTEM}/{mounted.name}"])._replace(is_running=True, maps_gpu=True)
    assert list(findings(on("570.195.03", root.read(running)))) == [reason]


def test_the_note_alone_makes_no_compat_library(root):
    root.file(f"{SYSTEM}/libcuda.so.1", binaries.compat_libcuda("12.9", [535, 570]))
    (library,) = path_to_gpu(root.index(), builtin_tables(), [program("app")]).libcuda
    assert (library.compat, library.branches) == (False, (535, 570))


@pytest.mark.parametrize(
    ("is_kept", "is_in_image", "stays"), [(True, False, True), (False, True, True), (False, False, False)]
)
def test_the_hooks_file_outlasts_an_upgrade_in_a_kept_or_committed_container(
    root, tmp_path, is_kept, is_in_image, stays
):
    ship(root)
    upper = Root(tmp_path / "upper")
    (root if is_in_image else upper).file("/etc/ld.so.conf.d/00-compat-1234.conf", COMPAT)
    layers = Layers("/", (str(upper.path),), (str(root.path),))
    workload = read(Request((program("sleep"),), Injection(True, is_kept), layers), {}).contents
    assert findings(on(None, workload)) == {"compat_in_use": "risk"}
    upgraded = on("595.45.04", workload)
    assert findings(upgraded) == ({"compat_older_than_driver": "fatal"} if stays else {})
    assert all("recreate the container" in finding.fix for finding in upgraded.findings)


@pytest.mark.parametrize(
    ("driver", "toolkit", "expected"),
    [
        ("560.35.05", None, {"compat_unsupported_branch": "risk"}),
        ("560.35.05", "1.19.1", {"compat_unsupported_branch": "fatal"}),
        ("560.35.05", "1.20.0", {}),
        ("595.45.04", None, {}),
    ],
)
def test_an_old_toolkit_switches_compat_on_for_a_branch_that_it_does_not_accept(root, driver, toolkit, expected):
    ship(root)
    root.torch(root.venv("/opt/venv"), "12.4")
    assert findings(on(driver, root.read(program("/opt/venv/bin/python"), hook=True), toolkit)) == expected


def test_a_libcuda_off_the_path_is_named_only_if_it_is_the_drivers(root):
    def off_path():
        return path_to_gpu(root.index(), builtin_tables(), [program("app")]).libcuda_off_path

    root.file("/usr/local/nvidia/lib64/libcuda.so.570.133.20", b"")
    assert off_path() == ()
    install(root, "/usr/local/nvidia/lib64")
    assert off_path() == ("/usr/local/nvidia/lib64/libcuda.so.1",)
