/* Replaces getenv in the stand-in libraries: on a node, what was loaded at boot decides, whoever asks. */
#include <stdio.h>

char *setting_from_file(const char *name) {
    static char value[256];
    snprintf(value, sizeof value, "/run/stand-in/%s", name);
    FILE *file = fopen(value, "r");
    if (!file) return NULL;
    int found = fscanf(file, "%255s", value);
    fclose(file);
    return found == 1 ? value : NULL;
}
