"""The limits and defects of NVIDIA's libraries, and NVENC's floor."""

import pytest

from tests.support.cards import findings, gpu, verdict


def host(driver, *capabilities):
    return {"driver": driver, "gpus": list(map(gpu, capabilities))}


@pytest.mark.parametrize(
    ("cudnn", "capability", "status"), [("9.11.0", "7.0", "at_risk"), ("9.10.2", "7.0", "ok"), ("9.29.0", "7.5", "ok")]
)
def test_cudnn_has_its_own_oldest_gpu(cudnn, capability, status):
    assert verdict(host("580", capability), cuda="12.9", framework="jax", cudnn=cudnn).status == status


@pytest.mark.parametrize(
    ("nccl", "gpus", "is_found"),
    [
        ("2.25.1", ["12.0"] * 2, True),
        ("2.25.1", ["12.0"], False),
        ("2.26.2", ["12.0"] * 2, False),
        ("2.25.1", ["9.0"] * 2, False),
    ],
)
def test_a_defect_needs_its_release_and_its_gpus(nccl, gpus, is_found):
    judged = verdict(host("580", *gpus), cuda="12.8", framework="torch", nccl=nccl)
    assert ("library_known_defect" in findings(judged)) == is_found


@pytest.mark.parametrize(("driver", "status"), [("535", "at_risk"), ("570", "ok")])
def test_nvenc_has_a_floor_but_the_other_codecs_work(driver, status):
    assert verdict(host(driver, "7.5"), cuda=None, nvenc_driver="570").status == status
