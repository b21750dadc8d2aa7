"""`make fuzz`, or `python -m tests.fuzz SECONDS [TARGET…]`. What it finds lands in tests/data/fuzz/, as a test."""

import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["cudafloor"]):
    from tests.fuzz.targets import DATA, SAMPLES, TARGETS


def fuzz(seconds, name):
    (DATA / "fuzz").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as corpus:
        for number, sample in enumerate(SAMPLES[TARGETS[name]]):
            Path(corpus, str(number)).write_bytes(sample)
        flags = [f"-max_total_time={seconds}", "-timeout=10", f"-artifact_prefix={DATA}/fuzz/{name}-", "-verbosity=0"]
        command = [sys.executable, "-m", "tests.fuzz", "--one", name, corpus, "-print_final_stats=1", *flags]
        return subprocess.run(command).returncode  # libFuzzer ends the process that it runs in


if sys.argv[1] == "--one":
    atheris.Setup(sys.argv[2:], TARGETS[sys.argv[2]])
    atheris.Fuzz()
sys.exit(max([fuzz(sys.argv[1], name) for name in sys.argv[2:] or TARGETS]))
