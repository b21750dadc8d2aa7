import pytest

from cudafloor.facts.workload import Evidence
from cudafloor.workloads.lifecycle.driver_use import DriverUse, driver_use_of
from cudafloor.workloads.lifecycle.gpu_access import Enclosure, GpuSigns, gpu_access, without_base_image
from tests.support.cards import of_bundle
from tests.support.roots import program

CONTAINER, FOREIGN_ROOT, JOB, HOST = Enclosure.CONTAINER, Enclosure.FOREIGN_ROOT, Enclosure.JOB, Enclosure.NONE
HIDDEN, IMPORTED, MEANT = DriverUse.HIDDEN, DriverUse.IMPORTED, DriverUse.MEANT
PRIVILEGED = {"in_dev": (0, 1), "sees_all_devices": True}
CASES = {
    "a hook added a device": (GpuSigns(CONTAINER, in_dev=(3,)), True, (3,)),
    "it asked, and was refused": (GpuSigns(CONTAINER, was_given=True), True, ()),
    "its image asked, and it has none": (GpuSigns(CONTAINER, was_given=True, in_dev=()), False, ()),
    "its /dev went as it died": (GpuSigns(CONTAINER, assigned=(1,), in_dev=()), True, (1,)),
    "it loads libcuda with no device": (GpuSigns(CONTAINER, in_dev=(), driver_use=MEANT), False, ()),
    "privileged and idle": (GpuSigns(CONTAINER, **PRIVILEGED), False, ()),
    "privileged, and it uses one": (GpuSigns(CONTAINER, driver_use=MEANT, **PRIVILEGED), True, ()),
    "privileged, and it asked": (GpuSigns(CONTAINER, was_given=True, **PRIVILEGED), True, ()),
    "runc with a device": (GpuSigns(FOREIGN_ROOT, in_dev=(0,)), True, (0,)),
    "apptainer": (GpuSigns(FOREIGN_ROOT, **PRIVILEGED), False, ()),
    "apptainer --nv": (GpuSigns(FOREIGN_ROOT, was_given=True, **PRIVILEGED), True, ()),
    "a job with an allocation": (GpuSigns(JOB, was_given=True, assigned=(2, 0)), True, (0, 2)),
    "a job without": (GpuSigns(JOB), False, ()),
    "a job without, which loads libcuda": (GpuSigns(JOB, driver_use=MEANT), False, ()),
    "it hides what it never asked for": (GpuSigns(CONTAINER, in_dev=(0,), declines_gpus=True), False, (0,)),
    "privileged, and it imports torch": (GpuSigns(CONTAINER, driver_use=IMPORTED, **PRIVILEGED), False, ()),
    "a service that imports torch": (GpuSigns(HOST, driver_use=IMPORTED), False, ()),
    "one that then fails": (GpuSigns(HOST, driver_use=IMPORTED, gpu_may_be_cause=True), True, ()),
    "one that hides the GPUs and fails": (GpuSigns(HOST, driver_use=HIDDEN, gpu_may_be_cause=True), False, ()),
    "a host process": (GpuSigns(HOST, driver_use=MEANT), True, ()),
    "nvidia-smi": (GpuSigns(HOST, driver_use=MEANT, may_have_cuda=False), False, ()),
}


@pytest.mark.parametrize(("signs", "granted", "minors"), CASES.values(), ids=CASES)
def test_who_has_a_gpu(signs, granted, minors):
    assert gpu_access(signs)[:2] == (granted, minors)


def test_a_group_has_the_gpus_of_all_its_roots():
    roots = [GpuSigns(FOREIGN_ROOT, in_dev=minors) for minors in ((1,), (), (0,))]
    assert gpu_access(*roots)[:2] == (True, (0, 1))


@pytest.mark.parametrize(
    ("signs", "is_unfulfilled"),
    [
        ({"in_dev": ()}, True),
        ({"in_dev": (0,)}, False),
        ({"in_dev": None}, False),
        ({"in_dev": (), "assigned": (0,)}, False),
    ],
)
def test_a_gpu_that_was_promised_counts_as_access(signs, is_unfulfilled):
    access = gpu_access(GpuSigns(CONTAINER, was_given=True, was_promised=True, **signs))
    assert access.granted
    assert access.is_unfulfilled == is_unfulfilled


@pytest.mark.parametrize(
    ("signs", "evidence", "is_judged"),
    [
        (PRIVILEGED, Evidence.TOOLKIT, False),
        (PRIVILEGED, Evidence.VARIABLES, False),
        (PRIVILEGED, Evidence.PROGRAM, True),
        (PRIVILEGED | {"has_loaded_cuda": True}, Evidence.TOOLKIT, True),
        (PRIVILEGED | {"was_given": True}, Evidence.TOOLKIT, True),
        ({"in_dev": (0,)}, Evidence.TOOLKIT, True),
        ({"in_dev": (0,), "was_given": True, "may_be_agent": True}, Evidence.TOOLKIT, False),
    ],
)
def test_a_base_image_says_nothing_of_a_privileged_agent(signs, evidence, is_judged):
    access = gpu_access(GpuSigns(CONTAINER, driver_use=MEANT, **signs))
    reading = without_base_image(of_bundle("13.0", evidence=evidence), access)
    assert bool(reading.bundle.cuda) == is_judged


@pytest.mark.parametrize(
    ("mapped", "variables", "has_device_open", "use"),
    [
        ([], {}, False, DriverUse.NONE),
        (["/lib/libcuda.so.1"], {}, False, MEANT),
        (["/lib/libcuda.so.1", "/torch/lib/libtorch_cuda.so"], {}, False, IMPORTED),
        (["/lib/libcuda.so.1", "/torch/lib/libtorch_cuda.so"], {}, True, MEANT),
        (["/lib/libcuda.so.1", "/torch/lib/libtorch_cuda.so"], {"CUDA_VISIBLE_DEVICES": "1"}, False, MEANT),
        (["/lib/libcuda.so.1"], {"CUDA_VISIBLE_DEVICES": ""}, True, HIDDEN),
        (["/lib/libcuda.so.1"], {"CUDA_VISIBLE_DEVICES": "-1"}, False, HIDDEN),
    ],
)
def test_what_a_process_shows_of_its_intent(mapped, variables, has_device_open, use):
    assert driver_use_of([program("sh"), program("app", mapped=mapped, **variables)], has_device_open) is use
