"""Symbols, pins and releases, with libraries that gcc has linked."""

import contextlib
import os
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudafloor.bundle.errors import Malformed
from cudafloor.bundle.files.node import Blob
from cudafloor.bundle.parsers import symbols
from tests.support.binaries import compiled, container, elf, library
from tests.support.cards import by_package, findings, on
from tests.support.roots import program, read_path

OLD, NEW = "_ZN3c104cuda9SetDeviceEa", "_ZN3c104cuda9SetDeviceEab"
PYTHON = "/opt/app/bin/python"


def defining(soname, *names, style="gnu", **more):
    flags = [f"-Wl,-soname,{soname},--hash-style={style}"]
    return compiled(*more.pop("targets", ()), source="".join(f"void {n}() {{}}" for n in names), flags=flags, **more)


def calling(name, needed, attribute=""):
    return compiled("sm_90", source=f"{attribute} void {name}(); void f() {{ {name}(); }}", needed=[needed])


def requires(root, site, distribution, *requirements):
    root.file(f"{site}/{distribution}.dist-info/METADATA", "".join(f"Requires-Dist: {each}\n" for each in requirements))


def checked(root, capability="9.0"):
    return on("580", capability, read_path(str(root.path / "opt/app")))


@pytest.fixture
def site(root):
    return root.venv("/opt/app")


@pytest.fixture
def torch(root, site):
    root.torch(site, "12.8", "2.9.1", defining("libtorch_cuda.so", NEW, targets=["sm_90"]))


@pytest.mark.parametrize(
    ("name", "symbol", "attribute", "expected"),
    [
        ("vllm", OLD, "", "fatal"),
        ("xformers", OLD, "", "risk"),
        ("vllm", NEW, "", None),
        ("vllm", OLD, "__attribute__((weak))", None),
        ("vllm", "PyLong_FromLong", "", None),
    ],
)
def test_an_extension_needs_its_symbols_of_torch(root, site, torch, name, symbol, attribute, expected):
    root.package(site, name, "0.11", {f"{name}/_C.so": calling(symbol, "libtorch_cuda.so", attribute)})
    assert findings(checked(root)).get("symbol_missing") == expected


@pytest.mark.parametrize("style", ["gnu", "sysv"])
@pytest.mark.parametrize(("defined", "status"), [("ncclCommWindowRegister", "ok"), ("ncclCommInitRank", "fails")])
def test_torch_needs_its_symbols_of_nccl(root, site, style, defined, status):
    root.torch(site, "12.8", "2.9.1", calling("ncclCommWindowRegister", "libnccl.so.2"))
    requires(root, site, "torch-2.9.1", "nvidia-nccl-cu12==2.27.5; platform_system == 'Linux'")
    root.file(f"{site}/nvidia/nccl/lib/libnccl.so.2", defining("libnccl.so.2", defined, style=style))
    verdict = checked(root)
    assert verdict.status == status
    assert ["'nvidia-nccl-cu12==2.27.5'" in each.fix for each in verdict.findings] == [True] * (status != "ok")


@pytest.mark.parametrize("is_linked", [False, True], ids=["no table", "a placeholder"])
def test_a_library_that_shows_no_interface_is_not_blamed(root, site, is_linked):
    root.torch(site, "12.8", "2.9.1", calling("ncclCommWindowRegister", "libnccl.so.2"))
    root.file(f"{site}/nvidia/nccl/lib/libnccl.so.2", defining("libnccl.so.2", "other") if is_linked else library())
    assert findings(checked(root)) == {}


@pytest.mark.parametrize(("pin", "is_found"), [("==2.8.0", True), ("==2.9.0", False), (">=2.5", False)])
def test_an_exact_pin_is_compared_by_minor_version(root, site, torch, pin, is_found):
    root.package(site, "torchvision", "0.23.0", {"torchvision/_C.so": calling(NEW, "libtorch_cuda.so")})
    requires(root, site, "torchvision-0.23.0", f"torch{pin}")
    assert findings(checked(root)) == ({"built_for_another_release": "risk"} if is_found else {})


@pytest.mark.parametrize(("version", "fixes"), [("0.7.0", 1), ("0.9.1", 0)])
def test_the_table_knows_releases_that_have_no_pin(root, site, torch, version, fixes):
    root.package(site, "torchcodec", version, {"torchcodec/libtorchcodec_core7.so": calling(NEW, "libtorch_cuda.so")})
    assert ["'torchcodec>=0.8,<0.10'" in each.fix for each in checked(root).findings] == [True] * fixes


def test_the_parts_of_a_library_come_from_one_release(root, site):
    needed = ("libcublas.so.12", "libcublasLt.so.12")
    root.torch(site, "12.8", library=library(container("sm_90"), needed=needed))
    root.nvidia(site, *needed)
    root.package(site, "nvidia_cublas_cu12", "12.8.4.1")
    root.file("/opt/blas/libcublasLt.so.12.4.5.8", library())
    root.link("/opt/blas/libcublasLt.so.12", "libcublasLt.so.12.4.5.8")
    assert findings(on("580", "9.0", root.read(program(PYTHON)))) == {}
    assert "libraries_mixed" in findings(on("580", "9.0", root.read(program(PYTHON, LD_LIBRARY_PATH="/opt/blas"))))


def test_a_package_does_not_pass_because_its_dependency_fits(root, site):
    for name, target in {"solver": "sm_70", "arrays": "sm_60"}.items():
        root.package(site, name, "1.0", {f"{name}/_core.so": library(container(target), needed=["libcudart.so.12"])})
    assert checked(root, "6.0").status == "at_risk"
    requires(root, site, "solver-1.0", "arrays>=1")
    assert by_package(checked(root, "6.0"))["solver", "no_kernel_image"] == "fatal"


@pytest.mark.parametrize(
    ("version", "driver", "expected"), [("0.11.0", "535", 1), ("0.11.0", "575", 0), ("0.30.4", "535", 0)]
)
def test_numbas_nvvm_is_a_generator_of_ptx(root, site, version, driver, expected):
    root.package(site, "numba_cuda", version)
    root.package(site, "nvidia_cuda_runtime_cu12", "12.9.79")
    nvvm = elf({".rodata": b"Cuda compilation tools, release 12.9, V12.9.86"})
    root.file(f"{site}/nvidia/cuda_nvcc/nvvm/lib64/libnvvm.so", nvvm)
    assert ("ptx_too_new" in findings(on(driver, "9.0", root.read()))) == expected


def test_a_stale_cache_of_an_image_hides_no_library(root, site):
    root.package(site, "mxnet", "1.9", {"mxnet/libmxnet.so": library(container("sm_90"), needed=["libcudnn.so.8"])})
    root.file("/etc/ld.so.cache", b"glibc-ld.so.cache1.1" + struct.pack("<I24x", 0))
    root.file("/etc/ld.so.conf.d/cudnn.conf", "/opt/cudnn")
    root.file("/opt/cudnn/libcudnn.so.8", library())
    assert "library_missing" not in findings(on("580", "9.0", root.read()))


@pytest.fixture(scope="module")
def sample():
    return calling(OLD, "libtorch_cuda.so")


@given(changes=st.dictionaries(st.integers(-2000, 2000), st.integers(0, 255), max_size=40))
def test_damage_to_a_symbol_table_gives_names_or_a_clear_error(sample, changes):
    data = bytearray(sample)
    for at, byte in changes.items():
        data[at] = byte
    with open(os.memfd_create("library"), "wb", buffering=0) as file, contextlib.suppress(Malformed):
        blob = Blob(file.fileno(), file.write(data))
        assert len(symbols.defined_symbols(blob) or b"") % 4 == 0
        assert all(name.startswith(("_Z", "aoti_", "torch_")) for name in symbols.framework_symbols(blob))


def cudnn(root, site, cuda, version, size):
    root.package(site, f"nvidia_cudnn_cu{cuda}", version, {"nvidia/cudnn/lib/libcudnn.so.9": library() + bytes(size)})


@pytest.fixture
def torch_with_cudnn(root, site):
    root.torch(site, "12.8", "2.9.1", library(container("sm_70", "sm_90"), needed=["libcudnn.so.9"]))
    requires(root, site, "torch-2.9.1", "nvidia-cudnn-cu12==9.10.2.21")
    cudnn(root, site, 12, "9.10.2.21", 0)


@pytest.mark.parametrize(
    ("version", "capability", "expected"),
    [
        ("9.29.0", "7.0", ["gpu_unsupported_by_library"]),
        ("9.5.1", "9.0", ["built_for_another_release"]),
        ("9.29.0", "9.0", []),
    ],
)
def test_the_wheel_that_wrote_cudnn_last_is_judged(root, site, torch_with_cudnn, version, capability, expected):
    cudnn(root, site, 13, version, 1)
    assert list(findings(checked(root, capability))) == expected


def test_a_wheel_that_has_lost_its_files_must_be_installed_again(root, site, torch_with_cudnn):
    (root.path / site[1:] / "nvidia/cudnn/lib/libcudnn.so.9").unlink()
    (finding,) = checked(root).findings
    assert (finding.severity, "--force-reinstall --no-deps nvidia-cudnn-cu12==9.10.2.21" in finding.fix) == (
        "fatal",
        True,
    )


def test_a_preloaded_library_is_the_one_that_must_have_the_symbol(root, site):
    root.torch(site, "12.8", "2.9.1", calling("ncclCommWindowRegister", "libnccl.so.2"))
    root.file(f"{site}/nvidia/nccl/lib/libnccl.so.2", defining("libnccl.so.2", "ncclCommWindowRegister"))
    root.file("/opt/nccl/libnccl.so.2", defining("libnccl.so.2", "ncclCommInitRank"))
    workload = root.read(program(PYTHON, LD_PRELOAD="/opt/nccl/libnccl.so.2"))
    assert findings(on("580", "9.0", workload)) == {"symbol_missing": "fatal"}
