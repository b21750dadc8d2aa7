"""Installed is not used: which of a bundle's failing packages make the workload fail."""

import pytest

from tests.support.cards import H100, V100, by_package, findings, gpu, verdict

FITS, UNFIT = {"cubin": ["sm_90"], "ptx": []}, {"cubin": ["sm_80"], "ptx": []}


def package(name, cuda="12.8", *kernels, **fields):
    return {"name": name, "version": "1.0", "cuda": cuda, "kernels": list(kernels or [FITS]), **fields}


def weighed(*packages, host="570.133.20", **workload):
    return verdict(host, cuda=packages[0].get("cuda"), packages=list(packages), **workload)


TORCH_12, TORCH_13 = package("torch"), package("torch", "13.0")
JAX_12, JAX_13 = package("jax-cuda12-pjrt"), package("jax-cuda13-pjrt", "13.0")
VLLM_13 = package("vllm", "13.0", extends="torch")
FAISS_12, FAISS_13, WARP_13 = package("faiss"), package("faiss", "13.0"), package("warp-lang", "13.4")
BINDINGS_12 = {"name": "cuda-bindings", "version": "12.9", "cuda": "12.9"}
MAPPED, IDLE = {"mapped": True}, {"mapped": False}


@pytest.mark.parametrize(
    ("packages", "status", "branch"),
    [
        pytest.param([TORCH_13, FAISS_12], "fails", 580, id="the framework"),
        pytest.param([TORCH_12, VLLM_13], "fails", 580, id="an application"),
        pytest.param([FAISS_13], "fails", 580, id="the only package"),
        pytest.param([FAISS_13, WARP_13], "fails", 580, id="all packages"),
        pytest.param([FAISS_13, BINDINGS_12], "fails", 580, id="all but bindings"),
        pytest.param([TORCH_12, WARP_13], "at_risk", 525, id="another package"),
        pytest.param([FAISS_12, WARP_13], "at_risk", 525, id="one of two packages"),
        pytest.param([TORCH_12, package("cupy-cuda13x", "13.0")], "at_risk", 525, id="an engine"),
        pytest.param([TORCH_12, package("nixl", "13.0", optional=True)], "ok", 525, id="a package of fast paths"),
        pytest.param([JAX_12, TORCH_13], "at_risk", 525, id="one of two frameworks"),
        pytest.param([JAX_13, TORCH_13, FAISS_12], "fails", 580, id="both frameworks"),
        pytest.param([JAX_12, TORCH_13, package("vllm", extends="torch")], "fails", 580, id="an application's own"),
        pytest.param([TORCH_13 | MAPPED, JAX_12 | IDLE], "fails", 580, id="the mapped framework"),
        pytest.param([JAX_12 | MAPPED, TORCH_13 | IDLE], "at_risk", 525, id="the framework that is not mapped"),
        pytest.param([FAISS_12 | MAPPED, TORCH_13 | IDLE], "fails", 580, id="a framework beside what is mapped"),
        pytest.param([FAISS_13 | MAPPED, TORCH_12 | IDLE], "fails", 580, id="all that is mapped"),
        pytest.param([TORCH_12 | MAPPED, FAISS_13 | MAPPED], "fails", 580, id="another mapped package"),
        pytest.param(
            [TORCH_12 | MAPPED, package("onnxruntime-gpu", "13.0") | MAPPED], "fails", 580, id="a mapped engine"
        ),
    ],
)
def test_a_floor_that_is_not_met(packages, status, branch):
    workload = weighed(*packages)
    assert workload.status == status
    assert workload.required_branch == branch
    # An unmet floor pages, whatever the findings say.
    assert (workload.floor == "unsatisfied") == (status == "fails")


@pytest.mark.parametrize(
    ("other", "workload", "severity"),
    [
        pytest.param(package("ctranslate2") | MAPPED, {}, "risk", id="an engine that fits"),
        pytest.param(package("ctranslate2") | IDLE, {}, "fatal", id="not mapped"),
        pytest.param(package("ctranslate2", "12.8", UNFIT) | MAPPED, {}, "fatal", id="unfit too"),
        pytest.param(package("torchvision", extends="torch") | MAPPED, {}, "fatal", id="an extension"),
        pytest.param(BINDINGS_12 | MAPPED, {}, "fatal", id="bindings"),
        pytest.param(package("ctranslate2") | MAPPED, {"recent_failures": 2}, "fatal", id="it has failed"),
    ],
)
def test_a_framework_with_no_code_for_the_gpu_beside_a_mapped_package(other, workload, severity):
    judged = weighed(package("torch", "12.8", UNFIT) | MAPPED, other, **workload)
    assert by_package(judged)["torch", "no_kernel_image"] == severity


@pytest.mark.parametrize(
    ("broken", "host", "floor"),
    [
        (JAX_12 | {"missing": [{"name": "libcublas.so.12"}]}, "570", "unsatisfied"),
        (JAX_12 | {"missing": [{"name": "libcublas.so.12"}]}, "580", "native"),
        (package("jax-cuda12-pjrt", "12.8", UNFIT), "570", "unsatisfied"),
    ],
)
def test_a_framework_that_fails_anyway_does_not_lower_the_floor(broken, host, floor):
    workload = weighed(broken, TORCH_13, host=host)
    assert (workload.floor, workload.required_branch) == (floor, 580)


def test_a_second_engine_does_not_excuse_the_frameworks_floor():
    assert weighed(TORCH_13 | MAPPED, package("ctranslate2") | MAPPED).status == "fails"


@pytest.mark.parametrize(
    ("main", "second", "library", "severity"),
    [
        (UNFIT, FITS, "vllm/_moe_C.so", "fatal"),
        (FITS, UNFIT, "vllm/_moe_C.so", "risk"),
        (FITS, UNFIT, "vllm/vllm_flash_attn/_vllm_fa3_C.abi3.so", "note"),
    ],
)
def test_the_libraries_of_one_package(main, second, library, severity):
    vllm = package("vllm", "12.8", main, second | {"library": library, "required": False})
    assert by_package(weighed(TORCH_12, vllm)) == {("vllm", "no_kernel_image"): severity}


@pytest.mark.parametrize(("host", "status"), [("570", "ok"), ("580", "ok"), ("470", "fails")])
def test_of_a_build_for_each_cuda_the_one_that_works_is_judged(host, status):
    variants = [package("ollama", cuda, variant=True) for cuda in ("13.0", "12.8")]
    assert weighed(*variants, host=host).status == status


def test_a_finding_names_the_package_and_the_build_to_install():
    (finding,) = weighed(TORCH_12, VLLM_13).findings
    assert finding.package == "vllm"
    assert finding.message.startswith("vllm 1.0 bundles CUDA 13.0")
    assert finding.fix == "Upgrade to R580 or newer, or install a CUDA 12 build of vllm."


def test_the_frameworks_floor_is_not_repeated_for_each_of_its_extensions():
    judged = weighed(TORCH_13, package("torchvision", "13.0"), FAISS_13, package("old", "11.8", UNFIT))
    assert by_package(judged) == {("torch", "driver_below_floor"): "fatal", ("old", "no_kernel_image"): "risk"}


def test_a_card_that_lists_some_packages_is_still_judged_by_its_framework():
    judged = verdict("570", cuda="13.0", framework="torch", packages=[{"name": "faiss", "cuda": "12.1"}])
    assert by_package(judged) == {("torch", "driver_below_floor"): "fatal"}


@pytest.mark.parametrize(
    ("packages", "status"),
    [
        ([TORCH_12, package("faiss", "12.8", {"damaged": True})], "ok"),
        ([TORCH_12, package("vllm", "12.8", {"damaged": True})], "unknown"),
        ([TORCH_12, package("vllm", "14.0")], "unknown"),
        ([FAISS_13, {"name": "pycuda"}], "unknown"),
    ],
)
def test_a_doubt_counts_only_where_the_answer_turns_on_it(packages, status):
    assert weighed(*packages).status == status


@pytest.mark.parametrize(
    ("version", "capability", "fix"),
    [("10.4.0", "7.0", None), ("10.5.0", "7.0", "before 10.5"), ("11.4", "6.1", "before 10,"), ("11.4", "7.5", None)],
)
def test_the_gpus_that_tensorrt_dropped(version, capability, fix):
    host = {"driver": "570", "gpus": [gpu(capability)]}
    judged = weighed({"name": "tensorrt-cu12-libs", "version": version, "cuda": "12"}, host=host)
    assert findings(judged) == ({"no_kernel_image": "fatal"} if fix else {})
    assert all(fix in finding.fix for finding in judged.findings)


@pytest.mark.parametrize(("driver", "gpus", "status"), [("570", [H100], "fails"), ("580", [V100], "ok")])
def test_bindings_have_a_floor_and_no_oldest_gpu(driver, gpus, status):
    bindings = {"name": "cuda-bindings", "version": "13.5.0", "cuda": "13.5"}
    assert weighed(bindings, host={"driver": driver, "gpus": gpus}).status == status


@pytest.mark.parametrize(
    ("nvrtc", "driver", "reason"),
    [
        ("12.9", "570", "ptx_too_new"),
        ("12.9", "575", None),
        ("12.6", "555", None),  # it emits the PTX of 12.5
        ("12", "535", None),
        ("13.0", "570", "driver_below_floor"),
    ],
)
def test_ptx_that_is_made_at_run_time(nvrtc, driver, reason):
    judged = weighed({"name": "openmm", "cuda": nvrtc, "nvrtc": nvrtc}, host=driver)
    assert findings(judged) == ({reason: "fatal"} if reason else {})
