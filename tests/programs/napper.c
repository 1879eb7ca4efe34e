/*
 * Works and sleeps by turns, in every way and with no retry, until its input ends. It then prints
 * how many sleeps were interrupted. With an argument it allocates too.
 */
#include "keep.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

enum { WORK_NS = 20000, NAP_NS = 30000, WAYS = 4 };

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static SITE void work(int allocates)
{
    for (long end = now_ns() + WORK_NS; now_ns() < end;) {
        if (allocates)
            free(keep(malloc(8)));
    }
}

static int nap(unsigned way)
{
    struct timespec length = {.tv_nsec = NAP_NS};
    sigset_t none;
    sigemptyset(&none);
    switch (way % WAYS) {
    case 0:
        return nanosleep(&length, NULL);
    case 1:
        return ppoll(NULL, 0, &length, NULL);
    case 2:
        return select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = NAP_NS / 1000});
    default:
        return sigtimedwait(&none, NULL, &length);
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    printf("%d\n", getpid());
    fflush(stdout);
    unsigned interrupted = 0;
    for (unsigned way = 0;; way++) {
        work(argc > 1);
        interrupted += nap(way) < 0 && errno == EINTR;
        int ready = poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0);
        interrupted += ready < 0;
        if (ready > 0)
            break;
    }
    printf("%u interrupted\n", interrupted);
    return 0;
}
