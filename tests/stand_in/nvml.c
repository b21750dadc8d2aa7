/* A stand-in libnvidia-ml.so.1, for real pynvml to load.
 *
 * It answers from $STAND_IN_HOST/nvml, which host.py writes:
 *   <nvmlInit's result, or -1 to hang> <driver> <CUDA> <newest fabric structure>
 *   <error> <bus id> <major> <minor> <brand> <persistence> <fabric state> <fabric status> <name>    one for each GPU
 * and from $STAND_IN_HOST/nvml-modes, where that exists:
 *   <MIG> <accounting> <licensed, or -1 for no vGPU> <recovery action> <process> <MPS client>    one for each GPU
 * Each nvmlInit adds its process id to $STAND_IN_HOST/nvml-calls.
 * Where $STAND_IN_OPENS_DEVICES is set, it needs /dev/nvidiactl and each GPU's device, as the real one does.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OK = 0, INVALID = 2, NOT_SUPPORTED = 3, NO_PERMISSION = 4, NOT_FOUND = 6, TOO_SMALL = 7, NOT_LOADED = 9, WRONG_VERSION = 25 };

typedef struct {
    int error, major, minor, brand, persistence, fabric_state, fabric_status;
    int mig, accounting, licensed, recovery, process, mps_client, is_slice;
    char bus_id[32], name[96];
} Gpu;

static Gpu gpus[16], slices[16];
static unsigned count;
static int cuda, fabric_version;
static char driver[32];

static FILE *host_file(const char *name, const char *mode) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("STAND_IN_HOST"), name);
    return fopen(path, mode);
}

static int open_device(const char *path) {
    if (!getenv("STAND_IN_OPENS_DEVICES") || open(path, O_RDWR | O_CLOEXEC) >= 0) return OK;
    return errno == EACCES || errno == EPERM ? NO_PERMISSION : NOT_LOADED;
}

int nvmlInitWithFlags(unsigned flags) {
    int result;
    FILE *file = host_file("nvml-calls", "a");
    if (file) {
        fprintf(file, "%d\n", getpid());
        fclose(file);
    }
    file = host_file("nvml", "r");
    if (!file || fscanf(file, "%d %31s %d %d", &result, driver, &cuda, &fabric_version) != 4) return NOT_LOADED;
    count = 0;
    for (Gpu *g = gpus; count < 16; g++, count++)
        if (fscanf(file, "%d %31s %d %d %d %d %d %d %95[^\n]", &g->error, g->bus_id, &g->major, &g->minor, &g->brand,
                   &g->persistence, &g->fabric_state, &g->fabric_status, g->name) != 9)
            break;
    fclose(file);
    file = host_file("nvml-modes", "r");
    for (Gpu *g = gpus; g < gpus + count; g++)
        if (!file || fscanf(file, "%d %d %d %d %d %d", &g->mig, &g->accounting, &g->licensed, &g->recovery,
                            &g->process, &g->mps_client) != 6)
            g->licensed = -1;
    while (result < 0) pause();
    return result ?: open_device("/dev/nvidiactl");
}

int nvmlShutdown(void) { return OK; }
const char *nvmlErrorString(int error) { return "stand-in error"; }
int nvmlSystemGetDriverVersion(char *out, unsigned size) { snprintf(out, size, "%s", driver); return OK; }
int nvmlSystemGetCudaDriverVersion_v2(int *out) { *out = cuda; return OK; }
int nvmlDeviceGetCount_v2(unsigned *out) { *out = count; return OK; }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Gpu **out) {
    char device[32];
    if (index >= count) return INVALID;
    *out = &gpus[index];
    snprintf(device, sizeof device, "/dev/nvidia%u", index);
    return gpus[index].error ?: open_device(device);
}

int nvmlDeviceGetName(Gpu *g, char *out, unsigned size) { snprintf(out, size, "%s", g->name); return OK; }
int nvmlDeviceGetMinorNumber(Gpu *g, unsigned *out) { *out = g - gpus; return OK; }
int nvmlDeviceGetBrand(Gpu *g, int *out) { *out = g->brand; return OK; }
int nvmlDeviceGetPersistenceMode(Gpu *g, int *out) { *out = g->persistence; return OK; }

int nvmlDeviceGetUUID(Gpu *g, char *out, unsigned size) {
    snprintf(out, size, "GPU-00000000-0000-0000-0000-0000000000%.2s", g->bus_id + 9);
    return OK;
}

int nvmlDeviceGetCudaComputeCapability(Gpu *g, int *major, int *minor) {
    *major = g->major;
    *minor = g->minor;
    return OK;
}

int nvmlDeviceGetPciInfo_v3(Gpu *g, struct { char legacy[16]; unsigned ids[5]; char bus_id[32]; } *out) {
    strcpy(out->bus_id, g->bus_id);
    return OK;
}

int nvmlDeviceGetGpuFabricInfoV(
    Gpu *g, struct { unsigned version; uint8_t uuid[16]; int status; unsigned clique; uint8_t state; } *out) {
    if (out->version >> 24 > fabric_version) return WRONG_VERSION;
    if (g->major < 9) return NOT_SUPPORTED;
    out->state = g->fabric_state;
    out->status = g->fabric_status;
    return OK;
}

int nvmlDeviceGetAccountingMode(Gpu *g, int *out) { *out = g->accounting; return OK; }
int nvmlDeviceGetMigMode(Gpu *g, int *now, int *pending) { *now = *pending = !!g->mig; return OK; }
int nvmlDeviceGetMaxMigDeviceCount(Gpu *g, unsigned *out) { *out = 7; return OK; }
int nvmlDeviceGetVirtualizationMode(Gpu *g, int *out) { *out = g->licensed < 0 ? 0 : 2; return OK; }

/* One slice, and not in the first place. With <MIG> 2 there is none, and with 3 we may not ask. */
int nvmlDeviceGetMigDeviceHandleByIndex(Gpu *g, unsigned index, Gpu **out) {
    *out = memcpy(&slices[g - gpus], g, sizeof *g);
    (*out)->is_slice = 1;
    return g->mig == 3 ? NO_PERMISSION : g->mig == 1 && index == 2 ? OK : NOT_FOUND;
}

int nvmlDeviceGetGridLicensableFeatures_v4(Gpu *g, struct { int supported, count, code, state; } *out) {
    *out = (typeof(*out)){1, 1, 4, g->licensed};
    return OK;
}

/* Before R570 the call succeeds, the field has an error of its own, and its value means nothing. */
int nvmlDeviceGetFieldValues(Gpu *g, int count, struct { unsigned id, scope; int64_t times[2]; int type, result, value; } *out) {
    out->result = atoi(driver) < 570 ? INVALID : OK;
    out->value = g->recovery;
    return OK;
}

static int list_process(Gpu *g, int pid, unsigned *count, unsigned *out) {
    if (g->mig && !g->is_slice) return NO_PERMISSION;
    *count = pid != 0;
    if (pid && !out) return TOO_SMALL;
    if (pid) *out = pid;
    return OK;
}

int nvmlDeviceGetComputeRunningProcesses_v3(Gpu *g, unsigned *n, unsigned *out) { return list_process(g, g->process, n, out); }
int nvmlDeviceGetMPSComputeRunningProcesses_v3(Gpu *g, unsigned *n, unsigned *out) { return list_process(g, g->mps_client, n, out); }
