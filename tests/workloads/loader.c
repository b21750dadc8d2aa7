/* Stands where Python would: loads each library that it is given, with the real loader, and waits. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int count, char **names) {
    for (int i = 1; i < count; i++) {
        if (!dlopen(names[i], RTLD_LAZY)) {
            puts(dlerror());
            return 1;
        }
    }
    return pause();
}
