"""Files predict, and what happened decides."""

import pytest

from cudafloor import judge, with_driver
from cudafloor.knowledge.error_signatures import error_in
from tests.support.cards import H100, V100, by_package, card, findings, gaps, judged, verdict
from tests.verdict.test_weighing import (
    FAISS_13,
    IDLE,
    JAX_12,
    MAPPED,
    TORCH_12,
    TORCH_13,
    UNFIT,
    VLLM_13,
    package,
    weighed,
)

WORKING, WAITING = {"outcome": "working"}, {"outcome": "waiting"}
FAILED, LOOPING = {"running": False, "recent_failures": 1}, {"recent_failures": 2}
EXTENSION = package("projectors", "12.8", UNFIT, extends="torch")
LACKS_CUBLAS = {"missing": [{"name": "libcublas.so.12"}]}
TENSORFLOW, WHISPER = package("tensorflow") | LACKS_CUBLAS, package("ctranslate2") | LACKS_CUBLAS
NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
NO_LIBCUDA = "./app: error while loading shared libraries: libcuda.so.1: cannot open shared object file: No such file"
TOO_OLD = "RuntimeError: The NVIDIA driver on your system is too old (found version 12080)."
NCCL = "torch.distributed.DistBackendError: NCCL error: unhandled cuda error, NCCL version 2.25.1"


def used(*packages):
    return {"used_packages": [f"{each['name']} 1.0 cu{each['cuda'][:2]}" for each in packages]}


def logged(line):
    return {"logged_error": error_in(line)}


@pytest.mark.parametrize(
    ("facts", "outcome"),
    [
        ({}, None),
        ({"gpu_in_use": False}, "waiting"),
        ({"gpu_in_use": True}, "working"),
        ({"gpu_in_use": False, **WORKING}, "working"),
        ({"gpu_in_use": False, "recent_failures": 1}, "waiting"),
        ({"gpu_in_use": True, **LOOPING}, "failed"),
        (FAILED, "failed"),
        ({"running": False, "refused": True}, "failed"),
        ({"running": False, "gpu_in_use": False}, None),
        ({"source": "image", "gpu_in_use": False}, None),
    ],
)
def test_the_outcome_on_the_card(facts, outcome):
    assert verdict("570", cuda="12.8", **facts).outcome == outcome


@pytest.mark.parametrize(
    ("packages", "facts", "status"),
    [
        pytest.param(
            [TORCH_12 | MAPPED, EXTENSION | MAPPED], WORKING | used(TORCH_12, EXTENSION), "fails", id="same process"
        ),
        pytest.param(
            [TORCH_12 | MAPPED, TENSORFLOW | MAPPED], WORKING | used(TORCH_12), "at_risk", id="another process"
        ),
        pytest.param(
            [TORCH_12 | MAPPED, VLLM_13 | IDLE], WORKING, "at_risk", id="an application that it works without"
        ),
        pytest.param([TORCH_13 | IDLE], WORKING | used(), "at_risk", id="it works with none of them"),
        pytest.param([TORCH_13 | IDLE], WORKING | used(TORCH_12), "fails", id="what worked was replaced"),
        pytest.param([TORCH_13 | IDLE], WAITING, "fails", id="asleep below its floor"),
        pytest.param([TORCH_13 | IDLE, JAX_12 | IDLE], WAITING, "fails", id="asleep, one of two frameworks"),
        pytest.param([TORCH_12 | IDLE, TENSORFLOW | IDLE], WAITING, "at_risk", id="asleep, TensorBoard's TensorFlow"),
        pytest.param([TORCH_12 | MAPPED, VLLM_13 | IDLE], WAITING, "fails", id="an application"),
        pytest.param([FAISS_13 | IDLE], WAITING, "fails", id="every package is below its floor"),
        pytest.param([WHISPER | IDLE], WAITING, "at_risk", id="a library that nothing has loaded"),
        pytest.param([WHISPER | IDLE | {"command": True}], WAITING, "fails", id="the program that it runs"),
        pytest.param([WHISPER | IDLE], FAILED, "fails", id="nothing else could have used the GPU"),
        pytest.param([WHISPER | IDLE], FAILED | used(), "unknown", id="something else did"),
        pytest.param([TORCH_12 | MAPPED, EXTENSION | MAPPED], LOOPING, "fails", id="a loaded extension"),
        pytest.param([TORCH_12 | MAPPED, EXTENSION | IDLE], LOOPING, "unknown", id="an idle one"),
        pytest.param(
            [TORCH_12 | MAPPED, EXTENSION | IDLE], LOOPING | logged(NO_KERNEL), "fails", id="the log confirms it"
        ),
        pytest.param([TORCH_12 | MAPPED], WAITING | logged(NO_KERNEL), "ok", id="the log of a start that is over"),
    ],
)
def test_a_predicted_fault_is_weighed_by_the_outcome(packages, facts, status):
    assert weighed(*packages, **facts).status == status


@pytest.mark.parametrize(
    ("facts", "severity"), [(WORKING, "note"), (WAITING, "risk"), (FAILED, "fatal"), ({"source": "image"}, "fatal")]
)
@pytest.mark.parametrize("evidence", ["toolkit", "variables"])
def test_a_base_images_cuda(evidence, facts, severity):
    workload = verdict("570", cuda="13.0", evidence=evidence, **facts)
    assert findings(workload, notes=True) == {"driver_below_floor": severity}
    assert (workload.floor == "unsatisfied") == (severity == "fatal")


def test_a_base_image_alone_needs_no_libcuda():
    path = {"libcuda": [], "gpu_devices": 1, "missing_devices": ["/dev/nvidia-uvm"]}
    host = {"driver": "570", "gpus": [H100], "uvm_major": 509}
    assert findings(verdict(host, cuda="12.8", evidence="toolkit", path_to_gpu=path, **WAITING)) == {}


def test_a_cpu_build_is_no_fault_where_another_program_uses_the_gpu():
    assert verdict("570", cuda=None, cpu_only=True, framework="torch", **WAITING).status == "fails"
    assert verdict("570", cuda=None, cpu_only=True, framework="torch", **WORKING).status == "ok"


def test_a_crash_with_no_known_cause_is_not_known_and_changes_neither_the_host_nor_a_prediction():
    facts = {"cuda": "12.8", **FAILED}
    node = judged("570", facts)
    assert node.workloads[0].status == "unknown"
    assert "crashed" in gaps(node.workloads[0])
    assert node.host.status == "ok"
    assert judge(with_driver(card("570", facts), "580")).workloads[0].status == "ok"


def test_a_log_confirms_the_package_that_was_predicted():
    workload = weighed(TORCH_12 | MAPPED, EXTENSION | IDLE, **FAILED, **logged(NO_KERNEL))
    assert by_package(workload) == {("projectors", "no_kernel_image"): "fatal"}


def test_a_log_that_confirms_a_floor_sets_it():
    workload = weighed(TORCH_12 | MAPPED, FAISS_13 | IDLE, **FAILED, **logged(TOO_OLD))
    assert (workload.floor, workload.required_branch) == ("unsatisfied", 580)


@pytest.mark.parametrize(
    ("line", "facts", "reason"),
    [
        (NO_KERNEL, {}, "no_kernel_image"),
        (NCCL, {}, "gpu_error_logged"),
        (NO_LIBCUDA, {"gpu_access": False}, "no_gpu_access"),
    ],
)
def test_a_log_gives_a_finding_of_its_own(line, facts, reason):
    workload = verdict("570", cuda="12.8", **FAILED, **logged(line), **facts)
    assert findings(workload) == {reason: "fatal"}
    assert "crashed" not in gaps(workload)
    assert workload.findings[0].fix


def test_a_vague_error_adds_nothing_to_a_fault_that_the_files_show():
    host = {"driver": "580", "gpus": [V100]}
    assert findings(verdict(host, cuda="13.0", **FAILED, **logged(NCCL))) == {"gpu_unsupported_by_cuda": "fatal"}


def test_a_signature_of_a_newer_release_still_fails():
    assert findings(verdict("570", cuda="12.8", logged_error="new", **FAILED)) == {"gpu_error_logged": "fatal"}


@pytest.mark.parametrize(
    ("facts", "status"),
    [
        pytest.param({"evidence": "toolkit", **WAITING}, "fails", id="it may yet use its base image"),
        pytest.param({"evidence": "toolkit", **WORKING}, "ok", id="it works without its base image"),
        pytest.param({"packages": [TORCH_13 | MAPPED], **WORKING, **used(TORCH_13)}, "fails", id="it uses the package"),
        pytest.param(
            {"packages": [TORCH_12 | MAPPED, FAISS_13 | MAPPED], **WORKING, **used(TORCH_12)},
            "at_risk",
            id="it does not",
        ),
    ],
)
def test_a_prediction_takes_from_the_outcome_only_what_is_used(facts, status):
    assert judge(with_driver(card("580", {"cuda": "13.0", **facts}), "570")).workloads[0].status == status


@pytest.mark.parametrize(("log", "status"), [({}, "fails"), (logged("in.mp4: No such file or directory"), "unknown")])
def test_a_base_image_is_not_blamed_for_a_crash_whose_log_names_another_cause(log, status):
    assert verdict("570", cuda="13.0", evidence="toolkit", **FAILED, **log).status == status
