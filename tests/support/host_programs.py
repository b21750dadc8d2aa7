"""Programs that load NVIDIA's real runtime, outside any container."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.stand_in.host import library
from tests.support import needs
from tests.support.processes import eventually


def environment(prefix, site):
    """A working venv that holds those wheels."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    (own,) = prefix.glob("lib/python*/site-packages")
    subprocess.run(["cp", "-rT", site, own], check=True)
    return prefix


def loading_cuda(prefix, then="time.sleep(600)", runtime=True):
    """The command line of a Python that loads the driver's library and, with `runtime`, its environment's CUDA."""
    libraries = [library("libcuda"), *(prefix.glob("**/libcudart.so.*") if runtime else ())]
    script = f"import ctypes, sys, time; [ctypes.CDLL(each) for each in sys.argv[1:]]; {then}"
    return [str(prefix / "bin/python"), "-c", script, *map(str, libraries)]


def waiting(path):
    """A program that runs in any root, under any name, until the file that it is given exists."""
    source = "#include <unistd.h>\nint main(int n, char **words) { while (access(words[1], F_OK)) usleep(50000); }"
    subprocess.run([needs.program("gcc"), "-static", "-xc", "-o", path, "-"], input=source, text=True, check=True)


@contextlib.contextmanager
def in_cgroup(path, version):
    """What goes before a command to start it in that cgroup, as systemd or Slurm would."""
    wanted = "cgroup2" if version == 2 else "name=systemd"
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    top = next((Path(point) for _, point, kind, options, *_ in mounts if wanted in (kind, *options.split(","))), None)
    if not top:
        pytest.skip(f"needs cgroup v{version}")
    leaf = top / path
    made = [each for each in (leaf, *leaf.parents) if not each.exists()]
    leaf.mkdir(parents=True, exist_ok=True)
    try:
        yield ["sh", "-c", f'echo $$ > "{leaf}/cgroup.procs" && exec "$@"', "-"]
    finally:
        eventually(lambda: not (leaf / "cgroup.procs").read_text())
        for each in made:
            with contextlib.suppress(OSError):
                os.rmdir(each)
