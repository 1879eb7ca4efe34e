/*
 * Wall-clock mode. The agent's timers sample the time on the processor. The scheduler's figures
 * give the rest exactly, and it is put down to where each thread is next seen blocked.
 */
#include "common/clock.h"
#include "common/procfs/status.h"
#include "common/ptrace/unfinished_x86_64.h"
#include "daemon/inspect/blocked_stack.h"
#include "daemon/inspect/features.h"
#include "daemon/inspect/same_image.h"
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

/* A look at all threads runs on the pool, and comes back to the session as a message. */
struct wall {
    uint64_t started, finished; /* looks; one at a time */
    uint64_t next_ns;
    bool was_off; /* since the last look began */

    /* While a look is under way, the rest is its own. */
    struct work work;
    struct message message;
    struct session *session;
    pid_t pid;
    int64_t period_ns;
    uint64_t looked_ns, cost_ns;
    bool was_denied, was_in_doubt;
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
static bool read_stack(struct wall *wall, struct task task, struct watched *thread)
{
    struct task_stop stop;
    int rc = task_read_stop(task, &stop);
    if (rc > 0) {
        unfinished_look_through(task.tid, &stop);
        blocked_stack_read(&wall->code, task, &stop, &thread->stack);
    }
    if (rc == -EPERM || rc == -EACCES ||
        (rc > 0 && !daemon_lets_inspect(wall->session->uid, task.tid))) {
        /* The files of a thread that has ended are root's, and a main thread's stay. */
        if (!status_read_number(task.tid, "VmSize"))
            return false;
        thread->stack.depth = 0;
        wall->was_denied = true;
        return true;
    }
    struct task_schedule after;
    if (rc <= 0 || !task_read_schedule(task, &after) || after.turns != thread->schedule.turns)
        return false;
    wall->was_in_doubt |= thread->stack.is_in_doubt;
    return true;
}

static bool is_owed_a_sample(const struct wall *wall, const struct watched *thread)
{
    return 2 * thread->blocked_ns > wall->period_ns;
}

static void look_at(struct wall *wall, struct task task, uint64_t now_ns)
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
    if (is_owed_a_sample(wall, thread) && !thread->has_stack)
        thread->has_stack = read_stack(wall, task, thread);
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

static void look(struct work *work)
{
    struct wall *wall = CONTAINER_OF(work, struct wall, work);
    struct session *session = wall->session;
    uint64_t now_ns = clock_now_ns();
    struct array tids = {0};
    tasks_list_ids(wall->pid, &tids);
    ARRAY_EACH (&tids, const pid_t, tid)
        look_at(wall, (struct task){wall->pid, *tid}, now_ns);
    array_deinit(&tids);
    /* The list may have skipped a thread, which must not be met as a new one next time. */
    MAP_EACH (&wall->threads, entry) {
        if (entry->value && ((struct watched *)entry->value)->seen_ns != now_ns)
            look_at(wall, (struct task){wall->pid, (pid_t)entry->key}, now_ns);
    }
    forget_unseen(wall, now_ns);
    wall->cost_ns = clock_now_ns() - now_ns;
    session_send(session, &wall->message);
    session_release(session);
}

/* The rest is called with the session's lock. */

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

static void add_samples(struct wall *wall, struct watched *thread)
{
    struct session *session = wall->session;
    thread->id = thread->id ? thread->id : id_of(session->profile, thread->own_tid);
    struct event event = {.kind = EVENT_CPU_PREEMPTED, .field = {thread->id}};
    if (thread->queued_ns >= wall->period_ns)
        pay(session, event, &thread->queued_ns, wall->period_ns);
    event.kind = EVENT_CPU_BLOCKED;
    event.text = (const char *)thread->stack.frames;
    event.text_size = thread->stack.depth * sizeof *thread->stack.frames;
    if (is_owed_a_sample(wall, thread) && thread->has_stack)
        pay(session, event, &thread->blocked_ns, wall->period_ns);
}

static void add_findings(struct wall *wall)
{
    if (wall->was_denied)
        session_warn(wall->session, false,
                     "the stacks of blocked threads are not known, because the daemon may not "
                     "trace the program");
    if (wall->was_in_doubt)
        session_warn(wall->session, false,
                     "a thread was blocked below a function whose frame has no fixed size, as "
                     "with alloca; the callers shown for that function may be wrong");
    MAP_EACH (&wall->threads, entry) {
        if (entry->value)
            add_samples(wall, (struct watched *)entry->value);
    }
}

static void take_look(struct message *message)
{
    struct wall *wall = CONTAINER_OF(message, struct wall, message);
    if (same_image_runs(wall->session))
        add_findings(wall);
    wall->was_denied = wall->was_in_doubt = false;
    wall->next_ns = wall->looked_ns + MAX(wall->cost_ns * PAUSE_FACTOR, MIN_PAUSE_NS);
    wall->finished++;
    session_notify(wall->session);
}

/* 0 unless the session is in wall-clock mode. */
static uint64_t period_of(const struct session *session)
{
    const struct cpu *cpu = profile_part(session->profile, &cpu_part);
    return cpu->settings.wall && cpu->settings.period_ns <= NS_PER_S ? cpu->settings.period_ns : 0;
}

static bool is_on(const struct session *session)
{
    return atomic_load(&session->collector->lanes.control->mode) & CLASS_CPU;
}

/* False if there can be no look now. */
static bool prepare_look(struct session *session, struct wall *wall)
{
    if (wall->finished < wall->started || session->phase != SESSION_RUNNING ||
        !period_of(session) || !same_image_runs(session) || !is_on(session))
        return false;
    if (wall->was_off)
        forget_unseen(wall, 0);
    wall->was_off = false;
    wall->started++;
    wall->work = (struct work){look, .rank = RANK_JOB};
    wall->message.deliver = take_look;
    wall->session = session_retain(session);
    wall->pid = session->collector->pid;
    wall->period_ns = (int64_t)period_of(session);
    remote_code_follow(&wall->code, session->profile);
    return true;
}

static void tick(struct session *session, void *state, bool asked)
{
    struct wall *wall = state;
    wall->was_off |= !is_on(session);
    if (!asked && clock_now_ns() >= wall->next_ns && prepare_look(session, wall))
        workers_submit(session->daemon->workers, &wall->work);
}

static void await_looks(struct session *session, const struct wall *wall)
{
    for (uint64_t wanted = wall->started; wall->finished < wanted;)
        session_wait(session, NO_DEADLINE);
}

/* Brings in the time up to now, which takes a look that begins after the call. */
static void settle(struct session *session, void *state)
{
    struct wall *wall = state;
    await_looks(session, wall);
    if (!prepare_look(session, wall)) {
        await_looks(session, wall);
        return;
    }
    /* On this thread, which would only wait. The result is ahead of us in the session's queue. */
    session_unlock(session);
    look(&wall->work);
    session_lock(session);
}

/* Once the class is off, its events are dropped. */
static int command(struct session *session, void *state, const struct event *command,
                   struct error *error)
{
    (void)error;
    if (command->kind != EVENT_ENABLED || !(command->field[ENABLED_OFF] & CLASS_CPU) ||
        !period_of(session))
        return 0;
    session->source->catch_up(session);
    settle(session, state);
    return session->phase == SESSION_RUNNING ? 0 : -ESRCH;
}

static void deinit(struct session *session, void *state)
{
    (void)session;
    struct wall *wall = state;
    forget_unseen(wall, 0);
    map_deinit(&wall->threads);
    remote_code_deinit(&wall->code);
}

const struct feature wall_feature = {sizeof(struct wall), .tick = tick, .command = command,
                                     .settle = settle, .deinit = deinit};
