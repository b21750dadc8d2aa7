# Errors that show that a program could not use its GPU. The first row that matches wins, and vague rows come last.
#
# name      stored on cards, so it never changes
# strings   any one is a match. Letter case matters. `*` is up to 80 characters other than whitespace, at most twice
# code      CUDA's number for the error
# reasons   every reason that can cause it, the most likely first
# vague     the strings do not establish the first reason, or one certain fault
# meaning   completes "It failed, and its last log lines show that"
#
# An error that a lack of memory or a program's own bug often causes has no row, even if a broken installation can cause
# it too: CUBLAS_STATUS_NOT_INITIALIZED, CUDNN_STATUS_EXECUTION_FAILED, "unable to find an engine", and CUDA error 3.

# The driver.

- name: stub_libcuda
  code: 34
  strings: [CUDA driver is a stub library, cudaErrorStubLibrary, CUDA_ERROR_STUB_LIBRARY]
  reasons: [libcuda_wrong, no_gpu_access]
  meaning: it loaded the toolkit's stub of libcuda in place of the driver (CUDA error 34)
  fix: Take the stubs directory off LD_LIBRARY_PATH, and remove any link to the stub, or copy of it.
  source: &cuda >-
    nvidia-cuda-runtime 13.0.96: cudaGetErrorName and cudaGetErrorString of libcudart.so.13, and include/cuda.h

- name: compat_on_unsupported_gpu
  code: 804
  strings:
    - forward compatibility was attempted on non supported HW
    - cudaErrorCompatNotSupportedOnDevice
    - CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE
  # After a driver upgrade without a reboot, the host's own newer libcuda gives this error too.
  reasons: [compat_unsupported_gpu, driver_mismatch, libcuda_wrong]
  meaning: its libcuda is newer than the kernel module, and this GPU does not allow that (CUDA error 804)
  fix: Take the compat directory off LD_LIBRARY_PATH and /etc/ld.so.conf.d, or upgrade the host's driver.
  source: *cuda

- name: system_not_ready
  code: 802
  strings: [system not yet initialized, cudaErrorSystemNotReady, CUDA_ERROR_SYSTEM_NOT_READY]
  reasons: [fabric_not_ready]
  meaning: the NVLink fabric was not ready (CUDA error 802)
  fix: Start the Fabric Manager that matches the driver, and check `nvidia-smi -q` under Fabric.
  source: *cuda

- name: driver_and_libcuda_differ
  code: 803
  strings:
    - unsupported display driver / cuda driver combination
    - cudaErrorSystemDriverMismatch
    - CUDA_ERROR_SYSTEM_DRIVER_MISMATCH
  reasons: [compat_older_than_driver, driver_mismatch, compat_unsupported_branch, libcuda_wrong, cdi_spec_stale]
  vague: true
  meaning: its libcuda does not accept the host's kernel module (CUDA error 803)
  fix: >-
    Take any compat directory off its LD_LIBRARY_PATH and /etc/ld.so.conf.d. If the host's driver was upgraded, reboot
    the node.
  source: *cuda

- name: insufficient_driver
  code: 35
  strings: [CUDA driver version is insufficient for CUDA runtime version, cudaErrorInsufficientDriver]
  reasons: [driver_below_floor, no_gpu_access, libcuda_not_found, gpu_not_injected, libcuda_wrong, driver_missing,
            driver_incomplete]
  vague: true
  meaning: the driver is too old for its CUDA, or it found no driver at all (CUDA error 35)
  fix: >-
    Check that it is given a GPU and the driver's libcuda.so.1. If it is, upgrade the driver, or install a build for an
    older CUDA.
  source: *cuda

- name: driver_too_old_for_torch
  strings: [The NVIDIA driver on your system is too old]
  reasons: [driver_below_floor]
  meaning: the driver is too old for the CUDA that torch was built with (CUDA error 35)
  fix: Upgrade the driver, or install a build of torch for an older CUDA.
  source: torch 2.14.1, lib/libc10_cuda.so

- name: call_needs_newer_driver
  code: 36
  strings:
    - API call is not supported in the installed CUDA driver
    - cudaErrorCallRequiresNewerDriver
    - CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER
    - CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER
  meaning: it uses a feature of CUDA that this driver is too old to have (CUDA error 36)
  fix: Upgrade the driver to the branch of its CUDA release, or install a build for the CUDA that `nvidia-smi` shows.
  source: nvidia-cuda-runtime 13.0.96, libcudart.so.13 and cuda.h; nvidia-cudnn-cu13 9.24.0.43, cudnn_graph.h

- name: driver_symbol_missing
  strings: ["undefined symbol: cuTensorMap", "undefined symbol: cuGetProcAddress", "undefined symbol: cuModule",
            "undefined symbol: cuLibrary", "undefined symbol: cuLaunch", "undefined symbol: cuGreenCtx",
            "undefined symbol: cuCtx", "undefined symbol: cuMem", "undefined symbol: nvml"]
  reasons: [driver_below_floor, libcuda_wrong]
  vague: true
  meaning: it calls a function that the driver's libraries do not have
  fix: >-
    Upgrade the driver, or install a build for an older CUDA. If the driver is new enough, remove any libcuda or
    libnvidia-ml from the image.
  source: glibc 2.36, ld.so; the names are those of cuda.h in nvidia-cuda-runtime 13.0.96, and of nvidia-ml-py 13.620.70

- name: libcuda_missing
  strings:
    - "libcuda.so*: cannot open shared object file"
    - "libcuda.so*: file too short"
    - libcuda.so cannot found
    - Cannot load libcuda.so
    - Cannot load CUDA driver library
    - CUDA driver library cannot be found
  reasons: &no_driver [no_gpu_access, libcuda_not_found, gpu_not_injected, driver_missing, driver_incomplete,
                       libcuda_wrong, cdi_spec_stale]
  vague: true
  meaning: it could not load the driver's libcuda
  fix: &give_driver >-
    Start it with a GPU, through NVIDIA's runtime or CDI. If it has one, put the directory with the driver's libraries
    on its LD_LIBRARY_PATH.
  source: >-
    glibc 2.36, ld.so; triton 3.8.0, backends/nvidia/driver.py; ffmpeg 9.0.2; nvidia-cudnn-cu13 9.24.0.43,
    libcudnn_graph.so.9; numba-cuda 0.30.4, cudadrv/driver.py

- name: torch_found_no_driver
  code: 35
  strings: [Found no NVIDIA driver on your system]
  reasons: *no_driver
  vague: true
  meaning: torch found no NVIDIA driver (CUDA error 35)
  fix: *give_driver
  source: torch 2.14.1, lib/libc10_cuda.so

- name: nvml_version_mismatch
  strings: [Driver/library version mismatch, NVML/RM version mismatch, NVMLError_LibRmVersionMismatch]
  reasons: [driver_mismatch, libcuda_wrong, cdi_spec_stale]
  vague: true
  meaning: its NVML library and the kernel module are of different versions (NVML error 18)
  fix: >-
    If `nvidia-smi` fails on the host too, reboot the node. Otherwise recreate the container, and remove any
    libnvidia-ml from its image.
  source: &nvml libnvidia-ml.so.1 and nvidia-smi of driver 535.261.03; nvidia-ml-py 13.620.70, pynvml.py

- name: driver_not_loaded
  strings: [Driver Not Loaded, NVMLError_DriverNotLoaded, couldn't communicate with the NVIDIA driver]
  reasons: [driver_missing, no_gpu_access, gpu_not_injected, device_unusable, libcuda_wrong]
  vague: true
  meaning: it could not reach the driver's kernel module (NVML error 9)
  fix: Run `nvidia-smi` on the host. If that works, check that the workload is given a GPU; if not, load the driver.
  source: *nvml

- name: nvml_missing
  strings:
    - "libnvidia-ml.so*: cannot open shared object file"
    - NVML Shared Library Not Found
    - NVIDIA-SMI couldn't find libnvidia-ml
  reasons: [no_gpu_access, gpu_not_injected, libcuda_not_found, driver_missing]
  vague: true
  meaning: it could not load the driver's NVML library (NVML error 12)
  fix: Start it with a GPU, and with `utility` in NVIDIA_DRIVER_CAPABILITIES.
  source: glibc 2.36, ld.so; nvidia-smi of driver 535.261.03; nvidia-ml-py 13.620.70, pynvml.py

- name: nvml_access_lost
  strings:
    - "Failed to initialize NVML: Unknown Error"
    - "Failed to initialize NVML: Insufficient Permissions"
    - GPU access blocked by the operating system
  reasons: [device_unusable]
  vague: true
  meaning: it was not allowed to open its GPU
  fix: >-
    Restart it, and check the permissions of /dev/nvidia*. If this follows `systemctl daemon-reload`, give it its GPUs
    through CDI.
  source: *nvml

# The GPU.

- name: gpu_lost
  strings: [GPU is lost, GPU requires reset, GPU requires restart, Unable to determine the device handle for GPU]
  reasons: [gpu_missing, gpu_needs_recovery]
  vague: true
  meaning: a GPU has fallen off the bus, or needs a reset
  fix: &drain Look for Xid errors in `dmesg`, then drain the node and reset the GPU. If it recurs, repair the node.
  source: *nvml

- name: uncorrectable_ecc_error
  code: 214
  strings: [uncorrectable ECC error encountered, cudaErrorECCUncorrectable, CUDA_ERROR_ECC_UNCORRECTABLE]
  reasons: [gpu_needs_recovery]
  meaning: its GPU had an uncorrectable memory error (CUDA error 214)
  fix: *drain
  source: *cuda

- name: uncorrectable_nvlink_error
  code: 220
  strings: [uncorrectable NVLink error detected, cudaErrorNvlinkUncorrectable, CUDA_ERROR_NVLINK_UNCORRECTABLE]
  reasons: [gpu_needs_recovery, fabric_not_ready]
  meaning: its GPU had an uncorrectable NVLink error (CUDA error 220)
  fix: *drain
  source: *cuda

- name: vgpu_not_licensed
  code: 102
  strings: [doesn't have valid Grid license, cudaErrorDeviceNotLicensed, CUDA_ERROR_DEVICE_NOT_LICENSED]
  reasons: [vgpu_unlicensed]
  meaning: its vGPU has no licence (CUDA error 102)
  fix: Read `journalctl -u nvidia-gridd`, and check its client token and that it can reach the licence server.
  source: *cuda

- name: mps_unreachable
  code: 805
  strings:
    - MPS client failed to connect to the MPS control daemon
    - cudaErrorMpsConnectionFailed
    - CUDA_ERROR_MPS_CONNECTION_FAILED
    - between the MPS server and the MPS client failed
    - CUDA_ERROR_MPS_RPC_FAILURE
    - MPS server is not ready to accept
    - CUDA_ERROR_MPS_SERVER_NOT_READY
  meaning: it could not use the MPS server that shares its GPU (CUDA error 805, 806 or 807)
  fix: Check that nvidia-cuda-mps-control is running, and that the workload has its CUDA_MPS_PIPE_DIRECTORY.
  source: *cuda

- name: gpu_unavailable
  code: 46
  strings:
    - CUDA-capable device* *are busy or unavailable
    - cudaErrorDevicesUnavailable
    - CUDA_ERROR_DEVICE_UNAVAILABLE
  reasons: [gpu_needs_recovery, vgpu_unlicensed]
  vague: true
  meaning: its GPU was busy or unavailable (CUDA error 46)
  fix: >-
    Check in `nvidia-smi` whether the GPU is in an exclusive compute mode and another process holds it. Otherwise look
    for Xid errors in `dmesg`.
  source: *cuda

- name: no_device
  code: 100
  strings:
    - no CUDA-capable device is detected
    - cudaErrorNoDevice
    - CUDA_ERROR_NO_DEVICE
    - No CUDA GPUs are available
    - No visible GPU devices
    - No CUDA enabled device found
    - No CUDA capable devices found
  reasons: [no_gpu_access, gpus_hidden, gpu_not_injected, mig_without_instance, device_unusable, gpu_missing,
            driver_missing, gpu_unsupported_by_driver, wrong_module_flavor, cdi_spec_stale]
  vague: true
  meaning: CUDA found no GPU (CUDA error 100)
  fix: >-
    Check CUDA_VISIBLE_DEVICES and the devices that it is given, and that a GPU in MIG mode has an instance. Then look
    for Xid errors in `dmesg`.
  source: >-
    nvidia-cuda-runtime 13.0.96, libcudart.so.13 and cuda.h; torch 2.14.1, lib/libc10_cuda.so; inducer/pycuda 19bed90,
    pycuda/tools.py; ffmpeg 9.0.2; openxla/xla 001918b, xla/pjrt/gpu/gpu_helpers.cc

- name: cuda_did_not_start
  strings:
    - CUDA unknown error - this may be due to an incorrectly set up environment
    - "cuInit failed: unknown error"
    - "Error 304: OS call failed"
  reasons: [device_unusable, cdi_spec_stale, gpu_needs_recovery, gpu_missing, driver_mismatch, driver_incomplete]
  vague: true
  meaning: CUDA could not start, although it found the driver (CUDA error 999 or 304)
  fix: >-
    Run `nvidia-modprobe -u -c 0` on the host, check that the workload has /dev/nvidia-uvm, and restart it. Then look
    for Xid errors in `dmesg`.
  source: torch 2.14.1, lib/libc10_cuda.so; inducer/pycuda 19bed90, src/cpp/cuda.hpp; libcudart.so.13 of CUDA 13.0.96

# Code for the GPU.

- name: ptx_too_new
  code: 222
  strings:
    - the provided PTX was compiled with an unsupported toolchain
    - cudaErrorUnsupportedPtxVersion
    - CUDA_ERROR_UNSUPPORTED_PTX_VERSION
  reasons: [ptx_too_new]
  meaning: its PTX is too new for the driver to compile (CUDA error 222)
  fix: Upgrade the driver, or install a build with compiled code for this GPU.
  source: *cuda

- name: no_kernel_image
  code: 209
  strings:
    - no kernel image is available for execution
    - cudaErrorNoKernelImageForDevice
    - CUDA_ERROR_NO_BINARY_FOR_GPU
  reasons: [no_kernel_image, gpu_unsupported_by_cuda]
  meaning: it has no code that runs on this GPU (CUDA error 209)
  fix: &build_for_gpu Install a build that has code for this GPU, or run it on another GPU.
  source: *cuda

- name: not_built_for_gpu
  strings:
    - has no device code compatible with CUDA arch
    - ggml was not compiled with any CUDA arch
    - "Mismatched GPU Architecture: The installed PaddlePaddle"
    - "RuntimeError: Unsupported GPU architecture"
    - This program was not compiled for SM
    - is not compatible with compile time compute cap
    - binary does not include support for the CUDA architecture
  reasons: [no_kernel_image, gpu_unsupported_by_cuda]
  meaning: it was not built for this GPU's architecture
  fix: *build_for_gpu
  source: >-
    logs in ggml-org/llama.cpp issues 5686 and 15589, and in PaddlePaddle/PaddleX issue 4473; xgboost 3.0.5,
    libxgboost.so; huggingface/text-embeddings-inference; GROMACS

- name: library_does_not_support_gpu
  strings:
    - _STATUS_ARCH_MISMATCH
    - CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH
    - Target GPU SM * is not supported by this TensorRT release
    - "Unsupported SM: 0x"
    - Unsupported SM.
  reasons: [gpu_unsupported_by_library, no_kernel_image, gpu_unsupported_by_cuda]
  vague: true
  meaning: one of NVIDIA's libraries, such as cuBLAS, cuDNN or TensorRT, does not support this GPU
  fix: Install a release of that library that supports this GPU's compute capability, or run it on another GPU.
  source: >-
    cublas_api.h, cusolver_common.h, cusparse.h and curand.h of CUDA 13.0; nvidia-cudnn-cu13 9.24.0.43, cudnn_graph.h;
    logs in NVIDIA/TensorRT issues 2332 and 2727, and in DDTRobot/tita_rl_sim2sim2real issue 7

- name: gpu_too_old_for_feature
  strings:
    - FlashAttention only supports Ampere GPUs or newer
    - Bfloat16 is only supported on GPUs with compute capability
    - Current CUDA Device does not support bfloat16
    - "is not supported for the current GPU. Minimum capability:"
    - SGLang only supports sm* and above
    - FlashInfer requires GPUs with sm* or higher
    - too old to be supported by the triton GPU compiler
    - --tf32 requires Ampere or a newer GPU
    - model_format=fp8 requires sm
    - compute type, but the target device or backend do not support efficient
    - requires .target sm_* or higher
  reasons: [no_kernel_image]
  vague: true
  meaning: it needs a feature that this GPU does not have, such as bfloat16, FP8 or FlashAttention
  fix: Run it on a newer GPU, or choose a data type and an attention backend that this GPU supports.
  source: >-
    Dao-AILab/flash-attention 0251105, csrc/flash_attn/flash_api.cpp; vllm-project/vllm 002db49,
    vllm/platforms/cuda.py; torch 2.14.1, amp/autocast_mode.py and _inductor/exc.py; sglang 0.5.5,
    model_loader/loader.py and model_executor/model_runner.py; flashinfer-python 0.7.8, jit/core.py; transformers
    5.27.1, training_args.py; lmdeploy 0.18.0, pytorch/check_env; ctranslate2 4.8.5, libctranslate2.so;
    ptxas of triton 3.8.0

- name: ptx_too_new_for_assembler
  strings: [Unsupported .version *; current version is]
  reasons: [ptx_too_new, nvjitlink_too_old]
  vague: true
  meaning: its PTX is newer than the driver, ptxas or nvJitLink that had to compile it
  fix: Upgrade the driver, and take its NVVM, NVRTC, nvJitLink and ptxas from one CUDA release.
  source: ptxas of triton 3.8.0; nvidia-nvjitlink 13.5.79, libnvJitLink.so.13

- name: compiler_does_not_know_gpu
  strings:
    - is not defined for option 'gpu-name'
    - PTX .version * does not support .target
    - "nvrtc: error: invalid value for --gpu-architecture"
    - Unsupported gpu architecture 'compute_
    - Unknown CUDA arch (*) or GPU not supported
    - No supported CUDA architectures found for major versions
    - NVJITLINK_ERROR_UNRECOGNIZED_ARCH
    - NVJITLINK_ERROR_UNSUPPORTED_ARCH
  reasons: [gpu_unsupported_by_cuda, no_kernel_image]
  vague: true
  meaning: it compiles GPU code at run time, and its compiler does not support this GPU
  fix: Install a build whose CUDA release supports this GPU, including its NVRTC, nvcc and ptxas.
  source: >-
    ptxas of triton 3.8.0; nvidia-cuda-nvrtc 13.0.88, libnvrtc.so.13; torch 2.14.1, utils/cpp_extension.py;
    flashinfer-python 0.7.8, compilation_context.py; nvidia-nvjitlink 13.5.79, nvJitLink.h; nvcc's log in
    ggml-org/llama.cpp issue 18430

- name: invalid_kernel_image
  code: 200
  strings: [device kernel image is invalid, cudaErrorInvalidKernelImage, CUDA_ERROR_INVALID_IMAGE]
  reasons: [triton_ptxas_too_new, fatbin_too_new, driver_below_floor, no_kernel_image]
  vague: true
  meaning: the driver could not load its GPU code (CUDA error 200)
  fix: >-
    Upgrade the driver, or install a build for an older CUDA. For Triton, point TRITON_PTXAS_PATH and
    TRITON_PTXAS_BLACKWELL_PATH at an older ptxas.
  source: *cuda

- name: ptx_compiler_missing
  code: 221
  strings: [PTX JIT compiler library not found, cudaErrorJitCompilerNotFound, CUDA_ERROR_JIT_COMPILER_NOT_FOUND]
  meaning: it could not load the driver's PTX compiler (CUDA error 221)
  fix: Put the driver's libnvidia-ptxjitcompiler beside its libcuda, and regenerate the CDI spec if it uses one.
  source: *cuda

- name: ptx_compiler_disabled
  code: 223
  strings: [PTX JIT compilation was disabled, cudaErrorJitCompilationDisabled, CUDA_ERROR_JIT_COMPILATION_DISABLED]
  meaning: it has only PTX for this GPU, and compiling PTX is turned off (CUDA error 223)
  fix: Unset CUDA_DISABLE_PTX_JIT, or install a build with compiled code for this GPU.
  source: *cuda

- name: ptx_did_not_compile
  code: 218
  strings: [a PTX JIT compilation failed, cudaErrorInvalidPtx, CUDA_ERROR_INVALID_PTX]
  reasons: [ptx_too_new, no_kernel_image]
  vague: true
  meaning: the driver could not compile its PTX (CUDA error 218)
  fix: Install a build with compiled code for this GPU, or upgrade the driver.
  source: *cuda

- name: kernel_not_found
  code: 98
  strings:
    - invalid device function
    - cudaErrorInvalidDeviceFunction
    - named symbol not found
    - cudaErrorSymbolNotFound
  reasons: [no_kernel_image, gpu_unsupported_by_cuda]
  vague: true
  meaning: one of its kernels is missing from the code that was loaded for this GPU (CUDA error 98 or 500)
  fix: Install builds that have code for this GPU, and that are all for the same CUDA release.
  source: *cuda

# Libraries. "not defined in file" is how an older glibc words an undefined symbol, as public logs of cuBLAS show.

- name: nvjitlink_too_old
  strings:
    - "undefined symbol: __nvJitLink"
    - "undefined symbol: nvJitLink"
    - not defined in file libnvJitLink
    - NVJITLINK_ERROR_OUTDATED_LIBRARY
  reasons: [nvjitlink_too_old]
  meaning: the nvJitLink that it loaded is older than its other CUDA libraries need
  fix: Upgrade nvidia-nvjitlink, or take the older toolkit off LD_LIBRARY_PATH.
  source: glibc 2.36, ld.so; nvidia-nvjitlink 13.5.79, libnvJitLink.so.13 and nvJitLink.h; NVIDIA/cccl pull 10083

- name: cuda_library_missing
  strings:
    - "libcudart*: cannot open shared object file"
    - "libcublas*: cannot open shared object file"
    - "libcudnn*: cannot open shared object file"
    - "libcudss*: cannot open shared object file"
    - "libcufft*: cannot open shared object file"
    - "libcufile*: cannot open shared object file"
    - "libcupti*: cannot open shared object file"
    - "libcurand*: cannot open shared object file"
    - "libcusolver*: cannot open shared object file"
    - "libcusparse*: cannot open shared object file"
    - "libcustatevec*: cannot open shared object file"
    - "libcutensor*: cannot open shared object file"
    - "libnccl.so*: cannot open shared object file"
    - "libnpp*: cannot open shared object file"
    - "libnvJitLink*: cannot open shared object file"
    - "libnvToolsExt*: cannot open shared object file"
    - "libnvcomp*: cannot open shared object file"
    - "libnvinfer*: cannot open shared object file"
    - "libnvjpeg*: cannot open shared object file"
    - "libnvonnxparser*: cannot open shared object file"
    - "libnvrtc*: cannot open shared object file"
    - "libnvshmem*: cannot open shared object file"
    - "libnvvm*: cannot open shared object file"
    - libcu*.so* not found in the system path
    - libnv*.so* not found in the system path
    - libcu* is not found or cannot be loaded
    - Unable to load any of {libcudnn
    - "nvrtc: error: failed to open libnvrtc-builtins"
    - Failure finding "libcu
    - Failure finding "libnv
    - dynamic library (libcu*) that Paddle depends on is not configured correctly
    - dynamic library (libnccl*) that Paddle depends on is not configured correctly
  reasons: [library_missing]
  meaning: it could not find one of the CUDA libraries that it needs
  fix: Install the library that its log names, or a build for the CUDA that is installed.
  source: >-
    glibc 2.36, ld.so, with the libraries of tables/packages.yml; torch 2.14.1, __init__.py; ctranslate2 4.8.5,
    libctranslate2.so; nvidia-cudnn-cu13 9.24.0.43, libcudnn_graph.so.9; nvidia-cuda-nvrtc 13.0.88, libnvrtc.so.13;
    cuda-pathfinder 1.10.2, search_platform.py; PaddlePaddle/Paddle 00d7883, phi/backends/dynload/dynamic_loader.cc

- name: cudnn_parts_differ
  strings:
    - CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH
    - "libcudnn*: undefined symbol"
    - not defined in file libcudnn
  reasons: [cudnn_mixed]
  meaning: it loaded parts of two versions of cuDNN
  fix: "Keep one cuDNN: remove the image's own, take it off LD_LIBRARY_PATH, or install a wheel of the same version."
  source: nvidia-cudnn-cu13 9.24.0.43, cudnn_graph.h; glibc 2.36, ld.so

- name: cudnn_wrong_version
  strings:
    - "cuDNN version incompatibility: PyTorch was compiled"
    - "Loaded runtime CuDNN library: * but source was compiled with"
    - CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDART
  reasons: [cudnn_mixed]
  vague: true
  meaning: the cuDNN that it loaded is not the one that its framework was built for
  fix: Install the cuDNN that the framework requires, and take any other off LD_LIBRARY_PATH.
  source: >-
    torch 2.14.1, backends/cudnn/__init__.py; openxla/xla 0007719, xla/stream_executor/cuda/cuda_dnn.cc;
    nvidia-cudnn-cu13 9.24.0.43, cudnn_graph.h

- name: cudnn_part_missing
  strings:
    - CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED
    - CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE
    - RUNTIME_PREREQUISITE_MISSING
    - Invalid handle. Cannot load symbol cu
  reasons: [library_missing, cudnn_mixed]
  vague: true
  meaning: cuDNN could not load one of its own parts, or a library that it needs
  fix: Put the directories with all of cuDNN, cuBLAS and NVRTC on LD_LIBRARY_PATH, and keep only one cuDNN.
  source: nvidia-cudnn-cu13 9.24.0.43, cudnn_graph.h and libcudnn.so.9

- name: cuda_symbol_missing
  strings: ["undefined symbol: cuda", "undefined symbol: __cuda", "undefined symbol: cublas", "undefined symbol: cudnn",
            "undefined symbol: cufft", "undefined symbol: cupti", "undefined symbol: cusolver",
            "undefined symbol: cusparse", "undefined symbol: nccl", "undefined symbol: nvrtc",
            "undefined symbol: nvshmem", "version `libcudart*' not found", "version `libcublas*' not found",
            not defined in file libcublas, not defined in file libcudart]
  reasons: [symbol_missing]
  meaning: it loaded a CUDA library, such as NCCL or cuBLAS, of another version than it was built for
  fix: >-
    Reinstall the framework with the nvidia-* wheels that it pins, and take any other CUDA toolkit or NCCL off
    LD_LIBRARY_PATH.
  source: glibc 2.36, ld.so; the prefixes are those of the libraries that torch 2.14.1 installs

- name: cuda_too_old_for_jax
  strings: [Outdated cu* installation found, Outdated CUDA installation found, Unable to load cu*. Is it installed?,
            Unable to use CUDA because of the following issues with CUDA components]
  reasons: [library_missing, no_gpu_access, libcuda_not_found]
  vague: true
  meaning: JAX found one of its CUDA libraries missing or too old
  fix: Install JAX with its CUDA wheels, and take any other CUDA toolkit off LD_LIBRARY_PATH.
  source: jax-ml/jax 00070f8, jax_plugins/cuda/__init__.py

- name: libdevice_missing
  strings: [libdevice not found at, Missing libdevice file]
  meaning: it compiles GPU code at run time, and could not find CUDA's libdevice
  fix: >-
    Install the CUDA package that has nvvm/libdevice. For TensorFlow or JAX, set
    XLA_FLAGS=--xla_gpu_cuda_data_dir to the directory above nvvm.
  source: logs in tensorflow/tensorflow issues 59013 and 60790; numba-cuda 0.30.4, cudadrv/nvvm.py

# Frameworks and their extensions.

- name: torch_without_cuda
  strings:
    - Torch not compiled with CUDA enabled
    - PyTorch is not linked with support for cuda
    - Cannot initialize CUDA without ATen_cuda library
    - Distributed package doesn't have NCCL built in
  reasons: [cpu_only_build]
  meaning: it asked for a GPU, and its torch was built without CUDA
  fix: Install a CUDA build of torch.
  source: torch 2.14.1, cuda/__init__.py, distributed/distributed_c10d.py and lib/libtorch_cpu.so

- name: package_without_cuda
  strings:
    - Cannot use GPU because you have installed CPU version PaddlePaddle
    - XGBoost is not compiled with CUDA support
    - CUDA Tree Learner was not enabled in this build
  reasons: [cpu_only_build]
  meaning: it asked for a GPU, and its framework was built without CUDA
  fix: Install a CUDA build of the framework.
  source: a log in PaddlePaddle/PARL issue 929; xgboost 3.0.5, libxgboost.so; lightgbm 4.7.0, lib_lightgbm.so

- name: torch_cuda_library_missing
  strings: ["libtorch_cuda*: cannot open shared object file", "libc10_cuda.so: cannot open shared object file"]
  reasons: [cpu_only_build, library_missing]
  vague: true
  meaning: an extension needs a CUDA library of torch that the installed torch does not have
  fix: Install a CUDA build of torch, of the release that the extension was built for.
  source: glibc 2.36, ld.so; the names are those in lib/ of torch 2.14.1

- name: extension_for_another_torch
  strings: ["undefined symbol: _Z*3c10", "undefined symbol: _ZN2at", "undefined symbol: _ZNK2at",
            "undefined symbol: _Z*5torch", "undefined symbol: _ZN6caffe2", "undefined symbol: aoti_torch_",
            "operator torchvision::nms does not exist", "Couldn't load custom C++ ops"]
  reasons: [symbol_missing, built_for_another_release, cpu_only_build, library_missing]
  vague: true
  meaning: a compiled extension was built for another release or build of torch
  fix: Install the extension's build for this exact torch and CUDA, or rebuild it against the installed torch.
  source: >-
    glibc 2.36, ld.so, with the namespaces that torch 2.14.1 exports; torchvision 0.29.1, extension.py and
    _meta_registrations.py

- name: extension_for_another_cuda
  strings:
    - Detected that PyTorch and * were compiled with different CUDA
    - The detected CUDA version (*) mismatches the version that was used to compile
  reasons: [built_for_another_release]
  meaning: torch and one of its extensions are for different CUDA releases
  fix: Install torch and its extensions from the same CUDA index, and compile extensions with that CUDA's nvcc.
  source: torchvision 0.29.1, extension.py; torchaudio 2.8.0, _extension/utils.py; torch 2.14.1, utils/cpp_extension.py

- name: extension_has_no_gpu_code
  strings:
    - xFormers wasn't build with CUDA support
    - not available in CPU-only version of bitsandbytes
    - Attempted to use bitsandbytes native library functionality
    - Failed to import CuPy
    - "'_OpNamespace' '_*C' object has no attribute"
    - flashinfer-* version (*) does not match
  reasons: [library_missing, cpu_only_build]
  vague: true
  meaning: a package such as vLLM, xformers, bitsandbytes or CuPy could not load its compiled GPU code
  fix: Reinstall the package that its log names, in the build for this CUDA and this torch.
  source: >-
    a log in facebookresearch/xformers issue 800; bitsandbytes 0.51.0, cextension.py; cupy-cuda12x 14.3.0,
    _environment.py; flashinfer-python 0.7.8, jit/env.py; a log in vllm-project/recipes issue 105

- name: engine_for_another_gpu
  strings: [The engine plan file is generated on an incompatible device]
  meaning: its TensorRT engine was built for another model of GPU
  fix: Rebuild the engine on this model of GPU, or run it on the model that it was built for.
  source: a log in NVIDIA/TensorRT issue 2176

- name: engine_for_another_tensorrt
  strings: [The engine plan file is not compatible with this version of TensorRT, Version tag does not match]
  meaning: its TensorRT engine was built with another release of TensorRT
  fix: Rebuild the engine with the TensorRT that runs it.
  source: logs in NVIDIA/TensorRT issues 574 and 2195, and in NVIDIA/TensorRT-LLM issue 660

# Tools that compile kernels at run time.

- name: c_compiler_missing
  strings: [Failed to find C compiler, Failed to find C++ compiler, No working C++ compiler found in torch]
  meaning: Triton or torch.compile needs a C compiler at run time, and found none
  fix: Install gcc, g++ and Python's headers in its image, or set CC to a compiler that is there.
  source: triton 3.8.0, runtime/build.py; torch 2.14.1, _inductor/exc.py

- name: libcuda_not_linkable
  strings: ["ld: cannot find -lcuda"]
  reasons: [libcuda_not_found, no_gpu_access]
  vague: true
  meaning: it compiles kernels at run time, and the linker could not find libcuda.so or libcudart.so
  fix: Add the toolkit's lib64 and lib64/stubs directories to LIBRARY_PATH, but not the stubs to LD_LIBRARY_PATH.
  source: vllm-project/vllm issue 16984

- name: triton_launcher_did_not_build
  strings: ["cuda_utils.c:*: fatal error:", "/cuda_utils.cpython-*.so', '-l"]
  vague: true
  meaning: Triton could not compile the C module with which it starts kernels
  fix: Install gcc, libc's headers and Python's headers (python3-dev) in its image.
  source: triton 3.8.0, backends/nvidia/driver.py, backends/nvidia/driver.c and runtime/build.py

- name: cuda_compiler_missing
  strings:
    - CUDA_HOME environment variable is not set
    - Could not find nvcc and default cuda_home
    - "No such file or directory: '*nvcc'"
    - "/nvcc: not found"
    - "RuntimeError: Cannot find ptxas"
    - Cannot find a working triton installation
    - libNVVM is not available
  meaning: it compiles GPU code at run time, and could not find a compiler such as nvcc, ptxas or Triton
  fix: Use an image that has the compiler, such as a CUDA `devel` image, or install the package's prebuilt kernels.
  source: >-
    torch 2.14.1, utils/cpp_extension.py and _inductor/exc.py; flashinfer-python 0.7.8, jit/cpp_ext.py; triton 3.8.0,
    knobs.py; numba-cuda 0.30.4, cudadrv/nvvm.py; Python's and dash's words for a missing program

# Video.

- name: driver_too_old_for_nvenc
  strings: [Driver does not support the required nvenc API version, The minimum required Nvidia driver for nvenc is]
  reasons: [driver_below_floor]
  meaning: the driver is too old for the NVENC interface that its ffmpeg was built with
  fix: Upgrade the driver, or use an ffmpeg that was built with older NVENC headers.
  source: ffmpeg 9.0.2, in imageio-ffmpeg 0.8.2

- name: video_library_missing
  strings:
    - Cannot load libnvidia-encode.so
    - Cannot load libnvcuvid.so
    - "libnvidia-encode.so*: cannot open shared object file"
    - "libnvcuvid.so*: cannot open shared object file"
  reasons: [no_gpu_access, gpu_not_injected]
  vague: true
  meaning: it could not load the driver's video libraries
  fix: >-
    Start it with a GPU, and with `video` in NVIDIA_DRIVER_CAPABILITIES. The host needs libnvidia-encode and
    libnvcuvid.
  source: ffmpeg 9.0.2, in imageio-ffmpeg 0.8.2; glibc 2.36, ld.so

- name: gpu_cannot_encode
  strings: ["] No capable devices found", "OpenEncodeSessionEx failed: unsupported device"]
  reasons: [device_unusable]
  vague: true
  meaning: ffmpeg found no GPU that can encode this video
  fix: Check that this model of GPU has an NVENC encoder for the codec and pixel format. The A100 and H100 have none.
  source: ffmpeg 9.0.2, in imageio-ffmpeg 0.8.2

# Errors that hide their cause. They come last, so that any row above explains them.

- name: nccl_cuda_error
  strings: [unhandled cuda error, ncclUnhandledCudaError]
  reasons: [driver_below_floor, no_kernel_image, ptx_too_new, library_known_defect, fabric_not_ready,
            device_unusable]
  vague: true
  meaning: a CUDA call failed inside NCCL
  fix: >-
    Run it with NCCL_DEBUG=WARN to see which call. Check that its NCCL supports this GPU, and is built for a CUDA that
    the driver supports.
  source: NVIDIA/nccl 2.30.7, src/init.cc; torch 2.14.1, lib/libtorch_cuda.so

- name: framework_found_no_gpu
  strings:
    - CUDA driver initialization failed, you might not have a CUDA gpu
    - Unexpected error from cudaGetDeviceCount()
    - Attempting to deserialize object on a CUDA device but torch.cuda.is_available() is False
    - ProcessGroupNCCL is only supported with GPUs, no GPUs found
    - Cannot access accelerator device when none is available
    - "RuntimeError: 0 active drivers"
    - No supported gpu backend found
    - "`CUDAAccelerator` can not run on your system"
    - Unable to initialize backend 'cuda'
    - Backend 'cuda' failed to initialize
    - "Unknown backend: 'gpu' requested"
    - Unknown backend cuda
    - Failed to infer device type
    - No accelerator (CUDA,
    - has kind KIND_GPU but no GPUs are available
    - Error at driver init
    - "Invalid device identifier: cuda:0"
    - "RuntimeError: Arch=*Arch.cuda"
    - Torch is not able to use GPU
    - Invalid CUDA 'device=0' requested
    - assert torch.cuda.is_available()
  reasons: [no_gpu_access, driver_below_floor, gpus_hidden, cpu_only_build, gpu_not_injected, libcuda_not_found,
            libcuda_wrong, library_missing, device_unusable, compat_unsupported_gpu, compat_unsupported_branch,
            compat_older_than_driver, driver_missing, driver_mismatch, driver_incomplete, fabric_not_ready, gpu_missing,
            mig_without_instance]
  vague: true
  meaning: it needs a GPU, and its framework found none that it can use
  fix: Check that it is given a GPU, then run `cudafloor smoke` in its environment to see why CUDA does not start.
  source: >-
    torch 2.14.1, lib/libc10_cuda.so, lib/libtorch_cuda.so, lib/libtorch_cpu.so and serialization.py; triton 3.8.0,
    runtime/driver.py; pytorch-lightning 2.6.6, accelerator_connector.py; jax 0.10.2, _src/xla_bridge.py;
    vllm-project/vllm pull request 14200; sglang 0.5.5, srt/utils/common.py; triton-inference-server/core 73aad7c,
    src/model_config_utils.cc; numba-cuda 0.30.4, cudadrv/driver.py; warp-lang 1.19.0, _src/context.py; taichi 1.7.4,
    lang/misc.py; AUTOMATIC1111/stable-diffusion-webui, modules/launch_utils.py; ultralytics, utils/torch_utils.py
