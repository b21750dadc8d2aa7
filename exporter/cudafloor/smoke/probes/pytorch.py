"""What torch itself sees, a checked FP16 matrix product on each GPU, and an all-reduce across them."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any

from cudafloor.smoke.probes.steps import Failed, step

_SIZE = 128


def run() -> None:
    with step("import torch") as facts:
        torch: Any = importlib.import_module("torch")
        facts.update(version=str(torch.__version__), cuda=torch.version.cuda)
        # A build without one of these still has the rest to show.
        with contextlib.suppress(Exception):
            facts["cudnn"] = torch.backends.cudnn.version()
        with contextlib.suppress(Exception):
            facts["nccl"] = torch.cuda.nccl.version()
    with step("torch finds CUDA") as facts:
        facts.update(available=torch.cuda.is_available(), devices=0)
        if not torch.version.cuda:
            raise Failed(f"torch {torch.__version__} was built without CUDA", reason="cpu_only_build")
        torch.cuda.init()  # unlike is_available(), this says why not
        facts["devices"] = count = torch.cuda.device_count()
    for ordinal in range(count):
        with step(f"torch FP16 product on GPU {ordinal}", essential=False) as facts:
            facts["name"] = torch.cuda.get_device_name(ordinal)
            check_product(torch, f"cuda:{ordinal}")
    if count > 1:
        with step(f"torch NCCL all-reduce over {count} GPUs"):
            parts = [torch.full((1024,), ordinal + 1.0, device=f"cuda:{ordinal}") for ordinal in range(count)]
            torch.cuda.nccl.all_reduce(parts)
            if not all(bool((part.cpu() == count * (count + 1) / 2).all()) for part in parts):
                raise Failed("the all-reduce ran, and its sum is wrong")


def check_product(torch: Any, device: str) -> None:
    # Whole numbers this small keep every partial sum exact in FP16, so the result must be equal, not close.
    generator = torch.Generator().manual_seed(0)
    left, right = (torch.randint(-3, 4, (_SIZE, _SIZE), generator=generator).float() for _ in range(2))
    product = left.to(device).half() @ right.to(device).half()
    if not torch.equal(product.float().cpu(), left @ right):
        raise Failed("the product ran, and its result is wrong")
