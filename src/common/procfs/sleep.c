#include "common/procfs/sleep.h"

#include "common/clock.h"
#include "common/procfs/stat.h"
#include "common/procfs/tasks.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How long the difference between two clocks is taken to hold. */
#define FRESH_NS (20 * NS_PER_MS)

/* NTP makes the monotonic clock run slower than the scheduler's by up to half of one such part. */
enum { DRIFT_PARTS = 1000, CACHED_CLOCKS = 64 };

/* The scheduler's clock of one processor, and the monotonic clock just after it. */
struct reading {
    uint64_t processor, scheduler_ns, monotonic_ns;
};

static char *value_of(const char *text, const char *label)
{
    const char *line = strstr(text, label);
    char *colon = line ? strchr(line, ':') : NULL;
    return colon ? colon + 1 : NULL;
}

/* On the scheduler's clock. */
static struct sleep read_sched(pid_t tid)
{
    char text[4096];
    if (task_read((struct task){tid, tid}, "sched", text, sizeof text) <= 0)
        return (struct sleep){0};
    char *time = value_of(text, "\nse.exec_start ");
    const char *number = value_of(text, "\nnr_voluntary_switches ");
    if (!time || !number)
        return (struct sleep){0};
    uint64_t ms = strtoull(time, &time, 10);
    return (struct sleep){ms * NS_PER_MS + (*time ? strtoull(time + 1, NULL, 10) : 0),
                          strtoull(number, NULL, 10)};
}

static struct reading read_clocks(uint64_t processor)
{
    struct reading reading = {.processor = processor};
    cpu_set_t before;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(processor, &only);
    if (sched_getaffinity(0, sizeof before, &before) < 0 ||
        sched_setaffinity(0, sizeof only, &only) < 0)
        return reading;
    /* Asking for our CPU time brings the scheduler's note up to date. Again if we were preempted.
     */
    for (int tries = 0; tries < 3; tries++) {
        uint64_t start_ns = clock_now_ns();
        clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        reading.scheduler_ns = read_sched(gettid()).start_ns;
        reading.monotonic_ns = clock_now_ns();
        if (reading.monotonic_ns - start_ns < NS_PER_MS)
            break;
    }
    sched_setaffinity(0, sizeof before, &before);
    return reading;
}

struct sleep sleep_read(pid_t tid)
{
    static __thread struct reading cache[CACHED_CLOCKS];
    struct sleep sleep = read_sched(tid);
    if (!sleep.start_ns)
        return sleep;
    uint64_t processor = stat_read_field(tid, STAT_PROCESSOR);
    struct reading *clocks = &cache[processor % CACHED_CLOCKS];
    if (clocks->processor != processor || clocks->scheduler_ns < sleep.start_ns ||
        clock_now_ns() - clocks->monotonic_ns > FRESH_NS)
        *clocks = read_clocks(processor);
    uint64_t slept_ns = clocks->scheduler_ns - sleep.start_ns;
    /* A thread that has woken meanwhile may have moved to a processor with another clock. */
    bool is_known = clocks->scheduler_ns >= sleep.start_ns && slept_ns < clocks->monotonic_ns &&
                    read_sched(tid).start_ns == sleep.start_ns;
    sleep.start_ns = is_known ? clocks->monotonic_ns - slept_ns + slept_ns / DRIFT_PARTS : 0;
    return sleep;
}

uint64_t sleep_read_number(pid_t tid)
{
    return read_sched(tid).number;
}
