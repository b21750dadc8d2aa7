"""What the loader would find for each package, and how much a gap matters."""

import zipfile

import pytest

from tests.support.binaries import container, library
from tests.support.cards import by_package, findings, on
from tests.support.roots import program, read_path

PYTHON = "/opt/app/bin/python"


def needing(*names, **more):
    return library(container("sm_90"), needed=names, **more)


def severity(workload):
    return findings(on("580", "9.0", workload), notes=True).get("library_missing")


@pytest.fixture
def site(root):
    return root.venv("/opt/app")


@pytest.fixture
def as_path(root):
    return lambda: read_path(str(root.path / "opt/app"))


@pytest.mark.parametrize(("name", "expected"), [("vllm", "fatal"), ("xformers", "risk")])
def test_a_cuda_12_build_beside_a_cuda_13_torch(root, site, as_path, name, expected):
    root.torch(site, "13.0")
    root.nvidia(site, "libcudart.so.13")
    root.package(site, name, "0.11", {f"{name}/_C.so": needing("libcudart.so.12", "libcuda.so.1", "libtorch_cuda.so")})
    assert severity(root.read()) == expected
    (finding,) = on("580", "9.0", as_path()).findings
    assert (finding.severity, finding.package) == (expected, name)
    assert finding.message == (
        f"{name} 0.11 needs libcudart.so.12: it is built for CUDA 12,"
        " and torch 2.9.0 loads only the libraries of CUDA 13."
    )
    assert "nvidia-cuda-runtime" not in finding.fix
    root.nvidia(site, "libcudart.so.12")  # nothing would load it
    assert severity(root.read()) == expected


def test_a_host_may_supply_what_an_environment_lacks_and_nothing_does_for_an_image(root, site, as_path):
    root.package(site, "mxnet", "1.9", {"mxnet/libmxnet.so": needing("libcudnn.so.8")})
    assert severity(as_path()) == "note"
    assert severity(root.read()) == "fatal"
    assert "'nvidia-cudnn-cu12==8.*'" in on("580", "9.0", root.read()).findings[0].fix


def test_a_framework_without_its_own_libraries_is_a_risk_but_not_as_a_wheel(root, site, as_path, tmp_path):
    root.package(site, "jax_cuda12_pjrt", "0.10", {"jax_plugins/xla_cuda12/xla_cuda_plugin.so": needing()})
    assert severity(as_path()) == "risk"
    with zipfile.ZipFile(tmp_path / "plugin.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        for file in (root.path / site[1:]).rglob("*"):
            wheel.write(file, file.relative_to(root.path / site[1:]))
    assert severity(read_path(str(tmp_path / "plugin.whl"))) == "note"
    root.nvidia(site, "libcublas.so.12", "libcudnn.so.9")
    assert severity(as_path()) is None


@pytest.mark.parametrize(
    "way", ["rpath", "variable", "system", "ld.so.conf", "its own copy", "mapped", "torch", "asks"]
)
def test_the_ways_in_which_a_library_is_found(root, site, way):
    rpath = "$ORIGIN/../../../../../cuda" if way == "rpath" else None
    own = {"faiss.libs/libcublas.so.12": library()} if way == "its own copy" else {}
    root.package(site, "faiss", "1.0", {"faiss/libfaiss.so": needing("libcublas.so.12", rpath=rpath)} | own)
    root.file("/opt/cuda/libcublas.so.12", library())
    if way == "system":
        root.file("/usr/lib/x86_64-linux-gnu/libcublas.so.12", library())
    if way == "ld.so.conf":
        root.file("/etc/ld.so.conf.d/cuda.conf", "/opt/cuda")
    if way in ("torch", "asks"):
        root.nvidia(site, "libcublas.so.12")
        assert severity(root.read(program(PYTHON))) == "risk"
        root.file(f"{site}/faiss-1.0.dist-info/METADATA", "Requires-Dist: nvidia-cublas-cu12" if way == "asks" else "")
    if way == "torch":
        root.torch(site, "12.8")
    mapped = [f"{site}/faiss/libfaiss.so"] if way == "mapped" else []
    launch = program(PYTHON, mapped=mapped, LD_LIBRARY_PATH="/opt/cuda" if way == "variable" else "")
    assert [package.missing for package in root.read(launch).packages if package.name == "faiss"] == [()]


def test_conda_supplies_pips_packages_too(root):
    site = root.conda("/opt/env")
    root.package(site, "faiss", "1.0", {"faiss/libfaiss.so": needing("libcublas.so.12")})
    root.file("/opt/env/lib/libcublas.so.13", library())
    assert severity(read_path(str(root.path / "opt/env"))) == "fatal"
    root.file("/opt/env/lib/libcublas.so.12", library())
    assert severity(read_path(str(root.path / "opt/env"))) is None


def test_a_library_that_is_opened_by_name_is_needed_even_while_the_package_runs(root, site):
    root.package(site, "ctranslate2", "4.8", {"ctranslate2.libs/libctranslate2.so.4": needing()})
    running = program(PYTHON, mapped=[f"{site}/ctranslate2.libs/libctranslate2.so.4"])
    assert severity(root.read(running)) == "fatal"
    root.nvidia(site, "libcublas.so.12")
    (finding,) = on("580", "9.0", root.read(running)).findings
    assert (finding.severity, finding.fix) == ("risk", f"Add {site}/nvidia/cublas/lib to LD_LIBRARY_PATH.")
    assert severity(root.read(running._replace(mapped=(*running.mapped, "/x/libcublas.so.12.8.4.1")))) is None


def test_what_a_needed_library_needs_in_turn(root, site):
    root.torch(site, "12.8", library=needing("libcusparse.so.12"))
    root.file(f"{site}/nvidia/cusparse/lib/libcusparse.so.12", library(needed=["libnvJitLink.so.12"]))
    assert [each.name for each in root.read().packages[0].missing] == ["libnvJitLink.so.12"]


def test_a_wheels_copy_of_cudnn_needs_the_rest_of_it(root, site):
    front = "libcudnn-463fd6d5.so.8.9.7"
    root.package(site, "engine", "4.4", {"engine/core.so": needing(front), f"engine.libs/{front}": library()})
    assert [each.name for each in root.read().packages[0].missing] == ["libcudnn_ops_infer.so.8"]
    assert severity(root.read()) == "risk"


def test_a_binding_for_a_library_that_nobody_wants_is_left_alone(root, site):
    files = {"engine/cuda.so": needing(), "engine/tensorrt.so": library(needed=["libnvinfer.so.10"])}
    root.package(site, "engine", "1.0", files)
    assert by_package(on("580", "9.0", root.read())) == {}


@pytest.mark.parametrize(
    ("command", "place", "expected"),
    [
        ("/app/bin/server", "/usr/lib", None),
        ("/app/bin/server", "/app/lib", "risk"),
        ("/app/bin/server", "/usr/local/cuda/lib64", "risk"),
        ("/app/bin/server", None, "fatal"),
        ("sleep", None, "risk"),
    ],
)
def test_a_compiled_program(root, command, place, expected):
    root.file("/app/bin/server", needing("libcublas.so.12"))
    if place:
        root.file(f"{place}/libcublas.so.12", library())
    assert severity(root.read(program(command))) == expected


def test_a_project_with_an_etc_directory_is_no_image(root):
    root.file("/pyproject.toml")
    root.file("/.venv/pyvenv.cfg")
    root.package("/.venv/lib/python3.11/site-packages", "mxnet", "1.9", {"libmxnet.so": needing("libcudnn.so.8")})
    assert severity(read_path(str(root.path))) == "note"
