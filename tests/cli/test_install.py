"""Installed outside the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.stand_in.host import R570, Gpu
from tests.support import needs

pytestmark = pytest.mark.slow
CHECKOUT = Path(__file__).parents[2]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_works(tmp_path, host, root, source):
    def run(*command):
        subprocess.run(command, check=True, cwd=tmp_path, capture_output=True)

    run(sys.executable, "-m", "venv", "venv")
    if source == "wheel":
        run("venv/bin/pip", "wheel", "--no-deps", CHECKOUT)
        run("venv/bin/pip", "install", next(tmp_path.glob("cudafloor-*.whl")))
    else:
        needs.program("git")
        run("venv/bin/pip", "install", f"git+file://{CHECKOUT}")
    host.plug(Gpu()).boot(R570)
    root.torch(root.venv("/opt/app"), "13.0")
    command = ["venv/bin/cudafloor", "check", *host.flags, root.path]
    result = subprocess.run(command, cwd=tmp_path, env=host.env, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1, "")
    assert "BF16" in result.stdout
    assert "bundles CUDA 13.0" in result.stdout
