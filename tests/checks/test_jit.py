import pytest

from tests.support.cards import findings, gpu, verdict


@pytest.mark.parametrize(
    ("nvjitlink", "severity", "fix"),
    [
        ({"version": "12.1", "needed": "12.4"}, "fatal", "'nvidia-nvjitlink-cu12>=12.4,<13'"),
        ({"version": "12.4", "needed": "12.4", "nvrtc": "12.9"}, "risk", "'nvidia-nvjitlink-cu12>=12.9,<13'"),
        ({"version": "13.0", "needed": "13.3"}, "fatal", "'nvidia-nvjitlink>=13.3,<14'"),
        ({"version": "12.1", "needed": "12.4", "shadowed_by": "/opt/cuda"}, "fatal", "Take /opt/cuda off"),
    ],
)
def test_an_old_nvjitlink_and_what_to_install(nvjitlink, severity, fix):
    (finding,) = verdict("570", cuda="12.4", nvjitlink=nvjitlink).findings
    assert (finding.reason, finding.severity) == ("nvjitlink_too_old", severity)
    assert fix in finding.fix


def test_an_older_major_than_the_drivers_is_only_a_note():
    workload = verdict("580", cuda="12.8", nvjitlink={"version": "12.8", "needed": "12.4"})
    assert (workload.status, findings(workload, notes=True)) == ("ok", {"nvjitlink_older_major": "note"})


@pytest.mark.parametrize(
    ("version", "capability", "driver", "at_risk"),
    [
        ("3.8.0", "9.0", "570", False),
        ("3.8.0", "10.0", "570", True),
        ("3.9.0", "9.0", "570", True),
        ("3.9.0", "9.0", "580", False),
    ],
)
def test_tritons_own_ptxas(version, capability, driver, at_risk):
    triton = {"version": version, "ptxas": "12.9", "ptxas_blackwell": "13.3"}
    workload = verdict({"driver": driver, "gpus": [gpu(capability)]}, cuda="12.8", triton=triton)
    assert findings(workload) == ({"triton_ptxas_too_new": "risk"} if at_risk else {})
