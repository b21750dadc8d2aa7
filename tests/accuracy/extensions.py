"""Extensions beside several releases of torch. What loads was seen with `dlopen` after `import torch`."""

from cudafloor import parse_card
from tests.accuracy.setups import installed
from tests.support.processes import cudafloor

TORCHES = ("2.8.0", "2.9.1", "2.10.0")
LOADS_BESIDE = {
    "autoawq-kernels==0.0.9": [],
    "bitsandbytes==0.48.2": ["2.10.0", "2.8.0", "2.9.1"],
    "sgl-kernel==0.3.19": ["2.9.1"],
    "torchao==0.12.0": ["2.8.0"],
    "torchao==0.13.0": ["2.8.0"],
    "torchao==0.14.1": ["2.9.1"],
    "torchao==0.9.0": [],
    "torchaudio==2.10.0": ["2.10.0"],
    "torchaudio==2.7.1": [],
    "torchaudio==2.8.0": ["2.8.0"],
    "torchaudio==2.9.0": ["2.9.1"],
    "torchaudio==2.9.1": ["2.9.1"],
    "torchcodec==0.10.0": ["2.10.0"],
    "torchcodec==0.6.0": ["2.8.0"],
    "torchcodec==0.7.0": ["2.8.0"],
    "torchcodec==0.8.1": ["2.9.1"],
    "torchcodec==0.9.1": ["2.9.1"],
    "torchvision==0.21.0": [],
    "torchvision==0.22.1": [],
    "torchvision==0.23.0": ["2.8.0"],
    "torchvision==0.24.0": ["2.9.1"],
    "torchvision==0.24.1": ["2.9.1"],
    "torchvision==0.25.0": ["2.10.0"],
    "torchvision==0.26.0": [],
    "vllm==0.11.0": ["2.8.0"],
    "xformers==0.0.32.post2": ["2.8.0"],
    "xformers==0.0.33.post2": ["2.9.1"],
}
_DOES_NOT_LOAD = {"symbol_missing", "library_missing", "built_for_another_release"}


def wrong_pairs(torch):
    """A note counts, since torchao catches its own failure to load."""
    for extension, torches in LOADS_BESIDE.items():
        with installed({"id": "", "source": "pypi", "specs": [f"torch=={torch}", extension]}) as path:
            card = parse_card(cudafloor("check", "--json", "--driver", "580", "--gpu", "H100", path).stdout)
        (workload,) = card.workloads
        if any(finding.reason in _DOES_NOT_LOAD for finding in workload.findings) == (torch in torches):
            yield extension
