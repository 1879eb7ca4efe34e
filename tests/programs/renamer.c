/* renamer COUNT: gives its thread a new name after each of so many allocations. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static void *volatile block;

int main(int argc, char **argv)
{
    int count = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
    for (int i = 1; i <= count; i++) {
        char name[16];
        snprintf(name, sizeof name, "req-%d", i);
        pthread_setname_np(pthread_self(), name);
        free(block = malloc(9));
    }
    return 0;
}
