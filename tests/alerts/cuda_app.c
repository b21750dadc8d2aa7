/* Dies, as a framework does, where NVIDIA's runtime finds the driver too old; and otherwise stays. */
#include <stdio.h>
#include <unistd.h>

enum { INSUFFICIENT_DRIVER = 35 };

int cudaGetDeviceCount(int *count);

int main(void) {
    int count;
    if (cudaGetDeviceCount(&count) == INSUFFICIENT_DRIVER) {
        puts("CUDA error 35");
        return 1;
    }
    return pause();
}
