"""Each broken link between a workload and the driver, beside a look-alike that works."""

import pytest

from cudafloor import judge, with_driver
from cudafloor.facts.versions import DriverVersion
from cudafloor.knowledge.tables import builtin_tables
from cudafloor.verdict.driver_change import DriverChange
from cudafloor.verdict.judge import judge_node
from tests.support.cards import H100, TODAY, card, facts, findings, judged, verdict

R570, R580 = "570.133.20", "580.95.05"
HOST = {"driver": R580, "uvm_major": 509, "gpus": [H100 | {"uuid": "GPU-aa11"}, H100 | {"uuid": "GPU-bb22"}]}
RIGHT = {"path": f"/usr/lib/libcuda.so.{R580}", "version": R580}
OLD = {"path": f"/usr/lib/libcuda.so.{R570}", "version": R570}
STUB = {"path": "/usr/local/cuda/lib64/stubs/libcuda.so", "stub": True}
MAPPED = {"mapped": True}
DEVICES = {"gpu_devices": 1, "uvm_major": 509}
NO_UVM = {"gpu_devices": 1, "missing_devices": ["/dev/nvidia-uvm"]}
LOADED = {"runtime_mapped": True}

PATHS = {
    "all is well": ({"libcuda": [RIGHT | MAPPED]} | DEVICES | LOADED, {}),
    "nothing was seen": ({}, {}),
    "no libcuda": ({"libcuda": []} | LOADED, {"libcuda_not_found": "fatal"}),
    "no libcuda, and CUDA is not loaded yet": ({"libcuda": []}, {"libcuda_not_found": "risk"}),
    "the runtime has unloaded libcuda": ({"libcuda": [RIGHT]} | LOADED, {}),
    "the stub": ({"libcuda": [STUB | MAPPED]}, {"libcuda_wrong": "fatal"}),
    "it would load the stub": ({"libcuda": [STUB]}, {"libcuda_wrong": "risk"}),
    "an old libcuda": ({"libcuda": [OLD | MAPPED]}, {"libcuda_wrong": "fatal"}),
    "the stub beside the right one": ({"libcuda": [STUB | MAPPED, RIGHT | MAPPED]}, {"libcuda_wrong": "risk"}),
    "an old libcuda with a note": ({"libcuda": [OLD | MAPPED | {"branches": [535, 570]}]}, {"libcuda_wrong": "fatal"}),
    "a newer one that accepts this host": (
        {"libcuda": [{"version": "590.48.01", "branches": [580]} | MAPPED]},
        {"libcuda_wrong": "risk"},
    ),
    "a compat library": ({"libcuda": [{"version": "590.48.01", "compat": True} | MAPPED]}, {}),
    "a version that cannot be read": ({"libcuda": [{"path": "/.singularity.d/libs/libcuda.so.1"} | MAPPED]}, {}),
    "no uvm": (NO_UVM | LOADED, {"device_unusable": "fatal"}),
    "no uvm, and CUDA is not loaded yet": (NO_UVM, {"device_unusable": "risk"}),
    "no uvm, but it is privileged": (NO_UVM | LOADED | {"privileged": True}, {"device_unusable": "risk"}),
    "uvm with an old major": (DEVICES | LOADED | {"uvm_major": 234}, {"device_unusable": "fatal"}),
    "denied": (DEVICES | LOADED | {"denied": True, "fragile": True}, {"device_unusable": "risk"}),
    "fragile": (DEVICES | {"fragile": True}, {"device_access_fragile": "note"}),
    "not injected": ({"not_injected": True, "libcuda": []} | LOADED, {"gpu_not_injected": "fatal"}),
    "refused": ({"refusal": {"cause": "missing_file", "file": "libcuda.so.1"}}, {"start_refused": "fatal"}),
    "two cuDNNs": ({"mixed_cudnn": ["9.20.0", "9.23.0"]}, {"cudnn_mixed": "risk"}),
}


@pytest.mark.parametrize(("path", "expected"), PATHS.values(), ids=PATHS)
def test_what_a_path_shows(path, expected):
    workload = verdict(HOST, cuda="12.8", path_to_gpu=path)
    assert findings(workload, notes=True) == expected
    assert (workload.status == "fails") == ("fatal" in expected.values())


@pytest.mark.parametrize("path", [path for path, _ in PATHS.values()], ids=PATHS)
@pytest.mark.parametrize("driver", [R570, R580, "595"])
def test_what_if_leaves_the_path_out(path, driver):
    future = judge(with_driver(card(HOST, {"cuda": "12.8", "path_to_gpu": path}), driver), today=TODAY)
    assert future.status == "ok"


@pytest.mark.parametrize(
    ("host", "workload", "path", "expected"),
    [
        (HOST, {"gpu_access": False}, {"libcuda": []} | LOADED, {"no_gpu_access": "risk"}),
        (HOST, {"cuda": None}, NO_UVM | {"libcuda": [RIGHT | MAPPED]}, {}),
        (HOST, {"cuda": None}, NO_UVM | {"driver_used": True}, {"device_unusable": "fatal"}),
        (HOST, {"gpu_in_use": True}, NO_UVM | LOADED, {"device_unusable": "risk"}),
        (HOST, {"gpu_in_use": True}, {"libcuda": [OLD | MAPPED], "visible_devices": [""]}, {}),
        (HOST, {"evidence": "mapped"}, {"libcuda": []}, {"libcuda_not_found": "fatal"}),
        (HOST | {"uvm_major": 0}, {}, DEVICES | LOADED, {"device_unusable": "fatal"}),
        (HOST | {"uvm_major": None}, {}, NO_UVM | LOADED, {}),
        (HOST | {"platform": "wsl2"}, {}, NO_UVM | LOADED | {"libcuda": [OLD | MAPPED]}, {}),
    ],
)
def test_it_depends_on_the_workload_and_the_host(host, workload, path, expected):
    assert findings(verdict(host, **{"cuda": "12.8", **workload}, path_to_gpu=path)) == expected


@pytest.mark.parametrize(
    ("entries", "is_hidden"),
    [
        *(([entry], True) for entry in ("", "-1", "1", "none", "NoDevFiles", "all", "GPU-bb22")),
        *(([entry], False) for entry in ("0", "GPU-aa", "MIG-cc33")),
        (["", "0"], False),
    ],
)
def test_which_values_hide_its_one_gpu(entries, is_hidden):
    workload = verdict(HOST, cuda="12.8", gpus=["GPU-aa11"], path_to_gpu=DEVICES | {"visible_devices": entries})
    assert findings(workload) == ({"gpus_hidden": "risk"} if is_hidden else {})


def test_a_second_slice_of_one_gpu_is_not_hidden():
    host = HOST | {"gpus": [H100 | {"mig_mode": True}]}
    assert not findings(verdict(host, cuda="12.8", path_to_gpu=DEVICES | {"visible_devices": ["1"]}))


@pytest.mark.parametrize(("expression", "reason"), [("cuda>=14", "require_unmet"), ("cuda>=12", "start_refused")])
def test_a_refusal_has_one_reason(expression, reason):
    require = {"expressions": [expression], "enforced": True}
    workload = verdict(HOST, cuda="12.8", require=require, path_to_gpu={"refusal": {"cause": "requirement"}})
    assert findings(workload) == {reason: "fatal"}


@pytest.mark.parametrize(
    ("majors", "status"), [([13], "unknown"), ([12, 13], "unknown"), ([12], "fails"), ([], "fails")]
)
def test_a_context_lowers_a_floor_violation_only_for_the_runtime_that_holds_it(majors, status):
    workload = verdict(R570, cuda="13.0", gpu_in_use=True, path_to_gpu={"context_majors": majors})
    assert workload.status == status
    assert workload.floor == ("unknown" if status == "unknown" else "unsatisfied")


def test_a_context_never_excuses_missing_gpu_code():
    seen = {"gpu_in_use": True, "path_to_gpu": {"context_majors": [13]}}
    assert findings(verdict(R580, cuda="13.0", kernels=[{"cubin": ["sm_80"], "ptx": []}], **seen)) == {
        "no_kernel_image": "fatal"
    }


@pytest.mark.parametrize(("driver", "breaks"), [("595.45.04", []), (R570, [("breaks", "driver_below_floor")])])
def test_in_a_plan_a_broken_path_is_neither_fixed_nor_hides_what_breaks(driver, breaks):
    node = facts(HOST, {"cuda": "13.0", "path_to_gpu": {"not_injected": True}})
    ((workload, now),) = judge_node(node, builtin_tables(), TODAY).workloads
    outcome = DriverChange(node.host, DriverVersion(driver), builtin_tables()).on_workload(workload, now)
    listed = [(kind, result.name) for kind, result in outcome.results]
    assert listed == [("failing_now", "gpu_not_injected"), *breaks]


MIXED = [H100 | {"mig_mode": True}, H100 | {"mig_mode": False}]
ALL_MIG = [H100 | {"mig_mode": True}] * 8


@pytest.mark.parametrize(
    ("host", "has_defect"),
    [
        ({"driver": "570.124.06", "gpus": MIXED}, True),
        ({"driver": "570.124.06", "gpus": ALL_MIG}, False),
        ({"driver": "570.172.08", "gpus": MIXED}, False),
        ({"driver": "570", "gpus": MIXED}, False),
        ({"driver": "570.86.15", "gpus": [H100 | {"accounting_mode": True}]}, True),
        ({"driver": "570.86.15", "gpus": [H100]}, False),
        ({"driver": "550.90.07", "gpus": [H100 | {"accounting_mode": True}]}, False),
        ({"driver": "535.216.03", "module_flavor": "open", "gpus": ALL_MIG}, True),
        ({"driver": "535.216.03", "module_flavor": "proprietary", "gpus": ALL_MIG}, False),
        ({"driver": "535.216.03", "module_flavor": "open", "gpus": MIXED}, False),
    ],
)
def test_a_known_defect_needs_its_release_and_its_condition(host, has_defect):
    assert findings(judged(host).host) == ({"driver_known_defect": "risk"} if has_defect else {})


def test_every_defect_has_a_source():
    assert all("https://" in defect.source for defect in builtin_tables().defects)


def test_a_plan_lists_a_defect_of_the_target_and_nothing_of_the_node_as_it_is():
    seen = {"cdi_specs": [{"driver": "560.35.05"}], "next_boot": {"module": "present", "module_version": "560.35.05"}}
    host = card({"driver": "560.35.05", "installed_driver": "560.35.05", "gpus": MIXED} | seen).host
    outcome = DriverChange(host, DriverVersion("570.124.06"), builtin_tables()).on_host(TODAY)
    assert [(kind, result.name) for kind, result in outcome.results] == [("risks", "driver_known_defect")]
