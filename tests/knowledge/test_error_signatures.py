"""Which logs show a GPU error, and which do not. The logs are written for these tests."""

import re

import pytest

from cudafloor.knowledge.error_signatures import error_in, signature_named, signature_of, signatures
from cudafloor.knowledge.fixed_strings import has_any
from cudafloor.knowledge.reasons import Reason

NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
NO_CUDART = "libcudart.so.12: cannot open shared object file: No such file or directory"
NO_LIBCUDA = "libcuda.so.1: cannot open shared object file: No such file or directory"
ERROR_35 = "CUDA driver version is insufficient for CUDA runtime version"
NCCL = "torch.distributed.DistBackendError: NCCL error: unhandled cuda error (run with NCCL_DEBUG=INFO for details)"
CHAIN = "\nDuring handling of the above exception, another exception occurred:\n"


def raised(exception, prefix="", source="main()"):
    lines = ["Traceback (most recent call last):", '  File "/app/main.py", line 9, in <module>', f"    {source}"]
    return "".join(f"{prefix}{line}\n" for line in [*lines, *exception.split("\n")])


def name_in(log):
    signature = signature_named(error_in(log))
    return signature.name if signature else None


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (NO_KERNEL, "no_kernel_image"),
        (f"/sd-cli: error while loading shared libraries: {NO_LIBCUDA}", "libcuda_missing"),
        (f"ImportError: {NO_CUDART}", "cuda_library_missing"),
        ("/site/fvdb/libfvdb.so: undefined symbol: _ZN3c104cuda9SetDeviceEab", "extension_for_another_torch"),
        ("libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_1", "nvjitlink_too_old"),
        ("libtorch_cuda.so: undefined symbol: ncclCommRegister", "cuda_symbol_missing"),
        ("libcudnn_cnn.so.9: undefined symbol: _ZN5cudnn3cnn4initEv", "cudnn_parts_differ"),
        (NCCL, "nccl_cuda_error"),
        ("RuntimeError: Failed to find C compiler. Please specify via CC environment variable", "c_compiler_missing"),
        ("RuntimeError: No CUDA GPUs are available", "no_device"),
        ("RuntimeError: Found no NVIDIA driver on your system.", "torch_found_no_driver"),
        ("ptxas fatal   : Unsupported .version 8.5; current version is '8.4'", "ptx_too_new_for_assembler"),
        ("CUDA error: CUDA-capable device(s) is/are busy or unavailable", "gpu_unavailable"),
        ("[h264_nvenc @ 0x55d0] Cannot load libnvidia-encode.so.1", "video_library_missing"),
        (f'{{"level":"error","msg":"Traceback:\\n  raise error\\nRuntimeError: {ERROR_35}"}}', "insufficient_driver"),
        (f"E1201 10:00:00.000001 1 model.cc:9] {ERROR_35}; see the WARNING above", "insufficient_driver"),
        (f"\x1b[1;31mImportError\x1b[0m: \x1b[35mlibcudart.so.12\x1b[0m{NO_CUDART[15:]}\r", "cuda_library_missing"),
        (f"  0%|  | 0/9 [00:00<?, ?it/s]\r{NO_KERNEL}", "no_kernel_image"),
    ],
)
def test_a_last_line_is_recognized(line, name):
    assert name_in(f"INFO starting\n{line}\n") == name


FAULTS = {
    "torch's advice about asserts": (
        raised(f"{NO_KERNEL}\nCompile with `TORCH_USE_CUDA_DSA` to enable device-side assertions."),
        "no_kernel_image",
    ),
    "vLLM's engine": (
        raised(NO_KERNEL, "(EngineCore pid=7) ERROR 12-01 10:00:00 [core.py:9] ")
        + raised("RuntimeError: Engine core initialization failed. See root cause above.", "(APIServer pid=1) "),
        "no_kernel_image",
    ),
    "torchrun, and a rank that lost its peer": (
        raised(NO_KERNEL, "[rank0]: ")
        + raised("RuntimeError: Connection closed by peer [10.0.0.2]:4242", "[rank1]: ")
        + "node:7:7 [0] NCCL INFO comm 0x1 rank 0 - Abort COMPLETE\n" * 200
        + raised("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: "),
        "no_kernel_image",
    ),
    "a chained exception": (
        raised(f"ImportError: {NO_CUDART}") + CHAIN + raised("KeyError: 'backend'", source="raise KeyError"),
        "cuda_library_missing",
    ),
    "a destructor that fails afterwards": (
        raised(NO_KERNEL) + "Exception ignored in: <function Model.__del__>\n" + raised("AttributeError: no 'ctx'"),
        "no_kernel_image",
    ),
    "TensorRT returns None": (
        "[TRT] [E] 6: The engine plan file is generated on an incompatible device, expecting compute 8.0\n"
        + raised("AssertionError", source="assert self.engine is not None"),
        "engine_for_another_gpu",
    ),
    "a specific error beside a vague one": (
        raised(f"{NCCL}\nLast error:\nCuda failure 'system not yet initialized'"),
        "system_not_ready",
    ),
    "the later of two errors": (
        raised(f"ImportError: {NO_CUDART}") + raised("RuntimeError: No CUDA GPUs are available"),
        "no_device",
    ),
    "an error after a lack of memory that was survived": (
        "WARNING CUDA out of memory, trying a smaller batch\n" + raised(NO_KERNEL),
        "no_kernel_image",
    ),
    "an error after a harmless traceback": (
        "ERROR:jax:Jax plugin configuration error: Exception when calling initialize()\n"
        + raised("RuntimeError: cuInit(0) failed: CUDA_ERROR_NO_DEVICE")
        + raised("RuntimeError: Unknown backend: 'gpu' requested, but no platforms are present."),
        "framework_found_no_gpu",
    ),
}


@pytest.mark.parametrize(("log", "name"), FAULTS.values(), ids=FAULTS)
def test_the_cause_is_found_among_other_lines(log, name):
    assert name_in(log) == name


@pytest.mark.parametrize(
    "log",
    [
        f"2026-01-01 10:00:00.1: W dso_loader.cc:64] Could not load dynamic library 'x'; dlerror: {NO_CUDART}",
        "2026-01-01 10:00:00.1: E cuda_driver.cc:2] failed call to cuInit: CUDA_ERROR_NO_DEVICE",
        "E0000 00:00:1.1 7 cuda_dnn.cc:8] Unable to register cuDNN factory: one has already been registered",
        "/site/torch/cuda/__init__.py:1: UserWarning: CUDA initialization: The NVIDIA driver on your system is too old",
        f"WARNING 12-01 10:00:00 [_custom_ops.py:2] Failed to import from vllm._C with ImportError('{NO_LIBCUDA}')",
        "image.py:13: UserWarning: Failed to load image Python extension: 'undefined symbol: _ZN3c104warnEv'",
        f"[rank0]:[W1201 10:00:00.1 Functions.cpp:1] Warning: {ERROR_35}",
        f"W1201 10:00:00.000001 1 pinned_memory_manager.cc:2] Unable to allocate pinned system memory: {ERROR_35}",
        f'time=2026-01-01T10:00:00Z level=INFO source=gpu.go:1 msg="unable to load" error="{NO_LIBCUDA}"',
        f'{{"level": "warning", "msg": "{ERROR_35}"}}',
        f"\x1b[33mWARNING\x1b[0m {ERROR_35}",
        f"ggml_cuda_init: failed to initialize CUDA: {ERROR_35}",
        f"[E:onnxruntime:Default, bridge.cc:1 TryGetProviderInfo_CUDA] Failed to load library: {NO_CUDART}",
        f"EP Error CUDA failure 35: {ERROR_35}\nFalling back to ['CPUExecutionProvider'] and retrying.",
        "node:7:7 [0] NCCL INFO NET/Plugin: libnccl.so.2: cannot open shared object file",
        "ERROR: CUDA failed to initialize.\n  [[ Unknown (CUDA_ERROR_SYSTEM_DRIVER_MISMATCH) cuInit()=803 ]]",
        "ERROR:jax:Jax plugin configuration error: Exception when calling initialize()\n"
        + raised("RuntimeError: cuInit(0) failed: CUDA_ERROR_NO_DEVICE")
        + CHAIN
        + raised("RuntimeError: Unable to load cuSPARSE. Is it installed?"),
        f"bitsandbytes library load error: {NO_CUDART}\n" + raised(f"OSError: {NO_CUDART}"),
        '/app/x.py:3: UserWarning: using the CPU\n  warnings.warn("No CUDA GPUs are available")',
        f"/site/cupy/env.py:1: UserWarning: \n---\nCuPy failed to preload {NO_CUDART}\n---\n  warnings.warn(msg)",
        f"warn: could not use the GPU: {NO_CUDART}",
        f"10:00AM WRN {ERROR_35}",
        f"Could not import flash_attn: {NO_CUDART}. Using SDPA instead.",
        raised(f"ImportError: {NO_CUDART}") + "To see the GUI go to: http://0.0.0.0:8188",
        raised(f"ImportError: {NO_CUDART}") + "INFO:     Application startup complete.",
        raised(f"ImportError: {NO_CUDART}") + "step 1 loss=0.5\n" * 50,
    ],
)
@pytest.mark.parametrize("ending", ["Killed", raised("KeyError: 'label'")], ids=["killed", "bug"])
def test_what_a_program_survived_is_no_match(log, ending):
    assert name_in(f"{log}\n{ending}") is None


@pytest.mark.parametrize(
    "exception",
    [
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
        "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "RuntimeError: CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`",
        f"{NCCL}\nncclUnhandledCudaError: Call to CUDA function failed.\nLast error:\nCuda failure 2 'out of memory'",
        "RuntimeError: CUDA error: device-side assert triggered",
        "RuntimeError: CUDA error: an illegal memory access was encountered",
        "RuntimeError: CUDA error: invalid device ordinal",
        "RuntimeError: Cannot re-initialize CUDA in forked subprocess.",
        "RuntimeError: mat1 and mat2 shapes cannot be multiplied (4x8 and 9x2)",
        "FileNotFoundError: [Errno 2] No such file or directory: 'train.csv'",
        "ImportError: libcups.so.2: cannot open shared object file: No such file or directory",
        "ImportError: /site/nvidia/libcudart.so.12/../libGL.so.1 needs libX11.so.6: cannot open shared object file",
        "AssertionError",
        "socket.gaierror: [Errno -3] Try again",
        "StopIteration",
        "omegaconf.errors.MissingMandatoryValue: data",
        "EOFError: Ran out of input",
    ],
)
@pytest.mark.parametrize("before", ["", raised(f"ImportError: {NO_CUDART}")], ids=["alone", "after a caught error"])
def test_a_lack_of_memory_or_a_bug_is_no_match(before, exception):
    assert name_in(before + raised(exception)) is None


@pytest.mark.parametrize(
    "log",
    [
        "",
        raised("RuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR"),
        raised("torch.distributed.DistBackendError: Watchdog caught collective operation timeout"),
        raised("torch.distributed.DistBackendError: NCCL error: remote process exited or there was a network error"),
        "node:7:7 [0] alloc.h:1 NCCL WARN Cuda failure 'out of memory'\n" + raised(NCCL),
    ],
)
def test_an_error_with_no_known_gpu_cause_is_no_match(log):
    assert name_in(log) is None


@pytest.mark.parametrize(
    ("ending", "error"),
    [
        ("train.py: error: the following arguments are required: --data", "own_error"),
        ("panic: dial tcp 10.0.0.1:5432: connect: connection refused", "own_error"),
        ("ERROR:    [Errno 98] error while attempting to bind: address already in use", "own_error"),
        (raised("KeyError: 'label'"), "own_error"),
        ("in.mp4: No such file or directory", "own_error"),
        (raised("ray.train.base_trainer.TrainingFailedError: The run failed."), "cuda_library_missing"),
        (raised("AssertionError", source="assert torch.cuda.is_available()"), "cuda_library_missing"),
        ("Killed", "cuda_library_missing"),
    ],
)
def test_the_last_error_that_names_a_cause_decides(ending, error):
    assert error_in(f"apex: {NO_CUDART}\n{ending}") == error


@pytest.mark.parametrize(
    "log", ["", "Segmentation fault", raised("subprocess.CalledProcessError: 1"), raised("OSError: a new CUDA error")]
)
def test_a_log_may_name_no_cause(log):
    assert error_in(log) is None


def test_a_message_is_matched_even_if_it_is_a_warning():
    assert signature_of(f"UserWarning: {ERROR_35}").name == "insufficient_driver"


@pytest.mark.parametrize("signature", signatures(), ids=lambda signature: signature.name)
def test_a_row_is_complete_and_each_of_its_strings_reaches_it(signature):
    assert re.fullmatch("[a-z0-9_]+", signature.name)
    assert signature_named(signature.name) is signature
    assert signature.source
    assert not signature.meaning.endswith(".")
    assert signature.fix.endswith(".")
    for string in signature.strings:
        assert string.count("*") <= 2
        assert name_in(string.replace("*", "12")) == signature.name


def test_a_name_from_another_release_is_unknown():
    assert signature_named("not_in_this_release") is None


@pytest.mark.parametrize(
    "line", [NO_LIBCUDA, ERROR_35, "Found no NVIDIA driver on your system", "CUDA_ERROR_NO_DEVICE"]
)
def test_errors_that_a_missing_gpu_causes_say_so_but_do_not_establish_it(line):
    signature = signature_named(error_in(line))
    assert Reason.NO_GPU_ACCESS in signature.reasons
    assert signature.vague


@pytest.mark.parametrize(
    ("text", "matches"),
    [("a.b", True), ("a.12b", True), ("ax12b", False), ("a.1 2b", False), ("a.\nb", False), (f"a.{'1' * 81}b", False)],
)
def test_a_wildcard_is_part_of_one_word(text, matches):
    assert has_any(text, ["a.*b"]) is matches


@pytest.mark.parametrize(
    "unit", ["libcudnn", "libcu.so", "A", "a.", "Error", "\x1b[", "\x1b[1", "\r", "x\n", "\0", "\ufffd"]
)
def test_awkward_input_hides_no_error(unit):
    filler = unit * (65_000 // len(unit))
    assert name_in(f"{filler} : cannot open shared object file") is None
    assert name_in(f"{filler}\n{NO_KERNEL}") == "no_kernel_image"


def test_only_the_last_64_kb_are_searched():
    assert name_in(f"{NO_KERNEL}\n{'x' * 65_536}") is None
