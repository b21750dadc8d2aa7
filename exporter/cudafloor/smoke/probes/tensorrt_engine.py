"""Builds and runs a tiny TensorRT engine, and compiles a tiny model where Torch-TensorRT is installed."""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
from typing import Any

from cudafloor.smoke.probes.driver_api import Cuda
from cudafloor.smoke.probes.steps import Failed, step

_INPUT = (1.0, 2.0, 3.0, 4.0)


def run() -> None:
    with step("import tensorrt") as facts:
        trt: Any = importlib.import_module("tensorrt")
        facts["version"] = trt.__version__
    with step("tensorrt builds an engine"):
        cuda = Cuda()
        cuda("cuInit", 0)  # TensorRT would only log why it has no GPU
        cuda.enter(0)
        logger = _keeping_logger(trt)
        plan = _build_doubler(trt, logger)
    with step("tensorrt runs the engine", essential=False):
        _run_doubler(trt.Runtime(logger), plan, cuda)
    if importlib.util.find_spec("torch_tensorrt"):
        with step("torch-tensorrt compiles a model") as facts:
            torch_tensorrt: Any = importlib.import_module("torch_tensorrt")
            facts["version"] = torch_tensorrt.__version__
            _compile_model(importlib.import_module("torch"), torch_tensorrt)


def _keeping_logger(trt: Any) -> Any:
    class Logger(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.ERROR):
                self.errors.append(message)

    return Logger()


def _build_doubler(trt: Any, logger: Any) -> Any:
    try:
        builder = trt.Builder(logger)
    except TypeError as error:  # how the bindings report a builder that could not be made
        raise Failed(" ".join(logger.errors) or str(error)) from error
    is_old = int(trt.__version__.split(".")[0]) < 10
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH) if is_old else 0)
    given = network.add_input("given", trt.float32, (1, len(_INPUT)))
    doubled = network.add_elementwise(given, given, trt.ElementWiseOperation.SUM).get_output(0)
    doubled.name = "doubled"
    network.mark_output(doubled)
    plan = builder.build_serialized_network(network, builder.create_builder_config())
    if plan is None:
        raise Failed(" ".join(logger.errors) or "the builder returned no engine")
    return plan


def _run_doubler(runtime: Any, plan: Any, cuda: Cuda) -> None:
    engine = runtime.deserialize_cuda_engine(plan)
    context = engine.create_execution_context()
    values = (ctypes.c_float * len(_INPUT))(*_INPUT)
    size = ctypes.c_size_t(ctypes.sizeof(values))
    given, doubled = cuda.allocate(size.value), cuda.allocate(size.value)
    cuda("cuMemcpyHtoD_v2", given, values, size)
    context.set_tensor_address("given", given.value)
    context.set_tensor_address("doubled", doubled.value)
    if not context.execute_async_v3(0):
        raise Failed("the engine did not start")
    cuda("cuCtxSynchronize")
    cuda("cuMemcpyDtoH_v2", values, doubled, size)
    if list(values) != [2 * value for value in _INPUT]:
        raise Failed("the engine ran, and its result is wrong")


def _compile_model(torch: Any, torch_tensorrt: Any) -> None:
    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU()).eval().cuda()
    sample = torch.randn(2, 8, device="cuda")
    expected = model(sample)
    # Without min_block_size, a model this small would be left to torch.
    compiled = torch_tensorrt.compile(model, inputs=[sample], min_block_size=1)
    if not torch.allclose(compiled(sample), expected, atol=1e-2):
        raise Failed("the compiled model ran, and its result is wrong")
