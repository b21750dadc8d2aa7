"""Public bug reports, rebuilt from the real wheels. Their outcomes are model-labelled from the reports."""

import json
import os
import subprocess
import zipfile

import pytest

from tests.support import downloads, needs
from tests.support.binaries import container, library
from tests.support.cards import by_package, on
from tests.support.processes import cudafloor
from tests.support.roots import read_path

pytestmark = pytest.mark.slow
TORCH = library(container("sm_75", "sm_90"))
CUDA_12 = ("libcublas.so.12", "libcublasLt.so.12", "libcufft.so.11", "libcurand.so.10", "libcudnn.so.9")


def unpack(root, site, requirement):
    with zipfile.ZipFile(downloads.wheel(requirement)) as wheel:
        wheel.extractall(root.path / site[1:])


def test_onnx_runtime_for_cuda_12_lacks_what_the_real_loader_misses_beside_a_cuda_13_torch(root):
    """https://github.com/tier4/Diffusion-Planner/pull/385"""
    site, path = root.venv("/opt/app"), str(root.path / "opt/app")
    root.torch(site, "13.0", library=TORCH)
    unpack(root, site, downloads.CUDART_13)
    unpack(root, site, "onnxruntime-gpu==1.23.2")
    directory = root.path / site[1:] / "nvidia/cu13/lib"
    for name in ("libcublas.so.13", "libcublasLt.so.13", "libcufft.so.12", "libcurand.so.10", "libcudnn.so.9"):
        subprocess.run([needs.program("gcc"), "-shared", "-o", directory / name, "-xc", os.devnull], check=True)
    provider = root.path / site[1:] / "onnxruntime/capi/libonnxruntime_providers_cuda.so"
    ldd = subprocess.check_output(["ldd", provider], env={**os.environ, "LD_LIBRARY_PATH": directory}, text=True)
    elsewhere = {line.split()[0] for line in ldd.splitlines() if "\tlibcu" in line and str(directory) not in line}

    broken = read_path(path)
    assert {each.name for each in broken.packages[1].missing} == elsewhere
    assert by_package(on("580.95.05", "9.0", broken)) == {("onnxruntime-gpu", "library_missing"): "risk"}

    root.nvidia(site, *CUDA_12)
    unpack(root, site, downloads.CUDART_12)
    assert on("580.95.05", "9.0", read_path(path)).findings == ()


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        (("onnxruntime", "onnxruntime-gpu"), {}),
        (("onnxruntime-gpu", "onnxruntime"), {("onnxruntime-gpu", "cpu_only_build"): "fatal"}),
    ],
    ids=["the GPU wheel last", "the CPU wheel last"],
)
def test_the_onnx_runtime_that_was_installed_last_counts(root, order, expected):
    """https://github.com/microsoft/onnxruntime/issues/26996"""
    site = root.venv("/opt/app")
    root.nvidia(site, *CUDA_12)
    for requirement in (downloads.CUDART_12, *(f"{name}==1.23.2" for name in order)):
        unpack(root, site, requirement)
    assert by_package(on("580.95.05", "7.5", read_path(str(root.path / "opt/app")))) == expected


def test_a_wheel_is_read_as_its_installed_copy_is():
    requirement = "ctranslate2==4.8.5"
    paths = (downloads.wheel(requirement), downloads.site(requirement))
    wheel, installed = json.loads(cudafloor("check", "--json", "--driver", "580", *paths).stdout)["workloads"]
    assert wheel["packages"] == installed["packages"]
    assert wheel["packages"][0]["kernels"][0]["cubin"][-1] == "sm_86"
