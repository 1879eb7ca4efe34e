/* Hooks the parts into the runtime, and takes them through its life. */
#include "agent/mono/managed.h"

#include "agent/core/session.h"
#include "agent/core/stream/definitions.h"
#include "agent/core/threads/mutex.h"
#include "agent/mono/backup_thread.h"
#include "agent/mono/server.h"
#include "agent/mono/unmeasured.h"

MonoProfilerHandle managed_profiler;
struct mono_options managed_options;
THREAD_LOCAL bool managed_in_pause;

static PER_IMAGE struct mutex following;

bool managed_begin_visit(void)
{
    atomic_fetch_add(&thread_visitors, 1);
    return session_is_open();
}

void managed_end_visit(const bool *unused)
{
    (void)unused;
    atomic_fetch_sub(&thread_visitors, 1);
}

struct thread *managed_thread(void)
{
    if (thread_slot.state == THREAD_OUTSIDE && !managed_in_pause && thread_enter(0))
        thread_leave();
    return thread_slot.thread->id ? thread_slot.thread : NULL;
}

void managed_emit(struct event event, const char *text)
{
    struct thread *thread = managed_thread();
    event.text = text;
    event.text_size = text ? strlen(text) : 0;
    if (thread)
        thread_emit_event(thread, &event);
}

void managed_wait(void (*wait)(void))
{
    /* The caller may be in either state, hence both steps. */
    void *mark;
    void *running = mono_threads_enter_gc_unsafe_region(&mark);
    void *waiting = mono_threads_enter_gc_safe_region(&mark);
    wait();
    mono_threads_exit_gc_safe_region(waiting, &mark);
    mono_threads_exit_gc_unsafe_region(running, &mark);
}

static void follow(uint32_t mode)
{
    /* The shutdown clears the callbacks, asserts that they stay so, and frees the handles. */
    if (mono_runtime_is_shutting_down())
        return;
    MANAGED_EACH_PART (part) {
        if (part->follow)
            part->follow(mode);
    }
}

void managed_follow_mode(void)
{
    mutex_lock(&following);
    follow(resume_is_awaited() ? 0 : managed_mode());
    mutex_unlock(&following);
}

static void on_initialized(MonoProfiler *unused)
{
    (void)unused;
    MANAGED_VISIT();
    server_start();
}

static void on_shutdown(MonoProfiler *unused)
{
    (void)unused;
    server_stop();
    backup_thread_await();
    MANAGED_VISIT();
    MANAGED_EACH_PART (part) {
        if (part->finish)
            part->finish();
    }
    server_run_deferred();
}

static void find(void)
{
    if (unmeasured_is_managed())
        agent_runtime = RUNTIME_MONO;
}

static void start(void)
{
    if (agent_runtime != RUNTIME_MONO)
        unmeasured_warn_of_native();
    if (agent_runtime != RUNTIME_MONO || mono_runtime_is_shutting_down())
        return;
    struct error error;
    if (mono_options_parse(agent_settings.mono, &error, &managed_options) < 0)
        definitions_warn(false, 0, "%.400s", error.message);

    bool late = mono_get_root_domain();
    /* A handle cannot be removed, so each attach uses the same. */
    if (!managed_profiler)
        managed_profiler = mono_profiler_create(NULL);
    MANAGED_EACH_PART (part) {
        if (part->install)
            part->install(late);
    }
    /* Until there is a thread to follow the mode, any class may be switched on. */
    follow(late ? managed_mode() : CLASS_ALL);
    MANAGED_CALLBACK(runtime_initialized, on_initialized);
    MANAGED_CALLBACK(runtime_shutdown_begin, on_shutdown);
    if (late)
        server_start();
}

static void stop(void)
{
    if (managed_profiler)
        follow(0);
}

const struct agent_part mono_part = {.find = find, .start = start, .stop = stop};
