"""`check --prometheus`, against one real Prometheus that holds each case under its own label."""

import json
import re
from pathlib import Path

import pytest

from tests.decisions.in_memory import CU12, R570, R580, node
from tests.fleet.past import Past
from tests.image.layouts import torch
from tests.support import binaries
from tests.support.cards import H100, V100
from tests.support.processes import cudafloor, free_port

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    past = Past()

    def now(case, **cards):
        for name, card in cards.items():
            past.scrape(name, card, 1, case=case)

    now("mixed", a=node(R570), b=node(R570, CU12, gpus=[H100] * 8), c=node(R580), d=node(R580, gpus=[V100]))
    now("mixed", cpu=node(None, gpus=[], gpus_on_bus=0))
    now("broken", e=node(R580), f=node(R580, fabric_manager={"required": True, "running": False}))
    now("blind", g=node(R580, gpus=None), h=node(None, gpus_on_bus=2))
    now("cpus", x86=node(R580, architecture="amd64"), grace=node(R580, architecture="arm64"))
    now("modes", cdi=node(R580, toolkit_modes=["cdi"]), legacy=node(R580, toolkit_modes=["legacy"]))
    past.scrape("old", node(R580), 1, is_old=True, case="old")
    now("down", i=node(R580))
    for name in ("down", "left"):
        past.scrape(name, node(R570), 3600, case="down")
    past.failed_scrape("down", 1, case="down")
    past.failed_scrape("another-exporter", 1, case="down", job="node")
    with past.served(tmp_path_factory.mktemp("prometheus")):
        yield past


@pytest.fixture
def ask(past, layout, tmp_path):
    def run(case, *flags, what=None):
        what = what or ("--image", layout.image(torch("site", "13.0")), "--cache-dir", tmp_path)
        result = cudafloor("check", *what, "--prometheus", past.url, "--selector", f'case="{case}"', *flags)
        assert "Traceback" not in result.stderr
        return result

    return run


def rows(result):
    groups = json.loads(result.stdout)["groups"]
    return [(g["nodes"], v["status"], v["why"], v["lowest_driver"]) for g in groups for v in g["verdicts"]]


def test_nodes_are_grouped_by_driver_and_gpu(ask):
    result = ask("mixed", "--json")
    assert result.returncode == 1
    assert rows(result) == [
        (["a", "b"], "fails", "driver_below_floor", "580"),
        (["d"], "fails", "gpu_unsupported_by_cuda", None),
        (["c"], "ok", "", "580"),
    ]
    survey = json.loads(result.stdout)
    assert survey["without_gpus"] == ["cpu"]
    page = (Path(__file__).parents[2] / "docs/images.md").read_text()
    keys = {*survey, *survey["groups"][0], *survey["groups"][0]["verdicts"][0]}
    assert keys <= set(re.findall(r"(\w+)(?:\[\])?`", page))


def test_the_text_says_why_not_and_what_would_do(ask):
    text = ask("mixed").stdout
    assert re.search(r"fails +2 nodes with driver 570.133.20, H100: a, b\n +driver_below_floor: torch 2.9.0", text)
    for line in ("Lowest driver that would work: R580", "No known driver would work", "no GPU: cpu", "Status: fails"):
        assert line in text
    assert "`cudafloor needs`" in text


def test_the_fleet_can_be_narrowed_or_given_another_driver(ask):
    assert ask("mixed", "--instance", "c").returncode == 0
    moved = ask("mixed", "--driver", "R580", "--json")
    assert rows(moved)[1] == (["a", "b", "c"], "ok", "", "580")


def test_a_path_and_a_gpu_that_the_driver_would_drop(ask, root):
    root.torch(root.venv("/opt/app"), "12.6", library=binaries.library(binaries.container("sm_70", "sm_90")))
    assert ask("mixed", what=[root.path]).returncode == 0
    result = ask("mixed", "--driver", "R595", "--json", what=[root.path])
    assert rows(result)[0] == (["d"], "fails", "gpu_unsupported_by_driver", "525.60.13")


def test_an_accepted_finding_is_shown_and_does_not_fail_the_fleet(ask):
    result = ask("mixed", "--accept", "driver_below_floor=torch", "--accept", "gpu_unsupported_by_cuda")
    assert "driver_below_floor" in result.stdout
    assert result.returncode == 0


def test_a_broken_node_is_named_and_is_not_the_images_fault(ask):
    result = ask("broken", "--json")
    assert (result.returncode, json.loads(result.stdout)["groups"][0]["broken"]) == (0, ["f"])


def test_missing_evidence_is_not_known(ask):
    result = ask("blind", "--json")
    assert (result.returncode, [row[2] for row in rows(result)]) == (
        3,
        [
            "No driver is loaded.",
            "Its GPU is not known, so it was judged on each data-centre GPU that the driver supports.",
        ],
    )
    result = ask("down", "--json")
    assert (result.returncode, rows(result)) == (
        3,
        [(["down"], "unknown", "its exporter is down", None), (["i"], "ok", "", "580")],
    )
    assert ask("broken", "--max-age", "100ms").returncode == 3


def test_no_node_is_never_a_yes(ask):
    assert ((result := ask("absent")).returncode, "check --selector" in result.stderr) == (3, True)
    assert ((result := ask("mixed", "--instance", "cpu")).returncode, "has a GPU" in result.stderr) == (3, True)


def test_a_prometheus_that_is_down_costs_no_download():
    flags = ("--prometheus", f"http://127.0.0.1:{free_port()}", "--prometheus.retries", "0", "--json")
    result = cudafloor("check", "--image", "oci:absent", *flags)
    assert (result.returncode, bool(json.loads(result.stdout)["prometheus_error"])) == (3, True)


def statuses(result):
    return {name: (status, why) for nodes, status, why, _ in rows(result) for name in nodes}


def test_each_node_needs_an_image_for_its_own_cpu(ask, layout, tmp_path):
    amd64, arm64 = (layout.manifest(torch("site", "13.0"), platform=f"linux/{cpu}") for cpu in ("amd64", "arm64"))
    alone = ask("cpus", "--json", what=("--image", layout.tag("arm", arm64), "--cache-dir", tmp_path))
    assert statuses(alone) == {"x86": ("fails", "wrong_architecture"), "grace": ("ok", "")}
    both = layout.tag("both", layout.index(amd64, arm64))
    assert ask("cpus", what=("--image", both, "--cache-dir", tmp_path)).returncode == 0


def test_each_node_starts_an_image_in_its_own_toolkit_mode(ask, layout, tmp_path):
    image = layout.image(torch("site", "13.0"), Env=["NVIDIA_REQUIRE_CUDA=cuda>=13.2"])
    result = ask("modes", "--json", what=("--image", image, "--cache-dir", tmp_path))
    assert statuses(result) == {"cdi": ("at_risk", "require_unmet"), "legacy": ("fails", "require_unmet")}


@pytest.mark.parametrize(("flags", "lowest"), [((), "535"), (("--strict",), "580")])
def test_the_lowest_driver_is_that_of_needs(ask, layout, tmp_path, flags, lowest):
    compat = {"usr/local/cuda/compat/libcuda.so.580.95.05": binaries.compat_libcuda("13.0", [535, 570])}
    what = ("--image", layout.image(compat, torch("site", "13.0")), "--cache-dir", tmp_path, "--toolkit", "cdi", *flags)
    (needed,) = json.loads(cudafloor("needs", "--json", "--gpu", "H100", *what).stdout)["workloads"][0]["gpus"]
    assert needed["lowest_driver"] == lowest
    assert rows(ask("mixed", "--instance", "c", "--json", what=what))[0][3] == lowest


@pytest.mark.parametrize(("cpu", "status"), [("amd64", "ok"), ("arm64", "unknown")])
def test_a_node_with_an_old_exporter_is_judged_unless_its_cpu_is_in_doubt(ask, layout, tmp_path, cpu, status):
    image = layout.tag(cpu, layout.manifest(torch("site", "13.0"), platform=f"linux/{cpu}"))
    what = ("--image", image, "--cache-dir", tmp_path)
    assert statuses(ask("old", "--json", what=what))["old"][0] == status
    assert "kernel module, CPU (exporter_too_old)" in " ".join(ask("old", what=what).stdout.split())
