"""A project that declares GPU packages which are not installed."""

import pytest

from cudafloor.bundle.sources.search import ON_REQUEST
from tests.support.cards import gaps, on
from tests.support.roots import program, read_path

UV_LOCK = """
version = 1
[[package]]
name = "app"
version = "0.1.0"
source = { virtual = "." }
dependencies = [{ name = "%s" }]
[[package]]
name = "%s"
version = "%s"
source = { registry = "https://packages.example/simple" }
"""
TORCH_LOCK = UV_LOCK % ("torch", "torch", "2.9.0")


def judged(workload):
    return on("580.95.05", "9.0", workload)


@pytest.mark.parametrize(
    ("name", "text", "status"),
    [
        ("uv.lock", TORCH_LOCK, "unknown"),
        ("uv.lock", "\ufeff" + TORCH_LOCK.replace("\n", "\r\n"), "unknown"),
        ("uv.lock", TORCH_LOCK[:-30], "unknown"),
        ("uv.lock", UV_LOCK % ("flask", "flask", "3.0.0"), "ok"),
        ("uv.lock", UV_LOCK % ("torch", "torch", "2.9.0+cpu"), "ok"),
        ("poetry.lock", '[[package]]\nname = "vllm"\nversion = "0.11.0"', "unknown"),
        ("pylock.toml", '[[packages]]\nname = "cupy-cuda12x"\nversion = "13.0"', "unknown"),
        ("pyproject.toml", '[project]\ndependencies = ["jax[cuda12]>=0.6"]', "unknown"),
        ("pyproject.toml", '[project]\ndependencies = ["jax"]', "ok"),
        ("pyproject.toml", '[project.optional-dependencies]\ngpu = ["torch"]', "ok"),
        ("requirements.txt", "# for the model\nTorch == 2.9.0\n", "unknown"),
        ("requirements.txt", "sentence-transformers\n", "unknown"),
        ("requirements.txt", "flask\n# torch\n", "ok"),
    ],
    ids=range(13),
)
def test_a_project_whose_environment_is_not_synced(root, name, text, status):
    root.venv("/app/.venv")
    root.file(f"/app/{name}", text)
    assert judged(read_path(str(root.path / "app"))).status == status


@pytest.mark.parametrize(("installed", "status"), [("2.9.0", "ok"), ("2.8.0", "unknown")])
def test_it_is_synced_once_it_has_the_locked_version(root, installed, status):
    root.torch(root.venv("/app/.venv"), "12.8", installed)
    root.file("/app/uv.lock", TORCH_LOCK)
    assert judged(read_path(str(root.path / "app"))).status == status


@pytest.mark.parametrize("command", [("uv", "run", "serve.py"), ("sh", "-c", "uv sync && exec .venv/bin/serve")])
def test_an_image_that_installs_its_lock_file_when_it_starts(root, command):
    root.python("/usr")
    root.file("/app/pyproject.toml")
    root.file("/app/uv.lock", TORCH_LOCK)
    workload = judged(root.read(program(*command, cwd="/app"), thorough=ON_REQUEST))
    assert workload.status == "unknown"
    assert "not_installed" in gaps(workload)
    assert "/app/uv.lock declares torch 2.9.0" in workload.gaps[0].message


def test_uv_does_not_use_the_systems_torch(root):
    root.torch(root.python("/usr"), "12.8")
    root.file("/app/pyproject.toml")
    root.file("/app/uv.lock", TORCH_LOCK)
    assert judged(root.read(program("uv", "run", "serve.py", cwd="/app"), thorough=ON_REQUEST)).status == "unknown"
    assert judged(root.read(program("python", "serve.py", cwd="/app"), thorough=ON_REQUEST)).status == "ok"
