#include "agent/core/sampling/timers.h"

#include "agent/core/agent.h"
#include "agent/core/stream/definitions.h"
#include "common/clock.h"
#include "common/glibc/libraries.h"
#include "common/glibc/threads.h"
#include "common/procfs/tasks.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each timer counts against RLIMIT_SIGPENDING, of which we take one part in so many. */
enum { SHARE = 4 };
enum { MIN_SWEEP = 16, THREAD_CPU_CLOCK = 6, NOTABLE_NS = 10 * 1000 * 1000 };

static PER_IMAGE struct map timers; /* by tid: the timer plus one */
static PER_IMAGE size_t sweep_at;
static PER_IMAGE bool has_complained, has_given_way;

static void complain(const char *problem)
{
    if (!has_complained)
        definitions_warn(true, 0, "some threads were not sampled: %s (%s)", problem,
                         glibc_error_text(errno));
    has_complained = true;
}

void timers_warn_of_late_threads(void)
{
    static PER_IMAGE _Atomic bool has_warned;
    if (!atomic_exchange(&has_warned, true))
        definitions_warn(
            false, 0,
            "the CPU time of threads that the program did not start with "
            "pthread_create or thrd_create is short: they are sampled only once found");
}

static clockid_t clock_of(pid_t tid)
{
    return (clockid_t)(~(unsigned)tid << 3 | THREAD_CPU_CLOCK);
}

static void delete_timer(uint64_t entry)
{
    if (entry)
        syscall(SYS_timer_delete, entry - 1);
}

static bool has_share_left(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_SIGPENDING, &limit);
    return !has_given_way && timers.count < limit.rlim_cur / SHARE;
}

static void complain_of_limit(void)
{
    errno = EAGAIN;
    complain("the rest of RLIMIT_SIGPENDING was left to the program");
}

/* By system call, since glibc's functions may allocate. */
static void add(pid_t tid, uint64_t period_ns)
{
    if (!has_share_left()) {
        complain_of_limit();
        return;
    }
    struct sigevent event = {.sigev_value.sival_int = SAMPLING_COOKIE,
                             .sigev_signo = SAMPLING_SIGNAL,
                             .sigev_notify = SIGEV_THREAD_ID,
                             ._sigev_un._tid = tid};
    int timer;
    if (syscall(SYS_timer_create, clock_of(tid), &event, &timer) < 0) {
        if (errno != EINVAL) /* the thread has just ended */
            complain("no timer could be made");
        return;
    }
    /* The first period is random, so that a thread shorter than one has its fair chance. */
    uint64_t first_ns = 1 + hash_u64(clock_now_ns()) % period_ns;
    struct itimerspec times = {clock_timespec(period_ns), clock_timespec(first_ns)};
    if (syscall(SYS_timer_settime, timer, 0, &times, NULL) < 0 ||
        !map_put(&timers, (uint64_t)tid, (uint64_t)timer + 1))
        delete_timer((uint64_t)timer + 1);
}

/* A timer outlives its thread, and counts against the program's limit of pending signals. */
static void sweep(void)
{
    pid_t pid = getpid();
    MAP_EACH (&timers, entry) {
        /* A removal may move another entry here. */
        while (entry->value && tgkill(pid, (pid_t)entry->key, 0) < 0 && errno == ESRCH)
            delete_timer(map_remove(&timers, entry->key));
    }
    sweep_at = 2 * timers.count + MIN_SWEEP;
}

void timers_add_own(uint64_t period_ns)
{
    if (timers.count >= sweep_at || (!has_complained && !has_share_left()))
        sweep();
    pid_t tid = gettid();
    delete_timer(map_remove(&timers, (uint64_t)tid));
    add(tid, period_ns);
}

struct search {
    uint64_t period_ns;
    bool is_first;
};

static void add_listed(void *context, pid_t tid)
{
    const struct search *search = context;
    if (map_get(&timers, (uint64_t)tid))
        return;
    add(tid, search->period_ns);
    /* One that is about to add itself has hardly run. */
    struct timespec used;
    if (!search->is_first && clock_gettime(clock_of(tid), &used) == 0 &&
        (used.tv_sec || used.tv_nsec > NOTABLE_NS))
        timers_warn_of_late_threads();
}

void timers_cover_all(uint64_t period_ns)
{
    bool is_first = !timers.count;
    sweep();
    if (!map_get(&timers, (uint64_t)gettid()))
        add(gettid(), period_ns);
    /* Counting mostly spares us taking a descriptor. */
    if (timers.count && tasks_count_own() == timers.count)
        return;
    if (tasks_each("/proc/self/task", add_listed, &(struct search){period_ns, is_first}) < 0 &&
        is_first && !glibc_is_single_threaded())
        complain("/proc/self/task cannot be read");
}

void timers_delete_all(void)
{
    MAP_EACH (&timers, entry)
        delete_timer(entry->value);
    map_deinit(&timers);
}

void timers_give_way(void)
{
    has_given_way = true;
    timers_delete_all();
    complain_of_limit();
}
