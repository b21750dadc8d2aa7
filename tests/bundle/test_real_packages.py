"""What we read from real packages, against what they say of themselves."""

import json
import os
import re
import subprocess

import pytest

from tests.support import downloads
from tests.support.processes import cudafloor
from tests.support.roots import read_path

pytestmark = pytest.mark.slow


def ask(environment, code, **variables):
    command = [environment / "bin/python", "-W", "ignore", "-c", code]
    return subprocess.run(command, capture_output=True, text=True, env={**os.environ, **variables})


def code_of(kernels):
    return [str(target) for target in (*kernels.cubin, *kernels.ptx)]


def test_torch_agrees_with_itself():
    environment = downloads.venv("torch==2.14.1")
    code = "import torch; print(torch.version.cuda, torch.backends.cudnn.version(), *torch.cuda.nccl.version())"
    found = read_path(str(environment))
    major, minor, patch, _ = map(int, found.cudnn.split("."))
    ours = [str(found.cuda), str(major * 10000 + minor * 100 + patch), *found.nccl.split(".")]
    said = ask(environment, code + "; print(torch._C._cuda_getArchFlags())").stdout.split()
    assert said == [*ours, *code_of(found.kernels[0])]
    assert (found.label, str(found.cuda)) == ("torch 2.14.1", "13.0")
    for name, version in {"ptxas": found.triton.ptxas, "ptxas-blackwell": found.triton.ptxas_blackwell}.items():
        tool = next(environment.glob(f"lib/*/site-packages/triton/backends/nvidia/bin/{name}"))
        assert f"release {version}," in subprocess.check_output([tool, "--version"], text=True)


@pytest.mark.parametrize(
    ("gpu", "status"), [*((name, "ok") for name in ("T4", "A100", "L4", "H100", "B200")), ("V100", "fails")]
)
def test_torch_on_r580(gpu, status):
    result = cudafloor("check", "--json", "--driver", "R580", "--gpu", gpu, downloads.venv("torch==2.14.1"))
    assert json.loads(result.stdout)["status"] == status


def test_torch_on_r570():
    result = cudafloor("check", "--driver", "570.133.20", downloads.venv("torch==2.14.1"))
    assert result.returncode == 1
    assert "torch 2.14.1 bundles CUDA 13.0" in result.stdout


def test_the_cpu_build_of_torch():
    assert read_path(str(downloads.venv("torch==2.13.0+cpu"))).cpu_only


def test_jax_agrees_with_itself():
    environment = downloads.venv("jax[cuda13]==0.10.2")
    load = "import jax, jax_plugins.xla_cuda13 as p, jax_cuda13_plugin._versions as v; p._load_nvidia_libraries()"
    version, runtime, cudnn = ask(
        environment, f"{load}; print(jax.__version__, v.cuda_runtime_get_version(), v.cudnn_get_version())"
    ).stdout.split()
    found = read_path(str(environment))
    assert (found.label, found.cuda.major * 1000 + found.cuda.minor * 10) == (f"jax {version}", int(runtime))
    assert found.cudnn.startswith(f"{int(cudnn) // 10000}.{int(cudnn) // 100 % 100}.")


def test_cupy_agrees_with_itself_as_a_wheel_and_installed():
    requirement = "cupy-cuda12x==13.6.0"
    site = downloads.site(requirement)
    stated = json.loads(next(site.glob("cupy/**/_wheel.json")).read_text())["cuda"]
    for found in (read_path(str(site)), read_path(str(downloads.wheel(requirement)))):
        assert (found.label, f"{found.cuda.major}.x") == ("cupy 13.6.0", stated)
        assert code_of(found.kernels[0])[-4:] == ["sm_90", "sm_100f", "sm_120f", "compute_100"]
        assert str(found.kernels[0].ptx_isa) == "8.8"


def test_onnx_runtime_agrees_with_itself():
    site = downloads.site("onnxruntime-gpu==1.32.0")
    stated = {}
    exec((site / "onnxruntime/capi/build_and_package_info.py").read_text(), stated)
    found = read_path(str(site))
    assert (found.label, str(found.cuda)) == (f"onnxruntime {stated['__version__']}", stated["cuda_version"])
    assert code_of(found.kernels[0]) == ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90a", "sm_120a"]


def test_llama_cpp_from_conda():
    prefix = downloads.conda("llama.cpp=7880=cuda129_heccb243_0")

    def reasons(path, driver, gpu):
        card = json.loads(cudafloor("check", "--json", "--driver", driver, "--gpu", gpu, path).stdout)
        assert card["workloads"][0]["cuda"] == "12.9"
        return {finding["reason"] for finding in card["workloads"][0]["findings"] if finding["severity"] != "note"}

    for path in (prefix, prefix / "bin/llama-server"):
        assert reasons(path, "570", "rtx 4090") == set()
        assert reasons(path, "570", "H100") == {"ptx_too_new"}
        assert reasons(path, "535", "T4") == {"no_kernel_image", "fatbin_too_new"}


def test_a_conda_environment_with_the_runtime_alone():
    assert str(read_path(str(downloads.conda("cuda-cudart=12.8", dependencies=True))).cuda) == "12.8"


@pytest.mark.parametrize("is_shadowed", [False, True])
def test_nvjitlink_fails_exactly_where_the_real_loader_does(tmp_path, is_shadowed):
    site = downloads.site(
        "nvidia-cusparse-cu12==12.3.1.170", "nvidia-nvjitlink-cu12==12.4.127", "nvidia-cuda-runtime-cu12==12.4.127"
    )
    older = downloads.site("nvidia-nvjitlink-cu12==12.1.105") / "nvidia/nvjitlink/lib"
    env = {**os.environ, "LD_LIBRARY_PATH": str(older) if is_shadowed else ""}
    load = f"import ctypes; ctypes.CDLL('{site}/nvidia/cusparse/lib/libcusparse.so.12')"
    loader = subprocess.run(["python3", "-c", load], env=env, capture_output=True, text=True)
    assert bool(re.search("undefined symbol: __nvJitLink.*_12_4", loader.stderr)) == is_shadowed
    result = cudafloor("check", "--driver", "550", site, env=env)
    assert (result.returncode, "nvidia-nvjitlink-cu12>=12.4" in result.stdout) == (int(is_shadowed), is_shadowed)
