"""Starts CUDA on each GPU and runs one tiny kernel, through libcuda alone."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p

from cudafloor.smoke.probes.steps import Failed, step

_THREADS = 32
# Thread i writes i * i + 1. PTX this old is compiled by every driver, for every GPU.
_KERNEL = b"""
.version 6.0
.target sm_35
.address_size 64
.visible .entry squares(.param .u64 out) {
    .reg .b32 %i, %value;
    .reg .b64 %base, %address;
    ld.param.u64 %base, [out];
    cvta.to.global.u64 %base, %base;
    mov.u32 %i, %tid.x;
    mad.lo.u32 %value, %i, %i, 1;
    mad.wide.u32 %address, %i, 4, %base;
    st.global.u32 [%address], %value;
    ret;
}
"""


class Cuda:
    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise Failed(str(error), reason="driver_incomplete") from error

    def __call__(self, function: str, *arguments: object) -> None:
        code = getattr(self._library, function)(*arguments)
        if code:
            name = c_char_p()
            if hasattr(self._library, "cuGetErrorName"):
                self._library.cuGetErrorName(code, byref(name))
            raise Failed(f"{function} gave error {code} {(name.value or b'').decode()}".strip(), code)

    def enter(self, ordinal: int) -> c_int:
        """Makes that GPU's primary context the current one."""
        device, context = c_int(), c_void_p()
        self("cuDeviceGet", byref(device), ordinal)
        self("cuDevicePrimaryCtxRetain", byref(context), device)
        self("cuCtxSetCurrent", context)
        return device

    def allocate(self, size: int) -> c_uint64:
        pointer = c_uint64()
        self("cuMemAlloc_v2", byref(pointer), c_size_t(size))
        return pointer


def run() -> None:
    count, version = c_int(), c_int()
    with step("start CUDA") as facts:
        cuda = Cuda()
        cuda("cuDriverGetVersion", byref(version))
        facts["driver_cuda"] = f"{version.value // 1000}.{version.value % 1000 // 10}"
        cuda("cuInit", 0)
        cuda("cuDeviceGetCount", byref(count))
        facts["devices"] = count.value
        if not count.value:
            raise Failed("CUDA sees no GPU", code=100)
    for ordinal in range(count.value):
        with step(f"kernel on GPU {ordinal}", essential=False) as facts:
            device, name = cuda.enter(ordinal), ctypes.create_string_buffer(256)
            cuda("cuDeviceGetName", name, len(name), device)
            facts["name"] = name.value.decode(errors="replace")
            _run_kernel(cuda)
            cuda("cuDevicePrimaryCtxRelease_v2", device)


def _run_kernel(cuda: Cuda) -> None:
    module, function, result = c_void_p(), c_void_p(), (c_uint32 * _THREADS)()
    cuda("cuModuleLoadData", byref(module), _KERNEL)
    cuda("cuModuleGetFunction", byref(function), module, b"squares")
    pointer = cuda.allocate(ctypes.sizeof(result))
    parameters = (c_void_p * 1)(ctypes.addressof(pointer))
    cuda("cuLaunchKernel", function, 1, 1, 1, _THREADS, 1, 1, 0, None, parameters, None)
    cuda("cuCtxSynchronize")
    cuda("cuMemcpyDtoH_v2", result, pointer, c_size_t(ctypes.sizeof(result)))
    if list(result) != [i * i + 1 for i in range(_THREADS)]:
        raise Failed("the kernel ran, and its result is wrong")
