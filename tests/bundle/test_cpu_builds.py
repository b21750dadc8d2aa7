"""A build without CUDA is fatal only where nothing else could be what the GPU is for."""

import pytest

from tests.support.binaries import container, library
from tests.support.cards import by_package, on
from tests.support.roots import program, read_path

CODE = library(container("sm_90"))
EXTENSION = library(container("sm_90"), needed=["libtorch_cuda.so"])


@pytest.fixture
def site(root):
    return root.venv("/opt/app")


def found(root, **variables):
    return by_package(on("570", "9.0", root.read(program("/opt/app/bin/python", **variables))))


@pytest.mark.parametrize("beside", ["an extension", "a library for each CUDA", "bindings"])
def test_what_cannot_use_the_gpu_without_torch_does_not_hide_a_cpu_torch(root, site, beside):
    root.torch(site, None)
    if beside == "an extension":
        root.package(site, "torchvision", "0.29", {"torchvision/_C.so": EXTENSION})
    elif beside == "bindings":
        root.package(site, "cuda_bindings", "13.5.0")
    else:
        root.package(site, "bnb", "0.50", {"bnb/libbnb_cuda128.so": CODE, "bnb/libbnb_cuda130.so": CODE})
        root.file(f"{site}/bnb-0.50.dist-info/METADATA", "Requires-Dist: torch<3,>=2.4\n")
    assert found(root) == {("torch", "cpu_only_build"): "fatal"}


def test_a_cpu_torch_beside_an_engine_is_only_its_extensions_problem(root):
    site = root.conda("/opt/app")
    root.torch(site, None)
    root.conda_package("/opt/app", "gromacs", "2026.3", {"lib/libgromacs.so": CODE})
    assert found(root) == {}
    root.package(site, "torchvision", "0.29", {"torchvision/_C.so": EXTENSION})
    assert found(root) == {("torchvision", "cpu_only_build"): "risk"}


@pytest.mark.parametrize(
    ("name", "capabilities", "severity"),
    [
        ("torch", "compute,utility", "fatal"),
        ("torch", "compute,video,utility", "risk"),
        ("torch", "all", "risk"),
        ("onnxruntime", "", "risk"),
        ("onnxruntime", "compute,video,utility", "note"),
    ],
)
def test_an_image_may_have_its_gpu_for_something_else(root, site, name, capabilities, severity):
    root.package(site, name, "2.0+cpu" if name == "torch" else "2.0")
    assert found(root, NVIDIA_DRIVER_CAPABILITIES=capabilities) == {(name, "cpu_only_build"): severity}


def test_an_environment_with_only_a_cpu_onnx_runtime_fails(root, site):
    root.package(site, "onnxruntime", "1.23.2")
    assert on("570", "9.0", read_path(str(root.path / "opt/app"))).status == "fails"


@pytest.mark.parametrize(
    ("order", "expected"),
    [(("gpu", "cpu"), {("engine-gpu", "cpu_only_build"): "fatal"}), (("cpu", "gpu"), {})],
    ids=["the CPU wheel last", "the GPU wheel last"],
)
def test_two_wheels_that_fill_one_directory(root, site, order, expected):
    wheels = {
        "gpu": {"engine/core.so": library() + b"gpu", "engine/cuda.so": CODE},
        "cpu": {"engine/core.so": library()},
    }
    for kind in order:
        root.package(site, f"engine_{kind}", "1.0", wheels[kind])
    assert found(root) == expected


def test_a_gpu_wheel_over_another_is_judged_in_its_place(root, site):
    root.package(site, "engine_cu13", "1.0", {"engine/core.so": library(container("sm_90", release="13.0")) + b"13"})
    root.package(site, "engine_cu12", "1.0", {"engine/core.so": CODE})
    assert [package.name for package in root.read().packages] == ["engine-cu12"]


def test_an_overwritten_onnx_runtime_beside_a_working_torch_is_a_risk(root, site):
    root.torch(site, "12.8", library=CODE)
    root.package(site, "onnxruntime_gpu", "1.23.2", {"onnxruntime/capi/libonnxruntime_providers_cuda.so": CODE})
    root.package(
        site, "onnxruntime", "1.23.2", {"onnxruntime/capi/build_and_package_info.py": "__version__ = '1.23.2'"}
    )
    assert found(root) == {("onnxruntime-gpu", "cpu_only_build"): "risk"}
