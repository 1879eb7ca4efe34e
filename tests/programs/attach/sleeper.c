/* Makes one blocking call, with no retry, and prints how it returned. SIGUSR1 or input ends it. */
#include "../keep.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { LARGE_BYTES = 64 << 20 };

static volatile sig_atomic_t handled;

static void handle(int number)
{
    (void)number;
    handled++;
}

/* Writes the seconds that were left to a file. */
static int sleep_for(long seconds)
{
    struct timespec left = {0};
    int result = nanosleep(&(struct timespec){.tv_sec = seconds}, &left);
    int error_number = errno;
    FILE *file = fopen("left", "w");
    fprintf(file, "%ld.%09ld", left.tv_sec, left.tv_nsec);
    fclose(file);
    errno = error_number;
    return result;
}

static long block(const char *call, long seconds)
{
    static char bytes[1 << 20];
    sigset_t set;
    sigemptyset(&set);
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    if (!strcmp(call, "read"))
        return read(STDIN_FILENO, bytes, 1);
    if (!strcmp(call, "write"))
        return write(STDOUT_FILENO, memset(bytes, '.', sizeof bytes), sizeof bytes);
    if (!strcmp(call, "poll"))
        return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, (int)seconds * 1000);
    if (!strcmp(call, "epoll_wait"))
        return epoll_wait(poller, &event, 1, (int)seconds * 1000);
    if (!strcmp(call, "nanosleep"))
        return sleep_for(seconds);
    sem_t never;
    sem_init(&never, 0, 0);
    if (!strcmp(call, "sem_timedwait"))
        return sem_timedwait(&never, &(struct timespec){.tv_sec = time(NULL) + seconds});
    sigset_t blocked = set;
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    return !strcmp(call, "sigsuspend") ? sigsuspend(&set) : sigwaitinfo(&blocked, NULL);
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
    /* With a third argument it has a large heap, of which a heapshot makes an image. */
    if (argc > 3)
        keep(memset(keep(malloc(LARGE_BYTES)), 1, LARGE_BYTES));
    printf("%d\n", getpid());
    fflush(stdout);
    long result = argc >= 3 ? block(argv[1], strtol(argv[2], NULL, 10)) : 0;
    printf("%ld %s %d\n", result,
           result >= 0      ? "ok"
           : errno == EINTR ? "EINTR"
                            : strerror(errno),
           handled);
}
