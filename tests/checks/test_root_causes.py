"""One cause on the host or the path gets one fix, and that fix works."""

import pytest

from tests.support.cards import H100, V100, findings, judged, verdict

R570, R580 = "570.133.20", "580.95.05"
MISMATCHED = {"driver": R570, "installed_driver": R580, "gpus": [H100]}
BOOT = {"kernel": "6.8.0", "is_running": True, "module": "present"}


def test_a_mismatch_that_outlasts_a_reboot_is_one_finding():
    host = MISMATCHED | {"next_boot": BOOT | {"module_version": R570}, "cdi_specs": [{"path": "/a", "driver": R580}]}
    finding = judged(host).host.findings[0]
    assert findings(judged(host).host) == {"driver_mismatch": "fatal"}
    assert "A reboot alone will not help" in finding.message
    assert f"install the module of driver {R580}" in finding.fix


@pytest.mark.parametrize("boot", [None, BOOT | {"module_version": R580}, {"module": "absent", "builder": "dkms"}])
def test_otherwise_a_reboot_is_the_fix(boot):
    assert judged(MISMATCHED | {"next_boot": boot}).host.findings[0].fix.startswith("Drain and reboot")


def test_the_reboot_must_not_leave_fabric_manager_behind():
    host = MISMATCHED | {"fabric_manager": {"required": True, "running": True, "version": R570}}
    assert judged(host).host.findings[0].fix.startswith(f"Install the Fabric Manager for driver {R580} first")


def test_fabric_manager_is_not_downgraded_to_a_module_that_is_about_to_go():
    host = MISMATCHED | {"fabric_manager": {"required": True, "running": False, "version": R580}}
    first, second = judged(host).host.findings[:2]
    assert first.reason == "driver_mismatch"
    assert second.fix.startswith("Fix the driver first")


@pytest.mark.parametrize(
    ("blacklisted", "fix"),
    [("since_boot", "only a reboot"), ("before_boot", "although it is blacklisted"), ("never", "blacklist nouveau")],
)
@pytest.mark.parametrize(("driver", "lost"), [(None, None), (R580, "is bound to nouveau")])
def test_nouveau_is_named(blacklisted, fix, driver, lost):
    gpus = [H100 | {"bound_to": "nouveau", "lost": lost}]
    host = {"driver": driver, "installed_driver": R580, "gpus": gpus, "nouveau_blacklisted": blacklisted}
    (finding,) = (each for each in judged(host).host.findings if each.severity != "note")
    assert "nouveau" in finding.message
    assert fix in finding.fix


@pytest.mark.parametrize(
    ("host", "cause"),
    [
        ({"gpus": [V100]}, "gpu_unsupported_by_driver"),
        ({"gpus": [], "gpus_on_bus": 0, "gpus_expected": 8}, "gpu_missing"),
    ],
)
def test_a_module_that_has_no_gpu_to_run_is_not_blamed_on_the_kernel(host, cause):
    first, second = judged({"driver": None, "installed_driver": "595.45.04"} | host).host.findings
    assert first.reason == cause
    assert "modprobe" not in second.fix


@pytest.mark.parametrize(
    ("host", "path", "fix"),
    [
        ({}, {"libcuda_off_path": ["/usr/local/nvidia/lib64/libcuda.so.1"]}, "Add /usr/local/nvidia/lib64 to LD_"),
        ({}, {"libcuda_off_path": [f"/usr/lib64/libcuda.so.{R580}"]}, "Run `ldconfig /usr/lib64`"),
        ({}, {"libcuda_off_path": []}, "Start it through NVIDIA's runtime or CDI"),
        ({}, {"libcuda_off_path": [], "has_nvml": True}, "Add `compute`"),
        ({"has_libcuda": False}, {"libcuda_off_path": [], "has_nvml": True}, "Install the driver's package"),
        ({}, {}, "If the driver's libraries are mounted"),
        ({"installed_driver": R570}, {"libcuda": [{"version": R570}]}, "Fix the host's driver_mismatch first"),
    ],
)
def test_the_fix_for_libcuda_follows_what_was_found(host, path, fix):
    workload = verdict({"driver": R580, "gpus": [H100]} | host, cuda="12.8", path_to_gpu={"libcuda": []} | path)
    assert workload.findings[0].fix.startswith(fix)


@pytest.mark.parametrize(("obstacle", "severity"), [("cdi", "risk"), ("not_installed", "fatal")])
def test_a_spec_is_not_blamed_for_a_uvm_module_that_is_not_loaded(obstacle, severity):
    specs = [{"path": "/etc/cdi/nvidia.yaml", "missing_file": "/dev/nvidia-uvm"}]
    host = {"driver": R580, "gpus": [H100], "uvm_major": 0, "uvm_obstacle": obstacle, "cdi_specs": specs}
    assert findings(judged(host).host) == {"driver_incomplete": severity}
