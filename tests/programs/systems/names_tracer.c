/*
 * Names its own tracer for Yama, as a crash reporter does, and loses 700 bytes. It then prints its
 * pid and waits for the end of its input. The argument is a pid, 0 for none, or -1 for any process.
 */
#include "../keep.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { LARGE_BYTES = 32 << 20 };

/* Makes it worth an image. */
void *kept;

SITE static void lose(void)
{
    for (int i = 0; i < 7; i++)
        keep(malloc(100));
}

int main(int argc, char **argv)
{
    if (argc != 2 || prctl(PR_SET_PTRACER, strtol(argv[1], NULL, 10)) < 0)
        return 2;
    lose();
    kept = memset(keep(malloc(LARGE_BYTES)), 1, LARGE_BYTES);
    printf("%d\n", getpid());
    fflush(stdout);
    while (getchar() != EOF)
        ;
    return 0;
}
