import pytest

from cudafloor import judge, with_driver
from tests.support.cards import H100, RTX_4090, V100, card, findings, verdict

COMPAT_13_0 = {"driver": "580.95.05", "active": True}


def test_cuda_13_on_r570_runs_with_it_and_fails_without():
    working = verdict("570.133.20", cuda="13.0", compat=COMPAT_13_0)
    assert (working.floor, findings(working)) == ("forward_compat", {"compat_in_use": "risk"})
    on_disk = verdict("570.133.20", cuda="13.0", compat=COMPAT_13_0 | {"active": False})
    assert findings(on_disk) == {"driver_below_floor": "fatal"}


@pytest.mark.parametrize("branch", [418, 440, 450, 460, 470, 510, 520, 525, 530, 545, 555, 560])
@pytest.mark.parametrize("library", ["580.95.05", "610.43.02", "620.70.06", None])
def test_these_branches_never_run_cuda_13(branch, library):
    workload = verdict({"driver": str(branch)}, cuda="13.0", compat={"driver": library, "active": True})
    assert (workload.floor, findings(workload)["compat_unsupported_branch"]) == ("unsatisfied", "fatal")


@pytest.mark.parametrize(
    ("library", "note", "branch", "trouble"),
    [
        ("580.95.05", None, "550", None),  # on that release's list
        ("580.95.05", [535, 570, 580], "550", "fatal"),  # the note goes first
        ("595.45.04", [535, 550], "550", None),
        ("595.45.04", [535], "570", None),  # a C in the matrix
        ("595.45.04", None, "575", "fatal"),
        ("570.124.06", None, "560", "risk"),  # sources conflict
        ("570.124.06", None, "525", "risk"),
        ("560.35.03", None, "550", "risk"),  # merely absent from the matrix
        ("620.70.06", None, "570", "risk"),
    ],
)
def test_the_allow_list(library, note, branch, trouble):
    workload = verdict(branch, cuda="12.4", compat={"driver": library, "active": True, "branches": note})
    assert findings(workload).get("compat_unsupported_branch") == trouble


@pytest.mark.parametrize("gpu", [RTX_4090, {"name": "NVIDIA TITAN RTX"}])
def test_it_breaks_a_geforce_on_which_the_workload_would_have_run(gpu):
    host = {"driver": "550.120", "gpus": [gpu]}
    compat = {"driver": "570.124.06", "active": True}
    assert findings(verdict(host, cuda="12.8", compat=compat)) == {"compat_unsupported_gpu": "fatal"}


def test_one_of_the_hosts_own_version_is_harmless():
    assert verdict("580.95.05", cuda="13.0", compat=COMPAT_13_0).status == "ok"


def test_one_that_is_too_old_for_the_bundle_does_not_help():
    assert verdict("570", cuda="13.0", compat={"driver": "575.57.08", "active": True}).floor == "unsatisfied"


def test_where_it_works_the_ptx_fatbin_and_triton_rules_use_its_version():
    kernels = [{"cubin": [], "ptx": ["compute_80"], "ptx_isa": "9.0", "compression": "zstd"}]
    bundle = {"cuda": "12.8", "kernels": kernels, "triton": {"ptxas": "13.0"}}
    assert findings(verdict("535", **bundle)).keys() == {"ptx_too_new", "fatbin_too_new", "triton_ptxas_too_new"}
    assert findings(verdict("535", **bundle, compat=COMPAT_13_0)) == {"compat_in_use": "risk"}


@pytest.mark.parametrize(
    ("compat", "gpu", "driver", "active", "status"),
    [
        ({"activation": "forced"}, H100, "595.45.04", True, "fails"),  # how an upgrade breaks a working image
        ({}, H100, "595.45.04", True, "fails"),
        ({"activation": "automatic"}, H100, "595.45.04", False, "ok"),
        ({"activation": "automatic", "active": False}, H100, "535", True, "at_risk"),
        ({"activation": "automatic"}, H100, "580.65.06", False, "ok"),
        ({"activation": "automatic", "branches": [570, 580]}, H100, "580.65.06", True, "ok"),
        ({"activation": "automatic", "branches": [570, 580]}, H100, "550", False, "fails"),
        ({"activation": "automatic"}, RTX_4090, "570", True, "fails"),
        ({"activation": "automatic", "probed": True}, RTX_4090, "570", False, "fails"),
        ({"activation": "never"}, H100, "570", False, "fails"),
    ],
)
def test_what_if_works_out_the_activation_again(compat, gpu, driver, active, status):
    before = card({"driver": "570.133.20", "gpus": [gpu]}, {"cuda": "13.0", "compat": COMPAT_13_0 | compat})
    (after,) = judge(with_driver(before, driver)).workloads
    assert (after.compat.active, after.status) == (active, status)


@pytest.mark.parametrize(
    ("driver", "compat", "status", "reasons"),
    [
        ("570", {"driver": "580.95.05"}, "unknown", {}),
        ("560", {"driver": "580.95.05"}, "fails", {"driver_below_floor": "fatal"}),  # in use or not
        ("570", {"driver": "580.95.05", "activation": "never"}, "fails", {"driver_below_floor": "fatal"}),
        ("570", {"driver": "580.95.05", "activation": "automatic"}, "at_risk", {"compat_in_use": "risk"}),
        ("595", {"driver": "580.95.05", "activation": "forced"}, "fails", {"compat_older_than_driver": "fatal"}),
        ("595", {"cuda": "13.0", "active": True}, "fails", {"compat_older_than_driver": "fatal"}),
        ("595", {"active": True}, "at_risk", {"compat_unsupported_branch": "risk"}),
    ],
)
def test_a_fact_that_the_card_leaves_out_is_not_guessed(driver, compat, status, reasons):
    workload = verdict(driver, cuda="13.0", compat=compat)
    assert (workload.status, findings(workload)) == (status, reasons)


@pytest.mark.parametrize(("cuda", "severity"), [("13.0", "risk"), ("12.8", "note")])
def test_it_is_only_a_note_where_the_hosts_libcuda_would_do(cuda, severity):
    assert findings(verdict("570", cuda=cuda, compat=COMPAT_13_0), notes=True) == {"compat_in_use": severity}


def test_a_library_that_a_script_switched_on_is_a_risk_on_a_newer_driver():
    before = card("570", {"cuda": "13.0", "compat": COMPAT_13_0 | {"activation": "by_script"}})
    assert findings(judge(with_driver(before, "595.45.04")).workloads[0]) == {"compat_older_than_driver": "risk"}
    assert findings(judge(with_driver(before, "535")).workloads[0]) == {"compat_in_use": "risk"}


def test_nobody_is_told_to_upgrade_past_their_gpus_last_branch():
    host = {"driver": "580.95.05", "gpus": [V100]}
    workload = verdict(host, cuda="12.6", compat={"driver": "590.44.01", "active": True})
    assert findings(workload) == {"compat_unsupported_gpu": "risk"}
    assert [finding.fix for finding in workload.findings if "Upgrade" in finding.fix] == []


def test_it_raises_no_alarm_on_wsl2():
    compat = {"driver": "590.44.01", "active": False, "activation": "automatic"}
    before = card({"driver": "576.57", "platform": "wsl2", "gpus": [RTX_4090]}, {"cuda": "12.8", "compat": compat})
    assert judge(with_driver(before, "581.57")).status == "ok"
