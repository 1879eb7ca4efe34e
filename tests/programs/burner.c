/* Spends CPU time in known places. The argument names the way. The file `burned` gets how much. */
#include "agent/api/tapline.h"
#include "keep.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))

static void fail(const char *what, int line)
{
    fprintf(stderr, "line %d: %s (%s)\n", line, what, strerror(errno));
    exit(1);
}

/* Not the CPU clock: on a busy machine, reading that has a thread preempted between all ticks. */
static long cpu_us(void)
{
    char text[64] = "";
    int fd = open("/proc/thread-self/schedstat", O_RDONLY);
    CHECK(read(fd, text, sizeof text - 1) > 0);
    close(fd);
    return strtol(text, NULL, 10) / 1000;
}

/* Runs the statement for so many milliseconds of the thread's CPU time. */
#define FOR_MS(ms, statement)                                                                      \
    for (long end = cpu_us() + (ms)*1000L; cpu_us() < end;)                                        \
        for (int turn = 0; turn < 100000; turn++)                                                  \
    statement

/* A virtual machine's pause counts as CPU time, so a function may use more than it meant to. */
static void note_use(const char *function, long us)
{
    char line[64];
    int length = snprintf(line, sizeof line, "%s %ld\n", function, us);
    int fd = open("burned", O_WRONLY | O_CREAT | O_APPEND, 0600);
    CHECK(write(fd, line, (size_t)length) == length);
    close(fd);
}

#define BURNER(name)                                                                               \
    static SITE void name(int ms)                                                                  \
    {                                                                                              \
        long start = cpu_us();                                                                     \
        FOR_MS(ms, keep(NULL));                                                                    \
        note_use(#name, cpu_us() - start);                                                         \
    }

BURNER(sixty)
BURNER(thirty)
BURNER(ten)
BURNER(burn)

static void split(void)
{
    sixty(600);
    thirty(300);
    ten(100);
}

static SITE void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        burn(100);
}

static SITE void recursion(void)
{
    recurse(20);
    recurse(300);
}

static SITE void realigned(int size)
{
    _Alignas(64) char fixed[64];
    keep(fixed);
    keep(__builtin_alloca((size_t)size));
}

static SITE void in_handler(int number)
{
    (void)number;
    burn(50);
}

/* Mostly prologues, PLT stubs, the vDSO, the allocator and a signal's frame. */
static SITE void awkward(void)
{
    struct timespec now;
    /* Only from here to the end: the C runtime's first and last code has no unwind data. */
    tapline_enable("alloc,cpu");
    FOR_MS(150, realigned(16));
    FOR_MS(150, keep((void *)strlen(keep(""))));
    FOR_MS(50, clock_gettime(CLOCK_MONOTONIC, &now));
    FOR_MS(150, free(keep(malloc(16))));
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler}, NULL);
    raise(SIGUSR1);
    tapline_disable("cpu");
}

static void *masked_worker(void *name)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_setname_np(pthread_self(), name);
    burn(200);
    return NULL;
}

static void two_threads(void)
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, masked_worker, "left");
    pthread_create(&threads[1], NULL, masked_worker, "right");
    /* glibc does this with the signal that the samples use. */
    CHECK(setuid(getuid()) == 0);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

static volatile sig_atomic_t own_ticks;

static void count_tick(int number)
{
    (void)number;
    own_ticks++;
}

static void *await_any_signal(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    burn(50);
    CHECK(sigwaitinfo(&all, NULL) == SIGUSR2);
    return unused;
}

static void own_signals(void)
{
    sigset_t all;
    sigset_t old;
    sigfillset(&all);
    for (int number = 1; number <= SIGRTMAX; number++)
        signal(number, SIG_DFL);
    pthread_t thread;
    pthread_sigmask(SIG_BLOCK, &all, &old);
    pthread_create(&thread, NULL, await_any_signal, NULL);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    for (int i = 0; i < 50; i++) {
        burn(1);
        CHECK(poll(NULL, 0, i % 2) == 0);
    }
    pthread_kill(thread, SIGUSR2);
    pthread_join(thread, NULL);

    signal(SIGPROF, count_tick);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, 50000}}, NULL);
    burn(150);
    CHECK(own_ticks == 1);
}

static void forks(void)
{
    if (fork() == 0) {
        thirty(100);
        execl("/proc/self/exe", "burner", "brief", NULL);
    }
    int status;
    CHECK(wait(&status) > 0 && status == 0);
}

static void brief(void)
{
    ten(100);
}

static void on_timer(union sigval unused)
{
    (void)unused;
}

static void libc_thread(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &(timer_t){0}) == 0);
    burn(100);
}

static void by_itself(void)
{
    ten(50);
    tapline_enable("cpu");
    sixty(100);
    tapline_disable("cpu");
    thirty(50);
}

static void *return_at_once(void *unused)
{
    return unused;
}

/* Answers each line of input after a burst, until there is no more. */
static int serve(void *polls)
{
    do {
        burn(100);
        puts("done");
        fflush(stdout);
        CHECK(!polls || poll(&(struct pollfd){0, POLLIN, 0}, 1, -1) == 1);
    } while (read(0, &(char){0}, 1) == 1);
    return 0;
}

static void on_request(void)
{
    thrd_t thread;
    thrd_create(&thread, serve, NULL);
    thrd_join(thread, NULL);
}

static int burn_briefly(void *unused)
{
    (void)unused;
    burn(100);
    return -7;
}

static void c11_thread(void)
{
    thrd_t thread;
    int result;
    CHECK(thrd_create(&thread, burn_briefly, NULL) == thrd_success);
    CHECK(thrd_join(thread, &result) == thrd_success && result == -7);
}

static void on_poll(void)
{
    serve("");
}

static void short_threads(void)
{
    for (int i = 0; i < 500; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, return_at_once, NULL);
        pthread_join(thread, NULL);
    }
    serve(NULL);
}

static SITE void nap(void)
{
    char unused[200];
    keep(unused);
    CHECK(poll(&(struct pollfd){0, POLLIN, 0}, 1, -1) == 1);
}

static SITE void *napper(void *unused)
{
    pthread_setname_np(pthread_self(), "napper");
    nap();
    return unused;
}

static SITE void sleepy(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, napper, NULL);
    burn(100);
    puts("done");
    fflush(stdout);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"split", split},           {"recursion", recursion},
                {"awkward", awkward},       {"threads", two_threads},
                {"signals", own_signals},   {"forks", forks},
                {"brief", brief},           {"on_request", on_request},
                {"on_poll", on_poll},       {"short_threads", short_threads},
                {"sleepy", sleepy},         {"by_itself", by_itself},
                {"c11_thread", c11_thread}, {"libc_thread", libc_thread}};
    for (size_t i = 0; argc == 2 && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(argv[1], ways[i].name) == 0) {
            ways[i].run();
            return 0;
        }
    }
    return 2;
}
