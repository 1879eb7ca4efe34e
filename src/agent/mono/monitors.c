/* Contended monitors. The runtime tells of no owner and no release. */
#include "agent/mono/heap/types.h"
#include "agent/mono/stacks/frames.h"

enum { LOCK_WORD_TAGS = 3 };

static THREAD_LOCAL uint64_t awaited;

/* Contention gives an object a monitor record, which stays where it is when the object moves. */
static uint64_t identity_of(const MonoObject *object)
{
    return (uintptr_t)object->synchronisation & ~(uintptr_t)LOCK_WORD_TAGS;
}

static void on_contention(MonoProfiler *unused, MonoObject *object)
{
    (void)unused;
    struct thread *thread = managed_enter(CLASS_LOCKS);
    if (!thread)
        return;
    uint32_t stack = frames_capture(thread, __builtin_frame_address(0));
    char *name = mono_type_get_name(mono_class_get_type(mono_vtable_class(object->vtable)));
    awaited = identity_of(object);
    managed_emit((struct event){.kind = EVENT_LOCK_NAME, .field = {awaited}}, name);
    managed_emit(
        (struct event){.kind = EVENT_LOCK_CONTENDED, .field = {awaited, stack, LOCK_MONITOR}},
        NULL);
    mono_free(name);
    thread_leave();
}

static void end_wait(enum event_kind outcome)
{
    MANAGED_VISIT();
    if (awaited)
        managed_emit((struct event){.kind = (uint16_t)outcome, .field = {awaited}}, NULL);
    awaited = 0;
}

static void on_acquired(MonoProfiler *unused, MonoObject *object)
{
    (void)unused, (void)object;
    end_wait(EVENT_LOCK_ACQUIRED);
}

static void on_failed(MonoProfiler *unused, MonoObject *object)
{
    (void)unused, (void)object;
    end_wait(EVENT_LOCK_FAILED);
}

static void install(bool late)
{
    (void)late;
    MANAGED_CALLBACK(monitor_acquired, on_acquired);
    MANAGED_CALLBACK(monitor_failed, on_failed);
    MANAGED_CALLBACK(monitor_contention, on_contention);
}

const struct managed_part managed_monitors_part = {.install = install};
