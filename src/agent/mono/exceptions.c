/* Throws, and the clauses that run. */
#include "agent/mono/heap/types.h"
#include "agent/mono/stacks/frames.h"
#include "agent/mono/stacks/methods.h"

static void on_throw(MonoProfiler *unused, MonoObject *exception)
{
    (void)unused;
    struct thread *thread = managed_enter(CLASS_EXCEPTIONS);
    if (!thread)
        return;
    uint32_t type = types_id(mono_vtable_class(exception->vtable));
    uint32_t stack = frames_ask_runtime(thread);
    managed_put(thread, EVENT_THROW, (uint64_t[]){(uintptr_t)exception, stack, type});
    thread_leave();
}

static void on_clause(MonoProfiler *unused, MonoMethod *method, uint32_t index,
                      MonoExceptionEnum kind, MonoObject *exception)
{
    (void)unused, (void)index, (void)exception;
    struct thread *thread = managed_enter(CLASS_EXCEPTIONS);
    if (!thread)
        return;
    managed_put(thread, EVENT_CLAUSE, (uint64_t[]){kind, methods_cached_location(thread, method)});
    thread_leave();
}

static void install(bool late)
{
    (void)late;
    mono_profiler_enable_clauses();
}

static void follow(uint32_t mode)
{
    MANAGED_CALLBACK_IF(mode & CLASS_EXCEPTIONS, exception_throw, on_throw);
    MANAGED_CALLBACK_IF(mode & CLASS_EXCEPTIONS, exception_clause, on_clause);
}

const struct managed_part managed_exceptions_part = {.install = install, .follow = follow};
