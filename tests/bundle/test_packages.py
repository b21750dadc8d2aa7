"""Which packages an environment has, however they were installed."""

import json

import pytest

from cudafloor.bundle.environment import library_search
from tests.support.binaries import container, library
from tests.support.cards import by_package, findings, on
from tests.support.roots import program, read_path

CODE_12, CODE_13 = library(container("sm_90")), library(container("sm_90", release="13.0"))
PYTHON = "/opt/app/bin/python"


def sized(content, size):
    return content + bytes(size)


def packages(workload):
    return {package.name: str(package.cuda) for package in workload.packages}


def main_library(package):
    return next(kernels.library for kernels in package.kernels if kernels.required)


@pytest.fixture
def site(root):
    return root.venv("/opt/app")


def test_each_package_has_its_own_version_and_cuda(root, site):
    root.torch(site, "12.8", library=CODE_12)
    root.package(site, "new_thing", "2.0", {"new_thing/core.so": CODE_13})
    root.package(site, "numpy", "2.3", {"numpy/core.so": library()})
    root.package(site, "cuda_bindings", "13.5.0")
    found = root.read(program(PYTHON))
    assert [(p.label, str(p.cuda)) for p in found.packages] == [
        ("torch 2.9.0", "12.8"),
        ("cuda-bindings 13.5.0", "13.5"),
        ("new-thing 2.0", "13.0"),
    ]
    assert (found.framework, str(found.cuda)) == ("torch", "12.8")


@pytest.mark.parametrize(
    "records",
    [
        {"mine-1.0.dist-info/direct_url.json": '{"dir_info": {"editable": true}, "url": "file:///data/my%20project"}'},
        {"mine.egg-link": "/data/my project\n."},
    ],
    ids=["pip install -e", "setup.py develop"],
)
@pytest.mark.parametrize("place", ["mine/_C.so", "src/mine/ops/a/b/c/_C.so", "_C.so", "build/cp311/_C.so"])
def test_an_editable_install(root, site, records, place):
    for name, text in records.items():
        root.file(f"{site}/{name}", text)
    root.file("/data/my project/src/mine/__init__.py")
    root.file(f"/data/my project/{place}", CODE_13)
    root.package(root.venv("/data/my project/venv"), "other", "1.0", {"other.so": sized(CODE_12, 9000)})
    assert packages(root.read(program(PYTHON))) == {"mine": "13.0"}


def test_a_stale_build_directory_does_not_count_beside_a_build_in_place(root, site):
    root.file(f"{site}/mine.egg-link", "/src")
    root.file("/src/mine/_C.so", CODE_12)
    root.file("/src/build/lib/_C.so", sized(library(container("sm_70")), 9000))
    assert [kernels.library for kernels in root.read(program(PYTHON)).kernels] == ["_C.so"]


@pytest.mark.parametrize(
    "files",
    [
        ["mine-1.0-py3.11-linux-x86_64.egg/mine/_C.so"],
        ["mine-1.0.egg-info/PKG-INFO", "mine/_C.so"],
        ["mine-1.0.dist-info/METADATA", "mine.libs/libmine.so"],
    ],
    ids=["an egg", "no RECORD", "a slimmed image"],
)
def test_an_install_that_lists_no_files(root, site, files):
    for name in files:
        root.file(f"{site}/{name}", CODE_13)
    assert packages(root.read(program(PYTHON))) == {"mine": "13.0"}


def test_a_program_in_a_wheel_counts_unless_the_package_has_a_gpu_library(root, site):
    root.package(site, "server", "1.0", {"../../../bin/server": CODE_13})
    root.package(site, "engine", "1.0", {"engine/core.so": CODE_12, "engine/bin/selftest": sized(CODE_13, 9000)})
    assert packages(root.read(program(PYTHON))) == {"engine": "12.8", "server": "13.0"}


def test_conda_packages_and_one_that_pip_lists_too(root):
    site = root.conda("/opt/app")
    root.torch(site, "12.8")
    root.link(f"{site}/torch/lib/libtorch_cuda.so", "../../../../libtorch_cuda.so")
    root.conda_package("/opt/app", "libtorch", "2.9.0", {"lib/libtorch_cuda.so": CODE_12})
    root.conda_package("/opt/app", "lammps", "2025.07", {"bin/lmp": CODE_13, "share/odd].txt": ""})
    root.conda_package("/opt/app", "cuda-nvcc-tools", "13.0", {"bin/probe": CODE_13})
    assert packages(root.read(program(PYTHON))) == {"torch": "12.8", "lammps": "13.0"}


def test_a_cuda_plugin_or_a_test_does_not_make_a_package_need_cuda(root):
    root.conda("/opt/app")
    plugin = library(needed=["libcudart.so.13"])
    files = {"lib/libfabric.so": sized(library(), 999), "lib/fabric/cuda.so": plugin, "bin/fabric_test": CODE_13}
    root.conda_package("/opt/app", "fabric", "2.0", files)
    root.conda_package("/opt/app", "ucx", "1.22", {"lib/ucx/libuct_ib_mlx5_gda.so": CODE_13})
    assert root.read(program(PYTHON)).cuda is None
    root.conda_package("/opt/app", "solver", "1.0", {"lib/libsolver.so": plugin})
    assert packages(root.read(program(PYTHON))) == {"solver": "13"}


def test_a_conda_program_behind_a_shell_wrapper(root):
    root.conda("/opt/md")
    real = library(needed=["libgromacs.so.10"], rpath="$ORIGIN/../lib.AVX2_256")
    files = {"bin/gmx": '#!/bin/bash\nexec "$bindir/gmx" "$@"', "bin.AVX2_256/gmx": real}
    root.conda_package("/opt/md", "gromacs", "2026.3", files | {"lib.AVX2_256/libgromacs.so.10": CODE_13})
    root.torch(root.venv("/opt/other"), "12.8")
    readings = [
        root.read(program("gmx", "mdrun", PATH="/opt/md/bin")),
        root.read(program("bash", "/opt/md/bin/gmx")),
        read_path(str(root.path / "opt/md/bin/gmx")),
        read_path(str(root.path / "opt/md")),
    ]
    assert [(each.packages[0].label, str(each.cuda)) for each in readings] == [("gromacs 2026.3", "13.0")] * 4


@pytest.mark.parametrize(
    ("sizes", "main"),
    [
        ({"mine/libs/libctc.so": 1, "mine/libs/libphi.so": 900}, "mine/libs/libphi.so"),
        ({"mine/_C.so": 1, "mine/attention.so": 900}, "mine/_C.so"),
        ({"mine/lib/libmine.so": 1, "mine/ops.so": 900}, "mine/lib/libmine.so"),
        ({"mine/core.so": 200, "mine/flash/attention.so": 900}, "mine/core.so"),
        ({"mine/shim.so": 1, "mine/lib/core.so": 900}, "mine/lib/core.so"),
    ],
)
def test_the_main_library_of_a_package_that_the_table_does_not_know(root, site, sizes, main):
    files = {name: sized(library(container(f"sm_8{n}")), kb * 1000) for n, (name, kb) in enumerate(sizes.items())}
    root.package(site, "mine", "1.0", files)
    (package,) = root.read(program(PYTHON)).packages
    assert main_library(package) == main
    assert len(package.kernels) == 2


@pytest.mark.parametrize(
    ("torch", "mapped", "judged"),
    [
        ("12.8", None, "12.8"),
        ("12.9", None, "12.8"),
        ("12.1", None, "12.4"),
        ("13.0", None, "13.0"),
        ("12.8", "124", "12.4"),
    ],
)
def test_of_a_library_for_each_cuda_the_one_that_would_load(root, site, torch, mapped, judged):
    root.torch(site, torch)
    name = "bitsandbytes/libbitsandbytes_cuda{}.so".format
    files = {name(r.replace(".", "")): library(container("sm_90", release=r)) for r in ("12.4", "12.8", "13.0")}
    root.package(site, "bitsandbytes", "0.50", files)
    found = root.read(program(PYTHON, mapped=[f"{site}/{name(mapped)}"] if mapped else []))
    assert packages(found)["bitsandbytes"] == judged


@pytest.mark.parametrize(("symbols", "nvrtc"), [(["nvrtcGetPTX"], "12.9"), (["nvrtcGetPTX", "nvrtcGetCUBIN"], "None")])
def test_a_package_that_compiles_at_run_time(root, site, symbols, nvrtc):
    plugin = library(needed=["libnvrtc.so.12"], symbols=symbols, rpath="$ORIGIN/../nvidia/nvrtc/lib")
    root.package(site, "md", "8.5", {"md/core.so": sized(library(), 999), "md/cuda.so": plugin})
    root.nvidia(site, "libnvrtc.so.12")
    root.file(f"{site}/nvidia/nvrtc/lib/libnvrtc-builtins.so.12.9")
    assert [str(package.nvrtc) for package in root.read(program(PYTHON)).packages] == [nvrtc]


@pytest.mark.parametrize("left", [0, 100, -100])
def test_a_library_of_the_only_package_that_is_cut_short_is_not_known(root, site, left):
    root.package(site, "xgboost", "3.0", {"xgboost/libxgboost.so": CODE_12})
    root.file(f"{site}/xgboost/libxgboost.so", CODE_12[:left])
    assert on("580", "9.0", root.read(program(PYTHON))).status == "unknown"


def test_a_library_that_was_shipped_damaged_counts_only_if_its_names_speak_of_the_gpu(root, site):
    root.package(site, "elftools", "1.0", {"elftools/samples/broken.so": CODE_12[:-100]})
    assert on("580", "9.0", root.read(program(PYTHON))).status == "ok"
    root.package(site, "faiss_gpu", "1.0", {"faiss/libfaiss.so": CODE_12[:-100]})
    assert on("580", "9.0", root.read(program(PYTHON))).status == "unknown"


def test_an_editable_projects_datasets_and_vendored_code_are_left_alone(root, site, monkeypatch):
    monkeypatch.setattr(library_search, "_MAX_PACKAGE_DIRECTORIES", 10)
    root.file(f"{site}/mine.egg-link", "/src")
    for path in ("__init__.py", "ops/build/lib/_C.so", *(f"data/train/{number}/0.jpg" for number in range(600))):
        root.file(f"/src/mine/{path}", CODE_12)
    root.file("/src/third_party/xgboost/libxgboost.so", CODE_13)
    assert [kernels.library for kernels in root.read(program(PYTHON)).kernels] == ["_C.so"]


def test_a_package_of_fast_paths_alone_fails_nowhere(root, site):
    root.package(site, "torchao", "0.18.0", {"torchao/_C_mxfp8.so": CODE_13})
    judged = on("570", "9.0", read_path(str(root.path / "opt/app")))
    assert (judged.status, by_package(judged)) == ("ok", {("torchao", "driver_below_floor"): "note"})


def test_a_runtime_that_torch_has_begun_to_load_is_not_an_idle_engines(root, site):
    root.torch(site, "12.8", library=library(container("sm_70")))
    root.package(site, "tensorrt_cu12", "11.4")
    found = root.read(program(PYTHON, mapped=["/x/libcudart.so.12"]))
    assert {package.name: package.mapped for package in found.packages} == {"torch": True, "tensorrt-cu12": False}
    assert on("580", "7.0", found).status == "at_risk"


@pytest.mark.parametrize(("other", "driver", "capability"), [("cuda_core", "580", "7.0"), ("numba_cuda", "570", "9.0")])
def test_a_compiler_does_not_hide_that_cupy_fails(root, site, other, driver, capability):
    root.package(site, "cupy_cuda13x", "14.2")
    root.package(site, other, "1.0")
    assert on(driver, capability, read_path(str(root.path / "opt/app"))).status == "fails"


def test_an_nvjitlink_that_is_too_old_for_one_package_is_that_packages_fault(root, site):
    def linked(minor, **more):
        return library(*more.pop("code", ()), symbols=[f"__nvJitLinkCreate_12_{minor}"], **more)

    root.torch(site, "12.8", library=CODE_12)
    root.file(f"{site}/nvidia/nvjitlink/lib/libnvJitLink.so.12", linked(8, soname="libnvJitLink.so.12"))
    root.package(site, "cudf", "26.1", {"cudf.so": linked(9, code=[container("sm_90")], needed=["libnvJitLink.so.12"])})
    assert by_package(on("570", "9.0", root.read(program(PYTHON)))) == {("cudf", "nvjitlink_too_old"): "risk"}


@pytest.mark.parametrize(
    ("arguments", "is_command"),
    [
        (["/opt/app/bin/vllm", "serve"], True),
        ([PYTHON, "/opt/app/bin/vllm", "serve"], True),
        ([PYTHON, "-u", "-m", "vllm.entrypoints.openai.api_server"], True),
        (["bash", "-lc", "cd /models && exec vllm serve"], True),
        (["/entrypoint.sh", "vllm", "serve"], True),
        ([PYTHON, "train.py", "--backend", "vllm"], False),
        ([PYTHON, "app.py", "-c", "configs/vllm.yaml"], False),
        (["sh", "-c", "pip install vllm"], False),
    ],
)
def test_whether_an_application_is_the_command(root, site, arguments, is_command):
    root.package(site, "vllm", "0.11", {"vllm/_C.abi3.so": CODE_12})
    root.file("/opt/app/bin/vllm", f"#!{PYTHON}")
    assert [package.command for package in root.read(program(*arguments)).packages] == [is_command]


def test_what_several_processes_have_mapped_of_one_environment_is_one_bundle(root, site):
    root.torch(site, "12.8", library=CODE_12)
    root.package(site, "vllm", "0.11", {"vllm/_C.abi3.so": CODE_12})
    torch, vllm = f"{site}/torch/lib/libtorch_cuda.so", f"{site}/vllm/_C.abi3.so"
    found = root.read(program(PYTHON, mapped=[torch]), program(PYTHON, mapped=[torch, vllm]))
    assert ([package.mapped for package in found.packages], found.others) == ([True, True], ())


def test_a_package_is_loaded_once_any_of_its_compiled_files_is(root, site):
    root.package(site, "engine", "1.0", {"engine/provider_cuda.so": CODE_12, "engine/bindings.so": library()})
    assert root.read(program(PYTHON, mapped=[f"{site}/engine/bindings.so"])).packages[0].mapped


def test_tensorflow_in_tensorboards_own_process_is_not_in_use(root, site):
    root.package(site, "tensorflow", "2.20.0", {"tensorflow/libtensorflow_cc.so.2": CODE_12})
    mapped = [f"{site}/tensorflow/libtensorflow_cc.so.2"]
    assert root.read(program(PYTHON, "train.py", mapped=mapped)).packages[0].mapped
    assert not root.read(program(PYTHON, "-m", "tensorboard.main", mapped=mapped)).packages[0].mapped


def test_a_backend_that_ollama_only_tries_is_one_of_its_alternatives(root):
    root.file("/usr/bin/ollama", library())
    backends = {major: f"/usr/lib/ollama/cuda_v{major}/libggml-cuda.so" for major in (12, 13)}
    for major, path in backends.items():
        root.file(path, library(container("sm_70"), needed=[f"libcudart.so.{major}"]))
    runner = program("/usr/bin/ollama", mapped=[backends[13]])._replace(executable="/usr/bin/ollama")
    assert on("570", "7.0", root.read(runner)).status == "ok"


def test_tensorflow_that_tensorboard_loaded_is_not_in_use(root, site):
    root.torch(site, "12.8", library=CODE_12)
    root.package(site, "tensorflow", "2.22", {"tensorflow/libtensorflow_cc.so.2": CODE_13})
    root.nvidia(site, "libcublas.so.13", "libcudnn.so.9")
    torch, tensorflow = f"{site}/torch/lib/libtorch_cuda.so", f"{site}/tensorflow/libtensorflow_cc.so.2"
    assert findings(on("570", "9.0", root.read(program(PYTHON, mapped=[torch, tensorflow])))) == {
        "driver_below_floor": "risk"
    }
    assert findings(on("570", "9.0", root.read(program(PYTHON, mapped=[tensorflow])))) == {
        "driver_below_floor": "fatal"
    }


@pytest.mark.parametrize("kind", ["a program", "an extension", "tensorflow", "llama-cpp-python"])
def test_an_image_has_the_same_labels_alive_and_dead(root, site, kind):
    runtime = f"{site}/nvidia/cu13/lib/libcudart.so.13"
    root.package(site, "nvidia_cuda_runtime", "13.5.76", {"nvidia/cu13/lib/libcudart.so.13": library()})
    name, path = {
        "a program": (None, "app"),
        "an extension": ("mine", "mine/_C.so"),
        "tensorflow": ("tensorflow", "tensorflow/libtensorflow_cc.so.2"),
        "llama-cpp-python": ("llama_cpp_python", "llama_cpp/lib/libggml-cuda.so"),
    }[kind]
    if name:
        root.package(site, name, "2.0", {path: CODE_13})
        command, loaded = PYTHON, [f"{site}/{path}"]
    else:
        root.file("/app", library(needed=["libcudart.so.13"], rpath=runtime.rpartition("/")[0]))
        command, loaded = "/app", []
    readings = [root.read(program(command, mapped=mapped)) for mapped in ([], [runtime, *loaded], loaded)]
    assert len({(str(each.cuda), each.framework, each.framework_version, each.cudnn) for each in readings}) == 1
    assert str(readings[0].cuda) == ("13.0" if kind == "tensorflow" else "13.5")


def test_a_record_of_conda_that_is_mostly_hashes_is_within_the_limit(root):
    root.conda("/opt/app")
    root.file("/opt/app/lib/libbig.so", CODE_13)
    root.file("/opt/app/conda-meta/big-1.0-0.json", json.dumps({"files": ["lib/libbig.so"], "paths": "x" * (17 << 20)}))
    assert packages(root.read(program(PYTHON))) == {"big": "13.0"}
