#include "agent/mono/code/calls.h"

#include "agent/core/stream/definitions.h"
#include "agent/mono/code/entries.h"
#include "agent/mono/stacks/methods.h"
#include "common/strings.h"

#include <x86intrin.h>

static struct callspec callspec;
static bool has_callspec, has_filter;
static _Atomic bool has_missed_methods;

ALWAYS_INLINE void record(enum event_kind kind, MonoMethod *method)
{
    uint32_t mode = managed_mode();
    struct thread *thread = managed_enter(CLASS_CALLS);
    if (!thread)
        return;
    uint64_t location = methods_cached_location(thread, method);
    struct lane *lane = &thread->lane;
    /* Calls need no order across threads, which spares them the fence. */
    uint64_t tick = UNLIKELY(mode & MODE_COUNTER) ? thread_new_tick(thread, kind) : __rdtsc();
    tick = tick > lane->codec.time ? tick : lane->codec.time;
    if (LIKELY(location))
        lane_commit(lane, codec_put(&lane->codec, lane->cursor, kind, tick, &location));
    thread_leave();
}

static void on_enter(MonoProfiler *unused, MonoMethod *method, MonoProfilerCallContext *context)
{
    (void)unused, (void)context;
    if (LIKELY(!atomic_load_explicit(&entries_are_alone, memory_order_relaxed)) ||
        entries_use(method) != ENTRY_ONLY)
        record(EVENT_ENTER, method);
}

static void on_leave(MonoProfiler *unused, MonoMethod *method, MonoProfilerCallContext *context)
{
    (void)unused, (void)context;
    record(EVENT_LEAVE, method);
}

static void on_tail_call(MonoProfiler *unused, MonoMethod *method, MonoMethod *target)
{
    (void)target;
    on_leave(unused, method, NULL);
}

static void on_unwound(MonoProfiler *unused, MonoMethod *method, MonoObject *exception)
{
    (void)exception;
    on_leave(unused, method, NULL);
}

/* Hooks in these would slow every allocation and store, and the last are only there for us. */
static bool is_part_of_runtime(const char *name)
{
    return string_starts_with(name, "(wrapper alloc)") ||
           string_starts_with(name, "(wrapper write-barrier)") ||
           strstr(name, ":__icall_wrapper_mono_profiler_");
}

static bool is_chosen(MonoMethod *method)
{
    if (has_callspec && !mono_callspec_eval(method, &callspec))
        return false;
    char *name = mono_method_full_name(method, false);
    bool chosen = !is_part_of_runtime(name);
    mono_free(name);
    return chosen;
}

static bool is_choosing(void)
{
    return has_callspec || managed_mode() & CLASS_CALLS;
}

bool calls_chooses(MonoMethod *method)
{
    return has_filter && is_choosing() && is_chosen(method);
}

static MonoProfilerCallInstrumentationFlags choose(MonoProfiler *unused, MonoMethod *method)
{
    (void)unused;
    if (!is_choosing()) {
        atomic_store_explicit(&has_missed_methods, true, memory_order_relaxed);
        return MONO_PROFILER_CALL_INSTRUMENTATION_NONE;
    }
    if (!is_chosen(method))
        return MONO_PROFILER_CALL_INSTRUMENTATION_NONE;
    return MONO_PROFILER_CALL_INSTRUMENTATION_ENTER | MONO_PROFILER_CALL_INSTRUMENTATION_LEAVE |
           MONO_PROFILER_CALL_INSTRUMENTATION_TAIL_CALL |
           MONO_PROFILER_CALL_INSTRUMENTATION_EXCEPTION_LEAVE;
}

void calls_check_precompiled(MonoMethod *method, MonoImage *image)
{
    static PER_IMAGE _Atomic bool has_warned;
    if (managed_mode() & CLASS_CALLS && !has_warned && is_chosen(method) &&
        !atomic_exchange(&has_warned, true))
        definitions_warn(false, 0,
                         "calls of precompiled methods, such as those of %.200s, are not counted; "
                         "run 'mono -O=-aot' to count them",
                         mono_image_get_name(image));
}

static void install(bool late)
{
    char *error = NULL;
    has_missed_methods = late;
    has_callspec = *managed_options.callspec;
    if (has_callspec && !mono_callspec_parse(managed_options.callspec, &callspec, &error)) {
        definitions_warn(false, CLASS_CALLS, "the callspec is not valid: %.300s", error);
        mono_free(error);
        return;
    }
    has_filter = true;
    mono_profiler_set_call_instrumentation_filter_callback(managed_profiler, choose);
}

static void follow(uint32_t mode)
{
    bool wanted = mode & CLASS_CALLS;
    MANAGED_CALLBACK_IF(wanted, method_leave, on_leave);
    MANAGED_CALLBACK_IF(wanted, method_tail_call, on_tail_call);
    MANAGED_CALLBACK_IF(wanted, method_exception_leave, on_unwound);
    MANAGED_CALLBACK_IF(wanted, method_enter, on_enter);

    static PER_IMAGE bool has_warned;
    if (managed_mode() & CLASS_CALLS && has_missed_methods && !has_warned) {
        has_warned = true;
        definitions_warn(false, 0,
                         "methods that were compiled while 'calls' was off are not counted; start "
                         "the program with 'tapline run --callspec all' to switch it on later");
    }
}

const struct managed_part managed_calls_part = {.install = install, .follow = follow};
