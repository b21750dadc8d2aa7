# Strings that show whether an error in a log is the one that ended the program. They only ever select lines: what
# counts as a GPU error is in error_signatures.yml. `*` is up to 80 characters other than whitespace.

# Lines that are skipped, although they are not marked as warnings.
harmless:
  - NCCL INFO # it also prints hundreds of these while a job shuts down
  # TensorFlow and XLA, which continue on the CPU.
  - Could not load dynamic library
  - failed call to cuInit
  # ONNX Runtime, llama.cpp and Ollama try each backend.
  - TryGetProviderInfo_
  - "ggml_cuda_init: failed to initialize"
  - ggml_backend_load
  - "load_backend:"
  # The banner of NVIDIA's images.
  - "(error *) ]]"
  - cuInit()=
  # Optional extensions of vLLM, torchvision and torchao.
  - Failed to import from vllm.
  - Failed to load image Python extension
  - Skipping import of cpp extensions
  - Failed to load *torchao/_C
  # bitsandbytes prints each library that it tries.
  - "CUDA SETUP:"

# Lines that introduce the traceback of an exception that was caught.
harmless_tracebacks:
  - "Jax plugin configuration error: Exception when"
  - "Jax plugin configuration error: Plugin module * could not be loaded"
  - Error getting driver and runtime versions # cuDF
  - bitsandbytes library load error
  - Could not load bitsandbytes native library

# Lines that show that the program has survived every error before them.
recovered:
  - Falling back to cpu
  - falling back to CPU
  - Falling back to [ # ONNX Runtime's list of providers
  - "Warp * initialized:"
  - Application startup complete
  - Running on local URL
  - Started HTTPService
  - To see the GUI go to # ComfyUI
  - "sing * instead" # as in "Using SDPA instead"

# Lines of ordinary work, besides those at the level INFO.
work: ["it/s", "s/it", "/step", "loss=", "loss:", "'loss'", '" 200 ']

# Lines after which the next Python exception is not a new failure.
chained:
  - During handling of the above exception
  - The above exception was the direct cause
  - Exception ignored
  - Error in atexit
  # TensorRT logs its error and returns None.
  - assert *engine
  - assert *cuda.is_available()

# Exceptions that only report, or follow from, an earlier error. Any other shows that the program survived that error.
consequences:
  # A child process or a worker failed.
  - CalledProcessError
  - ChildFailedError
  - ProcessExitedException
  - BrokenProcessPool
  - ActorDiedError
  - RayActorError
  - TrainingFailedError
  - HaltServer
  - EngineDeadError
  - EngineGenerateError
  - Engine core init
  - Engine process failed
  - EngineCore encountered
  - WorkerProc init
  - failed to be inspected
  - See root cause above
  - rocess * terminated
  - died unexpectedly
  - Error building extension
  # A peer went away, or the rest of the job was stopped.
  - EOFError
  - BrokenPipeError
  - ConnectionResetError
  - CancelledError
  - SignalException
  - KeyboardInterrupt
  - DistBackendError
  - DistNetworkError
  - DistStoreError
  - by peer
  # A library logged the cause, and its caller raised this.
  - NCCL error
  - cuDNN error
  - DNN library
  - Graph execution error
  - factory function returned nullptr
  - "'NoneType' object has no attribute 'create_execution_context'"
  - "'NoneType' object has no attribute 'num_"
  - to deserialize
  - to load*engine
  - to build*engine

# A lack of memory, or a bug in the program. Such a line overrules the errors before it, and every vague error.
other_causes:
  - out of memory
  - Out of memory
  - OutOfMemory
  - OUT_OF_MEMORY
  - OOM when allocating
  - RESOURCE_EXHAUSTED
  - cudaErrorMemoryAllocation
  - cudaMalloc failed
  - _ALLOC_FAILED
  - _ALLOCATION_FAILED
  - Failed to CUDA calloc
  - Failed to CUDA host alloc
  - Cannot allocate memory
  - std::bad_alloc
  - device-side assert triggered
  - illegal memory access
  - CUDA_ERROR_ILLEGAL_ADDRESS
  - misaligned address
  - invalid device ordinal
  - Cannot re-initialize CUDA in forked subprocess
  - Duplicate GPU detected
  - CUDA_ERROR_NOT_INITIALIZED # after a fork
  - stream is capturing

# Errors of a program's arguments, files and network. The program survived every error before such a line.
own_errors:
  - ": error: the following arguments" # argparse
  - ": error: unrecognized arguments"
  - ": error: argument "
  - "Error: Missing option" # click
  - "Error: Missing argument"
  - "Error: No such option"
  - "Error: Invalid value"
  - "panic: " # Go
  - ddress already in use
  - EADDRINUSE
  - ECONNREFUSED
  - "connect: connection refused"
  - Name or service not known
  - No space left on device
  - Ran out of input # pickle
  - ": No such file or directory"
  - ": command not found"
