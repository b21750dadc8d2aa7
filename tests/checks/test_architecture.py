import pytest

from tests.support.cards import H100, V100, findings, gpu, verdict


def on(capability, driver="580", **kernels):
    host = {"driver": driver, "gpus": [gpu(capability)]}
    return findings(verdict(host, cuda="12.0", kernels=[{"cubin": [], "ptx": [], **kernels}]))


@pytest.mark.parametrize(
    ("target", "runs", "does_not"),
    [
        ("sm_80", ["8.0", "8.6", "8.9"], ["7.5", "9.0"]),
        ("sm_86", ["8.9"], ["8.0"]),
        ("sm_90a", ["9.0"], ["10.0"]),
        ("sm_100", ["10.3"], ["12.0"]),
        ("sm_100a", ["10.0"], ["10.3"]),
        ("sm_100f", ["10.0", "10.3", "10.7"], ["11.0", "12.0"]),
        ("sm_103f", ["10.7"], ["10.0"]),
        ("compute_80", ["8.0", "12.0"], ["7.5"]),
        ("compute_90a", ["9.0"], ["10.0"]),
        ("compute_100f", ["10.3"], ["12.0"]),
    ],
)
def test_which_code_runs_where(target, runs, does_not):
    code = {"cubin" if target.startswith("sm") else "ptx": [target]}
    assert [on(capability, **code) for capability in runs] == [{}] * len(runs)
    assert [on(capability, **code) for capability in does_not] == [{"no_kernel_image": "fatal"}] * len(does_not)


@pytest.mark.parametrize(
    ("driver", "isa", "capability", "expected"),
    [
        ("550", "8.7", "8.6", {}),  # a cubin fits, so the PTX is never compiled
        ("550", "8.7", "9.0", {"ptx_too_new": "fatal"}),
        ("570", "8.7", "9.0", {}),
        ("555", "8.5", "9.0", {}),  # CUDA 12.6 emits 12.5's PTX
        ("620", "9.9", "9.0", {"ptx_too_new": "fatal"}),
        ("700", "9.9", "9.0", {}),
    ],
)
def test_ptx_matters_only_where_it_must_be_compiled(driver, isa, capability, expected):
    assert on(capability, driver, cubin=["sm_80"], ptx=["compute_80"], ptx_isa=isa) == expected


def test_zstd_needs_r550():
    assert on("8.0", "545", cubin=["sm_80"], compression="zstd") == {"fatbin_too_new": "fatal"}
    assert on("8.0", "545", cubin=["sm_80"], compression=" Zstd") == {"fatbin_too_new": "fatal"}
    assert on("8.0", "550.54.14", cubin=["sm_80"], compression="zstd") == {}


def test_an_extension_is_only_a_risk():
    assert on("7.5", cubin=["sm_80"], required=False) == {"no_kernel_image": "risk"}


def test_facts_that_are_missing_raise_nothing():
    assert verdict("580", cuda="12.8", kernels=[{"cubin": ["sm_80"]}]).status == "ok"
    assert verdict("580", cuda="12.8", kernels=[{"damaged": True}]).status == "unknown"


@pytest.mark.parametrize(
    ("given", "severity"),
    [
        ([1], None),
        (["GPU-h"], None),
        ([H100], None),
        ([0], "fatal"),
        ([0, 1], "fatal"),
        (None, "risk"),
        (["GPU-x"], "risk"),
    ],
)
def test_on_mixed_gpus_a_workload_is_judged_against_its_own(given, severity):
    host = {"driver": "580", "gpus": [V100, H100 | {"uuid": "GPU-h"}]}
    assert findings(verdict(host, cuda="13.0", gpus=given)).get("gpu_unsupported_by_cuda") == severity


@pytest.mark.parametrize(
    ("reported", "expected"), [("13.9", {}), ("13.7", {"ptx_too_new": "risk"}), (None, {"ptx_too_new": "risk"})]
)
def test_ptx_and_a_driver_that_are_both_beyond_the_table(reported, expected):
    host = {"driver": "660.10", "driver_cuda": reported, "gpus": [H100]}
    kernels = [{"cubin": [], "ptx": ["compute_80"], "ptx_isa": "9.9"}]
    assert findings(verdict(host, cuda="13.9", kernels=kernels)) == expected
