"""Real containers whose environments hold several GPU packages."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.stand_in.host import R580, Gpu
from tests.support import downloads, images, needs
from tests.support.binaries import compiled
from tests.support.exporter import serving
from tests.support.processes import eventually
from tests.support.roots import Root

pytestmark = pytest.mark.slow
SITE, PYTHON = f"/{images.SITE}", "/opt/venv/bin/python3.11"
TORCH, VLLM = f"{SITE}/torch/lib/libtorch_cuda.so", f"{SITE}/vllm/_C.abi3.so"


@pytest.fixture
def image(tmp_path):
    root = Root(tmp_path / "image")
    subprocess.run([needs.program("gcc"), "-o", tmp_path / "loader", Path(__file__).with_name("loader.c")], check=True)
    images.add_program(root.path, tmp_path / "loader", PYTHON[1:])
    root.file("/opt/venv/pyvenv.cfg", "home = /usr/bin\n")
    return root


def severities(exporter, name):
    workload = exporter.workload(name)
    return {(each["package"], each["reason"]): each["severity"] for each in workload["findings"]}


def test_whisper_works_beside_a_torch_that_has_no_code_for_the_gpu(tmp_path, docker, host, image):
    """https://github.com/ttlequals0/MinusPod/issues/624, model-labelled: torch only reads the free memory."""
    shutil.copytree(downloads.site("ctranslate2==4.8.1"), image.path / images.SITE)
    (engine,) = (image.path / images.SITE).glob("ctranslate2.libs/libctranslate2*")
    images.add_program(image.path, engine, engine.relative_to(image.path).with_name("copy"))  # for its system libraries
    image.nvidia(SITE, "libcublas.so.12")
    image.torch(SITE, "12.9", library=compiled("sm_75", "sm_90"))
    docker.image("transcriber:1", image.path, f"ENV LD_LIBRARY_PATH={SITE}/ctranslate2.libs")
    host.plug(Gpu("Quadro P2000", "6.1", "1c30", brand=1)).boot(R580, flavor="proprietary")
    with serving(tmp_path, wrapper=host.wrapper) as exporter:
        docker.run("both", "transcriber:1", [PYTHON, f"/{engine.relative_to(image.path)}", TORCH], docker.gpu())
        docker.run("torch", "transcriber:1", [PYTHON, TORCH], docker.gpu())
        eventually(lambda: severities(exporter, "both") == {("torch", "no_kernel_image"): "risk"})
        eventually(lambda: severities(exporter, "torch") == {("torch", "no_kernel_image"): "fatal"})


def test_an_application_for_another_cuda_is_fatal_once_it_has_failed_to_load(tmp_path, docker, exporter, image):
    runtime_13 = next(downloads.site(downloads.CUDART_13).glob("nvidia/*/lib/libcudart.so.13"))
    image.torch(SITE, "12.8", library=compiled("sm_90"))
    image.nvidia(SITE, "libcudart.so.12")
    image.package(SITE, "vllm", "0.33.0", {"vllm/_C.abi3.so": compiled("sm_90", needed=[runtime_13])})
    docker.image("server:1", image.path)
    assert (
        b"libcudart.so.13: cannot open"
        in docker.run("serves", "server:1", [PYTHON, TORCH, VLLM], docker.gpu(), False).stdout
    )
    metrics = exporter.wait_for("workload_finding", 1, workload="serves", reason="library_missing", impact="fatal")
    assert metrics.value("workload_floor_satisfied", workload="serves") == 0
    assert metrics.labels("workload_info", workload="serves")["framework"] == "torch"


def test_an_application_that_lacks_a_symbol_of_torch_is_fatal(docker, exporter, image):
    symbol = "_ZNK3c106SymInt6sym_neERKS0_"
    image.torch(
        SITE, "12.8", library=compiled("sm_90", source="void torch_other() {}", flags=["-Wl,-soname,libtorch_cuda.so"])
    )
    image.nvidia(SITE, "libcudart.so.12")
    extension = compiled("sm_90", source=f"void {symbol}(); void *p = {symbol};", needed=["libtorch_cuda.so"])
    image.package(SITE, "vllm", "0.11.0", {"vllm/_C.abi3.so": extension})
    docker.image("server:2", image.path)
    assert b"undefined symbol" in docker.run("links", "server:2", [PYTHON, TORCH, VLLM], docker.gpu(), False).stdout
    exporter.wait_for("workload_finding", 1, workload="links", reason="symbol_missing", impact="fatal")
    assert symbol in exporter.workload("links")["findings"][0]["message"]


def test_only_what_the_process_with_a_context_has_loaded_can_be_fatal(tmp_path, docker, host, image):
    extension = f"{SITE}/ops/_C.so"
    image.torch(SITE, "12.8", library=compiled("sm_90"))
    image.nvidia(SITE, "libcudart.so.12")
    image.package(SITE, "ops", "1.0", {"ops/_C.so": compiled("sm_80")})
    docker.image("trainer:1", images.busybox_root(image.path))
    docker.run("beside", "trainer:1", f"{PYTHON} {extension} & exec {PYTHON} {TORCH}", docker.gpu())
    docker.run("within", "trainer:1", [PYTHON, TORCH, extension], docker.gpu())
    pids = docker("inspect", "--format={{.State.Pid}}", "beside", "within", text=True).stdout.split()
    host.plug(*(Gpu(process=int(pid)) for pid in pids)).boot(R580)
    with serving(tmp_path, wrapper=host.wrapper) as exporter:
        for name, severity in {"beside": "risk", "within": "fatal"}.items():
            exporter.wait_for("workload_outcome", 1, workload=name, outcome="working")
            exporter.wait_for("workload_finding", 1, workload=name, reason="no_kernel_image", impact=severity)
