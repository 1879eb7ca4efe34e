#include "agent/core/sampling/sampling.h"

#include "agent/core/glibc_checks.h"
#include "agent/core/sampling/timers.h"
#include "agent/core/session.h"
#include "agent/core/signal_x86_64.h"
#include "agent/core/stream/definitions.h"
#include "agent/core/threads/side_stack.h"
#include "agent/core/threads/thread_pool.h"
#include "common/clock.h"

#define LOCK_PATIENCE_NS (20 * NS_PER_MS)
#define SEARCH_PERIOD_NS NS_PER_S

static sampling_walker *walk_context;
static signal_handler *_Atomic glibc_handler;

/* Under the definitions lock. A thread's own lane may be in use when it is sampled. */
static PER_IMAGE struct lane lane;
static PER_IMAGE uint64_t next_search_ns;
static PER_IMAGE bool is_running;

/* Periods for which no sample could be taken. The thread's next one stands for them too. */
static THREAD_LOCAL uint32_t periods_owed;

static uint64_t period_ns(void)
{
    uint64_t hz = agent_settings.cpu_hz;
    return NS_PER_S / (hz - 1 < SAMPLING_MAX_HZ ? hz : SAMPLING_DEFAULT_HZ);
}

void sampling_obey(void)
{
    if (!walk_context)
        return;
    definitions_lock();
    bool is_wanted = session_is_open() && atomic_load(&agent_control->mode) & CLASS_CPU;
    if (is_wanted && (!is_running || clock_now_ns() >= next_search_ns)) {
        timers_cover_all(period_ns());
        next_search_ns = clock_now_ns() + SEARCH_PERIOD_NS;
    } else if (!is_wanted) {
        timers_delete_all();
    }
    if (is_wanted != is_running)
        atomic_store(&agent_control->sampling.state, is_wanted ? SAMPLING_RUNNING : SAMPLING_READY);
    is_running = is_wanted;
    definitions_unlock();
}

void sampling_add_own_thread(void)
{
    definitions_lock();
    if (is_running)
        timers_add_own(period_ns());
    definitions_unlock();
}

struct interruption {
    const ucontext_t *context;
    bool was_outside;
};

void sampling_put(uint32_t thread, uint32_t stack, uint32_t periods)
{
    struct event event = {.kind = EVENT_CPU_SAMPLE, .thread = thread, .field = {stack, periods}};
    event.time = shared_tick(agent_control, atomic_load(&agent_control->mode));
    event.time = MAX(event.time, lane.codec.time);
    if (!(lane.shared || lane_open(&lane, false)))
        atomic_fetch_add(&agent_control->missed_events, 1);
    else if (!lane_write(&lane, &event))
        atomic_fetch_add(&agent_control->lost_events, 1);
}

static void serve(void *argument)
{
    const struct interruption *interruption = argument;
    sampling_obey();
    if (!is_running)
        periods_owed = 0;
    if (periods_owed && interruption->was_outside) {
        if (thread_slot.thread->id) {
            thread_pool_refresh_name(thread_slot.thread);
        } else {
            thread_leave();
            if (!thread_enter(0))
                thread_set_state(THREAD_DELEGATING);
        }
    }
    uint32_t thread = thread_slot.thread->id;
    if (!periods_owed || !thread)
        return;
    uint32_t stack = walk_context(stacks_shared(), interruption->context, thread, periods_owed);
    if (stack != SAMPLING_PUT_OFF)
        sampling_put(thread, stack, periods_owed);
    periods_owed = 0;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    bool is_timer = info->si_code == SI_TIMER;
    if ((!is_timer && info->si_code != SI_QUEUE) || info->si_int != SAMPLING_COOKIE) {
        signal_handler *other = atomic_load(&glibc_handler);
        if (other)
            other(number, info, context);
        return;
    }
    /* The kernel looks at timers once a tick, which may be several periods. */
    if (is_timer)
        periods_owed += 1 + (uint32_t)info->si_overrun;
    signal_undo_interruption(context);
    /* Samples may be the program's only events. */
    if (resume_needs_polling())
        resume_poll();
    if (resume_is_awaited()) {
        periods_owed = 0;
        return;
    }

    struct host_state host = host_save();
    enum thread_state state = thread_slot.state;
    thread_set_state(THREAD_DELEGATING);
    atomic_fetch_add(&thread_visitors, 1);
    if (session_is_open() && definitions_lock_in_handler(LOCK_PATIENCE_NS)) {
        side_stack_switch(serve, &(struct interruption){context, state == THREAD_OUTSIDE});
        definitions_unlock();
    }
    atomic_fetch_sub(&thread_visitors, 1);
    thread_set_state(state);
    host_restore(host);
}

static bool install(void)
{
    signal_handler *current = signal_current(SAMPLING_SIGNAL);
    if (current == on_signal)
        return true;
    atomic_store(&glibc_handler, current);
    return signal_install(SAMPLING_SIGNAL, on_signal);
}

void sampling_keep_handler(void)
{
    if (walk_context && session_is_open())
        install();
}

void sampling_start(sampling_walker *walker)
{
    if (!glibc_check_signal()) {
        glibc_warn_of(CLASS_CPU, "signals", "CPU time is not sampled");
        return;
    }
    if (!install())
        return;
    /* A borrowed thread is halted wherever it is, which must not be inside the handler. */
    if (!agent_settings.since_attach)
        signal_unblock(SAMPLING_SIGNAL);
    walk_context = walker;
    periods_owed = 0;
    /* The daemon walks only through modules that it knows, and threads block inside our hooks. */
    if (agent_settings.wall) {
        modules_define_loaded();
        modules_code_point((uintptr_t)sampling_start);
    }
    definitions_lock();
    definitions_put(
        &(struct event){.kind = EVENT_CPU_SETTINGS, .field = {period_ns(), agent_settings.wall}});
    sampling_obey();
    if (!is_running)
        atomic_store(&agent_control->sampling.state, SAMPLING_READY);
    definitions_unlock();
}

/* A child inherits the handler, but no timer. */
static void start_in_child(void)
{
    if (walk_context)
        sampling_start(walk_context);
}

const struct agent_part sampling_part = {.forked = start_in_child,
                                         .threads_loaded = sampling_keep_handler,
                                         .attend = sampling_obey,
                                         .stop = sampling_obey};
