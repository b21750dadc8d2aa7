/* A stand-in libcuda.so.1: enough for NVIDIA's real libcudart to judge the driver's version,
 * and for `cudafloor smoke` to run its kernel, which is played by the CPU.
 *
 *   STAND_IN_CUDA   the driver's CUDA, as 12080
 *   STAND_IN_GPUS   how many there are (default 0)
 *   STAND_IN_FAULT  <function>:<error>, <function>:hang, <function>:crash, or cuLaunchKernel:wrong
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OK = 0, NO_DEVICE = 100, NOT_FOUND = 500 };

static int number(const char *name) { return getenv(name) ? atoi(getenv(name)) : 0; }

static const char *fault_of(const char *function) {
    const char *fault = getenv("STAND_IN_FAULT");
    size_t length = strlen(function);
    return fault && !strncmp(fault, function, length) && fault[length] == ':' ? fault + length + 1 : "";
}

static int outcome(const char *function) {
    const char *fault = fault_of(function);
    while (!strcmp(fault, "hang")) pause();
    if (!strcmp(fault, "crash")) abort();
    return atoi(fault);
}

int cuDriverGetVersion(int *out) { *out = number("STAND_IN_CUDA"); return OK; }
int cuInit(unsigned flags) { return outcome(__func__) ?: number("STAND_IN_GPUS") ? OK : NO_DEVICE; }
int cuGetExportTable(const void **table, const void *id) { return NOT_FOUND; }

int cuGetProcAddress(const char *name, void **out, int version, uint64_t flags);

int cuGetProcAddress_v2(const char *name, void **out, int version, uint64_t flags, int *status) {
    *out = !strcmp(name, "cuDriverGetVersion") ? (void *)cuDriverGetVersion
         : !strcmp(name, "cuInit")             ? (void *)cuInit
         : !strcmp(name, "cuGetExportTable")   ? (void *)cuGetExportTable
         : strcmp(name, "cuGetProcAddress")    ? NULL
         : version >= 12000                    ? (void *)cuGetProcAddress_v2
                                               : (void *)cuGetProcAddress;
    if (status) *status = !*out;
    return OK;
}

int cuGetProcAddress(const char *name, void **out, int version, uint64_t flags) {
    return cuGetProcAddress_v2(name, out, version, flags, NULL);
}

int cuGetErrorName(int error, const char **out) { *out = "CUDA_ERROR_STAND_IN"; return OK; }
int cuDeviceGetCount(int *out) { *out = number("STAND_IN_GPUS"); return OK; }
int cuDeviceGet(int *out, int ordinal) { *out = ordinal; return OK; }
int cuDeviceGetName(char *out, int size, int device) { snprintf(out, size, "Stand-in GPU"); return OK; }
int cuDevicePrimaryCtxRetain(void **out, int device) { *out = out; return outcome(__func__); }
int cuDevicePrimaryCtxRelease_v2(int device) { return OK; }
int cuCtxSetCurrent(void *context) { return OK; }
int cuCtxSynchronize(void) { return outcome(__func__); }

int cuModuleLoadData(void **out, const char *image) {
    FILE *copy = getenv("STAND_IN_PTX") ? fopen(getenv("STAND_IN_PTX"), "w") : NULL;
    if (copy) {
        fputs(image, copy);
        fclose(copy);
    }
    *out = strdup(image);
    return outcome(__func__);
}

int cuModuleGetFunction(void **out, char *module, const char *name) { return (*out = strstr(module, name)) ? OK : NOT_FOUND; }
int cuMemAlloc_v2(uint64_t *out, size_t size) { *out = (uint64_t)calloc(1, size); return outcome(__func__); }
int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t size) { memcpy(to, (void *)from, size); return OK; }

int cuLaunchKernel(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned threads, unsigned by, unsigned bz,
                   unsigned shared, void *stream, void **parameters, void **extra) {
    uint32_t *squares = *(uint32_t **)parameters[0];
    for (uint32_t i = 0; i < threads; i++) squares[i] = i * i + 1 + !strcmp(fault_of(__func__), "wrong");
    return outcome(__func__);
}
