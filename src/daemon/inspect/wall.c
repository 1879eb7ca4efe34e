/*
 * Wall-clock mode. The agent's timers sample the time on the processor. The scheduler's figures
 * give the rest exactly, and it is put down to where each thread is next seen blocked.
 */
#include "common/clock.h"
#include "common/procfs/status.h"
#include "common/ptrace/unfinished_x86_64.h"
#include "daemon/inspect/blocked_stack.h"
#include "daemon/inspect/features.h"
#include "daemon/sources/collector.h"
#include "decode/profile/cpu.h"
#include "decode/profile/threads.h"

#include <stdlib.h>

#define MIN_PAUSE_NS (10 * NS_PER_MS)
/* With thousands of threads, look less often rather than take a whole processor. */
enum { PAUSE_FACTOR = 10 };

struct watched {
    uint64_t own_tid; /* as the process knows it, which differs in a container */
    uint64_t id;      /* 0 until the agent has defined it */
    uint64_t seen_ns;
    struct task_schedule schedule;
    int64_t blocked_ns, queued_ns; /* not yet sent */
    bool has_stack;
    struct blocked_stack stack;
};

struct wall {
    uint64_t looked_ns, next_ns;
    struct map threads; /* by tid: a struct watched * */
    struct remote_code code;
};

static struct watched *meet(struct wall *wall, struct task task, struct task_schedule schedule,
                            uint64_t now_ns)
{
    struct status status;
    struct watched *thread = calloc(1, sizeof *thread);
    if (!thread || !status_read(task.tid, &status) ||
        !map_put(&wall->threads, (uint64_t)task.tid, (uintptr_t)thread)) {
        free(thread);
        return NULL;
    }
    thread->own_tid = status_number(&status, "NSpid", 10);
    /* One that was not there last time began in between. */
    thread->seen_ns = wall->looked_ns ? wall->looked_ns + (now_ns - wall->looked_ns) / 2 : now_ns;
    thread->schedule = wall->looked_ns ? (struct task_schedule){0} : schedule;
    return thread;
}

/* False if the thread is running, or ran while its stack was read. */
static bool read_stack(struct session *session, struct wall *wall, struct task task,
                       struct watched *thread)
{
    struct task_stop stop;
    int rc = task_read_stop(task, &stop);
    if (rc > 0) {
        unfinished_look_through(task.tid, &stop);
        blocked_stack_read(&wall->code, session->profile, task, &stop, &thread->stack);
    }
    if (rc == -EPERM || rc == -EACCES || (rc > 0 && !daemon_lets_inspect(session->uid, task.tid))) {
        /* The files of a thread that has ended are root's, and a main thread's stay. */
        if (!status_read_number(task.tid, "VmSize"))
            return false;
        thread->stack.depth = 0;
        session_warn(session, false,
                     "the stacks of blocked threads are not known, because the daemon may not "
                     "trace the program");
        return true;
    }
    struct task_schedule after;
    if (rc <= 0 || !task_read_schedule(task, &after) || after.turns != thread->schedule.turns)
        return false;
    if (thread->stack.is_in_doubt)
        session_warn(session, false,
                     "a thread was blocked below a function whose frame has no fixed size, as "
                     "with alloca; the callers shown for that function may be wrong");
    return true;
}

static uint64_t id_of(const struct profile *profile, uint64_t own_tid)
{
    const struct array *rows = &profile->threads->rows;
    for (size_t id = rows->count; id-- > 1;) {
        if (ARRAY_AT(rows, struct thread_row, id)->tid == own_tid)
            return id;
    }
    return rows->count > THREADS_OTHERS ? THREADS_OTHERS : 0;
}

static void pay(struct session *session, struct event event, int64_t *owed_ns, int64_t period_ns)
{
    int64_t count = (*owed_ns + period_ns / 2) / period_ns;
    *owed_ns -= count * period_ns;
    event.field[CPU_OFF_COUNT] = (uint64_t)count;
    session_inject(session, event);
}

static void look_at(struct session *session, struct wall *wall, struct task task, uint64_t now_ns,
                    int64_t period_ns)
{
    struct task_schedule schedule;
    struct watched *thread = (struct watched *)map_get(&wall->threads, (uint64_t)task.tid);
    if (!task_read_schedule(task, &schedule) ||
        (!thread && !(thread = meet(wall, task, schedule, now_ns))))
        return;
    /* The figures fall only if the id has passed to a new thread, which is met next time. */
    if (schedule.turns < thread->schedule.turns)
        return;
    uint64_t queue_ns = schedule.queue_ns - thread->schedule.queue_ns;
    uint64_t run_ns = schedule.run_ns - thread->schedule.run_ns;
    thread->blocked_ns += (int64_t)(now_ns - thread->seen_ns - run_ns - queue_ns);
    thread->queued_ns += (int64_t)queue_ns;
    thread->has_stack &= schedule.turns == thread->schedule.turns;
    thread->schedule = schedule;
    thread->seen_ns = now_ns;

    thread->id = thread->id ? thread->id : id_of(session->profile, thread->own_tid);
    struct event event = {.kind = EVENT_CPU_PREEMPTED, .field = {thread->id}};
    if (thread->queued_ns >= period_ns)
        pay(session, event, &thread->queued_ns, period_ns);
    if (2 * thread->blocked_ns <= period_ns)
        return;
    thread->has_stack = thread->has_stack || read_stack(session, wall, task, thread);
    event.kind = EVENT_CPU_BLOCKED;
    event.text = (const char *)thread->stack.frames;
    event.text_size = thread->stack.depth * sizeof *thread->stack.frames;
    if (thread->has_stack)
        pay(session, event, &thread->blocked_ns, period_ns);
}

static void forget_unseen(struct wall *wall, uint64_t now_ns)
{
    MAP_EACH (&wall->threads, entry) {
        /* A removal may move another entry here. */
        while (entry->value && ((struct watched *)entry->value)->seen_ns != now_ns)
            free((void *)map_remove(&wall->threads, entry->key));
    }
    wall->looked_ns = now_ns;
}

static void tick(struct session *session, void *state, bool asked)
{
    struct wall *wall = state;
    const struct collector *collector = session->collector;
    const struct shared_control *control = collector->lanes.control;
    const struct cpu *cpu = profile_part(session->profile, &cpu_part);
    uint64_t period_ns = cpu->settings.period_ns;
    if (!cpu->settings.wall || period_ns - 1 >= NS_PER_S)
        return;
    if (!(atomic_load(&control->mode) & CLASS_CPU)) {
        forget_unseen(wall, 0);
        return;
    }
    uint64_t now_ns = clock_now_ns();
    if ((!asked && now_ns < wall->next_ns) || collector->replaced ||
        atomic_load(&control->execs_pending) || io_readable(collector->pidfd, 0))
        return;
    struct array tids = {0};
    tasks_list_ids(collector->pid, &tids);
    ARRAY_EACH (&tids, const pid_t, tid)
        look_at(session, wall, (struct task){collector->pid, *tid}, now_ns, (int64_t)period_ns);
    array_deinit(&tids);
    /* The list may have skipped a thread, which must not be met as a new one next time. */
    MAP_EACH (&wall->threads, entry) {
        if (entry->value && ((struct watched *)entry->value)->seen_ns != now_ns)
            look_at(session, wall, (struct task){collector->pid, (pid_t)entry->key}, now_ns,
                    (int64_t)period_ns);
    }
    forget_unseen(wall, now_ns);
    uint64_t pause_ns = (clock_now_ns() - now_ns) * PAUSE_FACTOR;
    wall->next_ns = now_ns + MAX(pause_ns, MIN_PAUSE_NS);
}

static void deinit(struct session *session, void *state)
{
    (void)session;
    struct wall *wall = state;
    forget_unseen(wall, 0);
    map_deinit(&wall->threads);
    remote_code_deinit(&wall->code);
}

const struct feature wall_feature = {sizeof(struct wall), .tick = tick, .deinit = deinit};
