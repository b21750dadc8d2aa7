import json
import os
import pty
import subprocess

import pytest

from tests.support.cards import H100
from tests.support.processes import CUDAFLOOR, cudafloor


@pytest.fixture
def save(tmp_path):
    def save(host, *workloads):
        (tmp_path / "card.json").write_text(json.dumps({"format": 1, "host": host, "workloads": workloads}))
        return tmp_path / "card.json"

    return save


@pytest.mark.parametrize(
    ("workload", "flags", "status"),
    [
        ({"cuda": "12.8"}, ["--strict"], 0),
        ({"cuda": "13.0"}, [], 1),
        ({"cuda": "13.0"}, ["--driver", " r580 "], 0),
        ({"cuda": "13.0"}, ["--driver", "580", "--gpu", "v100"], 1),
        ({"cuda": "12.8", "gpu_access": False}, [], 0),
        ({"cuda": "12.8", "gpu_access": False}, ["--strict"], 1),
        ({"cuda": "12.8"}, ["--expected-gpus", "2"], 1),
        ({}, [], 3),
    ],
)
def test_exit_statuses(save, workload, flags, status):
    assert (
        cudafloor("check", "--card", save({"driver": "570.133.20", "gpus": [H100]}, workload), *flags).returncode
        == status
    )


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--driver", "13.0"], "--driver: '13.0' is not a driver version"),
        (["--gpu", "H1000"], "H100"),
        (["--card", "absent.json"], "absent.json: cannot be read: No such file"),
        (["--card", ""], "--card: the file's name is empty"),
        (["absent"], "absent: No such file"),
        (["notes.txt"], "not an environment"),
        (["broken.whl"], "not a wheel"),
        (["--json", "--format", "text"], "contradicts"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(tmp_path, arguments, complaint):
    for name in ("notes.txt", "broken.whl"):
        (tmp_path / name).write_text("hello")
    result = cudafloor("check", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert complaint in result.stderr


def test_with_a_driver_and_a_path_this_machine_is_not_probed(root, r570_host):
    root.torch(root.venv("/opt/app"), "13.0")
    result = cudafloor(
        "check", "--json", "--driver", "580", "--gpu", "H100", *r570_host.flags, root.path, env=r570_host.env
    )
    assert (json.loads(result.stdout)["status"], r570_host.nvml_calls()) == ("ok", [])
    assert cudafloor("check", *r570_host.flags, root.path, env=r570_host.env).returncode == 1


def test_the_hosts_toolkit_never_matters(root):
    root.toolkit("13.0")
    root.package(root.venv("/opt/app"), "flask", "3.0")
    home = root.path / "usr/local/cuda-13.0"
    env = {**os.environ, "CUDA_HOME": str(home), "CUDA_VERSION": "13.0", "LD_LIBRARY_PATH": str(home / "lib64")}
    result = cudafloor("check", "--json", "--driver", "570", root.path / "opt/app", env=env)
    assert (result.returncode, json.loads(result.stdout)["workloads"][0]["cuda"]) == (0, None)


def test_the_card_for_people(save):
    stack = {"framework": "torch", "framework_version": "2.14.1", "cuda": "13.0", "cudnn": "9.24", "nccl": "2.30"}
    card = save(
        {"driver": "615.71.09", "gpus": [H100, H100], "has_libcuda": True, "fabric_manager": {"required": False}},
        {"name": "[red]a\x1b[2J\n", "kernels": [{"cubin": ["sm_90"]}], **stack},
        {"name": "b", "cpu_only": True},
    )
    assert cudafloor("check", "--card", card).stdout == (
        "Driver  615.71.09 (R615 new feature), CUDA up to 13.4\n"
        "GPUs    2 x H100, compute capability 9.0 (Hopper): BF16, FP8, FlashAttention\n"
        "Fabric  Fabric Manager is not needed\n"
        "\n"
        "Workloads\n"
        "  fails  b                CPU-only build\n"
        "  ok     [red]a\\x1b[2J\\n  torch 2.14.1, CUDA 13.0, cuDNN 9.24, NCCL 2.30\n"
        "                          floor R580 met\n"
        "\n"
        "Findings\n"
        "  fatal  b: cpu_only_build\n"
        "         this workload is a build without CUDA, so the GPU that it was given stays idle.\n"
        "         Fix: Install a CUDA build of the framework, or stop giving it a GPU.\n"
        "\n"
        "Not checked\n"
        "  [red]a\\x1b[2J\\n: libcuda, device files (not_observed). Its own libcuda or device files were not seen."
        " Try it with `cudafloor smoke`.\n"
        "\n"
        "Status: fails\n"
    )


@pytest.mark.parametrize("platform", ["wsl2", "jetson"])
def test_it_says_what_it_cannot_judge(save, platform):
    result = cudafloor("check", "--card", save({"driver": "540.4.0", "platform": platform}, {"cuda": "12.6"}))
    assert "cannot be judged" in result.stdout
    assert result.returncode == {"wsl2": 0, "jetson": 3}[platform]


@pytest.mark.parametrize("no_color", [False, True])
def test_a_terminal_gets_colour_unless_it_asks_for_none(save, no_color):
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm"} | ({"NO_COLOR": "1"} if no_color else {})
    subprocess.run([CUDAFLOOR, "check", "--card", save({"driver": "580"})], stdout=theirs, env=env)
    assert (b"\x1b[" in os.read(ours, 4096)) != no_color
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("columns", [40, 80])
def test_a_terminal_gets_the_words_of_a_pipe_within_its_width(save, columns):
    card = save({"driver": "570.133.20"}, {"name": "ml/trainer-with-a-long-name", "cuda": "13.0"})
    piped = cudafloor("check", "--card", card).stdout
    shown = cudafloor(
        "check", "--card", card, env={"FORCE_COLOR": "1", "NO_COLOR": "1", "COLUMNS": str(columns)}
    ).stdout
    assert shown.split() == piped.split()
    assert max(map(len, shown.splitlines())) <= columns < max(map(len, piped.splitlines()))


def test_an_assumed_gpu_on_a_machine_with_no_driver_asks_for_one(host):
    result = cudafloor("check", *host.flags, "--gpu", "H100", host.sys / "module", env=host.env)
    assert (result.returncode, "give --driver too" in result.stderr) == (2, True)
