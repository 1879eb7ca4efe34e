/*
 * Names its own tracer for Yama, as a crash reporter does, and loses 700 bytes. It then prints its
 * pid and waits for the end of its input. The first argument is a pid, 0 for none, or -1 for any.
 * If the second is "busy", a thread keeps allocating. With "exec", it runs itself again after
 * naming the tracer, and is then busy.
 */
#include "../keep.h"

#include <pthread.h>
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

static void *churn(void *unused)
{
    while (usleep(10000) == 0)
        free(keep(malloc(1)));
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3 || (*argv[1] && prctl(PR_SET_PTRACER, strtol(argv[1], NULL, 10)) < 0))
        return 2;
    if (!strcmp(argv[2], "exec"))
        execl(argv[0], argv[0], "", "busy", NULL);
    lose();
    kept = memset(keep(malloc(LARGE_BYTES)), 1, LARGE_BYTES);
    pthread_t thread;
    if (!strcmp(argv[2], "busy") && pthread_create(&thread, NULL, churn, NULL) != 0)
        return 2;
    printf("%d\n", getpid());
    fflush(stdout);
    while (getchar() != EOF)
        ;
    return 0;
}
