/* A GPU job that ends when and how a test says: `cuda-job FILE [STAGE]`.
 *
 * It opens the GPU, starts NVIDIA's runtime, and carries on whatever that answers, as a program that falls back to
 * the CPU does. Every two seconds it looks for FILE, and exits with the status and words in it.
 * With a STAGE it leaves the traces that a real driver does: `init`, `context`, or `idle` to touch no device.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { NO_GPU = 99 };

int cudaGetDeviceCount(int *count);

static void *named_thread(void *name) {
    prctl(PR_SET_NAME, name);
    for (;;) pause();
}

static void leave_traces(char *thread_name, const char *device) {
    pthread_t thread;
    pthread_create(&thread, NULL, named_thread, thread_name);
    mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(device, O_RDWR), 0);
}

int main(int count, char **arguments) {
    int gpus, status;
    char last_words[200];
    const char *stage = count > 2 ? arguments[2] : "";
    if (strcmp(stage, "idle") && open("/dev/nvidia0", O_RDWR) < 0) {
        perror("/dev/nvidia0");
        return NO_GPU;
    }
    printf("cudaGetDeviceCount returned %d\n", cudaGetDeviceCount(&gpus));
    fflush(stdout);
    if (!strcmp(stage, "init") || !strcmp(stage, "context")) leave_traces("cuda00001400006", "/dev/nvidiactl");
    if (!strcmp(stage, "context")) leave_traces("cuda-EvtHandlr", "/dev/nvidia-uvm");
    for (;;) {
        sleep(2);
        FILE *file = fopen(arguments[1], "r");
        if (!file) continue;
        if (fscanf(file, "%d", &status) == 1) {
            if (fgets(last_words, sizeof last_words, file)) fputs(last_words, stderr);
            return status;
        }
        fclose(file);
    }
}
